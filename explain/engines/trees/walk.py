"""Sends a tile of rows through one tree, with all their what-ifs at once.

A set of rows is a string of bits, so a split divides 64 rows with one AND. A node holds a few such sets, called
parties. The first is the rows that really reach it. Then, for each swap that owns a split on the way, come its strays:
the rows that would reach the node but for that swap's splits. A row that disagrees with the splits of two swaps is in
no party, since no single swap could bring it there, and a subtree with no rows is never entered.

Which lanes take a stray to a node depends on the swap's splits alone. Those are kept as a chain of steps. For a grid
they come to one mask of lanes for all rows; where each row has picks of its own, to a range of values.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from explain.engines.trees.forest import Forest
from explain.engines.trees.simd import (
    PICKS,
    WORD,
    above,
    at_most,
    can_compress,
    count_bits,
    inlined,
    lowest_bit,
    within,
    write_positions,
)
from explain.values import Floats, Ints

NONE, ONE, ALL = np.uint64(0), np.uint64(1), ~np.uint64(0)
NO_SWAP = NO_STEP = -1
# A row's few picks reach few of the leaves below many splits on one swap. From this many on, the rest are dropped.
STEPS_BEFORE_PRUNING = 6

# The first party at a node has no swap, and its `step` is that node.
PARTY = np.dtype([("swap", "i4"), ("step", "i4")])
# The way from `split` into one child. With picks, a step absorbs the one before it if both bound the same number.
STEP = np.dtype(
    [
        ("lanes", "u8"),
        ("low", "f8"),
        ("high", "f8"),
        ("split", "i4"),
        ("earlier", "i4"),
        ("count", "i4"),
        ("is_left", "?"),
        ("missing", "?"),
    ],
    align=True,
)
# A node yet to be entered. Its parent's parties are `first` to `end`, and `strays` is the one of the split's swap.
VISIT = np.dtype([("node", "i4"), ("first", "i4"), ("end", "i4"), ("strays", "i4")])


class Tile(NamedTuple):
    """Some rows, and swaps that share no column."""

    columns: Floats
    """`[column, row]`, padded to whole words."""
    n_rows: int
    swap_of: Ints
    """By column."""
    slot_of: Ints
    """By column: its position in `alternatives`."""
    alternatives: Floats
    """`[slot, WORD]` for grids, or `[slot, row * PICKS + lane]`."""
    first_lane: Ints
    """By swap: the lanes of all those before it. One more entry holds the total."""
    has_picks: bool


class Scratch(NamedTuple):
    """The walk's memory. Parties on the current path come first; those that arrived at leaves, from `arrivals` on."""

    parties: NDArray[np.void]
    members: NDArray[np.uint64]
    """`[party, word]`."""
    arrivals: int
    steps: NDArray[np.void]
    """By the child's position in its tree."""
    visits: NDArray[np.void]
    sides: NDArray[np.uint64]
    """`[visit, word]`: the rows whose own values lead there from its parent."""
    listed: NDArray[np.uint16]
    """The rows of one party."""


def make_scratch(forest: Forest, tile: Tile, room: int) -> Scratch:
    n_words, n_levels = tile.columns.shape[1] // WORD, forest.depth + 2
    arrivals = n_levels * (min(forest.depth, len(tile.first_lane)) + 2)
    return Scratch(
        np.empty(arrivals + room, PARTY),
        np.empty((arrivals + room, n_words), np.uint64),
        arrivals,
        np.empty(np.diff(forest.roots).max(), STEP),
        np.empty(n_levels, VISIT),
        np.empty((n_levels, n_words), np.uint64),
        np.empty((n_words + 1) * WORD, np.uint16),
    )


@inlined
def first_bits(count: int) -> Any:
    return ALL if count >= WORD else (ONE << uint64(count)) - ONE


@inlined
def list_members(scratch: Scratch, party: int) -> int:
    """Writes a party's rows to `scratch.listed`, and counts them."""
    count = 0
    for word in range(scratch.members.shape[1]):
        bits, at = scratch.members[uint64(party), word], count
        count += count_bits(bits)
        if can_compress():
            write_positions(scratch.listed, at, bits, word * WORD)
            continue
        while True:
            # Writing a few too many is cheaper than a branch that cannot be predicted.
            for _ in range(4):
                scratch.listed[uint64(at)] = word * WORD + lowest_bit(bits)
                bits &= bits - ONE
                at += 1
            if not bits:
                break
    return count


