"""What `Calibration` returns."""

from typing import Literal

from explain.core.result import ModelResult, Result
from explain.feature_names import FeatureName
from explain.stats.grids import FeatureType
from explain.values import Cell, Value


class CalibrationBin(Value):
    """The mean prediction and the mean target of some rows."""

    label: str
    output: str
    """A class, or `prediction` for a regressor."""
    bounds: tuple[Cell, Cell] | None
    """The least and the greatest value in a range; null for levels and for missing values."""
    n_rows: int
    weight: float
    """The sum of the rows' weights. For rates per unit of exposure, each is multiplied by its row's exposure."""
    predicted: float
    observed: float
    """For a class, its share of the rows."""
    interval: tuple[float, float] | None
    """A 95% interval for `observed`, given `predicted`. Null if a regressor's rows show nothing of their noise."""


class Miscalibration(CalibrationBin):
    """Rows for which the model is off by a material amount, and by more than noise. It may span adjacent bins."""

    direction: Literal["too_high", "too_low"]
    """Of the predictions."""
    is_severe: bool
    """Whether it holds a quarter of the weight, and its whole interval is three times as far off as is material."""


class CalibrationSummary(Value):
    """How well one output is calibrated over all the rows."""

    output: str
    predicted: float
    observed: float
    interval: tuple[float, float] | None
    """A 95% interval for `observed`, given `predicted`."""
    tolerance: float
    """The least difference between the two that counts as material."""
    ratio: float | None
    """Actual over expected. Null if the target can be negative, or if the mean prediction is not above 0."""
    ratio_interval: tuple[float, float] | None
    calibration_error: float
    """The weighted mean, over `bins`, of the absolute difference between observed and predicted."""
    slope: float | None
    """Of the target on the prediction, on the link scale. Below 1, predictions are too extreme. Null if none fits."""
    slope_interval: tuple[float, float] | None
    miscalibration: Miscalibration | None
    """Set if the model is off on average."""


class FeatureCalibration(Value):
    feature: FeatureName
    type: FeatureType
    bins: list[CalibrationBin]
    """For each output in turn: ascending ranges, or levels and then the rare ones together; and missing values."""
    miscalibrations: list[Miscalibration]
    """The clearest first."""
    z_scores: dict[str, float]
    """For each output, the largest difference along this feature, in standard errors. It serves to rank features."""


class ModelCalibration(ModelResult):
    is_per_exposure: bool
    """Whether `predicted` and `observed` are rates per unit of exposure, as with an offset under a log link."""
    summaries: list[CalibrationSummary]
    """One for each output. Of two classes, only the positive one is an output."""
    bins: list[CalibrationBin]
    """For each output in turn, the quantiles of its prediction, lowest first."""
    miscalibrations: list[Miscalibration]
    """Among the ranges of the prediction."""
    effects: list[FeatureCalibration]
    n_features_checked: int
    """More than there are `effects`, if only the worst were kept."""


class CalibrationResult(Result):
    method: Literal["calibration"] = "calibration"
    models: list[ModelCalibration]
