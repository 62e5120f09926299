"""Dates as files write them. One whose order of day and month is open to doubt is left alone."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from explain.tables.numbers import all_match, any_match
from explain.tables.reading import DateOrder

TIME = r"([T ]\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?)?"
ZONE = r"(Z| UTC| ?[+-]\d\d(:?\d\d)?)"
YEAR_FIRST = rf"^\d{{4}}(-\d\d?-|/\d\d?/)\d\d?{TIME}{ZONE}?$"
YEAR_LAST = rf"^(\d\d?)[-./](\d\d?)[-./](\d{{4}})({TIME})$"
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*\.?"
NAMED_MONTH = rf"^(\d\d?[ -]{MONTH}[ -]|{MONTH} \d\d?,? )\d{{4}}{TIME}$"


def parse_dates(cells: pa.Array, order: DateOrder | None) -> pa.Array | None:
    """Timestamps if every cell is a date, else None."""
    if all_match(cells, YEAR_FIRST) or all_match(cells, NAMED_MONTH):
        return _timestamps(cells)
    if not all_match(cells, YEAR_LAST):
        return None
    respellings = {"day-first": r"\3-\2-\1\4", "month-first": r"\3-\1-\2\4"}
    readings = [
        _timestamps(pc.replace_substring_regex(cells, YEAR_LAST, respelling))
        for name, respelling in respellings.items()
        if order in (None, name)
    ]
    possible = [dates for dates in readings if dates is not None]
    return possible[0] if possible and possible[0].equals(possible[-1]) else None


def _timestamps(cells: pa.Array) -> pa.Array | None:
    zoned = rf":\d\d(\.\d+)?{ZONE}$"
    has_zones = any_match(cells, zoned)
    if has_zones and not all_match(cells, zoned):
        return None
    if any_match(cells, r"^\d{4}[-/](1[3-9]|[2-9]\d)"):
        return None  # The lenient parser would swap such a month with the day.
    is_iso = not any_match(cells, r"(?i)[a-su-y]")
    try:
        dates = pd.to_datetime(cells.to_pandas(), format="ISO8601" if is_iso else "mixed", utc=has_zones)
    except (ValueError, OverflowError):
        return None
    return pa.array(dates) if dates.min().year >= 1 and dates.max().year <= 9999 else None
