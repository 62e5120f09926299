"""AdaBoost's regression, which is the weighted median of its members' predictions.

For small trees, a set of leaves is held as bits, with the leaves of all the trees in the order of their values. Each
value of a column rules out some leaves, and those that no column rules out are the ones that a row reaches. So a
variant's leaves are one intersection, and they come already sorted.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from explain.compiled import inlined, kernel
from explain.engines.base import Engine, Swap
from explain.engines.trees.simd import ALL_BITS, NO_BITS, ONE, WORD, lowest_bit
from explain.models import links
from explain.models.adapters.base import Inputs
from explain.models.adapters.origin import sklearn_type
from explain.models.adapters.sklearn.trees import read_members
from explain.models.trees.encoding import TreeModel
from explain.models.trees.forest import Forest, Unsupported
from explain.values import Floats, Ints

LeafSets = NDArray[np.uint64]
"""`[set, word]`: a bit for each leaf."""

# The sets take memory in the square of this (32 MB). The members of a larger model each get an engine.
MAX_LEAVES = 1 << 14
# Roughly, the nanoseconds that `weighted_median` takes for each member.
MEMBER_COST = 4.0


class MedianEngine(Engine):
    name = "ensemble"
    link = links.IDENTITY
    n_margins = 1
    grid_speedup = 2.0

    def __init__(self, trees: TreeModel, weights: Floats) -> None:
        forest = trees.forest
        self.encoding = trees.encoding
        node_columns = forest.nodes["column"]
        leaves = np.flatnonzero(node_columns < 0)
        leaves = leaves[np.argsort(forest.values[leaves, 0], kind="stable")]
        self.values = forest.values[leaves, 0]
        self.shares = weights[np.searchsorted(forest.roots, leaves, side="right") - 1] / weights.sum()
        """For each leaf, its tree's share of the weight."""

        self.columns = np.unique(node_columns[node_columns >= 0]).astype(np.int64)
        """The columns that any tree splits on."""
        self.thresholds = [np.unique(forest.nodes["threshold"][node_columns == column]) for column in self.columns]
        """For each of those, the thresholds that cut it into bins."""
        by_column = [_leaves_by_bin(forest, leaves, *pair) for pair in zip(self.columns, self.thresholds, strict=True)]
        self.leaves_by_bin: LeafSets = np.vstack(by_column)
        """The leaves that a value in each bin can reach, column after column."""
        self.first_bins = np.cumsum([0, *map(len, by_column)])
        self.cost = 10.0 + len(weights) + self.leaves_by_bin.shape[1]

    def margins_cost(self) -> float:
        return self.cost + 30.0 * len(self.columns)

    def encode(self, inputs: Any) -> Floats:
        return self.encoding(inputs)

    def margins(self, cases: Floats) -> Floats:
        no_change = Swap(np.empty(0, np.int64), np.zeros(1, np.int64))
        return self.vary(cases, cases[:1], [no_change])[0][:, 0]

    def vary(self, cases: Floats, donors: Floats, swaps: Sequence[Swap]) -> list[Floats]:
        case_bins = self._bins(cases)
        donor_bins = self._bins(donors)
        varied = []
        for swap in swaps:
            is_swapped = np.isin(self.columns, swap.columns)
            of_cases = np.ascontiguousarray(case_bins[:, ~is_swapped])
            of_donors = np.ascontiguousarray(donor_bins[:, is_swapped])
            picks = np.ascontiguousarray(np.atleast_2d(swap.picks), np.int64)
            medians = _median_leaves(self.leaves_by_bin, of_cases, of_donors, picks, self.shares)
            varied.append(self.values[medians][..., None])
        return varied

    def _bins(self, rows: Floats) -> Ints:
        """`[row, column that is split on]`: positions in `leaves_by_bin`."""
        bins = np.empty((len(rows), len(self.columns)), np.int64)
        for index, (column, thresholds) in enumerate(zip(self.columns, self.thresholds, strict=True)):
            bins[:, index] = self.first_bins[index] + np.searchsorted(thresholds, rows[:, column])
        return bins


def build(estimator: Any, inputs: Inputs) -> Engine | None:
    """The engine for an `AdaBoostRegressor` of small trees, or None for any other estimator."""
    if sklearn_type(estimator) != "AdaBoostRegressor":
        return None
    try:
        trees = read_members(estimator)
    except Unsupported:
        return None
    is_leaf = trees.forest.nodes["column"] < 0
    if is_leaf.all() or is_leaf.sum() > MAX_LEAVES:
        return None
    return MedianEngine(trees, estimator.estimator_weights_[: len(estimator.estimators_)])


