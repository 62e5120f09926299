"""The nearest changes that meet some conditions, with proof: branch and bound, first on features and then on values.

A cell is a run of a feature's candidate values that the model cannot tell apart. For a range of cells, a segment tree
gives the most that any of them allows: the leaves within reach for a forest, or the gain for a linear model. A branch
ends when even that, with all the distance that is left, would not meet the conditions.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from explain.compiled import Record, inlined, kernel
from explain.engines.trees.simd import lowest_bit
from explain.methods.counterfactual.leaf_masks import ALL_BITS, WORD_BITS, SortedLeaves, Words
from explain.methods.counterfactual.target import Conditions
from explain.values import Bools, Floats, Ints

# One way in which a feature may change. Its cells are listed from the nearest on, in `Case.cells`.
MOVE = np.dtype([("feature", "i8"), ("start", "i8"), ("stop", "i8")])
# What a step costs beside its words, in the same units of work.
STEP_WORK = 30
# A range of cells is halved at most so many times.
MAX_HALVINGS = 24


class Tables(NamedTuple):
    """Segment trees over all features' cells: line `n + cell` is a cell's, and line i joins lines 2i and 2i + 1."""

    masks: Words
    """`[line, word]`: the leaves that some cell allows. A linear model has no words."""
    gains: Floats
    """`[line, score]`: the most that some cell adds. A forest has no scores here."""
    leaves: SortedLeaves


class Case(NamedTuple):
    """Features are numbered in the order of the search, and the moves are in that order too."""

    moves: NDArray[np.void]
    first_move: Ints
    """`[feature]`. One more item holds the number of moves."""
    cells: Ints
    distances: Floats
    """Of each of `cells`."""
    own_masks: Words
    """`[feature, word]`: the leaves that its own value allows. One more line stands for all the fixed features."""
    own_gains: Floats
    """`[feature, score]`."""
    base: Floats
    """`[score]`: without any leaves, and before any gains."""


class Search(NamedTuple):
    """The state of one search."""

    max_changes: int
    excluded: Bools
    """`[answer, feature]`: an answer must not change all the features of an earlier one."""
    budget: Floats
    """One number. Only answers that are nearer count, and each one lowers it."""
    work_left: Ints
    """One number."""
    best: Ints
    """The nearest answer's positions in `Case.cells`, and then -1."""


class _Scratch(NamedTuple):
    reach: Words
    allowed: Words
    scores: Floats
    gain: Floats
    sums: Floats


@inlined
def _n_within(case: Case, start: int, stop: int, limit: float) -> int:
    """How many of these cells, whose distances ascend, are nearer than the limit."""
    low = start
    high = stop
    while low < high:
        middle = (low + high) // 2
        if case.distances[uint64(middle)] < limit:
            low = middle + 1
        else:
            high = middle
    return low - start


@inlined
def _allow_line(tables: Tables, line: int, scratch: _Scratch, search: Search) -> None:
    for word in range(len(scratch.allowed)):
        scratch.allowed[word] |= tables.masks[uint64(line), word]
    for score in range(len(scratch.gain)):
        scratch.gain[score] = max(scratch.gain[score], tables.gains[uint64(line), score])
    search.work_left[0] -= len(scratch.allowed) + len(scratch.gain) + STEP_WORK


@inlined
def _allow(tables: Tables, case: Case, start: int, stop: int, scratch: _Scratch, search: Search) -> None:
    """Widen `scratch.allowed` and `scratch.gain` by all the cells from the first of these to the last."""
    if start >= stop:
        return
    n_cells = len(tables.masks) // 2
    low = n_cells + min(case.cells[uint64(start)], case.cells[uint64(stop - 1)])
    high = n_cells + max(case.cells[uint64(start)], case.cells[uint64(stop - 1)]) + 1
    while low < high:
        if low & 1:
            _allow_line(tables, low, scratch, search)
        if high & 1:
            _allow_line(tables, high - 1, scratch, search)
        low = (low + 1) >> 1
        high >>= 1


@inlined
def _allow_nothing(scratch: _Scratch) -> None:
    for word in range(len(scratch.allowed)):
        scratch.allowed[word] = 0
    for score in range(len(scratch.gain)):
        scratch.gain[score] = -np.inf


@inlined
def _start_bound(case: Case, reach: Words, line: int, scratch: _Scratch) -> None:
    for word in range(len(scratch.reach)):
        scratch.reach[word] = reach[uint64(line), word]
    for score in range(len(scratch.scores)):
        scratch.scores[score] = case.base[score]