@inlined
def levels_going_left(forest: Forest, split: Any, values: Floats, slot: int, start: int, wanted: Any) -> Any:
    """Of the `wanted` bits, which stand for `values[slot, start:]`, those that a categorical split sends left."""
    left = NONE
    while wanted:
        bit = lowest_bit(wanted)
        wanted &= wanted - ONE
        value = values[uint64(slot), uint64(start + bit)]
        if 0 <= value < 32 * split.set_size:
            level = int(value)
            left |= (uint64(forest.level_sets[uint64(split.set_start + (level >> 5))] >> (level & 31)) & ONE) << bit
        elif np.isnan(value) and split.missing_left:
            left |= ONE << bit
    return left


@inlined
def numbers_going_left(split: Any, values: Floats, slot: int, start: int) -> Any:
    at = slot * values.shape[1] + start
    return ~above(values, at, split.threshold) if split.missing_left else at_most(values, at, split.threshold)


@inlined
def picks_passing(forest: Forest, tile: Tile, scratch: Scratch, last_step: int, row: int) -> Any:
    """The lanes of a row that take every step of a chain."""
    lanes = first_bits(PICKS)
    while last_step != NO_STEP:
        step = scratch.steps[uint64(last_step)]
        split = forest.nodes[uint64(step.split)]
        slot = tile.slot_of[uint64(split.column)]
        if split.set_size:
            left = levels_going_left(forest, split, tile.alternatives, slot, row * PICKS, lanes)
            lanes &= left if step.is_left else ~left
        else:
            at = slot * tile.alternatives.shape[1] + row * PICKS
            lanes &= within(tile.alternatives, at, step.low, step.high, step.missing)
        last_step = step.earlier
    return lanes


@inlined
def divide_rows(forest: Forest, tile: Tile, scratch: Scratch, split: Any, first: int, end: int, top: int) -> None:
    """Fills the sides of two visits: the right child's at `top`, the left child's above it."""
    for word in range(scratch.members.shape[1]):
        if split.set_size:
            present = NONE
            for party in range(first, end):
                present |= scratch.members[uint64(party), word]
            left = levels_going_left(forest, split, tile.columns, split.column, word * WORD, present)
        else:
            left = numbers_going_left(split, tile.columns, split.column, word * WORD)
        scratch.sides[uint64(top), word], scratch.sides[uint64(top + 1), word] = ~left, left


@inlined
def divide_grid(forest: Forest, tile: Tile, split: Any, lanes: Any, left: Any, right: Any) -> None:
    slot = tile.slot_of[uint64(split.column)]
    if split.set_size:
        going_left = levels_going_left(forest, split, tile.alternatives, slot, 0, lanes)
    else:
        going_left = numbers_going_left(split, tile.alternatives, slot, 0)
    left.lanes, right.lanes = lanes & going_left, lanes & ~going_left


@inlined
def divide_range(forest: Forest, scratch: Scratch, node: int, earlier: int, left: Any, right: Any) -> None:
    split, low, high, missing, count = forest.nodes[uint64(node)], np.nan, np.inf, True, 1
    if earlier != NO_STEP:
        before = scratch.steps[uint64(earlier)]
        previous, count = forest.nodes[uint64(before.split)], before.count + 1
        if previous.column == split.column and not (split.set_size or previous.set_size):
            low, high, missing, earlier = before.low, before.high, before.missing, before.earlier
    left.split, left.earlier, left.count, left.is_left = node, earlier, count, True
    right.split, right.earlier, right.count, right.is_left = node, earlier, count, False
    left.low, left.high, left.missing = low, min(high, split.threshold), missing and split.missing_left
    right.low = low if low > split.threshold else split.threshold
    right.high, right.missing = high, missing and not split.missing_left


@inlined
def is_empty(scratch: Scratch, party: int) -> bool:
    anyone = NONE
    for word in range(scratch.members.shape[1]):
        anyone |= scratch.members[uint64(party), word]
    return not anyone


@inlined
def add_strays(forest: Forest, tile: Tile, scratch: Scratch, visit: Any, side: int, step: int, to: int) -> None:
    """The strays of the split's own swap: those so far, and the rows that turn the other way here."""
    members, taken = scratch.members, scratch.steps[uint64(step)]
    possible = ALL if tile.has_picks or taken.lanes else NONE
    for word in range(members.shape[1]):
        turning = members[uint64(visit.first), word] & ~scratch.sides[uint64(side), word]
        members[uint64(to), word] = (members[uint64(visit.strays), word] | turning) & possible
    scratch.parties[uint64(to)].swap = scratch.parties[uint64(visit.strays)].swap
    scratch.parties[uint64(to)].step = step
    if tile.has_picks and taken.count >= STEPS_BEFORE_PRUNING:
        for index in range(list_members(scratch, to)):
            row = int(scratch.listed[index])
            is_lost = not picks_passing(forest, tile, scratch, step, row)
            members[uint64(to), uint64(row >> 6)] ^= uint64(is_lost) << uint64(row & 63)