def weighted_median(predictions: Floats, weights: Floats) -> Floats:
    """From `[..., member]` to `[..., 1]`: the least prediction with half of the weight at or below it."""
    rows = np.ascontiguousarray(predictions).reshape(-1, len(weights))
    return _weighted_medians(rows, np.ascontiguousarray(weights)).reshape(*predictions.shape[:-1], 1)


def warm_up() -> None:
    """Compile the kernels, or load them from Numba's cache."""
    zeros = np.zeros((1, 1), np.int64)
    _median_leaves(np.ones((1, 1), np.uint64), zeros, zeros, zeros, np.ones(1))
    weighted_median(np.zeros((1, 1)), np.ones(1))


def _leaves_by_bin(forest: Forest, leaves: Ints, column: int, thresholds: Floats) -> LeafSets:
    # The values that reach a node are those in the bins from its start up to its stop.
    starts = np.zeros(len(forest.nodes), np.int64)
    stops = np.full(len(forest.nodes), len(thresholds) + 1)
    parents = forest.roots[:-1]
    for _ in range(forest.depth):
        parents = parents[forest.nodes["column"][parents] >= 0]
        splits = forest.nodes[parents]
        left = splits["left"]
        is_on_column = splits["column"] == column
        cuts = np.searchsorted(thresholds, splits["threshold"]) + 1
        starts[left] = starts[parents]
        stops[left] = np.where(is_on_column, cuts, stops[parents])
        starts[left + 1] = np.where(is_on_column, cuts, starts[parents])
        stops[left + 1] = stops[parents]
        parents = np.concatenate([left, left + 1])

    # A leaf's bit is flipped on at its start, and off at its stop.
    words, bits = np.divmod(np.arange(len(leaves)), WORD)
    flips = np.zeros((len(thresholds) + 2, words[-1] + 1), np.uint64)
    for bins in (starts, stops):
        np.bitwise_xor.at(flips, (bins[leaves], words), ONE << bits.astype(np.uint64))
    return np.bitwise_xor.accumulate(flips, axis=0)[:-1]


@inlined
def _intersect(leaves_by_bin: LeafSets, bins: Ints, leaves: LeafSets) -> None:
    """Set `leaves` to those that all the bins can reach."""
    for word in range(len(leaves)):
        leaves[word] = ALL_BITS
    for position in bins:
        for word in range(len(leaves)):
            leaves[word] &= leaves_by_bin[uint64(position), word]


@inlined
def _median_leaf(leaves: LeafSets, shares: Floats) -> int:
    total = 0.0
    for word in range(len(leaves)):
        bits = leaves[word]
        while bits:
            leaf = word * WORD + lowest_bit(bits)
            total += shares[uint64(leaf)]
            if total >= 0.5:
                return int(leaf)
            bits &= bits - ONE
    return 0


@kernel
def _median_leaves(leaves_by_bin: LeafSets, case_bins: Ints, donor_bins: Ints, picks: Ints, shares: Floats) -> Ints:
    """`[case, variant]`, from the cases' bins in the columns that stay and the donors' in the others.

    `picks` has a row for each case, or one for all.
    """
    n_words = leaves_by_bin.shape[1]
    of_donors = np.empty((len(donor_bins), n_words), np.uint64)
    for donor in range(len(donor_bins)):
        _intersect(leaves_by_bin, donor_bins[donor], of_donors[donor])
    of_case = np.empty(n_words, np.uint64)
    reached = np.zeros(n_words, np.uint64)
    medians = np.empty((len(case_bins), picks.shape[1]), np.int64)
    median = 0
    for case in range(len(case_bins)):
        _intersect(leaves_by_bin, case_bins[case], of_case)
        for variant in range(picks.shape[1]):
            donor = uint64(picks[min(case, len(picks) - 1), variant])
            changes = NO_BITS
            for word in range(n_words):
                bits = of_case[word] & of_donors[donor, word]
                changes |= bits ^ reached[word]
                reached[word] = bits
            # Most variants reach the same leaves as the one before.
            if changes:
                median = _median_leaf(reached, shares)
            medians[case, variant] = median
    return medians


@kernel
def _weighted_medians(rows: Floats, weights: Floats) -> Floats:
    medians = np.full(len(rows), np.nan)
    order = np.arange(len(weights))
    half = weights.sum() / 2
    for index in range(len(rows)):
        row = rows[index]
        if np.isnan(row.sum()):
            continue
        # An insertion sort, since the order is nearly that of the variant before.
        for stop in range(1, len(order)):
            member = order[stop]
            place = stop
            while place and row[order[place - 1]] > row[member]:
                order[place] = order[place - 1]
                place -= 1
            order[place] = member
        total = 0.0
        for member in order:
            total += weights[member]
            if total >= half:
                medians[index] = row[member]
                break
    return medians
