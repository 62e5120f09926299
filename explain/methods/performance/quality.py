"""How good a model is, in one sentence for a reader who knows no statistics."""

from dataclasses import replace

from explain.methods.performance.judging import (
    beats_constant,
    common_metrics,
    gains,
    is_nearly_perfect,
    ranks_backwards,
)
from explain.methods.performance.result import ModelPerformance, PerformanceResult
from explain.plotting.headlines import Concern, Headline
from explain.wording import counted, number, percent

# A model is called useless only if the rows rule out a gain over the constant of this much AUC, or of these shares of
# the constant's RMSE or deviance. Most of a deviance is noise that no model removes.
USEFUL_AUC = 0.1
USEFUL_SHARE_OF_RMSE = 0.05
USEFUL_SHARE_OF_DEVIANCE = 0.01
# A regressor of counts or amounts is described by about this share of the rows that it rates highest.
TOP_SHARE = 0.1


def quality(model: ModelPerformance, result: PerformanceResult) -> Headline | None:
    """Of the best model. None if the result was stored without a baseline, and nothing is amiss."""
    fault = fault_of(model, result)
    if fault is not None:
        return replace(fault, is_essential=True)
    if not model.baseline:
        return None
    name = name_of(model, result)
    target = result.provenance.target
    metric = common_metrics([model])[0]
    rows = counted(result.n_rows, "row")
    if model.metrics.get("r2" if model.scale == "response" else "auc") is None:
        text = f"{name} cannot be judged on {rows} in which {target} is always the same."
    elif model.is_small:
        text = f"{name} cannot be judged on {rows}: they hold too few cases to show how well it predicts {target}."
    elif not beats_constant(model, metric):
        text = f"{name} is not shown to predict {target} better than {_guess(model, result)}, on these {rows}."
    else:
        if len(result.models) > 1 and common_metrics(result.models):
            name += f", which scores best of the {len(result.models)},"
        describe = _of_regressor if model.scale == "response" else _of_classifier
        text = f"{name} {describe(model, result)}."
    return Headline(Concern.NEUTRAL, text, is_essential=True)


def fault_of(model: ModelPerformance, result: PerformanceResult) -> Headline | None:
    """What is said instead of its scores, if it ranks backwards, is useless, or is too good to be true."""
    name = name_of(model, result)
    target = result.provenance.target
    if ranks_backwards(model):
        text = (
            f"{name} ranks {target} backwards: it puts only {percent(model.metrics['auc'])} of pairs of cases in the "
            "right order, where guessing would manage 50%."
        )
        return Headline(Concern.SERIOUS, text, topic=f"direction of {model.name}")
    if _is_useless(model):
        return Headline(Concern.SERIOUS, f"{name} predicts {target} no better than {_guess(model, result)}.")
    if is_nearly_perfect(model, result.n_rows) and not model.is_small:
        text = (
            f"{name} is so near perfect that it has probably seen these rows before, or an input gives {target} away."
        )
        return Headline(Concern.NOTABLE, text)
    return None


def name_of(model: ModelPerformance, result: PerformanceResult) -> str:
    return "The model" if len(result.models) == 1 else f"The model {model.name}"


def _guess(model: ModelPerformance, result: PerformanceResult) -> str:
    """The constant prediction, in words."""
    if result.provenance.offset is not None:
        return f"a guess from {result.provenance.offset} alone"
    return "always guessing the average" if model.scale == "response" else "guessing"


def _is_useless(model: ModelPerformance) -> bool:
    metric = common_metrics([model])[0]
    if metric not in model.versus_baseline or beats_constant(model, metric) or model.is_small:
        return False
    _, greatest_gain = gains(model.versus_baseline[metric], metric)
    if metric == "auc":
        return greatest_gain < USEFUL_AUC
    share = USEFUL_SHARE_OF_RMSE if metric == "rmse" else USEFUL_SHARE_OF_DEVIANCE
    return greatest_gain < share * (model.baseline[metric] or 0)


def _of_classifier(model: ModelPerformance, result: PerformanceResult) -> str:
    target = result.provenance.target
    auc = percent(model.metrics["auc"])
    by_guessing = f"where {_guess(model, result)} would manage {percent(model.baseline['auc'])}"
    is_ordinal = result.provenance.class_order is not None
    if model.confusion_matrix is not None and len(model.confusion_matrix.labels) == 2 and model.positive_class:
        pair = f"a case where {target} is {model.positive_class} above one where it is not"
        return f"ranks {pair} {auc} of the time, {by_guessing}"
    accuracy = model.metrics["accuracy"] or 0
    by_constant = model.baseline["accuracy"] or 0
    if accuracy > by_constant and result.provenance.offset is None:
        commonest = f"where always naming the commonest would manage {percent(by_constant)}"
        return f"names the right {target} in {percent(accuracy)} of cases, {commonest}"
    if is_ordinal:
        return f"puts two cases that differ in {target} in the right order {auc} of the time, {by_guessing}"
    return f"ranks a case of a given {target} above a case of another {auc} of the time, {by_guessing}"


def _of_regressor(model: ModelPerformance, result: PerformanceResult) -> str:
    """By its mean error, or for counts and skewed amounts, where that misleads, by the rows that it rates highest."""
    target = result.provenance.target
    error = model.metrics["mae"] or 0
    by_constant = model.baseline["mae"] or 0
    is_error_telling = error < by_constant and not model.deviance_power
    top = None if is_error_telling else _top_rows(model)
    if top is not None:
        share, gain = top
        cases = "exposure" if model.curves.lift[0].is_per_exposure else "cases"
        return (
            f"tells high from low: {percent(gain)} of the total {target} lies in the {percent(share)} of {cases} that "
            f"it rates highest, against {percent(share)} for a random pick"
        )
    if error < by_constant:
        return (
            f"misses {target} by {number(error)} on average, against {number(by_constant)} for {_guess(model, result)}"
        )
    return f"accounts for {percent(model.metrics['r2'])} of the variation in {target}"


def _top_rows(model: ModelPerformance) -> tuple[float, float] | None:
    """A share of the rows near `TOP_SHARE`, and their share of the target. None unless the second is the larger."""
    for curve in model.curves.lift:
        if curve.gain is not None:
            share, gain = min(zip(curve.share, curve.gain, strict=True), key=lambda point: abs(point[0] - TOP_SHARE))
            return (share, gain) if gain > share else None
    return None
