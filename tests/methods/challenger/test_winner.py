"""The winner: what the result says of it, and saving, loading and refitting its estimator."""

import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from explain import Challenger, Explainer, PartialDependence
from explain.core.stages import run_stages
from explain.core.workspace import Workspace
from explain.methods.challenger import ChallengerResult, ChallengerView
from explain.models.files.load import load_model
from explain.models.files.save import dump_model
from explain.tables.read import read_table
from explain.tables.table import Table
from tests.whitebox.client import leaf_of
from tests.whitebox.shops import FEATURES, ORDER, shops

SHOPS = shops()
NEW = shops(60, seed=1).replace({"town": {"d": "unheard of"}}).assign(staff=np.arange(60) - 5)
TRUSTED = ["explain.whitebox.estimators.WhiteBoxClassifier", "explain.whitebox.estimators.WhiteBoxRegressor"]
TREES = [("sales", None, "regression_tree"), ("thriving", None, "tree"), ("grade", ORDER, "binary_trees")]
ADDITIVE = [
    *[("sales", None, "additive"), ("thriving", None, "linear"), ("grade", None, "additive")],
    *[("grade", ORDER, "linear"), ("grade", ORDER, "ordinal_logistic")],
]


def winner(target, order, learner):
    return _winner(target, order and tuple(order), learner)


@cache
def _winner(target, order, learner):
    dummy = (DummyRegressor if target == "sales" else DummyClassifier)().fit(SHOPS[FEATURES], SHOPS[target])
    explainer = Explainer(dummy, SHOPS, target=target, class_order=order)
    result = explainer.run(Challenger(n_splits=2, candidates=[{"learner": learner}]))
    return ChallengerResult.model_validate_json(result.model_dump_json())


def outputs(model, rows):
    return model.predict_proba(rows) if hasattr(model, "classes_") else model.predict(rows)[:, None]


@pytest.mark.parametrize(("target", "order", "learner"), TREES)
def test_the_trees_in_the_result_predict_as_the_file_does(target, order, learner):
    result = winner(target, order, learner)
    trees = result.model_dump(mode="json")["best"]["trees"]
    values = [[x for tree in trees for x in leaf_of(tree, row)["value"].values()] for row in NEW.to_dict("records")]
    if order:
        values = np.diff(np.sort(values), prepend=0, append=1)[:, ::-1][:, np.argsort(order)]
    np.testing.assert_allclose(values, outputs(result.estimator(), NEW))
    assert sum(rule.n_rows for rule in result.best.rules) == 300 * len(trees)


def effect(term, score, value):
    if pd.isna(value):
        return term.missing[score]
    if term.other is not None:
        return dict(zip(term.values, term.effects[score], strict=True)).get(value, term.other[score])
    if term.type == "date":
        return np.interp(value.timestamp(), [pd.Timestamp(at).timestamp() for at in term.values], term.effects[score])
    return np.interp(value, term.values, term.effects[score])


@pytest.mark.parametrize(("target", "order", "learner"), ADDITIVE)
def test_the_terms_in_the_result_predict_as_the_file_does(target, order, learner):
    result = winner(target, order, learner)
    terms, model = result.best.terms, result.estimator()
    sums = [
        [sum(effect(term, score, row[term.feature]) for term in terms) for score in terms[0].effects]
        for row in NEW.to_dict("records")
    ]
    values = np.array(sums) + list(result.best.intercepts.values())
    if "log_odds" in terms[0].effects:
        values = -np.diff(expit(values), prepend=1, append=0)
    elif hasattr(model, "classes_"):
        values = softmax(values, axis=1)
    if hasattr(model, "classes_"):
        values = values[:, [result.classes.index(str(label)) for label in model.classes_]]
    np.testing.assert_allclose(values, outputs(model, NEW), atol=1e-9)


def test_coefficients_are_in_the_users_units():
    terms = {term.feature: term for term in winner("sales", None, "linear").best.terms}
    slopes = [terms[name].coefficient["prediction"] for name in ("size", "staff", "since")]
    assert slopes == pytest.approx([1 / 10, 1 / 4, 1 / 500], rel=0.2)
    assert terms["staff"].span == (1, 8)


