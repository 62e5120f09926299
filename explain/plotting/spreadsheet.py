"""A result's flat table as CSV that is safe to open in a spreadsheet.

The text is what Python's `csv` module writes. That module takes minutes for the largest tables, so Arrow joins the
columns, and a cell that many rows repeat is written out once.
"""

import re
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from explain.plotting.table_blocks import Block, Blocks, arrow_column, cells
from explain.values import Floats

FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")  # noqa: RUF001 - some locales take the wide forms too
NEEDS_QUOTES = re.compile('[,"\r\n]')
# Arrow spells fractions of these sizes as Python does. Outside them, one of the two may use an exponent.
MIN_PLAIN_FRACTION = 1e-4
MAX_PLAIN_FRACTION = 1e9


def write_csv(blocks: Blocks, file: IO[bytes]) -> None:
    """A column for each that any of the blocks has."""
    columns = list(dict.fromkeys(column for block in blocks() for column in block))
    file.write(",".join(map(_field, columns)).encode() + b"\r\n")
    for block in blocks():
        if block:
            file.write(_lines(block, columns))


def _lines(block: Block, columns: list[str]) -> bytes:
    fields = [arrow_column(block, column, _fields) for column in columns]
    lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*fields, ","), "", "\r\n")
    text: str = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_py()
    return text.encode()


def _fields(values: NDArray[Any]) -> pa.Array:
    if values.dtype == object:
        return pa.array(map(_field, values), pa.string())
    return _float_fields(values)


def _float_fields(values: Floats) -> pa.Array:
    sizes = np.abs(values)
    is_special = (sizes < MIN_PLAIN_FRACTION) | (sizes > MAX_PLAIN_FRACTION) | (values == np.round(values))
    # By their bits, since 0.0 equals -0.0. Zeros are common, and so are written out once.
    distinct, positions = np.unique(values[is_special].view(np.int64), return_inverse=True)
    special = _fields(cells(distinct.view(np.float64).tolist())).take(positions)
    return pc.replace_with_mask(pa.array(values).cast(pa.string()), is_special, special)


def _field(cell: object) -> str:
    if cell is None:
        return ""
    if isinstance(cell, int | float):
        return str(cell)
    text = _escape_formula(str(cell))
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text


def _escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = text.lstrip().startswith(FORMULA_STARTS) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula else text
