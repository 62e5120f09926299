"""Whatever the engine, results equal a plain loop over the model's own predictions."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble, linear_model, metrics, neighbors, preprocessing, svm, tree
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from explain import Explainer, PartialDependence, PermutationImportance
from explain.engines.linear import LinearEngine
from explain.engines.predict import PredictEngine
from explain.errors import PredictionFailed
from explain.methods.permutation_importance.shuffles import draw_donors
from tests.support import oracle
from tests.support.generated import FEATURES, encoded, fitted, mixed_table

ESTIMATORS = {
    "tree": ("trees", tree.DecisionTreeRegressor()),
    "forest": ("trees", ensemble.RandomForestRegressor(8)),
    "forest classifier": ("trees", ensemble.ExtraTreesClassifier(8)),
    "boosting": ("trees", ensemble.GradientBoostingClassifier(n_estimators=8)),
    "histogram boosting": ("trees", ensemble.HistGradientBoostingRegressor(max_iter=8, min_samples_leaf=3)),
    "ridge": ("linear", linear_model.Ridge()),
    "lasso": ("linear", linear_model.Lasso(0.3)),
    "poisson": ("linear", linear_model.PoissonRegressor()),
    "tweedie": ("linear", linear_model.TweedieRegressor(power=0)),
    "log target": ("linear", TransformedTargetRegressor(linear_model.Ridge(), func=np.log, inverse_func=np.exp)),
    "linear svr": ("linear", svm.SVR(kernel="linear")),
    "logistic": ("linear", linear_model.LogisticRegression()),
    "sgd": ("linear", linear_model.SGDClassifier("log_loss", alpha=0.1)),
    "ridge classifier": ("linear", linear_model.RidgeClassifier()),
    "discriminant": ("linear", LinearDiscriminantAnalysis()),
    "neighbours": ("neighbors", neighbors.KNeighborsRegressor(4)),
    "neighbours classifier": ("neighbors", neighbors.KNeighborsClassifier(5, weights="distance", p=1)),
    "mlp": ("predict", MLPRegressor(hidden_layer_sizes=(6, 4), max_iter=20)),
    "mlp classifier": ("predict", MLPClassifier((6,), activation="tanh", max_iter=20)),
    "bayes": ("predict", GaussianNB(var_smoothing=0.01)),
    "kernel": ("kernel", svm.SVR()),
    "polynomial kernel": ("predict", svm.SVR(kernel="poly")),
    "components": ("linear", make_pipeline(PCA(3), linear_model.Ridge())),
}
NUMBER_STEPS = [
    make_pipeline(SimpleImputer(), preprocessing.StandardScaler()),
    make_pipeline(SimpleImputer(strategy="median", add_indicator=True), preprocessing.MinMaxScaler()),
    make_pipeline(SimpleImputer(), preprocessing.SplineTransformer(n_knots=3)),
]
TEXT_STEPS = [
    preprocessing.OneHotEncoder(sparse_output=False),
    make_pipeline(
        SimpleImputer(strategy="most_frequent"), preprocessing.OneHotEncoder(drop="first", sparse_output=False)
    ),
    preprocessing.OrdinalEncoder(encoded_missing_value=-1),
]


def assert_curves_equal_the_loop(model, frame, engine, tolerance=1e-9):
    result = Explainer(model, frame).run(PartialDependence(grid_size=5, n_ice=len(frame)))
    assert result.models[0].engine == engine
    assert "engine-fallback" not in [note.code for note in result.notes]
    for effect in result.models[0].effects:
        expected = oracle.ice(model, frame, effect.feature, effect.grid)
        oracle.assert_close(oracle.stacked(effect.ice), expected, tolerance)
        oracle.assert_close(oracle.stacked(effect.average), expected.mean(axis=0), tolerance)


@pytest.mark.parametrize("name", ESTIMATORS)
@settings(max_examples=3)
@given(
    seed=st.integers(0, 1000),
    numbers=st.sampled_from(NUMBER_STEPS),
    text=st.sampled_from(TEXT_STEPS),
    labels=st.sampled_from(["passed", "grade"]),
    as_frames=st.booleans(),
)
def test_curves_equal_the_loop_on_generated_pipelines(name, seed, numbers, text, labels, as_frames):
    engine, estimator = ESTIMATORS[name]
    table = mixed_table(150, seed)
    model = clone(encoded(estimator, numbers=numbers, text=text))
    model.set_params(**{key: seed for key in model.get_params() if key.endswith("random_state")})
    model.set_output(transform="pandas" if as_frames else "default")
    with warnings.catch_warnings(action="ignore"):  # the small fits need not converge
        model.fit(table[FEATURES], table[labels] if is_classifier(estimator) else table["amount"] + 20)
    assert_curves_equal_the_loop(model, table[FEATURES].tail(30), engine)


@pytest.mark.parametrize("name", ["forest", "poisson", "neighbours", "components", "kernel", "polynomial kernel"])
def test_means_and_shuffles_equal_the_loop_when_rows_are_divided(name):
    table = mixed_table(1500).assign(amount=lambda frame: frame["amount"] + 20)
    frame = table[FEATURES]
    _, estimator = ESTIMATORS[name]
    model = encoded(clone(estimator)).fit(frame[:300], table["amount"][:300])
    explainer = Explainer(model, table, target="amount")
    for effect in explainer.run(PartialDependence(grid_size=4)).models[0].effects:
        expected = oracle.ice(model, frame, effect.feature, effect.grid).mean(axis=0)
        oracle.assert_close(oracle.stacked(effect.average), expected)
    donors = draw_donors(np.ones(1500), 3, seed=0)
    for row in explainer.run(PermutationImportance(loss="mae", n_repeats=3)).models[0].importances:
        shuffles = [model.predict(oracle.shuffled(frame, [row.feature], order)) for order in donors.T]
        oracle.assert_close(row.repeats, [metrics.mean_absolute_error(table["amount"], found) for found in shuffles])


@pytest.mark.parametrize("loss", ["one_minus_auc", "error_rate"])
@pytest.mark.parametrize("n_trees", [6, 10])
def test_forests_with_tied_scores_have_the_loops_auc_and_error_rate(loss, n_trees):
    table = mixed_table()
    model = fitted(ensemble.RandomForestClassifier(n_trees, random_state=0), "passed")

    def expected(frame):
        if loss == "error_rate":
            return 1 - metrics.accuracy_score(table["passed"], model.predict(frame))
        return 1 - metrics.roc_auc_score(table["passed"], model.predict_proba(frame)[:, 1])

    found = Explainer(model, table, target="passed").run(PermutationImportance(loss=loss, n_repeats=3)).models[0]
    assert found.engine == "trees"
    assert found.baseline_loss == pytest.approx(expected(table[FEATURES]), abs=1e-12)
    donors = draw_donors(np.ones(200), 3, seed=0)
    for row in found.importances:
        shuffles = [oracle.shuffled(table[FEATURES], [row.feature], order) for order in donors.T]
        assert row.repeats == pytest.approx([expected(frame) for frame in shuffles], abs=1e-12)


@pytest.mark.parametrize(
    ("estimator", "engine"),
    [(linear_model.Ridge(), "linear"), (svm.SVR(), "kernel"), (svm.SVR(kernel="poly"), "predict")],
)
def test_sparse_encodings_equal_the_loop(estimator, engine):
    table = mixed_table()
    model = make_pipeline(preprocessing.OneHotEncoder(), estimator).fit(table[["colour", "count"]], table["amount"])
    assert_curves_equal_the_loop(model, table[["colour", "count"]], engine)


@pytest.mark.parametrize("target", ["amount", "passed", "grade"])
def test_a_network_is_run_without_its_own_predict(target, monkeypatch):
    network = MLPRegressor if target == "amount" else MLPClassifier
    with warnings.catch_warnings(action="ignore"):
        model = fitted(network(hidden_layer_sizes=(600, 5), max_iter=5, random_state=0), target)
    monkeypatch.setattr(PredictEngine, "call_model", None)
    assert_curves_equal_the_loop(model, mixed_table()[FEATURES], "predict")


def test_a_function_gets_each_column_in_its_own_type():
    frame = pd.DataFrame(
        {
            "id": 2**60 + np.arange(8),
            "day": pd.date_range("2024-01-01", periods=8),
            "kind": pd.Categorical(list("abababab")),
            "word": list("xxyyzzxx"),
            "flag": [True, False] * 4,
        }
    )

    def model(rows):
        return rows["id"] % 4 + rows["day"].dt.day * rows["kind"].cat.codes + (rows["word"] == "y") * ~rows["flag"]

    result = Explainer(model, frame).run(PartialDependence(features=["day", "kind", "word", "flag"]))
    for effect in result.models[0].effects:
        oracle.assert_close(oracle.stacked(effect.ice), oracle.ice(model, frame, effect.feature, effect.grid))


def test_an_engine_that_disagrees_with_the_model_is_not_used(monkeypatch):
    contribution = LinearEngine.contribution
    monkeypatch.setattr(LinearEngine, "contribution", lambda *arguments: contribution(*arguments) * 1.000001)
    table = mixed_table()
    model = fitted(linear_model.Ridge(), "amount")
    result = Explainer(model, table).run(PartialDependence(features=["size"], n_ice=200))
    effect = result.models[0].effects[0]
    assert result.models[0].engine == "predict"
    assert "engine-fallback" in [note.code for note in result.notes]
    oracle.assert_close(oracle.stacked(effect.ice), oracle.ice(model, table[FEATURES], "size", effect.grid))


@pytest.mark.parametrize("estimator", [linear_model.Ridge(), ensemble.GradientBoostingRegressor(n_estimators=3)])
def test_no_engine_answers_for_a_missing_value_that_the_model_refuses(estimator):
    table = mixed_table()[["size", "gappy", "amount"]]
    complete = table.dropna()
    model = estimator.fit(complete[["size", "gappy"]], complete["amount"])
    with pytest.raises(PredictionFailed, match="'gappy'"):
        Explainer(model, table).run(PartialDependence())
    with pytest.raises(PredictionFailed, match="'size'"):
        Explainer(model, complete).run(PartialDependence(grid={"size": [1, None]}))

    # The rows with a missing value are never predicted if they also lack a target.
    unlabelled = table.assign(amount=table["amount"].mask(table["gappy"].isna()))
    assert Explainer(model, unlabelled, target="amount").run(PermutationImportance()).n_rows == len(complete)


@pytest.mark.parametrize(
    ("engine", "final"), [("linear", linear_model.Ridge()), ("trees", ensemble.ExtraTreesRegressor(3))]
)
def test_any_step_on_a_single_column_keeps_the_fast_engine(engine, final):
    table = mixed_table(60).dropna()
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(table.index, "D")
    frame = table[["size"]].assign(words=table["colour"] + " " + table["shape"], day=days)
    calendar = FunctionTransformer(lambda rows: np.c_[rows["day"].dt.month, rows["day"].dt.day])
    columns = make_column_transformer((TfidfVectorizer(), "words"), (calendar, ["day"]), remainder="passthrough")
    model = make_pipeline(columns, final).fit(frame, table["amount"])
    found = Explainer(model, frame).run(PartialDependence(grid_size=5, n_ice=60)).models[0]
    assert found.engine == engine
    for effect in found.effects:
        oracle.assert_close(oracle.stacked(effect.ice), oracle.ice(model, frame, effect.feature, effect.grid))
