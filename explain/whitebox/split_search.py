"""Finds the split of one feature that most lowers a node's weighted squared error. Numba compiles this.

With the residuals taken about the node's mean, a split lowers the error by its gain:

    |sum of the left side's weighted residuals|² * (1 / left weight + 1 / right weight)

On outputs that are 0/1 columns of classes, that is the decrease in Gini impurity.
"""

from typing import NamedTuple

import numpy as np

from explain.compiled import inlined, kernel
from explain.values import Bools, Floats, Ints
from explain.whitebox.features import MISSING_CODE, RowOrder

# A later split must beat the best by this factor, so that rounding never decides between equal splits.
MIN_IMPROVEMENT = 1 + 1e-9


class NodeToSplit(NamedTuple):
    weights: Floats
    """Of every row in the table."""
    residuals: Floats
    """`[row, output]`: the target less the node's mean, times the row's weight. Valid for the node's rows."""
    total_weight: float
    n_rows: int
    min_leaf: int
    """The fewest rows that either side may have."""


@inlined
def split_gain(node: NodeToSplit, n_left: int, left_weight: float, squared_sum: float) -> float:
    """The gain of a split whose left side's residuals have a sum with this square. It is 0 if a side is too small."""
    if min(n_left, node.n_rows - n_left) < node.min_leaf or left_weight >= node.total_weight:
        return 0.0
    return squared_sum * node.total_weight / (left_weight * (node.total_weight - left_weight))


@kernel
def search_thresholds(
    node: NodeToSplit, rows: RowOrder, values: Floats, best_gain: float, between: Floats, goes_left: Bools
) -> float:
    """Try every threshold of a numeric feature, and return the best gain so far.

    `rows` are the node's, in ascending order of `values` with missing values last. A split that beats `best_gain` is
    written to `between` and `goes_left`, which are the node's entries in `GrownTree`.
    """
    n_outputs = node.residuals.shape[1]
    n_present = len(rows)
    while n_present and np.isnan(values[rows[n_present - 1]]):
        n_present -= 1
    n_missing = len(rows) - n_present

    # The first pass sends the missing values right. If there are any, a second pass sends them left.
    for sweep in range(2 if n_missing else 1):
        n_missing_left = n_missing if sweep == 1 else 0
        left_sums = np.zeros(n_outputs)
        left_weight = 0.0
        # Negative positions are the missing values, at the end of `rows`. At least one row stays on the right.
        for position in range(-n_missing_left, min(n_present, len(rows) - 1 - n_missing_left)):
            row = rows[position]
            left_weight += node.weights[row]
            squared_sum = 0.0
            for output in range(n_outputs):
                left_sums[output] += node.residuals[row, output]
                squared_sum += left_sums[output] * left_sums[output]
            value = values[row]
            next_value = values[rows[position + 1]]
            # No finite threshold sends infinity to the left.
            if position < 0 or value == next_value or value == np.inf:
                continue
            gain = split_gain(node, n_missing_left + position + 1, left_weight, squared_sum)
            if gain > best_gain * MIN_IMPROVEMENT:
                best_gain = gain
                between[0] = value
                between[1] = next_value
                if n_missing:
                    goes_left[MISSING_CODE] = n_missing_left > 0
                else:
                    # A missing value that is met later goes to the heavier side.
                    goes_left[MISSING_CODE] = 2 * left_weight > node.total_weight
    return best_gain


@kernel
def search_level_sets(
    node: NodeToSplit, rows: RowOrder, values: Floats, n_codes: int, one_hot: bool, best_gain: float, goes_left: Bools
) -> float:
    """Try sets of a categorical feature's levels, and return the best gain so far.

    For one output or two classes, the best set is the first few levels in order of their mean residual. With more
    outputs, the order of each is tried. With `one_hot`, each set is a single level. A split that beats `best_gain` is
    written to `goes_left`.
    """
    codes, counts, weights, sums = sum_by_level(node, rows, values, n_codes)
    n_outputs = sums.shape[1]
    order = np.zeros(len(codes), np.int64)
    set_sums = np.zeros(n_outputs)
    for sorting_output in range(1 if one_hot else n_outputs):
        sort_by_mean(sums, weights, sorting_output, order)
        set_count = 0
        set_weight = 0.0
        # The set is the levels from `first` to `last` in this order.
        for last in range(len(order)):
            first = last if one_hot else 0
            if first == last:
                set_count = 0
                set_weight = 0.0
                for output in range(n_outputs):
                    set_sums[output] = 0.0
            level = order[last]
            set_count += counts[level]
            set_weight += weights[level]
            squared_sum = 0.0
            for output in range(n_outputs):
                set_sums[output] += sums[level, output]
                squared_sum += set_sums[output] * set_sums[output]
            gain = split_gain(node, set_count, set_weight, squared_sum)
            if gain > best_gain * MIN_IMPROVEMENT:
                best_gain = gain
                prefers_right = not one_hot and 2 * set_weight > node.total_weight
                assign_sides(codes, order, first, last, prefers_right, n_codes - 1, goes_left)
    return best_gain


@kernel
def sum_by_level(node: NodeToSplit, rows: RowOrder, values: Floats, n_codes: int) -> tuple[Ints, Ints, Floats, Floats]:
    """Return the codes that occur in the sorted `rows`, and the count, weight and summed residuals of each."""
    codes = np.zeros(n_codes + 1, np.int64)
    counts = np.zeros(n_codes + 1, np.int64)
    weights = np.zeros(n_codes + 1)
    sums = np.zeros((n_codes + 1, node.residuals.shape[1]))
    level = -1
    for row in rows:
        code = MISSING_CODE if np.isnan(values[row]) else int(values[row])
        if level < 0 or code != codes[level]:
            level += 1
            codes[level] = code
        counts[level] += 1
        weights[level] += node.weights[row]
        for output in range(sums.shape[1]):
            sums[level, output] += node.residuals[row, output]
    return codes[: level + 1], counts, weights, sums


@kernel
def sort_by_mean(sums: Floats, weights: Floats, output: int, order: Ints) -> None:
    """Fill `order` with the levels in ascending order of their mean residual in one output."""
    # An insertion sort suits these short lists, and Numba takes seconds to compile NumPy's sorts.
    for level in range(len(order)):
        mean = sums[level, output] / weights[level]
        position = level
        while position and sums[order[position - 1], output] / weights[order[position - 1]] > mean:
            order[position] = order[position - 1]
            position -= 1
        order[position] = level


@kernel
def assign_sides(
    codes: Ints, order: Ints, first: int, last: int, prefers_right: bool, others_code: int, goes_left: Bools
) -> None:
    """Send the set of levels from `first` to `last` in `order` to one side, and the remaining levels to the other.

    A result lists the levels that go left, so all unlisted levels go right. The right side must therefore be the one
    that holds `others_code`. If neither does, the set goes right if it `prefers_right`.
    """
    set_goes_right = prefers_right
    for position in range(len(order)):
        if codes[order[position]] == others_code:
            set_goes_right = first <= position <= last
    goes_left[:] = False
    for position in range(len(order)):
        is_in_set = first <= position <= last
        goes_left[codes[order[position]]] = is_in_set != set_goes_right
