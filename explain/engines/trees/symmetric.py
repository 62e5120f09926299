"""A faster `vary` for symmetric (oblivious) trees, in which all the nodes at one depth have the same split.

Each split of such a tree gives one bit of the number of a row's leaf. So two lookups give the step by which a row's sum
changes as one column passes a threshold. The steps of all trees, added up in the order of their thresholds, are the
row's whole curve in that column. A variant is then one more lookup, however many trees there are.

Sums of a forest's leaves are exact, so the margins are those of the walks, to the last bit.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from explain.compiled import kernel
from explain.engines.base import Swap
from explain.engines.trees.engine import TreeEngine
from explain.engines.trees.schedule import GRID_BLOCK_ROWS, MAX_BLOCK_CELLS
from explain.models.trees.encoding import TreeModel
from explain.models.trees.forest import LEAF, Forest, Nodes
from explain.values import Floats, Ints

# Single splits leave the walks nothing to waste. A leaf's number has 16 bits.
DEPTHS = range(2, 17)

LeafNumbers = NDArray[np.uint16]
"""`[tree, row]`. Bit d is set if the row goes right at depth d."""


class SymmetricTrees(NamedTuple):
    splits: Nodes
    """`[tree, depth]`. Below a short tree's leaves, the column is `LEAF`."""
    leaves: Floats
    """`[margin, tree, leaf number]`."""


class _Steps(NamedTuple):
    """The splits on one column, by ascending threshold. A value's position is the number of `thresholds` below it."""

    thresholds: Floats
    """The distinct ones."""
    missing_position: int
    positions: Ints
    """`[split]`: the lowest position that goes right."""
    trees: Ints
    column_bits: Ints
    """`[split]`: the bits of all the splits on this column in its tree."""
    bits_before: Ints
    """`[split]`: those of them that are set once the splits before this one are passed."""
    bits_after: Ints


