"""How a `SurrogateTreeResult` and a `SurrogateLinearResult` are shown."""

from math import hypot
from typing import Any

from explain.core.result import ModelResult, Result
from explain.methods.surrogates.fidelity import TRUSTED_R2, share_in_words
from explain.methods.surrogates.result import Fidelity, ModelSurrogateLinear, SurrogateLinearResult, SurrogateTreeResult
from explain.plotting.chart import Figure
from explain.plotting.rankings import Bar, Ranking, largest_first, ranked_bars
from explain.plotting.selection import ChartSelection, at_zero_offset, main_outputs, quantity
from explain.plotting.text_table import TextTable
from explain.plotting.trees import TitledTree, rules_table, tree_figure, worded_like
from explain.plotting.view import View, view_of
from explain.wording import counted, number, percent

INTERCEPT = "(intercept)"
COEFFICIENT_FIGURES = 4


@view_of.register(SurrogateTreeResult)
class SurrogateTreeView(View[SurrogateTreeResult]):
    heading = "Surrogate tree"

    def records(self) -> list[dict[str, Any]]:
        return [
            {"model": model.name, "rule": rule.text, "output": output, "value": value, "n_rows": rule.n_rows}
            | model.fidelity.model_dump()
            for model in self.result.models
            for rule in model.rules
            for output, value in rule.value.items()
        ]

    def findings(self) -> list[str]:
        findings = []
        for model in self.result.models:
            tree = f"A tree of {counted(len(model.rules), 'rule')}"
            finding = _fidelity_finding(model.fidelity, tree, _imitated(model, self.result))
            if model.tree.split:
                finding += f" It splits first on {model.tree.split.feature}."
            findings.append(finding)
        return findings

    def figures(self, selection: ChartSelection) -> list[Figure]:
        trees = [
            TitledTree(model.name, _fidelity_subtitle(model.fidelity), model.tree, model.scale)
            for _, model in selection.among(self.result.models)
        ]
        provenance = self.result.provenance
        title = f"A small tree that imitates the model{at_zero_offset(provenance.offset)}"
        caption = "The tree was fitted to the model's predictions, and not to the target."
        if any(model.fidelity.r2 is not None for _, model in selection.among(self.result.models)):
            caption += " R² is the share of their variance that it reproduces."
        return [tree_figure(title, caption, trees, selection, provenance.target, provenance.positive_class)]

    def page_tables(self) -> list[TextTable]:
        return [
            rules_table(f"The rules for {_imitated(model, self.result)}", worded_like(model.tree, model.rules))
            for model in self.result.models
        ]


@view_of.register(SurrogateLinearResult)
class SurrogateLinearView(View[SurrogateLinearResult]):
    heading = "Linear surrogate"

    def records(self) -> list[dict[str, Any]]:
        return [
            {"model": model.name, "output": output} | term | model.fidelity.model_dump()
            for model in self.result.models
            for output in model.intercept
            for term in _term_records(model, output)
        ]

    def findings(self) -> list[str]:
        findings = []
        for model in self.result.models:
            formula = f"A formula of {counted(len(model.coefficients), 'term')}"
            finding = _fidelity_finding(model.fidelity, formula, _imitated(model, self.result))
            if model.coefficients:
                finding += f" The term with the largest effect is {self._largest_term(model)}."
            findings.append(finding)
        return findings

    def figures(self, selection: ChartSelection) -> list[Figure]:
        rankings = []
        for place, model in selection.among(self.result.models):
            for output in selection.outputs(model.intercept, self.result.provenance.positive_class):
                axis = f"Change in {quantity(output, model.scale, self.result.provenance.target)}"
                bars = [Bar(coefficient.term, coefficient.standardized[output]) for coefficient in model.coefficients]
                rankings.append(
                    Ranking(model.name, place, axis, largest_first(bars), _fidelity_subtitle(model.fidelity))
                )
        caption = "The effect of raising each term by one standard deviation, which makes terms comparable."
        title = f"A short formula that imitates the model{at_zero_offset(self.result.provenance.offset)}"
        return [ranked_bars(title, caption, rankings, selection, "terms")]

    def page_tables(self) -> list[TextTable]:
        return [_coefficients_table(model, self.result) for model in self.result.models]

    def _largest_term(self, model: ModelSurrogateLinear) -> str:
        outputs = main_outputs(model.intercept, self.result.provenance.positive_class)
        return max(model.coefficients, key=lambda one: hypot(*(one.standardized[name] for name in outputs))).term


def _imitated(model: ModelResult, result: Result) -> str:
    """What a surrogate was fitted to, such as `forest` or `booster at an offset of 0`."""
    return model.name + at_zero_offset(result.provenance.offset)


def _term_records(model: ModelSurrogateLinear, output: str) -> list[dict[str, str | float | None]]:
    """The intercept and then each coefficient, for one output."""
    records: list[dict[str, str | float | None]] = [
        {"term": INTERCEPT, "coefficient": model.intercept[output], "standardized": None, "fill": None}
    ]
    for coefficient in model.coefficients:
        records.append(
            {
                "term": coefficient.term,
                "coefficient": coefficient.value[output],
                "standardized": coefficient.standardized[output],
                "fill": coefficient.fill,
            }
        )
    return records


def _coefficients_table(model: ModelSurrogateLinear, result: Result) -> TextTable:
    def row(term: str, by_output: dict[str, float]) -> list[str]:
        return [term, *(number(value, COEFFICIENT_FIGURES) for value in by_output.values())]

    columns = list(model.intercept) if len(model.intercept) > 1 else ["Coefficient"]
    rows = [row(INTERCEPT, model.intercept)]
    rows += [row(coefficient.term, coefficient.value) for coefficient in model.coefficients]
    measured = quantity(None if len(model.intercept) > 1 else "prediction", model.scale, result.provenance.target)
    title = f"The coefficients for the {measured} in {_imitated(model, result)}, in the data's own units"
    return TextTable(title, ["Term", *columns], rows)


def _fidelity_finding(fidelity: Fidelity, surrogate: str, imitated: str) -> str:
    """A sentence whose subject is `surrogate`, such as `A tree of 8 rules`."""
    if fidelity.r2 is None:
        return f"{imitated} predicts the same for all rows, so there is nothing to imitate."
    share = share_in_words(fidelity.r2)
    return f"{surrogate} reproduces {share} of the variance of the predictions of {imitated}."


def _fidelity_subtitle(fidelity: Fidelity) -> str:
    if fidelity.r2 is None:
        return "The predictions do not vary."
    rows = "the rows it was fitted on" if fidelity.r2_holdout is None else "held-out rows"
    warning = ", too low to rely on" if fidelity.r2 < TRUSTED_R2 else ""
    return f"R² = {percent(fidelity.r2)} on {rows}{warning}."
