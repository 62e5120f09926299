"""The one table type: what a file or a DataFrame becomes, and how it is kept on disk."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from explain.errors import InvalidRequest, UnreadableTable, listed, suggestion
from explain.tables.cells import Style
from explain.tables.column import PARTS, Column, from_series
from explain.tables.info import ColumnInfo, TableInfo
from explain.tables.records import from_values, keys_of


class Table:
    """Named columns of one length. It never changes, so threads may share it."""

    def __init__(self, info: TableInfo, columns: Callable[[int], Column]) -> None:
        self._info = info
        self._columns = columns
        self._positions = {name: position for position, name in enumerate(info.names)}

    @classmethod
    def build(cls, names: Sequence[str], make: Callable[[int], Column]) -> Self:
        """Calls `make` with each column's position, on as many threads as Arrow may use."""
        check_names(names)

        def prepare(position: int) -> tuple[Column, ColumnInfo, bytes]:
            try:
                column = make(position)
            except UnicodeError:
                raise UnreadableTable(f"Column {names[position]!r} holds text that is not valid Unicode.") from None
            return column, column.describe(names[position]), column.digest()

        with ThreadPoolExecutor(pa.cpu_count()) as threads:
            columns, infos, digests = zip(*threads.map(prepare, range(len(names))), strict=True)
        if not len(columns[0]):
            raise UnreadableTable(f"The table has the columns {listed(names)}, but no rows.")
        digest = hashlib.sha256(json.dumps(list(names)).encode() + b"".join(digests)).hexdigest()
        return cls(TableInfo(n_rows=len(columns[0]), columns=list(infos), hash=digest), columns.__getitem__)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """Copies the columns, with their names as text. The index is left out."""
        series = [column.reset_index(drop=True) for _, column in frame.items()]
        return cls.build([str(name) for name in frame.columns], lambda position: from_series(series[position]))

    @classmethod
    def from_records(cls, records: Sequence[Mapping[str, Any]]) -> Self:
        """One mapping a row. A key that a row lacks is missing there."""
        keys = keys_of(records)
        return cls.build(
            [str(key) for key in keys],
            lambda position: from_values([record.get(keys[position]) for record in records], Style()),
        )

    @classmethod
    def open(cls, path: Path | str) -> Self:
        """Maps a file that `save` wrote. A column's pages are read when it is asked for."""
        with pa.memory_map(str(path)) as source:
            batch = pa.ipc.open_file(source).get_batch(0)
        metadata = batch.schema.metadata
        dtypes, fields = json.loads(metadata[b"dtypes"]), set(batch.schema.names)

        def column(position: int) -> Column:
            parts = {part: batch[key].values for part in PARTS if (key := f"{position}.{part}") in fields}
            return Column(**parts, dtype=dtypes[position])

        return cls(TableInfo.model_validate_json(metadata[b"info"]), column)

    def save(self, path: Path | str) -> None:
        """Writes an Arrow file of one row, in which each part of each column is a list: parts differ in length."""
        columns = [self._columns(position) for position in self._positions.values()]
        lists = {
            f"{position}.{name}": pa.LargeListArray.from_arrays([0, len(part)], part)
            for position, column in enumerate(columns)
            for name, part in column.parts.items()
        }
        metadata = {"info": self.info.model_dump_json(), "dtypes": json.dumps([column.dtype for column in columns])}
        batch = pa.record_batch(lists, metadata=metadata)
        with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_file(sink, batch.schema) as writer:
            writer.write_batch(batch)

    @property
    def info(self) -> TableInfo:
        return self._info

    def column(self, name: str) -> pd.Series:
        """The values, typed from the contents alone."""
        return self._find(name).series().rename(name)

    def written(self, name: str) -> pd.Series | None:
        """The text as the file had it, with empty cells missing.

        None if the source was typed, or if this is a long column of fractions that hardly repeat.
        """
        written = self._find(name).written()
        return None if written is None else written.rename(name)

    def __repr__(self) -> str:
        return f"<Table of {self.info.n_rows:,} rows: {listed(self._positions)}>"

    def _find(self, name: str) -> Column:
        if name not in self._positions:
            raise InvalidRequest(f"The table has no column {name!r}. {suggestion(name, self._positions)}")
        return self._columns(self._positions[name])


def check_names(names: Sequence[str]) -> None:
    if not names:
        raise UnreadableTable("The table is empty: it has no columns.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UnreadableTable(f"More than one column is named {listed(repeated)}. Give each column its own name.")
    try:
        "".join(names).encode()
    except UnicodeError:
        raise UnreadableTable("A column's name is not valid Unicode.") from None
