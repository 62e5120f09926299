"""Models' metrics as text: one value, or a table of them."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from explain.plotting.selection import METRICS
from explain.plotting.text_table import TextTable
from explain.stats.losses import LOSSES
from explain.wording import capitalized, number

LOWER_IS_BETTER = tuple(LOSSES)
PERCENTAGES = ("accuracy", "accuracy_within_1", "precision", "recall")
METRIC_NAMES = METRICS | {
    "average_precision": "average precision",
    "ks": "KS statistic",
    "precision": "precision",
    "recall": "recall",
}
# What tables and charts call a constant prediction, and the position of its colour among those of series.
CONSTANT = "A constant"
GREY = 6


class Scored(Protocol):
    """Anything with a name and metrics, such as a model in a result."""

    @property
    def name(self) -> str: ...
    @property
    def metrics(self) -> Mapping[str, float | None]: ...


def metric_name(metric: str, deviance_power: float | None = None) -> str:
    """Such as `RMSE`. Tweedie deviances of different powers are different measures, so their names differ."""
    if metric == "tweedie_deviance" and deviance_power is not None:
        return f"{METRIC_NAMES[metric]} (power {deviance_power:g})"
    return METRIC_NAMES[metric]


def significant_figures(metric: str, value: float) -> int:
    """How many are written. Most of a deviance is noise that no model removes, so models differ in its late digits."""
    return 4 if abs(value) >= 1 or metric.endswith("_deviance") else 3


def format_metric(metric: str, value: float | None) -> str:
    """Such as `93.5%`, `0.934` or `92.28`."""
    if value is None:
        return number(None)
    if metric in PERCENTAGES:
        return f"{value:.1%}"
    return number(value, significant_figures(metric, value))


def format_difference(metric: str, difference: float) -> str:
    """Such as `+0.0123`, or `−1.20 points` for a percentage."""
    if metric in PERCENTAGES:
        return f"{number(100 * difference, signed=True)} points"
    return number(difference, signed=True)


def format_interval(metric: str, interval: tuple[float, float], *, of_difference: bool = False) -> str:
    """Such as `0.912 to 0.934`."""
    if not of_difference:
        return " to ".join(format_metric(metric, end) for end in interval)
    factor = 100 if metric in PERCENTAGES else 1
    return " to ".join(number(factor * end, signed=True) for end in interval)


def which_is_better(metric: str) -> str:
    """For a panel's subtitle."""
    return "Lower is better" if metric in LOWER_IS_BETTER else "Higher is better"


def metrics_table(first_heading: str, models: Sequence[Scored]) -> TextTable:
    """A row for each model, and a column for each metric that any of them has."""
    metrics = list(dict.fromkeys(metric for model in models for metric in model.metrics))
    header = [first_heading, *(capitalized(METRIC_NAMES[metric]) for metric in metrics)]
    rows = []
    for model in models:
        values = [format_metric(metric, model.metrics.get(metric)) for metric in metrics]
        rows.append([model.name, *values])
    return TextTable("Scores", header, rows, is_folded=False)
