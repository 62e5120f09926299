"""What the findings say of segments: which are worse served, and whether the rows can tell."""

from explain.methods.performance.judging import gains, mean_text, merit
from explain.methods.performance.result import ModelPerformance, PerformanceResult, Segment
from explain.plotting.scores import format_interval, format_metric, metric_name
from explain.wording import MISSING, OTHER, joined, number

# From this `size_ratio`, a segment's larger amounts are given as the reason for its larger errors.
NOTABLY_LARGER = 1.1


def segment_findings(result: PerformanceResult) -> list[str]:
    segments = result.models[0].segments
    if len(segments) < 2:
        return []
    sentences = []
    for model in result.models:
        sentences += _worse(model, result) or _none_worse(model, result)
        sentences += _far_off(model, result)
    small = [segment.label for segment in segments if segment.is_small]
    if small:
        sentences.append(f"There are too few rows to rely on where {result.by} is {joined(small, conjunction='or')}.")
    return sentences


def where(segment: Segment, result: PerformanceResult) -> str:
    """Such as `where region is North`."""
    if segment.value is None and segment.label == MISSING:
        return f"where {result.by} is missing"
    if segment.value is None and segment.label == OTHER:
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
        predicted, actual = segment_means(segment)
        return abs(predicted - actual)

    return sorted((segment for segment in model.segments if segment.is_far_off), key=miss, reverse=True)


def segment_means(segment: Segment) -> tuple[float, float]:
    """Of the prediction, and of the target."""
    return segment.metrics["mean_prediction"] or 0, segment.metrics["mean_target"] or 0


def bias_text(model: ModelPerformance, segment: Segment, result: PerformanceResult) -> str:
    """Words to follow the model's name."""
    means = segment_means(segment)
    verdict = f"is too {'high' if means[0] > means[1] else 'low'} on average {where(segment, result)}"
    predicted, actual = (mean_text(model, mean) for mean in means)
    if model.scale == "response":
        return f"{verdict}: it predicts {predicted}, but the actual mean is {actual}"
    return f"{verdict}: it expects {predicted} to be {model.mean_output}, but {actual} are"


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


def _likewise(segments: list[Segment], verdict: str) -> str:
    """A sentence to follow that on the first of these segments."""
    labels = [segment.label for segment in segments[1:]]
    return f" It {verdict} for {joined(labels)} too." if labels else ""


def _worse(model: ModelPerformance, result: PerformanceResult) -> list[str]:
    worse = worse_segments(model)
    if not worse:
        return []
    verdict = f"{model.name} does worse {where(worse[0], result)}, beyond sampling noise"
    return [f"{verdict}: {_scores_text(worse[0])}.{_likewise(worse, 'does worse')}"]


def _far_off(model: ModelPerformance, result: PerformanceResult) -> list[str]:
    far_off = far_off_segments(model)
    if far_off:
        return [f"{model.name} {bias_text(model, far_off[0], result)}.{_likewise(far_off, 'is off')}"]
    if compared_metric(model) is None and model.means and not any(segment.is_far_off for segment in model.segments):
        return [f"In no segment by {result.by} do these rows show {model.name} to be far off on average."]
    return []


def _none_worse(model: ModelPerformance, result: PerformanceResult) -> list[str]:
    """The weakest segment that is not small, and why it is not called worse."""
    compared = [segment for segment in model.segments if segment.versus_others and not segment.is_small]
    if len(compared) < 2:
        return []
    weakest = min(compared, key=_lead)
    [(metric, versus)] = weakest.versus_others.items()
    _, greatest_gain = gains(versus, metric)
    if greatest_gain >= 0:
        verdict = "is within sampling noise"
    elif weakest.size_ratio >= NOTABLY_LARGER:
        larger = f"{result.provenance.target} is {number(weakest.size_ratio, 2)} times as large there on average"
        verdict = f"does not single it out, since {larger}"
    else:
        verdict = "is too small or too uncertain to single it out"
    return [f"{model.name} is weakest {where(weakest, result)}: {_scores_text(weakest)}. That gap {verdict}."]
