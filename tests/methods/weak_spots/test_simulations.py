import numpy as np
import pytest

from tests.support.slices import features, meets, regression

pytestmark = pytest.mark.slow

ERRORS = [
    lambda random, n_rows: random.normal(size=n_rows),
    lambda random, n_rows: random.lognormal(0, 1.5, n_rows) - np.exp(1.125),
    lambda random, n_rows: random.standard_t(2, n_rows),
]


def test_noise_seldom_gives_a_weak_spot():
    n_false = 0
    for seed in range(240):
        random = np.random.default_rng(seed)
        weights = random.lognormal(0, 1.5, 1000) if seed % 2 else None
        [model] = regression(features(1000, random), ERRORS[seed % 3](random, 1000), weights).run().models
        n_false += bool(model.spots or model.biased_slices)
    assert n_false <= 0.05 * 240


def test_intervals_cover_the_true_loss_of_the_slices_that_are_listed():
    population = features(100_000, np.random.default_rng(0), n_numbers=2)
    is_covered = []
    for seed in range(400):
        random = np.random.default_rng([seed, 1])
        table = features(1000, random, n_numbers=2)
        errors = (random.gamma(4, size=1000) - 4) / 2 * np.where(table["x1"] >= 0.7, 2, 1)
        for spot in regression(table, errors).spots():
            true_loss = np.where(population["x1"] >= 0.7, 4, 1)[meets(population, spot.conditions)].mean() ** 0.5
            is_covered.append(spot.interval[0] <= true_loss <= spot.interval[1])
    assert len(is_covered) > 300
    assert 0.925 <= np.mean(is_covered) <= 0.975
