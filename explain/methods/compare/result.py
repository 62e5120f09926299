"""What `Compare` returns."""

from typing import Literal

from explain.core.result import Result
from explain.core.scales import ScaledModelResult, ScaleName
from explain.feature_names import FeatureName
from explain.models.info import Scale
from explain.values import Cell, Value

BinKind = Literal["values", "other", "missing"]


class ShareBin(Value):
    """Some values of a feature or of the prediction, and the share of each side's weight that has them."""

    kind: BinKind
    """`other` holds the rare levels."""
    lowest: Cell = None
    """The lowest value in the bin, on either side; or its level. An infinite value is the text `inf` or `-inf`."""
    highest: Cell = None
    before: float
    after: float


class FeatureChange(Value):
    feature: FeatureName
    psi: float = 0
    """The population stability index of its values. It is 0 between two models, which see the same rows."""
    psi_is_beyond_noise: bool = False
    """Whether the bins differ by more than chance, at the 1% level for all the features together."""
    contribution: float | None = None
    """Its part of `prediction_shift` between two tables. Null between two models."""
    contribution_standard_error: float | None = None
    """What sampling pairs of rows does to `contribution`. Null if nothing was sampled."""
    share_before: float
    """Its share of all features' mean absolute SHAP values. It is 0 for a model that does not take it."""
    share_after: float
    bins: list[ShareBin] | None = None
    """Between two tables, for 20 features: those beyond noise, and then the others, by their PSI."""


class SideSummary(Value):
    """The first model or the reference table, which is "before"; or the second model or the dataset."""

    n_rows: int
    effective_rows: float
    """How many rows of equal weight would say as much."""
    n_explained: int
    """How many of the rows the shares rest on."""
    mean: float
    """The mean prediction for `output`, on the result's `scale`."""
    mean_responses: dict[str, float]
    """For each output, the mean prediction as the model gives it: a probability, say, where `scale` is `log_odds`."""
    response_deviation: float
    """The standard deviation of those predictions for `output`."""


class Flip(Value):
    before: str
    after: str
    share: float
    """Of all rows' weight."""


class RowChanges(Value):
    """How far single rows' predictions for `output` move between two models, as the models give them."""

    mean_absolute: float
    percentile_95: float
    largest: float
    n_flipped: int | None
    """How many rows get another class. Null for regressors."""
    share_flipped: float | None
    """Their share of the weight."""
    flips: list[Flip]
    """The ten commonest changes of class."""


class CompareResult(Result):
    method: Literal["compare"] = "compare"
    compared: Literal["models", "tables"]
    output: str
    """The class, or other output, that the shift, the contributions and the prediction's PSI speak of."""
    scale: ScaleName
    """The units of the shift and the contributions."""
    response_scale: Scale
    """What the models themselves predict."""
    before: SideSummary
    after: SideSummary
    prediction_shift: float
    """The mean prediction after, minus that before."""
    prediction_shift_interval: tuple[float, float] | None
    """Its 95% interval, which is paired between two models. Null with a single row."""
    response_shift_interval: tuple[float, float] | None
    """The same for the difference between the sides' `mean_responses` for `output`."""
    offset_contribution: float | None
    """The offset's part of the shift between two tables. Null between two models, or without an offset."""
    rest: float
    """The part from the features of a very wide table that were not told apart. With it and `offset_contribution`,
    the contributions add up to the shift."""
    prediction_psi: float
    prediction_psi_is_beyond_noise: bool
    prediction_bins: list[ShareBin]
    """Of the predictions as the models give them."""
    row_changes: RowChanges | None
    """Null between two tables."""
    driver_change: float
    """Half the summed absolute change in the features' shares, from 0 to 1. It covers all classes."""
    driver_change_noise: float | None
    """What `driver_change` would stay under 19 times in 20 if only sampling moved it. Null with too few rows."""
    features: list[FeatureChange]
    """The largest contribution in size first; between two models, the largest change of share."""
    models: list[ScaledModelResult]
