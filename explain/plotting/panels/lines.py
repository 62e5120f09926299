"""A panel of curves along a number or a time, above a histogram of the data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil

from explain import times
from explain.plotting.panels import text
from explain.plotting.panels.axes import logarithmic, numeric_axis, stretched, ticks
from explain.plotting.panels.style import (
    HISTOGRAM_COLOUR,
    MUTED_COLOUR,
    PANEL_WIDTH,
    POINT_STYLE,
    RULE_COLOUR,
    SMALL_FONT_SIZE,
)
from explain.plotting.panels.vega import (
    BOX_ENCODING,
    SERIES_COLOUR,
    SERIES_DASH,
    SERIES_SHAPE,
    Series,
    Span,
    Spec,
    box,
    layer,
    panel,
    pixels,
    spacer_layer,
    span,
    text_around,
    text_layer,
)
from explain.values import Cell

# In pixels.
HEIGHT = 190
HISTOGRAM_HEIGHT = 22
TALLEST_BAR = 18
Y_AXIS_WIDTH = 62
Y_TITLE_WIDTH = 22
RIGHT_MARGIN = 8
MISSING_MARGIN = 58  # the right margin, where it holds the missing values' marks
MISSING_OFFSET = 38  # from the plot's right edge to the middle of those marks
MISSING_MARK_WIDTH = 14

# Up to this many grid points, each has a dot on its curve and a narrow bar of its own.
FEW_POINTS = 12
# An axis of bins is logarithmic if the last one ends this many times as far from 0 as it starts.
LONG_TAIL = 10
# Of the axis. The density in a narrower bin could overflow.
MIN_BIN_SHARE = 1e-200
DAY_MS = 86_400_000
# The format of an axis's dates, by the least time that the axis covers.
DATE_FORMATS = [(4 * 365 * DAY_MS, "%Y"), (150 * DAY_MS, "%b %Y"), (4 * DAY_MS, "%-d %b %Y"), (0, "%-d %b %H:%M")]
# Years, quarters and months are labelled at their own points, and as they are written.
PERIOD_FORMATS = [(r"\d{4}", "%Y"), (r"\d{4}Q\d", "%YQ%q"), (r"\d{4}-\d\d", "%Y-%m")]


@dataclass(frozen=True)
class Line:
    """One curve, with a value at each point of its grid."""

    grid: Sequence[Cell]
    """Numbers, or times as text. None stands for a missing value, which is drawn apart, at the right."""
    values: Sequence[float]
    series: Series = Series()  # noqa: RUF009 - it is frozen
    band: Sequence[Span] = ()
    """An interval at each point, which is shaded."""
    cases: Sequence[Sequence[float]] = ()
    """Single cases' curves, which are drawn faintly behind it."""
    is_joined: bool = True
    """If false, its points are a scatter plot, and its grid may be in any order."""

    @property
    def numbers(self) -> list[float]:
        """All that the vertical axis must hold."""
        return [*self.values, *(value for curve in (*self.band, *self.cases) for value in curve)]


def curves(
    title: str,
    lines: Sequence[Line],
    axes: tuple[str, str],
    domain: Span,
    weights: Sequence[float] = (),
    *,
    are_bins: bool = False,
    subtitle: str = "",
) -> Spec:
    """Draw the lines. `axes` are the horizontal and the vertical axis's titles, and `domain` is the vertical one's.

    `weights` make the histogram. Each is the weight of the rows nearest to a point of the first line's grid or, with
    `are_bins`, of the rows between that point and the one before.
    """
    x_title, y_title = axes
    lines, x_title = _durations_as_numbers(lines, x_title)
    has_missing = any(None in line.grid for line in lines)
    right_margin = MISSING_MARGIN if has_missing else RIGHT_MARGIN
    width = PANEL_WIDTH - Y_AXIS_WIDTH - right_margin
    missing_x = width + MISSING_OFFSET
    points = [point for line in lines for point in line.grid if point is not None]
    if are_bins and _has_long_tail(points):
        positions = [_position(point) or 0 for point in points]
        x = logarithmic(_x_axis(points, f"{x_title} (log scale)", width), positions, width)
    else:
        x = _x_axis(points, x_title, width)
    y = _y_axis(domain, y_title, has_histogram=any(weights))
    on_curve = {"x": x, "y": y}
    at_missing = {"x": {"value": missing_x}, "y": y}

    layers = [spacer_layer(0, width + right_margin)]
    if sum(weights):
        layers.append(_histogram_layer(lines[0].grid, weights, x, are_bins=are_bins))
        layers.append(_missing_share_layer(lines[0].grid, weights, missing_x))
    if domain[0] < 0 < domain[1]:
        layers.append(layer("rule", [{"value": 0}], {"y": y}, color=RULE_COLOUR))
    layers += _case_layers(lines, on_curve, at_missing)
    layers += (_line_layers if lines[0].is_joined else _scatter_layers)(lines, on_curve, at_missing)
    if has_missing:
        label = text_around("missing", missing_x, HEIGHT + 10.5)  # level with the axis's labels
        layers.append(text_layer([label], "center", color=MUTED_COLOUR, fontSize=SMALL_FONT_SIZE))
    return panel(layers, width, HEIGHT, title, subtitle)


