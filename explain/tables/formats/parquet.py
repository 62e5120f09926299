"""Parquet, with the dtypes that pandas would give it."""

import json
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from explain.errors import UnreadableTable
from explain.tables.column import Column, encode, from_series
from explain.tables.grid import renamed
from explain.tables.reading import Limits, Reading
from explain.tables.table import Table, check_names

CATEGORIES = b"explain.categories"
"""Parquet remembers only categories of text. Under this key, a field's metadata names any others."""

NULLABLE = {
    name: pd.api.types.pandas_dtype(name)
    for name in (
        "boolean",
        "Float32",
        "Float64",
        *(f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)),
    )
}


def read_parquet(data: pa.Buffer, overrides: Reading, limits: Limits) -> tuple[Table, Reading]:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        _check_size(file.metadata, limits)
        schema = file.schema_arrow
        check_names(schema.names)
        # An index without a name is only the rows' old numbers.
        fields = [field for field in schema if not field.name.startswith("__index_level_")]
        # Left as a dictionary, a long text that is repeated takes its room once.
        texts = [field.name for field in fields if field.type in (pa.string(), pa.large_string())]
        contents = pq.ParquetFile(pa.BufferReader(data), read_dictionary=texts, page_checksum_verification=True).read()
        contents.validate(full=True)

        saved = {
            entry["field_name"]: entry["numpy_type"] for entry in (schema.pandas_metadata or {}).get("columns", [])
        }

        def column(position: int) -> Column:
            name, metadata = fields[position].name, fields[position].metadata or {}
            if CATEGORIES in metadata:
                return _categorical(contents[name], **json.loads(metadata[CATEGORIES]))
            return _text(contents[name]) if name in texts else _typed(contents[name], saved.get(name))

        return Table.build(renamed([field.name for field in fields], overrides), column), overrides
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError, OverflowError, NotImplementedError) as error:
        raise UnreadableTable(f"The Parquet file is cut off or damaged ({error}). Save and send it again.") from None


def write_parquet(table: Table) -> bytes:
    """A file that `read_parquet` reads as the same columns."""
    frame = pd.DataFrame({name: table.column(name) for name in table.info.names}, copy=False)
    schema, sink = pa.Schema.from_pandas(frame, preserve_index=False), pa.BufferOutputStream()
    for position, (_, column) in enumerate(frame.items()):
        if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype.kind in "biufM":
            levels = pa.array(column.cat.categories).cast(pa.string()).to_pylist()
            metadata = {CATEGORIES: json.dumps({"levels": levels, "ordered": bool(column.cat.ordered)})}
            schema = schema.set(position, schema.field(position).with_metadata(metadata))
    pq.write_table(pa.Table.from_pandas(frame, schema, preserve_index=False), sink)
    return bytes(sink.getvalue())


def _categorical(cells: pa.ChunkedArray, levels: list[str], ordered: bool) -> Column:
    categories = pa.array(levels, pa.string()).cast(cells.type)
    codes = pc.index_in(cells, categories).fill_null(-1).to_numpy()
    return from_series(pd.Series(pd.Categorical.from_codes(codes, pd.Index(categories.to_pandas()), ordered)))


def _check_size(metadata: pq.FileMetaData, limits: Limits) -> None:
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    n_rows = sum(group.num_rows for group in groups)
    limits.check_shape(n_rows, metadata.num_columns)
    # A run of equal values takes no room in the file, but eight bytes each once it is read.
    limits.check_size(max(sum(group.total_byte_size for group in groups), 8 * n_rows * metadata.num_columns))


def _text(cells: pa.ChunkedArray) -> Column:
    merged = cells.combine_chunks()
    positions, codes = encode(merged.indices)
    return Column(merged.dictionary.take(positions).cast(pa.large_string()), codes=codes)


def _typed(cells: pa.ChunkedArray, saved_dtype: str | None) -> Column:
    if saved_dtype in NULLABLE:
        return from_series(cells.to_pandas(types_mapper=pd.ArrowDtype).astype(NULLABLE[saved_dtype]))
    if cells.null_count and (pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type)):
        # By itself pandas would round these through floats.
        return replace(from_series(cells.to_pandas(types_mapper=pd.ArrowDtype)), dtype=None)
    return from_series(cells.to_pandas())
