"""Types a column of text cells. A type is taken only if every cell fits it, and the spellings are kept."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from explain.errors import UnreadableTable
from explain.tables.column import Column, encode
from explain.tables.dates import parse_dates
from explain.tables.numbers import EITHER, any_match, parse_numbers, shown_mark
from explain.tables.reading import MISSING, DateOrder, Mark

# Among numbers or dates these can only be gaps. In a column of text they may be levels, so there they stay.
PLACEHOLDERS = (
    *("-", "--", "–", "—", ".", "na", "n.a.", "N.A.", "Null", "none", "NONE", "NAN", "NaT", "\\N"),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)

# Past this many rows, a column whose numbers hardly repeat is a measurement or a key, and none of them a level.
LONG = 100_000
SAMPLE = 10_000


@dataclass(frozen=True)
class Style:
    """How one file spells its values."""

    decimal: Mark | None = None
    """Without it the mark is a point, and `1,234` stays text."""
    date_order: DateOrder | None = None
    missing: list[str] | None = None
    padded: bool = False
    """Whether spaces follow the separator, and so are no part of the text."""


def from_cells(cells: pa.Array | pa.ChunkedArray, style: Style) -> Column:
    """`cells` holds text, with nulls for the empty ones."""
    if len(cells) > LONG and (numbers := _measurements(cells, style)) is not None:
        return Column(numbers)
    spellings, codes = encode(cells.cast(pa.large_string()))
    return Column(_parse(spellings, style), spellings, codes)


def decimal_of(columns: Sequence[pa.ChunkedArray], in_doubt: bool) -> Mark | None:
    """The decimal mark that the file shows. `in_doubt` says that a point cannot be taken for granted."""

    def spellings(n_rows: int) -> list[pa.Array]:
        distinct = (pc.utf8_trim_whitespace(cells[:n_rows].unique()) for cells in columns)
        return [without(cells, MISSING + PLACEHOLDERS).drop_null() for cells in distinct]

    if (mark := shown_mark(spellings(500))) or not in_doubt:
        return mark
    if mark := shown_mark(everything := spellings(len(columns[0]))):
        return mark
    for cells in everything:
        if any_match(cells, EITHER) and parse_numbers(cells, ",") is not None:
            example = cells.filter(pc.match_substring_regex(cells, EITHER))[0]
            raise UnreadableTable(
                f"The file does not show whether {example} is a fraction or a whole number. "
                "Give `decimal` as '.' or ','.",
                "decimal",
            )
    return None


def without(cells: pa.Array, tokens: list[str] | tuple[str, ...]) -> pa.Array:
    return _blank(cells, pc.is_in(cells, pa.array(["", *tokens], cells.type)))


def _blank(cells: pa.Array, where: pa.Array) -> pa.Array:
    return pc.if_else(where, None, cells) if pc.any(where).as_py() else cells


def _parse(spellings: pa.Array, style: Style) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(spellings)
    present = without(trimmed, MISSING if style.missing is None else style.missing)
    if present.null_count == len(present):
        return pa.array(np.zeros(len(present)), mask=np.ones(len(present), bool))
    filled = without(present, PLACEHOLDERS) if style.missing is None else present
    if filled.null_count < len(filled):
        if (numbers := parse_numbers(filled, style.decimal)) is not None:
            # Beside a few whole numbers, "none" or "-" is as likely the lowest step of a scale.
            is_scale = filled.null_count > present.null_count and _is_scale(numbers, present)
            if not is_scale:
                return numbers
        elif (typed := _booleans(filled) or parse_dates(filled, style.date_order)) is not None:
            return typed
    return present if style.padded else _blank(spellings, present.is_null())


def _is_scale(numbers: pa.Array, cells: pa.Array) -> bool:
    return bool(pa.types.is_integer(numbers.type) and pc.any(pc.equal(pc.ascii_lower(cells), "none")).as_py())


def _booleans(cells: pa.Array) -> pa.Array | None:
    lower = pc.ascii_lower(cells)
    fits = pc.all(pc.is_in(lower.drop_null(), pa.array(["true", "false"]))).as_py()
    return pc.equal(lower, "true") if fits else None


def _measurements(cells: pa.Array | pa.ChunkedArray, style: Style) -> pa.Array | None:
    """The quick way for fractions that hardly repeat, which skips the search for their distinct spellings."""
    sample = pa.chunked_array(cells[:SAMPLE]).combine_chunks().drop_null()
    distinct = sample.unique()
    if len(distinct) <= len(sample) / 2 or not pa.types.is_floating((typed := _parse(distinct, style)).type):
        return None
    if pc.any(pc.match_substring_regex(distinct, r"^\s*0\d")).as_py():
        return None  # Codes, such as 042.10.
    if typed.null_count or style.missing is not None:
        cells = without(cells, MISSING if style.missing is None else style.missing)
    return parse_numbers(pa.chunked_array(cells).combine_chunks(), style.decimal)
