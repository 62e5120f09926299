"""What `Performance` returns."""

from typing import Literal

from pydantic import Field

from explain.core.result import ModelResult, Result
from explain.feature_names import FeatureName
from explain.stats.intervals import Interval
from explain.stats.metrics import Metrics
from explain.values import Cell, Value

Intervals = dict[str, Interval | None]


class Residuals(Value):
    """Quantiles of the residuals. A residual is the target minus the prediction."""

    quantiles: list[float]
    """Which quantiles, from 0 for the minimum to 1 for the maximum."""
    values: list[float]
    absolute_values: list[float]
    """The same quantiles of the absolute residuals."""


class ConfusionMatrix(Value):
    labels: list[str]
    counts: list[list[float]]
    """The weight of the rows with each true class (row) and predicted class (column)."""


class Mean(Value):
    """The mean prediction of one output, against the mean target."""

    output: str
    """A class, or `prediction` for a regressor."""
    prediction: float
    target: float
    """For a class, its share of the rows."""
    is_far_off: bool
    """Whether the two differ by much, and by more than sampling noise."""


class MetricDifference(Value):
    """A difference in one metric."""

    difference: float
    interval: Interval | None
    """A 95% confidence interval; null if the rows are too few for one."""


class Segment(Value):
    """The rows that share a value, or a range of values, of the column `by`."""

    label: str
    value: Cell
    """The value that its rows share; null for a range, the rarer levels together, or missing values."""
    n_rows: int
    weight: float
    is_small: bool
    """Whether it has too few rows, or too few of a class, for its scores to be relied on."""
    metrics: Metrics
    intervals: Intervals
    versus_others: dict[str, MetricDifference] = Field(default_factory=dict)
    """Its score minus the other segments' weighted mean, in the one metric by which segments are compared."""
    size_ratio: float = 1.0
    """Its mean target over the others', if that is above 1 and no target is negative. RMSE may grow by as much."""
    is_worse: bool = False
    """Whether it is behind them by much, and by more than noise, allowing for the number of segments."""
    is_far_off: bool = False
    """Whether `mean_prediction` and `mean_target` differ by much, and by more than noise."""


class Curve(Value):
    """Some points of an exact curve. At each, the rows whose score is at least the threshold are flagged."""

    output: str
    """The class that is set against the rest, or `prediction` for a regressor."""
    thresholds: list[float]
    """In descending order."""


class RocCurve(Curve):
    """It starts at (0, 0), which has no threshold and is not listed."""

    false_positive_rate: list[float]
    true_positive_rate: list[float]


class PrecisionRecallCurve(Curve):
    recall: list[float]
    precision: list[float]


class LiftCurve(Curve):
    is_per_exposure: bool
    """Whether an offset gave each row an exposure. Thresholds and means are then per unit of it."""
    share: list[float]
    """The flagged rows' share of all weight, or of all exposure."""
    mean_target: list[float]
    """Among the flagged rows. For a class, the share of them that are of it."""
    gain: list[float] | None
    """Their share of the target's total; null if some targets are negative, or all are 0."""
    lift: list[float] | None
    """`gain` over `share`."""


class Curves(Value):
    """One of each for the positive class or, without one, for each class. A regressor has only a lift curve."""

    roc: list[RocCurve] = Field(default_factory=list)
    precision_recall: list[PrecisionRecallCurve] = Field(default_factory=list)
    lift: list[LiftCurve] = Field(default_factory=list)


class ModelPerformance(ModelResult):
    metrics: Metrics
    """Each metric that applies to the task; null if the rows do not define it."""
    intervals: Intervals = Field(default_factory=dict)
    """A 95% confidence interval for each metric; null if the rows are too few for one."""
    is_small: bool = False
    """Whether the rows are too few, or too few of a class, for the scores and intervals to be relied on."""
    baseline: Metrics = Field(default_factory=dict)
    """The same metrics for a constant prediction: the target's mean, or each class's share. Any offset is added."""
    versus_baseline: dict[str, MetricDifference] = Field(default_factory=dict)
    """The model's score minus the constant's, in `auc`, `rmse` and its deviance, where it has them."""
    versus_first: dict[str, MetricDifference] = Field(default_factory=dict)
    """Its score minus the first model's on the same rows, in each metric that they share. Empty for the first."""
    positive_class: str | None = None
    """The class that `average_precision`, `ks`, `precision` and `recall` are about."""
    means: list[Mean] = Field(default_factory=list)
    """One for each output; none for decision scores."""
    mean_output: str | None = None
    """Which of those the metrics `mean_prediction` and `mean_target` are about."""
    deviance_power: float | None = None
    """The Tweedie power of the deviance that it was fitted under, if any."""
    residuals: Residuals | None
    """For a regressor."""
    confusion_matrix: ConfusionMatrix | None
    """For a classifier or an ordinal target."""
    segments: list[Segment] = Field(default_factory=list)
    """Empty without `by`. Every row is in one."""
    curves: Curves = Field(default_factory=Curves)


class PerformanceResult(Result):
    method: Literal["performance"] = "performance"
    models: list[ModelPerformance]
    by: FeatureName | None = None
    """The column that divides the rows into segments."""
    threshold: float | None = None
    """From which score a row was put in the positive class; null for the models' own labels."""
