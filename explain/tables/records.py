"""Columns from plain Python values, as JSON and workbooks hold them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from explain.errors import UnreadableTable
from explain.tables.cells import Style, as_text, from_cells
from explain.tables.column import Column, from_series


def keys_of(records: Sequence[Mapping[str, Any]]) -> list[str]:
    """Every key, in order of appearance."""
    keys: dict[str, Any] = {}
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise UnreadableTable(f"Record {number:,} is not an object. Give each row as {{column: value, ...}}.")
        keys.update(record)
    return list(keys)


def from_values(values: Sequence[Any], style: Style) -> Column:
    """Text stays text, but for dates, which JSON has no other way to write, and gaps spelled out among numbers."""
    kinds = set(map(type, values)) - {type(None)}
    if not kinds & {str, list, dict}:
        return from_series(pd.Series(values, dtype=object))
    cells = pa.chunked_array([[_spell(value) for value in values]], pa.large_string())
    column = from_cells(cells, style)
    is_quoted = all(isinstance(value, str | list | dict) or _spell(value) is None for value in values)
    if is_quoted and not pa.types.is_timestamp(column.values.type):
        return as_text(cells, style.missing or [])
    return column


def _spell(value: Any) -> str | None:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if pd.isna(value) is True else str(value)
