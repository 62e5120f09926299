"""The fields of a result that have an entry for each case, and so can be of any size.

Users always get lists. But a number takes 32 bytes in a list, so a process that only stores or shows a large result
puts `LazyRows` in those fields. A view must therefore treat them as sequences, and read them in slices or in order.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Any, TypeVar, get_args, overload

import numpy as np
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
        return [self.block(position // self.block_size)[position % self.block_size] for position in chosen]


class _ArrayRows(LazyRows):
    def __init__(self, rows: Floats | list[Any]) -> None:
        super().__init__(len(rows), max(BLOCK_CELLS // max(np.size(rows[0]), 1), 1))
        self._rows = rows

    def block(self, index: int) -> list[Any]:
        rows = self._rows[index * self.block_size : (index + 1) * self.block_size]
        return rows if isinstance(rows, list) else rows.tolist()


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


# In JSON it is a list. An entry is a cell, or a list of cells.
ByCase = Annotated[Sequence[Row], GetPydanticSchema(_list_or_lazy_rows)]