@pytest.mark.parametrize("feature", ["staff", "since"])
def test_a_drawn_effect_ends_where_the_rows_do(feature):
    result = winner("sales", None, "additive")
    (curve,) = (curve for curve in ChallengerView(result)._curves() if curve.feature == feature)
    points = pd.Series(curve.grid).astype(SHOPS[feature].dtype)
    assert [points.min(), points.max()] == [SHOPS[feature].min(), SHOPS[feature].max()]
    predicted = result.estimator().predict(SHOPS.iloc[[0] * len(points)].assign(**{feature: points.to_numpy()}))
    np.testing.assert_allclose(np.diff(curve.values), np.diff(predicted), atol=1e-9)


def test_a_linear_model_of_ranks_is_not_drawn_as_log_odds():
    assert "log-odds" not in winner("grade", ORDER, "linear").to_html()
    assert "log-odds" in winner("grade", ORDER, "ordinal_logistic").to_html()


@pytest.mark.parametrize(("target", "order", "learner"), TREES + ADDITIVE)
def test_the_file_loads_and_is_explained_and_refitted_on_a_csv(target, order, learner, tmp_path):
    model, path = winner(target, order, learner).estimator(), tmp_path / "winner.skops"
    path.write_bytes(dump_model(model))
    SHOPS.to_csv(tmp_path / "shops.csv", index=False)
    loaded, expected = skops.io.load(path, trusted=TRUSTED), outputs(model, SHOPS)
    from_csv = pd.read_csv(tmp_path / "shops.csv")  # pandas 3.0 may read a number's last bit wrongly
    np.testing.assert_array_equal(outputs(loaded, from_csv), outputs(model, from_csv))
    np.testing.assert_allclose(outputs(loaded, from_csv), expected, rtol=1e-12)
    np.testing.assert_allclose(outputs(clone(loaded).fit(SHOPS[FEATURES], SHOPS[target]), SHOPS), expected, atol=1e-9)

    again = Explainer(load_model(path), read_table(tmp_path / "shops.csv")[0], target=target, class_order=order)
    effects = again.run(PartialDependence(features=["town", "since"], grid_size=3)).models[0].effects
    assert effects[0].grid == [*"abcd", None]
    assert next(iter(effects[0].average.values()))[0] == pytest.approx(
        outputs(model, SHOPS.assign(town="a"))[:, 0].mean()
    )
    refitted = again.run(Challenger(n_splits=2, candidates=[{"learner": learner}]))
    assert refitted.contenders[0].metrics == pytest.approx(refitted.contenders[1].metrics, abs=0.02)


def test_numbers_that_the_model_takes_as_codes_stay_levels_in_the_winner():
    frame = SHOPS.assign(code=SHOPS["town"].map({"a": 10, "b": 20, "c": 30, "d": 40}).fillna(50).astype(int))
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["code"]), ("passthrough", ["staff"])), Ridge())
    explainer = Explainer(model.fit(frame[["code", "staff"]], frame["sales"]), frame, target="sales")
    best = explainer.run(Challenger(n_splits=2, candidates=[{"learner": "linear"}])).estimator()
    np.testing.assert_allclose(
        clone(best).fit(frame[["code", "staff"]], frame["sales"]).predict(frame), best.predict(frame)
    )
    (curve,) = Explainer(best, frame).run(PartialDependence(features=["code"], grid_size=2)).models[0].effects
    assert curve.grid == [10, 20, 30, 40, 50]


def test_a_process_without_scikit_learn_can_run_the_stages():
    table = Table.from_frame(SHOPS[[*FEATURES, "thriving"]])
    study, stages = Explainer(None, table, target="thriving").study, []
    method = Challenger(n_splits=2, black_box="boosting", candidates=[{"learner": "tree", "refine": True}])

    def run(parts):
        stages.append(
            [pickle.loads(pickle.dumps(part)).work(Workspace({"dataset": table}, study.roles)) for part in parts]
        )
        return stages[-1]

    expected = run_stages(method.stages(study), run).model_dump_json()
    script = (
        "import pickle, sys; from explain.core.stages import run_stages\n"
        "method, study, stages = pickle.load(sys.stdin.buffer); method.check(study)\n"
        "print(run_stages(method.stages(study), lambda parts: stages.pop(0)).model_dump_json())\n"
        "assert not {'sklearn', 'scipy', 'numba', 'skops', 'xgboost'} & set(sys.modules)"
    )
    given = pickle.dumps((method, study, stages))
    done = subprocess.run([sys.executable, "-c", script], input=given, stdout=subprocess.PIPE, check=True)
    assert done.stdout.decode().strip() == expected
