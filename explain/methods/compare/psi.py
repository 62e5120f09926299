"""The population stability index (PSI) of one column, and a test of whether its two distributions differ.

With `before` and `after` a bin's share of each side's weight,

    PSI = sum, over the bins, of (after - before) * ln(after / before)
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from explain.methods.compare.result import BinKind, ShareBin
from explain.stats.factorized import MISSING
from explain.stats.grids import cells, commonest
from explain.stats.quantiles import quantile_positions
from explain.values import Bools, Cell, Floats, Ints

# A smaller share counts as this one, since an empty bin would make the index infinite.
SMALLEST_SHARE = 1e-4
# Of more levels than this, only the commonest have their own bins, and only if they have enough rows.
MAX_LEVELS = 50
MIN_LEVEL_ROWS = 10


@dataclass(frozen=True)
class Stability:
    psi: float
    p_value: float
    """Of the hypothesis that both sides' rows come from one distribution."""
    bins: list[ShareBin] | None
    share_of_rare_levels: float


@dataclass(frozen=True)
class BinnedColumn:
    """Both sides' values of a column. The last two bins hold the rare levels and the missing values."""

    levels: "pd.Index[Any]"
    """The distinct values of both sides, in order."""
    bin_of_level: Ints
    shares: Floats
    """`[side, bin]`: the share of the side's weight."""
    squares: Floats
    """`[side, bin]`: the sum of the rows' squared shares."""
    n_rows: Floats
    """`[side]`."""

    @classmethod
    def of(
        cls, values: "pd.Series[Any]", row_shares: tuple[Floats, Floats], is_ordered: bool, n_bins: int
    ) -> "BinnedColumn":
        """`values` has the rows before, and then those after. `row_shares` add up to 1 on each side."""
        codes, levels = pd.factorize(values, sort=True)
        by_side = np.split(codes, [len(row_shares[0])])
        if is_ordered:
            bin_of_level = _quantile_bins(_sums(by_side[0], row_shares[0], len(levels)), n_bins)
        else:
            level_shares = _sums(codes, np.concatenate(row_shares), len(levels))
            bin_of_level = _level_bins(level_shares, _sums(codes, np.ones(len(codes)), len(levels)))

        n_all_bins = bin_of_level.max(initial=MISSING) + 3
        bin_of_level[bin_of_level == MISSING] = n_all_bins - 2
        bin_of_code = np.append(bin_of_level, n_all_bins - 1)  # A missing value's code is -1.
        sides = [(bin_of_code[own], shares) for own, shares in zip(by_side, row_shares, strict=True)]
        return cls(
            levels=pd.Index(levels),
            bin_of_level=bin_of_level,
            shares=np.array([np.bincount(bins, shares, n_all_bins) for bins, shares in sides]),
            squares=np.array([np.bincount(bins, np.square(shares), n_all_bins) for bins, shares in sides]),
            n_rows=np.array([len(shares) for shares in row_shares], dtype=np.float64),
        )

    @cached_property
    def psi(self) -> float:
        before, after = np.maximum(self.shares, SMALLEST_SHARE)
        return float(np.sum((after - before) * np.log(after / before)))

    @cached_property
    def p_value(self) -> float:
        """From a chi-squared test on effective counts, which without weights are the numbers of rows."""
        from scipy.special import chdtrc, xlogy

        is_used = self.squares.sum(axis=0) > 0
        if is_used.sum() < 2:
            return 1.0
        counts = self._effective_counts(is_used)
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        # Pearson's statistic is too large where one side is much smaller, and the likelihood ratio in sparse bins.
        pearson = np.sum(np.square(counts - expected) / expected)
        likelihood_ratio = 2 * np.sum(xlogy(counts, counts / expected))
        return float(chdtrc(is_used.sum() - 1, max(min(pearson, likelihood_ratio), 0)))

    def _effective_counts(self, is_used: Bools) -> Floats:
        """`[side, bin]`: how many rows of equal weight would say as much."""
        n_rows = self.n_rows[:, None]
        # The sums of the weights and of their squares, where each side's weights have a mean of 1.
        weights = self.shares[:, is_used] * n_rows
        squares = self.squares[:, is_used] * n_rows**2
        # A bin of heavy rows says less than its weight suggests. Both sides tell how heavy they are, since a small
        # side may happen to lack them.
        counts = weights * weights.sum(axis=0) / squares.sum(axis=0)
        # A side whose weights vary more than both sides' together says less still.
        design_effects = squares.sum(axis=1, keepdims=True) / n_rows
        effective: Floats = counts * np.minimum(squares.sum() / n_rows.sum() / design_effects, 1)
        return effective

    def stability(self, *, with_bins: bool) -> Stability:
        used = np.flatnonzero(self.shares.any(axis=0)).tolist()
        bins = [self._described(position) for position in used] if with_bins else None
        return Stability(self.psi, self.p_value, bins, float(self.shares[:, -2].min()))

    def _described(self, position: int) -> ShareBin:
        before, after = self.shares[:, position].tolist()
        n_value_bins = self.shares.shape[1] - 2
        if position >= n_value_bins:
            kind: BinKind = "other" if position == n_value_bins else "missing"
            return ShareBin(kind=kind, before=before, after=after)
        members = np.flatnonzero(self.bin_of_level == position)
        lowest, highest = _as_cells(self.levels.take(members[[0, -1]]))
        return ShareBin(kind="values", lowest=lowest, highest=highest, before=before, after=after)


def _sums(codes: Ints, by_row: Floats, n_levels: int) -> Floats:
    """For each level. Missing values are left out."""
    return np.bincount(codes + 1, by_row, n_levels + 1)[1:].astype(np.float64)


def _quantile_bins(shares_before: Floats, n_bins: int) -> Ints:
    """The bin of each value, in ascending order. Bins end at the quantiles of the side before."""
    seen = np.flatnonzero(shares_before)
    if len(seen) <= n_bins:
        ends = alone = seen
    else:
        ends = quantile_positions(shares_before, np.arange(1, n_bins) / n_bins)
        # A value that fills a bin by itself, such as a count's 0, is kept apart from lower ones.
        alone = ends[shares_before[ends] >= shares_before.sum() / n_bins]
    edges = np.union1d(ends, alone - 1)
    return np.searchsorted(edges, np.arange(len(shares_before))).astype(np.int64)


def _level_bins(shares: Floats, n_rows: Floats) -> Ints:
    """The bin of each level, or `MISSING` for a rare one. Both sides count, so a common new level has its own bin."""
    kept = np.arange(len(shares))
    if len(kept) > MAX_LEVELS:
        kept = kept[n_rows >= MIN_LEVEL_ROWS]
        kept = kept[commonest(shares[kept], MAX_LEVELS)]
    bins = np.full(len(shares), MISSING, dtype=np.int64)
    bins[kept] = np.arange(len(kept))
    return bins


def _as_cells(values: "pd.Index[Any]") -> list[Cell]:
    """JSON has no infinity, so that becomes text."""
    return [str(value) if cell is None else cell for value, cell in zip(values, cells(values), strict=True)]
