"""Comparing the values in `where`, as users type them, with a column's distinct values."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from explain.errors import InvalidRequest, listed, suggestion
from explain.tables.dates import parse_dates
from explain.times import parse_duration
from explain.values import Bools, Cell
from explain.wording import cell

# A year, a quarter, a month or a day. As a value it stands for all of that time.
CALENDAR_PERIOD = re.compile(r"\d{4}(-?Q[1-4]|-\d\d|-\d\d-\d\d)?")
# Looking for a similar level among more than these would take seconds.
MAX_SUGGESTED_LEVELS = 10_000


class Distinct(ABC):
    """The distinct values of the column `name`, without the missing one. Each method answers for all of them."""

    def __init__(self, name: str, values: pd.Index) -> None:
        self.name = name
        self.values = values

    @abstractmethod
    def equal_to(self, value: Cell) -> list[int]:
        """The positions of those that the value names."""

    @abstractmethod
    def span(self, bound: Cell) -> tuple[Any, Any]:
        """The lowest and the highest value that a bound stands for."""

    def at_least(self, lowest: Any) -> Bools:
        return np.asarray(self.values >= lowest, dtype=bool)

    def at_most(self, highest: Any) -> Bools:
        return np.asarray(self.values <= highest, dtype=bool)

    @property
    def extent(self) -> str:
        """A sentence on what the column holds."""
        return f"Its values run from {self.values.min()} to {self.values.max()}."

    def advice(self, value: Cell) -> str:
        """For a value that does not occur."""
        return self.extent

    def _unfit(self, value: Cell, kind: str, advice: str = "") -> InvalidRequest:
        message = f"where compares {self.name!r} with {value!r}, but that column holds {kind}. {advice or self.extent}"
        return InvalidRequest(message, "where")


class Numbers(Distinct):
    """Booleans count as 0 and 1."""

    def equal_to(self, value: Cell) -> list[int]:
        position = self._positions.get(self._read(value))
        return [] if position is None else [position]

    def span(self, bound: Cell) -> tuple[Any, Any]:
        number = self._read(bound)
        if number is None:
            raise self._unfit(bound, "numbers")
        return number, number

    def at_least(self, lowest: Any) -> Bools:
        return np.asarray(self._exact >= lowest, dtype=bool)

    def at_most(self, highest: Any) -> Bools:
        return np.asarray(self._exact <= highest, dtype=bool)

    @cached_property
    def _exact(self) -> np.ndarray:
        """As Python's own numbers, which compare exactly whatever their size."""
        return np.array(self.values.tolist(), dtype=object)

    @cached_property
    def _positions(self) -> dict[float | None, int]:
        return {number: position for position, number in enumerate(self._exact)}

    def _read(self, value: Cell) -> float | None:
        number = _as_decimal(value)
        if number is None:
            return None
        dtype = getattr(self.values.dtype, "numpy_dtype", self.values.dtype)
        if dtype == np.float32:
            with np.errstate(over="ignore"):
                return float(np.float32(number))  # The 0.1 that the user sees there is not a float64's 0.1.
        is_whole = abs(number) < 2**64 and number == number.to_integral_value()
        return int(number) if is_whole and dtype.kind != "f" else float(number)


class Durations(Distinct):
    def equal_to(self, value: Cell) -> list[int]:
        duration, _ = self.span(value)
        return [int(position) for position in np.flatnonzero(self.values == duration)]

    def span(self, bound: Cell) -> tuple[Any, Any]:
        duration = parse_duration(str(bound))
        if duration is None:
            raise self._unfit(bound, "durations", "Write one with its units, as in '2 days 3 h'.")
        return duration, duration


class Dates(Distinct):
    """A time without a zone is read in the column's zone."""

    values: pd.DatetimeIndex

    def equal_to(self, value: Cell) -> list[int]:
        first, last = self.span(value)
        return [int(position) for position in np.flatnonzero(self.at_least(first) & self.at_most(last))]

    def span(self, bound: Cell) -> tuple[Any, Any]:
        span = _time_span(str(bound).strip())
        if span is None:
            raise self._unfit(bound, "dates", "Write one as 2024-03-15, or as 2024-03-15T08:30.")
        if span[0].tz is not None and getattr(self.values, "tz", None) is None:
            raise self._unfit(bound, "times without a time zone", "Leave out the zone.")
        return span

    def at_least(self, lowest: Any) -> Bools:
        return np.asarray((self.values if lowest.tz else self._on_the_clock) >= lowest)

    def at_most(self, highest: Any) -> Bools:
        return np.asarray((self.values if highest.tz else self._on_the_clock) <= highest)

    @cached_property
    def _on_the_clock(self) -> pd.DatetimeIndex:
        return self.values.tz_localize(None)


