"""How an `InteractionsResult` is shown."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from explain.core.roles import Roles
from explain.methods.interactions.result import Interaction, InteractionsResult, ModelInteractions, Pair
from explain.plotting.chart import Figure
from explain.plotting.rankings import Bar, Ranking, largest_first, ranked_bars
from explain.plotting.selection import ChartSelection, at_zero_offset, if_screened, main_outputs, quantity
from explain.plotting.text_table import TextTable
from explain.plotting.view import View, view_of
from explain.wording import joined, number, percent

# A model whose every H² is below this has no interactions to show.
NEGLIGIBLE_H2 = 1e-8
MAX_PAIRS = 10

OVERALL_TITLE = "How much each feature's effect depends on the others"
PAIRS_TITLE = "Which pairs act together"
PAIRS_CAPTION = "How far a pair's joint effect typically lies from the sum of its two separate effects."
SCALE_PHRASES = {"log_odds": ", in log-odds", "log": ", on the log scale", "linear_predictor": ", before its link"}


@view_of.register(InteractionsResult)
class InteractionsView(View[InteractionsResult]):
    heading = "Interactions"

    def records(self) -> list[dict[str, Any]]:
        records = []
        for model in self.result.models:
            for overall in model.overall:
                records += _records(model.name, overall.feature, None, overall)
            for pair in model.pairs:
                first, second = pair.features
                records += _records(model.name, first, second, pair)
        return records

    def findings(self) -> list[str]:
        return [_finding(model, self.result.provenance) for model in self.result.models]

    def figures(self, selection: ChartSelection) -> list[Figure]:
        chosen = selection.among(self.result.models)
        positive_class = self.result.provenance.positive_class
        additive = [model.name for _, model in chosen if _is_additive(model)]
        # The caption names the additive models, so their empty panels are drawn only if there are no others.
        drawn = [(place, model) for place, model in chosen if not _is_additive(model)] or chosen
        overall = []
        pairs = []
        for place, model in drawn:
            outputs = selection.outputs(model.overall[0].h2, positive_class) if model.overall else []
            if not outputs:
                continue
            overall.append(_overall_ranking(model, place, outputs))
            chosen_pairs = [pair for pair in model.pairs if selection.includes(*pair.features)]
            if chosen_pairs and not _is_additive(model):
                pairs.append(self._pair_ranking(model, place, outputs, chosen_pairs))
        on_links = _on_unknown_links([model for _, model in chosen if not _is_additive(model)])
        return [
            ranked_bars(OVERALL_TITLE, self._overall_caption(additive) + on_links, overall, selection),
            ranked_bars(PAIRS_TITLE, PAIRS_CAPTION + on_links, pairs, ChartSelection(), "pairs", most=MAX_PAIRS),
        ]

    def terminal_tables(self) -> list[TextTable]:
        models = [model for model in self.result.models if not _is_additive(model)]
        return [table for model in models for table in _tables(model, self.result.provenance.positive_class)]

    def _overall_caption(self, additive_models: list[str]) -> str:
        caption = "At 0, a feature's effect is the same whatever the other features are."
        if self.result.provenance.options["features"]:
            caption += " Only these features were measured."
        caption += if_screened(self.result.notes)
        if additive_models:
            caption += f" There are no interactions in {joined(additive_models)}."
        return caption

    def _pair_ranking(self, model: ModelInteractions, place: int, outputs: list[str], pairs: list[Pair]) -> Ranking:
        bars = [Bar(_pair_label(pair), _mean(pair.strength, outputs)) for pair in pairs]
        output = outputs[0] if len(outputs) == 1 else None
        measured = quantity(output, model.scale, self.result.provenance.target, len(model.overall[0].h2))
        axis = f"Typical shift in {measured}"
        return Ranking(model.name, place, axis, largest_first(bars), _subtitle(outputs))


def _is_additive(model: ModelInteractions) -> bool:
    return all(h2 < NEGLIGIBLE_H2 for overall in model.overall for h2 in overall.h2.values())


def _mean(by_output: Mapping[str, float], outputs: Sequence[str]) -> float:
    return fmean(by_output[output] for output in outputs)


def _pair_label(pair: Pair) -> str:
    return " × ".join(pair.features)


def _subtitle(outputs: list[str]) -> str:
    return "Mean over the classes" if len(outputs) > 1 else ""


def _records(model: str, feature: str, other: str | None, interaction: Interaction) -> list[dict[str, Any]]:
    """One record for each output. `other` is None where the feature is measured against all the others."""
    strength = interaction.strength
    return [
        {"model": model, "feature": feature, "with": other, "output": output, "h2": h2, "strength": strength[output]}
        for output, h2 in interaction.h2.items()
    ]


def _finding(model: ModelInteractions, roles: Roles) -> str:
    if _is_additive(model):
        phrase = ", on the response scale" if model.link_is_unknown else SCALE_PHRASES.get(model.scale, "")
        return f"In {model.name}, the features' effects simply add up{phrase}."
    outputs = main_outputs(model.overall[0].h2, roles.positive_class)
    top = max(model.overall, key=lambda overall: _mean(overall.h2, outputs))
    share = percent(_mean(top.h2, outputs))
    finding = f"In {model.name}, {top.feature} interacts most, for {share} of the predictions' variance"
    finding += at_zero_offset(roles.offset)
    if model.pairs:
        strongest = max(model.pairs, key=lambda pair: _mean(pair.strength, outputs))
        finding += f"; the strongest pair is {joined(strongest.features)}"
    return f"{finding}.{_on_unknown_links([model])}"


def _on_unknown_links(models: list[ModelInteractions]) -> str:
    """Sentences to append, which start with a space. Empty if every model's link is known."""
    unknown = [model for model in models if model.link_is_unknown]
    if not unknown:
        return ""
    example = "logit" if unknown[0].scale == "probability" else "log"
    # For several classes the hint stands for a softmax, under which an ordinal model would seem to interact even more.
    has_several_classes = any(len(overall.h2) > 2 for overall in unknown[0].overall)
    condition = "If it is a softmax" if has_several_classes else "If there is one"
    return (
        f" No link is known for {joined([model.name for model in unknown])}, so this is measured on the response, "
        "where effects that add up before a link seem to interact."
        f' {condition}, give it, as in adapt(model, link="{example}") or with the upload.'
    )


def _overall_ranking(model: ModelInteractions, place: int, outputs: list[str]) -> Ranking:
    bars = [Bar(overall.feature, _mean(overall.h2, outputs)) for overall in model.overall]
    axis = "Share of the predictions' variance (H²)"
    return Ranking(model.name, place, axis, largest_first(bars), _subtitle(outputs), are_shares=True)


def _tables(model: ModelInteractions, positive_class: str | None) -> list[TextTable]:
    outputs = main_outputs(model.overall[0].h2, positive_class)
    features = [_table_row(overall.feature, overall, outputs) for overall in model.overall]
    pairs = [_table_row(_pair_label(pair), pair, outputs) for pair in model.pairs]
    return [
        TextTable(f"Each feature with all the others, in {model.name}", ["Feature", "H²", "Typical shift"], features),
        TextTable(f"Pairs in {model.name}", ["Pair", "H²", "Typical shift"], pairs),
    ]


def _table_row(name: str, interaction: Interaction, outputs: list[str]) -> list[str]:
    return [name, percent(_mean(interaction.h2, outputs)), number(_mean(interaction.strength, outputs))]
