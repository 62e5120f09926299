"""What `Fairness` returns."""

from typing import Literal

from explain.core.result import Result
from explain.core.scales import ScaledModelResult
from explain.feature_names import FeatureName
from explain.models.info import Scale
from explain.stats.intervals import Interval
from explain.values import Value

OTHER_FEATURES = "(other features)"
"""In `contributions`, the features of a wide table that are not listed, together."""
OFFSET_TERM = "(offset)"
"""In `contributions`, what the rows' offsets add. Rates per unit of exposure have no such term."""

TargetKind = Literal["count", "amount", "signed"]


class FairnessGroup(Value):
    """One group of a column, or of all the columns together. It is compared with the largest group of the same kind."""

    label: str
    """Its level, or its levels joined by ` & `."""
    levels: dict[FeatureName, str]
    """Its level in each of the columns that define it."""
    n_rows: int
    weight: float
    """The sum of its rows' weights."""
    n_effective_rows: float
    """How many rows of equal weight would give as precise a mean."""
    is_largest: bool
    """Whether the others are compared with it. It has the most weight, leaving aside any pool of rare levels."""
    is_small: bool
    """Whether it has fewer than 50 effective rows."""
    metrics: dict[str, float | None]
    """Null where the group's rows do not define one."""
    intervals: dict[str, Interval | None]
    """95% confidence intervals."""
    ratios: dict[str, float | None]
    """Each metric over the largest group's. Null if that is 0, or if the metric's sign makes a ratio meaningless."""
    ratio_intervals: dict[str, Interval | None]
    differences: dict[str, float | None]
    """Each metric minus the largest group's."""
    difference_intervals: dict[str, Interval | None]
    gap: float
    """Its mean prediction minus the largest group's, on the model's `scale`."""
    contributions: dict[FeatureName, float]
    """Each feature's part of `gap`. They add up to it."""
    standard_errors: dict[FeatureName, float] | None
    """Of the features' contributions, if those were estimated from a sample of pairs of rows."""


class ModelFairness(ScaledModelResult):
    prediction_scale: Scale
    """The units of the metric `mean_prediction`. `scale` has those of the gaps."""
    output: str
    """The class that the numbers are about, or `prediction` for a regressor."""
    n_outputs: int
    prediction_spread: float
    """The standard deviation of the predictions, against which a difference in their means is judged."""
    is_per_exposure: bool = False
    """Whether metrics and gaps are of rates per unit of exposure, as with an offset under a log link."""
    target_kind: TargetKind | None = None
    """What a regressor's target holds, which decides how `mae` is judged. An amount is hardly ever negative."""
    unused_columns: list[FeatureName]
    """Those of `by` that are not features of the model."""
    exact: bool
    """Whether all contributions are exact. The metrics and the gaps are never estimated from fewer rows."""
    groups: list[FairnessGroup]
    """Those of each column in turn, and then their intersections."""


class FairnessResult(Result):
    method: Literal["fairness"] = "fairness"
    by: list[FeatureName]
    threshold: float | None
    """Null if the models' own labels were used."""
    models: list[ModelFairness]
