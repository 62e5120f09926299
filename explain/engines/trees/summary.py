"""Exact Shapley values against a background of any size, in time rows + background.

The background goes down the trees once, and each leaf counts its `patterns`. From those counts, `leaf_tables` lists
what the leaf gives its players for each pattern of a case. A case then takes one line of each leaf's table.

A table doubles with each player on the path. So the leaf of a long path keeps only a list of the patterns that occur.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import uint64

from explain.compiled import Record, inlined, kernel
from explain.engines.trees.leaf_tables import fill_tables, lines_of_tables
from explain.engines.trees.patterns import (
    BLOCK_ROWS,
    MAX_PATH_PLAYERS,
    NO_PLAYER,
    Patterns,
    Walk,
    empty_stack,
    list_steps,
    split_patterns,
    start_at_root,
)
from explain.engines.trees.shapley import players_by_column, shapley_weights
from explain.engines.trees.simd import CACHE_LINE_BYTES, LINE, ONE, add_line, aligned_zeros, count_bits, lowest_bit
from explain.models.trees.forest import Forest
from explain.values import Floats, Ints

MAX_TABLE_PLAYERS = 16
# A table's line, with the background's share of its pattern; and a listed pattern with its share.
LINE_BYTES = CACHE_LINE_BYTES + 8
LISTED_BYTES = 16
# The kernels take rows in batches. Each tree's tables are read from memory once for a batch.
BATCH_ROWS = 4096
MAX_UNSORTED_PATTERNS = 1 << 22
# Roughly, in nanoseconds for one row.
STEP_COST = 0.5
LISTED_PATTERN_COST = 2.0
SORTING_COST = 40.0


class Leaves(NamedTuple):
    """What is kept of the background. A leaf's step has its first line of `tables`, or else its list's number."""

    max_players: int
    """The most players on the path of a leaf that has a table."""
    tables: Floats
    """`[line, slot]`."""
    first_listed: Ints
    """`[list]`: where it starts in the next two. One more item holds their length."""
    listed_patterns: Ints
    listed_shares: Floats
    weights: Floats


class Sums(NamedTuple):
    """What the leaves have given to each slot of a block of rows, since that slot last changed its player."""

    by_slot: Floats
    """`[(k, plane, row), slot within the plane]`, where `k` counts the values of a leaf."""
    n_planes: int
    player_of: Ints
    """`[slot]`."""


class TreeSummary:
    """A `BackgroundSummary` for a forest. Make one with `tree_summary`."""

    def __init__(self, forest: Forest, walk: Walk, n_players: int, max_players: int, n_rows: int) -> None:
        self._forest = forest
        self._walk = walk
        self._n_players = n_players
        self._max_players = max_players
        leaves = np.flatnonzero(walk.steps["player"] == NO_PLAYER)
        sizes = walk.steps["slot"][leaves].astype(np.int64)
        has_table = sizes <= max_players
        self._longest_path = int(sizes.max())
        self._table_sizes = sizes[has_table]
        self._are_twins = walk.steps["is_twin"][leaves[has_table]].astype(bool)
        n_lines = lines_of_tables(self._table_sizes)
        self._table_starts = n_lines.cumsum() - n_lines
        self._n_lists = int((~has_table).sum())
        walk.steps["start"][leaves[has_table]] = self._table_starts
        walk.steps["start"][leaves[~has_table]] = np.arange(self._n_lists)

        self._table_shares = np.zeros(n_lines.sum())
        self._listed_keys = np.empty(0, np.int64)
        """Each is a list's number, followed by the bits of a pattern."""
        self._listed_shares = np.empty(0)

        walk_cost = STEP_COST * len(walk.steps)
        n_listed = float(np.minimum(1 << sizes[~has_table], n_rows).sum())
        self.row_cost = walk_cost + SORTING_COST * self._n_lists
        self.case_cost = walk_cost * forest.values.shape[1] + LISTED_PATTERN_COST * n_listed

    def add(self, rows: Floats, shares: Floats) -> None:
        batch_size = max(1, min(BATCH_ROWS, MAX_UNSORTED_PATTERNS // max(self._n_lists, 1)))
        stack = empty_stack(self._forest)
        for start in range(0, len(rows), batch_size):
            values = np.ascontiguousarray(rows[start : start + batch_size].T)
            batch_shares = shares[start : start + batch_size].copy()
            to_list = np.empty((self._n_lists, len(batch_shares)), np.int64)
            counts = (self._max_players, self._table_shares, to_list)
            count_patterns(self._forest, self._walk, values, batch_shares, stack, *counts)
            if self._n_lists:
                self._list(to_list, batch_shares)

    def _list(self, patterns: Ints, shares: Floats) -> None:
        keys = np.arange(self._n_lists)[:, None] << MAX_PATH_PLAYERS | patterns
        self._listed_keys, positions = np.unique(np.append(self._listed_keys, keys), return_inverse=True)
        all_shares = np.append(self._listed_shares, np.tile(shares, self._n_lists))
        self._listed_shares = np.bincount(positions, all_shares).astype(np.float64)

    def finish(self) -> None:
        weights = shapley_weights(self._longest_path + 1)
        tables = aligned_zeros(len(self._table_shares), LINE)
        fill_tables(self._table_sizes, self._table_starts, self._are_twins, self._table_shares, weights, tables)
        lists, patterns = np.divmod(self._listed_keys, 1 << MAX_PATH_PLAYERS)
        first_listed = np.searchsorted(lists, np.arange(self._n_lists + 1))
        self._leaves = Leaves(self._max_players, tables, first_listed, patterns, self._listed_shares, weights)
        del self._table_shares, self._listed_keys

    def shapley_values(self, cases: Floats) -> Floats:
        forest = self._forest
        n_planes = max(-(-self._longest_path // LINE), 1)
        n_lines = forest.values.shape[1] * n_planes * min(len(cases), BLOCK_ROWS)
        sums = Sums(aligned_zeros(n_lines, LINE), n_planes, np.full(n_planes * LINE, NO_PLAYER))
        stack = empty_stack(forest)
        values = np.empty((len(cases), self._n_players, len(forest.base)))
        for start in range(0, len(cases), BATCH_ROWS):
            batch = np.ascontiguousarray(cases[start : start + BATCH_ROWS].T)
            of_batch = np.zeros((len(forest.base), self._n_players, batch.shape[1]))
            add_table_values(forest, self._walk, self._leaves, batch, stack, sums, of_batch)
            values[start : start + BATCH_ROWS] = of_batch.T / forest.divisor
        return values


def tree_summary(forest: Forest, players: Sequence[Ints], n_rows: int, max_bytes: int) -> TreeSummary | None:
    """With tables for as long paths as fit. None if even lists of patterns may not fit."""
    if len(forest.nodes) * LINE_BYTES > max_bytes:
        return None
    walk = list_steps(forest, players_by_column(players))
    n_leaves = np.bincount(walk.steps["slot"][walk.steps["player"] == NO_PLAYER])
    if len(n_leaves) > MAX_PATH_PLAYERS + 1:
        return None
    sizes = np.arange(len(n_leaves))
    as_tables = n_leaves * lines_of_tables(sizes) * LINE_BYTES
    as_lists = n_leaves * np.minimum(1 << sizes, n_rows) * LISTED_BYTES
    # A table of many more lines than the background has rows would take longer to fill than it saves.
    for max_players in range(min(MAX_TABLE_PLAYERS, n_rows.bit_length()), -1, -1):
        if np.where(sizes <= max_players, as_tables, as_lists).sum() <= max_bytes:
            return TreeSummary(forest, walk, len(players), max_players, n_rows)
    return None


@kernel
def count_patterns(
    forest: Forest,
    walk: Walk,
    values: Floats,
    shares: Floats,
    stack: Patterns,
    max_players: int,
    table_shares: Floats,
    to_list: Ints,
) -> None:
    """Add each row's share to its pattern at each leaf that has a table. Write any other to `to_list[list, row]`.

    A twin's shares are left for `fill_tables` to copy.
    """
    for tree in range(len(forest.first_margin)):
        for first_row in range(0, len(shares), BLOCK_ROWS):
            n_rows = min(BLOCK_ROWS, len(shares) - first_row)
            start_at_root(stack, n_rows)
            for position in range(walk.first_step[tree], walk.first_step[tree + 1]):
                step = walk.steps[uint64(position)]
                height = uint64(step.height)
                start = uint64(step.start)
                if step.player != NO_PLAYER:
                    split_patterns(forest, step, values, first_row, n_rows, stack)
                elif step.slot <= max_players:
                    for row in range(0 if step.is_twin else n_rows):
                        table_shares[start + stack[height, row]] += shares[uint64(first_row + row)]
                else:
                    for row in range(n_rows):
                        to_list[start, uint64(first_row + row)] = stack[height, row]


@inlined
def _hand_over(forest: Forest, tree: int, sums: Sums, slot: int, first_row: int, n_rows: int, found: Floats) -> None:
    """Move a slot's sums to its player's values, which leaves the slot without a player."""
    player = sums.player_of[uint64(slot)]
    if player == NO_PLAYER:
        return
    sums.player_of[uint64(slot)] = NO_PLAYER
    plane = uint64(slot) // uint64(LINE)
    column = uint64(slot) % uint64(LINE)
    for k in range(forest.values.shape[1]):
        margin = uint64(forest.first_margin[tree] + k)
        first_line = (uint64(k * sums.n_planes) + plane) * uint64(n_rows)
        for row in range(n_rows):
            found[margin, uint64(player), uint64(first_row + row)] += sums.by_slot[first_line + uint64(row), column]
            sums.by_slot[first_line + uint64(row), column] = 0.0


@inlined
def _add_from_table(forest: Forest, leaves: Leaves, step: Record, stack: Patterns, n_rows: int, sums: Sums) -> None:
    height = uint64(step.height)
    for k in range(forest.values.shape[1]):
        value = forest.values[uint64(step.node), k]
        for plane in range(1 if step.slot <= LINE else 2):
            first_line = (k * sums.n_planes + plane) * n_rows
            start = step.start + (plane << step.slot)
            for row in range(n_rows):
                line = start + stack[height, row]
                add_line(sums.by_slot, (first_line + row) * LINE, leaves.tables, line * LINE, value)


@inlined
def _add_to_slots(forest: Forest, step: Record, slots: int, amount: float, row: int, n_rows: int, sums: Sums) -> None:
    """Add `amount` times the leaf's values to one row's sums, for each slot whose bit is set."""
    remaining = uint64(slots)
    while remaining:
        slot = lowest_bit(remaining)
        remaining &= remaining - ONE
        for k in range(forest.values.shape[1]):
            line = uint64((k * sums.n_planes + slot // LINE) * n_rows + row)
            sums.by_slot[line, uint64(slot % LINE)] += amount * forest.values[uint64(step.node), k]


@inlined
def _add_from_list(forest: Forest, leaves: Leaves, step: Record, stack: Patterns, n_rows: int, sums: Sums) -> None:
    """The formula of `leaf_tables`, one background pattern at a time."""
    for row in range(n_rows):
        own = np.int64(stack[uint64(step.height), row])
        n_own = uint64(count_bits(uint64(own)))
        loss = 0.0
        for position in range(leaves.first_listed[step.start], leaves.first_listed[step.start + 1]):
            theirs = leaves.listed_patterns[uint64(position)]
            if not own & theirs:
                n_theirs = uint64(count_bits(uint64(theirs)))
                share = leaves.listed_shares[uint64(position)]
                _add_to_slots(forest, step, theirs, share * leaves.weights[n_theirs, n_own], row, n_rows, sums)
                loss += share * leaves.weights[n_own, n_theirs]
        _add_to_slots(forest, step, int(own), -loss, row, n_rows, sums)


@inlined
def _add_tree(
    forest: Forest,
    walk: Walk,
    leaves: Leaves,
    tree: int,
    values: Floats,
    first_row: int,
    n_rows: int,
    stack: Patterns,
    sums: Sums,
    found: Floats,
) -> None:
    start_at_root(stack, n_rows)
    for position in range(walk.first_step[tree], walk.first_step[tree + 1]):
        step = walk.steps[uint64(position)]
        if step.player != NO_PLAYER:
            if step.player != sums.player_of[uint64(step.slot)]:
                _hand_over(forest, tree, sums, step.slot, first_row, n_rows, found)
                sums.player_of[uint64(step.slot)] = step.player
            split_patterns(forest, step, values, first_row, n_rows, stack)
        elif step.slot <= leaves.max_players:
            _add_from_table(forest, leaves, step, stack, n_rows, sums)
        else:
            _add_from_list(forest, leaves, step, stack, n_rows, sums)
    for slot in range(len(sums.player_of)):
        _hand_over(forest, tree, sums, slot, first_row, n_rows, found)


@kernel
def add_table_values(
    forest: Forest, walk: Walk, leaves: Leaves, values: Floats, stack: Patterns, sums: Sums, found: Floats
) -> None:
    """Add the Shapley values of the rows of `values[column, row]` to `found[margin, player, row]`."""
    n_cases = values.shape[1]
    for tree in range(len(forest.first_margin)):
        if n_cases == 1:  # With the constant, the compiler drops the loops over rows.
            _add_tree(forest, walk, leaves, tree, values, 0, 1, stack, sums, found)
            continue
        for first_row in range(0, n_cases, BLOCK_ROWS):
            n_rows = min(BLOCK_ROWS, n_cases - first_row)
            _add_tree(forest, walk, leaves, tree, values, first_row, n_rows, stack, sums, found)
