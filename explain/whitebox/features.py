"""Encodes the user's columns as the numbers that the learners read.

A `Feature` says how to encode one column, in any rows. A `Design` holds the encoded rows of all the features.
"""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from explain import times
from explain.errors import Mismatch, listed
from explain.models.binding.columns import Kind
from explain.models.binding.levels import Levels, is_missing
from explain.stats.quantiles import quantile_positions
from explain.values import Bools, Cell, Floats, Ints, Value

# A model of more levels than this is a look-up table that nobody can read, and it fits noise.
MAX_LEVELS = 100
# Stands for a missing value among the codes of levels. As an index, it picks the last column of a table by code.
MISSING_CODE = -1
# Dates and durations are encoded in microseconds.
MICROSECOND = times.UNITS["microsecond"]
SECOND = 10**6
DAY = 86_400 * SECOND

# Rows' positions. There is one for every cell of a table, and each tree copies them, so they are kept narrow.
RowOrder = NDArray[np.int32]

# By the `kind` of a NumPy dtype. Any other column is a category.
_KINDS: dict[str, Kind] = {"b": "boolean", "i": "integer", "u": "integer", "f": "number", "M": "date", "m": "duration"}
_WANTED = {
    "date": "dates, written like 2024-12-31",
    "duration": "durations, written like '2 days 3 h'",
    "period": "periods, written like 2024-12",
}


