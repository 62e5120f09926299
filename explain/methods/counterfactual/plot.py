"""How a `CounterfactualResult` is shown: a few cases one by one, and many by the features that must change."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from explain.core.case_result import named_cases
from explain.methods.counterfactual.options import Goal
from explain.methods.counterfactual.result import CaseCounterfactuals, CounterfactualResult, ModelCounterfactuals
from explain.methods.counterfactual.sentences import from_to, goal_text, own_value, within
from explain.plotting.chart import Figure
from explain.plotting.panels.rows import Mark, Row, bars, extent
from explain.plotting.panels.vega import Series
from explain.plotting.rankings import Bar, Ranking, ranked_bars
from explain.plotting.selection import ChartOptions, ChartSelection, quantity
from explain.plotting.text_table import TextTable
from explain.plotting.view import View, view_of
from explain.wording import capitalized, counted, joined, number, percent, typed

# Up to this many cases each get their own sentence and panel.
FEW_CASES = 6
MAX_TABLE_CASES = 50
NOT_CAUSES = "This describes the model, not causes: such a change need not alter the real outcome."
STATUS_WORDS = {
    "optimal": "with an answer that is proved the nearest",
    "found": "with an answer that may not be the nearest",
    "impossible": "proved to have no answer",
    "not_found": "with no answer found",
    "already": "already at the goal",
    None: "that cannot be used",
}


@view_of.register(CounterfactualResult)
class CounterfactualView(View[CounterfactualResult]):
    heading = "What would have to change"

    def records(self) -> list[dict[str, Any]]:
        """A row for each change, and one for each case that has none."""
        records = []
        for model in self.result.models:
            for case in model.cases:
                ids = {"id": case.id} if self.result.provenance.id_column else {}
                start = {"model": model.name, "row": case.row, **ids}
                start |= {"output": case.output, "prediction": case.prediction, "status": case.status}
                changes: list[tuple[Any, ...]] = [
                    (rank, change.feature, change.value, change.new_value, each.prediction, each.distance, each.text)
                    for rank, each in enumerate(case.alternatives, 1)
                    for change in each.changes
                ]
                keys = ("alternative", "feature", "value", "new_value", "new_prediction", "distance", "text")
                for cells in changes or [(None,) * len(keys)]:
                    records.append({**start, **dict(zip(keys, cells, strict=True)), "error": case.error})
        return records

    def findings(self) -> list[str]:
        if self.result.n_rows > FEW_CASES:
            return [*map(_summary_finding, self.result.models), NOT_CAUSES]
        return [*(self._case_finding(*case) for case in self._cases(FEW_CASES)), NOT_CAUSES]

    def figures(self, selection: ChartSelection) -> list[Figure]:
        return [self._summary_figure(selection) if self.result.n_rows > FEW_CASES else self._cases_figure(selection)]

    def page_tables(self) -> list[TextTable]:
        rows = []
        for model, name, case in self._cases(MAX_TABLE_CASES):
            label = capitalized(name) + (f" in {model.name}" if len(self.result.models) > 1 else "")
            status = (case.status or "error").replace("_", " ")
            answers = [(each.text, number(each.distance)) for each in case.alternatives] or [(case.error or "", "")]
            rows += [(label, status, *answer) for answer in answers]
        title = (
            "The answers" if self.result.n_rows <= MAX_TABLE_CASES else f"The first {MAX_TABLE_CASES} cases' answers"
        )
        return [TextTable(title, ["Case", "Status", "Answer", "Distance"], rows)]

    def chart_options(self) -> ChartOptions:
        changes = (
            change
            for model in self.result.models
            for case in model.cases
            for each in case.alternatives
            for change in each.changes
        )
        features = list(dict.fromkeys(change.feature for change in changes))
        return ChartOptions(features, [model.name for model in self.result.models])

    def _cases(self, most: int) -> Iterator[tuple[ModelCounterfactuals, str, CaseCounterfactuals]]:
        for model in self.result.models:
            for name, case in named_cases(CaseCounterfactuals, model.cases, most):
                yield model, name, case

    def _case_finding(self, model: ModelCounterfactuals, name: str, case: CaseCounterfactuals) -> str:
        if case.error:
            return f"In {model.name}, {name} cannot be used. {case.error}"
        provenance = self.result.provenance
        goal = Goal.model_validate((provenance.options["goal"] or {}) | {"output": case.output})
        wanted = goal_text(goal, model.scale, provenance.target)
        start = f"In {model.name}, for {name}"
        if case.status == "already":
            return f"{start}, the goal ({wanted}) is met already."
        changes = f"allowed {within(provenance.options['max_changes'])}"
        if case.status == "impossible":
            return f"{start}, no {changes} meets the goal ({wanted})."
        if case.status == "not_found":
            return f"{start}, no {changes} was found that meets the goal ({wanted}), though there may be one."
        first = case.alternatives[0]
        moved = f"The {quantity(case.output, model.scale, provenance.target)} would go"
        moved += f" {from_to(case.prediction or 0, first.prediction, goal, model.scale)}"
        proof = "No allowed change is nearer" if case.status == "optimal" else "A nearer change may exist"
        return f"{start}: {first.text}. {moved}. {proof}."

    def _cases_figure(self, selection: ChartSelection) -> Figure:
        chosen = [model.name for _, model in selection.among(self.result.models)]
        contents = []
        for model, name, case in self._cases(FEW_CASES):
            rows = []
            for rank, alternative in enumerate(case.alternatives):
                prefix = f"{rank + 1}. " if len(case.alternatives) > 1 else ""
                for change in alternative.changes:
                    if selection.includes(change.feature):
                        label = f"{prefix}{change.feature}: {own_value(change)} → {typed(change.new_value)}"
                        rows.append(Row(label, [Mark(change.distance, Series("", rank))], number(change.distance, 2)))
            if model.name in chosen and (rows or not selection.features):
                contents.append((capitalized(name), rows, f"{model.name}, {STATUS_WORDS[case.status]}"))
        domain = extent([row for _, rows, _ in contents for row in rows], 0)
        panels = [bars(title, rows, "Distance", domain, subtitle) for title, rows, subtitle in contents]
        caption = "A bar is a change's size, as a share of that feature's scale. A changed level counts as 1."
        if any(len(case.alternatives) > 1 for _, _, case in self._cases(FEW_CASES)):
            caption += " Changes with the same number go together."
        return Figure("What would have to change", f"{caption} {NOT_CAUSES}", panels)

    def _summary_figure(self, selection: ChartSelection) -> Figure:
        rankings = [
            Ranking(model.name, place, "Share of the cases with an answer", _shares(model), are_shares=True)
            for place, model in selection.among(self.result.models)
        ]
        caption = f"How often each feature is among a case's nearest changes. {NOT_CAUSES}"
        return ranked_bars("Which features would have to change", caption, rankings, selection)


def _shares(model: ModelCounterfactuals) -> list[Bar]:
    nearest = [case.alternatives[0] for case in model.cases if case.alternatives]
    counts = Counter(change.feature for alternative in nearest for change in alternative.changes)
    return [Bar(feature, count / len(nearest)) for feature, count in counts.most_common()]


def _summary_finding(model: ModelCounterfactuals) -> str:
    counts = Counter(case.status for case in model.cases)
    statuses = joined(f"{count:,} {STATUS_WORDS[status]}" for status, count in counts.most_common())
    finding = f"In {model.name}, there are {counted(len(model.cases), 'case')}: {statuses}."
    texts = [f"{bar.label} ({percent(bar.value)})" for bar in _shares(model)[:3]]
    return f"{finding} The answers most often change {joined(texts)}." if texts else finding
