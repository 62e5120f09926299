"""The sentences of a `FairnessResult`. They report differences, and never say whether one is fair."""

from collections.abc import Sequence

from explain.methods.fairness.comparisons import (
    ERROR_METRICS,
    PREDICTION_METRICS,
    Comparison,
    clear_differences,
    comparisons,
    groupings_of,
    prediction_differences,
)
from explain.methods.fairness.names import Names, group_name
from explain.methods.fairness.result import OFFSET_TERM, OTHER_FEATURES, FairnessGroup, FairnessResult, ModelFairness
from explain.plotting.headlines import Concern, Headline
from explain.stats.intervals import Z_95
from explain.wording import capitalized, counted, joined, number

# A feature is named if it carries this share of a gap.
MIN_SHARE = 0.1
MAX_CARRIERS = 3
# Of one column's groups, so many get sentences of their own.
MAX_TOLD_GROUPS = 3


def findings(result: FairnessResult) -> list[str]:
    sentences = []
    for model in result.models:
        names = Names(result, model)
        for groups in groupings_of(model):
            sentences += _of_grouping(names, groups)
    return sentences


def headlines(result: FairnessResult) -> list[Headline]:
    """The largest clear difference in predictions, and in errors. A single column's goes before an intersection's."""
    groupings = [(model, groups) for model in result.models for groups in groupings_of(model)]
    in_predictions = [each for model, groups in groupings for each in prediction_differences(model, groups)]
    in_errors = [each for model, groups in groupings for each in clear_differences(model, groups, ERROR_METRICS)]
    found = []
    for clear, tell in ((in_predictions, _prediction_headline), (in_errors, _error_text)):
        if clear:
            first = min(clear, key=lambda each: (len(each.group.levels), -each.least_size))
            subject = first.model.name if len(result.models) > 1 else "The model"
            found.append(Headline(Concern.NOTABLE, f"{subject} {tell(Names(result, first.model), first)}."))
    return found or [_no_difference_headline(result, groupings)]


def carriers(group: FairnessGroup, sign: int = 1) -> list[tuple[str, float]]:
    """The features that carry most of the gap, beyond sampling error. With a sign of -1, those that offset it."""
    errors = group.standard_errors or {}
    direction = sign if group.gap > 0 else -sign
    least = MIN_SHARE * abs(group.gap)
    found = [
        (name, value)
        for name, value in group.contributions.items()
        if direction * value > max(least, Z_95 * errors.get(name, 0))
    ]
    return sorted(found, key=lambda item: -abs(item[1]))[:MAX_CARRIERS]


def _of_grouping(names: Names, groups: Sequence[FairnessGroup]) -> list[str]:
    model = names.model
    columns = joined(groups[0].levels)
    if len(groups) == 1:
        return [f"All rows are in one group of {columns}, so there is nothing to compare for {model.name}."]
    in_predictions = prediction_differences(model, groups)
    in_errors = clear_differences(model, groups, ERROR_METRICS)
    n_told = MAX_TOLD_GROUPS if len(groups[0].levels) == 1 else 1

    sentences = []
    for each in in_predictions[:n_told]:
        sentences.append(f"{model.name} {_prediction_text(names, each)}{_ratio_text(each)}.{_gap_text(names, each)}")
    if len(in_predictions) > n_told:
        more = counted(len(in_predictions) - n_told, "more group")
        sentences.append(f"The predictions of {model.name} differ clearly for {more} of {columns}.")
    if _has_proxies(model, in_predictions) and len(groups[0].levels) == 1:
        sentences.append(
            f"{model.name} does not use {columns}, so the features that carry these gaps may act as proxies for it."
        )
    if not in_predictions:
        sentences.append(_no_difference_text(model, groups, PREDICTION_METRICS, "predictions"))
    if in_errors:
        sentences.append(f"{model.name} {_error_text(names, in_errors[0])}.")
    elif comparisons(model, groups, ERROR_METRICS):
        sentences.append(_no_difference_text(model, groups, ERROR_METRICS, "errors"))
    return sentences


def _no_difference_text(
    model: ModelFairness, groups: Sequence[FairnessGroup], metrics: Sequence[str], what: str
) -> str:
    columns = joined(groups[0].levels)
    if any(each.may_be_material for each in comparisons(model, groups, metrics)):
        return (
            f"The {what} of {model.name} show no clear, large difference between the groups of {columns}, "
            "but the rows are too few to rule one out."
        )
    return f"The {what} of {model.name} differ little between the groups of {columns}."


