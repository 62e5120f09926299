"""Types a column of text cells. A type is taken only if every cell fits it, and the spellings are kept."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from explain.errors import UnreadableTable
from explain.tables.column import Column, encode, whole
from explain.tables.dates import parse_dates
from explain.tables.numbers import EITHER, any_match, nan_to_null, parse_numbers, plain_integers, shown_mark
from explain.tables.reading import MISSING, DateOrder, Mark

# Among numbers or dates these can only be gaps. In a column of text they may be levels, so there they stay.
PLACEHOLDERS = (
    *("-", "--", "–", "—", ".", "na", "n.a.", "N.A.", "Null", "NAN", "NaT", "\\N"),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)

# Past this many rows, fractions that hardly repeat are measurements, and none of them is a level.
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

    @property
    def gaps(self) -> tuple[str, ...]:
        return MISSING if self.missing is None else tuple(self.missing)

    @property
    def placeholders(self) -> tuple[str, ...]:
        return PLACEHOLDERS if self.gaps == MISSING else ()


def from_cells(cells: pa.ChunkedArray, style: Style) -> Column:
    """`cells` holds text, with nulls for the empty ones, or else doubles that the reader has parsed."""
    if pa.types.is_floating(cells.type):
        return Column(nan_to_null(whole(cells)))
    if len(cells) > LONG and (numbers := _long_numbers(cells, style)) is not None:
        return numbers
    distinct, codes = encode(cells)
    spellings = distinct.cast(pa.large_string())
    return Column(_parse(spellings, style), spellings, codes)


def as_text(cells: pa.ChunkedArray, missing: Sequence[str] = ()) -> Column:
    """For cells that their file declares to be text."""
    spellings, codes = encode(cells)
    return Column(_blank(spellings, pc.is_in(spellings, pa.array(missing, spellings.type))), spellings, codes)


def decimal_of(columns: Sequence[pa.ChunkedArray], separator: str | None = None) -> Mark | None:
    """The decimal mark that the file shows. A point is taken for granted, except between semicolons."""
    if any(pa.types.is_floating(cells.type) for cells in columns):
        return "."

    def spellings(n_rows: int | None) -> list[pa.Array]:
        distinct = (pc.utf8_trim_whitespace(cells[:n_rows].unique()) for cells in columns)
        return [_without(cells, MISSING + PLACEHOLDERS).drop_null() for cells in distinct]

    mark = shown_mark(seen := spellings(500))
    if mark is None and separator == ";":
        mark = shown_mark(seen := spellings(None))
    # Between commas, one column of 1,5 is too little to make a thousand of another column's 1.234.
    if (mark, separator) in ((None, ";"), (",", ",")):
        for cells in seen:
            if any_match(cells, EITHER) and shown_mark([cells]) is None and parse_numbers(cells, ",") is not None:
                example = cells.filter(pc.match_substring_regex(cells, EITHER))[0]
                raise UnreadableTable(
                    f"The file does not show whether {example} is a fraction or a whole number. "
                    "Give `decimal` as '.' or ','.",
                    "decimal",
                )
    return mark


def _without(cells: pa.Array, tokens: Sequence[str]) -> pa.Array:
    return _blank(cells, pc.is_in(cells, pa.array(["", *tokens], cells.type)))


def _blank(cells: pa.Array, where: pa.Array) -> pa.Array:
    return pc.if_else(where, None, cells) if pc.any(where).as_py() else cells


def _parse(spellings: pa.Array, style: Style) -> pa.Array:
    present = _without(pc.utf8_trim_whitespace(spellings), style.gaps)
    if present.null_count == len(present):
        return pa.array(np.zeros(len(present)), mask=np.ones(len(present), bool))
    # The first few rule out most columns of text.
    if len(present) < 1000 or _typed(present.drop_null()[:100], style) is not None:
        typed = _typed(present, style)
        if typed is not None:
            return typed
    return present if style.padded else _blank(spellings, present.is_null())


def _typed(cells: pa.Array, style: Style) -> pa.Array | None:
    cells = _without(cells, style.placeholders)
    if cells.null_count == len(cells):
        return None
    return parse_numbers(cells, style.decimal) or _booleans(cells) or parse_dates(cells, style.date_order)


def _booleans(cells: pa.Array) -> pa.Array | None:
    lower = pc.ascii_lower(cells)
    fits = pc.all(pc.is_in(lower.drop_null(), pa.array(["true", "false"]))).as_py()
    return pc.equal(lower, "true") if fits else None


def _long_numbers(cells: pa.ChunkedArray, style: Style) -> Column | None:
    """The quick ways to read numbers, which skip the search for their distinct spellings."""
    sample = cells[:SAMPLE].drop_null()
    distinct = sample.unique()
    typed = _typed(_without(pc.utf8_trim_whitespace(distinct[:500]), style.gaps), style)
    if typed is None or not (pa.types.is_integer(typed.type) or pa.types.is_floating(typed.type)):
        return None
    has_gaps = typed.null_count > 0 or style.gaps != MISSING
    if pa.types.is_integer(typed.type) and not has_gaps and (integers := plain_integers(cells)) is not None:
        return Column(integers, dtype="digits")
    if len(distinct) <= len(sample) / 2:
        return None
    gaps = style.gaps + style.placeholders
    has_gaps = has_gaps or pc.any(pc.is_in(distinct, pa.array(gaps, distinct.type))).as_py()
    numbers = parse_numbers(_without(cells, gaps) if has_gaps else cells, style.decimal)
    if numbers is None:
        return None
    may_be_codes = pa.types.is_integer(typed.type) or any_match(distinct, r"^\s*0\d")
    return Column(whole(numbers), whole(cells.cast(pa.large_string())) if may_be_codes else None)
