"""Dividing the rows at random into those that search, those that confirm and those that measure.

Copies of a row would confirm whatever that row suggested. So they become one row, with their summed weight.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from explain.core.sampling import Sample, at_rows, generator
from explain.core.workspace import Workspace
from explain.values import Floats, Ints

SEARCH_SHARE = 0.4
# This many place a slice well enough. Further rows serve better to confirm and measure it.
MAX_SEARCH_ROWS = 100_000
# Equal rows are taken for copies if chance would give fewer than this many rows with their values.
MAX_CHANCE_COUNT = 1


@dataclass(frozen=True)
class Split:
    """The distinct rows: first those that search, then those that confirm, and last those that measure."""

    positions: Ints
    """In the sample."""
    weights: Floats
    """Summed over each row's copies."""
    n_copies: Ints
    """How many of the sample's rows each stands for."""
    n_search: int
    n_confirming: int

    @property
    def n_measuring(self) -> int:
        return len(self.positions) - self.n_search - self.n_confirming

    @property
    def search(self) -> slice:
        return slice(0, self.n_search)

    @property
    def confirming(self) -> slice:
        return slice(self.n_search, self.n_search + self.n_confirming)

    @property
    def measuring(self) -> slice:
        return slice(self.n_search + self.n_confirming, None)

    @property
    def held_out(self) -> slice:
        """The rows that confirm and those that measure."""
        return slice(self.n_search, None)


def split_rows(workspace: Workspace, sample: Sample, columns: Sequence[str], seed: int) -> Split:
    """Rows that agree in all of `columns` may be copies."""
    originals = _originals(workspace, sample, columns)
    n_copies = np.bincount(originals, minlength=len(sample))
    weights = np.bincount(originals, sample.weights / sample.weights.max(), len(sample)).astype(np.float64)
    shuffled = generator(seed, "weak_spots").permutation(np.flatnonzero(n_copies))

    n_search = min(round(SEARCH_SHARE * len(shuffled)), MAX_SEARCH_ROWS)
    n_confirming = (len(shuffled) - n_search) // 2
    # In ascending order, a set's values are quicker to read from a column.
    sets = np.split(shuffled, [n_search, n_search + n_confirming])
    positions = np.concatenate([np.sort(rows) for rows in sets])
    return Split(positions, weights[positions], n_copies[positions], n_search, n_confirming)


def _originals(workspace: Workspace, sample: Sample, columns: Sequence[str]) -> Ints:
    """For each row, the position of the first row of which it is a copy, or else its own."""
    originals = np.arange(len(sample))
    repeated, groups = _equal_rows(workspace, sample, columns)
    if not len(repeated):
        return originals

    sizes = np.bincount(groups)
    is_copied = _chance_counts(workspace, sample, columns, repeated, sizes[groups]) < MAX_CHANCE_COUNT
    # Where rows are equal by chance, a table that was stacked on itself still shows in the sizes' common divisor.
    n_stacked = int(np.gcd.reduce(sizes)) if len(repeated) == len(sample) else 1

    order = np.argsort(groups, kind="stable")
    group_starts = (np.cumsum(sizes) - sizes)[groups[order]]
    ranks = np.arange(len(order)) - group_starts
    firsts = group_starts + np.where(is_copied[order], 0, ranks - ranks % n_stacked)
    originals[repeated[order]] = repeated[order[firsts]]
    return originals


def _equal_rows(workspace: Workspace, sample: Sample, columns: Sequence[str]) -> tuple[Ints, Ints]:
    """The positions of the rows that equal some other row, and a number that equal rows share."""
    repeated = np.arange(len(sample))
    groups = np.zeros(len(sample), np.int64)
    for name in columns:
        codes = _codes(at_rows(workspace.dataset.column(name), sample.rows[repeated]))
        groups = pd.factorize(groups * len(sample) + codes)[0] if groups.any() else codes
        is_repeated = np.bincount(groups)[groups] > 1
        repeated = repeated[is_repeated]
        groups = groups[is_repeated]
        if not len(repeated):
            break
    return repeated, groups


def _chance_counts(workspace: Workspace, sample: Sample, columns: Sequence[str], repeated: Ints, sizes: Ints) -> Floats:
    """For each repeated row, how many rows would have its values if the columns were independent.

    A value's frequency leaves out the row's own `sizes` equals, so a value that only they have makes the count 0.
    """
    counts = np.full(len(repeated), float(len(sample)))
    for name in columns:
        codes = _codes(at_rows(workspace.dataset.column(name), sample.rows))
        n_others = np.bincount(codes)[codes[repeated]] - sizes
        counts *= n_others / np.maximum(len(sample) - sizes, 1)
        if counts.max() < MAX_CHANCE_COUNT:
            break
    return counts


def _codes(column: pd.Series) -> Ints:
    """Equal values get equal codes, from 0. So do missing values."""
    return pd.factorize(column, use_na_sentinel=False)[0].astype(np.int64)
