"""A slice's conditions, in words and as a `where` filter."""

from collections.abc import Sequence
from typing import Any

from explain.methods.weak_spots.result import SliceCondition
from explain.values import Cell
from explain.wording import joined, typed

MAX_NAMED_LEVELS = 6


def slice_text(conditions: Sequence[SliceCondition]) -> str:
    """Such as `age is at most 25 and region is North or East`."""
    texts = [f"{condition.feature} is {_values_text(condition)}" for condition in conditions]
    if len(texts) < 3:
        return " and ".join(texts)
    return f"{', '.join(texts[:-1])}, and {texts[-1]}"


def where_filter(conditions: Sequence[SliceCondition]) -> dict[str, Any] | None:
    """None if a condition joins a range to missing values, which `where` cannot say."""
    where: dict[str, Any] = {}
    for condition in conditions:
        bounds = condition.model_dump(include={"min", "max"}, exclude_none=True)
        if bounds and condition.missing:
            return None
        if condition.levels:
            where[condition.feature] = [*condition.levels, None] if condition.missing else condition.levels
        else:
            where[condition.feature] = bounds or None
    return where


def _values_text(condition: SliceCondition) -> str:
    if condition.any_value:
        return "not missing"
    if condition.other_levels:
        text = f"not {_any_of(condition.other_levels)}"
    elif condition.levels:
        text = _any_of(condition.levels)
    elif condition.min is None and condition.max is None:
        return "missing"
    else:
        text = _range_text(condition)
    return f"{text} (or missing)" if condition.missing else text


def _any_of(levels: Sequence[Cell]) -> str:
    return joined(map(typed, levels), MAX_NAMED_LEVELS, "or")


def _range_text(condition: SliceCondition) -> str:
    is_date = condition.type in ("date", "period")
    low = typed(condition.min)
    high = typed(condition.max)
    if is_date:
        low = low.removesuffix("T00:00:00").replace("T", " ")
        high = high.replace("T", " ")
    if condition.max is None:
        return f"on or after {low}" if is_date else f"at least {low}"
    if condition.min is None:
        return f"on or before {high}" if is_date else f"at most {high}"
    return low if low == high else f"from {low} to {high}"
