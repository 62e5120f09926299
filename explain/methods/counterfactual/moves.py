"""Which of a feature's candidate values one case may move to under a request's limits, and how far each is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from explain.errors import InvalidRequest, listed
from explain.methods.counterfactual.candidates import Candidates, as_numbers
from explain.methods.counterfactual.options import Limit
from explain.models.binding.bind import Binding
from explain.stats.grids import cells
from explain.values import Bools, Cell, Floats, Ints


class Answer(NamedTuple):
    distance: float
    points: Mapping[str, int]
    """For each changed feature, the position of its new value among its candidates."""


@dataclass(frozen=True)
class FreeFeature:
    """A feature that may change, under the limits that hold for all cases."""

    candidates: Candidates
    scale: float
    allowed: Ints
    """Ascending points."""
    direction: str | None

    @classmethod
    def of(cls, candidates: Candidates, limit: Limit, scale: float | None, binding: Binding) -> "FreeFeature":
        try:
            allowed = np.flatnonzero(_is_allowed(candidates, limit, binding))
        except InvalidRequest as error:
            raise InvalidRequest(f"In the limits of {candidates.feature!r}: {error}", "analysis.limits") from None
        return cls(candidates, scale or candidates.scale, allowed, limit.direction)

    def moves(self, value: Cell, binding: Binding) -> list["Move"]:
        """The ways in which it may go from a case's own value."""
        candidates = self.candidates
        if candidates.numbers is None:
            is_other = [candidates.values[point] != value for point in self.allowed.tolist()]
            return _not_empty([Move(self, self.allowed[is_other], None)])
        [origin] = as_numbers(binding, candidates.feature, [value])
        if np.isnan(origin):  # No new value is above or below a missing one.
            return [] if self.direction else _not_empty([Move(self, self.allowed, None)])
        n_below = np.searchsorted(self.allowed, np.searchsorted(candidates.numbers, origin, "left"))
        n_not_above = np.searchsorted(self.allowed, np.searchsorted(candidates.numbers, origin, "right"))
        down = self.allowed[: 0 if self.direction == "up" else n_below]
        up = self.allowed[:0] if self.direction == "down" else self.allowed[n_not_above:]
        return _not_empty([Move(self, down[::-1], origin), Move(self, up, origin)])


class Move(NamedTuple):
    """One way in which a feature may change: up, down, or to another level."""

    free: FreeFeature
    points: Ints
    """The nearest first."""
    origin: float | None
    """The case's own number. Without one, every point is at a distance of 1."""

    @property
    def feature(self) -> str:
        return self.free.candidates.feature

    def distances(self, points: Ints) -> Floats:
        numbers = self.free.candidates.numbers
        if self.origin is None or numbers is None:
            return np.ones(len(points))
        return np.abs(numbers[points] - self.origin) / self.free.scale


def _not_empty(moves: Sequence[Move]) -> list[Move]:
    return [move for move in moves if len(move.points)]


def _is_allowed(candidates: Candidates, limit: Limit, binding: Binding) -> Bools:
    is_allowed = np.ones(len(candidates.values), dtype=bool)
    if limit.levels is not None:
        wanted = cells(binding.convert(candidates.feature, limit.levels).array)
        if candidates.numbers is None:
            points = [candidates.values.index(level) if level in candidates.values else -1 for level in wanted]
        else:
            numbers = as_numbers(binding, candidates.feature, limit.levels)
            nearest = np.searchsorted(candidates.numbers, numbers).clip(max=len(candidates.numbers) - 1)
            points = np.where(candidates.numbers[nearest] == numbers, nearest, -1).tolist()
        absent = [level for level, point in zip(limit.levels, points, strict=True) if point < 0]
        if absent:
            raise InvalidRequest(
                f"{listed(absent)} cannot be proposed. Name levels or round values within the dataset's."
            )
        is_allowed[:] = False
        is_allowed[points] = True
    if candidates.numbers is None:
        if limit.min is not None or limit.max is not None or limit.direction:
            raise InvalidRequest("Its values have no order, so give `levels`, and no min, max or direction.")
        return is_allowed
    low, high = (
        as_numbers(binding, candidates.feature, [limit.min, limit.max]) if _has_ends(limit) else (np.nan, np.nan)
    )
    if low > high:
        raise InvalidRequest("min is above max.")
    return is_allowed & ~(candidates.numbers < low) & ~(candidates.numbers > high)


def _has_ends(limit: Limit) -> bool:
    return limit.min is not None or limit.max is not None
