"""The figures of a comparison."""

from explain.methods.compare import words
from explain.methods.compare.result import CompareResult, FeatureChange, ShareBin
from explain.plotting.chart import Figure
from explain.plotting.panels.rows import Mark, Row, bars, dots, extent
from explain.plotting.panels.vega import Series, Spec
from explain.plotting.selection import ChartSelection, of_many
from explain.stats.intervals import Z_95
from explain.wording import column, number

MAX_FEATURES = 12
MAX_BINS = 14
# Of the features that drifted, so many have their distributions drawn, beside the prediction's.
MAX_DISTRIBUTIONS = 5


def figures(result: CompareResult, selection: ChartSelection) -> list[Figure]:
    by_feature = [_shares(result, selection)]
    if result.compared == "tables":
        by_feature = [_contributions(result, selection), _psi(result, selection), *by_feature]
    return [*by_feature, _distributions(result, selection)]


def _shown(ranked: list[FeatureChange], selection: ChartSelection) -> list[FeatureChange]:
    selected = [feature for feature in ranked if selection.includes(feature.feature)]
    return selected if selection.features else selected[:MAX_FEATURES]


def _side_series(result: CompareResult) -> list[Series]:
    old, new = ("reference", "dataset") if result.compared == "tables" else words.side_names(result)
    return [Series(f"before: {old}", 0), Series(f"after: {new}", 1)]


def _contributions(result: CompareResult, selection: ChartSelection) -> Figure:
    shown = _shown(result.features, selection)
    marks = {feature.feature: _contribution_mark(feature) for feature in shown}
    parts = list(marks.items())
    if len(shown) < len(result.features):
        others = sum(feature.contribution or 0 for feature in result.features if feature.feature not in marks)
        parts.append(("(other features)", Mark(others + result.rest)))
    if result.offset_contribution is not None:
        parts.append(("(offset)", Mark(result.offset_contribution)))
    texts = column([mark.value for _, mark in parts], signed=True)
    rows = [Row(label, [mark], text) for (label, mark), text in zip(parts, texts, strict=True)]
    caption = (
        f"How far the change in each feature's values moved the mean {words.scaled_name(result)}. "
        f"The bars add up to the whole shift, {number(result.prediction_shift, signed=True)}."
    )
    if any(mark.interval for mark in marks.values()):
        caption += " Lines show how closely each was estimated."
    panels = [bars(result.models[0].name, rows, "part of the shift", extent(rows, 0))] if shown else []
    return Figure("Where the shift comes from", caption, panels)


def _contribution_mark(feature: FeatureChange) -> Mark:
    value = feature.contribution or 0
    margin = Z_95 * (feature.contribution_standard_error or 0)
    return Mark(value, interval=(value - margin, value + margin) if margin else None)


def _psi(result: CompareResult, selection: ChartSelection) -> Figure:
    shown = _shown(sorted(result.features, key=lambda feature: -feature.psi), selection)
    series = {True: Series("changed", 1), False: Series("small, or chance", 0)}
    drifted = {feature.feature for feature in words.drifted(result)}
    rows = [
        Row(feature.feature, [Mark(feature.psi, series[feature.feature in drifted])], f"{feature.psi:.2f}")
        for feature in shown
    ]
    guides = [0, words.MODERATE_PSI, words.LARGE_PSI]
    caption = (
        f"The population stability index (PSI) is 0 if the values are spread as before. From {words.MODERATE_PSI} a "
        f"change counts as moderate, and from {words.LARGE_PSI} as large."
    )
    panels = dots(result.models[0].name, rows, "PSI", extent(rows, *guides), guides) if rows else []
    caption += of_many(len(shown), len(result.features), "features")
    return Figure("How much each feature changed", caption, panels, list(series.values()), "point")


def _shares(result: CompareResult, selection: ChartSelection) -> Figure:
    ranked = sorted(result.features, key=lambda feature: -max(feature.share_before, feature.share_after))
    shown = _shown(ranked, selection)
    series = _side_series(result)
    rows = [_pair_row(feature.feature, feature.share_before, feature.share_after, series) for feature in shown]
    caption = "Each feature's share of all the influence on the predictions (mean absolute SHAP value)."
    title = f"Driver change {result.driver_change:.2f}"
    panels = dots(title, rows, "share of the influence (%)", extent(rows, 0), [0]) if rows else []
    caption += of_many(len(shown), len(ranked), "features")
    return Figure("What drives the predictions", caption, panels, series, "point")


def _pair_row(label: str, before: float, after: float, series: list[Series]) -> Row:
    return Row(label, [Mark(100 * before, series[0]), Mark(100 * after, series[1])])


def _distributions(result: CompareResult, selection: ChartSelection) -> Figure:
    series = _side_series(result)
    features = _shown(result.features, selection) if selection.features else words.drifted(result)[:MAX_DISTRIBUTIONS]
    panels = []
    if not selection.features:
        bins = result.prediction_bins
        labels = words.bin_labels(bins, are_probabilities=words.is_probability(result))
        panels += _distribution(words.response_name(result), bins, labels, result.prediction_psi, series)
    for feature in features:
        bins = feature.bins or []
        panels += _distribution(feature.feature, bins, words.bin_labels(bins), feature.psi, series)
    caption = "The share of the rows in each range of values, or at each level."
    return Figure("Distributions, before and after", caption, panels, series, "point")


def _distribution(title: str, bins: list[ShareBin], labels: list[str], psi: float, series: list[Series]) -> list[Spec]:
    """Of many bins, those whose share changed most, in their own order."""
    by_change = sorted(range(len(bins)), key=lambda index: -abs(bins[index].after - bins[index].before))
    shown = sorted(by_change[:MAX_BINS])
    rows = [_pair_row(labels[index], bins[index].before, bins[index].after, series) for index in shown]
    subtitle = f"PSI {psi:.2f}"
    if len(shown) < len(bins):
        subtitle += f"; the {len(shown)} of {len(bins)} bins that changed most"
    return dots(title, rows, "share of the rows (%)", extent(rows, 0), [0], subtitle) if rows else []