@inlined
def follow(scratch: Scratch, party: int, side: int, to: int) -> bool:
    """Copies the members of a party whose own values lead to one side, and says if there are any."""
    anyone = NONE
    for word in range(scratch.members.shape[1]):
        bits = scratch.members[uint64(party), word] & scratch.sides[uint64(side), word]
        scratch.members[uint64(to), word] = bits
        anyone |= bits
    scratch.parties[uint64(to)] = scratch.parties[uint64(party)]
    return bool(anyone)


@inlined
def enter(forest: Forest, tile: Tile, scratch: Scratch, root: int, top: int, first: int) -> tuple[int, bool]:
    """Writes the parties of a visit from `first` on. Gives their end, and whether any row really comes here."""
    visit, end = scratch.visits[uint64(top)], first + 1
    is_reached = follow(scratch, visit.first, top, first)
    scratch.parties[uint64(first)].step = visit.node
    # An empty party is kept while rows may yet join it, as it holds the swap's steps.
    for party in range(visit.first + 1, visit.end):
        end += (follow(scratch, party, top, end) | is_reached) & (party != visit.strays)
    if visit.strays:
        add_strays(forest, tile, scratch, visit, top, visit.node - root, end)
        end += is_reached | (not is_empty(scratch, end))
    return end, is_reached


@inlined
def find_strays(scratch: Scratch, swap: int, first: int, end: int) -> int:
    """The party of a swap, or 0."""
    found = 0
    for party in range(first + 1, end):
        found = party if scratch.parties[uint64(party)].swap == swap else found
    return found


@inlined
def record_steps(forest: Forest, tile: Tile, scratch: Scratch, root: int, node: int, party: Any) -> None:
    split = forest.nodes[uint64(node)]
    left, right = scratch.steps[uint64(split.left - root)], scratch.steps[uint64(split.right - root)]
    if tile.has_picks:
        divide_range(forest, scratch, node, party.step, left, right)
    else:
        lanes = all_lanes(tile, party.swap) if party.step == NO_STEP else scratch.steps[uint64(party.step)].lanes
        divide_grid(forest, tile, split, lanes, left, right)


@inlined
def all_lanes(tile: Tile, swap: int) -> Any:
    return first_bits(tile.first_lane[uint64(swap + 1)] - tile.first_lane[uint64(swap)])


@inlined
def plan_visit(scratch: Scratch, top: int, node: int, first: int, end: int, strays: int) -> None:
    visit = scratch.visits[uint64(top)]
    visit.node, visit.first, visit.end, visit.strays = node, first, end, strays


@inlined
def walk(forest: Forest, tile: Tile, scratch: Scratch, root: int) -> int:
    """Lists the parties at each leaf, from `scratch.arrivals` on. Gives their end, or -1 if there is no room."""
    for word in range(scratch.members.shape[1]):
        scratch.members[0, word], scratch.sides[0, word] = first_bits(tile.n_rows - word * WORD), ALL
    scratch.parties[0].swap = NO_SWAP
    plan_visit(scratch, 0, root, 0, 1, 0)
    top, arrived = 0, scratch.arrivals
    while top >= 0:
        visit = scratch.visits[uint64(top)]
        node = visit.node
        split = forest.nodes[uint64(node)]
        first = arrived if split.column < 0 else visit.end
        if first + visit.end - visit.first >= len(scratch.parties):
            return -1
        end, is_reached = enter(forest, tile, scratch, root, top, first)
        is_deserted = not is_reached and end == first + 1
        if is_deserted or split.column < 0:
            arrived = arrived if is_deserted else end
            top -= 1
            continue
        divide_rows(forest, tile, scratch, split, first, end, top)
        swap = tile.swap_of[uint64(split.column)]
        strays = find_strays(scratch, swap, first, end)
        if swap != NO_SWAP and is_reached and not strays:
            strays, end = end, end + 1
            scratch.parties[uint64(strays)].swap, scratch.parties[uint64(strays)].step = swap, NO_STEP
            for word in range(scratch.members.shape[1]):
                scratch.members[uint64(strays), word] = NONE
        if strays:
            record_steps(forest, tile, scratch, root, node, scratch.parties[uint64(strays)])
        plan_visit(scratch, top, split.right, first, end, strays)
        plan_visit(scratch, top + 1, split.left, first, end, strays)
        top += 1
    return arrived
