"""Each group's difference from one group, and its ratio to it, with 95% intervals.

The groups have no row in common, so the intervals follow from the groups' own, by the method of variance estimates
recovery (MOVER). With estimates a and b, whose intervals are (a_low, a_high) and (b_low, b_high):

    lower end of a - b = a - b - sqrt((a - a_low)² + (b_high - b)²)

The ends for a / b are the values of r at which such an interval for a - r b just reaches 0. So the skew of each
group's interval carries over, which matters for rare outcomes. For Wilson's intervals this is Newcombe's method.
"""

import numpy as np

from explain.stats.intervals import Estimates


def differences_from(estimates: Estimates, base: int) -> Estimates:
    """The base's own difference is 0, with no interval."""
    below = estimates.values - estimates.lower
    above = estimates.upper - estimates.values
    differences = estimates.values - estimates.values[base]
    lower = differences - np.hypot(below, above[base])
    upper = differences + np.hypot(above, below[base])
    lower[base] = upper[base] = np.nan
    return Estimates(differences, lower, upper)


def ratios_to(estimates: Estimates, base: int) -> Estimates:
    """Only a value of at least 0 has a ratio, and only to a positive one. The base's own is 1, with no interval."""
    unit = estimates.values[base] if estimates.values[base] > 0 else np.nan
    ratios = np.where(estimates.values >= 0, estimates.values / unit, np.nan)
    below = (estimates.values - estimates.lower) / unit
    above = (estimates.upper - estimates.values) / unit
    # The roots of (ratio - r)² = own² + r² theirs², where `own` and `theirs` are the distances to an interval's end.
    with np.errstate(invalid="ignore", divide="ignore"):
        root = np.sqrt(np.maximum(below**2 + above[base] ** 2 * (ratios**2 - below**2), 0))
        lower = np.where(below >= ratios, 0, (ratios**2 - below**2) / (ratios + root))
        root = np.sqrt(above**2 + below[base] ** 2 * (ratios**2 - above**2))
        # If the base may be 0, the ratio has no upper bound.
        upper = (ratios + root) / (1 - below[base] ** 2 if below[base] < 1 else np.nan)
    lower[base] = upper[base] = np.nan
    return Estimates(ratios, np.minimum(lower, ratios), np.maximum(upper, ratios))
