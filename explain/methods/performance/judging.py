"""Which metric decides between models, and whether one score is ahead of another. Findings and headlines share it."""

from collections.abc import Sequence
from math import floor, log10

from explain.methods.performance.result import Mean, MetricDifference, ModelPerformance
from explain.plotting.scores import LOWER_IS_BETTER, format_metric, metric_name, significant_figures
from explain.wording import number

# In order of preference. Models are ranked by the first that all of them have.
HEADLINE_METRICS = ("poisson_deviance", "gamma_deviance", "tweedie_deviance", "rmse", "r2", "mae", "auc", "brier")
# Scores that differ by less than this share of the constant's are equal but for the rounding of float32.
ROUNDING = 1e-6
# Models seldom reach these scores on new rows. On very few rows, luck can reach them.
NEARLY_PERFECT = {"auc": 0.999, "r2": 0.995}
MIN_ROWS_TO_SUSPECT = 30
# A model ranks backwards if its AUC is below this, and its whole interval below a half.
BACKWARDS_AUC = 0.45


def common_metrics(models: Sequence[ModelPerformance]) -> list[str]:
    """The headline metrics that all these models have, and that mean the same for each."""
    powers = {model.deviance_power for model in models}
    metrics = []
    for metric in HEADLINE_METRICS:
        is_shared = all(model.metrics.get(metric) is not None for model in models)
        has_unlike_powers = metric == "tweedie_deviance" and len(powers) > 1
        # Where most targets are 0, as claims are, a constant 0 has the lowest MAE.
        misleads = metric == "mae" and any(powers)
        if is_shared and not has_unlike_powers and not misleads:
            metrics.append(metric)
    # A constant can win on accuracy, so that serves only where rows of a single class leave nothing else.
    return metrics or (["accuracy"] if all("accuracy" in model.metrics for model in models) else [])


def metric_text(model: ModelPerformance, metric: str) -> str:
    """Such as `RMSE 92.28`."""
    return f"{metric_name(metric, model.deviance_power)} {format_metric(metric, model.metrics[metric])}"


def merit(value: float | None, metric: str) -> float:
    """A score, signed so that more is better."""
    return (value or 0) * (-1 if metric in LOWER_IS_BETTER else 1)


def is_ahead(model: ModelPerformance, metric: str, other_score: float | None) -> bool:
    """Whether it leads by a whole unit of the last digit that is written, and by more than floats can blur."""
    own = merit(model.metrics[metric], metric)
    other = merit(other_score, metric)
    size = max(abs(own), abs(other))
    if not size:
        return False
    last_digit = 10.0 ** (floor(log10(size)) + 1 - significant_figures(metric, size))
    return own - other >= max(last_digit, rounding(model, metric))


def gains(difference: MetricDifference, metric: str) -> tuple[float, float]:
    """The least and the greatest gain that its interval allows, signed so that more is better."""
    if difference.interval is None:
        return (-float("inf"), float("inf"))
    least, greatest = sorted(merit(end, metric) for end in difference.interval)
    return (least, greatest)


def rounding(model: ModelPerformance, metric: str) -> float:
    return ROUNDING * abs(model.baseline.get(metric) or 0)


def beats_constant(model: ModelPerformance, metric: str) -> bool:
    """Beyond rounding and sampling noise. A result that was stored without a baseline cannot deny it."""
    if metric not in model.versus_baseline:
        return True
    least_gain, _ = gains(model.versus_baseline[metric], metric)
    return least_gain > rounding(model, metric)


def ranks_backwards(model: ModelPerformance) -> bool:
    auc = model.metrics.get("auc")
    interval = model.intervals.get("auc")
    if auc is None or interval is None or model.is_small:
        return False
    return auc < BACKWARDS_AUC and interval[1] < 0.5


def is_surely_ahead(model: ModelPerformance, other: ModelPerformance, first: ModelPerformance, metric: str) -> bool:
    """By their paired differences from the first model. Where neither is the first, those must not overlap."""

    def gains_on_first(one: ModelPerformance) -> tuple[float, float]:
        if one is first:
            return (0, 0)
        return gains(one.versus_first.get(metric, MetricDifference(difference=0, interval=None)), metric)

    least_gain, _ = gains_on_first(model)
    _, others_greatest_gain = gains_on_first(other)
    return least_gain - others_greatest_gain > rounding(model, metric)


def is_nearly_perfect(model: ModelPerformance, n_rows: int) -> bool:
    metric = scale_free_metric(model)
    return n_rows >= MIN_ROWS_TO_SUSPECT and (model.metrics.get(metric) or 0) >= NEARLY_PERFECT[metric]


def scale_free_metric(model: ModelPerformance) -> str:
    return "r2" if model.scale == "response" else "auc"


def mean_to_report(model: ModelPerformance) -> Mean | None:
    """That of `mean_output`, unless only other classes' are far off: then the furthest of those."""
    own = next((mean for mean in model.means if mean.output == model.mean_output), None)
    misses = [mean for mean in model.means if mean.is_far_off]
    if own is None or own.is_far_off or not misses:
        return own
    return max(misses, key=lambda mean: abs(mean.prediction - mean.target))


def mean_text(model: ModelPerformance, value: float) -> str:
    return number(value, 4) if model.scale == "response" else f"{number(100 * value)}%"


def actual_text(model: ModelPerformance, mean: Mean, target: str | None) -> str:
    if model.scale == "response":
        return f"the mean of {target} is {mean_text(model, mean.target)}"
    return f"the share of rows where {target} is {mean.output} is {mean_text(model, mean.target)}"
