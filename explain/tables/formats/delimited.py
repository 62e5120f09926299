"""CSV, TSV and the like. The first lines show the dialect and the header."""

import csv
import re

import pyarrow as pa
import pyarrow.csv

from explain.errors import LimitExceeded
from explain.tables.cells import Style, decimal_of
from explain.tables.formats.rows import Dialect, read_body
from explain.tables.grid import to_table
from explain.tables.layout import SAMPLE_ROWS, Row, find_layout, usual_width
from explain.tables.reading import Limits, Reading
from explain.tables.table import Table
from explain.tables.text import lines_of

# In order of preference: commas also occur within numbers and sentences.
SEPARATORS = "\t;|,"
LONGEST_LINE = 2**24
MOST_PREAMBLE = 100_000


def read_delimited(data: pa.Buffer, overrides: Reading, limits: Limits) -> tuple[Table, Reading]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    lines = _first_lines(data, overrides.header_row or 0)
    hint = re.fullmatch(r'"?sep=([\t -~])"?\s*', lines[0]) if lines else None  # Excel's way to name the separator.
    sample = ["\n", *lines[1:]] if hint else lines
    dialect = _dialect(sample, overrides.separator or (hint[1] if hint else _separator(sample)))
    layout = find_layout(list(dialect.rows(sample, strict=False)), overrides)
    limits.check_shape(0, layout.first.extent)
    start = len("".join(lines[: layout.body[0].line - 1]).encode())
    columns = read_body(data[start:], dialect, layout, overrides, limits)
    decimal = overrides.decimal or decimal_of(columns, dialect.separator)
    style = Style(decimal, overrides.date_order, overrides.missing, padded=_is_padded(layout.body))
    table, reading = to_table(layout, columns, overrides, style)
    return table, reading.model_copy(update={"separator": dialect.separator})


def _first_lines(data: pa.Buffer, skipped: int) -> list[str]:
    """Enough lines for a sample of rows, after any blank lines and comments."""
    text, lines, n_rows, size = lines_of(data), list[str](), 0, 0
    while n_rows < SAMPLE_ROWS and (n_rows < 10 or size < 2**20) and (line := text.readline(LONGEST_LINE)):
        lines.append(line)
        if len(line) == LONGEST_LINE:
            raise LimitExceeded(f"Line {len(lines):,} is longer than {LONGEST_LINE:,} characters, which is the limit.")
        if len(lines) > skipped and not line.startswith("#") and line.strip(" \r\n" + SEPARATORS):
            n_rows, size = n_rows + 1, size + len(line)
        if len(lines) > MOST_PREAMBLE:
            raise LimitExceeded(f"The table does not start within {MOST_PREAMBLE:,} lines, which is the limit.")
    return lines


def _dialect(lines: list[str], separator: str) -> Dialect:
    plain = Dialect(separator)
    spaced = any(re.match(r' +"', cell) for row in plain.rows(lines, strict=False) for cell in row.cells[1:])
    return Dialect(separator, skips_spaces=spaced or separator == " ")


def _separator(lines: list[str]) -> str:
    """The one that cuts the largest share of rows into equally many cells."""

    def agreement(separator: str) -> float:
        rows = list(_dialect(lines, separator).rows(lines, strict=False))
        divided = [row for row in rows if len(row.cells) > 1]
        # A mark within a few cells of a single column is no separator.
        is_stray = len(divided) < len(rows) / 4 and len(rows[0].cells) == 1
        return 0 if is_stray or not divided else usual_width(divided)[1] / len(rows)

    best = max(SEPARATORS, key=agreement)
    if agreement(best):
        return best
    has_spaced_numbers = all(re.search(r"(^| )-?[\d.]+ +-?[\d.]+(\s|$)", line) for line in lines[1:] if line.strip())
    return " " if has_spaced_numbers and len(lines) > 1 and agreement(" ") else ","


def _is_padded(rows: list[Row]) -> bool:
    later = [cell for row in rows for cell in row.cells[1:] if cell]
    return sum(cell.startswith(" ") for cell in later) > len(later) / 2
