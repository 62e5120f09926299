"""How often intervals cover, and how often noise alone looks like a change."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from explain import Compare, Explainer
from explain.core.sampling import Sample
from explain.methods.compare.psi import BinnedColumn
from explain.methods.compare.shift import mean_shift
from explain.methods.compare.sides import Side

pytestmark = pytest.mark.slow
N_RUNS = 2000


def side(is_reference, weights):
    return Side(0, is_reference, Sample(np.arange(len(weights)), weights))


@pytest.mark.parametrize("is_paired", [False, True])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_interval_of_the_shift_covers_skewed_amounts(is_paired, is_weighted):
    random = np.random.default_rng(0)
    truth = 0.5 * np.exp(0.5)
    n_covered = 0
    for _ in range(N_RUNS):
        before, other = random.lognormal(size=(2, 500))
        after = before * random.normal(1.5, 0.5, 500) if is_paired else 1.5 * other
        weights = random.uniform(0.05, 1, (2, 500)) if is_weighted else np.ones((2, 500))
        lower, upper = mean_shift(before, after, [side(not is_paired, weights[0]), side(False, weights[1])]).interval(1)
        n_covered += lower <= truth <= upper
    assert 0.93 <= n_covered / N_RUNS <= 0.97


@pytest.mark.parametrize("sizes", [(2000, 25), (300, 300)])
def test_weights_that_follow_the_feature_raise_no_false_alarms(sizes):
    random = np.random.default_rng(0)
    p_values = []
    for _ in range(N_RUNS // 2):
        values = random.normal(size=sum(sizes))
        shares = tuple(weights / weights.sum() for weights in np.split(np.exp(values), sizes[:1]))
        p_values.append(BinnedColumn.of(pd.Series(values), shares, is_ordered=True, n_bins=10).p_value)
    assert np.mean(np.array(p_values) < 0.01) <= 0.02


def test_the_noise_of_the_driver_change_is_neither_too_low_nor_much_too_high():
    random = np.random.default_rng(0)

    def table():
        return pd.DataFrame(random.lognormal(0, 0.5, (400, 5))).add_prefix("x")

    training = table()
    model = LinearRegression().fit(training, training @ np.arange(1, 6))
    results = [Explainer(model, table(), reference=table(), n_workers=1).run(Compare()) for _ in range(100)]
    changes, noises = np.array([(result.driver_change, result.driver_change_noise) for result in results]).T
    assert np.mean(changes > noises) <= 0.08
    assert np.median(noises) < 1.5 * np.quantile(changes, 0.95)
