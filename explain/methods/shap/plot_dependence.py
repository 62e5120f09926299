"""Dependence plots: a feature's own values against its SHAP values, with a point for each case."""

from collections import Counter
from collections.abc import Sequence
from math import ceil

from explain import times
from explain.core.roles import Roles
from explain.methods.shap.result import ModelShap
from explain.plotting.chart import Figure
from explain.plotting.panels.lines import Line, curves
from explain.plotting.panels.rows import Row, swarms
from explain.plotting.panels.vega import Series, Span, Spec, span
from explain.plotting.selection import ChartSelection, of_many, quantity
from explain.values import Cell
from explain.wording import cell

MAX_PANELS = 12
MAX_CASES = 1000
MAX_LEVELS = 15


def dependence_figure(models: dict[int, ModelShap], selection: ChartSelection, roles: Roles) -> Figure:
    """A panel for each selected feature, model and output. The models are keyed by their positions in the result."""
    wanted = [
        (feature, place, output)
        for feature in dict.fromkeys(selection.features or ())
        for place, model in models.items()
        for output in selection.outputs(model.values, roles.positive_class)
        if feature in model.features
    ]
    n_cases = max((len(model.feature_values) for model in models.values()), default=1)
    cases = slice(0, n_cases, ceil(n_cases / MAX_CASES))
    contents = []
    numbers_by_axis: dict[str, list[float]] = {}
    for feature, place, output in wanted[:MAX_PANELS]:
        model = models[place]
        index = model.features.index(feature)
        own_values = [case[index] for case in model.feature_values[cases]]
        shap_values = [case[index] for case in model.values[output][cases]]
        axis = f"Shift in {quantity(output, model.scale, roles.target, len(model.values))}"
        contents.append((feature, axis, Line(own_values, shap_values, Series(model.name, place), is_joined=False)))
        numbers_by_axis.setdefault(axis, [0]).extend(shap_values)

    panels = [_panel(feature, axis, points, span(numbers_by_axis[axis])) for feature, axis, points in contents]
    caption = "Each point is one case's SHAP value. Cases with the same value differ where other features matter too."
    caption += of_many(len(range(n_cases)[cases]), n_cases, "cases")
    caption += of_many(len(panels), len(wanted), "panels")
    return Figure("How a feature's value relates to its effect", caption, panels)


def _panel(feature: str, axis: str, points: Line, domain: Span) -> Spec:
    if _is_ordered(points.grid):
        return curves(feature, [points], (feature, axis), domain, subtitle=points.series.label)
    counts = Counter(points.grid)
    swarm_of: dict[Cell, list[tuple[float, float | None]]] = {level: [] for level, _ in counts.most_common(MAX_LEVELS)}
    for level, value in zip(points.grid, points.values, strict=True):
        swarm_of.get(level, []).append((value, None))
    rows = [Row(cell(level), swarm=swarm) for level, swarm in swarm_of.items()]
    rows.sort(key=lambda row: -sum(value for value, _ in row.swarm) / len(row.swarm))
    subtitle = points.series.label
    if len(counts) > MAX_LEVELS:
        subtitle += f". The commonest {MAX_LEVELS} of {len(counts):,} levels"
    return swarms(feature, rows, axis, domain, "", subtitle)


def _is_ordered(values: Sequence[Cell]) -> bool:
    """Whether those that are not missing are all numbers, or all times."""
    present = set(values) - {None}
    are_numbers = all(type(value) in (int, float) for value in present)
    are_times = all(isinstance(value, str) and times.is_time(value) for value in present)
    return bool(present) and (are_numbers or are_times)
