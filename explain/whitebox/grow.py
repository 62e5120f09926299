"""Grows a tree that lowers the weighted squared error of several outputs. On 0/1 class columns, that is Gini's index.

Each feature's rows are sorted once, for all fits. A node owns the same stretch of every feature's list, and a split
parts each stretch in place and in order, so nothing is sorted again. With residuals about the node's mean, a split
lowers the error by `|sum of the left side's residuals|² * (1 / left weight + 1 / right weight)`.
"""

from typing import NamedTuple

import numpy as np

from explain.compiled import inlined, kernel
from explain.values import Bools, Floats, Ints

# A later split must win by more than rounding, so that the first of equals is always the one chosen.
CLEARLY = 1 + 1e-9


class Limits(NamedTuple):
    max_depth: int
    min_split: int
    min_leaf: int
    min_error: float
    """A node with no more error than this stays a leaf."""
    one_hot: bool
    """Whether a split may only part one level from the rest."""


class Node(NamedTuple):
    """The node that is being split."""

    weights: Floats
    residuals: Floats
    """`[row, output]`, weighted."""
    weight: float
    n_rows: int
    min_leaf: int


class Grown(NamedTuple):
    """By node, parents first. A right child follows its sibling."""

    feature: Ints
    left: Ints
    """-1 in a leaf."""
    between: Floats
    """`[node, 2]`: the last value that goes left, and the first that goes right or else NaN."""
    goes_left: Bools
    """`[node, code]`. The last column is for a missing value, of any kind of feature."""
    start: Ints
    n_rows: Ints
    depth: Ints
    weight: Floats
    value: Floats
    error: Floats


def empty(n_nodes: int, n_codes: int, n_outputs: int) -> Grown:
    feature, left, start, n_rows, depth = np.zeros((5, n_nodes), dtype=np.int64)
    between, goes_left = np.zeros((n_nodes, 2)), np.zeros((n_nodes, n_codes + 1), dtype=np.bool_)
    weight, value, error = np.zeros(n_nodes), np.zeros((n_nodes, n_outputs)), np.zeros(n_nodes)
    return Grown(feature, left, between, goes_left, start, n_rows, depth, weight, value, error)


@inlined
def gain_of(node: Node, n_left: int, weight: float, squares: float) -> float:
    if min(n_left, node.n_rows - n_left) < node.min_leaf or weight >= node.weight:
        return 0.0
    return squares * node.weight / (weight * (node.weight - weight))


@kernel
def split_numbers(node: Node, rows: Ints, values: Floats, best: float, between: Floats, goes_left: Bools) -> float:
    """The better of `best` and this feature's gain. If that is the latter, the split is written to the last two."""
    n_outputs, n_present = node.residuals.shape[1], len(rows)
    while n_present and np.isnan(values[rows[n_present - 1]]):
        n_present -= 1
    has_gaps = n_present < len(rows)
    for gaps_go_left in range(1 + has_gaps):
        sums, weight, n_gaps = np.zeros(n_outputs), 0.0, (len(rows) - n_present) * gaps_go_left
        # Negative places are the gaps, at the end of the list.
        for place in range(-n_gaps, min(n_present, len(rows) - 1 - n_gaps)):
            row, squares = rows[place], 0.0
            weight += node.weights[row]
            for output in range(n_outputs):
                sums[output] += node.residuals[row, output]
                squares += sums[output] * sums[output]
            value, following = values[row], values[rows[place + 1]]
            # No finite threshold sends infinity to the left.
            if place < 0 or value == following or value == np.inf:
                continue
            gain = gain_of(node, n_gaps + place + 1, weight, squares)
            if gain > best * CLEARLY:
                best, between[0], between[1] = gain, value, following
                goes_left[-1] = gaps_go_left == 1 if has_gaps else 2 * weight > node.weight
    return best


@kernel
def tally_levels(node: Node, rows: Ints, values: Floats, n_codes: int) -> tuple[Ints, Ints, Floats, Floats]:
    """The codes in the node, with -1 for missing, and the count, weight and residuals of each."""
    codes, counts = np.zeros(n_codes + 1, np.int64), np.zeros(n_codes + 1, np.int64)
    weights, sums, last = np.zeros(n_codes + 1), np.zeros((n_codes + 1, node.residuals.shape[1])), -1
    for row in rows:
        code = -1 if np.isnan(values[row]) else int(values[row])
        if last < 0 or code != codes[last]:
            last += 1
            codes[last] = code
        counts[last] += 1
        weights[last] += node.weights[row]
        for output in range(sums.shape[1]):
            sums[last, output] += node.residuals[row, output]
    return codes[: last + 1], counts, weights, sums


@kernel
def by_mean(sums: Floats, weights: Floats, output: int, order: Ints) -> None:
    """An insertion sort: the lists are short, and NumPy's sorts take seconds to compile."""
    for level in range(len(order)):
        place, mean = level, sums[level, output] / weights[level]
        while place and sums[order[place - 1], output] / weights[order[place - 1]] > mean:
            order[place] = order[place - 1]
            place -= 1
        order[place] = level


