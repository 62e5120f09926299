"""Finds the header among the first rows of a CSV file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from explain.errors import UnreadableTable
from explain.tables.reading import MISSING, Reading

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


@dataclass(frozen=True)
class Layout:
    header: Row | None
    body: list[Row]
    """The first rows of data."""
    has_units: bool

    @property
    def first(self) -> Row:
        """The row that sets the table's width."""
        return self.header or self.body[0]


def find_layout(rows: list[Row], overrides: Reading) -> Layout:
    """`rows` are the first that are not blank."""
    if not rows:
        raise UnreadableTable("The file is empty.")
    header, body = _split(rows, overrides)
    has_units = overrides.units_row
    if has_units is None:
        has_units = header is not None and len(body) > 2 and _are_units(body[0], body[1:])
    if len(body) <= has_units:
        raise UnreadableTable("The file has a header, but no rows.")
    return Layout(header, body[has_units:], has_units)


def _split(rows: list[Row], overrides: Reading) -> tuple[Row | None, list[Row]]:
    if overrides.header_row:
        rows = [row for row in rows if row.line >= overrides.header_row]
        if not rows or rows[0].line != overrides.header_row:
            raise UnreadableTable(f"Line {overrides.header_row:,} holds no names. Check `header_row`.", "header_row")
        return rows[0], rows[1:]
    start = _first_of_table(rows)
    if overrides.header_row is None and _is_header(rows[start], rows[start + 1 :], overrides.column_names):
        return rows[start], rows[start + 1 :]
    # With no header below them, the rows above may be titles, data, or a header that lacks names.
    above = [row for row in rows[:start] if not _is_comment(row)]
    if above and overrides.header_row is None:
        raise UnreadableTable(
            f"Line {above[-1].line:,} fills {above[-1].n_filled:,} of the {len(rows[start].cells):,} cells that line "
            f"{rows[start].line:,} has, so it may not be the header. Name every column, or give the `separator`, "
            "or `header_row` (0 for none).",
            "header_row",
        )
    return None, [row for row in above if len(row.cells) == len(rows[start].cells)] + rows[start:]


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
    below = _below(first, rest)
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


def _are_units(first: Row, rest: list[Row]) -> bool:
    """Whether `first` has words or dashes over the figures, and nothing that could be a value over the text."""
    tops = [cell.strip() for cell in first.cells]
    below = _below(first, rest)
    if any(top in cells for top, cells in zip(tops, below, strict=True) if top not in MISSING):
        return False  # a unit stands once; a word that comes again is a value, such as `unknown`
    numeric = [_are_figures(cells) for cells in below]
    over_figures = [top for top, is_numeric in zip(tops, numeric, strict=True) if is_numeric and top not in MISSING]
    over_text = [top for top, is_numeric in zip(tops, numeric, strict=True) if not is_numeric]
    return (
        len(over_figures) > 1
        and not any(re.match(r"\W*\d", top) or FIGURE.fullmatch(top) for top in over_figures)
        and all(re.fullmatch(r"-?|\(.*\)|\[.*\]", top) for top in over_text)
    )


def _below(first: Row, rest: list[Row]) -> list[list[str]]:
    return [[row.cells[at].strip() for row in rest if at < len(row.cells)] for at in range(len(first.cells))]
