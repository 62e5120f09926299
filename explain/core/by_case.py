"""The fields of a result that have an entry for each case, and so can be of any size.

Users always get lists. But a number takes 32 bytes in a list, so a process that only stores or shows a large result
puts `LazyRows` in those fields. A view must therefore treat them as sequences, and read them in slices or in order.
"""

from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import accumulate, groupby
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, overload

import numpy as np
from numpy.typing import NDArray
from pydantic import GetCoreSchemaHandler, GetPydanticSchema
from pydantic_core import CoreSchema, core_schema

from explain.values import Floats

Row = TypeVar("Row")

# About this many cells are turned into Python's objects at a time.
BLOCK_CELLS = 16_384

_keeps_arrays = ContextVar("keeps_arrays", default=False)


class LazyRows(Sequence[Any]):
    """A read-only list whose entries are made only when they are asked for."""

    def __init__(self, n_rows: int, block_size: int) -> None:
        self._n_rows = n_rows
        self.block_size = block_size

    @abstractmethod
    def block(self, index: int) -> list[Any]:
        """The entries from `index * block_size` up to the next block."""

    def blocks(self) -> Iterator[list[Any]]:
        for start in range(0, len(self), self.block_size):
            yield self.block(start // self.block_size)

    def __len__(self) -> int:
        return self._n_rows

    def __iter__(self) -> Iterator[Any]:
        for block in self.blocks():
            yield from block

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...
    def __getitem__(self, index: int | slice) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, int):
            return self.block(chosen // self.block_size)[chosen % self.block_size]
        entries = []
        for number, positions in groupby(chosen, key=lambda position: position // self.block_size):
            block = self.block(number)
            entries += [block[position % self.block_size] for position in positions]
        return entries


class _ArrayRows(LazyRows):
    def __init__(self, rows: Floats | list[Any]) -> None:
        super().__init__(len(rows), max(BLOCK_CELLS // max(np.size(rows[0]), 1), 1))
        self._rows = rows

    def block(self, index: int) -> list[Any]:
        rows = self._rows[index * self.block_size : (index + 1) * self.block_size]
        return rows if isinstance(rows, list) else rows.tolist()


class Piece(NamedTuple):
    """Some consecutive cases, such as one part's."""

    n_cases: int
    entries: Callable[[slice], list[Any]]
    """Makes the entries of some of them."""

    @classmethod
    def of(cls, rows: NDArray[Any]) -> "Piece":
        return cls(len(rows), lambda cases: rows[cases].tolist())


class _JoinedRows(LazyRows):
    def __init__(self, pieces: Sequence[Piece], cells_per_case: int) -> None:
        self._pieces = pieces
        self._edges = [0, *accumulate(piece.n_cases for piece in pieces)]
        super().__init__(self._edges[-1], max(BLOCK_CELLS // max(cells_per_case, 1), 1))

    def block(self, index: int) -> list[Any]:
        start = index * self.block_size
        stop = min(start + self.block_size, len(self))
        entries: list[Any] = []
        while start + len(entries) < stop:
            first = start + len(entries)
            number = bisect_right(self._edges, first) - 1
            edge = self._edges[number]
            entries += self._pieces[number].entries(slice(first - edge, stop - edge))
        return entries


def joined_by_case(pieces: Sequence[Piece], cells_per_case: int = 1) -> Sequence[Any]:
    """The value for a `ByCase` field, from pieces that are not copied into one. Their numbers must be finite."""
    if _keeps_arrays.get() and any(piece.n_cases for piece in pieces):
        return _JoinedRows(pieces, cells_per_case)
    return [entry for piece in pieces for entry in piece.entries(slice(None))]


def by_case(rows: Floats | list[Any]) -> Sequence[Any]:
    """The value for a `ByCase` field, from an array or a list with an entry for each case."""
    if isinstance(rows, list):
        return _ArrayRows(rows) if rows and _keeps_arrays.get() else rows
    if len(rows) and _keeps_arrays.get() and np.isfinite(rows).all():  # the field refuses any other as a list
        return _ArrayRows(rows)
    as_lists: list[Any] = rows.tolist()
    return as_lists


def by_output_and_case(names: Sequence[str], values: Floats) -> dict[str, Sequence[Any]]:
    """The same for each output, from an array whose first axis is the cases and whose last follows `names`."""
    return {name: by_case(values[..., index]) for index, name in enumerate(names)}


@contextmanager
def keeping_arrays() -> Iterator[None]:
    """Within this block, `by_case` gives `LazyRows`."""
    token = _keeps_arrays.set(True)
    try:
        yield
    finally:
        _keeps_arrays.reset(token)


def _list_or_lazy_rows(sequence_type: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    [row_type] = get_args(sequence_type)
    as_list = core_schema.list_schema(handler.generate_schema(row_type))
    either = core_schema.union_schema([core_schema.is_instance_schema(LazyRows), as_list], mode="left_to_right")
    return core_schema.json_or_python_schema(json_schema=as_list, python_schema=either)


# In JSON it is a list. An entry is a cell, a list of cells, or a `Value`, which `LazyRows` give as a dict.
ByCase = Annotated[Sequence[Row], GetPydanticSchema(_list_or_lazy_rows)]
