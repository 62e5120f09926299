"""Testing whether some rows score higher than others, and dropping the conditions that make no such difference."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from explain.methods.weak_spots.columns import Slice, members
from explain.values import Bools, Floats

# With fewer rows on either side, a z-score is far from normal.
MIN_ROWS = 5
# A condition must account for this share of a slice's lead over the other rows.
MIN_GAIN = 0.05
# Scores that differ by less than this share of their size differ only by rounding.
ROUNDING = 1e-9


@dataclass(frozen=True)
class ScoredRows:
    """One of the split's sets of rows, with a score for each."""

    rows: slice
    scores: Floats
    weights: Floats

    @classmethod
    def of(cls, rows: slice, all_scores: Floats, all_weights: Floats) -> "ScoredRows":
        return cls(rows, all_scores[rows], all_weights[rows])

    def members(self, rules: Slice) -> Bools:
        return members(rules, self.rows, len(self.scores))

    def mean(self, chosen: Bools) -> float:
        weights = self.weights * chosen
        return float(weights @ self.scores / (weights.sum() or 1))

    def z_score(self, higher: Bools, lower: Bools) -> float:
        """By how many standard errors the first rows' mean exceeds the second's.

        Welch's standard error is too small if a small set lacks the rare large scores, and the pooled one if a small
        set has one of them. So the larger of the two is used.
        """
        if min(np.count_nonzero(higher), np.count_nonzero(lower)) < MIN_ROWS:
            return 0.0
        first = _Moments.of(self, higher)
        second = _Moments.of(self, lower)
        welch = first.variance_of_mean + second.variance_of_mean
        pooled_variance = (first.scatter + second.scatter) / (first.squared_weight + second.squared_weight)
        pooled = pooled_variance * (first.squared_weight / first.weight**2 + second.squared_weight / second.weight**2)
        rounding = ROUNDING * max(abs(first.mean), abs(second.mean))
        error = max(welch**0.5, pooled**0.5, rounding)
        return (first.mean - second.mean) / error if error else 0.0

    def simplified(self, rules: Slice, min_z: float) -> Slice:
        """Without each condition or bound that does not clearly raise the slice's mean score."""
        while True:
            inside = self.members(rules)
            options = [(self._gain(inside, self.members(wider)), wider) for wider in _wider_slices(rules)]
            z_score, wider = min(options, key=lambda option: option[0], default=(np.inf, rules))
            if z_score >= min_z:
                return rules
            rules = wider

    def without_stray_levels(self, rules: Slice, min_z: float) -> Slice:
        """Without each level whose rows score clearly below the slice's others, and nearer to the rows outside it."""
        for index, rule in enumerate(rules):
            if len(rule.codes) < 2:
                continue
            inside = self.members(rules)
            midpoint = (self.mean(inside) + self.mean(~inside)) / 2
            kept = []
            for code in rule.codes:
                has_level = inside & (rule.column.values[self.rows] == code)
                if self.mean(has_level) >= midpoint or self.z_score(inside & ~has_level, has_level) < min_z:
                    kept.append(code)
            rules = (*rules[:index], replace(rule, codes=tuple(kept) or rule.codes), *rules[index + 1 :])
        return rules

    def _gain(self, inside: Bools, wider: Bools) -> float:
        """The z-score of a slice against the further rows of a wider one, or 0 if those hardly lower its mean."""
        mean = self.mean(inside)
        if mean - self.mean(wider) < MIN_GAIN * (mean - self.mean(~inside)):
            return 0.0
        return self.z_score(inside, wider & ~inside)


@dataclass(frozen=True)
class _Moments:
    mean: float
    weight: float
    squared_weight: float
    scatter: float
    """The sum of (weight times deviation from the mean)²."""

    @classmethod
    def of(cls, scored: ScoredRows, chosen: Bools) -> "_Moments":
        positions = np.flatnonzero(chosen)
        weights = scored.weights[positions]
        scores = scored.scores[positions]
        weight = float(weights.sum())
        mean = float(weights @ scores) / weight
        deviations = weights * (scores - mean)
        return cls(mean, weight, float(weights @ weights), float(deviations @ deviations))

    @property
    def variance_of_mean(self) -> float:
        # The divisor allows for the mean's being estimated from the same rows.
        return self.scatter / max(self.weight**2 - self.squared_weight, ROUNDING * self.weight**2)


def _wider_slices(rules: Slice) -> Iterator[Slice]:
    for index, rule in enumerate(rules):
        before = rules[:index]
        after = rules[index + 1 :]
        if len(rules) > 1:
            yield (*before, *after)
        for wider in rule.with_one_bound():
            yield (*before, wider, *after)
