"""Reads and writes Parquet files. A column gets the dtype that pandas would give it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from explain.errors import UnreadableTable
from explain.tables.arrays import factorize
from explain.tables.assembly import column_names
from explain.tables.column import Column
from explain.tables.frames import is_unnamed_index
from explain.tables.reading import Limits, Reading
from explain.tables.series import from_series
from explain.tables.table import Table, check_names

# Parquet keeps a categorical's categories only if they are text. Others are listed in the field's metadata, here.
CATEGORIES_KEY = b"explain.categories"
NULLABLE_DTYPES = (
    *("boolean", "Float32", "Float64"),
    *("Int8", "Int16", "Int32", "Int64"),
    *("UInt8", "UInt16", "UInt32", "UInt64"),
)
# A run of equal values takes no room in the file, but each takes this much once it is read.
BYTES_PER_CELL = 8
# Arrow cannot read text in these encodings as a dictionary.
DELTA_ENCODINGS = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}
ROWS_PER_BATCH = 4096
BINARY_TYPES = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary, pa.types.is_binary_view)

DAMAGE_ERRORS = (pa.ArrowException, OSError, ValueError, KeyError, TypeError, OverflowError, NotImplementedError)


@dataclass(frozen=True)
class ParquetColumn:
    """A column as a file holds it."""

    field: pa.Field
    cells: pa.ChunkedArray
    """Text may be held as a dictionary, though the field's type is plain text."""
    pandas_dtype: str | None

    def to_column(self) -> Column:
        metadata = self.field.metadata
        if metadata and CATEGORIES_KEY in metadata:
            return _categorical_column(self.cells, **json.loads(metadata[CATEGORIES_KEY]))
        if _is_text(self.field) and pa.types.is_dictionary(self.cells.type):
            return _dictionary_column(self.cells)
        return _typed_column(_as_meant(self.cells), self.pandas_dtype)


@dataclass(frozen=True)
class StatedSize:
    """How large a table is, by its files' footers."""

    n_rows: int
    n_columns: int
    n_bytes: int

    def check(self, limits: Limits) -> None:
        limits.check_shape(self.n_rows, self.n_columns)
        limits.check_size(max(self.n_bytes, BYTES_PER_CELL * self.n_rows * self.n_columns))


def read_parquet(data: pa.Buffer, overrides: Reading, limits: Limits) -> tuple[Table, Reading]:
    with damage_refused("The Parquet file"):
        columns = read_columns(data, limits)
        names = list(columns)
        table = Table.build(column_names(names, overrides), lambda position: columns[names[position]].to_column())
    return table, overrides


@contextmanager
def damage_refused(subject: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE_ERRORS as error:
        raise UnreadableTable(f"{subject} is cut off or damaged ({error}). Save and send it again.") from None


def write_parquet(table: Table) -> bytes:
    """Return a file that `read_parquet` reads as the same columns."""
    frame = pd.DataFrame({name: table.column(name) for name in table.info.names}, copy=False)
    schema = pa.Schema.from_pandas(frame, preserve_index=False)
    for position, (_, column) in enumerate(frame.items()):
        if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype.kind in "biufM":
            levels = pa.array(column.cat.categories).cast(pa.string()).to_pylist()
            metadata = {CATEGORIES_KEY: json.dumps({"levels": levels, "ordered": bool(column.cat.ordered)})}
            schema = schema.set(position, schema.field(position).with_metadata(metadata))
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pandas(frame, schema, preserve_index=False), sink)
    return bytes(sink.getvalue())


def stated_size(data: pa.Buffer) -> StatedSize:
    return _size_of(_open(data).metadata)


def read_columns(data: pa.Buffer, limits: Limits) -> dict[str, ParquetColumn]:
    """A file's columns by name, without an index that has none."""
    file = _open(data)
    _size_of(file.metadata).check(limits)
    schema = file.schema_arrow
    check_names(schema.names)
    fields = [field for field in schema if not is_unnamed_index(field.name)]
    contents = _read_contents(data, file.metadata, [field.name for field in fields if _is_text(field)], limits)
    pandas_columns = (schema.pandas_metadata or {}).get("columns", [])
    pandas_dtypes = {column["field_name"]: column["numpy_type"] for column in pandas_columns}
    columns = {each.name: ParquetColumn(each, contents[each.name], pandas_dtypes.get(each.name)) for each in fields}
    return columns | _named_range_index(schema, contents.num_rows)


