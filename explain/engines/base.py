"""The one question that every method asks, and the generic answers that an engine may speed up."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from explain.engines.links import Link
from explain.values import Floats, Ints

EngineName = Literal["trees", "linear", "neighbors", "predict"]

# Numbers in the largest array of one block of rows. This bounds memory, and keeps a block near the CPU's cache.
BLOCK_CELLS = 1 << 20


class Swap(NamedTuple):
    """Encoded columns that take their values, together, from donor rows. Each alternative is called a lane."""

    columns: Ints
    """May be empty, for a feature that the model never sees."""
    picks: Ints
    """The donors' positions: `[lane]` for a grid that all rows share, or `[row, lane]`."""

    @property
    def n_lanes(self) -> int:
        return int(self.picks.shape[-1])

    def for_rows(self, block: slice) -> "Swap":
        return self if self.picks.ndim == 1 else Swap(self.columns, self.picks[block])


class Engine(ABC):
    """A model, rewritten to answer many what-ifs at once.

    `cases` and `donors` are C-ordered `[row, column]` matrices from `encode`. A margin is the model's output before
    its link. Engines are shared by threads, so no call may change one.
    """

    name: ClassVar[EngineName]
    link: Link
    n_margins: int
    tolerance: float = 1e-9
    """How far it may be from the model, as a share of the predictions' scale."""
    cost: float = 1000.0
    """Roughly, nanoseconds for one lane of one row. It sizes parts, so it is an estimate and never a timing."""

    @abstractmethod
    def encode(self, inputs: Any) -> Floats:
        """What the column-wise steps put out (an array, sparse matrix or DataFrame) as numbers, column for column."""

    @abstractmethod
    def margins(self, cases: Floats) -> Floats:
        """`[row, margin]`."""

    @abstractmethod
    def vary(self, cases: Floats, donors: Floats, swaps: Sequence[Swap]) -> list[Floats]:
        """For each swap on its own, `[row, lane, margin]`.

        Swaps may overlap and differ in their lanes. A lane that cannot change a row's prediction gives exactly that
        row's `margins`. Callers bound the output's size, through `blocks`.
        """

    def blocks(self, cases: Floats, donors: Floats, swaps: Sequence[Swap]) -> Iterator[tuple[slice, list[Floats]]]:
        """`vary`, a block of rows at a time."""
        n_rows = max(1, BLOCK_CELLS // max(1, self.n_margins * sum(swap.n_lanes for swap in swaps)))
        for start in range(0, len(cases), n_rows):
            block = slice(start, start + n_rows)
            yield block, self.vary(cases[block], donors, [swap.for_rows(block) for swap in swaps])

    def total(self, cases: Floats, weights: Floats, donors: Floats, swaps: Sequence[Swap]) -> list[Floats]:
        """For each swap, predictions summed over rows under `weights[row, group]`, as `[group, lane, output]`."""
        totals: list[Any] = [0.0] * len(swaps)
        for block, margins in self.blocks(cases, donors, swaps):
            for index, lanes in enumerate(margins):
                totals[index] += np.tensordot(weights[block].T, self.link.respond(lanes), axes=1)
        return totals
