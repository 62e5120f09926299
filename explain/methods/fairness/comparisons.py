"""Which differences between groups are worth a sentence: those that are both material and beyond chance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import log
from statistics import NormalDist

from explain.methods.fairness.result import OFFSET_TERM, FairnessGroup, ModelFairness
from explain.stats.intervals import Z_95

# In the order in which findings look for a difference.
PREDICTION_METRICS = ("selection_rate", "mean_prediction")
ERROR_METRICS = ("true_positive_rate", "false_positive_rate", "precision", "mean_error", "mae")

# A difference is material if one value is this many times the other,
MATERIAL_RATIO = 1.25
# or if two rates are this far apart,
MATERIAL_POINTS = 0.05
# or two means this many standard deviations of the predictions.
MATERIAL_SPREADS = 0.2
# A group with fewer effective rows than this is never singled out.
MIN_COMPARED_ROWS = 10
# Values that differ by less than this share of their size differ by rounding.
ROUNDING = 1e-9


def groupings_of(model: ModelFairness) -> list[list[FairnessGroup]]:
    """The groups of each column, and then the intersections."""
    by_columns: dict[tuple[str, ...], list[FairnessGroup]] = {}
    for group in model.groups:
        by_columns.setdefault(tuple(group.levels), []).append(group)
    return list(by_columns.values())


def largest_of(groups: Sequence[FairnessGroup]) -> FairnessGroup:
    return next(group for group in groups if group.is_largest)


def is_rate(metric: str, model: ModelFairness) -> bool:
    """Whether the metric is a share or a probability."""
    if metric == "mean_prediction":
        return model.prediction_scale == "probability"
    return "selection_rate" in model.groups[0].metrics


def is_comparable(metric: str, model: ModelFairness) -> bool:
    """The errors of a count grow with its mean and its exposure, even if the model is exactly right."""
    return metric != "mae" or model.target_kind != "count"


@dataclass(frozen=True)
class Comparison:
    """One metric of a group, against that of the largest group."""

    model: ModelFairness
    metric: str
    group: FairnessGroup
    largest: FairnessGroup

    @property
    def difference(self) -> float:
        return self.group.differences[self.metric] or 0.0

    @property
    def least_size(self) -> float:
        """The smallest difference within the interval, in a unit that lets models and metrics be ranked."""
        lower, upper = self.group.difference_intervals[self.metric] or (0, 0)
        unit = 1 if is_rate(self.metric, self.model) else 4 * self.model.prediction_spread
        return max(lower, -upper, 0) / (unit or 1)

    @property
    def may_be_material(self) -> bool:
        interval = self.group.difference_intervals[self.metric]
        return interval is None or self.group.is_small or any(map(self._is_material, interval))

    def is_clear(self, critical_z: float) -> bool:
        """Whether it is material, and more than `critical_z` standard errors from 0."""
        interval = self.group.difference_intervals[self.metric]
        if interval is None or not self._is_material(self.difference):
            return False
        if min(self.group.n_effective_rows, self.largest.n_effective_rows) < MIN_COMPARED_ROWS:
            return False
        margin = self.difference - interval[0] if self.difference > 0 else interval[1] - self.difference
        excess = self.difference - self._expected(self.difference)
        return abs(excess) > critical_z * margin / Z_95

    @property
    def is_from_offset(self) -> bool:
        """Whether the rows' offsets make this difference in predictions, and the features make no large gap."""
        offset = self.group.contributions.get(OFFSET_TERM, 0)
        is_most = abs(offset) > abs(self.group.gap - offset)
        return is_most and offset * self.difference > 0 and not self._features_make_large_gap

    @property
    def is_hidden_by_offset(self) -> bool:
        """Whether the features make a large gap in predictions, which the rows' offsets take most of away."""
        if self.metric != "mean_prediction" or self.group.is_small:
            return False
        offset = self.group.contributions.get(OFFSET_TERM, 0)
        return abs(offset) > abs(self.group.gap) and self._features_make_large_gap

    @property
    def _features_make_large_gap(self) -> bool:
        gap = self.group.gap - self.group.contributions.get(OFFSET_TERM, 0)
        if self.model.scale != self.model.prediction_scale:
            return abs(gap) >= log(MATERIAL_RATIO)
        if (self.largest.intervals["mean_prediction"] or (0, 0))[0] <= 0:
            # Without the offsets, both means may lie around 0 and have no ratio.
            return abs(gap) >= MATERIAL_SPREADS * self.model.prediction_spread
        return replace(self, metric="mean_prediction")._is_material(gap)

    @property
    def _actual_means(self) -> tuple[float, float]:
        return self.group.metrics["mean_target"] or 0.0, self.largest.metrics["mean_target"] or 0.0

    def _are_positive(self, metric: str) -> bool:
        """Whether the two means have a ratio that means something, as those of values around 0 do not."""
        pair = (self.group, self.largest)
        if metric not in self.group.ratios or any((group.metrics[metric] or 0) < 0 for group in pair):
            return False
        return any((group.intervals[metric] or (0, 0))[0] > 0 for group in pair)

    def _expected(self, difference: float) -> float:
        """The part of a difference that is no finding: an amount's errors may grow in proportion to its mean."""
        if self.metric != "mae" or self.model.target_kind != "amount":
            return 0.0
        own, theirs = self._actual_means
        if theirs <= 0:
            return 0.0
        proportional = (self.largest.metrics["mae"] or 0.0) * (own / theirs - 1)
        lowest, highest = sorted((0.0, proportional))
        return min(max(difference, lowest), highest)

    def _is_large_share_of_mean(self, base: float, value: float) -> bool:
        """For a mean prediction or a mean error, where the largest group has `base` and this one `value`."""
        if self.metric == "mean_prediction":
            return self._are_positive(self.metric) and _are_far_apart(base, value)
        if not self._are_positive("mean_target"):
            return False
        # Each group's predicted mean over its actual one, multiplied out since an actual mean may be 0.
        own, theirs = self._actual_means
        return _are_far_apart((own + value) * theirs, (theirs + base) * own)

    def _is_material(self, difference: float) -> bool:
        base = self.largest.metrics[self.metric] or 0.0
        excess = difference - self._expected(difference)
        if abs(excess) <= ROUNDING * max(abs(base), abs(self.largest.metrics["mean_prediction"] or 0)):
            return False
        if self.metric == "mae":
            return _are_far_apart(base + self._expected(difference), base + difference)
        if not is_rate(self.metric, self.model):
            # A long tail makes the standard deviation so large that it alone would pass over a gap of a half.
            is_wide = abs(difference) >= MATERIAL_SPREADS * self.model.prediction_spread
            return is_wide or self._is_large_share_of_mean(base, base + difference)
        # Approving 96% against 99% is refusing four times as many.
        rarer = (base, base + difference) if base < 0.5 else (1 - base, 1 - base - difference)
        return abs(difference) >= MATERIAL_POINTS or _are_far_apart(*rarer)


