"""Panels with one labelled row for each item: bars, waterfalls, dots with intervals, and swarms.

In each, `axis` is the title of the horizontal axis, and `domain` is its range of values.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import ceil

from explain.plotting.panels import text
from explain.plotting.panels.axes import numeric_axis
from explain.plotting.panels.style import (
    GRID_COLOUR,
    HISTOGRAM_COLOUR,
    LOW_TO_HIGH,
    MUTED_COLOUR,
    PANEL_WIDTH,
    POINT_STYLE,
    RULE_COLOUR,
    SMALL_FONT_SIZE,
    TEXT_COLOUR,
)
from explain.plotting.panels.vega import (
    BOX_ENCODING,
    SERIES_COLOUR,
    SERIES_SHAPE,
    Series,
    Span,
    Spec,
    box,
    layer,
    numbered_titles,
    panel,
    pixels,
    spacer_layer,
    span,
    text_around,
    text_layer,
)

# In pixels.
MAX_LABEL_WIDTH = 136
MAX_WEIGHT_WIDTH = 26
MARGIN = 10
ROW_HEIGHT = 26
BAR_ROW_HEIGHT = 21
COMPACT_ROW_HEIGHT = 15
BAR_HEIGHT = 13
BOX_HEIGHT = 14

MAX_ROWS_PER_PANEL = 20
FEW_ROWS = 8  # more rows of dots than this are compact
SWARM_BINS = 50


@dataclass(frozen=True)
class Mark:
    """One bar or dot."""

    value: float
    series: Series = Series()  # noqa: RUF009 - it is frozen
    interval: Span | None = None
    """Drawn as a line."""
    box: Span | None = None
    """Drawn as the box of a box plot."""
    cases: Sequence[float] = ()
    """Single cases' values, which are drawn as faint ticks."""
    start: float = 0
    """Where its bar begins."""

    @property
    def numbers(self) -> list[float]:
        """All that the axis must hold."""
        return [self.value, *(self.interval or ()), *self.cases]


@dataclass(frozen=True)
class Row:
    label: str
    marks: Sequence[Mark] = ()
    note: str = ""
    """Written at the right. It is usually the value."""
    weight: float = 0
    """Drawn at the right, as a small bar."""
    swarm: Sequence[tuple[float, float | None]] = ()
    """For `swarms`: each point's value, and its shade from 0 to 1, or None for grey."""


def extent(rows: Sequence[Row], *more: float) -> Span:
    """A domain that holds all that the rows draw, and any further values. Several panels may share it."""
    marked = [number for row in rows for mark in row.marks for number in mark.numbers]
    swarmed = [value for row in rows for value, _ in row.swarm]
    return span([*marked, *swarmed, *more])


def bars(title: str, rows: Sequence[Row], axis: str, domain: Span, subtitle: str = "", percent: bool = False) -> Spec:
    """A bar for each mark, with its interval."""
    layout = _Layout(rows, BAR_ROW_HEIGHT)
    x = numeric_axis("value", domain, axis, layout.width, percent=percent)
    marks = layout.marks()
    layers = [_bar_layer(marks, x), _interval_layer(marks, x, {"value": TEXT_COLOUR}), _guide_layer([0], x)]
    return layout.panel(layers, title, subtitle)


def waterfall(title: str, rows: Sequence[Row], axis: str, domain: Span, subtitle: str = "") -> Spec:
    """The first and last rows are points. Each bar between them starts where the one before ends."""
    layout = _Layout(rows, BAR_ROW_HEIGHT)
    x = numeric_axis("value", domain, axis, layout.width)
    at_value = {"x": x, "y": pixels("y")}
    marks = layout.marks()
    first, *between, last = marks
    connectors = [mark | {"y2": below["y"]} for mark, below in pairwise(marks)]
    layers = [
        layer("rule", connectors, at_value | {"y2": {"field": "y2"}}, color=RULE_COLOUR),
        _bar_layer(between, x),
        _interval_layer(between, x, {"value": TEXT_COLOUR}),
        layer("point", [first, last], at_value, color=TEXT_COLOUR, **POINT_STYLE),
    ]
    return layout.panel(layers, title, subtitle)


