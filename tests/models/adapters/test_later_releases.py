"""Boosters' files from later releases than the installed ones."""

import json
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb

from explain import Explainer, PartialDependence
from explain.errors import UnusableModel
from explain.models.adapters.json_files import first_key
from explain.models.adapters.xgboost import ubjson
from explain.models.adapters.xgboost.file import running_release
from explain.models.files.load import load_model
from explain.models.pipelines.refitting import Refit

FILES = Path(__file__).parent / "xgboost_3_5"
TABLE = pd.read_csv(FILES / "dart.csv", dtype={"town": "category"})
ROWS = TABLE[["size", "town"]]


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "model").write_text(text)
        return load_model(tmp_path / "model")

    return load


def future_file(edit=lambda learner: None):
    document = json.loads((FILES / "dart.json").read_text())
    edit(document["learner"])
    return json.dumps(document | {"version": [9, 0, 0]})


def first_tree(learner):
    return learner["gradient_booster"]["model"]["trees"][0]


@pytest.mark.parametrize("name", ["dart.json", "dart.ubj", "dart.skops"])
def test_a_file_of_xgboost_3_5_predicts_as_it_did_there(name):
    model = load_model(FILES / name)
    np.testing.assert_allclose(model.predict(ROWS)[:, 0], TABLE["prediction"], rtol=1e-6)
    assert Explainer(model, ROWS).run(PartialDependence(features=["town"])).models[0].engine == "trees"


def test_a_later_dart_model_is_fitted_again_with_dropout():
    refitted = Refit(load_model(FILES / "dart.skops").estimator, seed=0).fit(ROWS, TABLE["prediction"], None)
    assert b"weight_drop" in refitted.get_booster().save_raw("json")


def test_a_version_number_alone_is_no_cause(load):
    np.testing.assert_allclose(load(future_file()).predict(ROWS)[:, 0], TABLE["prediction"], rtol=1e-6)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda learner: first_tree(learner).update(slopes=[1.0]), r"field '.*\.trees\.slopes'"),
        (lambda learner: learner["learner_model_param"].update(scale="2"), r"field '.*_param\.scale'"),
        (lambda learner: learner["objective"].update(link_param={}), r"field '.*\.link_param'"),
        (lambda learner: learner["objective"].update(name="reg:new"), "objective 'reg:new'"),
        (lambda learner: learner["gradient_booster"].update(name="gbnet"), "booster 'gbnet'"),
        (lambda learner: learner.update(feature_types=["float", "text"]), "type of feature 'text'"),
        (lambda learner: first_tree(learner)["split_type"].append(2), "type of split '2'"),
    ],
)
def test_what_xgboost_would_skip_is_refused_by_name(load, edit, cause):
    with pytest.raises(UnusableModel, match=f"{cause}, which xgboost {xgb.__version__} does not know"):
        load(future_file(edit))


@pytest.mark.parametrize(
    ("name", "since", "cause"),
    [("logitraw.skops", [3, 5], "binary:logitraw"), ("vector_leaves.ubj", [3, 3], "multi_output_tree")],
)
def test_what_an_earlier_xgboost_treats_in_another_way_is_refused(name, since, cause):
    if running_release() >= since:
        pytest.skip("The installed XGBoost treats it in the same way.")
    with pytest.raises(UnusableModel, match=cause):
        load_model(FILES / name)


def test_a_json_file_may_hold_a_tree_without_splits(load):
    booster = xgb.train({"gamma": 1e9, "base_score": 2}, xgb.DMatrix(ROWS[["size"]], TABLE["prediction"]), 1)
    expected = booster.predict(xgb.DMatrix(ROWS[["size"]]))
    np.testing.assert_array_equal(load(booster.save_raw("json").decode()).predict(ROWS[["size"]])[:, 0], expected)


def test_binary_json_survives_being_written_again():
    data = (FILES / "dart.ubj").read_bytes()
    again = ubjson.dumps(ubjson.loads(data))
    assert repr(ubjson.loads(again)) == repr(ubjson.loads(data))
    assert first_key(data) == first_key(again) == "learner"


@pytest.fixture(scope="module")
def lightgbm_text():
    settings = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 5, "num_leaves": 2}
    return lgb.train(settings, lgb.Dataset(ROWS[["size"]], TABLE["prediction"]), 2).model_to_string()


def test_lightgbm_takes_a_later_version_with_new_training_parameters(load, lightgbm_text):
    later = lightgbm_text.replace("version=v4", "version=v9").replace("\nparameters:\n", "\nparameters:\n[new: 1]\n")
    expected = lgb.Booster(model_str=lightgbm_text).predict(ROWS[["size"]])
    np.testing.assert_array_equal(load(later).predict(ROWS[["size"]])[:, 0], expected)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\nshrinkage=", "\nleaf_scale=2 2\nshrinkage=", "field 'leaf_scale'"),
        ("\nlabel_index=", "\nbase_score=3\nlabel_index=", "field 'base_score'"),
        ("\nobjective=regression", "\nobjective=expectile", "objective 'expectile'"),
        ("\nobjective=regression", "\nobjective=regression log1p", "objective 'log1p'"),
        ("\ndecision_type=2", "\ndecision_type=18", "type of split '18'"),
    ],
)
def test_what_lightgbm_would_skip_is_refused_by_name(load, lightgbm_text, old, new, cause):
    with pytest.raises(UnusableModel, match=f"{cause}, which lightgbm"):
        load(lightgbm_text.replace(old, new))
