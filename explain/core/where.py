"""The `where` role as a request gives it, and in words. A row is kept if it meets the condition on every column."""

import math
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, ConfigDict, Field, with_config
from typing_extensions import TypedDict

from explain.core.given_cells import as_cell
from explain.core.references import ColumnKey
from explain.errors import InvalidRequest, listed
from explain.models.binding.matching import matching_column
from explain.tables.frames import as_pandas
from explain.times import is_time
from explain.values import Cell
from explain.wording import joined, typed

MAX_VALUES = 100_000
EXAMPLE = '{"region": ["North", "East"], "age": {"min": 18, "max": 25}, "phone": null}'


@with_config(ConfigDict(extra="forbid", use_attribute_docstrings=True))
class Bounds(TypedDict, total=False):
    """A range of numbers, dates or durations, with both ends included. A missing value lies in no range."""

    min: Cell
    """The lowest value to keep."""
    max: Cell
    """The highest value to keep. A date stands for its whole day."""


def _as_value(given: Any) -> Cell:
    if isinstance(given, datetime | np.datetime64) and not pd.isna(given):
        return pd.Timestamp(given).isoformat()  # Even at midnight, since a date alone stands for its whole day.
    value = as_cell(given)
    if isinstance(value, float) and math.isinf(value):
        raise ValueError("A value must be finite. For a range with an open end, leave out min or max.")
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise ValueError(f"Give a value, a list of values, or an object with min and max, as in {EXAMPLE}.")


def _as_bounds(given: Mapping[Any, Any]) -> dict[str, Cell]:
    unknown = [key for key in given if key not in ("min", "max")]
    if unknown:
        raise ValueError(f"A range has min, max or both, and no {listed(unknown)}.")
    bounds = {end: _as_value(value) for end, value in given.items() if value is not None}
    if not bounds or None in bounds.values():
        raise ValueError("A range needs a value for min, max or both.")
    return bounds


def _as_condition(given: Any) -> Any:
    """Each fault is reported here, since pydantic would report it once for every member of the union."""
    given = as_pandas(given)
    if isinstance(given, Mapping):
        return _as_bounds(given)
    if not pd.api.types.is_list_like(given):
        return _as_value(given)
    values = [_as_value(value) for value in given]
    if not 0 < len(values) <= MAX_VALUES:
        raise ValueError(f"A list must have 1 to {MAX_VALUES:,} values, and this has {len(values):,}.")
    return sorted(values, key=str) if isinstance(given, set | frozenset) else values


def _as_conditions(given: Any) -> Any:
    if given is not None and not isinstance(given, Mapping):
        raise ValueError(f"Give a condition for each column, as in {EXAMPLE}.")
    return given or None


Condition = Cell | Annotated[list[Cell], Field(min_length=1)] | Bounds
Where = dict[str, Condition]
GivenWhere = Annotated[
    dict[ColumnKey, Annotated[Condition, BeforeValidator(_as_condition)]] | None, BeforeValidator(_as_conditions)
]


def matched_where(where: Where | None, columns: list[str]) -> Where | None:
    """The conditions under the table's own spelling of each column."""
    if where is None:
        return None
    matched: Where = {}
    for name, condition in where.items():
        column = matching_column(name, columns, "where")
        if column in matched:
            raise InvalidRequest(f"where names the column {column!r} twice. Name it once.", "where")
        matched[column] = condition
    return matched


def values_of(condition: Cell | list[Cell]) -> list[Cell]:
    """A lone value counts as a list of one."""
    return condition if isinstance(condition, list) else [condition]


def where_text(where: Where, labels: Mapping[str, str] | None = None) -> str:
    """The conditions in words. `labels` gives readable names for any of the columns.

    >>> where_text({"region": ["North", "East"], "age": {"min": 18, "max": 25}})
    'region is North or East, and age is 18 to 25'
    """
    labels = labels or {}
    clauses = [f"{labels.get(column, column)} is {_condition_text(condition)}" for column, condition in where.items()]
    if len(clauses) > 1:
        clauses[-1] = f"and {clauses[-1]}"
    has_commas = any(", " in clause for clause in clauses)
    return ("; " if has_commas else ", ").join(clauses)


def _condition_text(condition: Condition) -> str:
    if not isinstance(condition, dict):
        return joined(dict.fromkeys(map(_value_text, values_of(condition))), conjunction="or")
    if "min" in condition and "max" in condition:
        return f"{_value_text(condition['min'])} to {_value_text(condition['max'])}"
    if "min" in condition:
        lowest = _value_text(condition["min"])
        return f"{lowest} or later" if _is_date(condition["min"]) else f"at least {lowest}"
    highest = _value_text(condition["max"])
    return f"{highest} or earlier" if _is_date(condition["max"]) else f"at most {highest}"


def _is_date(value: Cell) -> bool:
    return isinstance(value, str) and value[:4].isdecimal() and " day" not in value and is_time(value)


def _value_text(value: Cell) -> str:
    if _is_date(value):
        return str(value).removesuffix("T00:00:00").replace("T", " ")
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value).replace("-", "−")  # It may be a code, and commas would blur a list.
    return typed(value)
