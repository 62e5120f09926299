"""Cuts delimited text into cells: by Arrow where the rows are tidy, and else row by row."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from explain.errors import UnreadableTable
from explain.tables.cells import LONG
from explain.tables.layout import Layout, Row
from explain.tables.reading import Limits, Reading
from explain.tables.text import as_cell, lines_of

# A block stays in the processor's cache while it is cut up.
BLOCK_BYTES = 2**20
EXCEL_BLOCK = 16
PRECISE = re.compile(r"-?(0|[1-9]\d*)\.\d{4,}(e[+-]?\d+)?")
PLAIN = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?")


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


def read_body(
    data: pa.Buffer, dialect: Dialect, layout: Layout, overrides: Reading, limits: Limits
) -> list[pa.ChunkedArray]:
    """The columns as text, with nulls for empty cells. Long columns of measurements may be doubles already."""
    first, width = layout.first, len(layout.body[0].cells)
    if not dialect.skips_spaces and first.extent <= width <= limits.columns + 1:
        types, columns = [pa.string()] * width, None
        if (quick := _quick_types(data, layout.body, overrides)) != types:
            columns = _by_arrow(data, dialect.separator, quick, limits)
        if not columns or len(columns[0]) <= LONG:
            columns = _by_arrow(data, dialect.separator, types, limits)
        if columns and all(cells.null_count == len(cells) for cells in columns[len(first.cells) :]):
            return columns
    # Arrow takes no untidy row, and cannot say on which line it met one.
    rows = _fitted(dialect.rows(lines_of(data), layout.body[0].line), first)
    return _collect(_batches_by_row(rows, len(first.cells)), limits)


def _quick_types(data: pa.Buffer, sample: list[Row], overrides: Reading) -> list[pa.DataType]:
    """Doubles where a long file's first rows show measurements, whose text would take three times the memory."""
    row_size = sum(len(cell) + 1 for row in sample for cell in row.cells) / len(sample)
    is_suited = data.size > 1.1 * LONG * row_size and overrides.decimal != "," and overrides.missing is None

    def is_measured(position: int) -> bool:
        cells = [cell for row in sample for cell in row.cells[position : position + 1] if cell]
        return all(map(PLAIN.fullmatch, cells)) and len(set(filter(PRECISE.fullmatch, cells))) > 0.75 * len(sample)

    return [pa.float64() if is_suited and is_measured(at) else pa.string() for at in range(len(sample[0].cells))]


def _collect(batches: Iterable[pa.RecordBatch], limits: Limits) -> list[pa.ChunkedArray]:
    kept, n_rows = [], 0
    for batch in batches:
        n_rows += batch.num_rows
        limits.check_shape(n_rows, batch.num_columns)
        kept.append(batch)
    return list(pa.Table.from_batches(kept).columns)


def _by_arrow(
    data: pa.Buffer, separator: str, types: list[pa.DataType], limits: Limits
) -> list[pa.ChunkedArray] | None:
    width = len(types)
    names = [str(position) for position in range(width)]
    has_quotes = any(_counts(data, '"'))
    options = (
        pyarrow.csv.ReadOptions(column_names=names, block_size=BLOCK_BYTES * min(1 + width // 100, 32)),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict(zip(names, types, strict=True)),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    try:
        # Reading all at once uses every core, but cannot stop at a limit.
        if data.size > min(limits.rows * width, limits.cells):
            columns = _collect(pyarrow.csv.open_csv(pa.BufferReader(data), *options), limits)
        else:
            columns = _collect(pyarrow.csv.read_csv(pa.BufferReader(data), *options).to_batches(), limits)
    except pa.ArrowInvalid:
        return None
    return None if has_quotes and _has_open_quote(data, separator, len(columns[0])) else columns


def _counts(data: pa.Buffer, character: str) -> Iterator[int]:
    """How often it occurs in each stretch of the text."""
    text, step = np.frombuffer(data, np.uint8), 2**18
    return (int(np.count_nonzero(text[at : at + step] == ord(character))) for at in range(0, len(text), step))


def _has_open_quote(data: pa.Buffer, separator: str, n_rows: int) -> bool:
    """Arrow reads on past an open quote without a word, and swallows the rows that follow."""
    end = data[-BLOCK_BYTES:].to_pybytes()
    # With a row for every line nothing was swallowed, and only the last line is in doubt.
    if sum(_counts(data[:-1], "\n")) + 1 == n_rows and b"\n" in end[:-1]:
        data = pa.py_buffer(end[end.rindex(b"\n", 0, -1) :])
    ends = rf"\r\n\x{ord(separator):02x}"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{ends}][^{ends}]*|)'
    text = as_cell(data).view(pa.large_binary())
    return not pc.match_substring_regex(text, rf"\A{cell}(?:[{ends}]{cell})*\z")[0].as_py()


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
