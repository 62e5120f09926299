"""Predicting the rows with the model itself, and scoring those predictions against the target."""

from dataclasses import dataclass

import numpy as np

from explain.core.baseline import baseline_predictions
from explain.core.predictions import Predictions, concatenate
from explain.core.sampling import Sample
from explain.core.workspace import Workspace
from explain.methods.performance.baseline import baseline_metrics, versus_baseline
from explain.methods.performance.means import compare_means, headline_mean
from explain.methods.performance.result import ConfusionMatrix, Mean, MetricDifference, Residuals
from explain.stats.deviance import deviance, target_fault
from explain.stats.losses import is_clipped
from explain.stats.metrics import Metrics, compute_metrics, confusion_counts, predicted_ranks
from explain.stats.truth import Truth
from explain.values import Floats

QUANTILES = [0.0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 1.0]


@dataclass(frozen=True)
class Scores:
    metrics: Metrics
    baseline: Metrics
    versus_baseline: dict[str, MetricDifference]
    means: list[Mean]
    mean_output: str | None
    residuals: Residuals | None
    confusion_matrix: ConfusionMatrix | None
    n_clipped: int
    """How many probabilities log loss clipped."""
    deviance_fault: str | None
    """Why the rows do not define the model's deviance, as a clause."""


def score(sample: Sample, positive: int | None, blocks: list[Predictions], workspace: Workspace) -> Scores:
    """Score the predictions for the whole sample, which come in blocks of rows.

    `positive` is the position of the positive class, if there is one.
    """
    truth = workspace.truth[sample.rows]
    outputs = workspace.outputs
    predictions = concatenate(blocks)
    residuals = None
    if not outputs.classes:
        residuals = _residual_quantiles(truth.observed - predictions.values[:, 0], sample.weights)
    n_clipped = 0
    if outputs.scale == "probability":
        n_clipped = int(is_clipped(predictions.values[:, None], truth).sum())

    metrics = compute_metrics(predictions.values, predictions.classes, truth, sample.weights)
    constant = baseline_predictions(workspace, sample)
    baseline = baseline_metrics(constant, truth, sample.weights)
    defined = {name for name in metrics if metrics[name] is not None and baseline[name] is not None}
    means = compare_means(predictions.values, truth, sample.weights)
    mean = headline_mean(means, positive)
    if mean is not None:
        metrics |= {"mean_prediction": mean.prediction, "mean_target": mean.target}
        baseline |= {"mean_prediction": mean.target, "mean_target": mean.target}
    return Scores(
        metrics=metrics,
        baseline=baseline,
        versus_baseline=versus_baseline(predictions.values, constant, truth, sample.weights, defined),
        means=means,
        mean_output=mean.output if mean else None,
        residuals=residuals,
        confusion_matrix=_confusion_matrix(predictions, truth, sample.weights),
        n_clipped=n_clipped,
        deviance_fault=_deviance_fault(predictions.values, truth),
    )


def _deviance_fault(predictions: Floats, truth: Truth) -> str | None:
    power = truth.outputs.deviance_power
    if power is None:
        return None
    n_undefined = int(np.isnan(deviance(truth.observed, predictions[:, 0], power)).sum())
    if not n_undefined:
        return None
    return target_fault(truth.observed, power) or f"the prediction is not above 0 in {n_undefined:,} of the rows"


def _residual_quantiles(residuals: Floats, weights: Floats) -> Residuals:
    signed = np.quantile(residuals, QUANTILES, weights=weights, method="inverted_cdf")
    absolute = np.quantile(np.abs(residuals), QUANTILES, weights=weights, method="inverted_cdf")
    return Residuals(quantiles=QUANTILES, values=signed.tolist(), absolute_values=absolute.tolist())


def _confusion_matrix(predictions: Predictions, truth: Truth, weights: Floats) -> ConfusionMatrix | None:
    """In the order of `class_order` if that is given, or else of the model's classes. None without any classes."""
    outputs = truth.outputs
    if outputs.class_order is not None:
        labels = outputs.class_order
        predicted = predicted_ranks(predictions.values, predictions.classes, truth) - 1
        observed = truth.ranks - 1
    elif outputs.classes and predictions.classes is not None:
        labels = outputs.classes
        predicted = predictions.classes
        observed = truth.classes
    else:
        return None
    counts = confusion_counts(predicted, observed, weights, len(labels))
    return ConfusionMatrix(labels=labels, counts=counts.tolist())
