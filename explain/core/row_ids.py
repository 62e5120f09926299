"""The `id_column` role: each row's id, and the row of each id."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from explain.errors import InvalidRequest, listed
from explain.stats.grids import cells
from explain.tables.table import Table
from explain.values import Cell, Ints

INDEX_AS_ID = "index"
"""As `id_column` in the library, it stands for the frame's index, unless a column has that name."""


def id_key(id: Cell) -> str:
    """Ids are compared as text. So 7, 7.0 and "7" are one id, and "007" is another."""
    return str(int(id)) if isinstance(id, float) and id.is_integer() else str(id)


class RowIds:
    """Refuses a column that does not name each row once."""

    def __init__(self, table: Table, column: str) -> None:
        self._column = column
        self._ids = pd.Index(_as_written(table, column))
        self._keys: pd.Index | None = None
        if self._ids.hasnans:
            row = self._ids.isna().argmax()
            raise InvalidRequest(f"Row {row} has no id in {column!r}. Give every row one.", "id_column")
        if not self._ids.is_unique:
            repeated = cells(self._ids[self._ids.duplicated()].unique().array)
            message = f"Several rows have the id {listed(repeated, 5)} in {column!r}. Give each row its own."
            raise InvalidRequest(message, "id_column")

    def of_rows(self, rows: Ints) -> list[Cell]:
        return cells(self._ids.array.take(rows))

    def rows_of(self, ids: Sequence[Cell]) -> Ints:
        if self._keys is None:
            is_text = isinstance(self._ids.dtype, pd.StringDtype)
            self._keys = self._ids if is_text else pd.Index(map(id_key, cells(self._ids.array)))
        rows = self._keys.get_indexer(pd.Index(map(id_key, ids)))
        absent = [id for id, row in zip(ids, rows, strict=True) if row < 0]
        if absent:
            examples = listed(self.of_rows(np.arange(min(len(self._ids), 2))))
            message = f"No row has the id {listed(absent, 5)} in {self._column!r}, whose first ids are {examples}."
            raise InvalidRequest(message, "analysis.ids")
        return rows.astype(np.int64)


def _as_written(table: Table, column: str) -> pd.Series:
    """The file's own text, unless that is plain integers. As a number, `007` would lose its zeros."""
    typed = table.column(column)
    written = table.written(column)
    if written is None or (typed.dtype.kind == "i" and written.equals(typed.astype(written.dtype))):
        return typed
    stripped: pd.Series = written.str.strip()
    return stripped
