"""The file in which a table is saved: an Arrow file, followed by its checksum.

A column's arrays differ in length, so the file has a single row, in which each array is one list.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from explain.tables.checked_file import CHECKSUM_BYTES, CheckedFile, DamagedTable, append_checksum
from explain.tables.column import ARRAY_NAMES, Column, table_hash
from explain.tables.info import TableInfo


def save_table(path: Path, info: TableInfo, columns: Sequence[Column]) -> None:
    lists = {}
    for position, column in enumerate(columns):
        for name, array in column.arrays.items():
            lists[_field_name(position, name)] = pa.LargeListArray.from_arrays([0, len(array)], array)
    metadata = {"info": info.model_dump_json(), "dtypes": json.dumps([column.dtype for column in columns])}
    batch = pa.record_batch(lists, metadata=metadata)
    with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_file(sink, batch.schema) as writer:
        writer.write_batch(batch)
    append_checksum(path)


@dataclass(frozen=True)
class _SavedArray:
    type: pa.DataType
    length: int
    null_count: int
    buffers: list[tuple[int, int] | None]
    """Where in the file each starts, and its size."""


class SavedTable:
    """An open file. It raises `DamagedTable` rather than give anything other than what was saved."""

    def __init__(self, path: Path) -> None:
        self.file = CheckedFile(path)
        has_checksum = self.file.ends_with_own_checksum
        try:
            metadata, self._arrays = _read_layout(path, CHECKSUM_BYTES if has_checksum else 0)
            self.info = TableInfo.model_validate_json(metadata[b"info"])
            self._dtypes = json.loads(metadata[b"dtypes"])
            is_intact = has_checksum or self._fits_own_description()
        except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, AttributeError):
            is_intact = False
        if not is_intact:
            raise DamagedTable

    def column_at(self, position: int) -> Column:
        arrays = {}
        for name in ARRAY_NAMES:
            saved = self._arrays.get(_field_name(position, name))
            if saved:
                buffers = [self.file.read(*span) if span else None for span in saved.buffers]
                arrays[name] = pa.Array.from_buffers(saved.type, saved.length, buffers, saved.null_count)
        return Column(**arrays, dtype=self._dtypes[position])

    def _fits_own_description(self) -> bool:
        """Release 0.1.0 wrote no checksum. Its files are checked by working out their `info` again, hash included."""
        digests = []
        for position, described in enumerate(self.info.columns):
            column = self.column_at(position)
            for array in column.arrays.values():
                array.validate(full=True)  # or a wrong offset could crash what follows
            if len(column) != self.info.n_rows or column.describe(described.name) != described:
                return False
            digests.append(column.digest())
        return table_hash(self.info.names, digests) == self.info.hash


def _read_layout(path: Path, trailing_bytes: int) -> tuple[dict[bytes, bytes], dict[str, _SavedArray]]:
    """The file's metadata, and where its arrays are. No array is read."""
    with pa.memory_map(str(path)) as source:
        content = source.read_buffer(source.size() - trailing_bytes)
    batch = pa.ipc.open_file(content).get_batch(0)
    batch.validate()
    arrays = {}
    for name, lists in zip(batch.schema.names, batch.columns, strict=True):
        array = lists.values
        spans = [_span(buffer, content) for buffer in array.buffers()]
        arrays[name] = _SavedArray(array.type, len(array), array.null_count, spans)
    return batch.schema.metadata, arrays


def _span(buffer: pa.Buffer | None, content: pa.Buffer) -> tuple[int, int] | None:
    if buffer is None:
        return None
    start = buffer.address - content.address if buffer.size else 0  # an empty buffer lies outside the file
    return start, buffer.size


def _field_name(position: int, array_name: str) -> str:
    return f"{position}.{array_name}"
