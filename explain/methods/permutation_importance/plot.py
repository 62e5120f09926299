"""How a `PermutationImportanceResult` is shown."""

from typing import Any

from explain.methods.permutation_importance.result import Importance, ModelImportances, PermutationImportanceResult
from explain.plotting.chart import Figure
from explain.plotting.effects.curves import group_by
from explain.plotting.headlines import Concern, Headline
from explain.plotting.rankings import Bar, Ranking, ranked_bars
from explain.plotting.scores import format_metric, metric_name
from explain.plotting.selection import ChartSelection
from explain.plotting.text_table import TextTable
from explain.plotting.view import View, view_of
from explain.wording import capitalized, joined, number, percent

TITLE = "Which features the predictions rely on"
CAPTION = (
    "How much the loss increases when a feature's values are shuffled among the rows. Lines are 95% intervals. "
    "This holds for new data only if the model was not trained on these rows."
)
N_FEATURES_IN_FINDING = 3
# A feature with less than this share of the top one's importance is not named beside it.
MIN_SHARE_OF_TOP = 0.02
# A feature is called harmful if shuffling it surely lowers the loss by this share.
MIN_HARM = 0.02


@view_of.register(PermutationImportanceResult)
class PermutationImportanceView(View[PermutationImportanceResult]):
    heading = "Importance"

    def records(self) -> list[dict[str, Any]]:
        return [
            {
                "model": model.name,
                "feature": importance.feature,
                "loss": model.loss,
                "baseline_loss": model.baseline_loss,
                "permuted_loss": importance.permuted_loss,
                "difference": importance.difference,
                "ratio": importance.ratio,
                "lower": importance.interval[0],
                "upper": importance.interval[1],
            }
            for model in self.result.models
            for importance in model.importances
        ]

    def findings(self) -> list[str]:
        return [finding for model in self.result.models for finding in [_finding(model), *_harm_findings(model)]]

    def headlines(self) -> list[Headline]:
        """Models that rely on the same features share a sentence."""
        by_harmful = group_by(self.result.models, lambda model: joined(_harmful_features(model)))
        by_leading = group_by(self.result.models, lambda model: joined(_leading_features(model)))
        harms = [_harm_headline(names, _whose(models, self.result)) for names, models in by_harmful.items() if names]
        return harms + [_help_headline(names, _whose(models, self.result)) for names, models in by_leading.items()]

    def figures(self, selection: ChartSelection) -> list[Figure]:
        rankings = [_ranking(model, position) for position, model in selection.among(self.result.models)]
        return [ranked_bars(TITLE, CAPTION, rankings, selection)]

    def page_tables(self) -> list[TextTable]:
        return [_table(model) for model in self.result.models]


def _significant(model: ModelImportances) -> list[Importance]:
    """Those whose whole interval lies above 0."""
    return [importance for importance in model.importances if importance.interval[0] > 0]


def _leading_features(model: ModelImportances) -> list[str]:
    significant = _significant(model)[:N_FEATURES_IN_FINDING]
    return [one.feature for one in significant if one.difference >= MIN_SHARE_OF_TOP * significant[0].difference]


def _harmful_features(model: ModelImportances) -> list[str]:
    """Those whose shuffling clearly lowers the loss, as where a feature's effect has reversed since training."""
    least = MIN_HARM * model.baseline_loss
    return [importance.feature for importance in reversed(model.importances) if importance.interval[1] < -least]


def _whose(models: list[ModelImportances], result: PermutationImportanceResult) -> str:
    return "" if len(models) == len(result.models) else f" of {joined(model.name for model in models)}"


def _help_headline(features: str, whose: str) -> Headline:
    if not features:
        return Headline(Concern.NOTABLE, f"No single feature clearly improves the predictions{whose}.")
    return Headline(Concern.NEUTRAL, f"The predictions{whose} owe their accuracy most to {features}.")


def _harm_headline(features: str, whose: str) -> Headline:
    return Headline(Concern.NOTABLE, f"The predictions{whose} are made worse by the way in which they use {features}.")


def _harm_findings(model: ModelImportances) -> list[str]:
    harmful = joined(_harmful_features(model))
    return [f"{model.name} is misled by {harmful} on these rows: shuffling lowers its loss."] if harmful else []


def _finding(model: ModelImportances) -> str:
    significant = _significant(model)
    if not significant:
        return f"No feature clearly helps {model.name} on these rows: every interval reaches down to 0."
    names = joined(_leading_features(model))
    top = significant[0]
    if model.loss == "one_minus_auc":
        before = format_metric("auc", 1 - model.baseline_loss)
        effect = f"lowers its AUC from {before} to {format_metric('auc', 1 - top.permuted_loss)}"
    else:
        increase = number(top.difference) if top.ratio is None else percent(top.ratio - 1)
        effect = f"raises its {metric_name(model.loss, model.deviance_power)} by {increase}"
    return f"{model.name} relies most on {names}; shuffling {top.feature} {effect}."


def _ranking(model: ModelImportances, position: int) -> Ranking:
    loss = metric_name(model.loss, model.deviance_power)
    bars = [Bar(importance.feature, importance.difference, importance.interval) for importance in model.importances]
    subtitle = f"{capitalized(loss)} before shuffling: {number(model.baseline_loss)}"
    return Ranking(model.name, position, f"Increase in {loss}", bars, subtitle)


def _table(model: ModelImportances) -> TextTable:
    header = ["Feature", "Loss when shuffled", "Increase", "Lower (95%)", "Upper (95%)", "Ratio"]
    rows = []
    for importance in model.importances:
        values = [importance.permuted_loss, importance.difference, *importance.interval, importance.ratio]
        rows.append([importance.feature, *map(number, values)])
    return TextTable(f"All features of {model.name}, by {metric_name(model.loss, model.deviance_power)}", header, rows)
