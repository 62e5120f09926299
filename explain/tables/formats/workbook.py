"""Excel workbooks. A sheet's cells are spelled as text and then read as a CSV file's are."""

import io
import re
from itertools import islice
from typing import IO

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from explain.errors import UnreadableTable, suggestion
from explain.tables.cells import Style
from explain.tables.grid import SAMPLE_ROWS, Row, split_header, to_table
from explain.tables.packing import open_zip
from explain.tables.reading import Limits, Mark, Reading
from explain.tables.table import Table

FILLED_CELL = re.compile(rb"""\br=["']([A-Z]+)(\d{1,12})["'][^<>]*(?<!/)>""")
UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*</f>(<v ?/>|<v></v>)?</c>')
BYTES_A_CELL = 32


def read_workbook(data: pa.Buffer, overrides: Reading, limits: Limits) -> tuple[Table, Reading]:
    with open_zip(data, limits) as archive:
        for name in archive.namelist():
            # Reading each member to its end also proves that it is no larger than it says.
            with archive.open(name) as member:
                _check_member(member, limits)
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            sheet = _choose_sheet(workbook, overrides.sheet)
            limits.check_shape(sheet.height - SAMPLE_ROWS, sheet.width)
            values = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise UnreadableTable(f"The file is damaged, or is no xlsx workbook ({error}).") from None
    rows = (Row(line, [_spell(value, overrides.decimal) for value in cells]) for line, cells in enumerate(values, 1))
    filled = [row for row in rows if row.extent]
    if not filled:
        raise UnreadableTable(f"The sheet {sheet.name!r} is empty.", "sheet")
    n_sampled = SAMPLE_ROWS + (overrides.header_row or 0)
    header, body = split_header(filled[:n_sampled], overrides)
    body.extend(islice(filled, n_sampled, None))
    limits.check_shape(len(body), sheet.width)
    columns = [
        pa.chunked_array([[row.cells[position] or None for row in body]], pa.large_string())
        for position in range(len(values[0]))
    ]
    style = Style(overrides.decimal, overrides.date_order, overrides.missing)
    table, reading = to_table(header, columns, overrides, style)
    return table, reading.model_copy(update={"sheet": sheet.name})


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
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if not names:
        raise UnreadableTable("The workbook has no sheets.")
    if wanted is not None:
        if wanted not in names:
            raise UnreadableTable(f"The workbook has no sheet {wanted!r}. {suggestion(wanted, names)}", "sheet")
        return workbook.get_sheet_by_name(wanted)
    visible = (workbook.get_sheet_by_name(sheet.name) for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible)
    tables = (sheet for sheet in visible if sheet.height > 1 and sheet.width > 1)
    return next(tables, None) or workbook.get_sheet_by_name(names[0])


def _spell(value: object, decimal: Mark | None) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal or ".")
    return str(value)
