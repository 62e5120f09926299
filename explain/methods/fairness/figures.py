"""The figures of a `FairnessResult`. Models are keyed by their positions in the result, which set their colours."""

from collections.abc import Mapping, Sequence

from explain.methods.fairness.comparisons import (
    groupings_of,
    is_comparable,
    is_rate,
    largest_of,
    prediction_differences,
)
from explain.methods.fairness.names import TITLES, Names, group_name, marked
from explain.methods.fairness.result import OTHER_FEATURES, FairnessGroup, ModelFairness
from explain.plotting.chart import Figure
from explain.plotting.panels.rows import MAX_ROWS_PER_PANEL, Mark, Row, bars, dots, extent
from explain.plotting.panels.vega import Series, Span, Spec, span
from explain.plotting.selection import ChartSelection, of_many
from explain.stats.intervals import Z_95
from explain.wording import column, joined, number

# The first three that a model has are drawn.
DRAWN_METRICS = ("selection_rate", "true_positive_rate", "false_positive_rate", "mean_prediction", "mean_error", "mae")
N_DRAWN_METRICS = 3
MAX_GAPS = 6
MAX_BARS = 8


def metrics_figure(models: Mapping[int, Names], grouping: int) -> Figure:
    """For one of the groupings, a panel for each model and metric."""
    panels = []
    for position, names in models.items():
        groups = groupings_of(names.model)[grouping]
        shown = _heaviest(groups)
        series = Series(names.model.name, position)
        subtitle = names.model.name if len(names.result.models) > 1 else ""
        metrics = [name for name in DRAWN_METRICS if name in groups[0].metrics and is_comparable(name, names.model)]
        for metric in metrics[:N_DRAWN_METRICS]:
            panels += _metric_panels(names, shown, metric, series, subtitle)
    caption = "Lines are 95% intervals, and the upright line marks the largest group."
    if any(names.model.is_per_exposure for names in models.values()):
        caption += " Rates are per unit of exposure, and rows count by their exposure."
    if any(group.is_small for group in shown):
        caption += " A small group's numbers may be far off, and its line may run past the edge."
    caption += of_many(len(shown), len(groups), "groups, the largest")
    return Figure(f"How the groups of {joined(groups[0].levels)} compare", caption, panels)


def contributions_figure(models: Mapping[int, Names], selection: ChartSelection) -> Figure:
    """A panel of bars for each of the clearest gaps. Panels of the same quantity share a scale."""
    contents = []
    rows_by_axis: dict[str, list[Row]] = {}
    n_gaps = 0
    for position, names in models.items():
        model = names.model
        pairs = _gaps_in_order(model)
        n_gaps += len(pairs)
        for group, largest in pairs[: max(MAX_GAPS // len(models), 1)]:
            rows = _contribution_rows(group, Series(model.name, position), selection)
            axis = f"Part of the gap in {names.explained}"
            subtitle = f"Gap of {number(group.gap, signed=True)}, against {largest.label}"
            subtitle += f", in {model.name}" if len(names.result.models) > 1 else ""
            contents.append((group_name(group) + (" (small)" if group.is_small else ""), rows, axis, subtitle))
            rows_by_axis.setdefault(axis, []).extend(rows)

    panels = [
        bars(title, rows, axis, extent(rows_by_axis[axis], 0), subtitle) for title, rows, axis, subtitle in contents
    ]
    caption = (
        "The bars add up to the gap between a group's mean prediction and the largest group's. A feature has a long "
        "bar if the model relies on it and it differs between the two groups."
    )
    if any(mark.interval for rows in rows_by_axis.values() for row in rows for mark in row.marks):
        caption += " Whiskers are 95% intervals, from sampling pairs of rows."
    return Figure("Which features carry the gaps", caption + of_many(len(panels), n_gaps, "gaps"), panels)


def _heaviest(groups: Sequence[FairnessGroup]) -> list[FairnessGroup]:
    """As many as fit in a panel, in their own order."""
    kept = sorted(range(len(groups)), key=lambda index: -groups[index].weight)[:MAX_ROWS_PER_PANEL]
    return [groups[index] for index in sorted(kept)]


def _metric_panels(
    names: Names, groups: Sequence[FairnessGroup], metric: str, series: Series, subtitle: str
) -> list[Spec]:
    values = [value for group in groups if (value := group.metrics[metric]) is not None]
    if not values:
        return []
    # The intervals of a few rows would squeeze all the others.
    sized = [group for group in groups if not group.is_small] or groups
    ends = [end for group in sized for end in group.intervals[metric] or ()]
    percent = is_rate(metric, names.model)
    domain = span([*values, *ends, *([0] if percent or metric != "mean_prediction" else [])])

    rows = []
    for group, text in zip(groups, names.values(metric, [group.metrics[metric] for group in groups]), strict=True):
        value = group.metrics[metric]
        marks = [] if value is None else [Mark(value, series, _within(group.intervals[metric], domain))]
        rows.append(Row(marked(group), marks, text))
    of_largest = largest_of(groups).metrics[metric]
    guides = [] if of_largest is None else [of_largest]
    return dots(TITLES[metric], rows, names.meaning(metric), domain, guides, subtitle, percent)


def _within(interval: Span | None, domain: Span) -> Span | None:
    return interval and (max(interval[0], domain[0]), min(interval[1], domain[1]))


def _gaps_in_order(model: ModelFairness) -> list[tuple[FairnessGroup, FairnessGroup]]:
    """Each group with the largest of its kind. Clear differences come first, and every grouping gets its turn."""
    ranked = []
    for groups in groupings_of(model):
        clear = [each.group for each in prediction_differences(model, groups)]
        unclear = [group for group in groups if not group.is_largest and group not in clear]
        unclear.sort(key=lambda group: (group.is_small, -abs(group.gap)))
        for rank, group in enumerate([*clear, *unclear]):
            ranked.append(((rank >= len(clear), rank), group, largest_of(groups)))
    return [(group, largest) for _, group, largest in sorted(ranked, key=lambda item: item[0])]


def _contribution_rows(group: FairnessGroup, series: Series, selection: ChartSelection) -> list[Row]:
    """The largest contributions, and then the rest as one."""
    features = [name for name in group.contributions if name != OTHER_FEATURES]
    shown = selection.top(sorted(features, key=lambda name: -abs(group.contributions[name])), MAX_BARS)
    values = {name: group.contributions[name] for name in shown}
    if len(shown) < len(group.contributions):
        values[OTHER_FEATURES] = sum(value for name, value in group.contributions.items() if name not in shown)
    rows = []
    for (name, value), text in zip(values.items(), column(list(values.values()), signed=True), strict=True):
        margin = Z_95 * (group.standard_errors or {}).get(name, 0)
        rows.append(Row(name, [Mark(value, series, (value - margin, value + margin) if margin else None)], text))
    return rows