@inlined
def _apply(case: Case, feature: int, scratch: _Scratch) -> None:
    """Narrow the bound to what `scratch` allows for this feature."""
    for word in range(len(scratch.reach)):
        scratch.reach[word] &= scratch.allowed[word]
    for score in range(len(scratch.gain)):
        scratch.scores[score] += scratch.gain[score] - case.own_gains[uint64(feature), score]


@inlined
def _may_be_met(leaves: SortedLeaves, conditions: Conditions, scratch: _Scratch, search: Search) -> bool:
    for group in range(len(scratch.sums)):
        scratch.sums[group] = 0.0
    for score in range(len(scratch.scores)):
        total = scratch.scores[score]
        for tree in range(leaves.first_tree[score], leaves.first_tree[score + 1]):
            word = leaves.first_word[uint64(tree)]
            while not scratch.reach[uint64(word)]:
                word += 1
            total += leaves.values[uint64(word * WORD_BITS + lowest_bit(scratch.reach[uint64(word)]))]
        curve = conditions.curves[score]
        scratch.sums[conditions.groups[score]] += curve * np.exp(curve * total) if curve else total
    search.work_left[0] -= 8 * len(scratch.reach) + STEP_WORK * len(scratch.scores)
    is_met = True
    for group in range(len(scratch.sums)):
        is_met &= scratch.sums[group] >= conditions.thresholds[group]
    return is_met


@inlined
def _bound_changes(
    tables: Tables,
    case: Case,
    features: Ints,
    ranges: Ints,
    line: int,
    n_changes: int,
    scratch: _Scratch,
    search: Search,
) -> float:
    """Apply the changed features' `ranges[line, change, end]`, cut to the budget. Returns the distance that is left."""
    left: float = search.budget[0]
    for change in range(n_changes):
        left -= case.distances[uint64(ranges[line, change, 0])]
    if left <= 0:
        return left
    for change in range(n_changes):
        start = ranges[line, change, 0]
        n_within = _n_within(case, start, ranges[line, change, 1], case.distances[uint64(start)] + left)
        ranges[line, change, 1] = start + max(n_within, 1)
        _allow_nothing(scratch)
        _allow(tables, case, start, ranges[line, change, 1], scratch, search)
        _apply(case, features[change], scratch)
    return left


@inlined
def _bound_undecided(tables: Tables, case: Case, first: int, left: float, scratch: _Scratch, search: Search) -> None:
    """Let each feature from `first` on keep its value, or take any that is nearer than `left`."""
    for feature in range(first, len(case.first_move) - 1):
        for word in range(len(scratch.allowed)):
            scratch.allowed[word] = case.own_masks[uint64(feature), word]
        for score in range(len(scratch.gain)):
            scratch.gain[score] = case.own_gains[uint64(feature), score]
        for position in range(case.first_move[feature], case.first_move[feature + 1]):
            move = case.moves[uint64(position)]
            _allow(tables, case, move.start, move.start + _n_within(case, move.start, move.stop, left), scratch, search)
        _apply(case, feature, scratch)
        search.work_left[0] -= 2 * len(scratch.allowed) + STEP_WORK


@inlined
def _range_to_halve(case: Case, ranges: Ints, line: int, n_changes: int) -> int:
    """Levels come first, and then the range whose distances differ most. -1 if each has one cell."""
    chosen = -1
    widest = -1.0
    for change in range(n_changes):
        first = ranges[line, change, 0]
        last = ranges[line, change, 1] - 1
        width = case.distances[uint64(last)] - case.distances[uint64(first)]
        width = width if width > 0 else np.inf
        if last > first and width > widest:
            chosen = change
            widest = width
    return chosen


