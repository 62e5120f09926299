"""The `id_column` role: each row's id, and the row of each id."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from explain.errors import InvalidRequest, listed
from explain.stats.grids import cells
from explain.tables.table import Table
from explain.values import Bools, Cell, Ints

INDEX_AS_ID = "index"
"""As `id_column` in the library, it stands for the frame's index, unless a column has that name."""


def id_key(id: Cell) -> str:
    """Ids are compared as text. So 7, 7.0 and "7" are one id, and "007" is another."""
    return str(int(id)) if isinstance(id, float) and id.is_integer() else str(id)


class RowIds:
    """Refuses a column that does not name each row once. Only the rows that are kept count."""

    def __init__(self, table: Table, column: str, is_kept: Bools | None = None) -> None:
        self._column = column
        self._all_ids = pd.Index(_as_written(table, column))
        self._rows = np.arange(table.info.n_rows) if is_kept is None else np.flatnonzero(is_kept)
        self._ids = self._all_ids if is_kept is None else self._all_ids[is_kept]
        self._keys: pd.Index | None = None
        if self._ids.hasnans:
            row = self._rows[self._ids.isna().argmax()]
            raise InvalidRequest(f"Row {row} has no id in {column!r}. Give every row one.", "id_column")
        if not self._ids.is_unique:
            repeated = cells(self._ids[self._ids.duplicated()].unique().array)
            message = f"Several rows have the id {listed(repeated, 5)} in {column!r}. Give each row its own."
            raise InvalidRequest(message, "id_column")

    def of_rows(self, rows: Ints) -> list[Cell]:
        return cells(self._all_ids.array.take(rows))

    def rows_of(self, ids: Sequence[Cell]) -> Ints:
        if self._keys is None:
            self._keys = _keys_of(self._ids)
        positions = self._keys.get_indexer(pd.Index(map(id_key, ids)))
        absent = [id for id, position in zip(ids, positions, strict=True) if position < 0]
        if absent:
            raise InvalidRequest(self._why_absent(absent), "analysis.ids")
        return self._rows[positions]

    def _why_absent(self, ids: list[Cell]) -> str:
        all_keys = set(_keys_of(self._all_ids)) if len(self._ids) < len(self._all_ids) else set()
        dropped = [id for id in ids if id_key(id) in all_keys]
        if dropped:
            return f"ids names {listed(dropped, 5)}, which where leaves out. Name cases that it keeps, or loosen it."
        examples = listed(self.of_rows(self._rows[:2]))
        return f"No row has the id {listed(ids, 5)} in {self._column!r}, whose first ids are {examples}."


def _keys_of(ids: pd.Index) -> pd.Index:
    return ids if isinstance(ids.dtype, pd.StringDtype) else pd.Index(map(id_key, cells(ids.array)))


def _as_written(table: Table, column: str) -> pd.Series:
    """The file's own text, unless that is plain integers. As a number, `007` would lose its zeros."""
    typed = table.column(column)
    written = table.written(column)
    if written is None or (typed.dtype.kind == "i" and written.equals(typed.astype(written.dtype))):
        return typed
    stripped: pd.Series = written.str.strip()
    return stripped