def dots(
    title: str,
    rows: Sequence[Row],
    axis: str,
    domain: Span,
    guides: Sequence[float] = (),
    subtitle: str = "",
    percent: bool = False,
) -> list[Spec]:
    """A dot for each mark, with its interval, box and cases. Many rows continue in further panels.

    `guides` are values at which to draw a vertical line. The first line is solid, and any others are dashed.
    """
    n_panels = ceil(len(rows) / MAX_ROWS_PER_PANEL)
    rows_per_panel = ceil(len(rows) / n_panels)
    row_height = ROW_HEIGHT if len(rows) <= FEW_ROWS else COMPACT_ROW_HEIGHT
    max_weight = max(row.weight for row in rows)
    panels = []
    for index, panel_title in enumerate(numbered_titles(title, n_panels)):
        start = index * rows_per_panel
        layout = _Layout(rows[start : start + rows_per_panel], row_height, max_weight)
        x = numeric_axis("value", domain, axis, layout.width, percent=percent)
        panels.append(layout.panel(_dot_layers(layout, x, guides), panel_title, subtitle))
    return panels


def swarms(title: str, rows: Sequence[Row], axis: str, domain: Span, shade: str, subtitle: str = "") -> Spec:
    """A beeswarm of each row's points. `shade` is the title of the colour scale."""
    layout = _Layout(rows, ROW_HEIGHT)
    x = numeric_axis("value", domain, axis, layout.width)
    points = []
    for row, y in layout.placed_rows:
        offsets = _swarm_offsets(row, bin_width=(domain[1] - domain[0]) / SWARM_BINS)
        for (value, point_shade), offset in zip(row.swarm, offsets, strict=True):
            points.append({"value": value, "y": round(y + offset, 1), "shade": point_shade})
    grey = [point for point in points if point["shade"] is None]
    shaded = [point for point in points if point["shade"] is not None]
    at_value = {"x": x, "y": pixels("y")}
    layers = [
        _guide_layer([0], x),
        layer("circle", grey, at_value, color=MUTED_COLOUR, size=14, opacity=0.55),
        layer("circle", shaded, at_value | {"fill": _swarm_fill(shade)}, size=14, opacity=0.85),
    ]
    return layout.panel(layers, title, subtitle)


class _Layout:
    """Labels at the left, the plot from 0 to `width`, and notes or weights at the right. A row grows with its label."""

    def __init__(self, rows: Sequence[Row], row_height: int, max_weight: float = 0) -> None:
        self._max_weight = max_weight
        self._labels = [text.wrap_label(row.label, MAX_LABEL_WIDTH) for row in rows]
        self._left = max(map(text.width, self._labels), default=0) + MARGIN
        notes_width = max((text.width(row.note, SMALL_FONT_SIZE) for row in rows), default=0)
        self._right = (MAX_WEIGHT_WIDTH if max_weight else notes_width) + MARGIN
        self.width = round(PANEL_WIDTH - self._left - self._right)

        heights = [max(row_height, text.height(label) + 6) if "\n" in label else row_height for label in self._labels]
        middles = [bottom - height / 2 for bottom, height in zip(accumulate(heights), heights, strict=True)]
        self._height = max(sum(heights), 1)
        self.placed_rows = list(zip(rows, middles, strict=True))

    def marks(self) -> list[Spec]:
        """A record for each mark of each row."""
        records = []
        for row, y in self.placed_rows:
            for mark in row.marks:
                record = {"label": row.label, "value": mark.value, "start": mark.start, "y": y, **mark.series.fields}
                if mark.interval:
                    record["low"], record["high"] = mark.interval
                if mark.box:
                    record["from"], record["to"] = mark.box
                records.append(record)
        return records

    def panel(self, layers: list[Spec], title: str, subtitle: str) -> Spec:
        """The layers, with the labels, notes and weights beside them."""
        right_edge = self.width + self._right
        weights_left = right_edge - MAX_WEIGHT_WIDTH
        weight_scale = MAX_WEIGHT_WIDTH / (self._max_weight or 1)
        labels = []
        notes = []
        weights = []
        for (row, y), label in zip(self.placed_rows, self._labels, strict=True):
            labels.append(text_around(label, -self._left, y))
            if row.note:
                notes.append(text_around(row.note, right_edge, y))
            if row.weight:
                weights.append(box(weights_left, y - 4, weights_left + max(row.weight * weight_scale, 1), y + 4))
        margins = [
            spacer_layer(-self._left, right_edge),
            text_layer(labels),
            text_layer(notes, "right", color=MUTED_COLOUR, fontSize=SMALL_FONT_SIZE),
            layer("rect", weights, BOX_ENCODING, color=HISTOGRAM_COLOUR),
        ]
        return panel([*layers, *margins], self.width, self._height, title, subtitle)


