"""What a comparison shows, in plain sentences."""

from explain.methods.compare import words
from explain.methods.compare.result import CompareResult, FeatureChange, RowChanges
from explain.wording import counted, joined, number, percent

MAX_NAMED = 3
# A contribution below this share of the largest is not worth a mention.
MINOR_CONTRIBUTION = 0.1


def findings(result: CompareResult) -> list[str]:
    if result.row_changes is not None:
        sentences = [_shift(result), _moves(result, result.row_changes), _flips(result, result.row_changes)]
    else:
        sentences = [_shift(result), _contributions(result), *_feature_drift(result)]
    return [sentence for sentence in [*sentences, _prediction_drift(result), _drivers(result)] if sentence]


def _shift(result: CompareResult) -> str:
    before, after = words.mean_texts(result)
    old, new = words.side_names(result)
    place = "in" if result.compared == "tables" else "with"
    sentence = f"The mean {words.response_name(result)} is {before} {place} {old}, and {after} {place} {new}."
    interval = result.prediction_shift_interval
    if interval is None or interval == (0, 0):
        return sentence
    what = (
        "The shift" if result.scale == result.response_scale else f"In the mean {words.scaled_name(result)}, the shift"
    )
    ends = " to ".join(number(end, signed=True) for end in interval)
    verdict = "" if words.excludes_zero(interval) else ", which may be chance"
    return f"{sentence} {what} is {number(result.prediction_shift, signed=True)} (95% interval: {ends}){verdict}."


def _contributions(result: CompareResult) -> str:
    """Features may pull in opposite directions, so they are named after a drift even if the mean stayed."""
    if not words.excludes_zero(result.prediction_shift_interval) and not words.drifted(result):
        return ""
    largest = abs(result.features[0].contribution or 0)
    named = [
        f"{feature.feature} ({number(feature.contribution, signed=True)})"
        for feature in result.features[:MAX_NAMED]
        if abs(feature.contribution or 0) > max(MINOR_CONTRIBUTION * largest, _error_margin(feature))
    ]
    sentences = [f"The features' largest contributions to the shift: {joined(named)}."] if named else []
    if result.offset_contribution:
        part = number(result.offset_contribution, signed=True)
        sentences.append(f"The offset adds {part} to the shift, which no feature is credited with.")
    return " ".join(sentences)


def _error_margin(feature: FeatureChange) -> float:
    return 2 * (feature.contribution_standard_error or 0)


def _feature_drift(result: CompareResult) -> list[str]:
    drifted = words.drifted(result)
    if not drifted:
        if not words.has_enough_rows(result):
            return ["No feature's values changed clearly, but with so few rows only a large change would show."]
        return [f"No feature's values changed much: none has a PSI of {words.MODERATE_PSI} or more beyond chance."]
    sentences = [_one_drift(feature) for feature in drifted[:MAX_NAMED]]
    others = [feature.feature for feature in drifted[MAX_NAMED:]]
    if others:
        sentences.append(f"The values of {joined(others)} changed too.")
    return sentences


def _one_drift(feature: FeatureChange) -> str:
    sentence = f"The values of {feature.feature} changed {_degree(feature.psi)} (PSI {feature.psi:.2f})"
    if not feature.bins:
        return f"{sentence}."
    labelled = zip(words.bin_labels(feature.bins), feature.bins, strict=True)
    # Of two bins, one gains what the other loses. The one that gained is named then.
    label, moved = max(
        labelled, key=lambda pair: (round(abs(pair[1].after - pair[1].before), 9), pair[1].after > pair[1].before)
    )
    what = {"values": f"the value {label}", "missing": "a missing value", "other": "a rare value"}[moved.kind]
    if moved.lowest != moved.highest:
        what = f"values from {label}"
    return f"{sentence}: rows with {what} went from {percent(moved.before)} to {percent(moved.after)} of all."


def _degree(psi: float) -> str:
    return "greatly" if psi >= words.LARGE_PSI else "moderately"


def _prediction_drift(result: CompareResult) -> str:
    psi = f"PSI {result.prediction_psi:.2f}"
    if words.predictions_drifted(result):
        return f"The distribution of the predictions changed {_degree(result.prediction_psi)} ({psi})."
    if result.prediction_psi >= words.MODERATE_PSI or not words.has_enough_rows(result):
        return f"The rows are too few to tell whether the distribution of the predictions changed ({psi})."
    return f"The distribution of the predictions changed little or not at all ({psi})."


def _moves(result: CompareResult, changes: RowChanges) -> str:
    if changes.largest == 0:
        return f"Every row has the same {words.response_name(result)} with both models."
    factor = 100 if words.is_probability(result) else 1
    unit = " percentage points" if words.is_probability(result) else ""
    mean, high, largest = (
        number(factor * move, 2) for move in (changes.mean_absolute, changes.percentile_95, changes.largest)
    )
    return (
        f"A row's prediction moves by {mean}{unit} on average. "
        f"19 in 20 move by at most {high}, and the largest move is {largest}."
    )


def _flips(result: CompareResult, changes: RowChanges) -> str:
    if changes.n_flipped is None:
        return ""
    if not changes.flips:
        return "Both models choose the same class for every row."
    of_what = "" if result.provenance.weights is None else " of the weight"
    commonest = changes.flips[0]
    rows = counted(changes.n_flipped, "row")
    return (
        f"The predicted class changes for {rows} ({percent(changes.share_flipped)}{of_what}), "
        f"most often from {commonest.before} to {commonest.after} ({percent(commonest.share)})."
    )


def _drivers(result: CompareResult) -> str:
    if result.driver_change == 0:
        return "Each feature has the same share of the influence on the predictions as before (driver change 0)."
    figure = f"driver change {number(result.driver_change, 2)}"
    if result.driver_change_noise is None:
        return f"The rows are too few to tell whether the features' influence changed ({figure})."
    if not words.drivers_changed(result):
        noise = number(result.driver_change_noise, 2)
        return f"The features' influence changed no more than chance explains ({figure}; chance gives up to {noise})."
    movers = [f"{feature.feature} {words.share_change(feature)}" for feature in words.by_share_change(result)[:2]]
    degree = "" if result.driver_change >= words.MATERIAL_DRIVER_CHANGE else " a little"
    return f"The features' influence changed{degree} ({figure}). The shares that moved most: {joined(movers)}."
