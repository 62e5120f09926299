"""Paired differences: a model's scores against those of a constant prediction, and of the first model."""

from collections.abc import Iterable
from dataclasses import replace

from explain.methods.performance.result import MetricDifference
from explain.methods.performance.scored_rows import ScoredRows
from explain.stats.deviance import deviance_name
from explain.stats.estimates import difference_interval
from explain.stats.metrics import MetricEstimates, Metrics, values_of
from explain.values import Floats

Differences = dict[str, MetricDifference]


def against_constant(rows: ScoredRows, own: MetricEstimates, constant: Floats) -> tuple[Metrics, Differences]:
    """The constant's metrics, and the model's differences from it in those that a model may be ranked by.

    A constant gives every row the commonest class, whatever threshold the model has.
    """
    outputs = rows.truth.outputs
    classes = constant.argmax(axis=1) if outputs.classes else None
    estimates = replace(rows, predictions=constant, classes=classes).estimates()
    metrics = values_of(estimates)
    # Rounding would give the mean an R² such as 2e-16, which reads as a gain.
    if abs(metrics.get("r2") or 1) < 1e-12:
        metrics["r2"] = 0.0
    if "mean_target" in metrics:
        metrics["mean_prediction"] = metrics["mean_target"]

    names = ["auc"] if outputs.classes else ["rmse"]
    if outputs.deviance_power is not None:
        names.append(deviance_name(outputs.deviance_power))
    return metrics, _differences(own, estimates, names)


def against_first(rows: ScoredRows, own: MetricEstimates, first: ScoredRows) -> Differences:
    """In every metric that means the same for both models."""
    unlike = {"mean_target"}  # It is no property of a model.
    if rows.truth.outputs.deviance_power != first.truth.outputs.deviance_power:
        unlike.add("tweedie_deviance")
    if _mean_output_name(rows) != _mean_output_name(first):
        unlike.add("mean_prediction")
    return _differences(own, first.estimates(), (name for name in own if name not in unlike))


def _mean_output_name(rows: ScoredRows) -> str | None:
    outputs = rows.truth.outputs
    if rows.mean_output is None:
        return None
    # Models may spell one class differently, as `1` and `True`.
    return outputs.positive_class if rows.mean_output == outputs.positive else outputs.names[rows.mean_output]


def _differences(own: MetricEstimates, other: MetricEstimates, names: Iterable[str]) -> Differences:
    differences = {}
    for name in names:
        one = own.get(name)
        another = other.get(name)
        if one is not None and another is not None:
            interval = difference_interval(one, another)
            differences[name] = MetricDifference(difference=one.value - another.value, interval=interval)
    return differences
