"""Which differences between groups are worth a sentence: those that are both material and beyond chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

from explain.methods.fairness.result import FairnessGroup, ModelFairness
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
        return abs(self.difference) > critical_z * margin / Z_95

    def _is_material(self, difference: float) -> bool:
        base = self.largest.metrics[self.metric] or 0.0
        if abs(difference) <= ROUNDING * max(abs(base), abs(self.largest.metrics["mean_prediction"] or 0)):
            return False
        if self.metric == "mae":
            return _are_far_apart(base, base + difference)
        if not is_rate(self.metric, self.model):
            return abs(difference) >= MATERIAL_SPREADS * self.model.prediction_spread
        # Approving 96% against 99% is refusing four times as many.
        rarer = (base, base + difference) if base < 0.5 else (1 - base, 1 - base - difference)
        return abs(difference) >= MATERIAL_POINTS or _are_far_apart(*rarer)


def comparisons(model: ModelFairness, groups: Sequence[FairnessGroup], metrics: Sequence[str]) -> list[Comparison]:
    """Of one grouping, in those of the metrics that the model has."""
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
