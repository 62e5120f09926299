import json

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy.sparse import csr_matrix
from sklearn.pipeline import make_pipeline

from explain import Explainer, PartialDependence, adapt
from explain.errors import Mismatch, UnusableModel
from explain.models.adapters.xgboost.file import running_release
from explain.models.files.load import load_model
from explain.models.files.save import dump_model
from tests.models.binding.people import assert_predicts, bound
from tests.models.files.tampering import entry, saved
from tests.support import oracle
from tests.support.zoo import CATEGORIES, NUMBERS, XGB, houses, saved_as

LEVELS = {"region": ["east", "north", "south", "west"], "floor": [30, 10, 20]}


def edited_json(name, edit):
    document = json.loads(dump_json(name))
    edit(document)
    return json.dumps(document).encode()


def dump_json(name):
    return bytes(entry(name).build().model.save_raw("json"))


@pytest.mark.parametrize(("marker", "container"), [(-1, np.asarray), (0, csr_matrix)])
def test_a_native_xgboost_file_is_told_which_number_meant_a_missing_value(load, marker, container):
    rows = pd.DataFrame(np.random.default_rng(0).integers(-1, 4, (200, 2)), columns=["a", "b"], dtype=float)
    target = rows["b"] + rows["a"].replace(marker, 9)
    model = xgb.XGBRegressor(n_estimators=5, n_jobs=1, missing=marker or np.nan).fit(container(rows), target)
    loaded = load(dump_model(model.get_booster()), missing=marker)
    found = Explainer(loaded, rows).run(PartialDependence(features=["a"], n_ice=200)).models[0]
    expected = oracle.ice(lambda frame: model.predict(container(frame)), rows, "a", found.effects[0].grid)
    assert found.engine == "trees"
    oracle.assert_close(oracle.stacked(found.effects[0].ice), expected, 1e-5)


def test_an_xgboost_file_without_levels_asks_for_them_and_then_predicts_as_the_original_does(load):
    data = edited_json("xgboost json", lambda document: document["learner"]["gradient_booster"]["model"].pop("cats"))
    with pytest.raises(UnusableModel, match=r"'region', 'floor'.*Give `levels`"):
        load(data)
    rows = houses()[CATEGORIES]
    np.testing.assert_array_equal(load(data, levels=LEVELS).predict(rows), load(saved("xgboost json")).predict(rows))


def test_levels_that_an_older_xgboost_garbled_are_never_used(load):
    document = json.loads(entry("xgboost with accents").build().model.get_booster().save_raw("json"))
    with pytest.raises(UnusableModel, match=r"'town'.*Give `levels`"):
        load(json.dumps(document | {"version": [3, 2, 0]}).encode())


def test_a_bare_xgboost_booster_keeps_the_rounds_after_its_best_one(load):
    estimator, table, target = entry("xgboost stopped early").build()
    rows, booster = table.drop(columns=target), estimator.get_booster()
    predictions = load(dump_model(booster)).predict(rows)[:, 0]
    np.testing.assert_array_equal(predictions, booster.predict(xgb.DMatrix(rows)))
    assert not np.allclose(predictions, estimator.predict(rows))
    assert booster.best_iteration == estimator.best_iteration


@pytest.mark.parametrize("objective", ["binary:logitraw", "binary:hinge"])
def test_an_objective_without_probabilities_gives_scores(load, objective):
    matrix = xgb.DMatrix(houses()[NUMBERS], houses()["sold_code"])
    booster = xgb.train({"objective": objective}, matrix, 3)
    model = load(dump_model(booster))
    assert model.info.scale == "score"
    np.testing.assert_array_equal(model.predict(houses()[NUMBERS])[:, 1], booster.predict(matrix, output_margin=True))


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
@pytest.mark.parametrize("kind", [xgb.XGBRegressor, xgb.XGBClassifier])
def test_a_model_of_several_targets_is_refused_in_every_form(load, kind, strategy):
    labels = houses()[["sold_code", "is new"]].astype(int)
    estimator = kind(n_estimators=2, multi_strategy=strategy, n_jobs=1).fit(houses()[NUMBERS], labels)
    for model in (estimator, estimator.get_booster(), make_pipeline("passthrough", estimator)):
        with pytest.raises(UnusableModel, match="targets at once"):
            adapt(model)
        with pytest.raises(UnusableModel, match="targets at once"):
            load(dump_model(model))
    with pytest.raises(UnusableModel, match="targets at once"):
        load(saved_as("json")(estimator))


@pytest.mark.skipif(running_release() < [3, 4], reason="An earlier XGBoost cannot fit such levels.")
@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize(("dtype", "level"), [("uint8", 250), ("uint16", 50667), ("uint32", 4_000_000_000)])
def test_unsigned_levels_are_read_as_unsigned(load, suffix, dtype, level):
    rows = pd.DataFrame({"code": pd.Categorical(np.array([1, level, 7] * 9, dtype))})
    estimator = xgb.XGBRegressor(**XGB).fit(rows, [0, 9, 2] * 9)
    found = Explainer(load(saved_as(suffix)(estimator)), rows).run(PartialDependence()).models[0]
    np.testing.assert_allclose(found.predictions["prediction"], estimator.predict(rows), rtol=1e-5)


@pytest.mark.skipif(running_release() >= [3, 4], reason="A later XGBoost stores whole levels.")
def test_the_order_of_levels_that_were_cut_off_is_never_guessed():
    levels = ["一", "二", "四", "三"]  # Only the first is stored whole, and the last two are not sorted.
    rows = pd.DataFrame({"floor": pd.Categorical(levels * 9, levels)})
    estimator = xgb.XGBRegressor(**XGB).fit(rows, rows["floor"].cat.codes)
    assert_predicts(estimator, rows, rows)
    with pytest.raises(Mismatch, match="Give `levels`"):
        bound(estimator, rows.astype(str))


def test_a_file_that_repeats_a_level_is_damaged(tmp_path):
    rows = pd.DataFrame({"kind": pd.Categorical(["a", "b", "c"] * 20)})
    model = xgb.XGBRegressor(n_estimators=2, enable_categorical=True).fit(rows, np.arange(60) % 3)
    document = json.loads(model.get_booster().save_raw("json"))
    document["learner"]["gradient_booster"]["model"]["cats"]["enc"][0]["values"] = list(b"aac")
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(UnusableModel, match="one level twice"):
        load_model(tmp_path / "model.json")
