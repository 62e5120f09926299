"""A table's column of numbers, times or text, converted for a model. `level_column` has the column of levels."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple, cast

import numpy as np
import pandas as pd

from explain.errors import InvalidRequest, Mismatch, listed
from explain.models.binding.expectations import Expectation
from explain.models.binding.levels import is_missing, meaning
from explain.models.binding.stated_types import as_stated_dtype
from explain.values import Cell, Note

Kind = Literal["number", "integer", "boolean", "date", "duration", "period", "category"]

_INT64_LIMIT = 2**63


PASSED_ON = "They are passed on as they are."


class NewLevel(NamedTuple):
    """A record's value that the model has not seen."""

    feature: str
    level: Cell
    treatment: str
    """A sentence on what becomes of such values."""


class BoundColumn(ABC):
    name: str
    kind: Kind
    values: pd.Series
    """The table's values, as the model takes them."""
    notes: Sequence[Note] = ()

    @abstractmethod
    def convert(self, cells: Sequence[Cell]) -> pd.Series:
        """A request's values, converted by the same rules as the table's."""

    def read(self, cells: Sequence[Cell]) -> tuple[pd.Series, dict[int, NewLevel]]:
        """Like `convert`, but a new level is taken as it would be in the table. Those are given too, by position."""
        return self.convert(cells), {}

    def for_model(self, values: pd.Series) -> pd.Series:
        """Some `values`, or a result of `convert`, with any last cast that only the model should see."""
        return values

    def _refusal(self, cell: Cell, wanted: str) -> InvalidRequest:
        return InvalidRequest(f"The model takes {self.name!r} as {wanted}, which {cell!r} is not.")


class NumberColumn(BoundColumn):
    """Numbers or truth values. They get a NumPy dtype, unless a sample showed that the model takes their own."""

    DTYPE_KINDS = "biuf"

    def __init__(self, name: str, typed: pd.Series, expected: Expectation) -> None:
        self.name = name
        self._expected = expected
        numbers = typed if typed.dtype.kind in self.DTYPE_KINDS else self._parse(typed)
        self.kind = _number_kind(numbers, expected)
        has_expected_dtype = expected.dtype is not None and numbers.dtype == expected.dtype
        self.values = numbers if has_expected_dtype else _with_numpy_dtype(numbers)
        if expected.stated_dtype is not None:
            self.values = as_stated_dtype(self.values, expected.stated_dtype)
            # Integers keep their kind when they become floats, so that their grids stay whole.
            if "b" in (numbers.dtype.kind, self.values.dtype.kind):
                self.kind = _number_kind(self.values, expected)

    def _parse(self, typed: pd.Series) -> pd.Series:
        codes, distinct = pd.factorize(typed)
        cells = distinct.tolist()
        numbers = [None if is_missing(cell) else meaning(cell) for cell in cells]
        others = [
            cell for cell, number in zip(cells, numbers, strict=True) if not isinstance(number, int | float | None)
        ]
        if others:
            raise Mismatch(
                f"The model takes {self.name!r} as numbers, but the dataset has {listed(others, 5)} there. Correct "
                "those cells, or say that they are missing. If the column was encoded before training, give it "
                "encoded, or make the encoder a step of the model's pipeline."
            )
        array = pd.Series(numbers, dtype=_nullable_dtype(numbers)).array
        return pd.Series(array.take(codes, allow_fill=True))

    def convert(self, cells: Sequence[Cell]) -> pd.Series:
        numbers = [self._number(cell) for cell in cells]
        dtype = self.values.dtype
        with suppress(OverflowError, TypeError, ValueError), np.errstate(all="ignore"):
            converted = pd.Series(numbers, dtype=dtype)
            if dtype.kind == "f" or [None if is_missing(value) else value for value in converted] == numbers:
                return converted
        # A fraction, a missing value or a large number does not fit the column's own dtype.
        return pd.Series(numbers, dtype=np.float64)

    def for_model(self, values: pd.Series) -> pd.Series:
        expected = self._expected
        # Boosters refuse objects. If a model reads the numbers too, they became objects only on the way to the encoder.
        if expected.needs_objects and "number" not in expected.uses:
            return values.astype(object).where(values.notna(), expected.missing_value)
        if expected.float_dtype is not None and values.dtype.kind != "f":
            return values.astype(expected.float_dtype)
        if expected.refuses_booleans and values.dtype == bool:
            return values.astype(np.uint8)
        return values

    def _number(self, cell: Any) -> float | None:
        # This is nearly every cell, and grids are long, so it is tested first.
        if type(cell) in (float, int) and abs(cell) <= sys.float_info.max:
            return cast(float, cell)
        if is_missing(cell):
            return None
        number = meaning(cell.item() if isinstance(cell, np.generic) else cell)
        if not isinstance(number, int | float) or not abs(number) <= sys.float_info.max:
            raise self._refusal(cell, "true or false" if self.kind == "boolean" else "a finite number")
        return number


