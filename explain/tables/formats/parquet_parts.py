"""Joins Parquet parts into one table. Folders named `key=value`, Hive's partitions, become its last columns."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePosixPath
from urllib.parse import unquote

import pyarrow as pa

from explain.errors import UnreadableTable, listed
from explain.tables.assembly import column_names
from explain.tables.cells import CellFormat, from_cells
from explain.tables.column import Column
from explain.tables.formats.parquet import ParquetColumn, StatedSize, damage_refused, read_columns, stated_size
from explain.tables.part_files import PARQUET_MAGIC, require_parquet
from explain.tables.reading import Limits, Reading
from explain.tables.table import Table

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
SAME_COLUMNS = "Write every part with the same columns and types."


def read_parts(parts: Mapping[PurePosixPath, pa.Buffer], overrides: Reading, limits: Limits) -> Table:
    """The parts' rows, one part after another. Their columns are matched by name."""
    sizes = {}
    for path, data in parts.items():
        require_parquet(path, data[: len(PARQUET_MAGIC)].to_pybytes())
        with _naming_part(path):
            sizes[path] = stated_size(data)
    # A part with no rows may have any schema, since its writer had no values to find the types from.
    paths = [path for path in parts if sizes[path].n_rows] or list(parts)[:1]
    partitions = _partitions(paths)
    StatedSize(
        n_rows=sum(sizes[path].n_rows for path in paths),
        n_columns=max(sizes[path].n_columns for path in paths),
        n_bytes=sum(sizes[path].n_bytes for path in paths),
    ).check(limits)

    columns = _columns_by_name({path: parts[path] for path in paths}, limits)
    # polars also keeps a partition's column in the files, where it has its type.
    names = [*columns, *(key for key in partitions if key not in columns)]
    counts = [sizes[path].n_rows for path in paths]
    StatedSize(sum(counts), len(names), n_bytes=0).check(limits)

    def make_column(position: int) -> Column:
        name = names[position]
        if name in columns:
            return _joined(name, columns[name]).to_column()
        return _partition_column(partitions[name], counts)

    with damage_refused("A Parquet part"):
        return Table.build(column_names(names, overrides), make_column)


@contextmanager
def _naming_part(path: PurePosixPath) -> Iterator[None]:
    with damage_refused(f"The part {str(path)!r}"):
        yield


def _columns_by_name(parts: Mapping[PurePosixPath, pa.Buffer], limits: Limits) -> dict[str, dict[str, ParquetColumn]]:
    """By a column's name, and then by its part's."""
    first = str(next(iter(parts)))
    columns: dict[str, dict[str, ParquetColumn]] = {}
    n_bytes = 0
    for path, data in parts.items():
        with _naming_part(path):
            own = read_columns(data, limits)
        n_bytes += sum(column.cells.nbytes for column in own.values())
        limits.check_size(n_bytes)
        different = sorted(own.keys() ^ columns.keys())
        if different and str(path) != first:
            raise UnreadableTable(
                f"Of the parts {first!r} and {str(path)!r}, only one has {listed(different)}. {SAME_COLUMNS}"
            )
        for name, column in own.items():
            columns.setdefault(name, {})[str(path)] = column
    return columns