def _has_long_tail(points: Sequence[Cell]) -> bool:
    """Whether the last bin would squeeze all the others into one corner of a linear axis."""
    edges = sorted({point for point in points if isinstance(point, int | float)})
    return len(edges) > FEW_POINTS and edges[0] >= 0 and edges[-1] > LONG_TAIL * edges[-2]


def _durations_as_numbers(lines: Sequence[Line], title: str) -> tuple[Sequence[Line], str]:
    """Lines along durations get numbers in a unit that suits them, which the axis's title then names."""
    texts = {point for line in lines for point in line.grid if isinstance(point, str)}
    durations = {text: duration for text in texts if (duration := times.parse_duration(text)) is not None}
    if not durations:
        return lines, title
    unit = times.unit_for(max(map(abs, durations.values())))
    numbers: dict[Cell, float] = {text: duration / times.UNITS[unit] for text, duration in durations.items()}
    return [replace(line, grid=[numbers.get(point) for point in line.grid]) for line in lines], f"{title} ({unit}s)"


def _case_layers(lines: Sequence[Line], on_curve: Spec, at_missing: Spec) -> list[Spec]:
    records = []
    for line in lines:
        for index, values in enumerate(line.cases):
            records += [record | {"case": index} for record in _records(line, values)]
    n_cases = max(len(line.cases) for line in lines) or 1
    opacity = min(0.7, max(0.15, 1.8 / n_cases**0.5))  # the more there are, the fainter each is
    faint = {"color": MUTED_COLOUR, "opacity": opacity}
    return [
        layer("line", _present(records), on_curve | {"detail": {"field": "case"}}, **faint, strokeWidth=0.7),
        layer(
            "tick", _missing(records), at_missing, **faint, size=MISSING_MARK_WIDTH, thickness=1, orient="horizontal"
        ),
    ]


def _line_layers(lines: Sequence[Line], on_curve: Spec, at_missing: Spec) -> list[Spec]:
    """The bands, the lines, and their points."""
    records = [record for line in lines for record in _records(line, line.values, line.band)]
    present = _present(records)
    bands = [record | {"value": record["low"]} for record in present if "low" in record]
    by_series = on_curve | {"color": SERIES_COLOUR, "detail": {"field": "series"}}
    dashes = {"strokeDash": SERIES_DASH} if len(lines) > 1 else {}
    symbols = {"color": SERIES_COLOUR, "shape": SERIES_SHAPE}
    dotted = present if len(lines[0].grid) <= FEW_POINTS else []
    return [
        layer("area", bands, by_series | {"y2": {"field": "high"}}, opacity=0.18),
        layer("line", present, by_series | dashes, strokeWidth=2.2, strokeJoin="round"),
        layer("point", dotted, on_curve | symbols, **POINT_STYLE | {"size": 30}),
        layer("point", _missing(records), at_missing | symbols, **POINT_STYLE),
    ]


def _scatter_layers(lines: Sequence[Line], on_curve: Spec, at_missing: Spec) -> list[Spec]:
    records = [record for line in lines for record in _records(line, line.values)]
    return [
        layer("circle", chosen, place | {"color": SERIES_COLOUR}, size=14, opacity=0.55)
        for chosen, place in [(_present(records), on_curve), (_missing(records), at_missing)]
    ]


def _records(line: Line, values: Sequence[float], band: Sequence[Span] = ()) -> list[Spec]:
    """One for each point of the line's grid."""
    records = [
        {"at": _position(point), "value": value, **line.series.fields}
        for point, value in zip(line.grid, values, strict=True)
    ]
    if not band:
        return records
    return [record | {"low": low, "high": high} for record, (low, high) in zip(records, band, strict=True)]


