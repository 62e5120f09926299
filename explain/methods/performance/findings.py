"""The sentences of a `PerformanceResult`: which model leads, and what a validator would ask of each."""

from collections.abc import Sequence

from explain.methods.performance.judging import (
    actual_text,
    beats_constant,
    common_metrics,
    gains,
    is_ahead,
    is_nearly_perfect,
    mean_text,
    mean_to_report,
    merit,
    metric_text,
    ranks_backwards,
    rounding,
    scale_free_metric,
)
from explain.methods.performance.result import ModelPerformance, PerformanceResult
from explain.methods.performance.segment_findings import segment_findings
from explain.plotting.scores import format_difference, format_interval, format_metric, metric_name
from explain.wording import capitalized, joined

N_METRICS_IN_FINDING = 2


def findings(result: PerformanceResult) -> list[str]:
    models = result.models
    target = result.provenance.target
    if len(models) > 1 and common_metrics(models):
        sentences = _ranking(models, target)
    else:
        sentences = [f"{_summary(model, common_metrics([model]), target)}." for model in models]
    if len(models) == 1:
        sentences += _interval(models[0])
    for model in models[1:]:
        sentences += _against_first(model, models[0])
    for model in models:
        sentences += _against_constant(model, result)
    sentences += _means(result)
    sentences += _nearly_perfect(result)
    for model in models:
        sentences += _decisions(model, result)
    sentences += segment_findings(result)
    return list(dict.fromkeys(sentences))


def _summary(model: ModelPerformance, metrics: list[str], target: str | None) -> str:
    texts = [metric_text(model, metric) for metric in metrics[:N_METRICS_IN_FINDING]]
    return f"{model.name} predicts {target} with {joined(texts)}"


def _ranking(models: Sequence[ModelPerformance], target: str | None) -> list[str]:
    """Which model is best by the first metric, and whether another metric prefers another model."""
    metrics = common_metrics(models)
    first, *other_metrics = metrics
    best, *others = sorted(models, key=lambda model: -merit(model.metrics[first], first))
    behind = [model for model in others if is_ahead(best, first, model.metrics[first])]
    level = others[: len(others) - len(behind)]
    clauses = [_summary(best, metrics, target)]
    for relation, group in (("level with", level), ("ahead of", behind)):
        if group:
            clauses.append(f"{relation} {joined(f'{model.name} ({metric_text(model, first)})' for model in group)}")
    finding = f"{', '.join(clauses)}."

    # A model that a constant matches has no lead worth naming.
    useful = [model for model in others if beats_constant(model, first)]
    for metric in other_metrics:
        for rival in sorted(useful, key=lambda model: -merit(model.metrics[metric], metric)):
            if is_ahead(rival, metric, best.metrics[metric]):
                return [finding, f"But {rival.name} leads with {metric_text(rival, metric)}."]
    return [finding]


def _against_constant(model: ModelPerformance, result: PerformanceResult) -> list[str]:
    """The constant's scores, and whether the model fails to beat them."""
    metrics = (common_metrics(result.models) or common_metrics([model]))[:N_METRICS_IN_FINDING]
    if not model.baseline:
        return []
    constant = model.model_copy(update={"metrics": model.baseline})
    # R² is measured from the constant, so that says nothing new.
    scores = joined(metric_text(constant, metric) for metric in metrics if metric != "r2")
    subject = "A constant prediction" if result.provenance.offset is None else "A constant, with the offset,"
    sentences = [f"{subject} has {scores}."]

    def beside_constant(metric: str) -> str:
        return f"{metric_text(model, metric)} against {format_metric(metric, model.baseline[metric])}"

    own = common_metrics([model])[0]
    if ranks_backwards(model):
        backwards = f"{model.name} ranks rows backwards: {metric_text(model, 'auc')}, where chance gives 0.5."
        return [*sentences, f"{backwards} Check whether the target was coded the other way round in training."]
    if not beats_constant(model, own):
        if is_ahead(model, own, model.baseline[own]):
            return [
                *sentences,
                f"{model.name} may be no better than a constant: {beside_constant(own)} is within sampling noise.",
            ]
        return [*sentences, f"{model.name} is no better than a constant: {beside_constant(own)}."]
    brier = model.metrics.get("brier")
    if own == "auc" and brier is not None and brier >= (model.baseline["brier"] or 0):
        sentences.append(
            f"{model.name} ranks rows better than a constant, but its probabilities are no better: "
            f"{beside_constant('brier')}."
        )
    return sentences


