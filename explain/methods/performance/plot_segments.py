"""The figure of each segment's scores."""

from collections.abc import Sequence

from explain.methods.performance.result import ModelPerformance, Segment
from explain.methods.performance.tables import segment_label, segment_metrics
from explain.plotting.chart import Figure
from explain.plotting.panels.rows import Mark, Row, dots, extent
from explain.plotting.panels.vega import Series, Spec
from explain.plotting.scores import GREY, PERCENTAGES, metric_name, which_is_better
from explain.wording import capitalized

ACTUAL = Series("Actual", GREY)


def segments_figure(models: Sequence[tuple[int, ModelPerformance]], by: str | None, target: str | None) -> Figure:
    """A panel for each of a few metrics and one for the means, with a row for each segment."""
    if not models or not models[0][1].segments:
        return Figure("", "", [])
    panels = []
    for metric in segment_metrics([model for _, model in models]):
        panels += _metric_panels(models, metric)
    mean_panels = _mean_panels(models, target)
    series = [Series(model.name, position) for position, model in models]
    if mean_panels:
        series.append(ACTUAL)
    caption = "Lines are 95% intervals, and the bars at the right show each segment's size."
    if len(models) == 1:
        caption += " A vertical line marks the score on all rows."
    if any(segment.is_small for segment in models[0][1].segments):
        caption += " A small segment has too few rows to rely on."
    return Figure(f"How scores differ by {by}", caption, [*panels, *mean_panels], series, "point")


def _metric_panels(models: Sequence[tuple[int, ModelPerformance]], metric: str) -> list[Spec]:
    first = models[0][1]
    rows = []
    for index, segment in enumerate(first.segments):
        rows.append(Row(segment_label(segment), _marks(models, index, metric), weight=segment.weight))
    if not any(row.marks for row in rows):
        return []
    overall = first.metrics[metric]
    guides = [overall] if len(models) == 1 and overall is not None else []
    title = capitalized(metric_name(metric, first.deviance_power))
    grows_with_mean = metric in ("poisson_deviance", "tweedie_deviance")
    subtitle = "Tends to grow with a segment's mean" if grows_with_mean else which_is_better(metric)
    return dots(title, rows, "", extent(rows, *guides), guides, subtitle, metric in PERCENTAGES)


def _mean_panels(models: Sequence[tuple[int, ModelPerformance]], target: str | None) -> list[Spec]:
    """Each model's mean prediction, beside the mean target with its interval."""
    first = models[0][1]
    if first.mean_output is None:
        return []
    alike = [(position, model) for position, model in models if model.mean_output == first.mean_output]
    rows = []
    for index, segment in enumerate(first.segments):
        marks = [*_marks(alike, index, "mean_prediction"), *_mark(segment, "mean_target", ACTUAL)]
        rows.append(Row(segment_label(segment), marks, weight=segment.weight))
    is_share = first.scale == "probability"
    subtitle = f"Share where {target} is {first.mean_output}" if is_share else f"Mean {target}"
    return dots("Predicted and actual", rows, "", extent(rows), subtitle=subtitle, percent=is_share)


def _marks(models: Sequence[tuple[int, ModelPerformance]], index: int, metric: str) -> list[Mark]:
    marks = []
    for position, model in models:
        marks += _mark(model.segments[index], metric, Series(model.name, position))
    return marks


def _mark(segment: Segment, metric: str, series: Series) -> list[Mark]:
    value = segment.metrics[metric]
    return [] if value is None else [Mark(value, series, segment.intervals[metric])]
