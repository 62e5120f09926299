"""Dividing the rows into bins, by their predictions or by a feature. Rows with equal values always share a bin."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from explain.stats.factorized import MISSING as MISSING_CODE
from explain.stats.factorized import Factorized
from explain.stats.grids import FeatureType, cells, commonest
from explain.stats.outputs import TIE
from explain.stats.quantiles import TOLERANCE
from explain.values import Cell, Floats, Ints
from explain.wording import MISSING, OTHER, cell, points

# A level has a bin of its own if it is among the commonest, and has this many rows and this share of the weight.
MAX_LEVELS = 30
MIN_LEVEL_ROWS = 5
MIN_LEVEL_SHARE = 0.005

Bounds = tuple[Cell, Cell]


@dataclass(frozen=True)
class Binning:
    """The bins are ranges or levels, and then any bin of missing values. None is empty."""

    codes: NDArray[np.uint8]
    """Each row's bin."""
    ranges: list[Bounds] = field(default_factory=list)
    """The least and the greatest value in each of the first bins."""
    names: list[str] = field(default_factory=list)
    """The labels of the remaining bins."""

    def __len__(self) -> int:
        return len(self.ranges) + len(self.names)

    def label(self, first: int, last: int) -> str:
        """Of the bins from `first` to `last` together."""
        if first >= len(self.ranges):
            return self.names[first - len(self.ranges)]
        lows, highs = self._texts
        is_one_value = self.ranges[first][0] == self.ranges[last][1] or lows[first] == highs[last]
        return lows[first] if is_one_value else f"{lows[first]} to {highs[last]}"

    def bounds(self, first: int, last: int) -> Bounds | None:
        if first >= len(self.ranges):
            return None
        return self.ranges[first][0], self.ranges[last][1]

    @cached_property
    def _texts(self) -> tuple[list[str], list[str]]:
        """The ranges' lower and upper ends, with enough digits to tell the ranges apart."""
        lows = [low for low, _ in self.ranges]
        highs = [high for _, high in self.ranges]
        return points([*lows, highs[-1]])[:-1], points([lows[0], *highs])[1:]


def bin_predictions(predictions: Floats, weights: Floats, n_bins: int) -> Binning:
    """By weighted quantiles. Predictions that differ only by rounding count as equal."""
    ascending, cumulative = _sorted(predictions, weights)
    is_last_of_tie = np.append(np.diff(ascending) > TIE * np.abs(ascending[1:]), True)
    ends = np.flatnonzero(is_last_of_tie)
    lasts = ends[_quantile_ends(cumulative[ends], weights.min(), n_bins)]
    return _ranges(predictions, ascending, lasts)


def bin_feature(values: "pd.Series[Any]", kind: FeatureType, weights: Floats, n_bins: int) -> Binning:
    """Ranges of a number or a time, or else levels. Missing values are the last bin."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind == "f" and kind in ("number", "integer"):
        # This spares factorizing, which is slow where most values differ.
        return _bin_numbers(values.to_numpy(), weights, n_bins)
    feature = Factorized.of(values, kind, weights)
    if not feature.is_ordered:
        return _bin_levels(feature)
    by_code = _bin_numbers(np.where(feature.codes == MISSING_CODE, np.nan, feature.codes), weights, n_bins)
    ends = feature.cells(np.array(by_code.ranges, dtype=np.int64).ravel())
    return replace(by_code, ranges=list(zip(ends[::2], ends[1::2], strict=True)))


def _bin_numbers(values: Floats, weights: Floats, n_bins: int) -> Binning:
    is_missing = np.isnan(values)
    if is_missing.all():
        return Binning(np.zeros(len(values), dtype=np.uint8), names=[MISSING])
    if is_missing.any():
        present = _bin_numbers(values[~is_missing], weights[~is_missing], n_bins)
        codes = np.full(len(values), len(present), dtype=np.uint8)
        codes[~is_missing] = present.codes
        return Binning(codes, present.ranges, [MISSING])

    ascending, cumulative = _sorted(values, weights)
    ends = np.flatnonzero(np.append(ascending[1:] != ascending[:-1], True))
    if len(ends) <= n_bins:
        return _ranges(values, ascending, ends)
    chosen = _quantile_ends(cumulative[ends], weights.min(), n_bins)
    # A value that fills a bin by itself, as 0 often does, is kept apart from those below it.
    value_weights = np.diff(cumulative[ends], prepend=0)
    before_common = np.flatnonzero(value_weights[1:] * n_bins > cumulative[-1] * (1 + TOLERANCE))
    return _ranges(values, ascending, ends[np.union1d(chosen, before_common)])


def _sorted(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The values in ascending order, and the weight up to and including each."""
    if weights.min() == weights.max():
        return np.sort(values), np.arange(1, len(values) + 1) * weights[0]
    order = np.argsort(values)
    return values[order], np.cumsum(weights[order])


def _quantile_ends(cumulative: Floats, least_weight: float, n_bins: int) -> Ints:
    """The position of each bin's last value, from the cumulative weights of the distinct values.

    With the lightest row counted as one row, these are the bins of NumPy's default percentiles, which scikit-learn's
    `calibration_curve` uses.
    """
    below = (cumulative[-1] - least_weight) * np.arange(1, n_bins) / n_bins
    inner = np.searchsorted(cumulative, below * (1 + TOLERANCE), side="right")
    return np.union1d(inner, [len(cumulative) - 1])


def _ranges(values: Floats, ascending: Floats, lasts: Ints) -> Binning:
    """`lasts` has the position in `ascending` of each bin's greatest value."""
    firsts = np.append(0, lasts[:-1] + 1)
    codes = np.zeros(len(values), dtype=np.uint8)
    for edge in ascending[lasts[:-1]]:  # For so few edges, this is faster than a binary search.
        codes += values > edge
    ranges = zip(_number_cells(ascending[firsts]), _number_cells(ascending[lasts]), strict=True)
    return Binning(codes, list(ranges))


def _number_cells(numbers: Floats) -> list[Cell]:
    """JSON has no infinite numbers, so those become text."""
    return [str(number) if value is None else value for number, value in zip(numbers, cells(numbers), strict=True)]


def _bin_levels(feature: Factorized) -> Binning:
    weights = feature.level_weights
    counts = np.bincount(feature.codes + 1, minlength=len(weights) + 1)[1:]
    is_common = (counts >= MIN_LEVEL_ROWS) & (weights >= MIN_LEVEL_SHARE * feature.weights.sum())
    common = np.flatnonzero(is_common)
    kept = common[commonest(weights[common], MAX_LEVELS)]
    if len(kept) == len(weights) - 1:  # A lone rare level may as well keep its name.
        kept = np.arange(len(weights))

    names = [cell(level) for level in feature.cells(kept)]
    bin_of_level = np.full(len(weights), len(kept))
    bin_of_level[kept] = np.arange(len(kept))
    if len(kept) < len(weights):
        names.append(OTHER)
    codes = feature.by_row(bin_of_level, missing=len(names)).astype(np.uint8)
    if (feature.codes == MISSING_CODE).any():
        names.append(MISSING)
    return Binning(codes, names=names)
