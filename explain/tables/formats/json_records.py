"""JSON records: an array of objects, bare or under one key, or one object a line."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from explain.errors import UnreadableTable
from explain.tables.cells import Style
from explain.tables.reading import Limits, Reading
from explain.tables.records import from_values, keys_of
from explain.tables.table import Table, check_names

NOT_SPACE = re.compile(r"\S")


def read_json(data: pa.Buffer, overrides: Reading, limits: Limits) -> tuple[Table, Reading]:
    records = _records(list(_documents(str(data, "utf-8"), limits)))
    keys = keys_of(records)
    limits.check_shape(len(records), len(keys))
    style = Style(date_order=overrides.date_order, missing=overrides.missing)
    table = Table.build(keys, lambda position: from_values([record.get(keys[position]) for record in records], style))
    return table, overrides


def _documents(text: str, limits: Limits) -> Iterator[Any]:
    decoder, end, count = json.JSONDecoder(object_pairs_hook=_object), 0, 0
    while start := NOT_SPACE.search(text, end):
        try:
            document, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            where = f"line {error.lineno:,}, column {error.colno:,}"
            raise UnreadableTable(f"The JSON is cut off or wrong at {where}: {error.msg}.") from None
        except (RecursionError, ValueError):
            raise UnreadableTable("The JSON is nested too deeply, or holds a number that is too long.") from None
        limits.check_shape(count := count + 1, 1)
        yield document


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        check_names([key for key, _ in pairs])
    return record


def _records(documents: list[Any]) -> list[Any]:
    if len(documents) != 1:
        return documents
    [document] = documents
    if isinstance(document, list):
        return document
    nested = (
        [value for value in document.values() if isinstance(value, list | dict)] if isinstance(document, dict) else []
    )
    arrays = [value for value in nested if isinstance(value, list) and value and isinstance(value[0], dict)]
    if nested and len(arrays) != 1:
        raise UnreadableTable(
            'The JSON does not hold one array of records, such as [{"a": 1}, {"a": 2}]. '
            "From pandas, write it with orient='records'."
        )
    return arrays[0] if arrays else documents
