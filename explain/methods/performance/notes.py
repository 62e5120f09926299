"""What a reader should know before acting on the scores."""

from explain.core.plan import ModelPlan
from explain.methods.performance.curves import MAX_CLASSES
from explain.methods.performance.result import ModelPerformance
from explain.methods.performance.scoring import Scores
from explain.methods.performance.segments import MIN_EVENTS, MIN_ROWS
from explain.plotting.scores import metric_name
from explain.stats.losses import clipping_message
from explain.values import Note
from explain.wording import counted, joined


def model_notes(plan: ModelPlan[None], scores: Scores) -> list[Note]:
    notes = [plan.note("undefined-metric", message) for message in _undefined_metrics(scores)]
    if scores.n_clipped:
        notes.append(plan.note("log-loss-clipped", clipping_message(scores.n_clipped, len(plan.sample), "predictions")))
    if scores.n_classes_without_curves:
        message = (
            f"Only the {MAX_CLASSES} commonest classes have curves, which leaves out "
            f"{scores.n_classes_without_curves:,}. For another's, set positive_class."
        )
        notes.append(plan.note("curves-left-out", message))
    return notes


def _undefined_metrics(scores: Scores) -> list[str]:
    """A sentence for each cause. That no row is predicted positive is a finding, and needs no note."""
    model = scores.model
    undefined = [name for name, value in model.metrics.items() if value is None and name != "precision"]
    deviances = [name for name in undefined if name.endswith("_deviance")]
    messages = [f"The {metric_name(name)} cannot be computed, since {scores.deviance_fault}." for name in deviances]
    others = [name for name in undefined if name not in deviances]
    if others:
        lacks_only_one_class = model.positive_class is not None and model.metrics["auc"] is not None
        cause = (
            f"No row is of class {model.positive_class}" if lacks_only_one_class else "All rows have the same target"
        )
        messages.append(f"{cause}, so {joined(map(metric_name, others))} cannot be computed.")
    return messages


def segment_notes(model: ModelPerformance) -> list[Note]:
    """All models have the same segments."""
    small = [segment.label for segment in model.segments if segment.is_small]
    if not small:
        return []
    message = (
        f"The scores of {counted(len(small), 'small segment')} are rough: {joined(small)}. A segment is small with "
        f"under {MIN_ROWS} effective rows, or under {MIN_EVENTS} of a class or with a target other than 0."
    )
    return [Note(code="small-segments", message=message)]
