"""The search's kernels: the best further condition on each feature, for each of several slices.

A feature has at most 64 bins, so a condition is a word with a bit for each bin that it allows. One pass over a slice's
rows gives a histogram for every feature, and each condition is then judged from sums over bins. With weights `w`, and
scores `s` that have a mean of 0 and a variance of 1:

    quality = (sum of w s)² / (sum of w²)

That is the square of the slice's z-score. The more conditions of some shape there are, the higher the best of them gets
by chance, so each shape has a cost that is taken off its quality.
"""

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from explain.compiled import Bits, inlined, kernel
from explain.engines.trees.simd import NO_BITS, ONE, WORD, first_bits
from explain.values import Bools, Floats, Ints

Codes = NDArray[np.uint8]
Masks = NDArray[np.uint64]

# Missing values have the first bin, and values the next ones. No condition allows the last, which is for other levels.
MISSING_BIN = 0
OTHER_BIN = WORD - 1

# The best condition of each shape is kept.
AT_MOST, AT_LEAST, BETWEEN, ONLY_MISSING = range(4)
ONE_LEVEL, SEVERAL_LEVELS = range(2)
N_SHAPES = 4
BOUND_COST = 4.0
MISSING_COST = 2.0

# The last axis of a histogram.
SCORE, SQUARED_WEIGHT, COUNT = range(3)
# The last axis of the best conditions' merits.
NET_QUALITY, COST = range(2)


@kernel
def bin_numbers(values: Floats, edges: Floats) -> Codes:
    """Each value's bin, from 1. A bin ends at its edge, which it includes."""
    codes = np.empty(len(values), np.uint8)
    for row in range(len(values)):
        value = values[row]
        n_below = 0
        for edge in range(len(edges)):
            n_below += edges[edge] < value
        codes[row] = MISSING_BIN if np.isnan(value) else n_below + 1
    return codes


@kernel
def best_conditions(
    codes: Codes,
    n_bins: Ints,
    is_ordered: Bools,
    weighted_scores: Floats,
    squared_weights: Floats,
    slice_features: Ints,
    slice_masks: Masks,
    min_rows: int,
) -> tuple[Masks, Floats]:
    """The best conditions `[slice, feature, shape]`, and their merits, whose quality is -inf if there is none.

    `codes` are `[row, feature]`, and the slices are `[slice, condition]`. `n_bins` counts the bin of missing values.
    """
    n_rows, n_features = codes.shape
    n_slices, n_conditions = slice_features.shape
    masks = np.zeros((n_slices, n_features, N_SHAPES), np.uint64)
    merits = np.full((n_slices, n_features, N_SHAPES, 2), -np.inf)
    rows = np.empty(n_rows, np.uint32)
    histograms = np.empty((n_features, WORD, 3))
    for index in range(n_slices):
        for row in range(n_rows):
            rows[row] = row
        n_inside = n_rows
        for condition in range(n_conditions):
            n_inside = _keep(rows, n_inside, codes, slice_features[index, condition], slice_masks[index, condition])

        histograms[:] = 0
        for position in range(n_inside):
            kept = rows[position]
            score = weighted_scores[kept]
            squared_weight = squared_weights[kept]
            for feature in range(n_features):
                code = codes[kept, feature]
                histograms[feature, code, SCORE] += score
                histograms[feature, code, SQUARED_WEIGHT] += squared_weight
                histograms[feature, code, COUNT] += 1

        for feature in range(n_features):
            if (slice_features[index] == feature).any():
                continue
            bins = histograms[feature, : n_bins[feature]]
            if is_ordered[feature]:
                _best_ranges(bins, min_rows, masks[index, feature], merits[index, feature])
            else:
                order = np.argsort(-bins[:, SCORE] / (bins[:, SQUARED_WEIGHT] + 1e-300))
                _best_levels(bins, order, min_rows, masks[index, feature], merits[index, feature])
    return masks, merits


@inlined
def _keep(rows: NDArray[np.uint32], n_rows: int, codes: Codes, feature: int, mask: Bits) -> int:
    """Move the rows that meet a condition to the front, and count them."""
    n_kept = 0
    for position in range(n_rows):
        row = rows[position]
        rows[uint64(n_kept)] = row
        n_kept += ((mask >> uint64(codes[row, uint64(feature)])) & ONE) != NO_BITS
    return n_kept


@inlined
def _best_ranges(bins: Floats, min_rows: int, masks: Masks, merits: Floats) -> None:
    n_bins = len(bins)
    missing_score = bins[MISSING_BIN, SCORE]
    missing_weight = bins[MISSING_BIN, SQUARED_WEIGHT]
    n_missing = bins[MISSING_BIN, COUNT]
    if n_missing >= min_rows:
        _offer(masks, merits, ONLY_MISSING, ONE, missing_score, missing_weight, MISSING_COST)
    for first in range(1, n_bins):
        score = weight = count = 0.0
        for last in range(first, n_bins):
            score += bins[last, SCORE]
            weight += bins[last, SQUARED_WEIGHT]
            count += bins[last, COUNT]
            shape = AT_MOST if first == 1 else AT_LEAST if last == n_bins - 1 else BETWEEN
            cost = 2 * BOUND_COST if shape == BETWEEN else BOUND_COST
            mask = first_bits(last + 1) & ~first_bits(first)
            if count >= min_rows:
                _offer(masks, merits, shape, mask, score, weight, cost)
            if n_missing > 0 and count + n_missing >= min_rows:
                _offer(
                    masks,
                    merits,
                    shape,
                    mask | ONE,
                    score + missing_score,
                    weight + missing_weight,
                    cost + MISSING_COST,
                )


@inlined
def _best_levels(bins: Floats, order: Ints, min_rows: int, masks: Masks, merits: Floats) -> None:
    """The best set of levels is among those that begin `order`, in which the mean score descends."""
    n_levels = 0
    for level in range(len(bins)):
        n_levels += bins[level, COUNT] > 0
    mask = NO_BITS
    n_taken = 0
    score = weight = count = cost = 0.0
    for position in range(len(order)):
        level = order[position]
        if bins[level, COUNT] == 0:
            continue
        bit = ONE << uint64(level)
        if bins[level, COUNT] >= min_rows:
            _offer(masks, merits, ONE_LEVEL, bit, bins[level, SCORE], bins[level, SQUARED_WEIGHT], 2 * np.log(n_levels))
        # The cost is twice the logarithm of the number of sets of this size.
        cost += 2 * np.log((n_levels - n_taken) / (n_taken + 1))
        n_taken += 1
        mask |= bit
        score += bins[level, SCORE]
        weight += bins[level, SQUARED_WEIGHT]
        count += bins[level, COUNT]
        if n_taken > 1 and count >= min_rows:
            _offer(masks, merits, SEVERAL_LEVELS, mask, score, weight, cost)


@inlined
def _offer(masks: Masks, merits: Floats, shape: int, mask: Bits, score: float, weight: float, cost: float) -> None:
    """Keep a condition if its slice scores above the mean, and it is the best of its shape so far."""
    if score * score > (merits[shape, NET_QUALITY] + cost) * weight and score > 0:
        masks[shape] = mask
        merits[shape, NET_QUALITY] = score * score / weight - cost
        merits[shape, COST] = cost
