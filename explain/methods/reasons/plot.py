"""How a `ReasonsResult` is shown: a few cases one by one, and many by how often each feature is a reason."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from math import ceil
from typing import Any

from explain.core.case_result import as_dicts, named_cases
from explain.methods.reasons.result import CaseReasons, ModelReasons, ReasonsResult
from explain.methods.shap.players import label
from explain.methods.shap.plot_estimates import bars_table, estimated_bar, moved_most_by, with_margin
from explain.plotting.chart import Figure
from explain.plotting.panels.rows import Mark, Row, bars, extent
from explain.plotting.panels.vega import Series
from explain.plotting.rankings import Bar, Ranking, ranked_bars
from explain.plotting.selection import ChartOptions, ChartSelection, of_many, quantity
from explain.plotting.table_blocks import Block, case_blocks, cells, records_of
from explain.plotting.text_table import TextTable
from explain.plotting.view import View, view_of
from explain.wording import capitalized, chance, column, counted, joined, number, percent

# Up to this many cases each get their own sentence, panel or table.
FEW_CASES = 6
# Of more cases than this, evenly spread ones are counted.
MAX_COUNTED_CASES = 20_000


@view_of.register(ReasonsResult)
class ReasonsView(View[ReasonsResult]):
    heading = "Reasons"

    def records(self) -> list[dict[str, Any]]:
        return records_of(self.table_blocks())

    def table_blocks(self) -> Iterator[Block]:
        top = self.result.provenance.options["top"]
        for model in self.result.models:
            for cases in case_blocks(len(model.cases), top):
                yield self._block(model, as_dicts(model.cases[cases]), top)

    def findings(self) -> list[str]:
        if self.result.n_rows > FEW_CASES:
            return [self._summary_finding(model) for model in self.result.models]
        return [self._case_finding(model, name, case) for model, name, case in self._few_cases]

    def figures(self, selection: ChartSelection) -> list[Figure]:
        return [self._summary_figure(selection) if self.result.n_rows > FEW_CASES else self._cases_figure(selection)]

    def terminal_tables(self) -> list[TextTable]:
        if self.result.n_rows > FEW_CASES:
            return [self._summary_table(model) for model in self.result.models]
        return [
            bars_table(self._headline(model, name, case), "Contribution", _bars(model, case), signed=True)
            for model, name, case in self._few_cases
            if case.reasons
        ]

    def chart_options(self) -> ChartOptions:
        features = [bar.label for shares in self._shares.values() for bar in shares]
        return ChartOptions(list(dict.fromkeys(features)), list(self._shares))

    def _block(self, model: ModelReasons, cases: list[dict[str, Any]], top: int) -> Block:
        """A row for each case."""
        keys = ["row", "id"] if self.result.provenance.id_column else ["row"]
        block: dict[str, Any] = {"model": model.name}
        block |= {key: cells([case[key] for case in cases]) for key in [*keys, "output", "prediction"]}
        for rank in range(top):
            reasons: list[Any] = [case["reasons"][rank] if rank < len(case["reasons"]) else {} for case in cases]
            for key in ("feature", "value", "contribution", "text"):
                block[f"{key}_{rank + 1}"] = cells([reason.get(key) for reason in reasons])
        return block | {"error": cells([case["error"] for case in cases])}

    # A few cases

    @property
    def _few_cases(self) -> Iterator[tuple[ModelReasons, str, CaseReasons]]:
        for model in self.result.models:
            for name, case in named_cases(CaseReasons, model.cases, FEW_CASES):
                yield model, name, case

    def _headline(self, model: ModelReasons, name: str, case: CaseReasons) -> str:
        predicted = quantity(case.output, model.prediction_scale, self.result.provenance.target)
        as_text = chance if model.prediction_scale == "probability" else number
        return f"In {model.name}, the {predicted} for {name} is {as_text(case.prediction or 0)}"

    def _moved(self, model: ModelReasons, case: CaseReasons) -> str:
        return quantity(case.output, model.scale, self.result.provenance.target, len(model.base_value))

    def _case_finding(self, model: ModelReasons, name: str, case: CaseReasons) -> str:
        if case.error:
            return f"In {model.name}, {name} cannot be used. {case.error}"
        headline = self._headline(model, name, case)
        verb = {"both": "moved", "up": "raised", "down": "lowered"}[self.result.provenance.options["direction"]]
        if not case.reasons:
            return f"{headline}. Against the average, it is {verb} by no feature."
        case_bars = _bars(model, case)
        texts = [f"{bar.label} ({with_margin(bar, signed=True)})" for bar in case_bars]
        subject = "it" if model.scale == model.prediction_scale else f"the {self._moved(model, case)}"
        return f"{headline}. Against the average, {subject} is {moved_most_by(case_bars, texts, verb)}."

    def _cases_figure(self, selection: ChartSelection) -> Figure:
        chosen = [model.name for _, model in selection.among(self.result.models)]
        contents = []
        rows_by_axis: dict[str, list[Row]] = {}
        for model, name, case in self._few_cases:
            pairs = zip(case.reasons, _bars(model, case), strict=True)
            shown = [bar for reason, bar in pairs if selection.includes(reason.feature)]
            if shown and model.name in chosen:
                texts = column([bar.value for bar in shown], signed=True)
                marks = [Mark(bar.value, Series("", int(bar.value > 0)), bar.interval) for bar in shown]
                rows = [Row(bar.label, [mark], text) for bar, mark, text in zip(shown, marks, texts, strict=True)]
                axis = f"Shift in {self._moved(model, case)}"
                contents.append((capitalized(name), rows, axis, model.name))
                rows_by_axis.setdefault(axis, []).extend(rows)
        panels = [bars(title, rows, axis, extent(rows_by_axis[axis], 0), name) for title, rows, axis, name in contents]
        caption = "How far each value moves the prediction from the average (SHAP values)."
        if not all(model.exact for model in self.result.models):
            caption += " Whiskers are 95% intervals, from sampling."
        return Figure("The main reasons for each prediction", caption, panels)

    # Many cases

    @property
    def _counted(self) -> slice:
        return slice(0, None, ceil(self.result.n_rows / MAX_COUNTED_CASES))

    @cached_property
    def _shares(self) -> dict[str, list[Bar]]:
        """For each model, the share of the cases that have each feature among their reasons. The largest is first."""
        return {name: _shares(by_case) for name, by_case in self._features_by_case.items()}

    @cached_property
    def _features_by_case(self) -> dict[str, list[list[str]]]:
        """For each model, the features that are the reasons of each counted case that could be used."""
        by_model = {}
        for model in self.result.models:
            usable = [case for case in as_dicts(model.cases[self._counted]) if not case["error"]]
            by_model[model.name] = [[reason["feature"] for reason in case["reasons"]] for case in usable]
        return by_model

    def _summary_finding(self, model: ModelReasons) -> str:
        by_case = self._features_by_case[model.name]
        first = _shares([features[:1] for features in by_case])
        texts = [f"{bar.label} ({percent(bar.value)})" for bar in first[:3]]
        cases = counted(len(by_case), "case")
        finding = f"the first reason is most often {joined(texts)}, among {cases}" if texts else "no case has a reason"
        n_unusable = len(range(self.result.n_rows)[self._counted]) - len(by_case)
        return f"In {model.name}, {finding}." + (
            f" {counted(n_unusable, 'record')} cannot be used." if n_unusable else ""
        )

    def _summary_table(self, model: ModelReasons) -> TextTable:
        rows = [(bar.label, percent(bar.value)) for bar in self._shares[model.name]]
        return TextTable(f"How often each feature is a reason in {model.name}", ["Feature", "Share of cases"], rows)

    def _summary_figure(self, selection: ChartSelection) -> Figure:
        rankings = [
            Ranking(model.name, place, "Share of the cases", self._shares[model.name], are_shares=True)
            for place, model in selection.among(self.result.models)
        ]
        caption = "The share of the cases that have each feature among their reasons."
        caption += of_many(len(range(self.result.n_rows)[self._counted]), self.result.n_rows, "cases")
        return ranked_bars("Which features are reasons most often", caption, rankings, selection)


def _bars(model: ModelReasons, case: CaseReasons) -> list[Bar]:
    labels = [label(reason.feature, reason.value, reason.feature in model.groups) for reason in case.reasons]
    pairs = zip(labels, case.reasons, strict=True)
    return [estimated_bar(text, reason.contribution, reason.standard_error) for text, reason in pairs]


def _shares(features_by_case: list[list[str]]) -> list[Bar]:
    counts = Counter(feature for features in features_by_case for feature in features)
    return [Bar(feature, count / len(features_by_case)) for feature, count in counts.most_common()]
