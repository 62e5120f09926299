"""What `PartialDependence` returns."""

from typing import Literal

from explain.core.by_case import ByCase
from explain.core.result import ModelResult, Result
from explain.feature_names import FeatureName
from explain.stats.grids import Distribution, FeatureType
from explain.values import Cell, Value

ByOutput = dict[str, list[float]]


class GroupAverage(Value):
    label: str
    value: Cell
    """The `by` value that the group's rows share; null for a range, the rarer levels together, or missing values."""
    n_rows: int
    average: ByOutput
    """For each output, the group's mean prediction at each grid point."""


class Effect(Value):
    feature: FeatureName
    type: FeatureType
    grid: list[Cell]
    average: ByOutput
    """For each output, the mean prediction at each grid point."""
    interval: dict[str, list[tuple[float, float]]]
    """A 95% interval for each point of `average`, over the sampling of rows."""
    ice: dict[str, ByCase[list[float]]]
    """For each output, the predictions by case and grid point."""
    ice_values: ByCase[Cell]
    """Each case's own value of the feature."""
    groups: list[GroupAverage]
    """The averages `by` a column."""
    distribution: Distribution


class ModelEffects(ModelResult):
    ice_rows: list[int]
    """The cases' positions in the dataset, counted from 0; empty where they are `records`."""
    ice_ids: list[Cell] | None = None
    """Each case's id. Null without an `id_column`."""
    predictions: ByOutput
    """Each case's own prediction."""
    effects: list[Effect]


class PartialDependenceResult(Result):
    method: Literal["partial_dependence"] = "partial_dependence"
    models: list[ModelEffects]
