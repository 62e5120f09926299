"""What `Ale` returns."""

from typing import Literal

from explain.core.result import ModelResult, Result
from explain.feature_names import FeatureName
from explain.stats.grids import FeatureType
from explain.values import Cell, Value


class LocalEffect(Value):
    feature: FeatureName
    type: FeatureType
    grid: list[Cell]
    """The edges of the bins, or the levels with similar ones side by side; then null, if values are missing."""
    effect: dict[str, list[float]]
    """For each output, how far the prediction at each grid point lies from the average."""
    counts: list[float]
    """The weight of the rows at each grid point, or between it and the edge before."""
    centring_weights: list[float] | None = None
    """The weights under which the mean effect is 0: each row's is split between its bin's edges, by its nearness."""
    outside: float
    """The weight of the rows that were left out, as outliers or for a rare level."""


class ModelLocalEffects(ModelResult):
    effects: list[LocalEffect]


class AleResult(Result):
    method: Literal["ale"] = "ale"
    models: list[ModelLocalEffects]
