"""Cut a call of `vary` into pieces that the tree walks can take, run them, and put their results together.

A walk takes a `Block`: a limited number of rows, and swaps that share no column and have few variants. So rows are cut
into blocks, a swap with many variants is cut into several swaps, and the swaps are packed into as few passes as may be.
Each block of rows is walked once for each pass.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import uint64

from explain.compiled import kernel
from explain.engines.base import Swap, joined
from explain.engines.trees import bitset_walk, row_walk
from explain.engines.trees.block import NO_SWAP, Block
from explain.engines.trees.simd import VARIANTS_PER_ROW, WORD, aligned_zeros
from explain.engines.trees.sums import Sums, to_margins, zero_sums
from explain.models.trees.forest import Forest
from explain.values import Bools, Floats, Ints

# A larger block shares the cost of visiting a node among more rows. But where rows have their own variants, those are
# read again for each tree, and should stay near the CPU's cache.
GRID_BLOCK_ROWS = 1024
PER_ROW_BLOCK_ROWS = 512
# A huge tree is slow to fetch from memory. Its blocks have a row for every so many nodes, up to a limit.
HUGE_TREE_NODES_PER_ROW = 32
HUGE_TREE_BLOCK_ROWS = 4096
# The most margins that one block may give.
MAX_BLOCK_CELLS = 1 << 22

# The bitset walk is used if a tree has at most this many nodes for each row of the block.
BITSET_NODES_PER_ROW = 2
# On a grid, rows that meet at a node share their variants too, so the bound is this many times as high.
BITSET_GRID_FACTOR = 3
# Without swaps a row takes a single path, so the row walk wins far sooner.
BITSET_NO_SWAP_FACTOR = 0.2


@dataclass
class _Pass:
    """Swaps that one walk can do together: all grids or none, and no two with a column in common."""

    is_per_row: bool
    swap_of: Ints
    """`[column]`: a position in `swaps`, or `NO_SWAP`."""
    swaps: list[Swap] = field(default_factory=list)

    def accepts(self, swap: Swap) -> bool:
        if self.is_per_row == swap.is_grid or len(self.swaps) >= row_walk.MAX_SWAPS:
            return False
        return bool((self.swap_of[swap.columns] == NO_SWAP).all())

    def add(self, swap: Swap) -> int:
        """Add a swap, and return its position."""
        position = len(self.swaps)
        self.swap_of[swap.columns] = position
        self.swaps.append(swap)
        return position


class _Place(NamedTuple):
    """Where a piece of a swap was put."""

    pass_index: int
    swap_index: int


class Schedule:
    """The passes for some swaps, worked out once for all blocks of rows.

    `is_split_on` marks the columns that any tree splits on. Swaps that share only other columns can share a pass.
    """

    def __init__(self, forest: Forest, is_split_on: Bools, donors: Floats, swaps: Sequence[Swap]) -> None:
        self._forest = forest
        self._is_split_on = is_split_on
        self._donors = np.ascontiguousarray(donors, np.float64)
        # A row's own variants take up a whole vector, however few they are.
        widths = (swap.n_variants if swap.is_grid else max(swap.n_variants, VARIANTS_PER_ROW) for swap in swaps)
        self._cells_per_row = len(forest.base) * sum(widths)
        self._passes: list[_Pass] = []
        self._places_by_swap = [[self._place(piece) for piece in self._cut(swap)] for swap in swaps]
        self._templates = [self._template(each) for each in self._passes]

    def row_blocks(self, n_rows: int, is_mean: bool = False) -> Iterator[slice]:
        """The rows, in blocks of about equal size. Each but the last is a multiple of 64 rows."""
        is_per_row = any(each.is_per_row for each in self._passes)
        target_size = PER_ROW_BLOCK_ROWS if is_per_row else GRID_BLOCK_ROWS
        huge_tree_size = min(HUGE_TREE_BLOCK_ROWS, self._forest.nodes_per_tree // HUGE_TREE_NODES_PER_ROW)
        target_size = max(target_size, huge_tree_size)
        if not is_mean:
            target_size = min(target_size, MAX_BLOCK_CELLS // max(1, self._cells_per_row))
        n_blocks = max(1, round(n_rows / max(target_size, WORD)))
        size = WORD * max(1, math.ceil(n_rows / (n_blocks * WORD)))
        for start in range(0, n_rows, size):
            yield slice(start, min(start + size, n_rows))

    def own_margins(self, cases: Floats) -> Floats:
        """The margins of the unchanged rows: `[row, margin]`."""
        if not len(cases):
            return np.empty((0, len(self._forest.base)))
        blocks = (_with_rows(self._no_swaps, cases[rows]) for rows in self.row_blocks(len(cases)))
        return np.concatenate([_walk(self._forest, block).own.T for block in blocks])

    @cached_property
    def _no_swaps(self) -> Block:
        return self._template(self._new_pass(is_per_row=False))

    def variant_margins(self, cases: Floats, rows: slice, is_mean: bool = False) -> list[Floats]:
        """For each swap, `[row, variant, margin]` for one block of rows. With `is_mean`, their mean as a single row."""
        by_pass = []
        for each, template in zip(self._passes, self._templates, strict=True):
            block = _with_rows(template, cases[rows])
            if each.is_per_row:
                by_pass.append(self._walk_per_row(each.swaps, block, rows))
            else:
                margins = _walk(self._forest, block, is_mean).variants.T
                by_pass.append(np.split(margins, block.first_variant[1:-1], axis=1))
        by_swap = []
        for places in self._places_by_swap:
            pieces = [by_pass[place.pass_index][place.swap_index] for place in places]
            by_swap.append(joined(pieces, axis=1))
        return by_swap

    def _cut(self, swap: Swap) -> list[Swap]:
        """A swap in pieces with no more variants than a walk takes, and without the columns that no tree splits on."""
        columns = np.asarray(swap.columns, np.int64)
        columns = columns[self._is_split_on[columns]]
        width = WORD if swap.is_grid else VARIANTS_PER_ROW
        starts = range(0, max(1, swap.n_variants), width)
        return [Swap(columns, swap.picks[..., start : start + width]) for start in starts]

    def _place(self, piece: Swap) -> _Place:
        """Add a piece to the first pass that accepts it, or else to a new one."""
        for index, each in enumerate(self._passes):
            if each.accepts(piece):
                return _Place(index, each.add(piece))
        new_pass = self._new_pass(is_per_row=not piece.is_grid)
        self._passes.append(new_pass)
        return _Place(len(self._passes) - 1, new_pass.add(piece))

    def _new_pass(self, is_per_row: bool) -> _Pass:
        return _Pass(is_per_row, np.full(len(self._is_split_on), NO_SWAP))

    def _template(self, one_pass: _Pass) -> Block:
        """A block for a pass that lacks only its rows, and their own variants if they have any."""
        is_swapped = one_pass.swap_of != NO_SWAP
        slot_of = np.cumsum(is_swapped) - 1
        grids = np.zeros((is_swapped.sum(), WORD))
        if not one_pass.is_per_row:
            for swap in one_pass.swaps:
                grids[slot_of[swap.columns], : swap.n_variants] = self._donors[swap.picks, swap.columns[:, None]]
        return Block(
            values=np.empty((0, 0)),
            n_rows=0,
            swap_of=one_pass.swap_of,
            slot_of=slot_of,
            new_values=grids,
            first_variant=np.cumsum([0, *(swap.n_variants for swap in one_pass.swaps)]),
            is_per_row=one_pass.is_per_row,
        )

    def _walk_per_row(self, swaps: Sequence[Swap], block: Block, rows: slice) -> list[Floats]:
        """Fill in each row's own variants, and walk the block. Return `[row, variant, margin]` for each swap."""
        new_values = aligned_zeros(len(block.new_values), block.n_rows * VARIANTS_PER_ROW)
        for swap in swaps:
            picks = np.ascontiguousarray(swap.picks[rows], np.int64)
            _copy_own_variants(new_values, block.slot_of, self._donors, swap.columns, picks)
        block = block._replace(new_values=new_values)
        sums = _walk(self._forest, block)
        margins = sums.variants.reshape(len(self._forest.base), len(swaps), block.n_rows, VARIANTS_PER_ROW)
        most_variants = max(swap.n_variants for swap in swaps)
        if most_variants <= VARIANTS_PER_ROW // 2:
            margins = margins[..., :most_variants].copy()  # Views would keep all the unused part alive.
        return [margins[:, index, :, : swap.n_variants].transpose(1, 2, 0) for index, swap in enumerate(swaps)]


