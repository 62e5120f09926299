"""Grows a decision tree greedily, lowering the weighted squared error of one or more outputs. Numba compiles this.

The rows are sorted by each feature once, for all fits. A node's rows occupy the same range in every feature's sorted
list. A split partitions each of those ranges in place and keeps its order, so nothing is sorted again.
"""

from typing import NamedTuple

import numpy as np

from explain.compiled import kernel
from explain.values import Bools, Floats, Ints
from explain.whitebox.features import MISSING_CODE, RowOrder
from explain.whitebox.split_search import NodeToSplit, search_level_sets, search_thresholds

# A gain below this share of a node's error is only rounding.
MIN_GAIN = 1e-12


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

    n_nodes = 1
    for node in range(len(tree.left)):
        if node == n_nodes:
            break
        start = tree.start[node]
        n_rows = tree.n_rows[node]
        stop = start + n_rows
        summarize_node(tree, node, order[0, start:stop], targets, weights, residuals)
        tree.left[node] = -1
        if tree.depth[node] >= constraints.max_depth or n_rows < constraints.min_split:
            continue
        if tree.error[node] <= constraints.min_error:
            continue

        # Find the best split.
        to_split = NodeToSplit(weights, residuals, tree.weight[node], n_rows, constraints.min_leaf)
        goes_left = tree.goes_left[node]
        best_gain = MIN_GAIN * tree.error[node]
        best_feature = -1
        for feature in range(n_features):
            rows = order[feature, start:stop]
            if n_codes[feature]:
                gain = search_level_sets(
                    to_split, rows, values[feature], n_codes[feature], constraints.one_hot, best_gain, goes_left
                )
            else:
                gain = search_thresholds(to_split, rows, values[feature], best_gain, tree.between[node], goes_left)
            if gain > best_gain:
                best_gain = gain
                best_feature = feature
        if best_feature < 0:
            continue

        # Divide the rows.
        for row in order[0, start:stop]:
            value = values[best_feature, row]
            if np.isnan(value):
                is_left[row] = goes_left[MISSING_CODE]
            elif n_codes[best_feature]:
                is_left[row] = goes_left[int(value)]
            else:
                is_left[row] = value <= tree.between[node, 0]
        for feature in range(n_features):
            n_left = partition(order[feature, start:stop], is_left, buffer)

        # Add the children.
        left = n_nodes
        right = left + 1
        tree.feature[node] = best_feature
        tree.left[node] = left
        tree.start[left] = start
        tree.start[right] = start + n_left
        tree.n_rows[left] = n_left
        tree.n_rows[right] = n_rows - n_left
        tree.depth[left] = tree.depth[node] + 1
        tree.depth[right] = tree.depth[node] + 1
        n_nodes += 2
    return n_nodes
