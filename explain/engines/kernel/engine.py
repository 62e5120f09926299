"""The engine for a model whose outputs follow from a kernel expansion's scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from explain.engines.base import BLOCK_CELLS, Engine, Swap, joined
from explain.engines.changed_rows import ChangedRows
from explain.engines.converters import dense
from explain.engines.kernel.expansion import Changes, Expansion, Grid
from explain.models import links
from explain.values import Floats

# Roughly, in nanoseconds. For one row and one point: the kernel's value, and one column of the distance.
KERNEL_COST = 0.5
COLUMN_COST = 0.1
# To apply one weight in a loop, and in a grid's matrix product.
WEIGHT_COST = 0.1
GRID_WEIGHT_COST = 0.06
# To arrange one score of one variant.
SCORE_COST = 15.0


class KernelEngine(Engine):
    """Its margins are the expansion's scores, unless a subclass overrides `margins_from`."""

    name = "kernel"
    link = links.IDENTITY

    def __init__(self, expansion: Expansion, finish_cost: float = 0.0) -> None:
        """`finish_cost` is roughly the nanoseconds for one row in `margins_from`."""
        self.expansion = expansion
        self.n_margins = len(expansion.intercepts)
        fixed_cost = finish_cost + SCORE_COST * len(expansion.intercepts)
        self.cost = fixed_cost + KERNEL_COST * expansion.n_points + WEIGHT_COST * expansion.n_weights
        self.grid_speedup = self.cost / (fixed_cost + GRID_WEIGHT_COST * expansion.n_weights)

    def margins_cost(self) -> float:
        return self.cost + COLUMN_COST * self.expansion.n_points * self.expansion.n_columns

    def cells_per_variant(self) -> int:
        return len(self.expansion.intercepts)

    def encode(self, inputs: Any) -> Floats:
        return dense(inputs)

    def margins_from(self, scores: Floats, rows: Floats, variants: Grid | Changes | None) -> Floats:
        """From the scores of the rows, or of these variants of them, to the margins."""
        return scores

    def margins(self, cases: Floats) -> Floats:
        # With many classes, the scores of all their pairs take far more memory than the margins.
        blocks = np.array_split(cases, 1 + len(cases) * self.cells_per_variant() // BLOCK_CELLS)
        return joined([self.margins_from(self.expansion.scores(rows), rows, None) for rows in blocks])

    def vary(self, cases: Floats, donors: Floats, swaps: Sequence[Swap]) -> list[Floats]:
        changed_rows = [None if swap.is_grid else ChangedRows.of(swap, cases, donors) for swap in swaps]
        variants = [
            Grid(swap.columns, donors[np.ix_(swap.picks, swap.columns)])
            if changes is None
            else Changes(swap.columns, changes.values[changes.codes], changes.rows)
            for swap, changes in zip(swaps, changed_rows, strict=True)
        ]
        own_scores, *all_scores = self.expansion.vary(cases, variants)
        own_margins = self.margins_from(own_scores, cases, None)

        varied = []
        for each, changes, scores in zip(variants, changed_rows, all_scores, strict=True):
            margins = self.margins_from(scores, cases, each)
            if changes is None:
                rows, same = np.nonzero((cases[:, None, each.columns] == each.values).all(axis=2))
                margins[rows, same] = own_margins[rows]
                varied.append(margins)
            else:
                varied.append(changes.by_variant(own_margins, margins))
        return varied
