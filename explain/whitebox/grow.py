"""Grows a decision tree greedily, lowering the weighted squared error of one or more outputs. Numba compiles this.

The rows are sorted by each feature once, for all fits. A node's rows occupy the same range in every feature's sorted
list. A split partitions each of those ranges in place and keeps its order, so nothing is sorted again.

Small nodes are split in batches, one feature at a time. A wide table is far larger than the CPU's cache, and a
feature's values are then fetched from memory once for the batch instead of once for each node.
"""

from typing import NamedTuple

import numpy as np

from explain.compiled import inlined, kernel
from explain.values import Bools, Floats, Ints
from explain.whitebox.features import MISSING_CODE, RowOrder
from explain.whitebox.split_search import NodeToSplit, search_level_sets, search_thresholds

# A gain below this share of a node's error is only rounding.
MIN_GAIN = 1e-12
# What is kept for so many rows fits in the CPU's cache.
MAX_BATCH_ROWS = 8192
NO_SPLIT = -1


class SplitConstraints(NamedTuple):
    """Which nodes may be split, and how."""

    max_depth: int
    min_split: int
    """The fewest rows in a node that is split."""
    min_leaf: int
    min_error: float
    """A node with no more error than this stays a leaf."""
    one_hot: bool
    """Whether a split on levels may only separate one level from the rest."""


class GrownTree(NamedTuple):
    """A tree before pruning, as arrays by node. A parent comes before its children."""

    feature: Ints
    left: Ints
    """The left child, or -1 in a leaf. The right child is the node after it."""
    between: Floats
    """`[node, 2]`: the largest value that goes left, and the smallest that goes right or else NaN."""
    goes_left: Bools
    """`[node, code]`. The last column is for a missing value, in a feature of any type."""
    start: Ints
    """Where the node's rows start in each feature's sorted list."""
    n_rows: Ints
    depth: Ints
    weight: Floats
    value: Floats
    """`[node, output]`: the weighted mean of the targets."""
    error: Floats
    """The weighted sum of squared residuals."""