def _named_range_index(schema: pa.Schema, n_rows: int) -> dict[str, ParquetColumn]:
    """pandas writes an index of evenly spaced integers, such as years, only into the file's metadata."""
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        if not isinstance(index, dict) or index["name"] is None or str(index["name"]) in schema.names:
            continue
        values = range(index["start"], index["stop"], index["step"])
        if len(values) == n_rows:  # Other tools keep the metadata when they drop rows.
            field = pa.field(str(index["name"]), pa.int64())
            return {field.name: ParquetColumn(field, pa.chunked_array([np.array(values, np.int64)]), "int64")}
    return {}


def _open(data: pa.Buffer) -> pq.ParquetFile:
    import_module("pandas.core.arrays.arrow.extension_types")  # Without it, Arrow reads periods as bare ordinals.
    return pq.ParquetFile(pa.BufferReader(data))


def _is_text(field: pa.Field) -> bool:
    return field.type in (pa.string(), pa.large_string())


def _read_contents(data: pa.Buffer, metadata: pq.FileMetaData, text_names: list[str], limits: Limits) -> pa.Table:
    """Text is read as a dictionary where it can be, so that a long text that is repeated is held only once."""
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    chunks = [group.column(number) for group in groups for number in range(group.num_columns)]
    in_deltas = {chunk.path_in_schema for chunk in chunks if DELTA_ENCODINGS.intersection(chunk.encodings)}
    as_dictionary = [name for name in text_names if name not in in_deltas]
    file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=as_dictionary, page_checksum_verification=True)
    contents = _read_in_batches(file, limits) if in_deltas else file.read()
    contents.validate(full=True)
    in_int96 = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "INT96"}
    return _with_far_dates(contents, data, [name for name in contents.column_names if name in in_int96])


def _read_in_batches(file: pq.ParquetFile, limits: Limits) -> pa.Table:
    """A text that is stored as its difference from the one before takes more room than the file states."""
    batches = []
    size = 0
    for batch in file.iter_batches(ROWS_PER_BATCH):
        size += batch.nbytes
        limits.check_size(size)
        batches.append(batch)
    return pa.Table.from_batches(batches, file.schema_arrow)


def _with_far_dates(contents: pa.Table, data: pa.Buffer, names: list[str]) -> pa.Table:
    """Spark's INT96 dates are read in nanoseconds, which wrap round beyond 1677 to 2262. Those get microseconds."""
    if not names:
        return contents
    coarser = pq.ParquetFile(pa.BufferReader(data), coerce_int96_timestamp_unit="us").read(names)
    for name in names:
        if not pc.year(coarser[name]).equals(pc.year(contents[name])):
            contents = contents.set_column(contents.column_names.index(name), name, coarser[name])
    return contents


def _size_of(metadata: pq.FileMetaData) -> StatedSize:
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    n_rows = sum(group.num_rows for group in groups)
    return StatedSize(n_rows, metadata.num_columns, n_bytes=sum(group.total_byte_size for group in groups))


def _categorical_column(cells: pa.ChunkedArray, levels: list[str], ordered: bool) -> Column:
    categories = pa.array(levels, pa.string()).cast(cells.type)
    codes = pc.index_in(cells, categories).fill_null(-1).to_numpy()
    return from_series(pd.Series(pd.Categorical.from_codes(codes, pd.Index(categories.to_pandas()), ordered)))


def _dictionary_column(cells: pa.ChunkedArray) -> Column:
    """A column of text, whose distinct values are put in order of appearance."""
    merged = cells.combine_chunks()
    positions, codes = factorize(merged.indices)
    return Column(merged.dictionary.take(positions).cast(pa.large_string()), codes=codes)


def _as_meant(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Impala and older writers store text as bare bytes, and databases store integers as decimals."""
    with suppress(pa.ArrowInvalid):
        if any(is_type(cells.type) for is_type in BINARY_TYPES):
            return cells.cast(pa.large_binary()).cast(pa.large_string())
        if pa.types.is_decimal(cells.type) and cells.type.scale == 0:
            return cells.cast(pa.int64())
    return cells


def _typed_column(cells: pa.ChunkedArray, pandas_dtype: str | None) -> Column:
    if pandas_dtype in NULLABLE_DTYPES:
        dtype = pd.api.types.pandas_dtype(pandas_dtype)
        return from_series(cells.to_pandas(types_mapper=pd.ArrowDtype).astype(dtype))
    if cells.null_count and (pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type)):
        # By default pandas would convert these to floats, which rounds large integers.
        return replace(from_series(cells.to_pandas(types_mapper=pd.ArrowDtype)), dtype=None)
    return from_series(cells.to_pandas())
