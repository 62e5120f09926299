"""Weka's ARFF, dense or sparse. A nominal attribute becomes a categorical with its levels in the declared order."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from explain.errors import UnreadableTable
from explain.tables.cells import Style, as_text, from_cells
from explain.tables.column import Column, whole
from explain.tables.grid import renamed
from explain.tables.numbers import parse_numbers
from explain.tables.reading import Limits, Reading
from explain.tables.table import Table
from explain.tables.text import lines_of

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
UNCOMMENTED = re.compile(rf"(?:{QUOTED}|[^%])*+")
VALUE = re.compile(rf"(?:^|,)((?:{QUOTED}|[^,])*+)")
ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
NUMERIC = ("numeric", "real", "integer")

Lines = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str
    levels: list[str]

    @property
    def default(self) -> str | None:
        """What a sparse row means by leaving it out."""
        return "0" if self.kind in NUMERIC else next(iter(self.levels), None)


def read_arff(data: pa.Buffer, overrides: Reading, limits: Limits) -> tuple[Table, Reading]:
    lines = _statements(data)
    attributes = _attributes(lines)
    limits.check_shape(0, len(attributes))
    numbers, rows = [], []
    for number, line in lines:
        numbers.append(number)
        rows.append(_row(number, line, attributes))
        limits.check_shape(len(rows), len(attributes))

    def column(position: int) -> Column:
        cells = pa.chunked_array([[row[position] for row in rows]], pa.large_string())
        return _column(attributes[position], cells, numbers, overrides)

    return Table.build(renamed([attribute.name for attribute in attributes], overrides), column), overrides


def _statements(data: pa.Buffer) -> Lines:
    for number, line in enumerate(lines_of(data), 1):
        if "%" in line and (kept := UNCOMMENTED.match(line)):
            line = kept[0]
        if line := line.strip():
            yield number, line


def _attributes(lines: Lines) -> list[Attribute]:
    attributes: list[Attribute] = []
    for number, line in lines:
        if line.lower() == "@data":
            return attributes
        if not line.lower().startswith("@relation"):
            attributes.append(_attribute(number, line))
    raise UnreadableTable("The ARFF file has no @data line. It may be cut off.")


def _attribute(number: int, line: str) -> Attribute:
    if found := ATTRIBUTE.fullmatch(line):
        name, declared = _unquoted(found[1]), found[2]
        if declared.startswith("{") and declared.endswith("}"):
            return Attribute(name, "nominal", list(dict.fromkeys(map(_unquoted, _values(declared[1:-1])))))
        if kind := re.match(r"(numeric|real|integer|string|date)\b", declared.lower()):
            return Attribute(name, kind[0], [])
    raise UnreadableTable(f"Line {number:,} does not declare a numeric, nominal, string or date attribute.")


def _row(number: int, line: str, attributes: list[Attribute]) -> list[str | None]:
    if line.startswith("{") and line.endswith("}"):
        return _sparse_row(number, line[1:-1], attributes)
    values = _values(line)
    if len(values) != len(attributes):
        raise UnreadableTable(
            f"Line {number:,} has {len(values):,} values, but there are {len(attributes):,} attributes."
        )
    return [_cell(value) for value in values]


def _sparse_row(number: int, line: str, attributes: list[Attribute]) -> list[str | None]:
    cells = [attribute.default for attribute in attributes]
    for pair in filter(None, _values(line)):
        found = re.fullmatch(r"(\d{1,9})\s+(.+)", pair)
        if not found or int(found[1]) >= len(cells):
            raise UnreadableTable(f"Line {number:,} has {pair[:50]!r}, which is not an attribute's index and a value.")
        cells[int(found[1])] = _cell(found[2])
    return cells


def _values(line: str) -> list[str]:
    return [value.strip() for value in (VALUE.findall(line) if "'" in line or '"' in line else line.split(","))]


def _cell(value: str) -> str | None:
    return None if value in ("?", "") else _unquoted(value)


def _unquoted(value: str) -> str:
    if len(value) < 2 or value[0] not in "'\"" or value[0] != value[-1]:
        return value
    return re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), value[1:-1])


def _column(attribute: Attribute, cells: pa.ChunkedArray, numbers: list[int], overrides: Reading) -> Column:
    if attribute.kind == "string":
        return as_text(cells)
    if attribute.kind == "nominal":
        levels = pa.array(attribute.levels, pa.large_string())
        codes = whole(pc.index_in(cells, levels))
        _refuse_first(
            pc.and_(codes.is_null(), cells.is_valid()), "one of its declared levels", attribute, cells, numbers
        )
        typed = parse_numbers(levels, None)
        are_codes = typed is not None and len(typed.drop_null().unique()) == len(levels)
        return Column(typed if are_codes else levels, levels, codes, "category")
    column = from_cells(cells, Style(date_order=overrides.date_order))
    if attribute.kind in NUMERIC and pa.types.is_large_string(column.values.type):
        is_number = pc.match_substring_regex(cells, r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$")
        _refuse_first(pc.invert(is_number), "a number", attribute, cells, numbers)
    return column


def _refuse_first(
    wrong: pa.Array, expected: str, attribute: Attribute, cells: pa.ChunkedArray, numbers: list[int]
) -> None:
    if (row := pc.index(wrong, True).as_py()) >= 0:
        value = cells[row].as_py()[:50]
        raise UnreadableTable(f"Line {numbers[row]:,} has {value!r} for {attribute.name!r}, which is not {expected}.")
