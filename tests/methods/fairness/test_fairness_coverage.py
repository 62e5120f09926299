"""How often the intervals cover the truth, in simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats.contingency import relative_risk

from explain import Explainer, Fairness
from explain.methods.fairness.disparities import differences_from, ratios_to
from explain.plotting.headlines import Concern
from explain.plotting.view import view_of
from explain.stats.intervals import Estimates, mean_intervals, proportion_intervals, wilson_intervals

N_RUNS = 3000
# Each has the sizes of the base and the group, their true values, and how to draw outcomes with those means.
OUTCOMES = {
    "common": ((400, 100), (0.5, 0.35), lambda random, means: random.random(len(means)) < means),
    "small group": ((400, 25), (0.3, 0.2), lambda random, means: random.random(len(means)) < means),
    "rare": ((1500, 500), (0.02, 0.01), lambda random, means: random.random(len(means)) < means),
    "normal": ((200, 30), (10, 8), lambda random, means: random.normal(means, 3)),
    "skewed": ((600, 150), (10, 8), lambda random, means: means * random.lognormal(-0.5, 1, len(means))),
    "counts": ((1200, 400), (0.1, 0.15), lambda random, means: random.poisson(means).astype(float)),
}


def test_the_intervals_agree_with_published_and_large_sample_ones():
    """Newcombe (1998), Statistics in Medicine 17, gives 0.0524 to 0.3339 for 56/70 - 48/80."""
    sizes = np.array([80, 70])
    assert differences_from(wilson_intervals(np.array([48, 56]) / sizes, sizes), 0).interval(1) == pytest.approx(
        (0.0524, 0.3339), abs=1e-4
    )
    ratios = ratios_to(wilson_intervals(np.array([48, 56]) / sizes, 100 * sizes), 0)
    assert ratios.interval(1) == pytest.approx(relative_risk(5600, 7000, 4800, 8000).confidence_interval(), abs=1e-3)


def test_a_ratio_to_what_may_be_zero_has_no_interval():
    ratios = ratios_to(Estimates(np.array([1.0, 2.0]), np.array([-1.0, 1.0]), np.array([3.0, 3.0])), 0)
    assert ratios.value(1) == 2
    assert ratios.interval(1) is None


@pytest.mark.slow
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("name", OUTCOMES)
def test_ratios_and_differences_cover(name, is_weighted):
    sizes, truth, draw = OUTCOMES[name]
    random = np.random.default_rng(0)
    groups = np.repeat([0, 1], sizes)
    covered = np.zeros(2)
    for _ in range(N_RUNS):
        outcomes = draw(random, np.take(truth, groups))
        weights = random.lognormal(0, 0.7, len(groups)) if is_weighted else np.ones(len(groups))
        estimates = (proportion_intervals if outcomes.dtype == bool else mean_intervals)(outcomes, weights, groups, 2)
        ratio = ratios_to(estimates, 0).interval(1) or (0, np.inf)
        difference = differences_from(estimates, 0).interval(1)
        covered += ratio[0] <= truth[1] / truth[0] <= ratio[1], difference[0] <= truth[1] - truth[0] <= difference[1]
    print(name, is_weighted, covered / N_RUNS)
    assert covered / N_RUNS == pytest.approx(0.95, abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(("n_rows", "n_pairs"), [(3000, 128), (3000, 1000), (60, 400)])
def test_standard_errors_of_contributions_cover(n_rows, n_pairs):
    """In a product of two features, one's Shapley value is its change times the mean of the other's two values."""
    random = np.random.default_rng(0)
    is_few = np.arange(n_rows) < n_rows // 3
    table = pd.DataFrame(random.normal(size=(n_rows, 4)) + 0.5 * is_few[:, None], columns=list("abcd"))
    table = table.assign(
        a=np.exp(table["a"]), c=table["c"] > 1.5, group=is_few, weight=random.lognormal(0, 0.7, n_rows)
    )
    table["c"] = table["c"].astype(float)
    explainer = Explainer(lambda rows: rows.a * rows.b + 3 * rows.c * rows.d, table, weights="weight", n_workers=1)

    few, most = table[is_few], table[~is_few]
    shares = np.outer(few.weight / few.weight.sum(), most.weight / most.weight.sum())
    truth = {}
    for own, other, factor in [("a", "b", 1), ("b", "a", 1), ("c", "d", 3), ("d", "c", 3)]:
        changes = np.subtract.outer(few[own].to_numpy(), most[own].to_numpy())
        partners = np.add.outer(few[other].to_numpy(), most[other].to_numpy()) / 2
        truth[own] = factor * np.sum(shares * changes * partners)

    covered = []
    for seed in range(400):
        _, group = explainer.run(Fairness(by="group", n_pairs=n_pairs, seed=seed)).models[0].groups
        covered += [
            abs(group.contributions[name] - truth[name]) <= 1.96 * group.standard_errors[name] for name in truth
        ]
    print(n_rows, n_pairs, np.mean(covered))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


@pytest.mark.slow
def test_groups_that_mean_nothing_seldom_raise_a_concern():
    from sklearn.linear_model import LogisticRegression

    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(800, 2)), columns=["a", "b"])
    y = (X["a"] + random.normal(size=800) > 1).astype(int)
    labels = {f"group {run}": random.choice(5, 800, p=[0.5, 0.3, 0.12, 0.06, 0.02]) for run in range(300)}
    explainer = Explainer(LogisticRegression().fit(X, y), X.join(pd.DataFrame(labels)), target=y, n_workers=1)
    concerns = [view_of(explainer.run(Fairness(by=column))).headlines()[0].concern for column in labels]
    print(concerns.count(Concern.NOTABLE))
    assert concerns.count(Concern.NOTABLE) <= 0.05 * len(labels)
    assert Concern.REASSURING not in concerns