def _joined(name: str, pieces: Mapping[str, ParquetColumn]) -> ParquetColumn:
    """One column from its piece in each part. A piece of nothing but missing values has no say in the type."""
    filled = {part: piece for part, piece in pieces.items() if piece.cells.null_count < len(piece.cells)}
    filled = filled or dict([next(iter(pieces.items()))])
    first = next(iter(filled.values()))
    value_type = _common_type(name, filled)
    is_categorical = all(pa.types.is_dictionary(piece.field.type) for piece in filled.values())
    is_coded = is_categorical or value_type == pa.large_string()
    cell_type = (
        pa.dictionary(pa.int32(), value_type, is_categorical and _have_one_order(filled)) if is_coded else value_type
    )

    chunks = []
    for part, piece in pieces.items():
        if part not in filled:
            chunks.append(pa.nulls(len(piece.cells), cell_type))
            continue
        try:
            chunks += _cast(piece.cells, cell_type).chunks
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise UnreadableTable(
                f"In the part {part!r}, {name!r} has values that do not fit {value_type}, which other parts need. "
                f"{SAME_COLUMNS}"
            ) from None
    has_one_dtype = all(piece.pandas_dtype == first.pandas_dtype for piece in filled.values())
    has_one_metadata = all(piece.field.metadata == first.field.metadata for piece in filled.values())
    field = pa.field(name, cell_type if is_categorical else value_type)
    if has_one_metadata and first.field.metadata:
        field = field.with_metadata(first.field.metadata)
    return ParquetColumn(field, pa.chunked_array(chunks, cell_type), first.pandas_dtype if has_one_dtype else None)


def _common_type(name: str, pieces: Mapping[str, ParquetColumn]) -> pa.DataType:
    """The type that holds all the values. pandas writes integers as floats in any part where some are missing."""
    first, *others = pieces
    common = _value_type(pieces[first])
    for part in others:
        own = _value_type(pieces[part])
        if own == common:
            continue
        try:
            schemas = [pa.schema([(name, common)]), pa.schema([(name, own)])]
            common = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
        except pa.ArrowException:
            raise UnreadableTable(
                f"Column {name!r} is {pieces[first].field.type} in the part {first!r}, "
                f"but {pieces[part].field.type} in {part!r}. {SAME_COLUMNS}"
            ) from None
    return common


def _value_type(piece: ParquetColumn) -> pa.DataType:
    kind = piece.field.type
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    return pa.large_string() if kind in TEXT_TYPES else kind


def _have_one_order(pieces: Mapping[str, ParquetColumn]) -> bool:
    """Whether the categories are ordered alike. Where parts list different ones, no order of them all is known."""
    chunks = [chunk for piece in pieces.values() for chunk in piece.cells.chunks]
    return all(chunk.type.ordered and chunk.dictionary.equals(chunks[0].dictionary) for chunk in chunks)


def _cast(cells: pa.ChunkedArray, cell_type: pa.DataType) -> pa.ChunkedArray:
    if pa.types.is_dictionary(cell_type) and not pa.types.is_dictionary(cells.type):
        cells = cells.cast(cell_type.value_type).dictionary_encode()
    return cells.cast(cell_type)


def _partitions(paths: list[PurePosixPath]) -> dict[str, list[str | None]]:
    """For each key, its value in each part."""
    by_part = [_partition_of(path) for path in paths]
    for path, partition in zip(paths, by_part, strict=True):
        different = sorted(partition.keys() ^ by_part[0].keys())
        if different:
            raise UnreadableTable(
                f"Of the parts {str(paths[0])!r} and {str(path)!r}, only one is partitioned by {listed(different)}. "
                "Give the parts of one table alone."
            )
    return {key: [partition[key] for partition in by_part] for key in by_part[0]}


def _partition_of(path: PurePosixPath) -> dict[str, str | None]:
    partition: dict[str, str | None] = {}
    for folder in path.parent.parts:
        escaped_key, equals, value = folder.partition("=")
        key = unquote(escaped_key)
        if not key or not equals:
            continue
        if key in partition:
            raise UnreadableTable(f"The part {str(path)!r} is partitioned by {key!r} twice. Rename one folder.")
        partition[key] = None if value in ("", NULL_PARTITION) else unquote(value)
    return partition


def _partition_column(values: list[str | None], counts: list[int]) -> Column:
    """Typed as a CSV file's cells are, except that `NA` is a value: missing ones have a name of their own."""
    chunks = [pa.repeat(pa.scalar(value, pa.string()), count) for value, count in zip(values, counts, strict=True)]
    return from_cells(pa.chunked_array(chunks, pa.string()), CellFormat(missing=[]))