@kernel
def split_levels(
    node: Node, rows: Ints, values: Floats, n_codes: int, one_hot: bool, best: float, goes_left: Bools
) -> float:
    """For one output or two classes, the best set is a run of the levels in order of their means.

    With more outputs, each one's order is tried.
    """
    codes, counts, weights, sums = tally_levels(node, rows, values, n_codes)
    order, left = np.zeros(len(codes), np.int64), np.zeros(sums.shape[1])
    for leading in range(1 if one_hot else sums.shape[1]):
        by_mean(sums, weights, leading, order)
        n_left, weight = 0, 0.0
        for last in range(len(order)):
            first, level, squares = last if one_hot else 0, order[last], 0.0
            carried = first < last
            n_left, weight = n_left * carried + counts[level], weight * carried + weights[level]
            for output in range(len(left)):
                left[output] = left[output] * carried + sums[level, output]
                squares += left[output] * left[output]
            gain = gain_of(node, n_left, weight, squares)
            if gain > best * CLEARLY:
                best = gain
                mark(codes, order, first, last, not one_hot and 2 * weight > node.weight, n_codes - 1, goes_left)
    return best


@kernel
def mark(codes: Ints, order: Ints, first: int, last: int, is_heavier: bool, others: int, goes_left: Bools) -> None:
    """Unlisted levels go right. So that side is the one with such rows, or else the heavier one."""
    run_goes_right = is_heavier
    for place in range(len(order)):
        if codes[order[place]] == others:
            run_goes_right = first <= place <= last
    goes_left[:] = False
    for place in range(len(order)):
        goes_left[codes[order[place]]] = (first <= place <= last) != run_goes_right


@kernel
def describe(tree: Grown, at: int, rows: Ints, targets: Floats, weights: Floats, residuals: Floats) -> None:
    for row in rows:
        tree.weight[at] += weights[row]
    for output in range(targets.shape[1]):
        total = 0.0
        for row in rows:
            total += weights[row] * targets[row, output]
        tree.value[at, output] = mean = total / tree.weight[at]
        for row in rows:
            residuals[row, output] = weights[row] * (targets[row, output] - mean)
            tree.error[at] += residuals[row, output] * (targets[row, output] - mean)


@kernel
def part(rows: Ints, is_left: Bools, spare: Ints) -> int:
    """Move the chosen rows to the front, keeping the order on both sides, and count them."""
    n_left = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[n_left] = spare[place - n_left] = row
        n_left += is_left[row]
    for place in range(n_left, len(rows)):
        rows[place] = spare[place - n_left]
    return n_left


@kernel
def grow(
    values: Floats, order: Ints, n_codes: Ints, targets: Floats, weights: Floats, limits: Limits, tree: Grown
) -> int:
    """Fill in `tree`, and return its count of nodes. `order` is overwritten."""
    residuals, spare, is_left = (
        np.zeros(targets.shape),
        np.zeros(len(weights), np.int64),
        np.zeros(len(weights), np.bool_),
    )
    for row in range(len(weights)):
        is_left[row] = weights[row] > 0
    for feature in range(len(values)):
        tree.n_rows[0] = part(order[feature], is_left, spare)

    at, n_nodes = -1, 1
    while (at := at + 1) < n_nodes:
        start, n_rows, goes_left = tree.start[at], tree.n_rows[at], tree.goes_left[at]
        describe(tree, at, order[0, start : start + n_rows], targets, weights, residuals)
        tree.left[at] = chosen = -1
        if tree.depth[at] >= limits.max_depth or n_rows < limits.min_split or tree.error[at] <= limits.min_error:
            continue

        node, best = Node(weights, residuals, tree.weight[at], n_rows, limits.min_leaf), 1e-12 * tree.error[at]
        for feature in range(len(values)):
            rows = order[feature, start : start + n_rows]
            if n_codes[feature]:
                gain = split_levels(node, rows, values[feature], n_codes[feature], limits.one_hot, best, goes_left)
            else:
                gain = split_numbers(node, rows, values[feature], best, tree.between[at], goes_left)
            if gain > best:
                best, chosen = gain, feature
        if chosen < 0:
            continue

        for row in order[0, start : start + n_rows]:
            value = values[chosen, row]
            if np.isnan(value):
                is_left[row] = goes_left[-1]
            else:
                is_left[row] = goes_left[int(value)] if n_codes[chosen] else value <= tree.between[at, 0]
        for feature in range(len(values)):
            n_left = part(order[feature, start : start + n_rows], is_left, spare)
        tree.feature[at], tree.left[at] = chosen, n_nodes
        tree.start[n_nodes], tree.start[n_nodes + 1] = start, start + n_left
        tree.n_rows[n_nodes], tree.n_rows[n_nodes + 1] = n_left, n_rows - n_left
        tree.depth[n_nodes] = tree.depth[n_nodes + 1] = tree.depth[at] + 1
        n_nodes += 2
    return n_nodes
