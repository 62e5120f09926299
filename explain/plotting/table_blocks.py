"""A result's flat table as a series of blocks, so that one of many millions of rows is written quickly and in pieces.

A block maps each column to one cell or to an array. These broadcast together, as in NumPy, and each element of that
shape is a row. So a block of ICE curves has a label for each case, a value for each grid point, and a prediction for
each of both. An array holds floats, or any cells as objects.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from explain.values import Cell

Block = Mapping[str, NDArray[Any] | Cell]
# Gives all blocks of a table anew. A writer reads them twice, since it must first know the columns.
Blocks = Callable[[], Iterable[Block]]

BLOCK_ROWS = 32_768


def cells(values: Sequence[object]) -> NDArray[np.object_]:
    """An array that keeps each cell's own type."""
    return np.fromiter(values, object, len(values))


def case_blocks(n_cases: int, rows_per_case: int) -> list[slice]:
    """The cases of each block."""
    step = max(BLOCK_ROWS // max(rows_per_case, 1), 1)
    return [slice(start, start + step) for start in range(0, n_cases, step)]


def block_of(records: Sequence[Mapping[str, object]]) -> Block:
    """A row for each record, and a column for each key that any of them has."""
    columns = dict.fromkeys(column for record in records for column in record)
    return {column: cells([record.get(column) for record in records]) for column in columns}


def records_of(blocks: Iterable[Block]) -> list[dict[str, Any]]:
    records = []
    for block in blocks:
        shape = _shape(block)
        columns = [np.broadcast_to(as_array(values), shape).ravel().tolist() for values in block.values()]
        records += [dict(zip(block, row, strict=True)) for row in zip(*columns, strict=True)]
    return records


def as_array(values: NDArray[Any] | Cell) -> NDArray[Any]:
    return values if isinstance(values, np.ndarray) else cells([values])


def arrow_column(block: Block, column: str, convert: Callable[[NDArray[Any]], pa.Array]) -> pa.Array:
    """An entry for each row; a column that the block lacks is missing. Cells are converted before they are repeated."""
    values = as_array(block.get(column))
    positions = np.broadcast_to(np.arange(values.size).reshape(values.shape), _shape(block))
    return convert(values.ravel()).take(positions.ravel())


def _shape(block: Block) -> tuple[int, ...]:
    return np.broadcast_shapes(*(as_array(values).shape for values in block.values()))
