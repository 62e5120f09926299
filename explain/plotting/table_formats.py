"""The kinds of file in which a result's flat table is written."""

from collections.abc import Callable
from pathlib import Path
from typing import IO, Literal

from explain.errors import InvalidRequest
from explain.plotting.parquet_table import write_parquet_table
from explain.plotting.spreadsheet import write_csv
from explain.plotting.table_blocks import Blocks

TableFormat = Literal["csv", "parquet"]

TABLE_WRITERS: dict[TableFormat, Callable[[Blocks, IO[bytes]], None]] = {
    "csv": write_csv,
    "parquet": write_parquet_table,
}


def table_format_of(path: Path) -> TableFormat:
    for format in TABLE_WRITERS:
        if path.suffix.lower() == f".{format}":
            return format
    raise InvalidRequest(f"A table cannot be written as {path.name!r}. End the name with .csv or .parquet.", "path")
