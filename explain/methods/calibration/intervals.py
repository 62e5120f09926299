"""95% intervals for the mean target of each bin, given its mean prediction.

Predictions vary within a bin, and the part of the target's variance that they explain is no noise. So each interval
rests on the residuals. Where a bin has too few events to show its own noise, it leans on the noise that is expected.
"""

import numpy as np

from explain.methods.calibration.outcomes import ROUNDING, Outcomes
from explain.stats.intervals import Z_95, Estimates, mean_intervals, wilson_intervals
from explain.values import Floats, Ints

# With this many events in a bin, its own residuals count as much as the expected noise does.
N_EVENTS_FOR_CLASSES = 10
N_EVENTS_FOR_COUNTS = 20


class BinSums:
    """Sums and weighted means of the rows in each bin."""

    def __init__(self, outcomes: Outcomes, codes: Ints, n_bins: int) -> None:
        self.codes = codes
        self.n_rows = np.bincount(codes, minlength=n_bins)
        self.weights = self.sums(outcomes.weights)
        self.shares = outcomes.weights / np.where(self.weights > 0, self.weights, 1)[codes]
        """Each row's share of its bin's weight."""
        # Dividing last keeps a share of all the rows at exactly 1.
        self.predicted = self.sums(outcomes.weights * outcomes.predicted) / self.weights
        self.observed = self.sums(outcomes.weights * outcomes.observed) / self.weights

    def sums(self, by_row: Floats) -> Floats:
        return np.bincount(self.codes, by_row, len(self.n_rows)).astype(np.float64)


def observed_intervals(outcomes: Outcomes, bins: BinSums) -> Estimates:
    if outcomes.link == "logit":
        return wilson_intervals(bins.observed, 1 / _dispersions(outcomes, bins))
    if not outcomes.shows_noise:
        undefined = np.full_like(bins.observed, np.nan)
        return Estimates(bins.observed, undefined, undefined)

    residuals = mean_intervals(outcomes.residuals, outcomes.weights, bins.codes, len(bins.n_rows))
    lower = bins.observed + (residuals.lower - residuals.values)
    upper = bins.observed + (residuals.upper - residuals.values)
    if outcomes.least_observed == 0:
        lower, upper = _allowing_for_few_events(outcomes, bins, lower, upper)
    if outcomes.least_observed >= 0:
        lower = np.maximum(lower, 0)
    return Estimates(bins.observed, lower, upper)


def _dispersions(outcomes: Outcomes, bins: BinSums) -> Floats:
    """For a class: the variance of each bin's mean residual, over p(1 - p). Its inverse is an effective sample size."""
    squares = np.square(bins.shares)
    of_equal_rows = bins.sums(squares)

    def over_binomial(variances: Floats, means: Floats) -> Floats:
        binomial = means * (1 - means)
        ratios: Floats = np.divide(variances, binomial, out=of_equal_rows.copy(), where=binomial > 0)
        return ratios

    implied = over_binomial(bins.sums(squares * outcomes.predicted * (1 - outcomes.predicted)), bins.predicted)
    deviations = outcomes.residuals - (bins.observed - bins.predicted)[bins.codes]
    # A heavy row pulls the mean towards itself, and so hides some of its own deviation.
    variances = bins.sums(squares * np.square(deviations) / np.maximum(1 - bins.shares, 1e-12))
    own = over_binomial(variances, bins.observed)

    n_in_class = bins.sums(outcomes.observed)
    n_events = np.minimum(n_in_class, bins.n_rows - n_in_class)
    trust = n_events / (n_events + N_EVENTS_FOR_CLASSES)
    # Even where every prediction was certain and right, the next row's might not be.
    least = of_equal_rows * np.minimum(4 / bins.n_rows, 1)
    dispersions: Floats = np.maximum(trust * own + (1 - trust) * implied, least)
    return dispersions


def event_sizes(outcomes: Outcomes) -> Floats:
    """For a target that is often 0: about how much an event in each row, such as a claim, adds to the overall mean.

    That is in proportion to the row's weight if weights are sampling weights, but the same for all rows if they are
    the exposures of a rate. So the power of the weight, from 0 to 1, is fitted to the rows with events.
    """
    totals = outcomes.shares * outcomes.observed
    has_event = totals > 0
    log_shares = np.log(outcomes.shares[has_event])
    log_shares -= log_shares.mean()
    power = 1.0
    if np.ptp(log_shares) > ROUNDING:
        power = np.clip(log_shares @ np.log(totals[has_event]) / (log_shares @ log_shares), 0, 1)
    relative_sizes = outcomes.shares**power
    variance = np.square(outcomes.shares * outcomes.residuals).sum()
    sizes: Floats = relative_sizes * (variance / (relative_sizes @ totals))
    return sizes


def _allowing_for_few_events(outcomes: Outcomes, bins: BinSums, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The ends, moved towards those of the score interval for a Poisson rate. A bin without events gets only that."""
    bin_shares = bins.weights / bins.weights.sum()
    pull = Z_95**2 * bins.sums(bins.shares * event_sizes(outcomes)) / bin_shares
    centres = bins.observed + pull / 2
    half_widths = np.sqrt(pull * bins.observed + np.square(pull) / 4)

    n_events = bins.sums((outcomes.observed > 0).astype(np.float64))
    share_of_zeros = 1 - n_events / bins.n_rows
    trust = n_events / (n_events + N_EVENTS_FOR_COUNTS * share_of_zeros)
    poisson_lower = np.minimum(centres - half_widths, bins.observed)
    return trust * lower + (1 - trust) * poisson_lower, trust * upper + (1 - trust) * (centres + half_widths)
