"""One small tree, for surrogates and challengers alike: fitting it, pruning it, and following it."""

import math
import sys
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pandas as pd

from explain.values import Bools, Floats, Ints
from explain.whitebox.features import DAY, SECOND, Design, Feature

if TYPE_CHECKING:
    from explain.whitebox.grow import Grown

# The thresholds of a split that only parts missing from present. The date is the last day of 9999.
ANY_NUMBER = sys.float_info.max
ANY_DATE = 2_932_896.0 * DAY


class Growth(NamedTuple):
    max_depth: int = 30
    min_split: int = 20
    min_leaf: int = 7
    cp: float = 0.01
    """Each split that is kept must pay for itself with this share of the root's error."""
    prune_on: Literal["impurity", "errors"] = "impurity"
    one_hot: bool = False


class Tree(NamedTuple):
    """By node, parents first."""

    feature: Ints
    left: Ints
    """-1 in a leaf. The right child follows the left one."""
    threshold: Floats
    goes_left: Bools
    """`[node, code]`, for a split on levels. The last column is for a missing value, in any split."""
    on_levels: Bools
    n_rows: Ints
    weight: Floats
    value: Floats
    """`[node, output]`."""
    error: Floats

    @property
    def n_leaves(self) -> int:
        return (len(self.left) + 1) // 2

    def leaves(self, values: Floats) -> Ints:
        """Where each row of `values[feature, row]` ends."""
        at = np.zeros(values.shape[1], dtype=np.int64)
        rows = np.arange(len(at))
        while len(rows := rows[self.left[at[rows]] >= 0]):
            nodes = at[rows]
            at[rows] = self.left[nodes] + ~self.sends_left(nodes, values[self.feature[nodes], rows])
        return at

    def sends_left(self, nodes: Ints, values: Floats) -> Bools:
        is_missing, on_levels = np.isnan(values), self.on_levels[nodes]
        codes = np.where(on_levels & ~is_missing, values, -1).astype(np.int64)
        return np.where(on_levels | is_missing, self.goes_left[nodes, codes], values <= self.threshold[nodes])

    def predict(self, values: Floats) -> Floats:
        return self.value[self.leaves(values)]

    def gains(self, n_features: int) -> Floats:
        """How much error each feature's splits remove."""
        splits = np.flatnonzero(self.left >= 0)
        removed = self.error[splits] - self.error[self.left[splits]] - self.error[self.left[splits] + 1]
        return np.bincount(self.feature[splits], removed.clip(0), n_features).astype(np.float64)

    def cut(self, depth: int) -> "Tree":
        """Growth is greedy, so this is the tree that a lower limit on depth gives."""
        depths = [0] * len(self.left)
        for node, left in enumerate(self.left.tolist()):
            if left >= 0:
                depths[left] = depths[left + 1] = depths[node] + 1
        return self.keeping([own < depth for own in depths])

    def keeping(self, splits: list[bool]) -> "Tree":
        """With every other node made a leaf."""
        nodes, lefts, children = [0], [], self.left.tolist()
        for node in nodes:
            is_split = splits[node] and children[node] >= 0
            lefts.append(len(nodes) if is_split else -1)
            nodes += [children[node], children[node] + 1] * is_split
        kept = np.array(nodes)
        return Tree._make(field[kept] for field in self)._replace(left=np.array(lefts))

    def imputing(self, fills: Floats) -> "Tree":
        """With each missing value sent where its feature's fill goes."""
        goes_left = self.goes_left.copy()
        goes_left[:, -1] = self.sends_left(np.arange(len(self.left)), fills[self.feature])
        return self._replace(goes_left=goes_left)


def fit_tree(design: Design, targets: Floats, weights: Floats, growth: Growth) -> Tree:
    """`targets` is `[row, output]`. Rows of weight 0 take no part."""
    grown = _grow(design, np.ascontiguousarray(targets, dtype=np.float64), weights, growth)
    on_levels = design.n_codes[grown.feature] > 0
    tree = Tree(
        grown.feature, grown.left, np.zeros(len(on_levels)), grown.goes_left, on_levels,
        grown.n_rows, grown.weight, grown.value, grown.error,
    )  # fmt: skip
    risk = grown.weight * (1 - grown.value.max(axis=1)) if growth.prune_on == "errors" else grown.error
    splits = _worth_keeping(grown.left.tolist(), risk.tolist(), growth.cp * risk[0])
    for node in np.flatnonzero(~on_levels & splits).tolist():
        tree.threshold[node] = _threshold(design.features[grown.feature[node]], *grown.between[node].tolist())
    return tree.keeping(splits)


def _grow(design: Design, targets: Floats, weights: Floats, growth: Growth) -> "Grown":
    from explain.whitebox import grow

    total, squares = weights @ targets, weights @ np.square(targets)
    weight = float(weights.sum())
    # No split of a node with less impurity than this could pay for itself: errors are between half of it and all.
    impurity = float((weights @ np.square(targets - total / weight)).sum())
    unpaid = growth.cp * impurity / (2 if growth.prune_on == "errors" else 1)
    rounding = 1e-24 * float(squares.sum())
    limits = grow.Limits(growth.max_depth, growth.min_split, growth.min_leaf, max(unpaid, rounding), growth.one_hot)
    n_leaves = min(2**growth.max_depth, max(1, int(np.count_nonzero(weights)) // growth.min_leaf))
    tree = grow.empty(2 * n_leaves, int(design.n_codes.max()), targets.shape[1])
    n_nodes = grow.grow(design.values, design.order.copy(), design.n_codes, targets, weights.copy(), limits, tree)
    return grow.Grown._make(field[:n_nodes] for field in tree)


def _worth_keeping(lefts: list[int], risks: list[float], price: float) -> list[bool]:
    """The splits of the subtree with the least risk, when each leaf costs `price` too."""
    splits, costs = [False] * len(lefts), [risk + price for risk in risks]
    for node in reversed(range(len(lefts))):
        if (left := lefts[node]) >= 0 and (cost := costs[left] + costs[left + 1]) < costs[node] * (1 - 1e-12):
            splits[node], costs[node] = True, cost
    return splits


def _threshold(feature: Feature, low: float, high: float) -> float:
    """A round value near the middle, so that a rule in words is both short and exact."""
    if math.isnan(high):
        return ANY_DATE if feature.type == "date" else ANY_NUMBER
    if not math.isfinite(high - low):
        return low if math.isfinite(low) else -ANY_NUMBER
    middle = low + (high - low) / 2
    if feature.type in ("date", "integer"):
        units = (DAY, SECOND, 1) if feature.type == "date" else (1,)
        options = (middle // unit * unit for unit in units)
    else:
        digits = -math.floor(math.log10(high - low))
        rounded = (round(middle, places) for places in range(max(digits - 1, -307), digits + 2))
        options = (option for option in rounded if abs(option - middle) <= (high - low) / 4)
    return next((option + 0.0 for option in options if low <= option < high), low)


def warm_up() -> None:
    column = pd.Series([0.0, 1.0])
    fit_tree(Design.of([(Feature.of("x", column), column)]), np.zeros((2, 1)), np.ones(2), Growth())
