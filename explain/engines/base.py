"""The base class of engines, and the `Swap` that tells an engine which values to try."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from explain.models.links import Link
from explain.models.trees.forest import Forest
from explain.values import Floats, Ints

EngineName = Literal["trees", "linear", "neighbors", "kernel", "ensemble", "predict"]

# The most numbers in an array for one block of rows. This bounds memory, and keeps a block near the CPU's cache.
BLOCK_CELLS = 1 << 20
# Engines hold encoded rows densely. Steps that add more columns than this put out sparse ones, so stay in the model.
MAX_ADDED_COLUMNS = 4096

# How far an engine may be from its model, as a share of the predictions' scale, by the precision of the model's sums.
FLOAT64_TOLERANCE = 1e-9
FLOAT32_TOLERANCE = 1e-5


class Swap(NamedTuple):
    """Some columns whose values are replaced, all together, by those of other rows, the donors.

    Each donor gives one variant of a row. For partial dependence, all rows have the same donors: a grid. For
    permutation importance, each row has its own.
    """

    columns: Ints
    """Positions among the encoded columns. Empty for a feature that the model does not read."""
    picks: Ints
    """Positions among the donors: `[variant]` for a grid, or `[row, variant]`."""

    @property
    def n_variants(self) -> int:
        return int(self.picks.shape[-1])

    @property
    def is_grid(self) -> bool:
        """Whether all rows have the same donors."""
        return self.picks.ndim == 1

    def for_rows(self, rows: slice) -> "Swap":
        return self if self.is_grid else Swap(self.columns, self.picks[rows])


def joined(arrays: Sequence[Floats], axis: int = 0) -> Floats:
    """`np.concatenate`, except that a single array is not copied."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=axis)


class Engine(ABC):
    """A model in a form that predicts many variants of many rows at once.

    Engines return margins: the model's outputs before its link, such as log-odds. `link.respond` turns those into
    predictions. `cases` (the rows to predict) and `donors` are C-ordered `[row, column]` matrices from `encode`.

    Threads share an engine, so no call may change it.
    """

    name: ClassVar[EngineName]
    link: Link
    n_margins: int
    tolerance: float = FLOAT64_TOLERANCE
    """How far its predictions may be from the model's, as a share of their scale."""
    cost: float = 1000.0
    """Roughly, nanoseconds for one variant of one row. It decides how work is divided, so it is never a timing."""
    grid_speedup: float = 1.0
    """A variant on a long grid takes `cost / grid_speedup`."""
    worst_cost_factor: float = 1.0
    """With a slow model, a variant may take `cost * worst_cost_factor`."""
    is_additive: bool = False
    """Whether what a column adds to the margins is independent of the other columns."""
    forest: Forest | None = None
    """Its trees, if a row's margins are those trees' plus what no feature changes."""

    def expect_features(self, count: int) -> None:  # noqa: B027
        """Update `cost`, if it depends on how many features the columns come from. Called before any other use."""

    def margins_cost(self) -> float:
        """Roughly, nanoseconds for one row in `margins`."""
        return self.cost

    def cells_per_variant(self) -> int:
        """How many numbers `vary` holds for one variant of one row."""
        return self.n_margins

    def sources(self, input_sources: Ints) -> Ints:
        """The feature that each encoded column comes from, given the feature of each column of the input."""
        return input_sources

    @abstractmethod
    def encode(self, inputs: Any) -> Floats:
        """The estimator's input (an array, a sparse matrix or a DataFrame) as numbers, in the columns of `sources`."""

    @abstractmethod
    def margins(self, cases: Floats) -> Floats:
        """The margins of unchanged rows: `[row, margin]`."""

    @abstractmethod
    def vary(self, cases: Floats, donors: Floats, swaps: Sequence[Swap]) -> list[Floats]:
        """The margins of the rows' variants: `[row, variant, margin]` for each swap, applied on its own.

        Swaps may share columns, and may differ in their numbers of variants. A variant that cannot change a row's
        prediction must give exactly that row's `margins`. For many rows, `vary_in_blocks` bounds the memory.
        """

    def vary_in_blocks(
        self, cases: Floats, donors: Floats, swaps: Sequence[Swap]
    ) -> Iterator[tuple[slice, list[Floats]]]:
        """Each block of rows, with its result from `vary`."""
        cells_per_row = self.cells_per_variant() * sum(swap.n_variants for swap in swaps)
        block_size = max(1, BLOCK_CELLS // max(1, cells_per_row))
        for start in range(0, len(cases), block_size):
            rows = slice(start, start + block_size)
            yield rows, self.vary(cases[rows], donors, [swap.for_rows(rows) for swap in swaps])


Builder = Callable[[Any, Any], Engine | None]
"""From a final estimator and some of its inputs to an engine, or to None if the model is not of the builder's kind."""
