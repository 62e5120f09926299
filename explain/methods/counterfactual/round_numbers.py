"""The numbers that a counterfactual may propose: those that a person could type, within a column's range."""

from math import ceil, floor, log10

import numpy as np

from explain.values import Floats

# The steps are so many powers of ten below the scale. Whole numbers are typed with more figures.
POWERS_BELOW_SCALE = 3
POWERS_BELOW_WHOLE_SCALE = 4
# Further than this many scales from the usual values, numbers get only a few figures. Outliers may lie very far out.
NEAR_SCALES = 2
FAR_FIGURES = 3
N_FAR_POINTS = 500
# float64 holds this many decimal figures.
MAX_FIGURES = 14


def round_numbers(distinct: Floats, usual: tuple[float, float], scale: float, most: int) -> Floats:
    """At most about `most` ascending numbers, for a column with these sorted values, which are mostly within `usual`.

    They have no more decimals than the column's own values.
    """
    low = max(distinct[0], usual[0] - NEAR_SCALES * scale)
    high = min(distinct[-1], usual[1] + NEAR_SCALES * scale)
    is_whole = bool((distinct % 1 == 0).all())
    power = floor(log10(scale)) - (POWERS_BELOW_WHOLE_SCALE if is_whole else POWERS_BELOW_SCALE)
    power = max(power, ceil(log10((high - low or scale) / most)), floor(log10(max(-low, high, scale))) - MAX_FIGURES)
    while power < 0 and _are_multiples(distinct, power + 1):
        power += 1

    near = _times_power(np.arange(floor(low / 10.0**power), ceil(high / 10.0**power) + 1), power)
    n_far = min(N_FAR_POINTS, most // 4)
    numbers = np.concatenate([_far(low, distinct[0], power, n_far), near, _far(high, distinct[-1], power, n_far)])
    # A float32 column holds 0.1 as a number a little off it.
    rounding = np.finfo(np.float32).eps * np.minimum(np.abs(numbers), 10.0**power * 1e4)
    is_within = (distinct[0] <= numbers + rounding) & (numbers - rounding <= distinct[-1])
    return np.unique(numbers[is_within] + 0.0)  # Adding 0 turns -0 into 0.


def _are_multiples(numbers: Floats, power: int) -> bool:
    counts = numbers / 10.0**power
    tolerance = np.minimum(np.finfo(np.float32).eps * np.abs(counts), 1e-3) if power < 0 else 0
    return bool((np.abs(counts - np.rint(counts)) <= tolerance).all())


def _times_power(counts: Floats, power: int) -> Floats:
    """Dividing by 10 gives the float that is written 0.3, and multiplying by 0.1 does not."""
    return counts * 10.0**power if power >= 0 else counts / 10.0**-power


def _far(start: float, end: float, power: int, count: int) -> Floats:
    """Ever more widely spaced numbers, from `start` to `end`."""
    if abs(end - start) <= 10.0**power:
        return np.empty(0)
    distances = np.geomspace(10.0**power, abs(end - start), count)
    powers = np.maximum(np.floor(np.log10(distances)).astype(np.int64) - FAR_FIGURES + 1, power)
    inwards = np.floor if end > start else np.ceil
    numbers = start + np.sign(end - start) * distances
    return np.concatenate([_times_power(inwards(numbers[powers == each] / 10.0**each), each) for each in set(powers)])