def grow_tree(
    values: Floats, order: RowOrder, n_codes: Ints, targets: Floats, weights: Floats, constraints: SplitConstraints
) -> GrownTree:
    """Grow a tree on a design's arrays and `targets[row, output]`. Rows of weight 0 are left out."""
    max_leaves = max(1, int(np.count_nonzero(weights)) // constraints.min_leaf)
    max_nodes = 2 * min(2**constraints.max_depth, max_leaves)
    tree = GrownTree(
        feature=np.zeros(max_nodes, dtype=np.int64),
        left=np.zeros(max_nodes, dtype=np.int64),
        between=np.zeros((max_nodes, 2)),
        goes_left=np.zeros((max_nodes, int(n_codes.max()) + 1), dtype=np.bool_),
        start=np.zeros(max_nodes, dtype=np.int64),
        n_rows=np.zeros(max_nodes, dtype=np.int64),
        depth=np.zeros(max_nodes, dtype=np.int64),
        weight=np.zeros(max_nodes),
        value=np.zeros((max_nodes, targets.shape[1])),
        error=np.zeros(max_nodes),
    )
    # The kernel overwrites `order`. It would be compiled again for weights that are read-only or not contiguous.
    n_nodes = add_nodes(values, order.copy(), n_codes, targets, weights.copy(), constraints, tree)
    return GrownTree._make(array[:n_nodes] for array in tree)


@kernel
def summarize_node(
    tree: GrownTree, node: int, rows: RowOrder, targets: Floats, weights: Floats, residuals: Floats
) -> None:
    """Set a node's weight, value and error, and the weighted residuals of its rows."""
    for row in rows:
        tree.weight[node] += weights[row]
    for output in range(targets.shape[1]):
        total = 0.0
        for row in rows:
            total += weights[row] * targets[row, output]
        mean = total / tree.weight[node]
        tree.value[node, output] = mean
        for row in rows:
            residuals[row, output] = weights[row] * (targets[row, output] - mean)
            tree.error[node] += residuals[row, output] * (targets[row, output] - mean)


@kernel
def partition(rows: RowOrder, is_left: Bools, buffer: Ints) -> int:
    """Move the rows that go left to the front, keeping the order on both sides. Return how many they are."""
    n_left = 0
    for position in range(len(rows)):
        # Writing each row to both sides avoids a branch that the processor could not predict.
        row = rows[position]
        rows[n_left] = row
        buffer[position - n_left] = row
        n_left += is_left[row]
    for position in range(n_left, len(rows)):
        rows[position] = buffer[position - n_left]
    return n_left


@inlined
def span(tree: GrownTree, node: int) -> slice:
    """Where the node's rows lie in each feature's sorted list."""
    return slice(tree.start[node], tree.start[node] + tree.n_rows[node])


@inlined
def end_of_batch(tree: GrownTree, first: int, n_nodes: int) -> int:
    """The node after the batch that starts at `first`. A batch has one node, or at most `MAX_BATCH_ROWS` rows."""
    last = first + 1
    n_rows = tree.n_rows[first]
    while last < n_nodes and n_rows + tree.n_rows[last] <= MAX_BATCH_ROWS:
        n_rows += tree.n_rows[last]
        last += 1
    return last


@inlined
def may_split(tree: GrownTree, node: int, constraints: SplitConstraints) -> bool:
    if tree.depth[node] >= constraints.max_depth or tree.n_rows[node] < constraints.min_split:
        return False
    return bool(tree.error[node] > constraints.min_error)


@inlined
def choose_sides(tree: GrownTree, node: int, rows: RowOrder, values: Floats, has_levels: bool, is_left: Bools) -> int:
    """Set `is_left` for the node's rows, from the values of the feature that it splits on. Return how many go left."""
    n_left = 0
    for row in rows:
        value = values[row]
        if np.isnan(value):
            is_left[row] = tree.goes_left[node, MISSING_CODE]
        elif has_levels:
            is_left[row] = tree.goes_left[node, int(value)]
        else:
            is_left[row] = value <= tree.between[node, 0]
        n_left += is_left[row]
    return n_left


@inlined
def add_children(tree: GrownTree, node: int, left: int, n_left: int) -> None:
    right = left + 1
    tree.left[node] = left
    tree.start[left] = tree.start[node]
    tree.start[right] = tree.start[node] + n_left
    tree.n_rows[left] = n_left
    tree.n_rows[right] = tree.n_rows[node] - n_left
    tree.depth[left] = tree.depth[node] + 1
    tree.depth[right] = tree.depth[node] + 1


@kernel
def add_nodes(
    values: Floats,
    order: RowOrder,
    n_codes: Ints,
    targets: Floats,
    weights: Floats,
    constraints: SplitConstraints,
    tree: GrownTree,
) -> int:
    """Fill in an empty `tree` breadth first, and return its number of nodes."""
    n_features = len(values)
    residuals = np.zeros(targets.shape)
    buffer = np.zeros(len(weights), np.int64)
    is_left = np.zeros(len(weights), np.bool_)

    # The root gets the rows that have weight.
    for row in range(len(weights)):
        is_left[row] = weights[row] > 0
    for feature in range(n_features):
        tree.n_rows[0] = partition(order[feature], is_left, buffer)

    best_gains = np.zeros(len(tree.left))
    n_nodes = 1
    first = 0
    while first < n_nodes:
        last = end_of_batch(tree, first, n_nodes)
        for node in range(first, last):
            summarize_node(tree, node, order[0, span(tree, node)], targets, weights, residuals)
            tree.left[node] = -1
            tree.feature[node] = NO_SPLIT
            best_gains[node] = MIN_GAIN * tree.error[node]

        # Find each node's best split.
        for feature in range(n_features):
            for node in range(first, last):
                if not may_split(tree, node, constraints):
                    continue
                to_split = NodeToSplit(weights, residuals, tree.weight[node], tree.n_rows[node], constraints.min_leaf)
                rows = order[feature, span(tree, node)]
                goes_left = tree.goes_left[node]
                best_gain = best_gains[node]
                if n_codes[feature]:
                    gain = search_level_sets(
                        to_split, rows, values[feature], n_codes[feature], constraints.one_hot, best_gain, goes_left
                    )
                else:
                    gain = search_thresholds(to_split, rows, values[feature], best_gain, tree.between[node], goes_left)
                if gain > best_gain:
                    best_gains[node] = gain
                    tree.feature[node] = feature

        for node in range(first, last):
            feature = tree.feature[node]
            if feature == NO_SPLIT:
                tree.feature[node] = 0  # Callers index by a leaf's feature too.
                continue
            rows = order[0, span(tree, node)]
            n_left = choose_sides(tree, node, rows, values[feature], n_codes[feature] > 0, is_left)
            add_children(tree, node, n_nodes, n_left)
            n_nodes += 2

        for feature in range(n_features):
            for node in range(first, last):
                if tree.left[node] >= 0:
                    partition(order[feature, span(tree, node)], is_left, buffer)
        first = last
    return n_nodes
