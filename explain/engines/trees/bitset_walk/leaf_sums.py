"""Add up the values of the leaves, once `descend` has listed the sets of rows at each.

A leaf's own rows gain its value. For each of its diverted rows, the variants that reach the leaf gain the difference
between its value and that of the row's own leaf. Where only the mean over rows is wanted, it is enough to count the
rows in each set.

A leaf holds one value for each of several consecutive margins. `k` counts those, from the tree's `first_margin` on.
"""

from numba import uint64

from explain.compiled import Record, inlined, kernel
from explain.engines.trees.bitset_walk.conditions import passing_variants
from explain.engines.trees.bitset_walk.descend import descend
from explain.engines.trees.bitset_walk.row_sets import NO_CONDITION, Scratch, list_rows
from explain.engines.trees.block import NO_SWAP, Block
from explain.engines.trees.simd import ONE, VARIANTS_PER_ROW, add_where, add_within, count_bits, lowest_bit
from explain.engines.trees.sums import Sums, add_to_runs, run_boundaries
from explain.models.trees.forest import Forest
from explain.values import Floats


@inlined
def _add_own_rows(forest: Forest, scratch: Scratch, sums: Sums, first_margin: int, end_set: int) -> None:
    """Note the value of each row's own leaf, and add it to the row's sum."""
    for position in range(scratch.first_leaf_set, end_set):
        if scratch.row_sets[uint64(position)].swap == NO_SWAP:
            n_rows = list_rows(scratch, position)
            for k in range(forest.values.shape[1]):
                leaf = scratch.row_sets[uint64(position)].condition_or_node
                value = forest.values[uint64(leaf), k]
                for index in range(n_rows):
                    scratch.own_leaf_values[k, scratch.listed_rows[index]] = value
    for k in range(forest.values.shape[1]):
        for row in range(sums.own.shape[1]):
            sums.own[uint64(first_margin + k), row] += scratch.own_leaf_values[k, row]


@inlined
def _add_grid_changes(
    block: Block, scratch: Scratch, row_set: Record, n_rows: int, changes: Floats, own_values: Floats, value: float
) -> None:
    """For the listed rows, record the change to a leaf's `value` at the boundaries of each run of variants."""
    variants = scratch.conditions[uint64(row_set.condition_or_node)].variants
    boundaries = run_boundaries(block, row_set.swap, variants)
    sign = 1.0
    while boundaries:
        variant = block.first_variant[uint64(row_set.swap)] + lowest_bit(boundaries)
        for row in scratch.listed_rows[:n_rows]:
            changes[uint64(variant), row] += sign * (value - own_values[row])
        boundaries &= boundaries - ONE
        sign = -sign  # Starts and ends alternate.


@inlined
def _add_per_row_changes(
    forest: Forest,
    block: Block,
    scratch: Scratch,
    row_set: Record,
    n_rows: int,
    changes: Floats,
    own_values: Floats,
    value: float,
) -> None:
    """For the listed rows, add the change to a leaf's `value` to those of their own variants that reach the leaf."""
    condition = scratch.conditions[uint64(row_set.condition_or_node)]
    swap_start = row_set.swap * changes.shape[1]
    split = forest.nodes[uint64(condition.split)]
    if condition.previous != NO_CONDITION or split.is_categorical:
        for row in scratch.listed_rows[:n_rows]:
            variants = passing_variants(forest, block, scratch, row_set.condition_or_node, row)
            add_where(changes, swap_start + row * VARIANTS_PER_ROW, variants, value - own_values[row])
        return
    # Usually the only condition is one range of one number. Reading it once saves a fifth of the time.
    slot_start = block.slot_of[uint64(split.column)] * block.new_values.shape[1]
    low = condition.low
    high = condition.high
    allows_missing = condition.allows_missing
    for row in scratch.listed_rows[:n_rows]:
        at = row * VARIANTS_PER_ROW
        change = value - own_values[row]
        add_within(changes, swap_start + at, block.new_values, slot_start + at, low, high, allows_missing, change)


@inlined
def _add_diverted_rows(
    forest: Forest, block: Block, scratch: Scratch, sums: Sums, first_margin: int, end_set: int
) -> None:
    leaf = 0
    for position in range(scratch.first_leaf_set, end_set):
        row_set = scratch.row_sets[uint64(position)]
        if row_set.swap == NO_SWAP:  # A leaf's own rows come first, and name the leaf.
            leaf = row_set.condition_or_node
            continue
        n_rows = list_rows(scratch, position)
        for k in range(forest.values.shape[1]):
            changes = sums.variants[uint64(first_margin + k)]
            own_values = scratch.own_leaf_values[k]
            value = forest.values[uint64(leaf), k]
            if block.is_per_row:
                _add_per_row_changes(forest, block, scratch, row_set, n_rows, changes, own_values, value)
            else:
                _add_grid_changes(block, scratch, row_set, n_rows, changes, own_values, value)


@inlined
def _add_counts(forest: Forest, block: Block, scratch: Scratch, sums: Sums, first_margin: int, end_set: int) -> None:
    """Sum over all rows by counting them.

    In the variants that reach a leaf, it gains its diverted rows. In the other variants, it loses its own rows.
    """
    leaf = 0
    n_own_rows = 0
    for position in range(scratch.first_leaf_set, end_set):
        row_set = scratch.row_sets[uint64(position)]
        n_rows = 0
        for word in range(scratch.members.shape[1]):
            n_rows += count_bits(scratch.members[uint64(position), word])
        if row_set.swap == NO_SWAP:
            leaf = row_set.condition_or_node
            n_own_rows = n_rows
        for k in range(forest.values.shape[1]):
            value = forest.values[uint64(leaf), k]
            changes = sums.variants[uint64(first_margin + k)]
            if row_set.swap == NO_SWAP:
                sums.own[uint64(first_margin + k), 0] += value * n_rows
            else:
                variants = scratch.conditions[uint64(row_set.condition_or_node)].variants
                add_to_runs(block, changes, row_set.swap, variants, 0, value * n_rows)
                add_to_runs(block, changes, row_set.swap, ~variants, 0, -value * n_own_rows)


@kernel
def walk_trees(forest: Forest, block: Block, scratch: Scratch, sums: Sums) -> None:
    """Take the block down each tree, and add its leaves to `sums`."""
    for tree in scratch.tree_order:
        end_set = descend(forest, block, scratch, forest.roots[tree])
        first_margin = forest.first_margin[tree]
        if sums.is_mean:
            _add_counts(forest, block, scratch, sums, first_margin, end_set)
        else:
            _add_own_rows(forest, scratch, sums, first_margin, end_set)
            _add_diverted_rows(forest, block, scratch, sums, first_margin, end_set)
