"""From a grid of text, as a CSV file or a sheet holds it, to a table: where it starts, and what its columns are."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from explain.errors import UnreadableTable
from explain.tables.cells import Style, from_cells
from explain.tables.reading import MISSING, Reading
from explain.tables.table import Table

SAMPLE_ROWS = 200
FIGURE = re.compile(r"[-+−($€£]*[.,]?\d[\d.,:/' \xa0\u202fT+-]*([eE][-+]?\d+)?[%)€Z]?|(?i:true|false|-?inf)")


@dataclass(frozen=True)
class Row:
    line: int
    """Where it starts, from 1."""
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def extent(self) -> int:
        """Its length without empty cells at the end."""
        return next((count for count in range(len(self.cells), 0, -1) if self.cells[count - 1].strip()), 0)


def usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest length of row, and how many rows have it."""
    return Counter(len(row.cells) for row in rows).most_common(1)[0]


def split_header(rows: list[Row], overrides: Reading) -> tuple[Row | None, list[Row]]:
    """The header, if there is one, and the rows of data, among the first rows that are not blank."""
    if overrides.header_row:
        rows = [row for row in rows if row.line >= overrides.header_row]
        if not rows or rows[0].line != overrides.header_row:
            raise UnreadableTable(f"Line {overrides.header_row:,} holds no names. Check `header_row`.", "header_row")
        return rows[0], rows[1:]
    if not rows:
        raise UnreadableTable("The file is empty.")
    start = _first_of_table(rows)
    if overrides.header_row is None and _is_header(rows[start], rows[start + 1 :], overrides.column_names):
        return rows[start], rows[start + 1 :]
    # With no header to end them, only comments and rows of another length are surely not data.
    width, _ = usual_width(rows[start:])
    above = [row for row in rows[:start] if not _is_comment(row)]
    if overrides.header_row is None and any(len(row.cells) != width for row in above):
        raise UnreadableTable(
            f"Line {rows[start].line:,} has {len(rows[start].cells):,} cells, but line {above[-1].line:,} has "
            f"{len(above[-1].cells):,}. Name every column, or give the `separator`, or `header_row` 0 for no header."
        )
    return None, [row for row in above if len(row.cells) == width] + rows[start:]


def to_table(
    header: Row | None, columns: Sequence[pa.ChunkedArray], overrides: Reading, style: Style
) -> tuple[Table, Reading]:
    """Leaves out blank rows, and blank columns that have no name."""
    labels = [cell.strip() for cell in header.cells] if header else []
    labels += [""] * (len(columns) - len(labels))
    used = [position for position, cells in enumerate(columns) if labels[position] or cells.null_count < len(cells)]
    if header is None and used:
        used = list(range(max(used[-1] + 1, min(len(columns), len(overrides.column_names or ())))))
    # Columns without a name are called as pandas calls them, so that they match a model trained there.
    found = [labels[position] or (f"Unnamed: {position}" if header else str(position)) for position in used]
    names = renamed(found, overrides)
    kept = _without_blank_rows([columns[position] for position in used])
    table = Table.build(names, lambda position: from_cells(kept[position], style))
    return table, overrides.model_copy(
        update={
            "header_row": header.line if header else 0,
            "column_names": overrides.column_names if header else names,
            "decimal": style.decimal,
            "missing": list(MISSING) if overrides.missing is None else overrides.missing,
        }
    )


def renamed(names: list[str], overrides: Reading) -> list[str]:
    given = overrides.column_names
    if given is not None and len(given) != len(names):
        raise UnreadableTable(
            f"`column_names` has {len(given):,} names, but the table has {len(names):,} columns.", "column_names"
        )
    return given or names


def _without_blank_rows(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    if not columns or not all(cells.null_count for cells in columns):
        return columns
    filled = reduce(pc.or_, (cells.is_valid() for cells in columns))
    return columns if pc.all(filled).as_py() else [cells.filter(filled) for cells in columns]


def _first_of_table(rows: list[Row]) -> int:
    """Passes over titles and comments: rows that are much emptier than the table, or set apart from it."""
    width, _ = usual_width(rows)
    fullest = max((row.n_filled for row in rows if len(row.cells) == width), default=0)
    for position, (row, following) in enumerate(pairwise(rows)):
        is_apart = following.line > row.line + 1 and row.n_filled < following.n_filled and row.cells[0].strip()
        is_sparse = row.n_filled <= fullest / 2 and not (fullest == 2 and row.extent == 2)
        if not (is_apart or is_sparse or (_is_comment(row) and not _names_columns(row, following, width))):
            return position
    return len(rows) - 1


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith("#")


def _names_columns(row: Row, following: Row, width: int) -> bool:
    """NumPy writes its header as a comment, and `#` is a common name for a first column."""
    return len(row.cells) == width and not _is_comment(following) and (width > 2 or _has_figure(following))


def _has_figure(row: Row) -> bool:
    return any(FIGURE.fullmatch(cell.strip()) for cell in row.cells)


def _is_header(first: Row, rest: list[Row], given: list[str] | None) -> bool:
    """Whether `first` differs from the rows below it as names do from values."""
    tops = [cell.strip() for cell in first.cells]
    if tops == given or not rest:
        return tops == given or not _has_figure(first)
    below = [[row.cells[at].strip() for row in rest if at < len(row.cells)] for at in range(len(tops))]
    over_figures = [top for top, cells in zip(tops, below, strict=True) if top not in MISSING and _are_figures(cells)]
    if over_figures:
        return not all(map(FIGURE.fullmatch, over_figures)) or _are_numbered_names(over_figures)
    n_recurring = sum(top in cells for top, cells in zip(tops, below, strict=True) if top)
    return given is None and n_recurring <= len(tops) / 2


def _are_figures(cells: list[str]) -> bool:
    present = [cell for cell in cells if cell not in MISSING]
    return sum(bool(FIGURE.fullmatch(cell)) for cell in present) > len(present) / 2


def _are_numbered_names(tops: list[str]) -> bool:
    """0, 1, 2, as pandas names the columns of an array, or a run of years."""
    years = all(re.fullmatch(r"(19|20)\d\d", top) for top in tops) and tops == sorted(set(tops))
    return len(tops) > 1 and (years or tops == [str(count) for count in range(len(tops))])
