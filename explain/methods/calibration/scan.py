"""Finding the bins, and the runs of adjacent ranges, in which a model is off by a material amount and beyond noise.

With w a row's share of the weight, and sums taken over a run's rows:

    z = sum of w (observed - predicted) / sqrt(variance)

The variance starts from the sum of the squared terms. That alone is too small where the rows happen to lack rare
events or large amounts, so it is moved towards what it would be if the model were right. Bonferroni's correction
allows for the number of runs.
"""

from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from explain.methods.calibration.binning import Binning
from explain.methods.calibration.intervals import event_sizes
from explain.methods.calibration.outcomes import Outcomes
from explain.values import Floats, Ints

MAX_RUNS_LISTED = 3

Run = tuple[int, int]
"""The first and the last of some adjacent bins."""


@dataclass(frozen=True)
class Scan:
    runs: list[Run]
    """Those in which the model is off, the clearest first. They do not overlap."""
    z_score: float
    """The largest in size, of any run."""


@dataclass(frozen=True)
class _Totals:
    """For each run. All are weighted by the rows' shares of the whole weight."""

    weights: Floats
    predicted: Floats
    differences: Floats
    variances: Floats
    """Of the differences."""

    @property
    def z_scores(self) -> Floats:
        return _ratio(self.differences, np.sqrt(self.variances))


class Scanner:
    """Scans one output. `overall_level` is the significance level of the test over all the rows."""

    def __init__(self, outcomes: Outcomes, overall_level: float) -> None:
        self._outcomes = outcomes
        self._terms = _Terms(outcomes)
        overall = self._terms.overall
        is_shifted = outcomes.shows_noise and abs(overall.z_scores[0]) > _critical_z(overall_level)
        self.is_off_overall = bool(is_shifted and abs(overall.differences[0]) > self._tolerances(overall)[0])
        self._recentred = _Terms(outcomes.recentred()) if is_shifted else None

    def scan(self, binning: Binning, level: float) -> Scan:
        """If the model is right, the chance of finding any run is at most `level`."""
        if len(binning) < 2 or not self._outcomes.shows_noise:
            return Scan([], 0.0)
        runs, members = _runs(len(binning.ranges), len(binning))
        codes = binning.codes.astype(np.int64)
        totals = self._terms.totals(codes, members)
        tolerances = self._tolerances(totals) * totals.weights
        z_scores = np.abs(totals.z_scores)
        is_material = np.abs(totals.differences) > tolerances
        if self._recentred is not None:
            # A model that is off on average is off nearly everywhere, so a run must also stand out from that.
            # The run is itself part of the average, so half of a material difference is enough here.
            excess, excess_z_scores = _beyond_overall(totals, self._terms, self._recentred, codes, members)
            signs = np.sign(totals.differences)
            z_scores = np.clip(signs * excess_z_scores, 0, z_scores)
            is_material &= signs * excess > tolerances / 2

        found = np.flatnonzero(is_material & (z_scores > _critical_z(level / len(runs))))
        clearest_first = found[np.argsort(-z_scores[found], kind="stable")]
        return Scan(_without_overlaps([runs[index] for index in clearest_first]), float(z_scores.max()))

    def _tolerances(self, totals: _Totals) -> Floats:
        return self._outcomes.tolerance(totals.predicted / totals.weights)


class _Terms:
    """Each row's terms of the sums that make up `_Totals`."""

    def __init__(self, outcomes: Outcomes) -> None:
        self._outcomes = outcomes
        shares = outcomes.shares
        differences = shares * outcomes.residuals
        self._by_row = [shares, shares * outcomes.predicted, differences, np.square(differences)]
        if outcomes.link == "logit":
            self._by_row.append(np.square(shares) * outcomes.predicted * (1 - outcomes.predicted))
        else:
            self._by_row.append(shares * _variance_slopes(outcomes, differences))
        self.overall = self._totals(np.array([[terms.sum()] for terms in self._by_row]))

    def totals(self, codes: Ints, members: Floats) -> _Totals:
        """`members` is `[bin, run]`, with 1 where the run holds the bin."""
        by_bin = np.array([np.bincount(codes, terms, len(members)) for terms in self._by_row])
        return self._totals(by_bin @ members)

    def _totals(self, sums: Floats) -> _Totals:
        weights, predicted, differences, squares, expected_noise = sums
        if self._outcomes.link == "logit":
            variances = np.maximum(expected_noise, (expected_noise + squares) / 2)
            return _Totals(weights, predicted, differences, variances)

        slopes = expected_noise / weights
        variances = squares + np.maximum(-slopes * differences, 0)
        if self._outcomes.least_observed >= 0:
            # The noise of counts and amounts falls with their mean, so it is taken halfway to the prediction.
            excess_shares = _ratio(differences, predicted + differences)
            variances *= 1 - np.clip(excess_shares, 0, 1) / 2
        return _Totals(weights, predicted, differences, variances)


def _variance_slopes(outcomes: Outcomes, differences: Floats) -> Floats:
    """For each row, how fast the variance of a sum grows with the sum: the third moment over the second."""
    scales = outcomes.shares
    if outcomes.least_observed > 0:  # The errors of amounts are in proportion to them.
        scales = scales * np.abs(outcomes.predicted)
    squares = np.square(differences)
    slopes = scales * _ratio(np.array([squares @ differences]), np.array([squares @ scales]))
    if outcomes.least_observed == 0 and outcomes.shows_noise:
        slopes = np.maximum(slopes, event_sizes(outcomes) * (outcomes.observed == 0))
    return slopes


def _beyond_overall(
    totals: _Totals, terms: _Terms, recentred: _Terms, codes: Ints, members: Floats
) -> tuple[Floats, Floats]:
    """Each run's difference once the predictions are shifted to be right on average, and its z-score."""
    inside = recentred.totals(codes, members)
    outside_variances = np.maximum(recentred.overall.variances - inside.variances, 0)
    shares_of_shift = np.clip((inside.predicted - totals.predicted) / terms.overall.differences, 0, 1)
    variances = np.square(1 - shares_of_shift) * inside.variances + np.square(shares_of_shift) * outside_variances
    return inside.differences, _ratio(inside.differences, np.sqrt(variances))


@lru_cache(maxsize=64)
def _runs(n_ranges: int, n_bins: int) -> tuple[list[Run], Floats]:
    """Each bin and each run of ranges, short of all the rows; and as `[bin, run]`, 1 where the run holds the bin."""
    runs = [(first, last) for first in range(n_ranges) for last in range(first, n_ranges) if last - first < n_bins - 1]
    runs += [(position, position) for position in range(n_ranges, n_bins)]
    members = np.zeros((n_bins, len(runs)))
    for index, (first, last) in enumerate(runs):
        members[first : last + 1, index] = 1
    return runs, members


def _without_overlaps(runs: list[Run]) -> list[Run]:
    kept: list[Run] = []
    for first, last in runs:
        if all(last < other_first or first > other_last for other_first, other_last in kept):
            kept.append((first, last))
    return kept[:MAX_RUNS_LISTED]


def _critical_z(level: float) -> float:
    return -NormalDist().inv_cdf(level / 2)


def _ratio(numerators: Floats, denominators: Floats) -> Floats:
    """0 where the denominator is not above 0."""
    ratios: Floats = np.divide(numerators, denominators, out=np.zeros_like(numerators), where=denominators > 0)
    return ratios
