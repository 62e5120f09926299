"""What `PartialDependence2D` returns."""

from typing import Literal

from explain.core.result import ModelResult, Result
from explain.feature_names import FeatureName
from explain.stats.grids import FeatureType
from explain.values import Cell, Value

FeaturePair = tuple[FeatureName, FeatureName]


class Surface(Value):
    features: FeaturePair
    types: tuple[FeatureType, FeatureType]
    grids: tuple[list[Cell], list[Cell]]
    average: dict[str, list[list[float]]]
    """For each output, the mean prediction by the first feature's grid point and then the second's."""
    counts: list[list[float]]
    """The weight of the rows nearest to each cell. Where it is 0, the model is extrapolating."""


class ModelSurfaces(ModelResult):
    effects: list[Surface]


class PartialDependence2DResult(Result):
    method: Literal["partial_dependence_2d"] = "partial_dependence_2d"
    models: list[ModelSurfaces]
