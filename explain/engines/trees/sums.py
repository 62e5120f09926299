"""Turns the parties that arrive at leaves into margins.

A lane's margin is the row's own, plus `leaf - the row's own leaf` for each tree in which the lane strays. A grid's
lanes stray in runs, so a change is noted where a run starts and taken back where it ends, and a running sum over the
lanes finishes the job. Where only the total over rows is wanted, a party is counted and its rows are never listed.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from explain.compiled import inlined, kernel
from explain.engines.trees.forest import Forest
from explain.engines.trees.lanes import all_lanes, picks_passing
from explain.engines.trees.parties import NO_STEP, NO_SWAP, ONE, Scratch, Tile, list_members, make_scratch
from explain.engines.trees.simd import PICKS, add_where, count_bits, lowest_bit, within
from explain.engines.trees.walk import walk
from explain.values import Floats

# Parties that arrive at leaves, for each node of a tree. Few trees need more, and unwritten memory costs nothing.
FIRST_ROOM = 8


class Sums(NamedTuple):
    own: Floats
    """`[margin, row]`."""
    lanes: Floats
    """`[margin, lane, row]` for grids, or `[margin, swap, row * PICKS + lane]`."""
    own_leaves: Floats
    """`[k, row]`, in the current tree."""
    is_mean: bool
    """Whether all rows are summed as if they were one, to give their mean. For grids only."""


def tile_margins(forest: Forest, tile: Tile, is_mean: bool = False) -> Sums:
    n_margins, n_rows, room = len(forest.base), 1 if is_mean else tile.n_rows, FIRST_ROOM
    shape = (len(tile.first_lane) - 1, n_rows * PICKS) if tile.has_picks else (tile.first_lane[-1], n_rows)
    own_leaves = np.empty((forest.values.shape[1], n_rows))
    while True:
        sums = Sums(np.zeros((n_margins, n_rows)), np.zeros((n_margins, *shape)), own_leaves, is_mean)
        if sum_trees(forest, tile, make_scratch(forest, tile, room), sums):
            return sums
        room *= 4


@inlined
def add_own_leaves(forest: Forest, scratch: Scratch, sums: Sums, margin: int, end: int) -> None:
    for party in range(scratch.arrivals, end):
        if scratch.parties[uint64(party)].swap == NO_SWAP:
            count = list_members(scratch, party)
            for k in range(forest.values.shape[1]):
                value = forest.values[uint64(scratch.parties[uint64(party)].step), k]
                for index in range(count):
                    sums.own_leaves[k, scratch.listed[index]] = value
    for k in range(forest.values.shape[1]):
        for row in range(sums.own.shape[1]):
            sums.own[uint64(margin + k), row] += sums.own_leaves[k, row]


@inlined
def run_edges(tile: Tile, swap: int, lanes: Any) -> Any:
    """The lanes at which a run starts or has just ended, by turns."""
    return (lanes ^ (lanes << ONE)) & all_lanes(tile, swap)


@inlined
def add_to_grid(
    tile: Tile, scratch: Scratch, party: Any, count: int, changes: Floats, own: Floats, leaf: float
) -> None:
    edges, sign = run_edges(tile, party.swap, scratch.steps[uint64(party.step)].lanes), 1.0
    while edges:
        lane = tile.first_lane[uint64(party.swap)] + lowest_bit(edges)
        for row in scratch.listed[:count]:
            changes[uint64(lane), row] += sign * (leaf - own[row])
        edges, sign = edges & (edges - ONE), -sign


@inlined
def add_to_picks(
    forest: Forest, tile: Tile, scratch: Scratch, party: Any, count: int, changes: Floats, own: Floats, leaf: float
) -> None:
    step, start = scratch.steps[uint64(party.step)], party.swap * changes.shape[1]
    split = forest.nodes[uint64(step.split)]
    if step.earlier != NO_STEP or split.set_size:
        for row in scratch.listed[:count]:
            lanes = picks_passing(forest, tile, scratch, party.step, row)
            add_where(changes, start + row * PICKS, lanes, leaf - own[row])
        return
    # Most chains are one range of one number. Reading it once saves a fifth of the time.
    at = tile.slot_of[uint64(split.column)] * tile.alternatives.shape[1]
    low, high, missing = step.low, step.high, step.missing
    for row in scratch.listed[:count]:
        lanes = within(tile.alternatives, at + row * PICKS, low, high, missing)
        add_where(changes, start + row * PICKS, lanes, leaf - own[row])


@inlined
def add_changes(forest: Forest, tile: Tile, scratch: Scratch, sums: Sums, margin: int, end: int) -> None:
    leaf = 0
    for position in range(scratch.arrivals, end):
        party = scratch.parties[uint64(position)]
        if party.swap == NO_SWAP:
            leaf = party.step
            continue
        count = list_members(scratch, position)
        for k in range(forest.values.shape[1]):
            changes, own, value = sums.lanes[uint64(margin + k)], sums.own_leaves[k], forest.values[uint64(leaf), k]
            if tile.has_picks:
                add_to_picks(forest, tile, scratch, party, count, changes, own, value)
            else:
                add_to_grid(tile, scratch, party, count, changes, own, value)


@inlined
def add_to_runs(tile: Tile, sums: Sums, margin: int, swap: int, lanes: Any, amount: float) -> None:
    edges = run_edges(tile, swap, lanes)
    while edges:
        sums.lanes[uint64(margin), uint64(tile.first_lane[uint64(swap)] + lowest_bit(edges)), 0] += amount
        edges, amount = edges & (edges - ONE), -amount


@inlined
def add_counts(forest: Forest, tile: Tile, scratch: Scratch, sums: Sums, margin: int, end: int) -> None:
    """A leaf gains its strays in the lanes that reach it, and loses its own rows in the others."""
    leaf = n_own = 0
    for position in range(scratch.arrivals, end):
        party, count = scratch.parties[uint64(position)], 0
        for word in range(scratch.members.shape[1]):
            count += count_bits(scratch.members[uint64(position), word])
        if party.swap == NO_SWAP:
            leaf, n_own = party.step, count
        for k in range(forest.values.shape[1]):
            value = forest.values[uint64(leaf), k]
            if party.swap == NO_SWAP:
                sums.own[uint64(margin + k), 0] += value * count
            else:
                lanes = scratch.steps[uint64(party.step)].lanes
                add_to_runs(tile, sums, margin + k, party.swap, lanes, value * count)
                add_to_runs(tile, sums, margin + k, party.swap, ~lanes, -value * n_own)


@inlined
def finish(forest: Forest, tile: Tile, sums: Sums, margin: int) -> None:
    """From sums of leaves, and changes to them, to margins."""
    own, lanes, base = sums.own[margin], sums.lanes[margin], forest.base[margin]
    divisor = forest.divisor * (tile.n_rows if sums.is_mean else 1)
    for swap in range(len(tile.first_lane) - 1):
        if tile.has_picks:
            for row in range(len(own)):
                add_where(lanes, swap * lanes.shape[1] + row * PICKS, ~uint64(0), own[row])
            continue
        before = own
        for lane in range(tile.first_lane[swap], tile.first_lane[swap + 1]):
            for row in range(len(own)):
                lanes[uint64(lane), row] += before[row]
            before = lanes[lane]
    for line in range(len(lanes)):
        for cell in range(lanes.shape[1]):
            lanes[line, cell] = base + lanes[line, cell] / divisor
    for row in range(len(own)):
        own[row] = base + own[row] / divisor


@kernel
def sum_trees(forest: Forest, tile: Tile, scratch: Scratch, sums: Sums) -> bool:
    """Fills `sums`, or gives False if `scratch` is too small."""
    for tree in range(len(forest.first_margin)):
        end, margin = walk(forest, tile, scratch, forest.roots[tree]), forest.first_margin[tree]
        if end < 0:
            return False
        if sums.is_mean:
            add_counts(forest, tile, scratch, sums, margin, end)
        else:
            add_own_leaves(forest, scratch, sums, margin, end)
            add_changes(forest, tile, scratch, sums, margin, end)
    for margin in range(len(forest.base)):
        finish(forest, tile, sums, margin)
    return True
