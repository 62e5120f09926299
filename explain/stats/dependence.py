"""Finding features that depend so strongly on others that changing one alone makes rows that could not occur.

Two features are dependent if either predicts most of the other: its bins or levels explain that share of the variance
of the other's ranks, or of its levels (the correlation ratio, eta squared). That finds relations of any shape, between
columns of any type. A linear fit of each feature's ranks on all the others adds relations among several, such as a
total and its parts. Every share is adjusted for its degrees of freedom, as an adjusted R² is.
"""

from collections.abc import Sequence

import numpy as np

from explain.stats.factorized import MISSING, Factorized
from explain.values import Bools, Floats, Ints

# The share of variance that one feature must explain. Between two normal features, it is a correlation of about 0.86.
PAIR_SHARE = 0.7
# The share that all other features together must explain.
JOINT_SHARE = 0.9
# In such a fit, the standardized coefficient from which a feature counts as taking part.
MIN_COEFFICIENT = 0.3

MAX_ROWS = 1000
# The whole search takes time in the square of the features, so it covers no more than this.
MAX_FEATURES = 300
N_BINS = 16
# Chance could mimic dependence with fewer degrees of freedom than this.
MIN_DEGREES_OF_FREEDOM = 25
# So it could where a feature hardly varies. At this sum of squared ranks, about ten rows differ from the others.
MIN_SUM_OF_SQUARES = 2.5
# The sum of squares of two levels' indicators is this many times that of their ranks.
INDICATOR_SCALE = 8


def dependent_pairs(columns: Sequence[Factorized]) -> Ints:
    """`[pair, 2]`: the positions of the columns that depend on each other. They may have up to `MAX_ROWS` rows."""
    if len(columns) <= MAX_FEATURES:
        return _search(columns)
    # Rank correlation is cheap enough for all pairs. It also picks the columns for the whole search.
    partners, shares = _closest_partners(columns)
    is_dependent = shares >= PAIR_SHARE
    by_ranks = np.column_stack([np.flatnonzero(is_dependent), partners[is_dependent]])
    priorities = np.where([_has_ranks(column) for column in columns], shares, np.inf)
    searched = np.argsort(-priorities, kind="stable")[:MAX_FEATURES]
    found = searched[_search([columns[position] for position in searched])]
    return np.unique(np.sort(np.vstack([by_ranks, found]), axis=1), axis=0)


def _closest_partners(columns: Sequence[Factorized]) -> tuple[Ints, Floats]:
    """For each column, the other whose ranks are most correlated with its own, and the share that this explains."""
    n_rows = len(columns[0].codes)
    standardized = np.zeros((len(columns), n_rows), dtype=np.float32)
    for position, column in enumerate(columns):
        if _has_ranks(column):
            standardized[position] = _standardized(_ranks(column)[None])
    partners = np.empty(len(columns), dtype=np.int64)
    shares = np.empty(len(columns))
    for start in range(0, len(columns), MAX_FEATURES):
        block = slice(start, start + MAX_FEATURES)
        squares = np.square(standardized[block] @ standardized.T)
        np.fill_diagonal(squares[:, block], 0)
        partners[block] = squares.argmax(axis=1)
        shares[block] = squares.max(axis=1)
    # Among so many pairs, chance makes strong correlations unless there are more rows than one pair needs.
    return partners, shares * (n_rows >= 2 * MIN_DEGREES_OF_FREEDOM)


def _search(columns: Sequence[Factorized]) -> Ints:
    """`dependent_pairs`, by every test on every pair."""
    bins = [_bins(column) for column in columns]
    has_ranks = np.array([_has_ranks(column) for column in columns])
    ranks = np.array([_ranks(column) for column, ranked in zip(columns, has_ranks, strict=True) if ranked])

    predicts = np.zeros((len(columns), len(columns)), dtype=bool)
    for target in np.flatnonzero(~has_ranks):
        predicts[:, target] = [_predicts_levels(predictor, bins[target]) for predictor in bins]
    if has_ranks.any():
        predicts[:, has_ranks] = [_predicts_ranks(predictor, ranks.T) for predictor in bins]
        predicts[np.ix_(has_ranks, has_ranks)] |= _jointly_predicted(ranks)
    return np.argwhere(np.triu(predicts | predicts.T, 1))


def _has_ranks(column: Factorized) -> bool:
    return column.is_ordered or len(column.levels) <= 2


def _standardized(ranks: Floats) -> Floats:
    """`[feature, row]`, scaled to a sum of squares of 1. Missing values, and features that hardly vary, become 0."""
    ranks = np.nan_to_num(ranks)
    squares = (ranks**2).sum(axis=1)
    return ranks / np.sqrt(np.where(squares >= MIN_SUM_OF_SQUARES, squares, np.inf))[:, None]