def _present(records: list[Spec]) -> list[Spec]:
    return [record for record in records if record["at"] is not None]


def _missing(records: list[Spec]) -> list[Spec]:
    return [record for record in records if record["at"] is None]


def _position(point: Cell) -> float | None:
    """A grid point as a number. A date is in milliseconds since 1970, as Vega takes it."""
    if isinstance(point, str):
        return times.position(point) * 1000
    return None if point is None else float(point)


def _y_axis(domain: Span, title: str, *, has_histogram: bool) -> Spec:
    length = HEIGHT - HISTOGRAM_HEIGHT if has_histogram else HEIGHT
    y = numeric_axis("value", domain, title, HEIGHT)
    y["scale"]["range"] = [length, 0]
    y["axis"] |= ticks(domain, length, vertical=True)
    y["axis"]["minExtent"] = Y_AXIS_WIDTH - Y_TITLE_WIDTH
    return y


def _x_axis(points: Sequence[Cell], title: str, width: int) -> Spec:
    positions = [_position(point) or 0 for point in points]
    domain = span(positions, margin=0.02)
    x = numeric_axis("at", domain, title, width)
    axis = x["axis"]
    axis |= {"grid": False, "domain": True, "domainColor": RULE_COLOUR}
    axis |= {"ticks": True, "tickColor": RULE_COLOUR, "tickSize": 3, "labelPadding": 2}
    if points and isinstance(points[0], str):
        del axis["values"]  # Vega finds round dates itself
        date_format = next(pattern for least, pattern in DATE_FORMATS if domain[1] - domain[0] >= least)
        period_format = next((form for pattern, form in PERIOD_FORMATS if re.fullmatch(pattern, points[0])), None)
        date_format = period_format or date_format
        label_width = text.width(date_format + "0000")
        if period_format:
            starts = sorted(set(positions))
            axis["values"] = starts[:: ceil(len(starts) / (width // label_width))]
        axis |= {"format": date_format, "labelExpr": "datum.label", "tickCount": width // label_width}
        return x | {"type": "temporal", "scale": {"type": "utc", "domain": list(domain)}}
    if all(position % 1 == 0 for position in positions):
        axis["values"] = [value for value in axis["values"] if value % 1 == 0]
    return x


def _histogram_layer(grid: Sequence[Cell], weights: Sequence[float], x: Spec, *, are_bins: bool) -> Spec:
    """Bars whose areas are in proportion to the weights."""
    pairs = zip(map(_position, grid), weights, strict=True)
    present = sorted((position, weight) for position, weight in pairs if position is not None)
    positions = [position for position, _ in present]
    bin_weights = [weight for _, weight in present]
    low, high = x["scale"]["domain"]
    if len(positions) <= FEW_POINTS:
        half_width = (high - low) / 70
        bins = [(position - half_width, position + half_width) for position in positions]
    elif are_bins:
        bins = list(pairwise(positions))
        bin_weights = [bin_weights[0] + bin_weights[1], *bin_weights[2:]]  # the first bin includes its lower edge
    else:
        midpoints = [(left + right) / 2 for left, right in pairwise(positions)]
        bins = list(pairwise([low, *midpoints, high]))

    length = (stretched(high, x) - stretched(low, x)) or 1
    widths = [(stretched(end, x) - stretched(start, x)) / length for start, end in bins]
    densities = [
        weight / max(width, MIN_BIN_SHARE) if width else weight
        for weight, width in zip(bin_weights, widths, strict=True)
    ]
    scale = TALLEST_BAR / (max(densities, default=0) or 1)
    bars = [
        {"at": start, "to": end, "y": HEIGHT - density * scale}
        for (start, end), density in zip(bins, densities, strict=True)
        if density
    ]
    encoding = {"x": x, "x2": {"field": "to"}, "y": pixels("y"), "y2": {"value": HEIGHT}}
    return layer("rect", bars, encoding, color=HISTOGRAM_COLOUR)


def _missing_share_layer(grid: Sequence[Cell], weights: Sequence[float], middle: float) -> Spec:
    """A bar that is as tall as the share of missing values, if the grid has a point for them."""
    half_width = MISSING_MARK_WIDTH // 2
    bars = []
    for point, weight in zip(grid, weights, strict=True):
        if point is None:
            height = max(weight / sum(weights) * TALLEST_BAR, 1)
            bars.append(box(middle - half_width, HEIGHT - height, middle + half_width, HEIGHT))
    return layer("rect", bars, BOX_ENCODING, color=HISTOGRAM_COLOUR)
