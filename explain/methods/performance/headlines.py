"""How good the best model is, and what is wrong with each, for a reader who knows no statistics."""

from collections.abc import Sequence

from explain.methods.performance.judging import (
    MIN_ROWS_TO_SUSPECT,
    actual_text,
    common_metrics,
    is_surely_ahead,
    mean_text,
    mean_to_report,
    merit,
)
from explain.methods.performance.quality import fault_of, name_of, quality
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
from explain.wording import number, percent

# A segment's bias is news for a reviewer from this share of its mean target. The findings have smaller ones too.
LARGE_MISS = 0.2
# A model is clearly worse than another from this much less AUC, or from these shares more RMSE or deviance.
WORSE_AUC = 0.02
WORSE_SHARE_OF_RMSE = 0.05
WORSE_SHARE_OF_DEVIANCE = 0.01


def headlines(result: PerformanceResult) -> list[Headline]:
    """Worst first. The one on the best model's quality is essential."""
    best = _best(result.models)
    found = [quality(best, result)]
    found += [fault_of(model, result) for model in result.models if model is not best]
    found += _behind_the_best(result)
    for model in result.models:
        found += _problems(model, result)
    return sorted((headline for headline in found if headline), key=lambda headline: -headline.concern)


def _best(models: Sequence[ModelPerformance]) -> ModelPerformance:
    metrics = common_metrics(models)
    if not metrics:
        return models[0]
    return max(models, key=lambda model: merit(model.metrics[metrics[0]], metrics[0]))


def _behind_the_best(result: PerformanceResult) -> list[Headline]:
    """Models with a fault are left out: it is no failing to trail one that has probably seen the rows."""
    sound = [model for model in result.models if not model.is_small and fault_of(model, result) is None]
    if len(sound) < 2 or not common_metrics(sound):
        return []
    metric = common_metrics(sound)[0]
    best = _best(sound)
    best_score = best.metrics[metric] or 0
    behind = []
    for model in sound:
        score = model.metrics[metric] or 0
        if _is_much_worse(metric, score, best_score) and is_surely_ahead(best, model, result.models[0], metric):
            detail = _shortfall(metric, score, best_score, f"for {best.name}")
            text = f"{name_of(model, result)} is clearly worse than {best.name}: {detail}."
            behind.append(Headline(Concern.NOTABLE, text))
    return behind


def _is_much_worse(metric: str, score: float, best_score: float) -> bool:
    shortfall = merit(best_score, metric) - merit(score, metric)
    if metric == "auc":
        return shortfall >= WORSE_AUC
    return shortfall >= best_score * (WORSE_SHARE_OF_DEVIANCE if metric.endswith("deviance") else WORSE_SHARE_OF_RMSE)


def _shortfall(metric: str, own: float, other: float, whose: str) -> str:
    """`whose` places the other score, as `elsewhere` does."""
    if metric == "auc":
        return f"it ranks {percent(own)} of pairs of cases in the right order, against {percent(other)} {whose}"
    if metric == "rmse" and other > 0:
        return f"its errors are {number(own / other, 2)} times as large as {whose}"
    return f"its errors are larger than {whose}"


def _problems(model: ModelPerformance, result: PerformanceResult) -> list[Headline]:
    name = name_of(model, result)
    problems = []
    mean = mean_to_report(model)
    if mean is not None and mean.is_far_off and result.n_rows >= MIN_ROWS_TO_SUSPECT:
        predicted = mean_text(model, mean.prediction)
        actual = actual_text(model, mean, result.provenance.target)
        text = f"{name} is far off on average: it predicts {predicted}, but {actual}."
        problems.append(Headline(Concern.SERIOUS, text, topic=f"mean of {model.name}"))
    for segment in worse_segments(model)[:1]:
        detail = _shortfall(*against_others(segment), "elsewhere")
        problems.append(Headline(Concern.NOTABLE, f"{name} does clearly worse {where(segment, result)}: {detail}."))
    for segment in far_off_segments(model)[:1]:
        if _is_large_miss(model, segment):
            problems.append(Headline(Concern.NOTABLE, f"{name} {bias_text(model, segment, result)}."))
    return problems


def _is_large_miss(model: ModelPerformance, segment: Segment) -> bool:
    predicted, actual = segment_means(segment)
    # A class's share is as far off as that of the other classes, which may be the rarer.
    size = abs(actual) if model.scale == "response" else min(actual, 1 - actual)
    return abs(predicted - actual) >= LARGE_MISS * size