def _ranks(column: Factorized) -> Floats:
    """Each row's mid-rank, scaled to run from -1/2 to 1/2, with NaN where the value is missing."""
    counts = np.bincount(column.codes + 1, minlength=len(column.levels) + 1)[1:]
    of_levels = (np.cumsum(counts) - counts / 2) / max(1, counts.sum()) - 0.5
    ranks: Floats = column.by_row(of_levels, np.nan)
    return ranks


def _bins(column: Factorized) -> Ints:
    """Each row's quantile bin or level. A bin of one row says nothing of other rows, so it counts as missing."""
    n_bins = min(N_BINS, max(3, len(column.codes) // 10))
    bins = column.codes
    if column.is_ordered and len(column.levels) > n_bins:
        bins = np.nan_to_num((_ranks(column) + 0.5) * n_bins, nan=MISSING).astype(np.int64)
    sizes = np.bincount(bins + 1)
    return np.where(sizes[bins + 1] > 1, bins, MISSING)


def _explains_most(within: Floats, total: Floats, n_rows: Floats, n_bins: Floats) -> Bools:
    """Whether 1 - (within / (rows - bins)) / (total / (rows - 1)) reaches `PAIR_SHARE`, for these sums of squares."""
    degrees_of_freedom = n_rows - n_bins
    is_reliable = (degrees_of_freedom >= MIN_DEGREES_OF_FREEDOM) & (total >= MIN_SUM_OF_SQUARES)
    return is_reliable & (within * (n_rows - 1) <= (1 - PAIR_SHARE) * total * degrees_of_freedom)


def _predicts_ranks(bins: Ints, ranks: Floats) -> Bools:
    """For each column of `ranks`, whether the bins explain most of it, on the rows that have both values."""
    n_missing = (bins == MISSING).sum()
    order = np.argsort(bins)[n_missing:]
    if not len(order):
        return np.zeros(ranks.shape[1], dtype=bool)
    bin_starts = np.flatnonzero(np.diff(bins[order], prepend=MISSING))
    values = ranks[order]
    is_present = ~np.isnan(values)
    values[~is_present] = 0

    counts = np.add.reduceat(is_present, bin_starts, dtype=np.float64)
    sums = np.add.reduceat(values, bin_starts)
    squares = np.einsum("rc,rc->c", values, values)
    n_rows = counts.sum(axis=0)
    within = squares - (sums**2 / np.maximum(counts, 1)).sum(axis=0)
    total = squares - sums.sum(axis=0) ** 2 / np.maximum(n_rows, 1)
    return _explains_most(within, total, n_rows, n_bins=(counts > 0).sum(axis=0))


def _predicts_levels(bins: Ints, levels: Ints) -> bool:
    """Whether the bins explain most of a categorical feature, by the sums of squares of its levels' indicators."""
    has_both = (bins != MISSING) & (levels != MISSING)
    n_rows = has_both.sum()
    if not n_rows:
        return False
    bins = bins[has_both]
    levels = levels[has_both]

    combinations, counts = np.unique(bins * MAX_ROWS + levels, return_counts=True)
    bin_sizes = np.bincount(bins)
    within = n_rows - (counts**2 / bin_sizes[combinations // MAX_ROWS]).sum()
    total = n_rows - (np.bincount(levels) ** 2).sum() / n_rows
    n_bins = (bin_sizes > 0).sum()
    return bool(_explains_most(within / INDICATOR_SCALE, total / INDICATOR_SCALE, n_rows, n_bins))


def _jointly_predicted(ranks: Floats) -> Bools:
    """`[feature, other]`: whether all others together predict the feature, and this other one takes part in that.

    The inverse P of the correlation matrix holds all these fits at once. The fit of feature i leaves the share
    1 / P[i, i] unexplained, and gives feature j the coefficient -P[i, j] / P[i, i].
    """
    n_features, n_rows = ranks.shape
    if n_rows < 3 * n_features + MIN_DEGREES_OF_FREEDOM:
        return np.zeros((n_features, n_features), dtype=bool)
    standardized = _standardized(ranks)
    ridge = 1e-3 * np.eye(n_features)  # an exact relation would leave no inverse
    precision = np.linalg.inv(standardized @ standardized.T + ridge)

    unexplained = 1 / np.diag(precision)[:, None]
    is_predicted: Bools = unexplained * (n_rows - 1) / (n_rows - n_features) <= 1 - JOINT_SHARE
    takes_part: Bools = np.abs(precision) * unexplained >= MIN_COEFFICIENT
    return is_predicted & takes_part
