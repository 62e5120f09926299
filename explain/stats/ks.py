"""The Kolmogorov-Smirnov statistic: the largest gap, over thresholds, between the two classes' shares that reach it.

The threshold is chosen on the same rows that measure the gap, so the statistic is too high on average. Its interval is
moved down by an estimate of that bias.
"""

from dataclasses import dataclass

import numpy as np

from explain.stats.estimates import Estimate, holding
from explain.stats.intervals import Interval, proportion_intervals
from explain.stats.ranking import Ranking
from explain.values import Bools, Floats, Ints

N_DRAWS = 200
MAX_THRESHOLDS = 128
# Thresholds whose gap is within this many standard errors of the largest could have been chosen in its place.
N_STANDARD_ERRORS = 4
# A maximum's bias grows as the noise's variance to the power 2/3. Adding as much noise again raises it by this share.
RISE_OF_BIAS = 2 ** (2 / 3) - 1
# The 95th percentile of Kolmogorov's distribution.
CRITICAL_VALUE = 1.3581


@dataclass(frozen=True)
class KsEstimate(Estimate):
    is_ahead: Bools
    """The rows of the class of which more reach the best threshold."""
    is_reached: Bools
    """The rows that reach it."""
    bias: float
    chance_level: float
    """The statistic that a useless score exceeds on 5% of samples."""

    def influence(self) -> Floats:
        influence = np.zeros(len(self.weights))
        for rows, sign in ((self.is_ahead, 1), (~self.is_ahead, -1)):
            weights = self.weights[rows]
            deviations = self.is_reached[rows] - np.average(self.is_reached[rows], weights=weights)
            influence[rows] = sign * deviations * (self.weights.sum() / weights.sum())
        return influence

    def expected_bias(self) -> float:
        return self.bias

    def interval(self) -> Interval | None:
        """Newcombe's interval for a difference of two proportions. It starts at 0 if the gap could be chance."""
        reached = proportion_intervals(self.is_reached, self.weights, self.is_ahead.astype(np.int64), 2)
        below = reached.values - reached.lower
        above = reached.upper - reached.values
        lower = self.value - self.bias - np.hypot(below[1], above[0])
        # The bias is itself uncertain, so the upper end takes only half of it.
        upper = self.value - self.bias / 2 + np.hypot(above[1], below[0])
        if self.value < self.chance_level:
            lower = 0
        return holding(self.value, max(lower, 0), min(upper, 1))


def ks_statistic(ranking: Ranking, is_positive: Bools, weights: Floats) -> KsEstimate:
    """Two-sided, as SciPy's `ks_2samp`. Both classes must occur."""
    signed_shares = np.where(is_positive, weights / weights[is_positive].sum(), -weights / weights[~is_positive].sum())
    gaps = ranking.sums_from(signed_shares)
    gaps[-1] = 0  # All rows reach the lowest threshold.
    best = int(np.abs(gaps).argmax())
    is_reversed = gaps[best] < 0
    variances = ranking.sums_from(np.square(signed_shares))
    return KsEstimate(
        value=min(abs(float(gaps[best])), 1.0),
        weights=weights,
        is_ahead=~is_positive if is_reversed else is_positive,
        is_reached=ranking.positions <= best,
        bias=_bias_of_maximum(-gaps if is_reversed else gaps, variances),
        chance_level=CRITICAL_VALUE * float(variances[-1]) ** 0.5,
    )


def _bias_of_maximum(gaps: Floats, variances: Floats) -> float:
    """From how much the maximum rises when sampling noise is added again.

    That noise is a Brownian bridge, whose clock `variances` gives at each threshold. The draws are always the same.
    """
    total = variances[-1]
    rivals = _rival_thresholds(gaps, gaps.max() - N_STANDARD_ERRORS * total**0.5 / 2)
    if len(rivals) == 1 or gaps.max() <= 0:
        return 0.0
    times = np.append(variances[rivals], total)
    steps = np.random.default_rng(0).standard_normal((len(times), N_DRAWS))
    walks = np.cumsum(steps.T * np.sqrt(np.diff(times, prepend=0)), axis=1)
    bridges = walks[:, :-1] - walks[:, -1:] * (times[:-1] / total)
    # Each draw also serves with the opposite sign, so that noise which moves all thresholds alike cancels.
    maxima = (gaps[rivals] + np.concatenate([bridges, -bridges])).max(axis=1)
    return min(float(maxima.mean() - gaps.max()) / RISE_OF_BIAS, float(gaps.max()))


def _rival_thresholds(gaps: Floats, least: float) -> Ints:
    """The positions of the gaps that reach `least`. Of very many, the largest in each stretch."""
    rivals = np.flatnonzero(gaps >= least)
    if len(rivals) <= MAX_THRESHOLDS:
        return rivals
    return np.array([stretch[gaps[stretch].argmax()] for stretch in np.array_split(rivals, MAX_THRESHOLDS)])
