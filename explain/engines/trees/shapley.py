"""Exact interventional Shapley values for trees.

Take one case and one background row. A coalition mixes them: each player (a feature) takes its values from one or the
other. Where both rows go the same way at a split, so does every mix. Where they go different ways, the walk tries both:
it assigns the split's player to the case and goes the case's way, and assigns it to the background row and goes that
row's way. A player keeps its assignment further down the path.

Suppose that a leaf is reached with a players assigned to the case and b to the background row. Whatever the other
players do, the leaf's value v then adds to the Shapley values:

    + v (a - 1)! b! / (a + b)!   for each of the case's players
    - v (b - 1)! a! / (a + b)!   for each of the background row's players

Two things make this fast. Background rows go down the tree 128 at a time, as the bits of two words, and stay together
as long as they have the same assignments. And a leaf does not update each player: it adds to two running totals, one
for each side. A player gives up its side's total when it is assigned, and gets the total back when the walk backs
out of that assignment. So it keeps what the total has gained meanwhile.

Standard errors need the values by group of background rows. The same walk gives those, with totals for each group.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from explain.compiled import Bits, inlined, kernel
from explain.engines.trees.shapley_blocks import Background, background_blocks, summed_shares
from explain.engines.trees.simd import N_BYTES, WORD, add_by_byte, add_vector, aligned_zeros
from explain.engines.trees.splits import child, goes_left, word_going_left
from explain.models.trees.forest import Forest
from explain.values import Floats, Ints

# The sides to which a player may be assigned. Adding up sides counts the background's players.
CASE = 0
BACKGROUND = 1
UNASSIGNED = 2
NO_PLAYER = -1

# A node that is yet to be entered by some background rows.
VISIT = np.dtype(
    [
        ("rows_0", "u8"),
        ("rows_1", "u8"),
        ("node", "i8"),
        ("player", "i8"),  # entering the node assigns this player to `side`, unless it has a side already
        ("side", "i8"),
        ("n_assigned", "i8"),  # how many players had been assigned before that
    ]
)
# The background rows that go left at a node, and the tree for which that was computed.
LEFT_ROWS = np.dtype([("rows_0", "u8"), ("rows_1", "u8"), ("tree", "i8")])


class ShapleyScratch(NamedTuple):
    """The kernel's tables, and the arrays that it works in. `k` counts the values of a leaf.

    There is one lane, or else one for each group of rows. A slot is a pair of `k` and a lane.
    """

    n_lanes: int
    player_of: Ints
    """`[column]`."""
    weights: Floats
    """`[a, b]`: (a - 1)! b! / (a + b)!, or 0 where a is 0."""
    left_rows: NDArray[np.void]
    """`[node - root]` of `LEFT_ROWS`. It is filled on first use, and serves all cases."""
    stack: NDArray[np.void]
    """Items of `VISIT`."""
    side_of: Ints
    """`[player]`."""
    assigned: Ints
    """The players that have a side on the current path, in the order in which they got it."""
    totals: Floats
    """`[side, slot]`: what the leaves so far would add to a player on that side."""


def tree_shapley(
    forest: Forest, cases: Floats, background: Floats, shares: Floats, players: Sequence[Ints], group_of_row: Ints
) -> Floats:
    """`HasShapleyValues.shapley_values` for a forest: `[group, case, player, margin]`."""
    n_groups = int(group_of_row.max()) + 1
    assert n_groups <= N_BYTES, "Each group needs a byte of its own."
    n_lanes = 1 if n_groups == 1 else N_BYTES
    scratch = _make_scratch(forest, players, n_lanes)
    values = np.zeros((len(cases), len(players), len(forest.base) * n_lanes))
    for block in background_blocks(background, shares, group_of_row):
        scratch.left_rows["tree"] = -1  # They were for the previous block.
        add_shapley_values(forest, np.ascontiguousarray(cases), block, scratch, values)
    by_lane = values.reshape(len(cases), len(players), len(forest.base), n_lanes)
    return np.moveaxis(by_lane, -1, 0)[:n_groups] / forest.divisor


def players_by_column(players: Sequence[Ints]) -> Ints:
    player_of = np.zeros(sum(map(len, players)), np.int64)
    for player, columns in enumerate(players):
        player_of[columns] = player
    return player_of


def _make_scratch(forest: Forest, players: Sequence[Ints], n_lanes: int) -> ShapleyScratch:
    max_assigned = min(forest.depth, len(players))
    n_slots = forest.values.shape[1] * n_lanes
    return ShapleyScratch(
        n_lanes=n_lanes,
        player_of=players_by_column(players),
        weights=shapley_weights(max_assigned + 1),
        left_rows=np.empty(np.diff(forest.roots).max(), LEFT_ROWS),
        stack=np.empty(2 * forest.depth + 3, VISIT),
        side_of=np.full(len(players), UNASSIGNED),
        assigned=np.empty(max_assigned + 1, np.int64),
        totals=aligned_zeros(2, n_slots),
    )


def shapley_weights(size: int) -> Floats:
    """`[a, b]`: (a - 1)! b! / (a + b)!, as a running product over b, since the factorials would overflow."""
    a = np.arange(1, size)[:, None]
    b = np.arange(1, size)
    weights = np.zeros((size, size))
    weights[1:] = np.hstack([1 / a, b / (a + b)]).cumprod(axis=1)
    return weights


@inlined
def _push(
    scratch: ShapleyScratch, top: int, node: int, rows_0: Bits, rows_1: Bits, player: int, side: int, n_assigned: int
) -> int:
    """Put a node on the stack, unless it has no rows. Return the stack's new size."""
    visit = scratch.stack[uint64(top)]
    visit.node = node
    visit.rows_0 = rows_0
    visit.rows_1 = rows_1
    visit.player = player
    visit.side = side
    visit.n_assigned = n_assigned
    return top + int((rows_0 | rows_1) != 0)


