"""How good each model is, and the worst that is wrong with it, for a reader who knows no statistics."""

from explain.methods.performance.judging import (
    MIN_ROWS_TO_SUSPECT,
    actual_text,
    beats_constant,
    common_metrics,
    gains,
    is_nearly_perfect,
    mean_text,
    mean_to_report,
    merit,
)
from explain.methods.performance.result import ModelPerformance, PerformanceResult, Segment
from explain.methods.performance.segment_findings import (
    against_others,
    bias_text,
    far_off_segments,
    segment_means,
    where,
    worse_segments,
)
from explain.plotting.headlines import Concern, Headline
from explain.wording import counted, number, percent

MAX_HEADLINES = 2
# A model is called useless only if the rows rule out a gain over the constant of this much AUC, or of these shares of
# the constant's RMSE or deviance. Most of a deviance is noise that no model removes.
USEFUL_AUC = 0.1
USEFUL_SHARE_OF_RMSE = 0.05
USEFUL_SHARE_OF_DEVIANCE = 0.01
# A regressor of counts or amounts is described by about this share of the rows that it rates highest.
TOP_SHARE = 0.1
# A segment's bias is news for a reviewer from this share of its mean target. The findings have smaller ones too.
LARGE_MISS = 0.2


def headlines(result: PerformanceResult) -> list[Headline]:
    """The worst problem and how good the best model is, unless two problems are serious."""
    problems = [problem for model in result.models for problem in _problems(model, result)]
    problems.sort(key=lambda problem: -problem.concern)
    n_serious = sum(problem.concern == Concern.SERIOUS for problem in problems)
    quality = _quality(_best(result), result)
    if quality is None or n_serious >= MAX_HEADLINES:
        return problems[:MAX_HEADLINES]
    return [*problems[:1], quality]


def _best(result: PerformanceResult) -> ModelPerformance:
    metrics = common_metrics(result.models)
    if not metrics:
        return result.models[0]
    return max(result.models, key=lambda model: merit(model.metrics[metrics[0]], metrics[0]))


def _name(model: ModelPerformance, result: PerformanceResult) -> str:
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


def _problems(model: ModelPerformance, result: PerformanceResult) -> list[Headline]:
    name = _name(model, result)
    target = result.provenance.target
    serious = []
    if _is_useless(model):
        serious.append(f"{name} predicts {target} no better than {_guess(model, result)}.")
    mean = mean_to_report(model)
    if mean is not None and mean.is_far_off and result.n_rows >= MIN_ROWS_TO_SUSPECT:
        predicted = mean_text(model, mean.prediction)
        serious.append(
            f"{name} is far off on average: it predicts {predicted}, but {actual_text(model, mean, target)}."
        )

    notable = []
    if is_nearly_perfect(model, result.n_rows) and not model.is_small:
        notable.append(
            f"{name} is so near perfect that it has probably seen these rows before, or an input gives {target} away."
        )
    for segment in worse_segments(model)[:1]:
        metric, own, others = against_others(segment)
        if metric == "auc":
            detail = (
                f"it ranks {percent(own)} of pairs of cases in the right order, against {percent(others)} elsewhere"
            )
        elif metric == "rmse" and others > 0:
            detail = f"its errors are {number(own / others, 2)} times as large as elsewhere"
        else:
            detail = "its errors are larger than elsewhere"
        notable.append(f"{name} does clearly worse {where(segment, result)}: {detail}.")
    for segment in far_off_segments(model)[:1]:
        if _is_large_miss(model, segment):
            notable.append(f"{name} {bias_text(model, segment, result)}.")
    return [
        *(Headline(Concern.SERIOUS, text) for text in serious),
        *(Headline(Concern.NOTABLE, text) for text in notable),
    ]


def _is_large_miss(model: ModelPerformance, segment: Segment) -> bool:
    predicted, actual = segment_means(segment)
    # A class's share is as far off as that of the other classes, which may be the rarer.
    size = abs(actual) if model.scale == "response" else min(actual, 1 - actual)
    return abs(predicted - actual) >= LARGE_MISS * size


def _quality(model: ModelPerformance, result: PerformanceResult) -> Headline | None:
    """None if it is useless, since that is said as a problem, or if the result was stored without a baseline."""
    if not model.baseline or _is_useless(model):
        return None
    name = _name(model, result)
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