@inlined
def _search_values(
    tables: Tables,
    case: Case,
    conditions: Conditions,
    features: Ints,
    n_changes: int,
    reach: Words,
    ranges: Ints,
    scratch: _Scratch,
    search: Search,
) -> None:
    """Halve the ranges in line 0 until they are single cells. `reach[-1]` has what the other features allow."""
    top = 0
    while top >= 0 and search.work_left[0] > 0:
        _start_bound(case, reach, len(reach) - 1, scratch)
        left = _bound_changes(tables, case, features, ranges, top, n_changes, scratch, search)
        if left <= 0 or not _may_be_met(tables.leaves, conditions, scratch, search):
            top -= 1
            continue
        halved = _range_to_halve(case, ranges, top, n_changes)
        if halved < 0:
            search.budget[0] = 0.0
            for change in range(len(search.best)):
                search.best[change] = ranges[top, change, 0] if change < n_changes else -1
                search.budget[0] += case.distances[uint64(ranges[top, change, 0])] if change < n_changes else 0.0
            top -= 1
            continue
        for change in range(n_changes):
            ranges[top + 1, change, 0] = ranges[top, change, 0]
            ranges[top + 1, change, 1] = ranges[top, change, 1]
        middle = (ranges[top, halved, 0] + ranges[top, halved, 1]) // 2
        ranges[top, halved, 0] = middle
        ranges[top + 1, halved, 1] = middle  # The nearer half goes first.
        top += 1


@inlined
def _is_excluded(search: Search, features: Ints, n_changes: int) -> bool:
    for answer in range(len(search.excluded)):
        n_unchanged = 0
        for feature in range(search.excluded.shape[1]):
            n_unchanged += search.excluded[answer, feature]
        for change in range(n_changes):
            n_unchanged -= search.excluded[answer, features[change]]
        if not n_unchanged:
            return True
    return False


@inlined
def _set_ranges(case: Case, chosen: Ints, n_changes: int, ranges: Ints) -> None:
    for change in range(n_changes):
        move: Record = case.moves[uint64(chosen[change])]
        ranges[0, change, 0] = move.start
        ranges[0, change, 1] = move.stop


@inlined
def _keep_own(case: Case, first: int, stop: int, reach: Words, source: int, line: int, search: Search) -> None:
    """Set a line of `reach` to another, less what the own values of these features rule out."""
    for word in range(reach.shape[1]):
        reach[line, word] = reach[source, word]
    for feature in range(first, stop):
        for word in range(reach.shape[1]):
            reach[line, word] &= case.own_masks[uint64(feature), word]
    search.work_left[0] -= (stop - first + 1) * (reach.shape[1] + 1)


@kernel
def search_nearest(tables: Tables, case: Case, conditions: Conditions, search: Search) -> None:
    """Go through the sets of moves, depth first. It has proved its result if any work is left."""
    n_words = tables.masks.shape[1]
    n_features = len(case.first_move) - 1
    scratch = _Scratch(
        np.empty(n_words, np.uint64),
        np.empty(n_words, np.uint64),
        np.empty(len(case.base)),
        np.empty(tables.gains.shape[1]),
        np.empty(len(conditions.thresholds)),
    )
    ranges = np.empty((search.max_changes * MAX_HALVINGS + 2, search.max_changes, 2), np.int64)
    # Line `depth + 1` has what the unchanged features before that change allow, and the last line all of them.
    reach = np.full((search.max_changes + 2, n_words), ALL_BITS)
    _keep_own(case, n_features, n_features + 1, reach, 0, 0, search)
    chosen = np.full(search.max_changes, -1)
    features = np.empty(search.max_changes, np.int64)
    depth = 0
    while depth >= 0 and search.work_left[0] > 0:
        chosen[depth] += 1
        if chosen[depth] >= len(case.moves):
            depth -= 1
            continue
        move = case.moves[chosen[depth]]
        features[depth] = move.feature
        n_changes = depth + 1
        search.work_left[0] -= STEP_WORK
        if case.distances[move.start] >= search.budget[0] or _is_excluded(search, features, n_changes):
            continue
        first_unchanged = features[depth - 1] + 1 if depth else 0
        _keep_own(case, first_unchanged, move.feature, reach, depth, depth + 1, search)

        _keep_own(case, move.feature + 1, n_features, reach, depth + 1, len(reach) - 1, search)
        _set_ranges(case, chosen, n_changes, ranges)
        _search_values(tables, case, conditions, features, n_changes, reach, ranges, scratch, search)
        if n_changes == search.max_changes:
            continue

        _start_bound(case, reach, depth + 1, scratch)
        _set_ranges(case, chosen, n_changes, ranges)
        left = _bound_changes(tables, case, features, ranges, 0, n_changes, scratch, search)
        if left > 0:
            _bound_undecided(tables, case, move.feature + 1, left, scratch, search)
            if _may_be_met(tables.leaves, conditions, scratch, search):
                depth += 1
                chosen[depth] = case.first_move[move.feature + 1] - 1
