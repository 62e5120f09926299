"""Features as the search reads them, and conditions on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from explain.methods.weak_spots.histograms import MISSING_BIN, OTHER_BIN, Codes, bin_numbers
from explain.methods.weak_spots.result import SliceCondition
from explain.stats.grids import FeatureType, cells, commonest, has_levels
from explain.values import Bools, Cell, Floats
from explain.whitebox.features import DAY, Feature

# The bins' edges. They are denser in the tails, where small slices lie.
QUANTILES = np.array([0.005, 0.01, 0.02, 0.035, *np.linspace(0.05, 0.95, 19), 0.965, 0.98, 0.99, 0.995])
N_QUANTILE_ROWS = 4096
LEVELS_PER_BLOCK = OTHER_BIN - 1
MAX_LEVELS = 8 * LEVELS_PER_BLOCK
# A level with fewer search rows than this, as of an id or a free text, says nothing of other rows.
MIN_LEVEL_ROWS = 5


@dataclass(frozen=True, eq=False)
class Column:
    """One feature. Its values are numbers, times as numbers, or the codes of levels. NaN is missing."""

    name: str
    type: FeatureType
    read: Callable[[], Floats]
    """Gives the value of each of the split's rows. Few features are ever needed beyond the search rows."""
    encoding: Feature | None = None
    """For numbers and times."""
    levels: "pd.Index | None" = None

    @cached_property
    def values(self) -> Floats:
        return self.read()

    @cached_property
    def has_times_of_day(self) -> bool:
        return self.type == "date" and bool(np.nansum(self.values % DAY))

    def bound(self, value: float) -> Cell:
        """A threshold in the user's terms, or None if it is infinite."""
        if not np.isfinite(value):
            return None
        assert self.encoding is not None, "Only numbers and times have thresholds."
        decoded = self.encoding.decode(value)
        if self.has_times_of_day and "T" not in str(decoded):
            return f"{decoded}T00:00:00"  # A date alone would seem to take in the whole day.
        return int(value) if self.type == "integer" else decoded


@dataclass(frozen=True)
class Rule:
    """A condition on one column: an inclusive range, or some levels, or neither if only missing values meet it."""

    column: Column
    bounds: tuple[float, float] | None = None
    codes: tuple[int, ...] = ()
    missing: bool = False

    def holds(self, rows: slice) -> Bools:
        values = self.column.values[rows]
        holds: Bools = np.isnan(values) if self.missing else np.zeros(len(values), bool)
        if self.bounds:
            holds |= (values >= self.bounds[0]) & (values <= self.bounds[1])
        for code in self.codes:
            holds |= values == code
        return holds

    def with_one_bound(self) -> list["Rule"]:
        """The two wider rules within a range that has both bounds."""
        if self.bounds is None or not np.isfinite(self.bounds).all():
            return []
        low, high = self.bounds
        return [replace(self, bounds=(low, np.inf)), replace(self, bounds=(-np.inf, high))]

    def condition(self) -> SliceCondition:
        column = self.column
        condition = SliceCondition(feature=column.name, type=column.type, missing=self.missing)
        if self.bounds:
            low, high = self.bounds
            any_value = not np.isfinite(self.bounds).any()
            if any_value:  # A filter needs some bound.
                low = float(column.values[np.isfinite(column.values)].min())
            ends = {"min": column.bound(low), "max": column.bound(high)}
            return condition.model_copy(update={**ends, "any_value": any_value})
        if not self.codes:
            return condition
        assert column.levels is not None
        others = column.levels.delete(list(self.codes))
        other_levels = cells(others) if 0 < len(others) < len(self.codes) else None
        levels = cells(column.levels.take(list(self.codes)))
        return condition.model_copy(update={"levels": levels, "other_levels": other_levels})


Slice = tuple[Rule, ...]


