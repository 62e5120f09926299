"""Which rows a method uses, and the seeded randomness behind every draw."""

from dataclasses import dataclass, field
from zlib import crc32

import numpy as np
import pandas as pd

from explain.errors import InvalidRequest
from explain.values import LARGEST, SMALLEST, Bools, Floats, Ints, Note


@dataclass(frozen=True)
class Sample:
    """Some of a table's rows, with their weights."""

    rows: Ints
    """Positions in the table."""
    weights: Floats
    """Positive; all 1 without a column of weights."""
    notes: list[Note] = field(default_factory=list)
    """Which rows were left out, and why."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: slice | Ints | Bools) -> "Sample":
        return Sample(self.rows[chosen], self.weights[chosen])

    @property
    def shares(self) -> Floats:
        """The weights, scaled to add up to 1."""
        return self.weights / float(self.weights.sum())


def at_rows(column: pd.Series, rows: Ints) -> pd.Series:
    """A column's values in the rows of `draw_sample`, which ascend. If those are all its rows, it is not copied."""
    return column if len(rows) == len(column) else column.take(rows)


def generator(seed: int, purpose: str) -> np.random.Generator:
    """Random numbers for one purpose. Each has its own stream, so that one option does not move another's draws."""
    return np.random.default_rng([seed, crc32(purpose.encode())])


def within_float_range(weights: Floats) -> Floats:
    """The weights, in a form whose sums, squares and ratios neither overflow nor underflow.

    Weights of any usual size keep their unit, since results report sums of them as counts.
    """
    largest = weights.max(initial=0)
    if largest == 0:
        return weights
    relative = weights / largest
    scaled = weights if SMALLEST <= largest <= LARGEST else relative
    return np.where(relative < SMALLEST, 0, scaled)


def draw_sample(
    weights: Floats, has_target: Bools | None, n_rows: int | None, seed: int, is_kept: Bools | None = None
) -> Sample:
    """At most `n_rows` of the rows that have weight and, if `has_target` is given, a target.

    The draw and its notes are those of a table that has only the rows in `is_kept`.
    """
    notes = []
    if is_kept is None:
        is_kept = np.ones(len(weights), dtype=bool)
    is_usable = is_kept & (weights > 0)
    n_weightless = int((is_kept & ~is_usable).sum())
    if n_weightless:
        notes.append(Note(code="zero-weights", message=f"{n_weightless:,} rows of weight 0 were left out."))
    if has_target is not None:
        n_unlabelled = int((is_usable & ~has_target).sum())
        is_usable &= has_target
        if n_unlabelled:
            notes.append(Note(code="missing-target", message=f"{n_unlabelled:,} rows without a target were left out."))

    rows = np.flatnonzero(is_usable)
    if not len(rows):
        raise InvalidRequest(" ".join(["No rows are left to use.", *(note.message for note in notes)]))
    if n_rows is not None and len(rows) > n_rows:
        message = f"A random sample of {n_rows:,} of the {len(rows):,} rows was used. Set n_rows to null for all."
        notes.append(Note(code="sampled", message=message))
        rows = np.sort(generator(seed, "sample").choice(rows, n_rows, replace=False))
    return Sample(rows, weights[rows], notes)
