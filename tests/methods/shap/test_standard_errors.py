"""Standard errors against the values that the whole table gives, and what is said of estimates."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import t
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

from explain import Explainer, Shap
from explain.core.sampling import Sample
from explain.methods.shap.background import draw_background
from explain.plotting.selection import ChartSelection
from explain.plotting.view import view_of
from tests.support import oracle

RANDOM = np.random.default_rng(0)
# Sorted, so that groups of neighbouring or evenly spaced rows would misjudge the spread.
WIDE = pd.DataFrame(RANDOM.normal(size=(150, 9))).add_prefix("x").sort_values("x0", ignore_index=True)
X = WIDE.iloc[:, :3]
SCORE = X["x0"] + X["x1"] * X["x2"] + RANDOM.normal(size=150)
WEIGHTS = RANDOM.lognormal(size=150)
ROWS = [0, 40, 75, 149]


def tangled(frame):
    x = frame.to_numpy()
    return np.tanh(x.sum(axis=1)) + x[:, 0] * x[:, 1] * x[:, 2]


MODELS = {
    "trees": (HistGradientBoostingClassifier(max_iter=8).fit(X, SCORE > 0), X),
    "trees of three classes": (RandomForestClassifier(4, random_state=0).fit(X, np.digitize(SCORE, [-1, 1])), X),
    "linear": (LogisticRegression().fit(X, SCORE > 0), X),
    "coalitions": (tangled, X),
    "permutations": (tangled, WIDE),
}


def captions(result):
    return " ".join(figure.caption for figure in view_of(result).figures(ChartSelection()))


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("kind", MODELS)
def test_intervals_cover_the_whole_tables_values_95_times_in_100(kind, weights):
    explainer = Explainer(*MODELS[kind], weights=weights, n_workers=1)
    whole = explainer.run(Shap(rows=ROWS, n_background=None, n_permutations=10**6)).models[0]
    assert whole.exact
    is_covered = []
    for seed in range(80):
        # Half of the rows, so that intervals without the finite-population correction would cover 99%.
        entry = explainer.run(Shap(rows=ROWS, n_background=75, n_permutations=600, seed=seed)).models[0]
        assert not entry.exact
        misses = np.abs(oracle.stacked(entry.values) - oracle.stacked(whole.values))
        is_covered.append(misses <= 1.96 * oracle.stacked(entry.standard_errors))
    assert 0.92 < np.mean(is_covered) < 0.98


@pytest.mark.parametrize("kind", ["trees", "linear"])
def test_intervals_of_importances_cover_the_drawing_of_cases_too(kind):
    explainer = Explainer(*MODELS[kind], n_workers=1)

    def importances(**options):
        rows = sorted(explainer.run(Shap(**options)).models[0].importances, key=lambda row: row.feature)
        return np.array([[row.mean_absolute["True"], row.standard_error["True"]] for row in rows]).T

    whole, no_errors = importances(n_rows=None, n_background=None)
    assert not no_errors.any()
    estimates = [importances(n_rows=75, n_background=75, seed=seed) for seed in range(80)]
    assert 0.9 < np.mean([np.abs(values - whole) <= 1.96 * errors for values, errors in estimates]) < 0.99


def test_a_linear_models_error_is_that_of_a_mean_drawn_without_replacement():
    model = LinearRegression().fit(X, SCORE)
    drawn = X.iloc[draw_background(Sample(np.arange(150), np.ones(150)), 100, seed=0).rows]
    expected = np.abs(model.coef_) * drawn.sem() * np.sqrt(1 - 100 / 150) * t.ppf(0.975, 99) / 1.959964
    found = Explainer(model, X).run(Shap(rows=ROWS, n_background=100)).models[0].standard_errors["prediction"]
    np.testing.assert_allclose(found, np.tile(expected, (len(ROWS), 1)), rtol=1e-6)


@pytest.mark.parametrize("n_background", [1, 7, 16, 140])
def test_trees_give_the_same_values_by_group_as_their_predictions_do(n_background):
    forest, _ = MODELS["trees of three classes"]
    models = [forest, lambda rows: forest.predict_proba(rows)[:, 1]]
    trees, plain = Explainer(models, X).run(Shap(rows=ROWS, n_background=n_background)).models
    oracle.assert_close(trees.values["1"], plain.values["prediction"])
    assert np.any(trees.standard_errors["1"])
    if n_background <= 16:  # Each row is then its own group in both.
        oracle.assert_close(trees.standard_errors["1"], plain.standard_errors["prediction"])


def test_a_finding_ranks_only_features_whose_intervals_are_apart():
    explainer = Explainer(lambda rows: rows @ [5, 1.02, 1], X)
    record = [dict.fromkeys(X.columns, 3)]
    [sampled] = explainer.run(Shap(records=record, n_background=30)).findings()
    assert re.search(r"most by x0 = 3 \(\S+ ± \S+\), and next by x[12] .* or x[12] .* too close to rank\.$", sampled)
    [exact] = explainer.run(Shap(records=record, n_background=None)).findings()
    assert re.search(r"most by x0 = 3 \(\S+\), x[12] = 3 \(\S+\) and x[12] = 3 \(\S+\)\.$", exact)
    [summary] = Explainer(lambda rows: rows @ (1 / X.std()), X).run(Shap(n_rows=30)).findings()
    assert "too close to rank" in summary
    assert "next by" not in summary


def test_whiskers_are_promised_only_where_they_are_drawn():
    explainer = Explainer(*MODELS["linear"])
    for rows in ([0], list(range(10))):
        for n_background in (100, None):
            result = explainer.run(Shap(rows=rows, n_background=n_background))
            is_drawn = '"high": ' in json.dumps(result.chart().spec)
            assert ("Whiskers" in captions(result)) == is_drawn == (n_background is not None)


def test_a_waterfall_gives_the_probability_beside_the_log_odds_and_the_prediction_beside_a_logarithm():
    logistic, _ = MODELS["linear"]
    result = Explainer(logistic, X).run(Shap(rows=[60], n_background=None))
    log_odds = logistic.decision_function(X)
    drawn = json.dumps(result.chart().spec)
    assert f"(a probability of {expit(log_odds[60]):.0%})" in result.findings()[0]
    assert f" ({expit(log_odds[60]):.0%})" in drawn
    assert f" ({expit(log_odds.mean()):.0%})" in drawn

    poisson = PoissonRegressor().fit(X, np.exp(SCORE - 7))
    result = Explainer(poisson, X).run(Shap(rows=[60]))
    frequency = poisson.predict(X)[60]
    for text in (result.findings()[0], json.dumps(result.chart().spec)):
        assert f"{frequency:#.3g})" in text


def test_the_beeswarms_caption_counts_each_models_features():
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(30, 15))).add_prefix("x")
    models = {
        "wide": LinearRegression().fit(table, table.sum(axis=1)),
        "narrow": LinearRegression().fit(table[["x0", "x1"]], table["x0"]),
    }
    said = captions(Explainer(models, table).run(Shap()))
    assert "Shown: 12 of 15 features in wide." in said
    assert "Grey" not in said