def members(rules: Sequence[Rule], rows: slice, n_rows: int) -> Bools:
    """Which of these `n_rows` rows meet every rule."""
    inside = np.ones(n_rows, bool)
    for rule in rules:
        inside &= rule.holds(rows)
    return inside


@dataclass(frozen=True)
class Bins:
    """A column's search rows in bins. A column of very many levels has one of these for each block of them."""

    column: Column
    codes: Codes = field(repr=False)
    labels: Floats
    """For each bin but that of missing values: its upper edge, or its level's code."""

    @property
    def is_ordered(self) -> bool:
        return self.column.levels is None

    def rule(self, mask: int) -> Rule:
        """The rule that allows the bins whose bits are set."""
        missing = bool(mask >> MISSING_BIN & 1)
        allowed = [position for position in range(len(self.labels)) if mask >> (position + 1) & 1]
        if not allowed:
            return Rule(self.column, missing=missing)
        if not self.is_ordered:
            return Rule(self.column, codes=tuple(int(code) for code in self.labels[allowed]), missing=missing)
        low = np.nextafter(self.labels[allowed[0] - 1], np.inf) if allowed[0] else -np.inf
        return Rule(self.column, (float(low), float(self.labels[allowed[-1]])), missing=missing)


def make_bins(name: str, series: pd.Series, type: FeatureType, rows: np.ndarray, n_search: int) -> list[Bins]:
    """`rows` are the split's rows, as positions in `series`. A feature that divides no rows gets no bins."""
    if not has_levels(type):
        encoding = Feature.of(name, series, type)
        column = Column(name, type, lambda: encoding.encode(series)[rows], encoding)
        values = encoding.encode(series)[rows[:n_search]]
        edges = _edges(values)
        # "At least 1" is a poor way to speak of a column of zeros and ones.
        is_flag = len(edges) == 2 and np.isin(edges, (0, 1)).all() and not encoding.is_time
        if not is_flag:
            if len(edges) + np.isnan(values).any() < 2:
                return []
            return [Bins(column, bin_numbers(values, edges[:-1].copy()), np.append(edges[:-1], np.inf))]

    codes, levels = pd.factorize(series.take(rows), sort=True)
    narrow_codes = codes.astype(np.min_scalar_type(-len(levels) - 1))
    column = Column(name, type, lambda: np.where(narrow_codes < 0, np.nan, narrow_codes), levels=levels)
    return _level_bins(column, codes[:n_search], len(levels))


def _edges(values: Floats) -> Floats:
    """Distinct finite values at the quantiles, ending with the largest; or all of them, if they are few."""
    finite = values[np.isfinite(values)]
    ascending = np.sort(finite[:: len(finite) // N_QUANTILE_ROWS + 1])
    if not len(ascending):
        return ascending
    distinct = ascending[np.append(True, ascending[1:] > ascending[:-1])]
    if len(distinct) > len(QUANTILES):
        positions = (QUANTILES * len(ascending)).astype(np.int64)
        distinct = np.append(ascending[0], ascending[positions])
    return np.unique(np.append(distinct, finite.max()))


def _level_bins(column: Column, codes: np.ndarray, n_levels: int) -> list[Bins]:
    counts = np.bincount(codes + 1, minlength=n_levels + 1)
    if counts.max() == len(codes):
        return []
    usable = commonest(counts[1:].astype(np.float64), MAX_LEVELS)
    usable = usable[counts[1:][usable] >= MIN_LEVEL_ROWS]
    if not len(usable) and counts[0] < MIN_LEVEL_ROWS:
        return []
    blocks = []
    for start in range(0, max(len(usable), 1), LEVELS_PER_BLOCK):
        block = usable[start : start + LEVELS_PER_BLOCK]
        bin_of_code = np.full(n_levels + 1, OTHER_BIN, np.uint8)
        bin_of_code[block] = np.arange(1, len(block) + 1)
        if start == 0:
            bin_of_code[-1] = MISSING_BIN
        blocks.append(Bins(column, bin_of_code[codes], block.astype(np.float64)))
    return blocks
