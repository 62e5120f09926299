"""The shift in the mean prediction, and its 95% interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from explain.methods.compare.sides import Side
from explain.stats.intervals import Z_95, Interval, mean_intervals
from explain.values import Floats


@dataclass(frozen=True)
class Shift:
    value: float
    margins: Interval | None
    """How far the interval reaches below and above the value."""

    def interval(self, n_candidates: int) -> Interval | None:
        """If the output is the one of `n_candidates` that moved most, Bonferroni's rule widens its interval."""
        if self.margins is None:
            return None
        widening = NormalDist().inv_cdf(1 - 0.025 / n_candidates) / Z_95
        return self.value - widening * self.margins[0], self.value + widening * self.margins[1]


def mean_shift(before: Floats, after: Floats, sides: Sequence[Side]) -> Shift:
    """Two models share their rows, so each row's own difference counts.

    For two tables, the margins of the two means add in squares, as in Zou and Donner (2008).
    """
    if not sides[0].is_reference:
        return _mean(after - before, sides[0])
    old = _mean(before, sides[0])
    new = _mean(after, sides[1])
    if old.margins is None or new.margins is None:
        return Shift(new.value - old.value, None)
    below = float(np.hypot(new.margins[0], old.margins[1]))
    above = float(np.hypot(new.margins[1], old.margins[0]))
    return Shift(new.value - old.value, (below, above))


def _mean(values: Floats, side: Side) -> Shift:
    estimates = mean_intervals(values, side.sample.weights)
    mean = float(estimates.values[0])
    interval = estimates.interval()
    return Shift(mean, None if interval is None else (mean - interval[0], interval[1] - mean))
