"""The metrics of a model's predictions on labelled rows. A metric that the rows do not define is None."""

import numpy as np

from explain.stats.auc import auc_by_row, concordance_by_row
from explain.stats.deviance import deviance_name
from explain.stats.estimates import Estimate, MeanEstimate, ProportionEstimate, RankEstimate, SkillEstimate
from explain.stats.ks import ks_statistic
from explain.stats.losses import LOSSES, LossName
from explain.stats.ranking import Ranking, average_precision
from explain.stats.truth import Truth
from explain.values import Bools, Floats, Ints

Metrics = dict[str, float | None]
MetricEstimates = dict[str, Estimate | None]


def compute_metrics(predictions: Floats, predicted_classes: Ints | None, truth: Truth, weights: Floats) -> Metrics:
    """The values of `estimate_metrics`."""
    return values_of(estimate_metrics(predictions, predicted_classes, truth, weights))


def values_of(estimates: MetricEstimates) -> Metrics:
    return {name: None if estimate is None else estimate.value for name, estimate in estimates.items()}


def estimate_metrics(
    predictions: Floats, predicted_classes: Ints | None, truth: Truth, weights: Floats
) -> MetricEstimates:
    """Every metric that applies to the task, and treats all classes alike.

    `predictions` are `[row, output]`. `predicted_classes` are positions among a classifier's classes, and None for a
    regressor.
    """
    outputs = truth.outputs

    def mean_loss(name: LossName) -> Estimate | None:
        loss = LOSSES[name]
        by_row = loss.of_rows(predictions, truth, weights)
        value = float(np.average(by_row, weights=weights) ** loss.power)
        return None if np.isnan(value) else MeanEstimate(value, weights, by_row, loss.power, (0, _most(name, truth)))

    metrics: MetricEstimates = {}
    if predicted_classes is None:
        metrics["rmse"] = mean_loss("rmse")
        metrics["mae"] = mean_loss("mae")
        metrics["r2"] = _r_squared_estimate(predictions[:, 0], truth.observed, weights)
        if outputs.deviance_power is not None:
            name = deviance_name(outputs.deviance_power)
            metrics[name] = mean_loss(name)
    else:
        if outputs.scale == "probability":
            metrics["log_loss"] = mean_loss("log_loss")
            metrics["brier"] = mean_loss("brier")
        metrics["accuracy"] = proportion(predicted_classes == truth.classes, weights)
    if predicted_classes is not None or outputs.class_order is not None:
        classes = truth.classes if outputs.class_order is None else truth.ranks
        metrics["auc"] = _auc(auc_by_row(predictions, truth, weights), classes, weights)
    if outputs.class_order is not None:
        metrics |= _ordinal_metrics(predicted_ranks(predictions, predicted_classes, truth), truth.ranks, weights)
    if outputs.has_expected_rank:
        metrics["rps"] = mean_loss("rps")
    return metrics


def estimate_class_metrics(ranking: Ranking, is_flagged: Bools, is_positive: Bools, weights: Floats) -> MetricEstimates:
    """The metrics of one class against the rest. `is_flagged` has the rows that are predicted to be of it."""
    has_both = is_positive.any() and not is_positive.all()
    return {
        "average_precision": average_precision(ranking, is_positive, weights) if has_both else None,
        "ks": ks_statistic(ranking, is_positive, weights) if has_both else None,
        "precision": proportion(is_positive, weights, among=is_flagged) if is_flagged.any() else None,
        "recall": proportion(is_flagged, weights, among=is_positive) if is_positive.any() else None,
    }


def proportion(is_true: Bools, weights: Floats, among: Bools | None = None) -> ProportionEstimate:
    """The weighted share of the rows that are true, of all rows or of those `among`."""
    value = _unit_mean(is_true, weights if among is None else weights * among)
    return ProportionEstimate(value, weights, is_true, among)


def predicted_ranks(predictions: Floats, predicted_classes: Ints | None, truth: Truth) -> Ints:
    """For an ordinal target, each row's predicted rank, from 1. A regressor's output is rounded to the nearest."""
    if predicted_classes is None:
        return truth.outputs.nearest_ranks(predictions)
    return truth.outputs.class_ranks[predicted_classes]


def r_squared(predicted: Floats, observed: Floats, weights: Floats) -> float | None:
    """R² = 1 - mean squared error / variance. With several columns, both are first summed over the columns."""
    if (observed == observed[0]).all():
        return None
    mean = np.average(observed, axis=0, weights=weights)
    variance = np.average(np.square(observed - mean), axis=0, weights=weights)
    mse = np.average(np.square(predicted - observed), axis=0, weights=weights)
    with np.errstate(all="ignore"):
        r2 = float(1 - mse.sum() / variance.sum())
    return r2 if np.isfinite(r2) else None  # The variance of tiny values underflows.


def confusion_counts(predicted: Ints, observed: Ints, weights: Floats, n_classes: int) -> Floats:
    """`[observed, predicted]`: the weight of the rows with each pair of classes, which are counted from 0."""
    counts = np.bincount(observed * n_classes + predicted, weights, n_classes**2)
    return counts.astype(np.float64).reshape(n_classes, n_classes)


def _most(name: LossName, truth: Truth) -> float:
    """The greatest loss that a row can have."""
    if name == "brier":
        return 1 if len(truth.outputs.classes or []) == 2 else 2
    return 1 if name == "rps" else np.inf


def _r_squared_estimate(predicted: Floats, observed: Floats, weights: Floats) -> Estimate | None:
    value = r_squared(predicted, observed, weights)
    if value is None:
        return None
    deviations = observed - np.average(observed, weights=weights)
    return SkillEstimate(value, weights, np.square(predicted - observed), np.square(deviations))


def _ordinal_metrics(predicted: Ints, observed: Ints, weights: Floats) -> MetricEstimates:
    """From predicted and true ranks.

    Cohen's kappa with quadratic weights is 1 - mse / (the mse if the predicted ranks were independent of the true).
    """
    n_ranks = int(max(predicted.max(), observed.max()))
    shares = confusion_counts(predicted - 1, observed - 1, weights / weights.sum(), n_ranks)
    squared_errors = np.subtract.outer(np.arange(n_ranks), np.arange(n_ranks)) ** 2
    mse = float((shares * squared_errors).sum())
    errors = np.square(predicted - observed).astype(np.float64)

    by_predicted_rank = shares.sum(axis=1) @ squared_errors
    by_true_rank = squared_errors @ shares.sum(axis=0)
    mse_by_chance = float(by_predicted_rank @ shares.sum(axis=0))
    errors_by_chance = by_predicted_rank[predicted - 1] + by_true_rank[observed - 1] - mse_by_chance
    return {
        "auc_labels": _auc(concordance_by_row(predicted.astype(np.float64), observed, weights), observed, weights),
        "mse": MeanEstimate(mse, weights, errors, limits=(0, np.inf)),
        "accuracy": proportion(predicted == observed, weights),
        "accuracy_within_1": proportion(np.abs(predicted - observed) <= 1, weights),
        "kappa": SkillEstimate(1 - mse / mse_by_chance, weights, errors, errors_by_chance) if mse_by_chance else None,
    }


def _auc(by_row: Floats | None, classes: Ints, weights: Floats) -> Estimate | None:
    return None if by_row is None else RankEstimate(_unit_mean(by_row, weights), weights, by_row, classes)


def _unit_mean(by_row: Floats | Bools, weights: Floats) -> float:
    """A weighted mean that must lie between 0 and 1. It is clipped, since rounding can take it just outside."""
    return float(np.clip(np.average(by_row, weights=weights), 0, 1))
