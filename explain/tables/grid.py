"""From columns of text, as a CSV file or a sheet holds them, to a table."""

import math
import re
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from explain.errors import UnreadableTable
from explain.tables.cells import Style, from_cells
from explain.tables.layout import Layout
from explain.tables.reading import Reading
from explain.tables.table import Table

TOTAL = re.compile(r"\s*((grand )?totals?|sum|summe|gesamt|totale|totaal):?\s*", re.IGNORECASE)


def to_table(layout: Layout, columns: list[pa.ChunkedArray], overrides: Reading, style: Style) -> tuple[Table, Reading]:
    """Empties `columns`, so that each one's text is freed as soon as it is typed."""
    labels = _labels(layout, columns, overrides)
    names = renamed(list(labels.values()), overrides)
    kept = dict(enumerate(_without_blank_rows([columns[position] for position in labels])))
    columns.clear()
    has_total = _ends_in_total(list(kept.values()), style) if overrides.total_row is None else overrides.total_row
    table = Table.build(names, lambda position: from_cells(kept.pop(position)[: -1 if has_total else None], style))
    found = {
        "header_row": layout.header.line if layout.header else 0,
        "column_names": overrides.column_names if layout.header else names,
        "units_row": layout.has_units,
        "total_row": has_total,
        "decimal": style.decimal,
        "missing": list(style.gaps),
    }
    return table, overrides.model_copy(update=found)


def renamed(names: list[str], overrides: Reading) -> list[str]:
    given = overrides.column_names
    if given is not None and len(given) != len(names):
        raise UnreadableTable(
            f"`column_names` has {len(given):,} names, but the table has {len(names):,} columns.", "column_names"
        )
    return given or names


def _labels(layout: Layout, columns: list[pa.ChunkedArray], overrides: Reading) -> dict[int, str]:
    """The names of the columns to keep, by position. Those that have none are called as pandas calls them."""
    filled = {position for position, cells in enumerate(columns) if cells.null_count < len(cells)}
    if layout.header is None:
        width = max(max(filled, default=0) + 1, min(len(columns), len(overrides.column_names or ())))
        return {position: str(position) for position in range(width)}
    labels = [cell.strip() for cell in layout.header.cells]
    return {
        position: label or f"Unnamed: {position}"
        for position, label in enumerate(labels)
        if label or position in filled
    }


def _without_blank_rows(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    if not columns or not all(cells.null_count for cells in columns):
        return columns
    filled = reduce(pc.or_, (cells.is_valid() for cells in columns))
    return columns if pc.all(filled).as_py() else [cells.filter(filled) for cells in columns]


def _ends_in_total(columns: list[pa.ChunkedArray], style: Style) -> bool:
    """Whether the last row calls itself a total, and is the sum of some column."""
    if not any(len(cells) > 2 and TOTAL.fullmatch(str(cells[-1])) for cells in columns):
        return False
    typed = (from_cells(cells, style).series() for cells in columns if cells[-1].is_valid)
    numbers = (series.astype(float) for series in typed if series.dtype.kind in "if")
    return any(
        series.iloc[-1] != 0 and math.isclose(series.iloc[-1], series.iloc[:-1].sum(), rel_tol=1e-4)
        for series in numbers
    )
