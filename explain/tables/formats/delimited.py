"""CSV, TSV and the like. The first rows show the dialect, and Arrow reads the rest as text."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from explain.errors import UnreadableTable
from explain.tables.cells import Style, decimal_of
from explain.tables.grid import SAMPLE_ROWS, Row, split_header, to_table, usual_width
from explain.tables.reading import Limits, Reading
from explain.tables.table import Table
from explain.tables.text import as_cell, lines_of

# In order of preference: commas also occur within numbers and sentences.
SEPARATORS = "\t;|,"
BLOCK_BYTES = 2**23
LONGEST_CELL = 2**24
EXCEL_BLOCK = 16


@dataclass(frozen=True)
class Dialect:
    separator: str
    skips_spaces: bool = False
    """Where spaces come between the separator and a quote, or are the separator. Arrow cannot read that."""

    def rows(self, lines: Iterable[str], first_line: int = 1, strict: bool = True) -> Iterator[Row]:
        """The rows that are not blank."""
        lines = (line.strip(" \r\n") + "\n" for line in lines) if self.separator == " " else lines
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=self.skips_spaces, strict=strict)
        line = first_line
        try:
            for cells in reader:
                if "".join(cells).strip(" \t\r\n\x1a"):
                    yield Row(line, cells)
                line = first_line + reader.line_num
        except csv.Error as error:
            raise UnreadableTable(
                f"Line {line:,} has a quote that is not closed, or a cell that is too long ({error}). "
                'Within a quoted cell, write a quote as "".'
            ) from None


def read_delimited(data: pa.Buffer, overrides: Reading, limits: Limits) -> tuple[Table, Reading]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    lines = _first_lines(data, overrides.header_row or 0)
    hint = re.fullmatch(r'"?sep=([\t -~])"?\s*', lines[0]) if lines else None  # Excel's way to name the separator.
    sample = ["\n", *lines[1:]] if hint else lines
    dialect = _dialect(sample, overrides.separator or (hint[1] if hint else _separator(sample)))
    header, body = split_header(list(dialect.rows(sample, strict=False)), overrides)
    if not body:
        raise UnreadableTable("The file has a header, but no rows.")
    width = len((header or body[0]).cells)
    limits.check_shape(0, width)
    start = len("".join(lines[: body[0].line - 1]).encode())
    columns = _read_body(data[start:], dialect, header or body[0], body, limits)
    decimal = overrides.decimal or decimal_of(columns, in_doubt=dialect.separator == ";")
    style = Style(decimal, overrides.date_order, overrides.missing, padded=_is_padded(body))
    table, reading = to_table(header, columns, overrides, style)
    return table, reading.model_copy(update={"separator": dialect.separator})


def _first_lines(data: pa.Buffer, skipped: int) -> list[str]:
    """Enough lines to hold a sample of rows, however many blank ones and comments come first."""
    lines, wanted = [], SAMPLE_ROWS
    for line in lines_of(data):
        lines.append(line)
        wanted -= len(lines) > skipped and not line.startswith("#") and bool(line.strip(" \r\n" + SEPARATORS))
        if not wanted:
            break
    return lines


def _dialect(lines: list[str], separator: str) -> Dialect:
    plain = Dialect(separator)
    spaced = any(re.match(r' +"', cell) for row in plain.rows(lines, strict=False) for cell in row.cells[1:])
    return Dialect(separator, skips_spaces=spaced or separator == " ")


def _separator(lines: list[str]) -> str:
    """The one that cuts the most rows into equally many cells."""

    def agreement(separator: str) -> int:
        rows = _dialect(lines, separator).rows(lines, strict=False)
        divided = [row for row in rows if len(row.cells) > 1]
        return usual_width(divided)[1] if divided else 0

    best = max(SEPARATORS, key=agreement)
    if agreement(best):
        return best
    has_spaced_numbers = all(re.search(r"(^| )-?[\d.]+ +-?[\d.]+(\s|$)", line) for line in lines[1:] if line.strip())
    return " " if has_spaced_numbers and agreement(" ") > 1 else ","


def _is_padded(rows: list[Row]) -> bool:
    return all(cell.startswith(" ") for row in rows for cell in row.cells[1:] if cell) and len(rows[0].cells) > 1


def _read_body(
    data: pa.Buffer, dialect: Dialect, first: Row, sample: list[Row], limits: Limits
) -> list[pa.ChunkedArray]:
    if not dialect.skips_spaces and len(sample[0].cells) == len(first.cells):
        try:
            return _collect(_batches_by_arrow(data, dialect.separator, len(first.cells), limits), limits)
        except pa.ArrowInvalid:
            pass  # Arrow takes no untidy row, and cannot say on which line it met one.
    rows = dialect.rows(lines_of(data), sample[0].line)
    return _collect(_batches_by_row(_fitted(rows, first), len(first.cells)), limits)


def _collect(batches: Iterable[pa.RecordBatch], limits: Limits) -> list[pa.ChunkedArray]:
    kept, n_rows = [], 0
    for batch in batches:
        n_rows += batch.num_rows
        limits.check_shape(n_rows, batch.num_columns)
        kept.append(batch)
    return list(pa.Table.from_batches(kept).columns)


def _batches_by_arrow(data: pa.Buffer, separator: str, width: int, limits: Limits) -> Iterable[pa.RecordBatch]:
    names = [str(position) for position in range(width)]
    has_quotes = re.search(b'"', data) is not None
    if has_quotes and not _quotes_are_closed(data, separator):
        raise pa.ArrowInvalid("Arrow would read on past an open quote, and swallow rows.")
    options = (
        pyarrow.csv.ReadOptions(column_names=names, block_size=BLOCK_BYTES),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes),
        pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )
    # Reading all at once uses every core, but cannot stop at a limit.
    if data.size > min(limits.rows * width, limits.cells):
        return iter(pyarrow.csv.open_csv(pa.BufferReader(data), *options))
    return list(pyarrow.csv.read_csv(pa.BufferReader(data), *options).to_batches())


def _quotes_are_closed(data: pa.Buffer, separator: str) -> bool:
    ends = rf"\r\n\x{ord(separator):02x}"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{ends}][^{ends}]*|)'
    text = as_cell(data).view(pa.large_binary())
    return bool(pc.match_substring_regex(text, rf"\A{cell}(?:[{ends}]{cell})*\z")[0].as_py())


def _batches_by_row(rows: Iterator[list[str]], width: int) -> Iterator[pa.RecordBatch]:
    while batch := list(islice(rows, 1 + 200_000 // width)):
        columns = [pa.array([cell or None for cell in cells], pa.string()) for cells in zip(*batch, strict=True)]
        yield pa.record_batch(columns, names=[str(position) for position in range(width)])


def _fitted(rows: Iterator[Row], first: Row) -> Iterator[list[str]]:
    """Brings rows to the length of the first, where they differ only by empty cells at the end.

    Excel may leave those out, but then for a whole block of rows. A short row alone has lost a cell somewhere.
    """
    width, least = len(first.cells), first.extent
    has_full_rows, has_short_blocks, unfinished = False, False, None
    for length, run in groupby(rows, lambda row: len(row.cells)):
        start = list(islice(run, EXCEL_BLOCK))
        if unfinished or (length < least and not has_full_rows):
            raise _ragged(unfinished or start[0], first)
        if length >= least:
            has_full_rows = True
        elif len(start) == EXCEL_BLOCK:
            has_short_blocks = True
        elif len(start) > 1 and (has_short_blocks or start[0].line % EXCEL_BLOCK == 1):
            unfinished = start[0]  # Only the file's last block may be smaller.
        else:
            raise _ragged(start[0], first)
        for row in chain(start, run):
            if length > width and row.extent > width:
                raise _ragged(row, first)
            yield row.cells if length == width else (row.cells + [""] * width)[:width]


def _ragged(row: Row, first: Row) -> UnreadableTable:
    length = len(row.cells)
    return UnreadableTable(
        f"Line {row.line:,} has {length:,} cell{'s' * (length != 1)}, but line {first.line:,} has "
        f"{len(first.cells):,}. Mend or remove that line, or give the `separator` or `header_row`."
    )