def _no_difference_headline(
    result: FairnessResult, groupings: Sequence[tuple[ModelFairness, Sequence[FairnessGroup]]]
) -> Headline:
    columns = joined(result.by)
    metrics = (*PREDICTION_METRICS, *ERROR_METRICS)
    compared = [each for model, groups in groupings for each in comparisons(model, groups, metrics)]
    if not compared:
        return Headline(Concern.NEUTRAL, f"All rows are in one group of {columns}, so no groups could be compared.")
    whose = "the model's" if len(result.models) == 1 else "each model's"
    what = "predictions and errors" if result.provenance.target else "predictions"
    if any(each.may_be_material for each in compared):
        text = f"No clear, large difference by {columns} shows in {whose} {what}"
        return Headline(Concern.NEUTRAL, f"{text}, but the rows are too few to rule one out.")
    return Headline(Concern.REASSURING, f"{capitalized(whose)} {what} differ little by {columns}.")


def _against(names: Names, each: Comparison, metric: str) -> tuple[str, str]:
    own, theirs = names.values(metric, [each.group.metrics[metric], each.largest.metrics[metric]])
    return own, theirs


def _rows_of(group: FairnessGroup) -> str:
    return f"where {group_name(group, ' is ', ' and ')}" + (" (a small group)" if group.is_small else "")


def _prediction_text(names: Names, each: Comparison) -> str:
    """Words to follow the model's name."""
    own, theirs = _against(names, each, each.metric)
    if each.metric == "selection_rate":
        text = f"predicts {names.outcome} for {own} of the rows"
    else:
        text = f"gives an average {names.prediction} of {own}"
    text += f" {_rows_of(each.group)}, against {theirs} {_rows_of(each.largest)}"
    if each.group.metrics.get("mean_target") is None or each.largest.metrics["mean_target"] is None:
        return text
    own, theirs = _against(names, each, "mean_target")
    return f"{text} (the actual {'rates' if names.is_classifier else 'averages'} are {own} and {theirs})"


def _prediction_headline(names: Names, each: Comparison) -> str:
    text = _prediction_text(names, each)
    leading = carriers(each.group)[:2]
    # A selection rate can differ one way and the mean prediction the other.
    if not leading or each.group.gap * each.difference <= 0 or leading[0][0] == OTHER_FEATURES:
        return text
    is_most = sum(value for _, value in leading) / each.group.gap > 0.5
    through = joined(_term(name) for name, _ in leading)
    return f"{text}, and the difference comes {'mostly' if is_most else 'partly'} through {through}"


def _ratio_text(each: Comparison) -> str:
    interval = each.group.ratio_intervals.get(each.metric)
    if interval is None:
        return ""
    lower, upper = map(number, interval)
    return f". The ratio is {number(each.group.ratios[each.metric])} (95% interval {lower} to {upper})"


def _gap_text(names: Names, each: Comparison) -> str:
    """Sentences that start with a space, on the features that carry the group's gap."""

    def listed(terms: list[tuple[str, float]]) -> str:
        return joined(f"{_term(name)} ({number(value, signed=True)})" for name, value in terms)

    group = each.group
    gap = f"The gap of {number(group.gap, signed=True)} in the mean {names.explained}"
    leading = carriers(group)
    if not leading:
        return f" {gap} has no feature that clearly carries a tenth of it."
    text = f" {gap} is carried by {listed(leading)}"
    opposing = carriers(group, -1)
    return f"{text}, and narrowed by {listed(opposing)}." if opposing else f"{text}."


def _has_proxies(model: ModelFairness, clear: Sequence[Comparison]) -> bool:
    """Whether features carry a gap between groups that the model is not told of."""
    unknown = [each.group for each in clear if set(each.group.levels) <= set(model.unused_columns)]
    return any(name != OFFSET_TERM for group in unknown for name, _ in carriers(group))


def _term(name: str) -> str:
    return {OFFSET_TERM: "the offset", OTHER_FEATURES: "the other inputs"}.get(name, name)


def _error_text(names: Names, each: Comparison) -> str:
    """Words to follow the model's name."""
    own, theirs = _against(names, each, each.metric)
    outcome = names.outcome
    texts = {
        "true_positive_rate": f"finds {own} of the real cases of {outcome}",
        "false_positive_rate": f"mistakes {own} of the other cases for {outcome}",
        "precision": f"is right in {own} of its predictions of {outcome}",
        "mae": f"misses {names.target} by {own} on average",
    }
    if each.metric == "mean_error":
        own, theirs = (_bias(group.metrics[each.metric] or 0) for group in (each.group, each.largest))
        texts[each.metric] = f"predicts {names.target} {own} on average"
    return f"{texts[each.metric]} {_rows_of(each.group)}, against {theirs} {_rows_of(each.largest)}"


def _bias(mean_error: float) -> str:
    return f"{number(abs(mean_error))} too {'high' if mean_error > 0 else 'low'}"
