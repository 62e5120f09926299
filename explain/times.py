"""Durations and periods as JSON holds them: text that people read and pandas parses, such as `2 days 3 h`, `2024Q1`."""

import re

import pandas as pd

# Longest first.
UNITS = {
    "day": pd.Timedelta(days=1),
    "hour": pd.Timedelta(hours=1),
    "minute": pd.Timedelta(minutes=1),
    "second": pd.Timedelta(seconds=1),
    "millisecond": pd.Timedelta(milliseconds=1),
    "microsecond": pd.Timedelta(microseconds=1),
}
# For each of `Timedelta.components`.
_SYMBOLS = ("days", "h", "min", "s", "ms", "us", "ns")
_PART = r"\d+(\.\d+)? (days?|h|hours?|min|minutes?|s|seconds?|ms|us|ns)"
_AS_WRITTEN_HERE = re.compile(rf"-?{_PART}( {_PART})*")
# As pandas and Python write it, and in ISO 8601.
_OTHER_SPELLINGS = re.compile(r"-?\d+ days?,? \+?\d\d?:\d\d:\d\d(\.\d+)?|-?P(\d+D|(\d+D)?T([\d.]+[HMS])+)")
# By the start of pandas' name for a frequency.
_PERIOD_NAMES = {"Y": "year", "Q": "quarter", "M": "month", "W": "week", "D": "day", "h": "hour"}


def duration_text(duration: pd.Timedelta) -> str:
    """Such as `1 day`, `2 days 3 h` or `-5 min 30 s`. A sign applies to the whole."""
    components = zip(abs(duration).components, _SYMBOLS, strict=True)
    parts = [f"{count} {symbol}" for count, symbol in components if count]
    text = re.sub(r"^1 days", "1 day", " ".join(parts)) or "0 s"
    return f"-{text}" if duration < pd.Timedelta(0) else text


def parse_duration(text: str) -> pd.Timedelta | None:
    """None unless the text is a duration with its units. pandas alone would take a bare number for nanoseconds."""
    if not _AS_WRITTEN_HERE.fullmatch(text) and not _OTHER_SPELLINGS.fullmatch(text):
        return None
    try:
        return pd.Timedelta(text)
    except (ValueError, OverflowError):
        return None


def shortened_duration(text: str, n_parts: int) -> str:
    """A duration without its smaller parts, such as `2 days 3 h` for `2 days 3 h 4 min`. Other text as it is."""
    return " ".join(text.split()[: 2 * n_parts]) if _AS_WRITTEN_HERE.fullmatch(text) else text


def unit_for(span: pd.Timedelta) -> str:
    """The longest of `UNITS` that fits into the span a few times."""
    return next((name for name, length in UNITS.items() if span >= 3 * length), "microsecond")


def period_name(frequency: str) -> str:
    """What one period of this frequency is called, such as `quarter` for `Q-DEC`."""
    return _PERIOD_NAMES.get(frequency.lstrip("0123456789").partition("-")[0], "period")


def position(point: float | str) -> float:
    """A number as it is, a duration in seconds, and a date or the start of a period in seconds since 1970."""
    if not isinstance(point, str):
        return float(point)
    duration = parse_duration(point)
    if duration is not None:
        return float(duration / UNITS["second"])
    if "Q" in point:
        return pd.Period(point).start_time.timestamp()
    first_day, _, _ = point.partition("/")  # A week is written as its first and its last day.
    return pd.Timestamp(first_day).timestamp()


def is_time(text: str) -> bool:
    """Whether it is a date, a period or a duration as results write them, and so has a `position`."""
    if not _AS_WRITTEN_HERE.fullmatch(text) and not re.match(r"\d{4}(-\d\d|Q[1-4]$)", text):
        return False
    try:
        position(text)
    except ValueError:
        return False
    return True
