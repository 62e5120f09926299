"""A reader of FlatBuffers, the encoding of a `.cbm` file. An offset outside the buffer raises an error.

A table starts with the distance to its list of fields. That list has the position of each field within the table, or 0
for one that is left out. A field that is a table, a vector or a text holds the distance to its contents.
"""

from collections.abc import Sequence
from struct import unpack_from
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

# For each kind of table, the names of its fields in order.
Schema = dict[str, Sequence[str]]

_OFFSET_BYTES = 4


class Buffer:
    def __init__(self, data: memoryview, schema: Schema) -> None:
        self.data = data
        self.schema = schema
        self.unknown_fields: set[str] = set()
        """The fields beyond the schema, in the tables that have been read."""

    def root(self, kind: str) -> "Table":
        return Table(self, kind, self.follow(0))

    def number(self, code: str, position: int) -> Any:
        """`code` is that of the module `struct`."""
        if position < 0:
            raise ValueError("An offset points before the buffer.")
        return unpack_from(f"<{code}", self.data, position)[0]

    def follow(self, position: int) -> int:
        return position + int(self.number("I", position))

    def vector(self, position: int, dtype: DTypeLike) -> NDArray[Any]:
        return np.frombuffer(self.data, dtype, self.number("I", position), position + _OFFSET_BYTES)


class Table:
    def __init__(self, buffer: Buffer, kind: str, position: int) -> None:
        self._buffer = buffer
        names = buffer.schema[kind]
        # The list starts with two sizes: its own and the table's.
        start = position - buffer.number("i", position)
        n_fields = buffer.number("H", start) // 2 - 2
        offsets = unpack_from(f"<{n_fields}H", buffer.data, start + 4)
        self._positions = {name: position + offset for name, offset in zip(names, offsets, strict=False) if offset}
        buffer.unknown_fields.update(f"{kind}.{index}" for index in range(len(names), n_fields) if offsets[index])

    def number(self, name: str, code: str = "i", default: float = 0) -> Any:
        return self._buffer.number(code, self._positions[name]) if name in self._positions else default

    def array(self, name: str, dtype: DTypeLike) -> NDArray[Any]:
        if name not in self._positions:
            return np.empty(0, dtype)
        return self._buffer.vector(self._buffer.follow(self._positions[name]), dtype)

    def text(self, name: str) -> str:
        return self.array(name, np.uint8).tobytes().decode()

    def texts(self, name: str) -> list[str]:
        return [self._buffer.vector(position, np.uint8).tobytes().decode() for position in self._items(name)]

    def table(self, name: str, kind: str) -> "Table":
        return Table(self._buffer, kind, self._buffer.follow(self._positions[name]))

    def tables(self, name: str, kind: str) -> list["Table"]:
        return [Table(self._buffer, kind, position) for position in self._items(name)]

    def _items(self, name: str) -> list[int]:
        """The position of each item in a vector of tables or texts."""
        if name not in self._positions:
            return []
        first = self._buffer.follow(self._positions[name]) + _OFFSET_BYTES
        distances = self.array(name, "<u4").tolist()
        return [first + _OFFSET_BYTES * index + distance for index, distance in enumerate(distances)]
