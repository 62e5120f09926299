from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from explain.methods.weak_spots import histograms
from explain.methods.weak_spots.columns import make_bins
from explain.methods.weak_spots.warm import warm_up
from tests.support.slices import features, regression


def test_the_kernel_finds_the_best_range_and_levels_that_a_plain_loop_does():
    random = np.random.default_rng(0)
    codes = random.integers(1, 7, (500, 3)).astype(np.uint8)
    weights = random.uniform(1, 2, 500)
    scores = random.normal(size=500) + np.isin(codes[:, 1], [3, 4]) + np.isin(codes[:, 2], [2, 5]) - 2 / 3
    parent = np.array([[0]]), np.array([[0b1110]], np.uint64)
    arguments = codes, np.full(3, 7), np.array([True, True, False]), weights * scores, weights**2
    masks, merits = histograms.best_conditions(*arguments, *parent, 20)

    def quality(feature, allowed):
        inside = (codes[:, 0] <= 3) & np.isin(codes[:, feature], allowed)
        return max(weights[inside] @ scores[inside], 0) ** 2 / (weights[inside] @ weights[inside])

    ranges = [range(first, last + 1) for first in range(2, 6) for last in range(first, 6)]
    sets = list(combinations(range(1, 7), 2))
    for feature, shape, options in [(1, histograms.BETWEEN, ranges), (2, histograms.SEVERAL_LEVELS, sets)]:
        best = max(options, key=lambda allowed: quality(feature, allowed))
        assert masks[0, feature, shape] == sum(1 << code for code in best)
        assert merits[0, feature, shape].sum() == pytest.approx(quality(feature, best))


def test_a_rule_holds_for_just_the_rows_of_its_bins():
    values = np.random.default_rng(0).normal(size=1000).round(1)
    values[:30] = [np.nan, np.inf, -np.inf] * 10
    [bins] = make_bins("x", pd.Series(values), "number", np.arange(1000), 1000)
    for mask in [0b1, 0b110, 0b111001, (1 << len(bins.labels) + 1) - 16]:
        assert bins.rule(mask).holds(slice(None)).tolist() == [bool(mask >> int(code) & 1) for code in bins.codes]


def test_a_request_compiles_nothing_after_the_warm_up():
    warm_up()
    random = np.random.default_rng(0)
    table = features(1000, random)
    assert regression(table, random.normal(size=1000) + 3 * (table["x1"] > 0.7)).spots()
    assert len(histograms.best_conditions.signatures) == len(histograms.bin_numbers.signatures) == 1
