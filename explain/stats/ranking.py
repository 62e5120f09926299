"""Rows in descending order of a score, and average precision, which sums over that order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from explain.stats.auc import score_positions
from explain.stats.estimates import RankEstimate
from explain.values import Bools, Floats, Ints


@dataclass(frozen=True)
class Ranking:
    """There is a threshold at each distinct score, from the highest. Rows with equal scores pass it together."""

    scores: Floats
    positions: Ints
    """For each row, the position of the first threshold that it reaches."""

    @classmethod
    def of(cls, scores: Floats, are_probabilities: bool) -> "Ranking":
        ascending = score_positions(scores, are_probabilities)
        return cls(scores, ascending.max() - ascending)

    @cached_property
    def thresholds(self) -> Floats:
        """Of scores that differ only by rounding, the least."""
        thresholds = np.full(self.positions.max() + 1, np.inf)
        np.minimum.at(thresholds, self.positions, self.scores)
        return thresholds

    def sums_at(self, by_row: Floats) -> Floats:
        """For each threshold, the sum over the rows with that very score."""
        return np.bincount(self.positions, by_row).astype(np.float64, copy=False)

    def sums_from(self, by_row: Floats) -> Floats:
        """For each threshold, the sum over the rows that reach it."""
        return np.cumsum(self.sums_at(by_row))


def average_precision(ranking: Ranking, is_positive: Bools, weights: Floats) -> RankEstimate:
    """The mean, over positive rows, of the precision at the row's own score. Both classes must occur."""
    shares = weights / weights.sum()
    positives_at = ranking.sums_at(shares * is_positive)
    positives = np.cumsum(positives_at)
    flagged = ranking.sums_from(shares)
    precisions = np.minimum(positives / flagged, 1)
    recall_steps = positives_at / positives[-1]
    value = min(float(recall_steps @ precisions), 1.0)

    # A row moves the precision at its own threshold and at all lower ones. A positive row also joins the mean.
    # Near the top, one negative row is much of the weight, so its influence is measured against the other rows'.
    negative_share = np.average(shares[~is_positive], weights=shares[~is_positive])
    if_negative = -_sums_to_end(recall_steps * precisions / np.maximum(flagged - negative_share, flagged / 2))
    if_positive = _sums_to_end(recall_steps * (1 - precisions) / flagged) + (precisions - value) / positives[-1]
    influence = np.where(is_positive, if_positive[ranking.positions], if_negative[ranking.positions])

    # Each positive row counts towards its own precision, which inflates the mean where positive rows are few.
    squares = np.square(shares)
    positive_squares_at = ranking.sums_at(squares * is_positive)
    bias = float(positive_squares_at @ ((1 - precisions) / flagged) / positives[-1])
    # A precision is a ratio of weighted sums, so it is also too high where negative rows weigh more than positive ones.
    ratio_biases = (precisions * ranking.sums_from(squares) - np.cumsum(positive_squares_at)) / flagged**2
    bias += float(recall_steps @ ratio_biases)
    return RankEstimate(value, weights, influence, is_positive.astype(np.int64), bias)


def _sums_to_end(values: Floats) -> Floats:
    return np.cumsum(values[::-1])[::-1]
