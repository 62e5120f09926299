"""A metric's value on some rows, with what is needed for its interval and for a paired difference.

To first order, every metric moves as a weighted mean over rows does. A row's term in that mean is its influence. So one
pass over the rows gives an interval, where a bootstrap would take hundreds.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from explain.stats.intervals import (
    Interval,
    effective_sizes,
    mean_intervals,
    proportion_intervals,
    t_quantiles,
    wilson_intervals,
)
from explain.values import Bools, Floats, Ints

# Two models' estimated biases differ partly by noise, so a paired interval is moved by only this share of their gap.
SHARE_OF_BIAS = 0.75


@dataclass(frozen=True)
class Estimate(ABC):
    value: float
    weights: Floats

    @abstractmethod
    def influence(self) -> Floats:
        """Each row's influence, up to a constant."""

    @abstractmethod
    def interval(self) -> Interval | None:
        """A 95% interval that holds the value. None if the rows are too few for one."""

    def expected_bias(self) -> float:
        """By how much the value tends to exceed that of the whole population."""
        return 0.0


@dataclass(frozen=True)
class MeanEstimate(Estimate):
    """The weighted mean of `by_row`, raised to `power`."""

    by_row: Floats
    power: float = 1
    limits: Interval = (-np.inf, np.inf)
    """The least and the greatest mean that is possible."""

    def influence(self) -> Floats:
        if self.power == 1:
            return self.by_row
        slope = self.power * self.value ** (1 - 1 / self.power) if self.value else 0.0
        return self.by_row * slope

    def interval(self) -> Interval | None:
        means = mean_intervals(self.by_row, self.weights)
        ends = means.interval()
        if ends is None:
            return None
        least, greatest = self.limits
        mean = float(means.values[0])
        if least == 0 and mean > 0:
            # One huge row can take the lower end below 0, though the mean is surely above it. This floor acts only
            # where that end is under a fifth of the mean.
            least = mean * np.exp(2 * (ends[0] / mean - 1))
        lower, upper = np.clip(ends, least, greatest) ** self.power
        return holding(self.value, lower, upper)


@dataclass(frozen=True)
class ProportionEstimate(Estimate):
    """The share of some rows that are true."""

    is_true: Bools
    is_counted: Bools | None = None
    """The rows of which it is a share; by default, all."""

    def influence(self) -> Floats:
        if self.is_counted is None:
            return self.is_true.astype(np.float64)
        counted_share = np.average(self.is_counted, weights=self.weights)
        influence: Floats = self.is_counted * (self.is_true - self.value) / counted_share
        return influence

    def interval(self) -> Interval | None:
        counted = slice(None) if self.is_counted is None else self.is_counted
        ends = proportion_intervals(self.is_true[counted], self.weights[counted]).interval()
        return None if ends is None else holding(self.value, *ends)


@dataclass(frozen=True)
class SkillEstimate(Estimate):
    """1 - (the mean of `errors`) / (the mean of `errors_by_chance`), as R² and kappa are."""

    errors: Floats
    errors_by_chance: Floats
    """Their weighted mean is the denominator, and their deviations from it are the rows' influences on that."""

    def influence(self) -> Floats:
        by_chance = np.average(self.errors_by_chance, weights=self.weights)
        influence: Floats = ((1 - self.value) * self.errors_by_chance - self.errors) / by_chance
        return influence

    def interval(self) -> Interval | None:
        """It is found for the logarithm of the ratio, and so stays below 1."""
        ratio = 1 - self.value
        if ratio <= 0:
            return (self.value, self.value)
        margins = _margins(-self.influence() / ratio, self.weights, narrowing=0)
        if margins is None:
            return None
        with np.errstate(over="ignore"):
            upper, lower = 1 - ratio * np.exp(margins)
        return holding(self.value, lower, upper) if np.isfinite(lower) else None


@dataclass(frozen=True)
class RankEstimate(Estimate):
    """A measure from 0 to 1 of how well scores order the classes, as AUC and average precision are."""

    by_row: Floats
    """The influences."""
    classes: Ints
    bias: float = 0.0

    def influence(self) -> Floats:
        return self.by_row

    def expected_bias(self) -> float:
        return self.bias

    def interval(self) -> Interval | None:
        """It is found on the logit scale, with fewer degrees of freedom where a few rows carry the variance."""
        sizes = effective_sizes(self.weights, self.classes, int(self.classes.max()) + 1)
        sizes = sizes[sizes > 0]
        shares = self.weights / self.weights.sum()
        squares = np.square(shares * (self.by_row - shares @ self.by_row) / np.maximum(1 - shares, 1e-12))
        variance = float(squares.sum())
        centre = self.value - self.bias
        if not 1e-12 < centre < 1 - 1e-12:
            # Rows that are all in order show no variance. Yet the rarest class's next row might be out of order.
            ends = wilson_intervals(np.clip([centre], 0, 1), sizes.min(keepdims=True))
            return holding(self.value, ends.lower[0], ends.upper[0])
        if variance < 1e-30:  # A constant prediction.
            return (self.value, self.value)
        degrees = 2 / np.square(squares / variance).sum(keepdims=True)
        quantile = float(t_quantiles(degrees)[0])
        # A class of n rows shows all but 1/n of its variance, so a lone row shows none. A usual variance stands in.
        usual_variance = centre * (1 - centre) / 3
        variance += usual_variance * float(np.square(2 / len(sizes) / sizes).sum())
        half_width = quantile * variance**0.5 / (centre * (1 - centre))
        logits = np.log(centre / (1 - centre)) + np.array([-half_width, half_width])
        lower, upper = (1 + np.tanh(logits / 2)) / 2
        return holding(self.value, lower, upper)


def holding(value: float, lower: float, upper: float) -> Interval:
    """The interval, widened to hold the value if rounding or a correction for bias left that outside."""
    return (float(min(lower, value)), float(max(upper, value)))


def difference_interval(own: Estimate, other: Estimate) -> Interval | None:
    """For `own.value - other.value`, where both are measured on the same rows."""
    difference = own.value - other.value
    own_influence = own.influence()
    other_influence = other.influence()
    if np.ptp(other_influence) == 0 and np.ptp(own_influence) > 0:
        ends = own.interval()
        return None if ends is None else (ends[0] - other.value, ends[1] - other.value)
    margins = _margins(own_influence - other_influence, own.weights, narrowing=0.5)
    if margins is None:
        return None
    centre = difference - SHARE_OF_BIAS * (own.expected_bias() - other.expected_bias())
    return holding(difference, centre + margins[0], centre + margins[1])


def _margins(influence: Floats, weights: Floats, narrowing: float) -> Floats | None:
    """From an estimate to each end of its interval, for influences that have a long tail on either side.

    Which tail the rows show more of is then partly chance. So skewness widens one side in full, but narrows the other
    by only the share `narrowing` of that.
    """
    mean = mean_intervals(influence, weights)
    if mean.interval() is None:
        return None
    below = mean.values[0] - mean.lower[0]
    above = mean.upper[0] - mean.values[0]
    least = (below + above) / 2 - narrowing * abs(above - below) / 2
    return np.array([-max(below, least), max(above, least)])