class SymmetricEngine(TreeEngine):
    def __init__(self, model: TreeModel, trees: SymmetricTrees) -> None:
        super().__init__(model)
        self._trees = trees
        columns = np.flatnonzero(self._is_split_on).tolist()
        self._steps_by_column = {column: _steps(trees.splits, column) for column in columns}

    def margins(self, cases: Floats) -> Floats:
        no_change = Swap(np.empty(0, np.int64), np.zeros(1, np.int64))
        [margins] = self.vary(cases, cases, [no_change])
        return margins[:, 0]

    def vary_in_blocks(
        self, cases: Floats, donors: Floats, swaps: Sequence[Swap]
    ) -> Iterator[tuple[slice, list[Floats]]]:
        swaps = [swap._replace(columns=swap.columns[self._is_split_on[swap.columns]]) for swap in swaps]
        if any(len(swap.columns) > 1 for swap in swaps):
            yield from super().vary_in_blocks(cases, donors, swaps)
            return
        cells_per_row = self.n_margins * sum(swap.n_variants for swap in swaps)
        block_size = min(GRID_BLOCK_ROWS, 1 + MAX_BLOCK_CELLS // max(1, cells_per_row))
        for start in range(0, len(cases), block_size):
            rows = slice(start, min(start + block_size, len(cases)))
            yield rows, self._vary_block(cases[rows], donors, [swap.for_rows(rows) for swap in swaps])

    def _vary_block(self, cases: Floats, donors: Floats, swaps: Sequence[Swap]) -> list[Floats]:
        values = np.ascontiguousarray(cases.T, np.float64)
        reached = _leaf_numbers(self._trees.splits, values)
        own_sums = _sums_of_leaves(self._trees.leaves, reached)
        varied = []
        for swap in swaps:
            if len(swap.columns):
                [column] = swap.columns
                steps = self._steps_by_column[column]
                own_positions = _positions(steps, values[column, :, None])
                positions = _positions(steps, np.ascontiguousarray(np.atleast_2d(donors[swap.picks, column])))
                sums = _variant_sums(self._trees.leaves, reached, steps, own_sums, own_positions, positions)
            else:
                sums = np.repeat(own_sums[..., None], swap.n_variants, axis=2)
            sums /= self.forest.divisor
            sums += self.forest.base[:, None, None]
            varied.append(sums.transpose(1, 2, 0))
        return varied


def as_symmetric(forest: Forest) -> SymmetricTrees | None:
    """None unless every tree is symmetric, splits only on numbers, and adds to every margin."""
    nodes = forest.nodes
    n_trees = len(forest.first_margin)
    if forest.depth not in DEPTHS or n_trees << forest.depth > 2 * len(nodes):
        return None
    if forest.values.shape[1] != len(forest.base) or nodes["is_categorical"].any():
        return None

    positions = forest.roots[:-1, None]
    by_depth = []
    for _ in range(forest.depth):
        reached = nodes[positions]
        first = reached[:, :1]
        is_leaf = reached["column"] == LEAF
        is_same = (reached["threshold"] == first["threshold"]) & (reached["missing_left"] == first["missing_left"])
        if not ((reached["column"] == first["column"]) & (is_same | is_leaf)).all():
            return None
        by_depth.append(first)
        left = np.where(is_leaf, positions, reached["left"])
        right = np.where(is_leaf, positions, reached["left"] + 1)
        positions = np.hstack([left, right])

    splits = np.hstack(by_depth)
    # A missing value needs one position, below all of its column's thresholds or above them all.
    columns = splits["column"]
    if len(np.intersect1d(columns[splits["missing_left"] & (columns != LEAF)], columns[~splits["missing_left"]])):
        return None
    return SymmetricTrees(splits, np.ascontiguousarray(forest.values[positions].transpose(2, 0, 1)))


def _steps(splits: Nodes, column: int) -> _Steps:
    trees, depths = np.nonzero(splits["column"] == column)
    order = np.argsort(splits["threshold"][trees, depths], kind="stable")
    trees = trees[order]
    depths = depths[order]
    own = splits[trees, depths]
    thresholds = np.unique(own["threshold"])

    # These are `[split, depth]`, for the other splits in each split's tree. Equal thresholds are passed top down.
    others = splits[trees]
    all_depths = np.arange(splits.shape[1])
    is_on_column = others["column"] == column
    is_lower = others["threshold"] < own["threshold"][:, None]
    is_earlier_tie = (others["threshold"] == own["threshold"][:, None]) & (all_depths < depths[:, None])
    bits_before = (is_on_column & (is_lower | is_earlier_tie)) @ (1 << all_depths)
    return _Steps(
        thresholds=thresholds,
        missing_position=0 if own["missing_left"][0] else len(thresholds),
        positions=np.searchsorted(thresholds, own["threshold"]) + 1,
        trees=trees,
        column_bits=is_on_column @ (1 << all_depths),
        bits_before=bits_before,
        bits_after=bits_before | (1 << depths),
    )


@kernel
def _leaf_numbers(splits: Nodes, values: Floats) -> LeafNumbers:
    """`values` is `[column, row]`."""
    reached = np.zeros((len(splits), values.shape[1]), np.uint16)
    for tree in range(len(splits)):
        for depth in range(splits.shape[1]):
            split = splits[tree, depth]
            if split.column == LEAF:
                break
            column = values[split.column]
            threshold = split.threshold
            missing_right = not split.missing_left
            for row in range(len(column)):
                goes_right = (column[row] > threshold) | (np.isnan(column[row]) & missing_right)
                reached[tree, row] |= np.uint16(1 << depth) if goes_right else np.uint16(0)
    return reached


@kernel
def _sums_of_leaves(leaves: Floats, reached: LeafNumbers) -> Floats:
    """`[margin, row]`."""
    sums = np.zeros((len(leaves), reached.shape[1]))
    for margin in range(len(leaves)):
        for tree in range(len(reached)):
            for row in range(reached.shape[1]):
                sums[margin, row] += leaves[margin, tree, reached[tree, row]]
    return sums


@kernel
def _positions(steps: _Steps, matrix: Floats) -> Ints:
    """Like `np.searchsorted`, but several times faster, since all the values take each step of the search together."""
    values = matrix.ravel()
    thresholds = steps.thresholds
    positions = np.zeros(len(values), np.int64)
    n_remaining = len(thresholds) + 1
    while n_remaining > 1:
        half = n_remaining // 2
        for index in range(len(values)):
            is_above = thresholds[uint64(positions[index] + half - 1)] < values[index]
            positions[index] += half & -np.int64(is_above)
        n_remaining -= half
    for index in range(len(values)):
        if np.isnan(values[index]):
            positions[index] = steps.missing_position
    return positions.reshape(matrix.shape)


@kernel
def _variant_sums(
    leaves: Floats, reached: LeafNumbers, steps: _Steps, own_sums: Floats, own_positions: Ints, positions: Ints
) -> Floats:
    """`[margin, row, variant]`. `own_positions` is `[row, 1]`, and `positions` is `[row or 1, variant]`."""
    n_rows = reached.shape[1]
    sums = np.empty((len(leaves), n_rows, positions.shape[1]))
    for margin in range(len(leaves)):
        curves = np.zeros((len(steps.thresholds) + 1, n_rows))
        for split, tree in enumerate(steps.trees):
            values = leaves[margin, tree]
            changes = curves[steps.positions[split]]
            other_bits = ~steps.column_bits[split]
            before = steps.bits_before[split]
            after = steps.bits_after[split]
            for row in range(n_rows):
                rest = reached[tree, row] & other_bits
                changes[row] += values[uint64(rest | after)] - values[uint64(rest | before)]
        for position in range(1, len(curves)):
            for row in range(n_rows):
                curves[position, row] += curves[position - 1, row]

        for row in range(n_rows):
            at_lowest = own_sums[margin, row] - curves[uint64(own_positions[row, 0]), row]
            line = min(row, len(positions) - 1)
            for variant in range(positions.shape[1]):
                sums[margin, row, variant] = at_lowest + curves[uint64(positions[line, variant]), row]
    return sums