def _means(result: PerformanceResult) -> list[str]:
    """One sentence for the models that are about right on average, and one for each that is far off."""
    by_subject: dict[str, list[str]] = {}
    far_off = []
    for model in result.models:
        mean = mean_to_report(model)
        if mean is None:
            continue
        predicted = mean_text(model, mean.prediction)
        actual = actual_text(model, mean, result.provenance.target)
        if mean.is_far_off:
            causes = _likely_causes(model, result)
            far_off.append(f"{model.name} is far off on average: it predicts {predicted}, but {actual}. {causes}")
        else:
            by_subject.setdefault(actual, []).append(f"{model.name} predicts {predicted}")
    near = [f"{capitalized(actual)}; on average, {joined(clauses)}." for actual, clauses in by_subject.items()]
    return far_off + near


def _likely_causes(model: ModelPerformance, result: PerformanceResult) -> str:
    causes = []
    if result.provenance.offset is not None:
        causes.append("an offset that differs from training, such as exposure where its logarithm was meant")
    if model.scale == "probability":
        causes.append("class weights or resampling in training")
    elif model.deviance_power is None:
        causes += ["a target in other units", "a loss that does not aim at the mean"]
    elif result.provenance.offset is None:
        causes += ["a forgotten offset, such as the logarithm of exposure", "a target of counts for a model of rates"]
    return f"Likely causes: {'; '.join(causes)}; or rows unlike those of training."


def _nearly_perfect(result: PerformanceResult) -> list[str]:
    return [
        f"{model.name} is so near perfect ({metric_text(model, scale_free_metric(model))}) that these were probably "
        "its training rows, or a feature gives the target away. Score it on rows that it has not seen."
        for model in result.models
        if is_nearly_perfect(model, result.n_rows)
    ]


def _interval(model: ModelPerformance) -> list[str]:
    """How far its first score can be trusted."""
    metric = common_metrics([model])[0]
    interval = model.intervals.get(metric)
    if interval is None:
        return []
    sentence = f"The 95% interval of its {metric_name(metric)} is {format_interval(metric, interval)}"
    return [f"{sentence}, but with so few rows even that is rough." if model.is_small else f"{sentence}."]


def _against_first(model: ModelPerformance, first: ModelPerformance) -> list[str]:
    """Whether it differs from the first model by more than sampling noise."""
    metric = next(iter(common_metrics([first, model])), "")
    paired = model.versus_first.get(metric)
    if paired is None or paired.interval is None:
        return []
    if max(map(abs, paired.interval)) <= rounding(model, metric):
        return []  # The ranking has said that they are level.
    least_gain, greatest_gain = gains(paired, metric)
    if least_gain > rounding(model, metric):
        verdict = f"{model.name} is better than {first.name} beyond sampling noise"
    elif greatest_gain < -rounding(model, metric):
        verdict = f"{model.name} is worse than {first.name} beyond sampling noise"
    else:
        verdict = f"These rows cannot tell {model.name} from {first.name}"
    difference = format_difference(metric, paired.difference)
    interval = format_interval(metric, paired.interval, of_difference=True)
    return [f"{verdict}: its {metric_name(metric)} differs by {difference} (95% interval {interval})."]


def _decisions(model: ModelPerformance, result: PerformanceResult) -> list[str]:
    """Recall and precision, in words."""
    recall = model.metrics.get("recall")
    if recall is None:
        return []
    rule = "By its own labels" if result.threshold is None else f"At a threshold of {result.threshold:g}"
    precision = model.metrics["precision"]
    if precision is None:
        return [f"{rule}, {model.name} puts no row in class {model.positive_class}, so it has no precision."]
    return [
        f"{rule}, {model.name} finds {recall:.1%} of the rows where {result.provenance.target} is "
        f"{model.positive_class} (recall), and is right about {precision:.1%} of those that it picks (precision)."
    ]