@inlined
def _add_total(scratch: ShapleyScratch, side: int, sign: float, values: Floats, player: int, first_slot: int) -> None:
    """Add a side's total to a player's values, or subtract it."""
    n_slots = scratch.totals.shape[1]
    if scratch.n_lanes == 1:
        for slot in range(n_slots):
            values[player, uint64(first_slot + slot)] += sign * scratch.totals[uint64(side), slot]
    else:
        start = int(player) * values.shape[1] + first_slot
        for slot in range(0, n_slots, N_BYTES):
            add_vector(values, start + slot, scratch.totals, side * n_slots + slot, sign)


@inlined
def _unassign(scratch: ShapleyScratch, n_assigned: int, n_kept: int, values: Floats, first_slot: int) -> int:
    """Undo all but the first `n_kept` assignments, and add to `values` what those players have gained meanwhile.

    Return how many of them were the background's.
    """
    n_background = 0
    for position in range(n_kept, n_assigned):
        player = uint64(scratch.assigned[uint64(position)])
        side = scratch.side_of[player]
        scratch.side_of[player] = UNASSIGNED
        n_background += side
        _add_total(scratch, side, 1.0, values, player, first_slot)
    return n_background


@inlined
def _follow_case(
    forest: Forest, tree: int, case: Floats, background: Background, scratch: ShapleyScratch, top: int, n_assigned: int
) -> tuple[int, int, Bits, Bits]:
    """Take the visit that was just popped down the case's path. Rows that go another way are pushed on the stack.

    Return the stack's new size, the last node, and the rows that remain. If any remain, that node is a leaf.
    """
    visit = scratch.stack[uint64(top)]
    node = visit.node
    rows_0 = visit.rows_0
    rows_1 = visit.rows_1
    while (rows_0 | rows_1) and forest.nodes[uint64(node)].column >= 0:
        split = forest.nodes[uint64(node)]
        left = scratch.left_rows[uint64(node - forest.roots[tree])]
        if left.tree != tree:
            left.tree = tree
            values = background.values
            left.rows_0 = word_going_left(forest, split, values, split.column, 0, background.rows_0)
            left.rows_1 = word_going_left(forest, split, values, split.column, WORD, background.rows_1)
        player = scratch.player_of[uint64(split.column)]
        is_left = goes_left(forest, split, case[uint64(split.column)])
        node = child(split, is_left)
        other_node = child(split, not is_left)
        side = scratch.side_of[uint64(player)]

        # To avoid branches, each condition becomes a mask: 0 - 1 has all bits set, and 0 - 0 has none.
        if_case_left = uint64(0) - uint64(is_left)
        unless_assigned_to_case = uint64(0) - uint64(side != CASE)
        differing_0 = rows_0 & (left.rows_0 ^ if_case_left) & unless_assigned_to_case
        differing_1 = rows_1 & (left.rows_1 ^ if_case_left) & unless_assigned_to_case
        rows_0 ^= differing_0
        rows_1 ^= differing_1
        top = _push(scratch, top, other_node, differing_0, differing_1, player, BACKGROUND, n_assigned)
        if_unassigned = uint64(0) - uint64(side == UNASSIGNED)
        differing_0 &= if_unassigned
        differing_1 &= if_unassigned
        top = _push(scratch, top, node, differing_0, differing_1, player, CASE, n_assigned)
    return top, node, rows_0, rows_1


