"""What the findings say of segments: which are worse served, and whether the rows can tell."""

from explain.methods.performance.judging import gains, mean_text, merit
from explain.methods.performance.result import ModelPerformance, PerformanceResult, Segment
from explain.plotting.scores import format_interval, format_metric, metric_name
from explain.wording import MISSING, counted, joined

MAX_NAMED = 3


def segment_findings(model: ModelPerformance, result: PerformanceResult) -> list[str]:
    if len(model.segments) < 2:
        return []
    sentences = [_worse(model, segment, result) for segment in worse_segments(model)[:MAX_NAMED]]
    sentences = sentences or _none_worse(model, result)
    far_off = far_off_segments(model)
    for segment in far_off[:MAX_NAMED]:
        sentences.append(f"{model.name} is far off on average {where(segment, result)}: {means_text(model, segment)}.")
    if not far_off and compared_metric(model) is None and model.mean_output is not None:
        sentences.append(f"In no segment by {result.by} is {model.name} shown to be far off on average.")
    small = [segment.label for segment in model.segments if segment.is_small]
    if small:
        sentences.append(f"Too few rows to rely on in {counted(len(small), 'segment')}: {joined(small)}.")
    return sentences


def where(segment: Segment, result: PerformanceResult) -> str:
    """Such as `where region is North`."""
    if segment.value is None and segment.label == MISSING:
        return f"where {result.by} is missing"
    if segment.value is None and segment.label == "(other)":
        return f"where {result.by} has one of its rarer values"
    return f"where {result.by} is {segment.label}"


def compared_metric(model: ModelPerformance) -> str | None:
    return next((metric for segment in model.segments for metric in segment.versus_others), None)


def against_others(segment: Segment) -> tuple[str, float, float]:
    """The metric that segments are compared by, this one's score, and the others' mean score."""
    [(metric, versus)] = segment.versus_others.items()
    own = segment.metrics[metric] or 0
    return metric, own, own - versus.difference


def worse_segments(model: ModelPerformance) -> list[Segment]:
    """Worst first."""
    return sorted((segment for segment in model.segments if segment.is_worse), key=_lead)


def far_off_segments(model: ModelPerformance) -> list[Segment]:
    """Furthest first. None, if the model is far off on all rows together, which says more."""
    if any(mean.is_far_off for mean in model.means if mean.output == model.mean_output):
        return []

    def miss(segment: Segment) -> float:
        return abs((segment.metrics["mean_prediction"] or 0) - (segment.metrics["mean_target"] or 0))

    return sorted((segment for segment in model.segments if segment.is_far_off), key=miss, reverse=True)


def means_text(model: ModelPerformance, segment: Segment) -> str:
    predicted = mean_text(model, segment.metrics["mean_prediction"] or 0)
    actual = mean_text(model, segment.metrics["mean_target"] or 0)
    if model.scale == "response":
        return f"it predicts {predicted}, but the actual mean is {actual}"
    return f"it expects {predicted} to be {model.mean_output}, but {actual} are"


def _lead(segment: Segment) -> float:
    [(metric, versus)] = segment.versus_others.items()
    return merit(versus.difference, metric)


def _scores_text(segment: Segment) -> str:
    metric, own, others = against_others(segment)
    interval = segment.intervals[metric]
    assert interval is not None
    return (
        f"{metric_name(metric)} {format_metric(metric, own)} (95% interval {format_interval(metric, interval)}), "
        f"against {format_metric(metric, others)} in the other segments"
    )


def _worse(model: ModelPerformance, segment: Segment, result: PerformanceResult) -> str:
    return f"{model.name} does worse {where(segment, result)}, beyond sampling noise: {_scores_text(segment)}."


def _none_worse(model: ModelPerformance, result: PerformanceResult) -> list[str]:
    """The weakest segment that is not small, and why it is not called worse."""
    compared = [segment for segment in model.segments if segment.versus_others and not segment.is_small]
    if len(compared) < 2:
        return []
    weakest = min(compared, key=_lead)
    [(metric, versus)] = weakest.versus_others.items()
    _, greatest_gain = gains(versus, metric)
    verdict = "is within sampling noise" if greatest_gain >= 0 else "is too small or too uncertain to single it out"
    return [f"{model.name} is weakest {where(weakest, result)}: {_scores_text(weakest)}. That gap {verdict}."]