@kernel
def _copy_own_variants(new_values: Floats, slot_of: Ints, donors: Floats, columns: Ints, picks: Ints) -> None:
    """Fill a block's `new_values` for these columns, from the donors at `picks[row, variant]`."""
    for column in columns:
        values = new_values[slot_of[column]]
        for row in range(len(picks)):
            for variant in range(picks.shape[1]):
                values[uint64(row * VARIANTS_PER_ROW + variant)] = donors[uint64(picks[row, variant]), uint64(column)]


def _with_rows(template: Block, rows: Floats) -> Block:
    n_words = math.ceil(len(rows) / WORD)
    values = aligned_zeros(len(template.swap_of), n_words * WORD)
    values[:, : len(rows)] = rows.T
    return template._replace(values=values, n_rows=len(rows))


def _walk(forest: Forest, block: Block, is_mean: bool = False) -> Sums:
    """The margins of a block, by whichever walk is faster. Both give the same, to the last bit."""
    max_bitset_nodes: float = BITSET_NODES_PER_ROW * block.n_rows
    if len(block.first_variant) == 1:
        max_bitset_nodes *= BITSET_NO_SWAP_FACTOR
    elif not block.is_per_row:
        max_bitset_nodes *= BITSET_GRID_FACTOR
    sums = zero_sums(forest, block, is_mean)
    if forest.nodes_per_tree > max_bitset_nodes:
        row_walk.walk(forest, block, sums)
    else:
        bitset_walk.walk(forest, block, sums)
    to_margins(forest, block, sums)
    return sums
