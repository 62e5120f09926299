"""Ensembles of every kind equal a plain loop over their own predictions, on the engines of their members."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from lightgbm import LGBMClassifier
from sklearn import ensemble, linear_model, metrics, svm, tree
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from explain import Explainer, PartialDependence, PermutationImportance, Shap
from explain.engines.ensemble import median, members
from explain.errors import PredictionFailed
from explain.methods.permutation_importance.shuffles import draw_donors
from tests.support import oracle
from tests.support.zoo import MIXED, NUMBERS, estimator_outputs, houses, prepared, scaled, seeded

RELEASE = tuple(map(int, sklearn.__version__.split(".")[:2]))
FOREST = ensemble.RandomForestClassifier(4)
BOOSTING = ensemble.GradientBoostingClassifier(n_estimators=4)
XGBOOST = XGBClassifier(n_estimators=20, max_depth=3, n_jobs=1)
LOGISTIC = linear_model.LogisticRegression()
RIDGE = linear_model.Ridge()
TREE = tree.DecisionTreeRegressor(max_depth=4)
LOG_TARGET = TransformedTargetRegressor(RIDGE, func=np.log, inverse_func=np.exp)


def named(*estimators):
    return [(f"member{index}", estimator) for index, estimator in enumerate(estimators)]


def calibrated(estimator, method="sigmoid", **options):
    return CalibratedClassifierCV(estimator, method=method, cv=2, **options)


def soft(*estimators, **options):
    return ensemble.VotingClassifier(named(*estimators), voting="soft", **options)


def hard(*estimators, **options):
    return ensemble.VotingClassifier(named(*estimators), **options)


def stacked(*estimators, **options):
    kind = ensemble.StackingClassifier if is_classifier(estimators[0]) else ensemble.StackingRegressor
    return kind(named(*estimators), cv=2, **options)


CLASSIFIERS = {
    "sigmoid": calibrated(BOOSTING),
    "sigmoid of one model": calibrated(scaled(svm.LinearSVC()), ensemble=False),
    "sigmoid of AdaBoost": calibrated(ensemble.AdaBoostClassifier(n_estimators=4)),
    "sigmoid of a stack": calibrated(stacked(FOREST, LOGISTIC, final_estimator=LOGISTIC), ensemble=False),
    "isotonic": calibrated(FOREST, "isotonic"),
    "isotonic of xgboost": calibrated(XGBOOST, "isotonic"),
    "isotonic of lightgbm": calibrated(LGBMClassifier(n_estimators=4, verbose=-1, n_jobs=1), "isotonic"),
    "soft vote": soft(FOREST, "drop", scaled(LOGISTIC), GaussianNB(), weights=[0.3, 5, 1, 2]),
    "soft vote of ensembles": soft(calibrated(FOREST, "isotonic"), make_pipeline(PCA(2), LOGISTIC)),
    "hard vote": hard(FOREST, LOGISTIC, svm.SVC(), KNeighborsClassifier(4)),
    "weighted hard vote of ensembles": hard(soft(FOREST, LOGISTIC), hard(FOREST, BOOSTING), weights=[0.1, 0.2]),
    "stack": stacked(FOREST, svm.LinearSVC(), GaussianNB(), passthrough=True),
    "stack of scores": stacked(BOOSTING, LOGISTIC, stack_method="decision_function", final_estimator=svm.LinearSVC()),
    "stack of labels": stacked(FOREST, LOGISTIC, stack_method="predict"),
    "stack under a booster of xgboost": stacked(FOREST, XGBOOST, final_estimator=XGBOOST, passthrough=True),
    "stack under a pipeline": stacked(FOREST, LOGISTIC, final_estimator=scaled(GaussianNB())),
    "bagged logistic": ensemble.BaggingClassifier(LOGISTIC, 4, max_features=2, bootstrap_features=True),
    "bagged on few rows": ensemble.BaggingClassifier(scaled(KNeighborsClassifier(1)), 8, max_samples=3),
    "bagged labels": ensemble.BaggingClassifier(linear_model.RidgeClassifier(), 4, max_features=2),
    "boosted logistic": ensemble.AdaBoostClassifier(LOGISTIC, n_estimators=4),
    "one versus rest": OneVsRestClassifier(FOREST),
    "one versus rest of scores": OneVsRestClassifier(svm.LinearSVC()),
}
if RELEASE < (1, 6):
    CLASSIFIERS["boosted logistic"].set_params(algorithm="SAMME")
if RELEASE >= (1, 8):
    CLASSIFIERS["temperature of scores"] = calibrated(BOOSTING, "temperature")
    CLASSIFIERS["temperature of probabilities"] = calibrated(FOREST, "temperature")
    CLASSIFIERS["temperature of xgboost"] = calibrated(clone(XGBOOST).set_params(min_child_weight=0), "temperature")
REGRESSORS = {
    "vote": ensemble.VotingRegressor(named(TREE, LOG_TARGET, svm.SVR(), KNeighborsRegressor()), weights=[1, 2, 3, 4]),
    "stack": stacked(TREE, RIDGE, passthrough=True),
    "stack under a log link": stacked(TREE, RIDGE, final_estimator=linear_model.PoissonRegressor()),
    "stack under trees": stacked(TREE, RIDGE, final_estimator=ensemble.HistGradientBoostingRegressor(max_iter=5)),
    "stack of xgboost": stacked(XGBRegressor(n_estimators=9, n_jobs=1), RIDGE, final_estimator=TREE),
    "bagged ridge": ensemble.BaggingRegressor(RIDGE, 4, max_features=2),
    "bagged boosters": ensemble.BaggingRegressor(ensemble.GradientBoostingRegressor(n_estimators=3), 3, max_features=2),
    "boosted trees": ensemble.AdaBoostRegressor(n_estimators=20),
    "boosted ridge": ensemble.AdaBoostRegressor(RIDGE, n_estimators=5),
    "log target": TransformedTargetRegressor(
        ensemble.VotingRegressor(named(TREE, RIDGE)), func=np.log, inverse_func=np.exp
    ),
}


@pytest.fixture(autouse=True)
def only_members_without_an_engine_are_slow(monkeypatch):
    """A member whose engine is wrong falls back on its own predict, so the numbers alone would not show it."""
    make_member = members.MemberFactory.member

    def checked(factory, estimator, *arguments):
        member = make_member(factory, estimator, *arguments)
        assert member.is_fast or re.match(r"(?s)FixedThreshold|.*GaussianNB", repr(estimator))
        return member

    monkeypatch.setattr(members.MemberFactory, "member", checked)


def fit(estimator, target, columns=NUMBERS):
    table = houses()
    with warnings.catch_warnings(action="ignore"):
        return seeded(estimator).fit(table[columns], table[target])


def outputs(model, rows):
    """`[row, output]`. A classifier that gives only labels gives its label a probability of 1."""
    with warnings.catch_warnings(action="ignore"):
        found = estimator_outputs(model, rows)
    return (
        found[:, None] == model.classes_ if is_classifier(model) and found.ndim == 1 else found.reshape(len(rows), -1)
    )


def assert_equals_the_loop(model, frame, tolerance=1e-9, engine="ensemble"):
    result = Explainer(model, frame).run(PartialDependence(grid_size=6, n_ice=len(frame)))
    assert result.models[0].engine == engine
    assert "engine-fallback" not in [note.code for note in result.notes]
    for effect in result.models[0].effects:
        grid = [np.nan if value is None else value for value in effect.grid]
        dtype = frame[effect.feature].dtype
        varied = pd.concat([frame.assign(**{effect.feature: pd.Series(at, frame.index, dtype)}) for at in grid])
        expected = outputs(model, varied).reshape(len(grid), len(frame), -1).swapaxes(0, 1).astype(float)
        oracle.assert_close(oracle.stacked(effect.ice), expected, tolerance)
        oracle.assert_close(oracle.stacked(effect.average), expected.mean(axis=0), tolerance)


def tolerance_of(name):
    return 1e-5 if "xgboost" in name else 1e-9


@pytest.mark.parametrize("target", ["sold_code", "grade_code"])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifiers_equal_the_loop(name, target):
    if RELEASE == (1, 5) and (name, target) == ("one versus rest", "grade_code"):
        pytest.skip("scikit-learn 1.5 predicts NaN where every member gives 0")
    assert_equals_the_loop(fit(CLASSIFIERS[name], target), houses()[NUMBERS], tolerance_of(name))


@pytest.mark.parametrize("name", REGRESSORS)
def test_regressors_equal_the_loop(name):
    assert_equals_the_loop(fit(REGRESSORS[name], "price"), houses()[NUMBERS], tolerance_of(name))


@pytest.mark.parametrize("target", ["sold", "grade"])
@pytest.mark.parametrize("depth", [1, 3])
def test_adaboosts_vote_of_trees_is_one_forest(target, depth):
    model = fit(ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=depth), n_estimators=9), target)
    assert_equals_the_loop(model, houses()[NUMBERS], engine="trees")


def test_the_median_of_large_trees_equals_the_loop(monkeypatch):
    monkeypatch.setattr(median, "MAX_LEAVES", 0)
    assert_equals_the_loop(fit(REGRESSORS["boosted trees"], "price"), houses()[NUMBERS])


@pytest.mark.parametrize(
    "estimator",
    [
        calibrated(prepared(FOREST), "isotonic"),
        soft(prepared(FOREST, sparse_threshold=1), prepared(LOGISTIC), prepared(PCA(2), GaussianNB())),
        prepared(stacked(FOREST, LOGISTIC, passthrough=True), sparse_threshold=1),
        prepared(ensemble.BaggingClassifier(LOGISTIC, 3, max_features=5), sparse_threshold=1),
        FixedThresholdClassifier(calibrated(prepared(LOGISTIC)), threshold=0.3),
        hard(FixedThresholdClassifier(prepared(LOGISTIC), threshold=0.49), prepared(FOREST), weights=[2, 1]),
    ],
)
def test_pipelines_around_and_inside_equal_the_loop(estimator):
    assert_equals_the_loop(fit(estimator, "sold", MIXED), houses()[MIXED][:60])


def test_bagged_logistic_models_equal_the_loop_where_their_odds_overflow():
    frame = houses()[NUMBERS][:30]
    assert_equals_the_loop(
        fit(CLASSIFIERS["bagged logistic"], "sold"), frame.assign(size=frame["size"] * 1000, age=frame["age"] * 3000)
    )


def test_members_may_drop_columns():
    columns = make_column_transformer((StandardScaler(), ["rooms", "size"]), (OneHotEncoder(), ["town"]))
    frame = houses()[["advert", *NUMBERS, "town"]]
    assert_equals_the_loop(fit(calibrated(make_pipeline(columns, LOGISTIC)), "sold", list(frame)), frame)


def test_a_model_that_was_fitted_before_its_calibration_equals_the_loop():
    table = houses()
    forest = fit(FOREST, "sold")
    if RELEASE < (1, 6):
        model = CalibratedClassifierCV(forest, cv="prefit")
    else:
        from sklearn.frozen import FrozenEstimator

        model = CalibratedClassifierCV(FrozenEstimator(forest))
    assert_equals_the_loop(model.fit(table[NUMBERS], table["sold"]), table[NUMBERS])


def test_a_step_that_is_narrower_than_a_boosters_rounding_is_taken_as_the_model_takes_it():
    model = fit(calibrated(XGBOOST, "isotonic", ensemble=False), "sold_code")
    frame = houses()[NUMBERS]
    [fold] = model.calibrated_classifiers_
    # Each of these rows is at the very top of a step, which is one float32 wide.
    tops = np.unique(fold.estimator.predict_proba(frame)[:, 1])[::10]
    scores = np.column_stack([np.nextafter(tops, np.float32(0)), tops]).ravel()
    fold.calibrators[0].fit(scores, (np.arange(len(scores)) + 1) // 2 / len(tops))
    assert_equals_the_loop(model, frame, 1e-5)


def test_fast_members_are_not_asked_to_predict(monkeypatch):
    model = fit(soft(FOREST, scaled(LOGISTIC), GaussianNB()), "sold")
    explainer = Explainer(model, houses()[NUMBERS])
    explainer.run(PartialDependence(grid_size=3))
    asked = set()
    own_outputs = members._own_outputs

    def recorded(estimator, *arguments):
        asked.add(type(estimator))
        return own_outputs(estimator, *arguments)

    monkeypatch.setattr(members, "_own_outputs", recorded)
    explainer.run(PartialDependence(grid_size=4))
    assert asked == {GaussianNB}


def test_a_missing_value_that_only_some_columns_may_have_is_refused_in_the_others():
    columns = make_column_transformer((SimpleImputer(), ["income"]), remainder="passthrough")
    model = fit(calibrated(make_pipeline(columns, BOOSTING)), "sold", ["size", "income"])
    explainer = Explainer(model, houses()[["size", "income"]])
    assert explainer.run(PartialDependence()).models[0].engine == "ensemble"
    with pytest.raises(PredictionFailed, match=r"NaN|missing"):
        explainer.run(PartialDependence(grid={"size": [1, None]}))


@pytest.mark.parametrize("name", ["vote", "stack", "stack under trees", "bagged ridge", "boosted trees"])
def test_means_and_shuffles_of_many_rows_equal_the_loop(name):
    model = fit(REGRESSORS[name], "price")
    table = houses(1200)
    frame = table[NUMBERS]
    explainer = Explainer(model, table[[*NUMBERS, "price"]], target="price")
    for effect in explainer.run(PartialDependence(grid_size=3)).models[0].effects:
        expected = oracle.ice(model, frame, effect.feature, effect.grid).mean(axis=0)
        oracle.assert_close(oracle.stacked(effect.average), expected)
    donors = draw_donors(np.ones(len(frame)), 2, seed=0)
    for row in explainer.run(PermutationImportance(loss="mae", n_repeats=2)).models[0].importances:
        shuffles = [model.predict(oracle.shuffled(frame, [row.feature], order)) for order in donors.T]
        oracle.assert_close(row.repeats, [metrics.mean_absolute_error(table["price"], found) for found in shuffles])


@pytest.mark.parametrize(
    ("estimator", "target", "algorithm"),
    [
        (REGRESSORS["stack"], "price", "structure"),
        (REGRESSORS["bagged ridge"], "price", "structure"),
        (REGRESSORS["bagged boosters"], "price", "structure"),
        (soft(FOREST, tree.DecisionTreeClassifier(max_depth=2), weights=[2, 1]), "grade", "structure"),
        (soft(FOREST, LOGISTIC), "sold", "coalitions"),
        (REGRESSORS["stack under a log link"], "price", "coalitions"),
    ],
)
def test_shapley_values_are_the_members_only_in_a_linear_combination(estimator, target, algorithm, monkeypatch):
    model = fit(estimator, target)
    frame = houses()[NUMBERS][:12]
    expected = Explainer(lambda rows: outputs(model, rows)[:, -1], frame).run(Shap()).models[0]
    if algorithm == "structure":
        monkeypatch.setattr("explain.methods.shap.algorithms.exact_values", None)
    found = Explainer(model, frame).run(Shap()).models[0]
    assert found.engine == "ensemble"
    oracle.assert_close(list(found.values.values())[-1], expected.values["prediction"])
