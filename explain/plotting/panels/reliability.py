"""A reliability diagram: actual against predicted on equal axes, with the diagonal on which they agree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from explain.plotting.panels.axes import numeric_axis
from explain.plotting.panels.lines import RIGHT_MARGIN, Y_AXIS_WIDTH, Y_TITLE_WIDTH
from explain.plotting.panels.style import PANEL_WIDTH, POINT_STYLE, RULE_COLOUR
from explain.plotting.panels.vega import (
    SERIES_COLOUR,
    SERIES_DASH,
    SERIES_SHAPE,
    Series,
    Span,
    Spec,
    layer,
    panel,
    spacer_layer,
    span,
)

# In pixels. The plot is square.
SIDE = PANEL_WIDTH - Y_AXIS_WIDTH - RIGHT_MARGIN


@dataclass(frozen=True)
class Point:
    predicted: float
    observed: float
    interval: Span | None
    """Of the observed value."""


def reliability(title: str, lines: Mapping[Series, Sequence[Point]], axes: tuple[str, str]) -> Spec:
    """A line through each series' points. `axes` are the horizontal and the vertical axis's titles."""
    records = []
    intervals = []
    numbers: list[float] = []
    for series, points in lines.items():
        for point in points:
            record = {"at": point.predicted, "value": point.observed, **series.fields}
            records.append(record)
            numbers += [point.predicted, point.observed, *(point.interval or ())]
            if point.interval:
                intervals.append(record | {"value": point.interval[0], "high": point.interval[1]})

    domain = span(numbers)
    x = numeric_axis("at", domain, axes[0], SIDE)
    y = numeric_axis("value", domain, axes[1], SIDE)
    y["axis"] |= {"minExtent": Y_AXIS_WIDTH - Y_TITLE_WIDTH}
    by_series = {"x": x, "y": y, "color": SERIES_COLOUR}
    diagonal = [{"at": end, "value": end} for end in domain]
    layers = [
        spacer_layer(0, SIDE + RIGHT_MARGIN),
        layer("line", diagonal, {"x": x, "y": y}, color=RULE_COLOUR, strokeWidth=1.2),
        layer("rule", intervals, by_series | {"y2": {"field": "high"}}, strokeWidth=1.4),
        layer("line", records, by_series | {"detail": {"field": "series"}, "strokeDash": SERIES_DASH}, strokeWidth=1.4),
        layer("point", records, by_series | {"shape": SERIES_SHAPE}, **POINT_STYLE | {"size": 36}),
    ]
    return panel(layers, SIDE, SIDE, title)
