"""A goal and its changes in words, such as `Approved if Amount were 900, not 1,200`."""

from collections.abc import Sequence

from explain.methods.counterfactual.options import Goal
from explain.methods.counterfactual.result import Change
from explain.plotting.selection import quantity
from explain.wording import apart, capitalized, chance, counted, number, typed

# A label that means nothing without the name of its column.
_BARE_LABELS = {"true", "false", "yes", "no", "y", "n"}
OWN_FIGURES = 6


def goal_text(goal: Goal, scale: str, target: str | None) -> str:
    """Such as `Approved`, `default = 0` or `predicted rent at least 1,000`."""
    label = goal.output or ""
    if goal.is_class:
        if label[:1].isalpha() and label.lower() not in _BARE_LABELS:
            return label
        return f"{target} = {label}" if target else f"class {label}"

    def amount(bound: float) -> str:
        return f"{typed(100 * bound, 12)}%" if _is_probability(goal, scale) else typed(bound)

    bounds = [
        f"{words} {amount(bound)}"
        for words, bound in [("at least", goal.min), ("at most", goal.max)]
        if bound is not None
    ]
    return f"{quantity(label, scale, target)} {' and '.join(bounds)}"


def alternative_text(goal: Goal, scale: str, target: str | None, changes: Sequence[Change]) -> str:
    conditions = [f"{each.feature} were {typed(each.new_value)}, not {own_value(each)}" for each in changes]
    return f"{capitalized(goal_text(goal, scale, target))} if {', and '.join(conditions)}"


def from_to(old: float, new: float, goal: Goal, scale: str) -> str:
    """Such as `from 6.2% to 63%`. It has more figures where the old value would seem to meet the goal."""
    is_probability = _is_probability(goal, scale)
    as_text = chance if is_probability else number
    alike = [other for other in (goal.min, goal.max, new) if other is not None and as_text(other) == as_text(old)]
    if not alike:
        return f"from {as_text(old)} to {as_text(new)}"
    factor, unit = (100, "%") if is_probability else (1, "")
    gap = min(abs(other - old) for other in alike)
    old_text, new_text = apart([factor * old, factor * new], factor * gap, figures=1)
    return f"from {old_text}{unit} to {new_text}{unit}"


def _is_probability(goal: Goal, scale: str) -> bool:
    return scale == "probability" and goal.output != "expected_rank"


def own_value(change: Change) -> str:
    """Rounded, unless it would then read like the new value."""
    rounded = typed(change.value, OWN_FIGURES)
    return typed(change.value) if rounded == typed(change.new_value) else rounded


def within(max_changes: int) -> str:
    return "change to one feature" if max_changes == 1 else f"change to at most {counted(max_changes, 'feature')}"