class Feature(Value):
    """How one column is encoded. Saved white boxes use these fields' names as keys.

    A number stays as it is, a date becomes microseconds since 1970, a duration microseconds, and a period its ordinal.
    A level becomes its code, which is its position in `levels`. A missing value becomes NaN.
    """

    name: str
    type: Kind
    levels: list[Cell] | None = None
    """The known levels. All others share the code that follows the last."""
    numbers: list[float] | None = None
    """If the levels were recoded, the number that replaces each. Any other level is then missing."""
    has_others: bool = False
    """Whether rarer levels were left out of `levels`."""
    has_gaps: bool = False
    """Whether the column had missing values."""
    in_utc: bool = False
    """Whether its dates had a time zone."""
    unit: str | None = None
    """For durations, the unit that suits their range, such as `hour`."""
    frequency: str | None = None
    """For periods, pandas' name for their frequency."""

    @classmethod
    def of(cls, name: str, column: pd.Series, kind: Kind | None = None) -> Self:
        """Choose the encoding of a column. Without `kind`, its dtype decides whether it has levels."""
        kind = kind or kind_of(column)
        if kind == "duration":
            unit = times.unit_for(pd.Timedelta(column.max() - column.min()))
            return cls(name=name, type=kind, has_gaps=column.hasnans, unit=unit)
        if kind == "period":
            return cls(name=name, type=kind, has_gaps=column.hasnans, frequency=pd.PeriodIndex(column).freqstr)
        if kind not in ("category", "boolean"):
            in_utc = isinstance(column.dtype, pd.DatetimeTZDtype)
            return cls(name=name, type=kind, has_gaps=column.hasnans, in_utc=in_utc)
        codes, distinct = pd.factorize(column, sort=True)
        has_others = len(distinct) > MAX_LEVELS
        if has_others:
            counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
            commonest = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
            repeated = commonest[counts[commonest] > 1]
            distinct = distinct[np.sort(repeated)]
        levels = [as_cell(bool(level) if kind == "boolean" else level) for level in distinct.tolist()]
        return cls(name=name, type=kind, levels=levels, has_others=has_others, has_gaps=column.hasnans)

    @classmethod
    def recoded(cls, name: str, column: pd.Series, numbers: Mapping[str, float]) -> Self:
        """Encode each level as the number given for it. `numbers` is keyed by text, as in JSON."""
        levels = [as_cell(level) for level in column.dropna().unique().tolist()]
        given = Levels(numbers)
        keys = [_matching_level(given, level) for level in levels]
        absent = [level for level, key in zip(levels, keys, strict=True) if key is None]
        if absent:
            raise Mismatch(f"recode has no number for {listed(absent)} of {name!r}. Give one for every level.")
        # Levels that these rows lack may occur in the rows that are predicted later.
        unseen = [key for key in numbers if key not in keys]
        level_numbers = [numbers[str(key)] for key in [*keys, *unseen]]
        return cls(name=name, type="number", levels=[*levels, *unseen], numbers=level_numbers, has_gaps=column.hasnans)

    @property
    def n_codes(self) -> int:
        """The number of its levels, plus one for all other levels. It is 0 for numbers, times and recoded levels."""
        if self.levels is None or self.numbers is not None:
            return 0
        return len(self.levels) + 1

    @property
    def slope_unit(self) -> tuple[str, float]:
        """What a slope is given for, such as one `day`, and the size of that in encoded values."""
        if self.frequency is not None:
            return times.period_name(self.frequency), 1
        if self.unit is not None:
            return self.unit, times.UNITS[self.unit] / MICROSECOND
        return ("day", DAY) if self.type == "date" else ("unit", 1)

    @property
    def is_time(self) -> bool:
        return self.type in ("date", "duration", "period")

    def encode(self, column: pd.Series) -> Floats:
        if self.levels is not None:
            return self._encode_levels(self.levels, column)
        try:
            if self.type == "date":
                return _in_microseconds(_as_utc(column))
            if self.type == "duration":
                return _in_microseconds(_as_durations(column))
            if self.type == "period":
                periods = pd.PeriodIndex(column, freq=self.frequency)
                return np.where(periods.isna(), np.nan, periods.astype(np.int64))
            return pd.to_numeric(column).to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            wanted = _WANTED.get(self.type, "numbers")
            raise Mismatch(f"The column {self.name!r} must hold {wanted}: {error}") from None

    def decode(self, value: float) -> float | str:
        """Turn an encoded number or time back into the user's terms. A time becomes text."""
        if not self.is_time or abs(value) == sys.float_info.max:
            return value
        if self.type == "duration":
            return times.duration_text(round(value) * MICROSECOND)
        if self.type == "period":
            return str(pd.Period(ordinal=int(value // 1), freq=self.frequency))
        moment = np.datetime64(round(value), "us")
        if not self.in_utc and value % DAY == 0:
            return str(np.datetime_as_string(moment, "D"))
        text = str(np.datetime_as_string(moment, "us" if value % SECOND else "s"))
        return f"{text}+00:00" if self.in_utc else text

    def _encode_levels(self, levels: list[Cell], column: pd.Series) -> Floats:
        known = Levels(levels)
        value_of_level = dict(zip(levels, self.numbers or range(len(levels)), strict=True))
        value_of_others = len(levels) if self.numbers is None else np.nan

        def encode_cell(cell: Cell) -> float:
            # If some levels were left out, a cell that nearly matches a known level may well be one of those.
            level = cell if self.has_others else _matching_level(known, cell)
            if level in value_of_level:
                return value_of_level[level]
            return np.nan if is_missing(cell) else value_of_others

        positions, distinct = pd.factorize(column)
        values = [encode_cell(as_cell(cell)) for cell in distinct.tolist()]
        # A missing value has the position -1, which picks the NaN.
        encoded: Floats = np.array([*values, np.nan])[positions]
        return encoded


def as_cell(value: object) -> Cell:
    """Convert to a value that JSON can hold. Anything but a boolean or a finite number becomes text."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool | int | str):
        return value
    if isinstance(value, float) and np.isfinite(value):
        return value
    return str(value)


def kind_of(column: pd.Series) -> Kind:
    dtype = column.infer_objects().dtype
    return "period" if isinstance(dtype, pd.PeriodDtype) else _KINDS.get(dtype.kind, "category")


def _matching_level(known: Levels, cell: Cell) -> Cell:
    """The known level that a cell stands for, by the strictest rule that finds one, or else None."""
    for look_up in (known.as_written, known.in_any_case, known.by_meaning):
        level: Cell = look_up(cell)
        if level is not None:
            return level
    return None


def _as_utc(column: pd.Series) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(pd.to_datetime(column, utc=True, format="ISO8601")).tz_convert(None)


def _as_durations(column: pd.Series) -> pd.TimedeltaIndex:
    if column.count() and pd.api.types.is_numeric_dtype(column):
        raise TypeError("its numbers have no unit")
    return pd.TimedeltaIndex(column)


def _in_microseconds(moments: pd.DatetimeIndex | pd.TimedeltaIndex) -> Floats:
    if moments.unit == "ns":
        # Rounding up changes no comparison with a threshold of whole microseconds.
        moments = moments.ceil("us")
    microseconds = moments.as_unit("us").to_numpy().astype(np.int64)
    return np.where(moments.isna(), np.nan, microseconds)


@dataclass(frozen=True, eq=False)
class Design:
    """The design matrix: all rows, encoded and sorted once. A fit leaves out rows by giving them a weight of 0."""

    features: list[Feature]
    values: Floats
    """`[feature, row]`."""
    known_order: RowOrder | None = None
    """The `order`, if it comes from another design."""

    @classmethod
    def of(cls, columns: Iterable[tuple[Feature, pd.Series]]) -> Self:
        pairs = list(columns)
        features = [feature for feature, _ in pairs]
        values = np.empty((len(pairs), len(pairs[0][1])))
        for position, (feature, column) in enumerate(pairs):
            values[position] = feature.encode(column)
        return cls(features, values)

    @cached_property
    def order(self) -> RowOrder:
        """For each feature, the rows in ascending order of its values, with missing values last."""
        if self.known_order is not None:
            return self.known_order
        order = np.empty(self.values.shape, dtype=np.int32)
        for position, values in enumerate(self.values):
            order[position] = np.argsort(values, kind="stable")
        return order

    @cached_property
    def n_codes(self) -> Ints:
        """Each feature's `n_codes`, which is 0 unless it is categorical."""
        return np.array([feature.n_codes for feature in self.features], dtype=np.int64)

    @cached_property
    def is_missing(self) -> Bools:
        """`[feature, row]`."""
        return np.isnan(self.values)

    def quantiles(self, features: Ints, weights: Floats, shares: Sequence[float] | Floats) -> Floats:
        """Weighted quantiles of some features' finite values, as `[feature, share]`. They are 0 if there are none.

        `weights` has a weight for each row, or is `[feature, row]`.
        """
        # Shares just inside 0 and 1 give the extremes of the rows that have weight, rather than of all rows.
        inner_shares = np.clip(shares, 1e-100, np.nextafter(1, 0))
        quantiles = np.zeros((len(features), len(shares)))
        for index, feature in enumerate(features):
            order = self.order[feature]
            ascending = self.values[feature][order]
            row_weights = weights if weights.ndim == 1 else weights[index]
            ascending_weights = np.where(np.isfinite(ascending), row_weights[order], 0.0)
            if ascending_weights.any():
                quantiles[index] = ascending[quantile_positions(ascending_weights, inner_shares)]
        return quantiles

    def imputed(self, weights: Floats) -> tuple["Design", Floats]:
        """Fill missing values with the median or the commonest level. Return that design, and each feature's fill."""
        fills = np.zeros(len(self.features))
        numeric = np.flatnonzero(self.n_codes == 0)
        fills[numeric] = self.quantiles(numeric, weights, [0.5])[:, 0]
        for feature in np.flatnonzero(self.n_codes):
            is_present = ~self.is_missing[feature]
            codes = self.values[feature, is_present].astype(np.int64)
            fills[feature] = np.bincount(codes, weights[is_present], minlength=1).argmax()

        if not self.is_missing.any():
            return self, fills
        values = np.where(self.is_missing, fills[:, None], self.values)
        order = self.order.copy()
        for feature in np.flatnonzero(self.is_missing.any(axis=1)):
            # Only the filled rows are out of order, and a stable sort merges those in quickly.
            rows = order[feature]
            order[feature] = rows[values[feature, rows].argsort(kind="stable")]
        return Design(self.features, values, order), fills
