"""Grids: the values at which a feature's effect is computed, and how the rows are distributed along them."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from explain.stats.quantiles import quantile_positions
from explain.times import duration_text
from explain.values import Cell, Floats, Ints, Value

FeatureType = Literal["number", "integer", "boolean", "date", "duration", "period", "category"]
GridType = Literal["uniform", "quantile"]

MAX_LEVELS = 100
# The position of a value that lies beyond a grid's ends, or of a level that the grid lacks.
OFF_GRID = -1
# Up to here, float64 holds every whole number.
LARGEST_EXACT_INTEGER = 2**53


def has_levels(kind: FeatureType) -> bool:
    """Whether a feature's values are unordered levels, as opposed to numbers or times."""
    return kind in ("category", "boolean")


def commonest(weights: Floats, count: int) -> Ints:
    """The positions of the `count` largest weights, in ascending order. Of equal weights, the first are kept."""
    return np.sort(np.argsort(-weights, kind="stable")[:count])


class Distribution(Value):
    counts: list[float]
    """The weight of the rows at, or nearest to, each grid point."""
    outside: float
    """The weight of the other rows: beyond the grid's ends, or of a level that it lacks."""


@dataclass(frozen=True)
class ValueCounts:
    """A feature's distinct values in a sample, in ascending order, with the weight of the rows that have each."""

    type: FeatureType
    values: np.ndarray
    weights: Floats
    missing: float = 0
    """The weight of the rows whose value is missing."""
    dtype: Any = None
    """The column's own. `values` holds the local times of dates that have a time zone, and the ordinals of periods."""

    @classmethod
    def of(cls, column: "pd.Series[Any]", kind: FeatureType, rows: Ints, row_weights: Floats) -> "ValueCounts":
        """Count the column's values in the given rows. Infinite values are left out."""
        if has_levels(kind):
            codes, levels = pd.factorize(column.take(rows), sort=True)
            # A missing value's code is -1, so its weight comes first.
            weights = np.bincount(codes + 1, row_weights, len(levels) + 1).astype(np.float64)
            return cls(kind, np.array(cells(levels), dtype=object), weights[1:], missing=float(weights[0]))
        values = _ordered_values(column.array.take(rows), kind)
        is_finite = np.isfinite(values)
        if (row_weights == 1).all():
            distinct, counts = np.unique(values[is_finite], return_counts=True)
        else:
            distinct, codes = np.unique(values[is_finite], return_inverse=True)
            counts = np.bincount(codes, row_weights[is_finite])
        missing = float(row_weights[pd.isna(values)].sum())
        return cls(kind, distinct, counts.astype(np.float64), missing, column.dtype)

    def grid(self, size: int, spacing: GridType, percentiles: tuple[float, float]) -> list[Cell]:
        """The commonest levels, or up to about `size` numbers or dates; and then None, if values are missing."""
        if has_levels(self.type):
            points = self.values[commonest(self.weights, MAX_LEVELS)]
        elif len(self.values) <= size:
            points = self.values
        else:
            points = self._spaced_points(size, spacing, percentiles)
            has_collapsed = len(points) <= size // 4 and (spacing == "quantile" or len(points) == 1)
            if has_collapsed:
                # One value fills the percentiles, so let each distinct value count once.
                unweighted = replace(self, weights=np.ones(len(self.values)))
                mode = self.values[self.weights.argmax()]
                points = np.union1d(unweighted._spaced_points(size, spacing, percentiles), mode)
        grid = cells(_in_dtype(points, self.dtype))
        if self.missing > 0:
            grid.append(None)
        return grid

    def distribution(self, grid: list[Cell]) -> Distribution:
        """The weight of the rows that are nearest to each point of the grid."""
        nearest = _nearest_positions(self.values, self.type, self.dtype, grid)
        # `OFF_GRID` is -1, so its weight comes first.
        outside, *counts = np.bincount(nearest + 1, self.weights, len(grid) + 1).tolist()
        if None not in grid:
            outside += self.missing
        counts = [self.missing if point is None else count for point, count in zip(grid, counts, strict=True)]
        return Distribution(counts=counts, outside=outside)

    def _spaced_points(self, size: int, spacing: GridType, percentiles: tuple[float, float]) -> np.ndarray:
        """At most `size` points between two percentiles. Whole numbers stay whole, and so do days and seconds."""
        if spacing == "quantile":
            return np.unique(self._quantiles(np.linspace(*percentiles, size)))
        low, high = self._quantiles(np.array(percentiles))
        is_float = self.values.dtype.kind == "f"
        if is_float and ((self.values % 1).any() or high - low > LARGEST_EXACT_INTEGER):
            return np.unique(np.linspace(low, high, size).astype(self.values.dtype))
        unit: Any = _time_unit(self.values) if self.type in ("date", "duration") else 1
        if self.type == "duration":
            # Measured durations are seldom whole, and their seconds would only clutter a grid that spans days.
            unit = max(unit, _longest_unit_within((high - low) // size))
            low += -low % unit
        n_units = np.round(np.linspace(0, (high - low) // unit, size)).astype(np.int64)
        return np.unique(low + n_units * unit)

    def _quantiles(self, shares: Floats) -> np.ndarray:
        return self.values[quantile_positions(self.weights, shares)]


def nearest_points(column: "pd.Series[Any]", kind: FeatureType, rows: Ints, grid: list[Cell]) -> Ints:
    """For each row, the position of the grid point that is nearest to its value, or `OFF_GRID`."""
    codes, levels = pd.factorize(column.take(rows))
    values = np.array(cells(levels), dtype=object) if has_levels(kind) else _ordered_values(levels.array, kind)
    missing_position = grid.index(None) if None in grid else OFF_GRID
    # A missing value's code is -1, which takes the last entry.
    positions: Ints = np.append(_nearest_positions(values, kind, column.dtype, grid), missing_position)[codes]
    return positions


def _nearest_positions(values: np.ndarray, kind: FeatureType, dtype: Any, grid: list[Cell]) -> Ints:
    """For each value, the position of the nearest grid point other than None, or `OFF_GRID`."""
    present = [position for position, point in enumerate(grid) if point is not None]
    if has_levels(kind) or not present:
        position_of = {grid[position]: position for position in present}
        return np.array([position_of.get(level, OFF_GRID) for level in values], dtype=np.int64)
    if kind == "date":
        dates = [pd.Timestamp(str(grid[position])).tz_localize(None).to_datetime64() for position in present]
        points = np.array(dates).astype(values.dtype).astype(np.float64)
        values = values.astype(np.float64)
    elif kind in ("duration", "period"):
        times = pd.Series([grid[position] for position in present]).astype(dtype if kind == "period" else values.dtype)
        points = _ordered_values(times.array, kind).astype(np.float64)
        values = values.astype(np.float64)
    else:
        points = np.array([grid[position] for position in present], dtype=np.float64)
    order = np.argsort(points)
    points = points[order]
    midpoints = (points[1:] + points[:-1]) / 2
    nearest = np.array(present)[order][np.searchsorted(midpoints, values)]
    return np.where((values < points[0]) | (values > points[-1]), OFF_GRID, nearest)


def cells(values: Any) -> list[Cell]:
    """An array of any type as a list of JSON values. Times become text; missing and infinite values, None."""
    if values.dtype.kind == "M":
        return _date_cells(pd.DatetimeIndex(values))
    if values.dtype.kind == "m":
        values = pd.TimedeltaIndex(values)
    return [_cell(value) for value in values.tolist()]


def cell_array(values: Any) -> np.ndarray:
    """`cells` as an array whose `tolist` gives them. Plain numbers keep their dtype, which takes far less memory."""
    is_plain = isinstance(values, pd.arrays.NumpyExtensionArray) and values.dtype.kind in "biuf"
    if is_plain and np.isfinite(values.to_numpy()).all():
        return np.asarray(values)
    return np.fromiter(cells(values), object, len(values))


def _date_cells(dates: pd.DatetimeIndex) -> list[Cell]:
    """The time of day is left out if all the dates are at midnight and have no time zone."""
    present = dates.dropna()
    if dates.tz is None and (present == present.normalize()).all():
        return [None if pd.isna(date) else date.date().isoformat() for date in dates]
    return [None if pd.isna(date) else date.isoformat() for date in dates]


def _cell(value: Any) -> Cell:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if abs(value) < np.inf else None
    if isinstance(value, bool | int | str):
        return value
    if isinstance(value, pd.Timedelta):
        return duration_text(value)
    return None if pd.isna(value) else str(value)


def _ordered_values(values: Any, kind: FeatureType) -> np.ndarray:
    """A pandas array as a NumPy array. Dates with a time zone become local times, and periods their ordinals."""
    if kind == "date":
        return pd.DatetimeIndex(values).tz_localize(None).to_numpy()
    if kind == "duration":
        return pd.TimedeltaIndex(values).to_numpy()
    if kind == "period":
        return np.where(values.isna(), np.nan, values.asi8)
    array = np.asarray(values)
    if array.dtype.kind == "f":
        return array
    fits_int64 = array.dtype.kind in "iu" and array.max(initial=0) <= np.iinfo(np.int64).max
    return array.astype(np.int64 if fits_int64 else np.float64)


def _in_dtype(points: np.ndarray, dtype: Any) -> Any:
    """The reverse of `_ordered_values`."""
    if isinstance(dtype, pd.PeriodDtype):
        return pd.arrays.PeriodArray(points.astype(np.int64), dtype)
    if not isinstance(dtype, pd.DatetimeTZDtype):
        return points
    # When the clocks change, a time that occurs twice is taken as summer time, and a skipped one moves forward.
    return pd.DatetimeIndex(points).tz_localize(dtype.tz, ambiguous=True, nonexistent="shift_forward").unique()


def _time_unit(times: np.ndarray) -> np.timedelta64:
    """The coarsest unit in which all the dates or durations are whole: a day, a second, or their own resolution."""
    resolution, _ = np.datetime_data(times.dtype)
    kind = times.dtype.kind
    unit: Any = next(unit for unit in ("D", "s", resolution) if (times.astype(f"{kind}8[{unit}]") == times).all())
    one: np.timedelta64 = np.timedelta64(1, unit)
    return one


def _longest_unit_within(step: np.timedelta64) -> np.timedelta64:
    units = [np.timedelta64(1, unit) for unit in ("D", "h", "m", "s", "ms", "us")]
    longest: np.timedelta64 = next((unit for unit in units if unit <= step), np.timedelta64(0, "s"))
    return longest
