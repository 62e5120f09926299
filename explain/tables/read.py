"""Reads a table from a file. The format is found from the file's content, not from its name."""

import re
from pathlib import Path, PurePosixPath

import pyarrow as pa

from explain.errors import UnreadableTable
from explain.tables.compression import unpack, unpack_parts
from explain.tables.formats.arff import read_arff
from explain.tables.formats.delimited import read_delimited
from explain.tables.formats.json_records import read_json
from explain.tables.formats.parquet import read_parquet
from explain.tables.formats.parquet_parts import read_parts
from explain.tables.formats.workbook import read_workbook
from explain.tables.part_files import parts_in_folder
from explain.tables.reading import Compression, Format, Limits, Reading
from explain.tables.table import Table
from explain.tables.text import to_utf8

READERS = {"csv": read_delimited, "json": read_json, "arff": read_arff, "parquet": read_parquet, "xlsx": read_workbook}

# The overrides that each format can follow. Any other is refused, so that none is silently ignored.
SPREADSHEET_OPTIONS = {"header_row", "column_names", "units_row", "total_row", "decimal", "date_order", "missing"}
OPTIONS = {
    "csv": {"encoding", "separator", *SPREADSHEET_OPTIONS},
    "xlsx": {"sheet", *SPREADSHEET_OPTIONS},
    "json": {"encoding", "date_order", "missing"},
    "arff": {"encoding", "column_names", "date_order"},
    "parquet": {"column_names"},
}

# How the files start that are often sent by mistake, and what the refusal calls each.
UNSUPPORTED_FILES = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    rb"\x80[\x02-\x05]": "a pickle",
    rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|\x1f\x8b": "an archive that cannot be unpacked here",
    rb"(?s).{257}ustar[\0 ]": "a tar archive",
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff": "a picture",
    rb"ARROW1\0": "a Feather file",
    rb"SQLite format 3\0": "a database",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml)": "a web page or XML",
    rb"version https://git-lfs": "a Git LFS pointer, not the data itself",
}

PARQUET_START = rb"PAR1[\0-\x08\x15\x16]"
# Any other zip file has been unpacked by the time that this is looked for.
XLSX_START = rb"PK\x03\x04"
JSON_START = rb"""\s*(\[\s*([\[{\]"]|-?[\d.]+\s*,|$)|\{\s*["'}])"""
ARFF_START = rb"(?i)(\s|%[^\r\n]*+)*+@relation\s"
BINARY_HEAD_BYTES = 512
# An ARFF file may start with a long comment.
TEXT_HEAD_BYTES = 2**20


def read_table(path: Path | str, overrides: Reading = Reading(), limits: Limits = Limits()) -> tuple[Table, Reading]:  # noqa: B008
    """Read a CSV, Parquet, xlsx, JSON or ARFF file, which may be gzipped or zipped, or a folder of Parquet parts.

    The format, the encoding, the separator, the header and each column's type are found from the file's content.
    The spelling of each cell is kept beside its value, so a model that knows `007` as a level still gets it.

    Parameters
    ----------
    path : Path or str
        The file. A folder or a zip of Parquet parts, as Spark, Dask and polars write them, is one table.
    overrides : explain.tables.reading.Reading, optional
        What to take as given rather than find, such as `Reading(separator=";", missing=["-999"])`.
    limits : explain.tables.reading.Limits, optional
        The largest table to accept.

    Returns
    -------
    table : Table
        The data, which `Explainer` takes in place of a DataFrame. `table.info` describes the columns, and
        `table.column(name)` gives one as a pandas Series.
    reading : Reading
        How the file was read. Passed as `overrides`, it reads the file in the same way again.

    Raises
    ------
    explain.errors.UnreadableTable
        If the file is damaged, ambiguous or not a table. The message says what to change.
    explain.errors.LimitExceeded
        If the table is larger than `limits` allows.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from explain import read_table
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "flats.csv")
    ...     _ = path.write_text("district;area\\nNorth;54,5\\nSouth;71,25\\n")
    ...     table, reading = read_table(path)
    >>> reading.format, reading.separator, reading.decimal
    ('csv', ';', ',')
    >>> table.column("area").tolist()
    [54.5, 71.25]
    """
    if Path(path).is_dir():
        return _join(_read_folder(Path(path), limits), "none", overrides, limits)
    packed = _map_file(path)
    parts = unpack_parts(packed, overrides.compression, limits)
    if parts:
        return _join(parts, "zip", overrides, limits)

    data, compression = unpack(packed, overrides.compression, limits)
    file_format = overrides.format or _binary_format(data)
    encoding = None
    if file_format not in ("parquet", "xlsx"):
        data, encoding = to_utf8(data, overrides.encoding)
    if file_format is None:
        file_format = _text_format(data)
    _check_options(overrides, file_format)
    table, reading = READERS[file_format](data, overrides, limits)
    return table, reading.model_copy(update={"format": file_format, "compression": compression, "encoding": encoding})


def _read_folder(folder: Path, limits: Limits) -> dict[PurePosixPath, pa.Buffer]:
    files = parts_in_folder(folder)
    limits.check_size(sum(path.stat().st_size for path in files.values()))
    return {name: _map_file(path) for name, path in files.items()}


def _join(
    parts: dict[PurePosixPath, pa.Buffer], compression: Compression, overrides: Reading, limits: Limits
) -> tuple[Table, Reading]:
    if overrides.format not in (None, "parquet"):
        raise UnreadableTable(f"The table is in Parquet parts, not {overrides.format}. Leave out `format`.", "format")
    _check_options(overrides, "parquet")
    reading = overrides.model_copy(update={"format": "parquet", "compression": compression})
    return read_parts(parts, overrides, limits), reading


def _map_file(path: Path | str) -> pa.Buffer:
    try:
        with pa.memory_map(str(path)) as file:
            return file.read_buffer()
    except OSError:
        raise UnreadableTable("The file cannot be opened. Check that it exists and may be read.") from None


def _binary_format(data: pa.Buffer) -> Format | None:
    """The format of a Parquet or xlsx file, or None if the file may be text."""
    head = data[:BINARY_HEAD_BYTES].to_pybytes()
    for start, kind in UNSUPPORTED_FILES.items():
        if re.match(start, head):
            raise UnreadableTable(f"The file is {kind}. Send the table as CSV, Parquet, xlsx, ARFF or JSON records.")
    if re.match(PARQUET_START, head):
        return "parquet"
    if re.match(XLSX_START, head):
        return "xlsx"
    return None


def _text_format(data: pa.Buffer) -> Format:
    head = data[:TEXT_HEAD_BYTES].to_pybytes()
    if re.match(JSON_START, head):
        return "json"
    if re.match(ARFF_START, head):
        return "arff"
    return "csv"


def _check_options(overrides: Reading, file_format: Format) -> None:
    for option in overrides.model_dump(exclude_none=True, exclude={"format", "compression"}):
        if option not in OPTIONS[file_format]:
            message = f"The file is {file_format}, to which `{option}` does not apply. Leave it out."
            raise UnreadableTable(message, option)
