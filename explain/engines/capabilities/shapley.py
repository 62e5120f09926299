"""Exact Shapley values from a model's structure.

Callers test for this capability with `isinstance`. Without it, the SHAP method predicts coalitions of features through
`Engine.margins`, and samples them if they are too many.
"""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from explain.values import Floats, Ints

# The most groups of background rows that an engine is given, unless it `is_additive`.
MAX_GROUPS = 16


class BackgroundSummary(Protocol):
    """All that Shapley values need of a background, without its rows. Call `add` for all of them, and then `finish`."""

    row_cost: float
    """Roughly, nanoseconds to add one row."""
    case_cost: float
    """The same for the values of one case."""

    def add(self, rows: Floats, shares: Floats) -> None:
        """Take in some of the background. The shares of all its rows add up to 1."""

    def finish(self) -> None:
        """From here on it does not change, so threads may share it."""

    def shapley_values(self, cases: Floats) -> Floats:
        """The margins' Shapley values: `[case, player, margin]`."""


@runtime_checkable
class HasCoalitionShortcut(Protocol):
    """An engine for which SHAP would predict every coalition, but which has a quicker way to the same values."""

    def values_of_all_coalitions(
        self, cases: Floats, background: Floats, shares: Floats, players: Sequence[Ints], group_of_row: Ints
    ) -> Floats:
        """Like `HasShapleyValues.shapley_values`, for any number of groups."""


@runtime_checkable
class HasShapleyValues(Protocol):
    """An engine that can compute interventional Shapley values without predicting each coalition."""

    def shapley_values(
        self, cases: Floats, background: Floats, shares: Floats, players: Sequence[Ints], group_of_row: Ints
    ) -> Floats:
        """What each group of background rows adds to the margins' Shapley values: `[group, case, player, margin]`.

        `shares` are the weights of the background rows. Groups are numbered from 0. A player is the columns of one
        feature or of several, and each column belongs to exactly one player.
        """

    def shapley_cost(self) -> float:
        """Roughly, nanoseconds for one pair of a case and a background row."""

    def background_summary(self, players: Sequence[Ints], n_rows: int, max_bytes: int) -> BackgroundSummary | None:
        """An empty summary for a background of so many rows. None if it may grow past `max_bytes`."""
