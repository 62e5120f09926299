"""A result's flat table as Parquet."""

from functools import partial
from typing import IO, Any

import pyarrow as pa
from numpy.typing import NDArray

from explain.plotting.table_blocks import Blocks, arrow_column, as_array

ROW_GROUP_SIZE = 2**18
# A float holds every integer up to this exactly.
MAX_EXACT_INTEGER = 2**53


def write_parquet_table(blocks: Blocks, file: IO[bytes]) -> None:
    """A column has one type. So one that mixes numbers with text or booleans, as features' values may, is text."""
    import pyarrow.parquet  # here, since it is slow to import

    schema = _schema(blocks)
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        batches = []
        n_rows = 0
        for block in blocks():
            if not block:
                continue
            columns = [arrow_column(block, field.name, partial(_as_type, field.type)) for field in schema]
            batches.append(pa.record_batch(columns, schema=schema))
            n_rows += len(batches[-1])
            if n_rows >= ROW_GROUP_SIZE:
                writer.write_table(pa.Table.from_batches(batches))
                batches = []
                n_rows = 0
        if batches:
            writer.write_table(pa.Table.from_batches(batches))


def _schema(blocks: Blocks) -> pa.Schema:
    kinds: dict[str, set[type]] = {}
    for block in blocks():
        for column, values in block.items():
            kinds.setdefault(column, set()).update(_kinds(as_array(values)))
    return pa.schema({column: _arrow_type(found) for column, found in kinds.items()})


def _kinds(values: NDArray[Any]) -> set[type]:
    if values.dtype != object:
        return {float}
    kinds = {float if issubclass(kind, float) else kind for kind in set(map(type, values.flat))}
    if int in kinds and any(type(cell) is int and abs(cell) > MAX_EXACT_INTEGER for cell in values.flat):
        kinds.add(str)
    return kinds - {type(None)}


def _arrow_type(kinds: set[type]) -> pa.DataType:
    if not kinds:
        return pa.null()
    if kinds == {bool}:
        return pa.bool_()
    if kinds == {int}:
        return pa.int64()
    return pa.float64() if kinds <= {int, float} else pa.string()


def _as_type(arrow_type: pa.DataType, values: NDArray[Any]) -> pa.Array:
    if arrow_type == pa.string():
        return pa.array([None if cell is None else str(cell) for cell in values.tolist()], arrow_type)
    return pa.array(values, arrow_type)
