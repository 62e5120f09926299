"""How often each kind of interval holds the population's value."""

from collections import defaultdict

import numpy as np
import pytest
from scipy import stats

from explain.methods.performance.scored_rows import ScoredRows
from explain.stats.estimates import difference_interval
from explain.stats.intervals import effective_sizes, mean_intervals, proportion_intervals
from explain.stats.metrics import values_of
from explain.stats.outputs import Outputs
from explain.stats.truth import Truth

N_RUNS = 800
# 93 to 97%, and the noise of so many runs.
LEAST, MOST = 0.92, 0.98


def sigmoid(margins):
    return 1 / (1 + np.exp(-margins))


def two_classes(random, n_rows):
    x, noise = random.normal(size=(2, n_rows))
    truth = Truth(1.0 * (random.random(n_rows) < sigmoid(1.2 * x - 2)), Outputs("probability", ["0", "1"]))
    weights = random.uniform(0.1, 1, n_rows)
    chances = [sigmoid(1.2 * x - 2), sigmoid(x + 0.7 * noise - 2)]
    return [ScoredRows(np.c_[1 - p, p], 1 * (p > 0.25), truth, weights, 1, 1) for p in chances]


def counts(random, n_rows):
    x, noise = random.normal(size=(2, n_rows))
    exposures = random.uniform(0.1, 1, n_rows)
    rates = 0.4 * np.exp(x / 2)
    truth = Truth(random.poisson(rates * exposures) / exposures, Outputs("response", deviance_power=1))
    return [ScoredRows(p[:, None], None, truth, exposures, None, 0) for p in (rates, rates * np.exp(noise / 4))]


def ordered_classes(random, n_rows):
    def chances(x):
        return np.diff(sigmoid(np.array([-1, 0.5, 2]) - 1.5 * x[:, None]), prepend=0, append=1)

    x, noise = random.normal(size=(2, n_rows))
    classes = (random.random((n_rows, 1)) > chances(x).cumsum(axis=1)[:, :-1]).sum(axis=1)
    truth = Truth(1.0 * classes, Outputs("probability", list("abcd"), list("abcd")))
    return [ScoredRows(p, p.argmax(axis=1), truth, np.ones(n_rows), None, 3) for p in map(chances, (x, x + noise / 2))]


@pytest.mark.slow
@pytest.mark.parametrize("draw", [two_classes, counts, ordered_classes])
def test_every_metric_and_paired_difference_is_covered(draw):
    random = np.random.default_rng(0)
    first_truth, second_truth = (values_of(rows.estimates()) for rows in draw(random, 500_000))
    hits = defaultdict(list)
    for _ in range(N_RUNS):
        first, second = (rows.estimates() for rows in draw(random, 600))
        for name, estimate in first.items():
            lower, upper = estimate.interval()
            hits[name].append(lower <= first_truth[name] <= upper)
            if name != "mean_target":
                lower, upper = difference_interval(second[name], estimate)
                hits[f"difference in {name}"].append(lower <= second_truth[name] - first_truth[name] <= upper)
    coverage = {name: np.mean(held) for name, held in hits.items()}
    assert {name: share for name, share in coverage.items() if not LEAST <= share <= MOST} == {}


def test_groups_means_are_covered_for_skewed_values():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(4000), 40)
    found = mean_intervals(random.exponential(size=len(groups)), random.uniform(0.1, 1, len(groups)), groups, 4000)
    assert 0.93 < np.mean((found.lower <= 1) & (found.upper >= 1)) < 0.97


def test_equal_weights_give_wilsons_interval_and_an_empty_group_none():
    groups = np.repeat([0, 2], [20, 50])
    is_true = np.r_[np.arange(20) < 3, np.zeros(50, dtype=bool)]
    weights = np.full(70, 0.3)
    found = proportion_intervals(is_true, weights, groups, 3)
    assert found.interval(0) == pytest.approx(tuple(stats.binomtest(3, 20).proportion_ci(method="wilson")))
    assert found.interval(2) == pytest.approx(tuple(stats.binomtest(0, 50).proportion_ci(method="wilson")))
    assert found.interval(1) is None
    assert effective_sizes(weights, groups, 3) == pytest.approx([20, 0, 50])


def test_values_without_skew_or_long_tails_get_students_interval():
    values = np.arange(6.0)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_intervals(values, np.ones(6)).interval() == pytest.approx(tuple(expected), rel=1e-3)
