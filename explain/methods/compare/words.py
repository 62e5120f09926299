"""The phrases and the limits that a comparison's findings, headlines and charts share."""

from explain.methods.compare.result import CompareResult, FeatureChange, ShareBin
from explain.plotting.selection import quantity
from explain.stats.intervals import Interval
from explain.values import Cell
from explain.wording import MISSING, apart, chance, percent, point, points

# The usual rule of thumb for PSI.
MODERATE_PSI = 0.1
LARGE_PSI = 0.25
MATERIAL_DRIVER_CHANGE = 0.1
# Between tables with fewer effective rows than about twice this, chance alone comes near a moderate PSI.
ENOUGH_ROWS = 200


def response_name(result: CompareResult) -> str:
    """Such as `probability that outcome is bad`."""
    return quantity(result.output, result.response_scale, result.provenance.target)


def scaled_name(result: CompareResult) -> str:
    """Such as `log-odds that outcome is bad`."""
    return quantity(result.output, result.scale, result.provenance.target, len(result.before.mean_responses))


def side_names(result: CompareResult) -> tuple[str, str]:
    if result.compared == "tables":
        return "the reference", "the dataset"
    return result.models[0].name, result.models[1].name


def is_probability(result: CompareResult) -> bool:
    return result.response_scale == "probability" and result.output != "expected_rank"


def mean_responses(result: CompareResult) -> tuple[float, float]:
    return result.before.mean_responses[result.output], result.after.mean_responses[result.output]


def mean_texts(result: CompareResult) -> list[str]:
    """The mean responses before and after, with enough figures to show a difference that is beyond noise."""
    before, after = mean_responses(result)
    has_moved = excludes_zero(result.response_shift_interval) and abs(after - before) > 1e-5 * abs(before)
    if not is_probability(result):
        return points([before, after]) if has_moved else [point(before), point(after)]
    texts = [chance(before), chance(after)]
    if texts[0] == texts[1] and has_moved:
        return [f"{text}%" for text in apart([100 * before, 100 * after], 100 * (after - before), 1)]
    return texts


def excludes_zero(interval: Interval | None) -> bool:
    return interval is not None and (interval[0] > 0 or interval[1] < 0)


def has_enough_rows(result: CompareResult) -> bool:
    """Whether a moderate change would show."""
    return 1 / result.before.effective_rows + 1 / result.after.effective_rows <= 1 / ENOUGH_ROWS


def drifted(result: CompareResult) -> list[FeatureChange]:
    """The features whose PSI is at least moderate and beyond noise, the largest first."""
    found = [feature for feature in result.features if feature.psi_is_beyond_noise and feature.psi >= MODERATE_PSI]
    return sorted(found, key=lambda feature: -feature.psi)


def predictions_drifted(result: CompareResult) -> bool:
    return result.prediction_psi_is_beyond_noise and result.prediction_psi >= MODERATE_PSI


def drivers_changed(result: CompareResult) -> bool:
    """Whether the change is beyond noise, however small."""
    return result.driver_change_noise is not None and result.driver_change > result.driver_change_noise


def by_share_change(result: CompareResult) -> list[FeatureChange]:
    return sorted(result.features, key=lambda feature: -abs(feature.share_after - feature.share_before))


def share_change(feature: FeatureChange) -> str:
    return f"from {percent(feature.share_before)} to {percent(feature.share_after)}"


def bin_labels(bins: list[ShareBin], *, are_probabilities: bool = False) -> list[str]:
    """Such as `18 to 25`, `Harbour` or `(missing)`."""
    of_values = [own for own in bins if own.kind == "values"]
    # One bin's highest value and the next one's lowest may be very close, and need not be told apart.
    lowest = _texts([own.lowest for own in of_values], are_probabilities)
    highest = _texts([own.highest for own in of_values], are_probabilities)
    labels = [
        low if own.lowest == own.highest or low == high else f"{low} to {high}"
        for own, low, high in zip(of_values, lowest, highest, strict=True)
    ]
    return labels + [MISSING if own.kind == "missing" else "(rare values)" for own in bins[len(of_values) :]]


def _texts(values: list[Cell], are_probabilities: bool) -> list[str]:
    if are_probabilities:
        texts = [chance(float(value or 0)) for value in values]
        if len(set(texts)) == len(texts):
            return texts
    return points(values)