class Periods(Dates):
    """A period is kept if any of it lies in the range."""

    values: Any

    def span(self, bound: Cell) -> tuple[Any, Any]:
        # The column's own periods come first, since its quarters may be those of a fiscal year.
        own = self.values[self.values.astype(str) == str(bound)]
        return (own[0].start_time, own[0].end_time) if len(own) else super().span(bound)

    def at_least(self, lowest: Any) -> Bools:
        return np.asarray(self.values.end_time >= lowest)

    def at_most(self, highest: Any) -> Bools:
        return np.asarray(self.values.start_time <= highest)


class Levels(Distinct):
    """Text. An exact match wins. Otherwise letter case, outer spaces and the spelling of a number may differ."""

    def equal_to(self, value: Cell) -> list[int]:
        text = cell(value) if not isinstance(value, str) else value
        if text in self._positions:
            return [self._positions[text]]
        found = self._by_meaning.get(_meaning(value), [])
        if len(found) > 1 and isinstance(value, str):
            message = f"In where, {value!r} could be any of {listed(self.values[found])} in {self.name!r}."
            raise InvalidRequest(f"{message} Write one exactly, or list them all.", "where")
        return found

    def span(self, bound: Cell) -> tuple[Any, Any]:
        message = f"where gives {self.name!r} a min or a max, but that column holds text, which has no order."
        raise InvalidRequest(f"{message} List the values to keep, from {listed(self.values)}.", "where")

    def advice(self, value: Cell) -> str:
        if len(self.values) > MAX_SUGGESTED_LEVELS:
            return f"Its first values are {listed(self.values[:3])}."
        return suggestion(str(value), self.values)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {level: position for position, level in enumerate(self.values.tolist())}

    @cached_property
    def _by_meaning(self) -> dict[Decimal | str, list[int]]:
        positions = defaultdict(list)
        for position, level in enumerate(self.values.tolist()):
            positions[_meaning(level)].append(position)
        return positions


def distinct_of(name: str, values: pd.Index) -> Distinct:
    """The kind of `Distinct` that suits the values' type."""
    if isinstance(values, pd.CategoricalIndex):
        values = values.categories.take(values.codes)
    if isinstance(values, pd.PeriodIndex):
        return Periods(name, values)
    if values.dtype.kind == "M":
        return Dates(name, pd.DatetimeIndex(values))
    if values.dtype.kind == "m":
        return Durations(name, pd.TimedeltaIndex(values))
    return Numbers(name, values) if values.dtype.kind in "biuf" else Levels(name, values)


def with_order(distinct: Distinct) -> Distinct:
    """Text as numbers or as dates, if all of it is that. A frame's text is never parsed, so it may well be."""
    if not isinstance(distinct, Levels):
        return distinct
    if all(_as_decimal(level) is not None for level in distinct.values):
        numbers = [float(_meaning(level)) for level in distinct.values]
        return Numbers(distinct.name, pd.Index(numbers))
    dates = parse_dates(pa.array(distinct.values.tolist(), pa.string()), None)
    return distinct if dates is None else Dates(distinct.name, pd.DatetimeIndex(dates.to_pandas()))


def _as_decimal(value: Cell) -> Decimal | None:
    """The finite number that a value stands for. A float would confuse long ids."""
    text = str(value).strip().casefold()
    try:
        number = Decimal({"true": "1", "false": "0"}.get(text, text))
    except InvalidOperation:
        return None
    is_number = number.is_finite() and "_" not in text and abs(number.adjusted()) < 400
    return number if is_number else None


def _meaning(value: Cell) -> Decimal | str:
    number = _as_decimal(value)
    return str(value).strip().casefold() if number is None else number


def _time_span(text: str) -> tuple[pd.Timestamp, pd.Timestamp] | None:
    """The first and the last moment that the text stands for. None unless it is plainly one date or time."""
    if not CALENDAR_PERIOD.fullmatch(text):
        parsed = parse_dates(pa.array([text]), None)
        if parsed is None:
            return None
        moment = pd.Timestamp(parsed.to_pandas().iloc[0])
        if ":" in text:
            return moment, moment
        text = moment.date().isoformat()
    try:
        period = pd.Period(text)
        return period.start_time, period.end_time
    except ValueError:
        return None
