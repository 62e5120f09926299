"""Many cases' SHAP values, summarized by feature: as a sentence, a table, a bar chart or a beeswarm plot."""

from collections.abc import Mapping, Sequence
from math import ceil
from statistics import fmean

import pandas as pd

from explain.core.roles import Roles
from explain.methods.shap.plot_estimates import bars_table, estimated_bar, moved_most_by, with_margin
from explain.methods.shap.result import ModelShap
from explain.plotting.chart import Figure
from explain.plotting.panels.rows import Row, extent, swarms
from explain.plotting.rankings import Bar, Ranking, largest_first, of_many_by_model, ranked_bars
from explain.plotting.selection import ChartSelection, main_outputs, of_many, quantity
from explain.plotting.text_table import TextTable
from explain.values import Cell

MAX_BEESWARM_FEATURES = 12
MAX_BEESWARM_CASES = 400
MAX_BEESWARM_CLASSES = 6


def summary_finding(model: ModelShap, roles: Roles) -> str:
    outputs = main_outputs(model.values, roles.positive_class)
    bars = [bar for bar in _mean_absolute(model, outputs) if bar.value]
    if not bars:
        return f"In {model.name}, none of these features moves a prediction."
    first, *others = bars
    texts = [f"{first.label} (by {with_margin(first)} on average)"]
    texts += [f"{bar.label} (by {with_margin(bar)})" for bar in others]
    return f"In {model.name}, the {_explained(model, outputs, roles)} is {moved_most_by(bars, texts)}."


def summary_table(model: ModelShap, roles: Roles) -> TextTable:
    outputs = main_outputs(model.values, roles.positive_class)
    bars = _mean_absolute(model, outputs)
    title = f"What moves the {_explained(model, outputs, roles)} in {model.name}"
    return bars_table(title, "Mean absolute SHAP value", bars)


def importance_figure(models: Mapping[int, ModelShap], selection: ChartSelection, roles: Roles) -> Figure:
    """Bars of the mean absolute SHAP values. The models are keyed by their positions in the result."""
    rankings = []
    for position, model in models.items():
        outputs = selection.outputs(model.values, roles.positive_class)
        axis = f"Mean shift in {_explained(model, outputs, roles)}"
        subtitle = "Mean over the classes" if len(outputs) > 1 else ""
        rankings.append(Ranking(model.name, position, axis, _mean_absolute(model, outputs), subtitle))
    caption = "How far each feature moves a prediction on average, up or down (mean absolute SHAP value)."
    if any(bar.interval for ranking in rankings for bar in ranking.bars):
        caption += " Whiskers are 95% intervals, from sampling."
    return ranked_bars("Which features move predictions most", caption, rankings, selection)


def beeswarm_figure(models: Sequence[ModelShap], selection: ChartSelection, roles: Roles) -> Figure:
    """A panel for each model and output, with a point for each case. Panels of the same quantity share a scale."""
    contents: list[tuple[str, str, list[Row]]] = []
    rows_by_axis: dict[str, list[Row]] = {}
    n_features = {}
    n_classes = {}
    n_cases = len(models[0].feature_values) if models else 1
    cases = range(0, n_cases, ceil(n_cases / MAX_BEESWARM_CASES))
    for model in models:
        outputs = selection.outputs(model.values, roles.positive_class)
        features = selection.top((bar.label for bar in _mean_absolute(model, outputs)), MAX_BEESWARM_FEATURES)
        if features:
            for output in outputs[:MAX_BEESWARM_CLASSES]:
                axis = f"Shift in {quantity(output, model.scale, roles.target, len(model.values))}"
                rows = _beeswarm_rows(model, output, features, cases)
                contents.append((model.name, axis, rows))
                rows_by_axis.setdefault(axis, []).extend(rows)
            n_features[model.name] = (len(features), len(model.features))
            n_classes[model.name] = (min(len(outputs), MAX_BEESWARM_CLASSES), len(outputs))

    domains = {axis: extent(rows, 0) for axis, rows in rows_by_axis.items()}
    panels = [swarms(title, rows, axis, domains[axis], "The feature's value") for title, axis, rows in contents]
    caption = "Each point is one case's SHAP value."
    if any(shade is None for _, _, rows in contents for row in rows for _, shade in row.swarm):
        caption += " Grey points are categories, dates or missing values."
    caption += of_many_by_model(n_features, "features")
    caption += of_many(len(cases), n_cases, "cases")
    caption += of_many_by_model(n_classes, "classes")
    return Figure("In which direction features move predictions", caption, panels)


def _explained(model: ModelShap, outputs: list[str], roles: Roles) -> str:
    """What the SHAP values of these outputs explain, such as `predicted rent`."""
    return quantity(outputs[0] if len(outputs) == 1 else None, model.scale, roles.target, len(model.values))


def _mean_absolute(model: ModelShap, outputs: list[str]) -> list[Bar]:
    """Each feature's mean absolute SHAP value, averaged over these outputs. The largest comes first."""
    bars = []
    for importance in model.importances:
        value = fmean(importance.mean_absolute[output] for output in outputs)
        # The error of a mean is at most the mean of the errors.
        errors = importance.standard_error
        error = fmean(errors[output] for output in outputs) if errors else 0
        bars.append(estimated_bar(importance.feature, value, error))
    return largest_first(bars)


def _beeswarm_rows(model: ModelShap, output: str, features: Sequence[str], cases: Sequence[int]) -> list[Row]:
    shap_values = [model.values[output][case] for case in cases]
    feature_values = [model.feature_values[case] for case in cases]
    rows = []
    for feature in features:
        index = model.features.index(feature)
        shades = _shades([values[index] for values in feature_values])
        swarm = [(values[index], shade) for values, shade in zip(shap_values, shades, strict=True)]
        rows.append(Row(feature, swarm=swarm))
    return rows


def _shades(feature_values: list[Cell]) -> list[float | None]:
    """From 0 for the lowest value to 1 for the highest; None for text and missing values.

    They go by rank, so that one outlier does not give all other points the same shade.
    """
    numbers = [None if isinstance(value, str) else value for value in feature_values]
    ranks = pd.Series(numbers, dtype=float).rank()
    if ranks.nunique() <= 1:
        return [None if pd.isna(rank) else 0.5 for rank in ranks]
    shades = (ranks - ranks.min()) / (ranks.max() - ranks.min())
    return [None if pd.isna(shade) else round(shade, 3) for shade in shades]