def _dot_layers(layout: _Layout, x: Spec, guides: Sequence[float]) -> list[Spec]:
    marks = layout.marks()
    row_lines = [box(0, y, layout.width, y) for _, y in layout.placed_rows]
    cases = [{"value": value, "y": y} for row, y in layout.placed_rows for mark in row.marks for value in mark.cases]
    boxes = [_with_height(mark, BOX_HEIGHT) | {"value": mark["from"]} for mark in marks if "from" in mark]
    at_value = {"x": x, "y": pixels("y")}
    box_encoding = at_value | {"x2": {"field": "to"}, "y2": {"field": "y2"}, "color": SERIES_COLOUR}
    return [
        layer("rule", row_lines, BOX_ENCODING, color=GRID_COLOUR),
        _guide_layer(guides, x),
        layer("tick", cases, at_value, color=MUTED_COLOUR, opacity=0.3, size=9, thickness=1, orient="vertical"),
        _interval_layer(marks, x, SERIES_COLOUR),
        layer("rect", boxes, box_encoding, opacity=0.35),
        layer("point", marks, at_value | {"color": SERIES_COLOUR, "shape": SERIES_SHAPE}, **POINT_STYLE),
    ]


def _bar_layer(marks: list[Spec], x: Spec) -> Spec:
    encoding = {"x": x, "x2": {"field": "start"}, "y": pixels("y"), "y2": {"field": "y2"}, "color": SERIES_COLOUR}
    return layer("rect", [_with_height(mark, BAR_HEIGHT) for mark in marks], encoding, opacity=0.8)


def _with_height(mark: Spec, height: float) -> Spec:
    return mark | {"y": mark["y"] - height / 2, "y2": mark["y"] + height / 2}


def _interval_layer(marks: list[Spec], x: Spec, colour: Spec) -> Spec:
    records = [mark | {"value": mark["low"]} for mark in marks if "low" in mark]
    encoding = {"x": x, "x2": {"field": "high"}, "y": pixels("y"), "color": colour}
    return layer("rule", records, encoding, strokeWidth=1.4)


def _guide_layer(values: Sequence[float], x: Spec) -> Spec:
    low, high = x["scale"]["domain"]
    records = [{"value": value, "dashed": index > 0} for index, value in enumerate(values) if low <= value <= high]
    dash = {"condition": {"test": "datum.dashed", "value": [4, 3]}, "value": [1, 0]}
    return layer("rule", records, {"x": x, "strokeDash": dash}, color=RULE_COLOUR)


def _swarm_offsets(row: Row, bin_width: float) -> list[float]:
    """Each point's distance from the row's middle. The points of one bin are stacked below and above it by turns."""
    counts: Counter[int] = Counter()
    slots = []
    for value, _ in row.swarm:
        bin_index = round(value / bin_width)
        counts[bin_index] += 1
        count = counts[bin_index]
        slots.append(count // 2 if count % 2 == 0 else -(count // 2))
    spacing = min(2.5, 9 / max([1, *slots]))  # so that no point is more than 9 pixels from the middle
    return [slot * spacing for slot in slots]


def _swarm_fill(title: str) -> Spec:
    legend = {
        "title": title,
        "orient": "bottom",
        "values": [0, 1],
        "labelExpr": "datum.value ? 'high' : 'low'",
        "gradientLength": 110,
        "gradientThickness": 8,
        "offset": 10,
    }
    scale = {"domain": [0, 0.5, 1], "range": LOW_TO_HIGH, "interpolate": "rgb"}
    return {"field": "shade", "type": "quantitative", "scale": scale, "legend": legend}
