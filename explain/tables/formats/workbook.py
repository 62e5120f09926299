"""Excel workbooks. A sheet's cells are spelled as text and then read as a CSV file's are."""

import io
import re
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import IO

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from explain.errors import UnreadableTable, suggestion
from explain.tables.cells import Style, decimal_of
from explain.tables.grid import to_table
from explain.tables.layout import SAMPLE_ROWS, Row, find_layout
from explain.tables.packing import open_zip
from explain.tables.reading import Limits, Mark, Reading
from explain.tables.table import Table

FILLED_CELL = re.compile(rb"""\br=["']([A-Z]+)(\d{1,12})["'][^<>]*(?<!/)>""")
UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*</f>(<v ?/>|<v></v>)?</c>')
BYTES_A_CELL = 32


def read_workbook(data: pa.Buffer, overrides: Reading, limits: Limits) -> tuple[Table, Reading]:
    name, values = _load(data, overrides.sheet, limits)
    rows = (Row(line, [_spell(value, None) for value in cells]) for line, cells in enumerate(values, 1))
    sample = list(
        islice((row for row in rows if row.extent), SAMPLE_ROWS + min(overrides.header_row or 0, len(values)))
    )
    if not sample:
        raise UnreadableTable(f"The sheet {name!r} is empty.", "sheet")
    layout = find_layout(sample, overrides)
    body = values[layout.body[0].line - 1 :]
    limits.check_shape(len(body), len(body[0]))
    # Only numbers that were typed as text have a decimal mark.
    texts = ([value if isinstance(value, str) else "" for value in cells] for cells in zip(*body[:500], strict=True))
    decimal = overrides.decimal or decimal_of([_cells(cells, None) for cells in texts])
    columns = [_cells(cells, decimal) for cells in zip(*body, strict=True)]
    table, reading = to_table(layout, columns, overrides, Style(decimal, overrides.date_order, overrides.missing))
    return table, reading.model_copy(update={"sheet": name})


def _load(data: pa.Buffer, wanted: str | None, limits: Limits) -> tuple[str, Sequence[Sequence[object]]]:
    with open_zip(data, limits) as archive:
        for name in archive.namelist():
            # Reading each member to its end also proves that it is no larger than it says.
            with archive.open(name) as member:
                _check_member(member, limits)
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            sheet = _choose_sheet(workbook, wanted)
            limits.check_shape(sheet.height - SAMPLE_ROWS, sheet.width)
            return sheet.name, sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise UnreadableTable(f"The file is damaged, or is no xlsx workbook ({error}).") from None


def _check_member(member: IO[bytes], limits: Limits) -> None:
    """A sheet is loaded as a full rectangle, so one far cell in a tiny file could take all memory."""
    n_rows, n_columns, tail = 0, 0, b""
    while block := member.read(2**22):
        text, tail = tail + block, block[-200:]
        if "worksheets/" not in member.name:
            continue
        if formula := UNCALCULATED.search(text):
            raise UnreadableTable(
                f"Cell {formula[1].decode()} holds a formula that was never calculated. "
                "Open the workbook in a spreadsheet program and save it."
            )
        if places := FILLED_CELL.findall(text):
            n_rows = max(n_rows, *(int(row) for _, row in places))
            n_columns = max(n_columns, *map(_column_number, {letters for letters, _ in places}))
            limits.check_size(n_rows * n_columns * BYTES_A_CELL)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * int(26**place) for place, letter in enumerate(reversed(letters[-8:])))


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    """The one asked for, or else the first visible one that holds more than a note."""
    load = partial(workbook.get_sheet_by_name, load_merged_cells=False)
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if not names:
        raise UnreadableTable("The workbook has no sheets.")
    if wanted is not None:
        if wanted not in names:
            raise UnreadableTable(f"The workbook has no sheet {wanted!r}. {suggestion(wanted, names)}", "sheet")
        return load(wanted)
    visible = (load(sheet.name) for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible)
    tables = (sheet for sheet in visible if sheet.height > 1 and sheet.width > 1)
    return next(tables, None) or load(names[0])


def _cells(values: Sequence[object], decimal: Mark | None) -> pa.ChunkedArray:
    return pa.chunked_array([[_spell(value, decimal) or None for value in values]], pa.large_string())


def _spell(value: object, decimal: Mark | None) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal or ".")
    return str(value)