def _nullable_dtype(numbers: list[float | None]) -> str:
    present = [number for number in numbers if number is not None]
    types = {type(number) for number in present}
    if types == {bool}:
        return "boolean"
    if types == {int} and all(abs(number) < _INT64_LIMIT for number in present):
        return "Int64"
    return "float64"


def _with_numpy_dtype(numbers: pd.Series) -> pd.Series:
    dtype = np.dtype(getattr(numbers.dtype, "numpy_dtype", numbers.dtype))  # type: ignore[arg-type]
    if numbers.hasnans and dtype.kind != "f":  # NumPy's integers and booleans cannot be missing.
        return numbers.astype(np.float64)
    return numbers.astype(dtype)


def _number_kind(numbers: pd.Series, expected: Expectation) -> Kind:
    if numbers.dtype.kind == "b":
        return "boolean"
    if expected.uses & {"level", "label"} and "number" not in expected.uses:
        return "category"
    if numbers.dtype.kind in "iu":
        return "integer"
    if numbers.hasnans and numbers.count() > 0:
        # pandas holds integers as floats when some are missing.
        are_whole = (numbers.dropna().astype(np.float64) % 1 == 0).all()
        return "integer" if are_whole else "number"
    return "number"


class DateColumn(BoundColumn):
    kind: Kind = "date"

    def __init__(self, name: str, typed: pd.Series) -> None:
        self.name = name
        self.values = typed

    def convert(self, cells: Sequence[Cell]) -> pd.Series:
        return pd.Series([self._timestamp(cell) for cell in cells], dtype=self.values.dtype)

    def _timestamp(self, cell: Cell) -> pd.Timestamp | None:
        """The cell in the column's time zone. A time without a zone is taken to be in that one."""
        if is_missing(cell):
            return None
        timestamp = meaning(cell)
        if not isinstance(timestamp, pd.Timestamp):
            raise self._refusal(cell, "a date, written like 2024-12-31")
        zone = self.values.dt.tz
        if timestamp.tz is None:
            return timestamp.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
        if zone is None:
            raise self._refusal(cell, "a date without a time zone")
        return timestamp.tz_convert(zone)


class DurationColumn(BoundColumn):
    kind: Kind = "duration"

    def __init__(self, name: str, typed: pd.Series) -> None:
        self.name = name
        self.values = typed

    def convert(self, cells: Sequence[Cell]) -> pd.Series:
        return pd.Series([self._duration(cell) for cell in cells], dtype=self.values.dtype)

    def _duration(self, cell: Cell) -> pd.Timedelta | None:
        if is_missing(cell):
            return None
        duration = meaning(cell)
        if not isinstance(duration, pd.Timedelta):
            raise self._refusal(cell, "a duration, written like '2 days 3 h' or 'P2DT3H'")
        unit = self.values.dt.unit
        try:
            return duration.as_unit(unit, round_ok=False)
        except ValueError:
            raise self._refusal(cell, f"a whole number of {unit}") from None


class PeriodColumn(BoundColumn):
    kind: Kind = "period"

    def __init__(self, name: str, typed: pd.Series) -> None:
        self.name = name
        self.values = typed

    def convert(self, cells: Sequence[Cell]) -> pd.Series:
        return pd.Series([self._period(cell) for cell in cells], dtype=self.values.dtype)

    def _period(self, cell: Cell) -> pd.Period | None:
        """A date stands for the period that holds it."""
        if is_missing(cell):
            return None
        frequency = self.values.dt.freq
        try:
            return pd.Period(str(cell), frequency)
        except ValueError:
            raise self._refusal(cell, f"a period, written like {pd.Period('2024-12-31', frequency)}") from None


def time_column(name: str, typed: pd.Series) -> BoundColumn | None:
    """The column, if it holds dates, durations or periods. They reach the model in their own dtype."""
    if isinstance(typed.dtype, pd.PeriodDtype):
        return PeriodColumn(name, typed)
    if typed.dtype.kind == "m":
        return DurationColumn(name, typed)
    return DateColumn(name, typed) if typed.dtype.kind == "M" else None


class TextColumn(BoundColumn):
    """Text for which the model reveals no levels. It is passed on as it is."""

    kind: Kind = "category"

    def __init__(self, name: str, text: pd.Series, missing_value: Any = np.nan) -> None:
        self.name = name
        self.values = text
        self._missing_value = missing_value

    def convert(self, cells: Sequence[Cell]) -> pd.Series:
        texts = [self._missing_value if cell is None else str(cell) for cell in cells]
        return pd.Series(texts, dtype=self.values.dtype)
