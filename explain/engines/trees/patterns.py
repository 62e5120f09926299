"""The pattern of a row at a leaf: a bit for each player on the leaf's path, set if that player bars the row's way.

Players (features) get their bits, or slots, in the order in which the path meets them. So a child's pattern is its
parent's, with one more bit for the rows that go the other way. A row reaches the one leaf where its pattern is 0.

The walk is the same for all rows, so it is listed once, as steps. Patterns wait on a stack, with a line for each node.
"""

from typing import NamedTuple

import numpy as np
from numba import uint32, uint64
from numpy.typing import NDArray

from explain.compiled import Record, inlined, kernel
from explain.engines.trees.splits import level_goes_left
from explain.models.trees.forest import Forest
from explain.values import Floats, Ints

Patterns = NDArray[np.uint32]
MAX_PATH_PLAYERS = 32
# So many rows go down a tree together. Their patterns and sums then stay in the CPU's nearest cache.
BLOCK_ROWS = 256

STEP = np.dtype(
    [
        ("node", "i4"),
        ("height", "i4"),  # the line of the stack that has the node's patterns
        ("player", "i4"),  # of a split; `NO_PLAYER` for a leaf
        ("slot", "i4"),  # for a split, its player's bit; for a leaf, how many players its path has
        ("is_twin", "i4"),  # for a leaf, whether its patterns are the previous leaf's with the last bit flipped
        ("start", "i4"),  # for a leaf, where its owner keeps its numbers
    ]
)
NO_PLAYER = -1


class Walk(NamedTuple):
    steps: NDArray[np.void]
    """Of `STEP`: each tree's nodes, depth first."""
    first_step: Ints
    """`[tree]`. One more item holds the number of steps."""


def list_steps(forest: Forest, player_of: Ints) -> Walk:
    """`player_of` has each column's player."""
    walk = Walk(np.zeros(len(forest.nodes), STEP), np.zeros(len(forest.roots), np.int64))
    _list_steps(forest, player_of, walk)
    return walk._replace(steps=walk.steps[: walk.first_step[-1]])


@kernel
def _list_steps(forest: Forest, player_of: Ints, walk: Walk) -> None:
    nodes = np.empty(forest.depth + 1, np.int64)
    path_sizes = np.empty(forest.depth + 1, np.int64)
    path_players = np.empty(forest.depth + 1, np.int64)
    n_steps = 0
    for tree in range(len(forest.first_margin)):
        height = 0
        nodes[0] = forest.roots[tree]
        path_sizes[0] = 0
        while height >= 0 and n_steps < len(walk.steps):
            step = walk.steps[n_steps]
            n_steps += 1
            step.node = nodes[height]
            step.height = height
            node = forest.nodes[step.node]
            if node.column < 0:
                step.player = NO_PLAYER
                step.slot = path_sizes[height]
                height -= 1
                continue
            step.player = player_of[node.column]
            while step.slot < path_sizes[height] and path_players[step.slot] != step.player:
                step.slot += 1
            has_two_leaves = forest.nodes[node.left].column < 0 and forest.nodes[node.left + 1].column < 0
            if has_two_leaves and step.slot == path_sizes[height] and n_steps + 1 < len(walk.steps):
                walk.steps[n_steps + 1].is_twin = 1
            path_players[step.slot] = step.player
            path_sizes[height : height + 2] = max(path_sizes[height], step.slot + 1)
            nodes[height] = node.left + 1
            nodes[height + 1] = node.left
            height += 1
        walk.first_step[tree + 1] = n_steps


def empty_stack(forest: Forest) -> Patterns:
    return np.empty((forest.depth + 1, BLOCK_ROWS), np.uint32)


@inlined
def start_at_root(stack: Patterns, n_rows: int) -> None:
    for row in range(n_rows):
        stack[0, row] = 0


@inlined
def split_patterns(forest: Forest, step: Record, values: Floats, first_row: int, n_rows: int, stack: Patterns) -> None:
    """Replace a split's patterns by its right child's, and push its left child's. `values` is `[column, row]`."""
    split = forest.nodes[uint64(step.node)]
    column = uint64(split.column)
    threshold = split.threshold
    missing_left = split.missing_left
    bit = uint32(1 << step.slot)
    right = uint64(step.height)
    left = uint64(step.height + 1)
    if split.is_categorical:
        for row in range(n_rows):
            goes_left = level_goes_left(forest, split, values[column, uint64(first_row + row)])
            _divide(stack, left, right, row, bit, goes_left)
    else:
        for row in range(n_rows):
            value = values[column, uint64(first_row + row)]
            _divide(stack, left, right, row, bit, (value <= threshold) | (np.isnan(value) & missing_left))


@inlined
def _divide(stack: Patterns, left: int, right: int, row: int, bit: int, goes_left: bool) -> None:
    pattern = stack[right, row]
    bars_right = bit if goes_left else 0
    stack[left, row] = pattern | (bit ^ bars_right)
    stack[right, row] = pattern | bars_right
