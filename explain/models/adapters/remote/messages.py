"""What both protocols send and receive, before it is put in either's form."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from explain.errors import PredictionFailed
from explain.values import Cell

Row = Sequence[Cell]
# A value for each row, or several.
Output = pd.Series | pd.DataFrame


class Answer(NamedTuple):
    outputs: dict[str, Output]
    """By name."""
    version: str | None = None
    """The model's, if its server tells it."""


def json_rows(frame: pd.DataFrame) -> list[Row]:
    """Numbers keep every digit, a missing value is None, and dates and durations are ISO 8601 text."""
    return list(zip(*(_cells(column) for _, column in frame.items()), strict=True))


def _cells(column: pd.Series) -> list[Any]:
    if column.dtype.kind == "f" and np.isinf(column).any():
        raise PredictionFailed(f"JSON cannot hold the infinite values of {column.name!r}. Replace or drop them.")
    if column.dtype.kind in "biuf":
        cells: list[Any] = column.to_numpy(object, na_value=None).tolist()  # type: ignore[call-overload]
        return cells
    codes, distinct = pd.factorize(column)
    levels = [*map(_cell, distinct.tolist()), None]  # A missing value's code is -1.
    return [levels[code] for code in codes.tolist()]


def _cell(value: object) -> Cell:
    if isinstance(value, datetime):
        return value.isoformat(timespec="microseconds")  # pandas parses a column only if all have one format.
    if isinstance(value, pd.Timedelta):
        return value.isoformat()
    plain = value.item() if isinstance(value, np.generic) else value
    return plain if isinstance(plain, bool | int | float) else str(plain)


def as_output(name: str, values: list[Any]) -> Output:
    """From an item for each row: a value, a list of values, or an object of them."""
    if not isinstance(values, list):
        raise TypeError("An output must be a list.")
    if not isinstance(values[0], list | dict):
        return pd.Series(values, name=name)
    table = pd.DataFrame(values)
    return table.iloc[:, 0].rename(name) if table.shape[1] == 1 else table
