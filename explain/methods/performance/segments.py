"""The scores of each segment of the rows, and whether a segment is worse served than the others."""

from statistics import NormalDist

import numpy as np

from explain.core.subgroups import Subgroups
from explain.methods.performance.means import compare_means
from explain.methods.performance.result import MetricDifference, Segment
from explain.methods.performance.scored_rows import ScoredRows
from explain.models.info import GAMMA_POWER
from explain.stats.intervals import Z_95, effective_sizes
from explain.stats.metrics import values_of
from explain.stats.outputs import Outputs
from explain.values import LARGEST, Cell

# A segment is small with fewer effective rows than this, or with fewer of the class or the events that it is scored on.
MIN_ROWS = 30
MIN_EVENTS = 10
# A segment is worse only if its AUC is lower by this much, or its error is larger by this share.
MATERIAL_AUC = 0.05
MATERIAL_ERROR = 0.25
# The chance that any of several equally served segments is called worse.
FALSE_ALARMS = 0.025


def score_segments(rows: ScoredRows, groups: Subgroups, has_log_link_or_offset: bool) -> list[Segment]:
    segments = [
        _segment(label, value, rows[np.flatnonzero(groups.group_of_row == group)])
        for group, (label, value) in enumerate(zip(groups.labels, groups.values, strict=True))
    ]
    metric = _comparable_metric(rows.truth.outputs, has_log_link_or_offset)
    if metric is None:
        return segments
    measured = [segment for segment in segments if segment.intervals.get(metric) is not None]
    if len(measured) < 2:
        return segments
    are_amounts = metric == "rmse" and bool(rows.truth.observed.min() >= 0)
    compared = []
    for segment in segments:
        others = [other for other in measured if other is not segment]
        compared.append(_compared(segment, others, metric, are_amounts) if len(others) < len(measured) else segment)
    return compared


def _segment(label: str, value: Cell, rows: ScoredRows) -> Segment:
    estimates = rows.estimates()
    is_far_off = False
    if rows.mean_output is not None and len(rows.weights) >= MIN_ROWS:
        is_far_off = compare_means(rows.predictions, rows.truth, rows.weights)[rows.mean_output].is_far_off
    return Segment(
        label=label,
        value=value,
        n_rows=len(rows.weights),
        weight=float(rows.weights.sum()),
        is_small=is_small(rows),
        metrics=values_of(estimates),
        intervals=rows.intervals(estimates),
        is_far_off=is_far_off,
    )


def is_small(rows: ScoredRows) -> bool:
    """Whether the rows are too few for their scores and intervals to be relied on."""
    if round(effective_sizes(rows.weights)[0], 6) < MIN_ROWS:
        return True
    observed = rows.truth.observed
    if rows.classes is not None:
        singled_out = np.bincount(rows.truth.classes).argmax() if rows.positive is None else rows.positive
        sizes = effective_sizes(rows.weights, (observed == singled_out).astype(np.int64), 2)
        return bool(sizes.min().round(6) < MIN_EVENTS)
    return int(np.count_nonzero(observed)) < MIN_EVENTS


def _comparable_metric(outputs: Outputs, has_log_link_or_offset: bool) -> str | None:
    """The errors of counts and of claim costs grow with their mean, so no metric of those compares segments fairly."""
    if outputs.classes:
        return "auc"
    if outputs.deviance_power == GAMMA_POWER:
        return "gamma_deviance"
    return None if outputs.deviance_power or has_log_link_or_offset else "rmse"


def _compared(segment: Segment, others: list[Segment], metric: str, are_amounts: bool) -> Segment:
    """With its difference from the weighted mean of the others' scores.

    The others' rows are not pooled, since their AUC would then gain from telling those segments apart. Segments share
    no rows, so the margins of their intervals add in squares (Zou and Donner, 2008).
    """
    weights = np.array([other.weight for other in others])
    shares = weights / weights.sum()
    values = np.array([other.metrics[metric] for other in others], dtype=np.float64)
    ends = np.array([other.intervals[metric] for other in others], dtype=np.float64)
    others_value = float(shares @ values)
    others_below, others_above = np.linalg.norm(shares[:, None] * (ends - values[:, None]), axis=0)

    value = segment.metrics[metric]
    interval = segment.intervals[metric]
    assert value is not None
    assert interval is not None
    difference = value - others_value
    below = float(np.hypot(value - interval[0], others_above))
    above = float(np.hypot(interval[1] - value, others_below))

    size_ratio = _size_ratio(segment, others) if are_amounts else 1.0
    widening = NormalDist().inv_cdf(1 - FALSE_ALARMS / (len(others) + 1)) / Z_95
    if metric == "auc":
        is_worse = -difference > max(widening * above, MATERIAL_AUC)
    else:
        rounding = 1e-6 * abs(segment.metrics["mean_target"] or 0) if metric == "rmse" else 1e-12
        expected = size_ratio * others_value
        noise = float(np.hypot(value - interval[0], size_ratio * others_above))
        is_worse = value - expected > max(widening * noise, MATERIAL_ERROR * expected, rounding)
    # Small segments understate their noise, so they neither stand out nor set the standard alone.
    is_reliable = not segment.is_small and not all(other.is_small for other in others)
    versus = MetricDifference(difference=difference, interval=(difference - below, difference + above))
    return segment.model_copy(
        update={"versus_others": {metric: versus}, "size_ratio": size_ratio, "is_worse": is_worse and is_reliable}
    )


def _size_ratio(segment: Segment, others: list[Segment]) -> float:
    """Larger amounts have larger errors under any model. Smaller ones need not have smaller, so it is at least 1."""
    means = [other.metrics["mean_target"] or 0 for other in others]
    others_mean = float(np.average(means, weights=[other.weight for other in others]))
    if others_mean <= 0:
        return 1.0
    return min(max((segment.metrics["mean_target"] or 0) / others_mean, 1.0), LARGEST)
