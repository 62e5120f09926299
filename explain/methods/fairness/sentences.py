"""The words for one difference between a group and the largest group."""

from explain.methods.fairness.comparisons import Comparison
from explain.methods.fairness.names import Names, group_name
from explain.methods.fairness.result import OFFSET_TERM, OTHER_FEATURES, FairnessGroup
from explain.stats.intervals import Z_95
from explain.wording import joined, number

# A feature is named if it carries this share of a gap.
MIN_SHARE = 0.1
MAX_CARRIERS = 3
# What sentences call offsets that are no exposures.
STARTING_VALUES = "the starting values that the table gives each row"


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


def _against(names: Names, each: Comparison, metric: str) -> tuple[str, str]:
    own, theirs = names.values(metric, [each.group.metrics[metric], each.largest.metrics[metric]])
    return own, theirs


def _rows_of(group: FairnessGroup) -> str:
    return f"where {group_name(group, ' is ', ' and ')}" + (" (a small group)" if group.is_small else "")


def prediction_text(names: Names, each: Comparison) -> str:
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


def offset_sentence(names: Names, each: Comparison, subject: str) -> str:
    """For a difference in predictions that the model's features do not make."""
    return (
        f"{subject} {prediction_text(names, each)}, but the difference comes mostly from {STARTING_VALUES}, "
        "and not from what the model adds to them."
    )


def prediction_headline(names: Names, each: Comparison) -> str:
    """Words to follow the model's name."""
    text = prediction_text(names, each)
    leading = carriers(each.group)[:2]
    # A selection rate can differ one way and the mean prediction the other.
    if not leading or each.group.gap * each.difference <= 0 or leading[0][0] == OTHER_FEATURES:
        return text
    is_most = sum(value for _, value in leading) / each.group.gap > 0.5
    through = joined(_term(name) for name, _ in leading)
    return f"{text}, and the difference comes {'mostly' if is_most else 'partly'} through {through}"


def ratio_text(each: Comparison) -> str:
    interval = each.group.ratio_intervals.get(each.metric)
    if interval is None:
        return ""
    lower, upper = map(number, interval)
    return f". The ratio is {number(each.group.ratios[each.metric])} (95% interval {lower} to {upper})"


def gap_text(names: Names, each: Comparison) -> str:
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


def _term(name: str) -> str:
    return {OFFSET_TERM: STARTING_VALUES, OTHER_FEATURES: "the other inputs"}.get(name, name)


def error_sentence(names: Names, each: Comparison, model_name: str | None) -> str:
    """Without a name, it speaks of "the model"."""
    subject = model_name or "the model"
    target = names.target
    output = names.model.output
    own, theirs = _against(names, each, each.metric)
    if each.metric == "mean_error":
        own, theirs = (_bias(group.metrics[each.metric] or 0) for group in (each.group, each.largest))
    openings = {
        "true_positive_rate": f"Of the cases where {target} is {output}, {subject} correctly predicts {output} for",
        "false_positive_rate": f"Of the cases where {target} is not {output}, {subject} wrongly predicts {output} for",
        "precision": f"Of the cases where {subject} predicts that {target} is {output}, it is right for",
        "mean_error": f"On average, {subject} predicts values of {target} that are",
        "mae": f"On average, {subject} predicts values of {target} that are off by",
    }
    return f"{openings[each.metric]} {own} {_rows_of(each.group)}, against {theirs} {_rows_of(each.largest)}."


def _bias(mean_error: float) -> str:
    return f"{number(abs(mean_error))} too {'high' if mean_error > 0 else 'low'}"
