"""Moving a slice's thresholds from the edges of bins to where they fit best, and then to round values near there."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil, floor, log10

import numpy as np

from explain import times
from explain.methods.weak_spots.columns import Column, Rule, Slice, members
from explain.values import Bools, Floats
from explain.whitebox.features import DAY, MICROSECOND, SECOND

# A round threshold may lose this much quality, in units of the scores' variance in the slice. Chance moves it as much.
QUALITY_TOLERANCE = 4
# It may always lose this share.
SHARE_TOLERANCE = 0.01
N_DIGITS = 15


def refined(rules: Slice, scores: Floats, weights: Floats, min_rows: int) -> Slice:
    """`scores` and `weights` are those of the search rows. The scores have a mean of 0."""
    rows = slice(0, len(scores))
    result = list(rules)
    for index, rule in enumerate(rules):
        if rule.bounds is None:
            continue
        meets_others = members(result[:index] + result[index + 1 :], rows, len(scores))
        kept = np.flatnonzero(meets_others)
        values = rule.column.values[kept]
        low, high = rule.bounds
        if low > -np.inf:
            low = _lower_bound(rule, values, high, scores[kept], weights[kept], min_rows)
        if high < np.inf:
            high = 0.0 - _lower_bound(rule, -values, -low, scores[kept], weights[kept], min_rows)
        result[index] = replace(rule, bounds=(low, high))
    return tuple(result)


def _lower_bound(rule: Rule, values: Floats, high: float, scores: Floats, weights: Floats, min_rows: int) -> float:
    """The roundest of the thresholds that are about as good as the best. Negated values give an upper bound."""
    missing = np.flatnonzero(np.isnan(values) & rule.missing)
    present = np.flatnonzero(values <= high)
    present = present[np.argsort(-values[present])]
    # Each slice is some first rows of this order.
    order = np.concatenate([missing, present])
    descending = values[present]
    sums = np.cumsum(weights[order] * scores[order])[len(missing) :]
    squared_weights = np.cumsum(np.square(weights[order]))[len(missing) :]
    qualities = sums * np.abs(sums) / squared_weights

    is_allowed: Bools = np.append(descending[1:] < descending[:-1], True) & np.isfinite(descending)
    is_allowed[: max(min_rows - len(missing) - 1, 0)] = False
    if not is_allowed.any():
        return -np.inf
    qualities[~is_allowed] = -np.inf
    best = int(qualities.argmax())
    variance = float(np.var(scores[order[: len(missing) + best + 1]]))
    least = qualities[best] - max(QUALITY_TOLERANCE * variance, SHARE_TOLERANCE * abs(qualities[best]))

    ascending = descending[::-1].copy()
    for thresholds in _round_values(rule.column, float(descending[best])):
        n_inside = len(ascending) - np.searchsorted(ascending, thresholds)
        at_thresholds = np.where(n_inside > 0, qualities[n_inside - 1], -np.inf)
        if at_thresholds.max() >= least:
            # Of two that hold the same rows, the tighter says more.
            return thresholds[int(at_thresholds[1] >= at_thresholds[0])] + 0.0
    return float(descending[best])


def _round_values(column: Column, value: float) -> Iterator[tuple[float, float]]:
    """Pairs of round values on either side of this one, the roundest first."""
    if column.type == "period":
        return
    if column.type in ("date", "duration"):
        of_durations = [length / MICROSECOND for length in times.UNITS.values() if length >= MICROSECOND]
        for unit in (DAY, 3600 * SECOND, SECOND) if column.type == "date" else of_durations:
            yield floor(value / unit) * unit, ceil(value / unit) * unit
        return
    if not 1e-290 < abs(value) < 1e290:
        return
    first = floor(log10(abs(value)))
    last = max(first - N_DIGITS, 0) if column.type == "integer" else first - N_DIGITS
    steps = [(digit, exponent) for exponent in range(first, last - 1, -1) for digit in (5, 1)]
    for digit, exponent in steps:
        multiple = value / (digit * 10.0**exponent)
        # Read from text, 3e-1 is the float that prints as 0.3, which 3 * 0.1 is not.
        yield float(f"{floor(multiple) * digit}e{exponent}"), float(f"{ceil(multiple) * digit}e{exponent}")