def comparisons(model: ModelFairness, groups: Sequence[FairnessGroup], metrics: Sequence[str]) -> list[Comparison]:
    """Of one grouping, in those of the metrics that the model has."""
    metrics = [name for name in metrics if is_comparable(name, model)]
    largest = largest_of(groups)
    others = [group for group in groups if not group.is_largest]
    return [Comparison(model, name, group, largest) for name in metrics if name in largest.metrics for group in others]


def clear_differences(
    model: ModelFairness, groups: Sequence[FairnessGroup], metrics: Sequence[str]
) -> list[Comparison]:
    """The largest comes first. Chance is judged for all the model's groups and metrics at once, as by Bonferroni."""
    n_metrics = len(model.groups[0].metrics.keys() & {*PREDICTION_METRICS, *ERROR_METRICS})
    n_tests = n_metrics * sum(not group.is_largest for group in model.groups)
    critical_z = NormalDist().inv_cdf(1 - 0.025 / max(n_tests, 1))
    clear = [each for each in comparisons(model, groups, metrics) if each.is_clear(critical_z)]
    return sorted(clear, key=lambda each: -each.least_size)


def prediction_differences(model: ModelFairness, groups: Sequence[FairnessGroup]) -> list[Comparison]:
    """In how often rows are selected. If that differs nowhere, as when none is, in the mean prediction."""
    selection, mean = (clear_differences(model, groups, [metric]) for metric in PREDICTION_METRICS)
    return selection or mean


def _are_far_apart(first: float, second: float) -> bool:
    return max(first, second) >= MATERIAL_RATIO * min(first, second)
