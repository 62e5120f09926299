"""`Table`, which every file and DataFrame is read into."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

import pandas as pd
import pyarrow as pa

from explain.errors import InvalidRequest, UnreadableTable, listed, suggestion
from explain.tables.cells import CellFormat
from explain.tables.checked_file import CheckedFile
from explain.tables.column import Column, table_hash
from explain.tables.frames import column_name
from explain.tables.info import ColumnInfo, TableInfo
from explain.tables.records import column_from_records, record_keys
from explain.tables.saved import SavedTable, save_table
from explain.tables.series import from_series
from explain.values import Ints


class Table:
    """Named columns of equal length. A table never changes, so threads may share it."""

    def __init__(self, info: TableInfo, column_at: Callable[[int], Column], file: CheckedFile | None = None) -> None:
        self._file = file
        self._info = info
        self._column_at = column_at
        self._positions = {name: position for position, name in enumerate(info.names)}

    @classmethod
    def build(cls, names: Sequence[str], make_column: Callable[[int], Column]) -> Self:
        """Call `make_column` with each column's position, on as many threads as Arrow may use."""
        check_names(names)

        def prepare(position: int) -> tuple[Column, ColumnInfo, bytes]:
            try:
                column = make_column(position)
            except UnicodeError:
                raise UnreadableTable(f"Column {names[position]!r} holds text that is not valid Unicode.") from None
            return column, column.describe(names[position]), column.digest()

        with ThreadPoolExecutor(pa.cpu_count()) as threads:
            columns, infos, digests = zip(*threads.map(prepare, range(len(names))), strict=True)
        n_rows = len(columns[0])
        if n_rows == 0:
            raise UnreadableTable(f"The table has the columns {listed(names)}, but no rows.")
        return cls(TableInfo(n_rows=n_rows, columns=list(infos), hash=table_hash(names, digests)), columns.__getitem__)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """Copy a DataFrame's columns. Their names become text, and the index is left out."""
        names = [column_name(label) for label in frame.columns]
        series = [column.reset_index(drop=True) for _, column in frame.items()]
        return cls.build(names, lambda position: from_series(series[position]))

    @classmethod
    def from_records(cls, records: Sequence[Mapping[str, object]]) -> Self:
        """Make a row of each mapping. A key that a row lacks is a missing value."""
        keys = record_keys(records)
        names = [str(key) for key in keys]
        return cls.build(names, lambda position: column_from_records(records, keys[position], CellFormat()))

    @classmethod
    def open(cls, path: Path | str) -> Self:
        """Check and open a file that `save` wrote. A column takes memory only while it is used."""
        saved = SavedTable(Path(path))
        return cls(saved.info, saved.column_at, saved.file)

    def save(self, path: Path | str) -> None:
        save_table(Path(path), self.info, [self._column_at(position) for position in self._positions.values()])

    @property
    def info(self) -> TableInfo:
        """The number of rows, and each column's name, type and count of missing values."""
        return self._info

    def info_of_rows(self, rows: Ints) -> TableInfo:
        """`info` for the rows at these positions. The hash stays the whole table's."""
        positions = pa.array(rows)
        columns = [self._find(name).describe_rows(name, positions) for name in self._positions]
        return TableInfo(n_rows=len(rows), columns=columns, hash=self._info.hash)

    @property
    def is_damaged(self) -> bool:
        """Whether reading a column has failed because the table's file changed after it was opened."""
        return self._file is not None and self._file.has_changed

    def column(self, name: str) -> pd.Series:
        """A column's values. Their type comes from the contents alone, not from any model."""
        return self._find(name).series().rename(name)

    def written(self, name: str) -> pd.Series | None:
        """A column's text as the file had it. Only empty cells are missing.

        It is None if the source had types of its own, and for a long column of fractions that hardly repeat.
        """
        written = self._find(name).written()
        return None if written is None else written.rename(name)

    def __repr__(self) -> str:
        return f"<Table of {self.info.n_rows:,} rows: {listed(self._positions)}>"

    def _find(self, name: str) -> Column:
        if name not in self._positions:
            raise InvalidRequest(f"The table has no column {name!r}. {suggestion(name, self._positions)}")
        return self._column_at(self._positions[name])


def check_names(names: Sequence[str]) -> None:
    """Refuse column names that are absent, repeated or not valid Unicode."""
    if not names:
        raise UnreadableTable("The table is empty: it has no columns.")
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise UnreadableTable(f"More than one column is named {listed(repeated)}. Give each column its own name.")
    try:
        "".join(names).encode()
    except UnicodeError:
        raise UnreadableTable("A column's name is not valid Unicode.") from None
