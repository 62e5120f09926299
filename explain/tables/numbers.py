"""Numbers as people write them. Arrow's parser gives the correctly rounded double."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from explain.tables.reading import Mark

CURRENCY = r"[$€£¥₹]"
SPACES = r" '’\x{a0}\x{202f}\x{2009}"  # noqa: RUF001
# 1.234 and 1,234 are each a fraction in one country and a whole number in the next.
EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


def parse_numbers(cells: pa.Array, decimal: Mark | None) -> pa.Array | None:
    """Integers if every cell is one, else doubles if every cell is a number, else None."""
    doubles = None if decimal == "," else _doubles(cells)
    if doubles is None:
        cells = _plain(cells, decimal)
        doubles = _doubles(cells)
    if doubles is None:
        return None
    if not (all_match(cells[:100], r"^[+-]?\d+$") and all_match(cells, r"^[+-]?\d+$")):
        return nan_to_null(doubles)
    try:
        return pc.ascii_ltrim(cells, "+").cast(pa.int64())
    except pa.ArrowInvalid:
        return None  # Past 64 bits they are keys, which a double would round.


def nan_to_null(doubles: pa.Array) -> pa.Array:
    gaps = pc.is_nan(doubles)
    return pc.if_else(gaps, None, doubles) if pc.any(gaps).as_py() else doubles


def plain_integers(cells: pa.ChunkedArray) -> pa.Array | None:
    """The integers in their narrowest type, if each is written exactly as `str` would write it."""
    # Arrow would also take 0x1F.
    if any(np.frombuffer(chunk.buffers()[2], np.uint8).max(initial=0) > ord("9") for chunk in cells.chunks):
        return None
    try:
        integers = cells.cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    ends = pc.min_max(integers).as_py()
    largest = max(ends["max"], -ends["min"])
    if largest >= 10**18:
        return None
    narrow = integers.cast(pa.from_numpy_dtype(np.min_scalar_type(-largest - 1)), safe=False).combine_chunks()
    # Any other spelling is longer, so the total length tells whether there is one.
    numbers = narrow.drop_null().to_numpy()
    sizes = np.abs(numbers)
    n_digits = len(sizes) + sum(np.count_nonzero(sizes >= 10**power) for power in range(1, len(str(largest))))
    return narrow if n_digits + np.count_nonzero(numbers < 0) == pc.sum(pc.binary_length(cells)).as_py() else None


def shown_mark(columns: Iterable[pa.Array]) -> Mark | None:
    """The decimal mark that more of these columns can only be read with."""
    votes = {".": 0, ",": 0}
    for cells in columns:
        if any_match(cells, r"\d[.,]|[.,]\d"):
            point, comma = (_doubles(_plain(cells, mark)) is not None for mark in (".", ","))
            if point != comma:
                votes["." if point else ","] += 1
    if votes[","] > votes["."]:
        return ","
    return "." if votes["."] else None


def all_match(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(cells, pattern), min_count=0).as_py())


def any_match(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _doubles(cells: pa.Array | None) -> pa.Array | None:
    if cells is None:
        return None
    try:
        cells[:100].cast(pa.float64())  # Arrow is slow to fail on many cells.
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _plain(cells: pa.Array, decimal: Mark | None) -> pa.Array | None:
    """Respells numbers with a point and nothing to group or adorn them; None if a mark is out of place."""
    cells = pc.utf8_trim_whitespace(cells)
    if any_match(cells, rf"[(−]|\d-$|{CURRENCY}") and (cells := _unadorned(cells)) is None:
        return None
    if decimal is None and any_match(cells, ",") and shown_mark([cells]) != ".":
        return None
    group = f"[{'.' if decimal == ',' else ','}{SPACES}]"
    if len(grouped := cells.filter(pc.match_substring_regex(cells, group))):
        if not all_match(grouped, rf"^[+-]?[1-9]\d{{0,2}}({group}\d\d)*({group}\d{{3}})+([{decimal or '.'}]\d*)?$"):
            return None
        cells = pc.replace_substring_regex(cells, group, "")
    return pc.replace_substring(cells, ",", ".") if decimal == "," else cells


def _unadorned(cells: pa.Array) -> pa.Array | None:
    """Drops the column's one currency sign, and writes an accountant's (5) or 5- and a printer's minus as -5."""
    signs = pc.extract_regex(cells, f"(?P<sign>{CURRENCY})").drop_null()
    if len(pc.struct_field(signs, "sign").unique()) > 1:
        return None
    cells = pc.replace_substring_regex(cells, rf"^([-−(]?){CURRENCY}\pZ*(.)|(.)\pZ*{CURRENCY}(\)?)$", r"\1\2\3\4")
    return pc.replace_substring_regex(pc.utf8_trim_whitespace(cells), r"^\(([\d.].*)\)$|^(\d+[.,]\d+)-$|^−", r"-\1\2")