@inlined
def _add_leaf(
    forest: Forest,
    leaf: int,
    background: Background,
    rows_0: Bits,
    rows_1: Bits,
    scratch: ShapleyScratch,
    n_case: int,
    n_background: int,
) -> None:
    """Add to the totals what a leaf gives these rows, when so many players are assigned to each side."""
    for k in range(forest.values.shape[1]):
        gain = forest.values[uint64(leaf), k] * scratch.weights[uint64(n_case), uint64(n_background)]
        loss = forest.values[uint64(leaf), k] * scratch.weights[uint64(n_background), uint64(n_case)]
        if scratch.n_lanes == 1:
            share = summed_shares(background, rows_0, rows_1)
            scratch.totals[CASE, k] += share * gain
            scratch.totals[BACKGROUND, k] -= share * loss
        else:
            n_slots = scratch.totals.shape[1]
            table = background.byte_shares
            add_by_byte(scratch.totals, CASE * n_slots + k * N_BYTES, table, rows_0, rows_1, gain)
            add_by_byte(scratch.totals, BACKGROUND * n_slots + k * N_BYTES, table, rows_0, rows_1, -loss)


@inlined
def _add_tree(
    forest: Forest, tree: int, case: Floats, background: Background, scratch: ShapleyScratch, values: Floats
) -> None:
    """Add one tree's Shapley values for one case to `values[player, margin and lane]`."""
    first_slot = forest.first_margin[tree] * scratch.n_lanes
    n_slots = scratch.totals.shape[1]
    for slot in range(n_slots):
        scratch.totals[CASE, slot] = 0.0
        scratch.totals[BACKGROUND, slot] = 0.0
    root = forest.roots[tree]
    top = _push(scratch, 0, root, background.rows_0, background.rows_1, NO_PLAYER, UNASSIGNED, 0)
    n_assigned = 0
    n_background = 0
    while top:
        top -= 1
        visit = scratch.stack[uint64(top)]
        n_background -= _unassign(scratch, n_assigned, visit.n_assigned, values, first_slot)
        n_assigned = visit.n_assigned
        if visit.player >= 0 and scratch.side_of[uint64(visit.player)] == UNASSIGNED:
            player = visit.player
            scratch.side_of[uint64(player)] = visit.side
            scratch.assigned[uint64(n_assigned)] = player
            _add_total(scratch, visit.side, -1.0, values, uint64(player), first_slot)
            n_assigned += 1
            n_background += visit.side
        top, leaf, rows_0, rows_1 = _follow_case(forest, tree, case, background, scratch, top, n_assigned)
        if rows_0 | rows_1:
            _add_leaf(forest, leaf, background, rows_0, rows_1, scratch, n_assigned - n_background, n_background)
    _unassign(scratch, n_assigned, 0, values, first_slot)


@kernel
def add_shapley_values(
    forest: Forest, cases: Floats, background: Background, scratch: ShapleyScratch, values: Floats
) -> None:
    """Add the terms of one block of background rows to `values[case, player, margin and lane]`."""
    for tree in range(len(forest.first_margin)):
        for case in range(len(cases)):
            _add_tree(forest, tree, cases[case], background, scratch, values[case])
