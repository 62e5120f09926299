"""Scoring one model's predictions against the target."""

from dataclasses import dataclass

import numpy as np

from explain.core.baseline import baseline_predictions
from explain.core.offsets import read_offsets
from explain.core.plan import ModelPlan
from explain.core.predictions import Predictions, concatenate
from explain.core.sampling import Sample
from explain.core.subgroups import make_subgroups
from explain.core.target import read_truth
from explain.core.threshold import predicted_classes
from explain.core.workspace import Workspace
from explain.methods.performance.curves import make_curves, n_classes_left_out
from explain.methods.performance.differences import against_constant, against_first
from explain.methods.performance.means import compare_means, headline_mean
from explain.methods.performance.result import ConfusionMatrix, Mean, ModelPerformance, Residuals
from explain.methods.performance.scored_rows import ScoredRows
from explain.methods.performance.segments import is_small, score_segments
from explain.models import links
from explain.models.offsets import offset_link
from explain.stats.deviance import deviance, target_fault
from explain.stats.losses import is_clipped
from explain.stats.metrics import confusion_counts, predicted_ranks, values_of
from explain.stats.outputs import Outputs
from explain.stats.truth import Truth
from explain.values import LARGEST, Floats

QUANTILES = [0.0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 1.0]


@dataclass(frozen=True)
class Predicted:
    """One model's predictions for the whole sample, in blocks of rows."""

    outputs: Outputs
    blocks: list[Predictions]


@dataclass(frozen=True)
class Scores:
    """One model's entry in the result, and what the notes need."""

    model: ModelPerformance
    n_clipped: int
    """How many probabilities log loss clipped."""
    deviance_fault: str | None
    """Why the rows do not define the model's deviance, as a clause."""
    n_classes_without_curves: int


def score(
    plan: ModelPlan[None],
    own: Predicted,
    first: Predicted | None,
    by: str | None,
    threshold: float | None,
    workspace: Workspace,
) -> Scores:
    """`first` has the first model's predictions, unless this is the first model."""
    sample = plan.sample
    truth = Truth(workspace.truth.observed[sample.rows], own.outputs)
    rows, means = _scored_rows(own, truth, sample, threshold)
    estimates = rows.estimates()
    baseline, versus_baseline = against_constant(rows, estimates, baseline_predictions(workspace, sample))

    versus_first = {}
    if first is not None:
        assert workspace.roles.target is not None
        # The first model may list its classes in another order.
        first_truth = read_truth(workspace.dataset, workspace.roles.target, first.outputs, workspace.is_kept)[
            sample.rows
        ]
        first_rows, _ = _scored_rows(first, first_truth, sample, threshold)
        versus_first = against_first(rows, estimates, first_rows)

    residuals = None
    if not own.outputs.classes:
        residuals = _residual_quantiles(truth.observed - rows.predictions[:, 0], sample.weights)
    n_clipped = 0
    if own.outputs.scale == "probability":
        n_clipped = int(is_clipped(rows.predictions[:, None], truth).sum())

    segments = []
    if by is not None:
        has_log_link_or_offset = workspace.model.info.link == "log" or workspace.roles.offset is not None
        segments = score_segments(rows, make_subgroups(workspace.dataset, by, sample), has_log_link_or_offset)

    names = own.outputs.names
    model = ModelPerformance(
        name=plan.name,
        engine=plan.engine,
        scale=own.outputs.scale,
        metrics=values_of(estimates),
        intervals=rows.intervals(estimates),
        is_small=is_small(rows),
        baseline=baseline,
        versus_baseline=versus_baseline,
        versus_first=versus_first,
        positive_class=None if rows.positive is None else names[rows.positive],
        means=means,
        mean_output=None if rows.mean_output is None else names[rows.mean_output],
        deviance_power=own.outputs.deviance_power,
        residuals=residuals,
        confusion_matrix=_confusion_matrix(rows),
        segments=segments,
        curves=make_curves(rows, _exposures(workspace, sample)),
    )
    return Scores(model, n_clipped, _deviance_fault(rows.predictions, truth), n_classes_left_out(rows))


def _scored_rows(
    predicted: Predicted, truth: Truth, sample: Sample, threshold: float | None
) -> tuple[ScoredRows, list[Mean]]:
    """The rows, and each output's mean prediction against its mean target."""
    predictions = concatenate(predicted.blocks)
    positive = predicted.outputs.positive
    means = compare_means(predictions.values, truth, sample.weights)
    mean = headline_mean(means, positive)
    rows = ScoredRows(
        predictions=predictions.values,
        classes=predicted_classes(predictions, positive, threshold),
        truth=truth,
        weights=sample.weights,
        positive=positive,
        mean_output=None if mean is None else means.index(mean),
    )
    return rows, means


def _exposures(workspace: Workspace, sample: Sample) -> Floats | None:
    """What the offset multiplies each row's prediction by, under a log link. None if it multiplies by nothing."""
    model = workspace.model
    if workspace.roles.offset is None or offset_link(model.info) is not links.LOG:
        return None
    shifts = model.offset_rule.shifts(read_offsets(workspace.dataset, workspace.roles.offset)[sample.rows])
    if not shifts.any():
        return None
    exposures: Floats = np.exp(np.clip(shifts, -np.log(LARGEST), np.log(LARGEST)))
    return exposures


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


def _confusion_matrix(rows: ScoredRows) -> ConfusionMatrix | None:
    """In the order of `class_order` if that is given, or else of the model's classes. None without any classes."""
    truth = rows.truth
    outputs = truth.outputs
    if outputs.class_order is not None:
        labels = outputs.class_order
        predicted = predicted_ranks(rows.predictions, rows.classes, truth) - 1
        observed = truth.ranks - 1
    elif outputs.classes and rows.classes is not None:
        labels = outputs.classes
        predicted = rows.classes
        observed = truth.classes
    else:
        return None
    counts = confusion_counts(predicted, observed, rows.weights, len(labels))
    return ConfusionMatrix(labels=labels, counts=counts.tolist())
