"""How a `FairnessResult` is shown."""

from collections.abc import Sequence
from typing import Any

from explain.methods.fairness.comparisons import groupings_of
from explain.methods.fairness.figures import contributions_figure, metrics_figure
from explain.methods.fairness.findings import findings, headlines
from explain.methods.fairness.names import TITLES, Names, marked
from explain.methods.fairness.result import FairnessGroup, FairnessResult
from explain.methods.fairness.sentences import carriers
from explain.plotting.chart import Figure
from explain.plotting.headlines import Headline
from explain.plotting.selection import ChartOptions, ChartSelection
from explain.plotting.text_table import TextTable
from explain.plotting.view import View, view_of
from explain.wording import joined, number


@view_of.register(FairnessResult)
class FairnessView(View[FairnessResult]):
    heading = "Differences between groups"

    def records(self) -> list[dict[str, Any]]:
        return [{"model": model.name, **_record(group)} for model in self.result.models for group in model.groups]

    def findings(self) -> list[str]:
        return findings(self.result)

    def headlines(self) -> list[Headline]:
        return headlines(self.result)

    def chart_options(self) -> ChartOptions:
        models = self.result.models
        features = dict.fromkeys(name for model in models for name in model.groups[0].contributions)
        outputs = dict.fromkeys(model.output for model in models)
        return ChartOptions(list(features), [model.name for model in models], list(outputs))

    def figures(self, selection: ChartSelection) -> list[Figure]:
        models = {position: Names(self.result, model) for position, model in selection.among(self.result.models)}
        n_groupings = len(groupings_of(self.result.models[0]))
        by_grouping = [metrics_figure(models, grouping) for grouping in range(n_groupings)]
        return [*by_grouping, contributions_figure(models, selection)]

    def page_tables(self) -> list[TextTable]:
        return self._tables(with_intervals=True)

    def terminal_tables(self) -> list[TextTable]:
        return self._tables(with_intervals=False)

    def _tables(self, with_intervals: bool) -> list[TextTable]:
        tables = []
        for model in self.result.models:
            names = Names(self.result, model)
            for groups in groupings_of(model):
                tables += [_metrics_table(names, groups, with_intervals), _gaps_table(names, groups)]
        return [table for table in tables if table.rows]


def _record(group: FairnessGroup) -> dict[str, Any]:
    record: dict[str, Any] = {"by": " & ".join(group.levels), "group": group.label}
    record |= group.model_dump(include={"n_rows", "weight", "is_largest", "is_small"})
    for suffix, values, intervals in (
        ("", group.metrics, group.intervals),
        ("_ratio", group.ratios, group.ratio_intervals),
        ("_difference", group.differences, group.difference_intervals),
    ):
        for metric, value in values.items():
            lower, upper = intervals[metric] or (None, None)
            record |= {metric + suffix: value, f"{metric}{suffix}_lower": lower, f"{metric}{suffix}_upper": upper}
    record["gap"] = group.gap
    return record | {f"contribution_{name}": value for name, value in group.contributions.items()}


def _metrics_table(names: Names, groups: Sequence[FairnessGroup], with_intervals: bool) -> TextTable:
    def shown(group: FairnessGroup, metric: str) -> str:
        interval = group.intervals[metric] if with_intervals else None
        value, *ends = names.values(metric, [group.metrics[metric], *(interval or ())])
        return f"{value} ({' to '.join(ends)})" if ends else value

    columns = joined(groups[0].levels)
    metrics = list(groups[0].metrics)
    rows = [[marked(group), f"{group.n_rows:,}", *(shown(group, metric) for metric in metrics)] for group in groups]
    title = f"{names.model.name} by {columns}" + (f",{names.unit}" if names.unit else "")
    title += ", with 95% intervals" if with_intervals else ""
    return TextTable(title, ["Group", "Rows", *(TITLES[metric] for metric in metrics)], rows)


def _gaps_table(names: Names, groups: Sequence[FairnessGroup]) -> TextTable:
    metric = next(iter(groups[0].metrics))
    rows = []
    for group in groups:
        if group.is_largest:
            continue
        ratio = number(group.ratios.get(metric))
        interval = group.ratio_intervals.get(metric)
        if interval:
            ratio += f" ({' to '.join(map(number, interval))})"
        leading = ", ".join(f"{name} {number(value, signed=True)}" for name, value in carriers(group))
        rows.append([marked(group), ratio, number(group.gap, signed=True), leading or "–"])
    title = f"{names.model.name} by {joined(groups[0].levels)}, against the largest group"
    header = ["Group", f"Ratio of {TITLES[metric].lower()}s", f"Gap in {names.explained}", "Carried by"]
    return TextTable(title, header, rows)
