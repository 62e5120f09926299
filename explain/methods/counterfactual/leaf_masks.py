"""A forest's leaves as bits, so that the most that it can still add to a score takes one look at each tree.

Each tree's leaves are sorted by falling value. A value of a feature rules out the leaves on the other side of that
feature's splits. Of the leaves that no feature rules out, the first is then the best.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from explain.compiled import kernel
from explain.engines.trees.simd import ONE
from explain.engines.trees.splits import goes_left
from explain.models.trees.forest import Forest
from explain.values import Floats, Ints

Words = NDArray[np.uint64]
WORD_BITS = 64
ALL_BITS = ~np.uint64(0)


class SortedLeaves(NamedTuple):
    """A tree is listed once for each score that it adds to."""

    first_tree: Ints
    """`[score]`. One more item holds the number of trees. So it is for `first_word`."""
    first_word: Ints
    """`[tree]`."""
    values: Floats
    """By bit: what its leaf adds to the score."""


class Splits(NamedTuple):
    """The listed trees' splits."""

    nodes: Ints
    trees: Ints
    first_side: Ints
    """Where each one's words start in `sides`."""
    sides: Words
    """The leaves under a split's left child, and then those under its right one."""

    def at(self, chosen: Ints) -> "Splits":
        return Splits(self.nodes[chosen], self.trees[chosen], self.first_side[chosen], self.sides)


class Layout(NamedTuple):
    """Which trees are listed."""

    scores: Ints
    trees: Ints
    n_words: Ints
    n_splits: Ints

    @classmethod
    def of(cls, forest: Forest, weights: Floats) -> "Layout":
        margins = forest.first_margin[:, None] + np.arange(forest.values.shape[1])
        scores, trees = np.nonzero(weights[:, margins].any(axis=2))
        n_splits = np.diff(forest.roots)[trees] // 2
        return cls(scores, trees, n_splits // WORD_BITS + 1, n_splits)


def shares_nodes(forest: Forest) -> bool:
    """Whether two paths lead to one split. A leaf then has no one set of conditions."""
    children = forest.nodes["left"][forest.nodes["column"] >= 0]
    return len(np.unique(children)) < len(children)


def sort_leaves(forest: Forest, weights: Floats, layout: Layout) -> tuple[SortedLeaves, Splits]:
    first_word = np.append(0, layout.n_words.cumsum())
    first_tree = np.searchsorted(layout.scores, np.arange(len(weights) + 1))
    leaves = SortedLeaves(first_tree, first_word, np.full(first_word[-1] * WORD_BITS, -np.inf))
    trees = np.arange(len(layout.trees)).repeat(layout.n_splits)
    side_words = 2 * layout.n_words[trees]
    splits = Splits(
        np.full(len(trees), -1), trees, side_words.cumsum() - side_words, np.empty(side_words.sum(), np.uint64)
    )
    _sort_leaves(forest, weights, layout.scores.copy(), layout.trees.copy(), leaves, splits)
    return leaves, splits.at(np.flatnonzero(splits.nodes >= 0))  # without those that no row can reach


@kernel
def _sort_leaves(
    forest: Forest, weights: Floats, scores: Ints, trees: Ints, leaves: SortedLeaves, splits: Splits
) -> None:
    for listed in range(len(trees)):
        tree = trees[listed]
        root = forest.roots[tree]
        # The nodes that the root leads to, with parents before their children.
        nodes = np.full(forest.roots[tree + 1] - root, root)
        losses = np.full(len(nodes), np.inf)  # Splits sort last.
        n_reached = 1
        for position in range(len(nodes)):
            node = forest.nodes[nodes[position]]
            if position < n_reached and node.column >= 0:
                nodes[n_reached] = node.left
                nodes[n_reached + 1] = node.left + 1
                n_reached += 2
            elif position < n_reached:
                losses[position] = 0.0
                for k in range(forest.values.shape[1]):
                    weight = weights[scores[listed], forest.first_margin[tree] + k]
                    losses[position] -= weight * forest.values[nodes[position], k] / forest.divisor

        n_words = leaves.first_word[listed + 1] - leaves.first_word[listed]
        below = np.zeros((len(nodes), n_words), np.uint64)
        order = np.argsort(losses)
        for bit in range(n_reached // 2 + 1):
            below[nodes[order[bit]] - root, bit // WORD_BITS] = ONE << uint64(bit % WORD_BITS)
            leaves.values[leaves.first_word[listed] * WORD_BITS + bit] = -losses[order[bit]]

        place = np.searchsorted(splits.trees, listed)
        for position in range(n_reached - 1, -1, -1):
            node = forest.nodes[nodes[position]]
            if node.column < 0:
                continue
            splits.nodes[place] = nodes[position]
            for side in range(2):
                for word in range(n_words):
                    of_child = below[node.left - root + side, word]
                    splits.sides[splits.first_side[place] + side * n_words + word] = of_child
                    below[nodes[position] - root, word] |= of_child
            place += 1


@kernel
def rule_out(forest: Forest, leaves: SortedLeaves, splits: Splits, rows: Floats, line_of: Ints, masks: Words) -> None:
    """For each row, clear the leaves that these splits keep it from, in `masks[row + line_of[the split's column]]`."""
    for row in range(len(rows)):
        for position in range(len(splits.nodes)):
            split = forest.nodes[uint64(splits.nodes[position])]
            tree = uint64(splits.trees[position])
            first_word = leaves.first_word[tree]
            n_words = leaves.first_word[tree + ONE] - first_word
            other_side = splits.first_side[position] + n_words * goes_left(forest, split, rows[row, split.column])
            line = uint64(row + line_of[uint64(split.column)])
            for word in range(n_words):
                masks[line, uint64(first_word + word)] &= ~splits.sides[uint64(other_side + word)]
