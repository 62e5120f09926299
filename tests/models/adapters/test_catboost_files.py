"""CatBoost from its files: the trees, the levels, and files that are damaged or come from a later release."""

import json
import pickle
import struct
import sys

import catboost
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from explain import Explainer, PartialDependence, dump_model
from explain.errors import InvalidRequest, Mismatch, UnusableModel
from explain.models.adapters.catboost import cbm, trees
from explain.models.adapters.catboost.file import serialised
from explain.models.adapters.catboost.levels import Levels
from explain.models.files.load import load_model
from explain.models.files.save import convert
from explain.models.pipelines.refitting import Refit
from explain.tables.read import read_table
from tests.support.predictions import assert_explains, by_class

RANDOM = np.random.default_rng(0)
N_ROWS = 200
X = pd.DataFrame({
    "age": RANDOM.normal(size=N_ROWS),
    "zone": RANDOM.choice([7, 8, 9, 10], N_ROWS),
    "income": np.where(RANDOM.random(N_ROWS) < 0.3, np.nan, RANDOM.normal(size=N_ROWS)),
    "town": RANDOM.choice(["Köln", "Lyon", "Pune"], N_ROWS),
    "is_new": RANDOM.random(N_ROWS) < 0.5,
})  # fmt: skip
CATEGORIES = ["zone", "town", "is_new"]
COST = X["age"] + X["income"].fillna(2) + 3 * ((X["zone"] < 9) ^ (X["town"] == "Köln")) + X["is_new"] + 6
GRADE = pd.qcut(COST, 3, labels=["low", "mid", "high"]).astype(str)
IS_DEAR = COST.median() < COST
SETTINGS = {"iterations": 8, "depth": 3, "learning_rate": 0.3, "thread_count": 1, "allow_writing_files": False}
ONE_HOT = {"one_hot_max_size": 10}
COMBINED = {"max_ctr_complexity": 3, "iterations": 20}


def regressor(**settings):
    return catboost.CatBoostRegressor(**SETTINGS | settings, silent=True)


def classifier(**settings):
    return catboost.CatBoostClassifier(**SETTINGS | settings, silent=True)


def own_outputs(model):
    if hasattr(model, "predict_proba"):
        return lambda rows: by_class(model.classes_, model.predict_proba(rows))
    return model.predict


@pytest.fixture
def load(tmp_path):
    def load(data):
        (tmp_path / "upload").write_bytes(data)
        return load_model(tmp_path / "upload")

    return load


@pytest.fixture
def save(tmp_path):
    def save(model, file_format):
        if file_format == "skops":
            return dump_model(model)
        model.save_model(tmp_path / "model", format=file_format)
        return (tmp_path / "model").read_bytes()

    return save


@pytest.fixture(scope="module")
def combined():
    return regressor(**COMBINED).fit(X, COST, cat_features=CATEGORIES)


@pytest.mark.parametrize(
    ("model", "target", "file_format", "engine"),
    [
        (regressor(**ONE_HOT), COST, "cbm", "trees"),
        (regressor(**ONE_HOT, nan_mode="Max", loss_function="Poisson"), COST / 6, "json", "trees"),
        (
            regressor(**ONE_HOT, grow_policy="Depthwise", loss_function="Tweedie:variance_power=1.2"),
            COST,
            "cbm",
            "trees",
        ),
        (classifier(**ONE_HOT, grow_policy="Lossguide", nan_mode="Max"), GRADE, "json", "trees"),
        (classifier(**ONE_HOT), IS_DEAR, "cbm", "trees"),
        (classifier(**ONE_HOT), GRADE, "skops", "trees"),
        (classifier(**ONE_HOT, loss_function="MultiClass"), IS_DEAR.astype(int), "cbm", "trees"),
        (classifier(**ONE_HOT, loss_function="MultiClassOneVsAll"), GRADE, "cbm", "trees"),
        (regressor(**COMBINED), COST, "skops", "predict"),
        (classifier(**COMBINED), GRADE, "json", "predict"),
    ],
)
def test_a_file_is_explained_as_the_model_predicts(load, save, model, target, file_format, engine):
    model.fit(X, target, cat_features=CATEGORIES)
    loaded = load(save(model, file_format))
    for feature in ("age", "town"):
        result = assert_explains(loaded, X, own_outputs(model), feature)
        assert result.engine == engine


def test_a_sum_of_models_keeps_its_scale_and_bias(load, save):
    rows = X[["age", "income"]]
    model = catboost.sum_models([regressor(depth=depth).fit(rows, COST) for depth in (1, 4)], [0.3, 0.7])
    model.set_scale_and_bias(2, [5.0])
    assert assert_explains(load(save(model, "cbm")), rows, model.predict).engine == "trees"


def test_trees_that_are_too_large_to_write_out_run_on_predict(monkeypatch):
    monkeypatch.setattr(trees, "MAX_NODES", 10)
    model = regressor().fit(X[["age"]], COST)
    assert assert_explains(model, X[["age"]], model.predict).engine == "predict"


def test_text_features_run_on_predict(load, save):
    rows = X[["age"]].assign(advert=np.where(IS_DEAR, "sunny house with garden", "small dark flat"))
    dictionaries = [{"dictionary_id": "Word", "occurrence_lower_bound": "1"}]
    model = classifier(dictionaries=dictionaries, feature_calcers=["BoW"]).fit(rows, GRADE, text_features=["advert"])
    assert assert_explains(load(save(model, "cbm")), rows, own_outputs(model)).engine == "predict"


def test_a_file_keeps_its_link_and_its_settings_but_none_that_names_a_path(load, save, tmp_path):
    model = regressor(loss_function="Tweedie:variance_power=1.3", train_dir=str(tmp_path / "logs"))
    model.fit(X, COST, cat_features=CATEGORIES)
    for file_format in ("cbm", "skops"):
        loaded = load(save(model, file_format))
        assert (loaded.info.link, loaded.info.deviance_power) == ("log", 1.3)
        refitted = Refit(loaded.estimator, seed=0).fit(X, COST, None)
        assert "train_dir" not in refitted.get_params()
        np.testing.assert_allclose(refitted.predict(X), model.predict(X))


def test_it_is_converted_within_a_pipeline_and_ensembles(tmp_path):
    numbers = X[["age", "income"]]
    voting = VotingRegressor([(name, regressor(cat_features=tuple(CATEGORIES))) for name in "ab"])
    for model, rows, target in [
        (make_pipeline(SimpleImputer(), regressor()), numbers, COST),
        (CalibratedClassifierCV(classifier(), cv=2), numbers, IS_DEAR),
        (voting, X, COST),
    ]:
        (tmp_path / "model.pkl").write_bytes(pickle.dumps(model.fit(rows, target)))
        convert(tmp_path / "model.pkl", tmp_path / "model.skops")
        assert_explains(load_model(tmp_path / "model.skops"), rows, own_outputs(model))


# Levels


def from_csv(model, tmp_path, zones, **options):
    X.assign(zone=zones).to_csv(tmp_path / "rows.csv", index=False)
    method = PartialDependence(features=["zone"], ice_rows=list(range(N_ROWS)), **options)
    return Explainer(model, read_table(tmp_path / "rows.csv")[0]).run(method)


def spelt(*spellings):
    return X["zone"].map(dict(zip([7, 8, 9, 10], spellings, strict=True)))


@pytest.mark.parametrize("settings", [ONE_HOT, COMBINED], ids=["one-hot", "combined"])
@pytest.mark.parametrize(
    ("in_training", "in_file"),
    [
        (spelt(7, 8, 9, 10), spelt("7.0", "8.0", "9.0", "10.0")),
        (spelt("7.0", "8.0", "9.0", "nan"), spelt("7", "8", "9", "")),
        (spelt("007", "008", "09", "9"), spelt("007", "008", "09", "9")),
        (spelt("1.10", "1.2", "1.1", "None"), spelt("1.10", "1.2", "1.1", "")),
        (spelt("True", "True", "False", "False"), spelt("true", "true", "false", "false")),
    ],
)
def test_a_level_from_a_csv_is_hashed_as_in_training(tmp_path, settings, in_training, in_file):
    rows = X.assign(zone=in_training)
    model = regressor(**settings).fit(rows, COST, cat_features=CATEGORIES)
    result = from_csv(model, tmp_path, in_file)
    explained = result.models[0]
    np.testing.assert_allclose(explained.predictions["prediction"], model.predict(rows))
    averages = [model.predict(rows.assign(zone=level)).mean() for level in in_training.unique()]
    np.testing.assert_allclose(sorted(explained.effects[0].average["prediction"]), sorted(averages))
    assert "unseen-levels" not in result.model_dump_json()


def test_unseen_levels_are_told_from_their_hashes(tmp_path, combined):
    zones = X["zone"].mask(X.index < 3, 11)
    result = from_csv(combined, tmp_path, zones)
    assert "In 3 of 200 rows, 'zone' has levels new to the model: 11." in result.model_dump_json()
    np.testing.assert_allclose(result.models[0].predictions["prediction"], combined.predict(X.assign(zone=zones)))
    with pytest.raises(Mismatch, match="'zone' holds values that the model does not know"):
        from_csv(combined, tmp_path, spelt(*"abcd"))
    with pytest.raises(InvalidRequest, match="Neither the model nor the dataset has the level 12"):
        from_csv(combined, tmp_path, X["zone"], grid={"zone": [7, 12]})


def test_a_missing_level_is_not_guessed(tmp_path):
    model = regressor().fit(X.assign(zone=spelt("a", "b", "c", "unknown")), COST, cat_features=CATEGORIES)
    with pytest.raises(Mismatch, match="Fill them as in training"):
        from_csv(model, tmp_path, spelt("a", "b", "c", ""))


def test_an_empty_cell_is_not_taken_for_a_level_that_looks_missing(tmp_path):
    rows = X.assign(zone=spelt("NA", "DE", "FR", ""))
    model = regressor().fit(rows, COST, cat_features=CATEGORIES)
    predictions = from_csv(model, tmp_path, rows["zone"]).models[0].predictions["prediction"]
    np.testing.assert_allclose(predictions, model.predict(rows))

    model = regressor().fit(X.assign(zone=spelt("NA", "DE", "FR", "FR")), COST, cat_features=CATEGORIES)
    with pytest.raises(Mismatch, match="Fill them as in training"):
        from_csv(model, tmp_path, spelt("NA", "DE", "FR", ""))


def test_an_imputer_still_gets_the_missing_levels(tmp_path):
    rows = X[["zone", "town"]].assign(zone=spelt("a", "b", "c", np.nan))
    imputer = SimpleImputer(strategy="constant", fill_value="unknown")
    model = make_pipeline(imputer, regressor(cat_features=[0, 1])).fit(rows, COST)
    result = from_csv(model, tmp_path, rows["zone"])
    np.testing.assert_allclose(result.models[0].predictions["prediction"], model.predict(rows))


def test_hashes_are_recovered_from_combinations(combined):
    contents = cbm.read_cbm(serialised(combined))
    town_alone = [base for base in contents.ctr_tables if base.categorical == (1,)]
    for base in town_alone:
        del contents.ctr_tables[base]
    towns = Levels(contents).by_column[3]
    assert (len(towns.hashes), towns.is_complete) == (3, True)
    assert towns.known(["Köln", "Lyon", "Oslo", "Pune"]) == {"Köln", "Lyon", "Pune"}


# Bad files


@pytest.mark.parametrize("file_format", ["cbm", "json"])
def test_a_file_that_is_cut_off_is_refused(load, save, combined, file_format):
    data = save(combined, file_format)
    for length in [*range(4, len(data) - 2, len(data) // 20), len(data) - 2]:
        with pytest.raises(UnusableModel, match="cut off or damaged"):
            load(data[:length])


def with_first_number(data, numbers, value):
    position = data.index(numbers.astype("<i4").tobytes())
    return data[:position] + struct.pack("<i", value) + data[position + 4 :]


def test_an_index_out_of_range_is_refused_before_catboost_follows_it(load, save, combined):
    data = serialised(combined)
    contents = cbm.read_cbm(data)
    buckets = next(iter(contents.ctr_tables.values())).buckets
    moved = buckets.copy()
    moved["row"] = 10**6
    document = json.loads(save(combined, "json"))
    document["oblivious_trees"][0]["splits"][0]["split_index"] = 10**6
    for damaged in [
        with_first_number(data, contents.splits, 10**6),
        with_first_number(data, contents.sizes, 30),
        data[:4] + struct.pack("<IQ", 2**32 - 1, 2**60) + data[8:],
        data.replace(buckets.tobytes(), moved.tobytes()),
        json.dumps(document).encode(),
    ]:
        with pytest.raises(UnusableModel, match=r"out of range|end is missing"):
            load(damaged)


def test_a_model_within_a_skops_file_is_checked_too(load, combined, monkeypatch):
    data = serialised(combined)
    state = {"__model": with_first_number(data, cbm.read_cbm(data).splits, 10**6)}
    monkeypatch.setattr(catboost.CatBoostRegressor, "__getstate__", lambda model: state)
    with pytest.raises(UnusableModel, match="out of range"):
        load(skops.io.dumps(combined))


def test_what_a_later_release_adds_is_refused_by_name(load, save, combined):
    document = json.loads(save(combined, "json"))
    with pytest.raises(UnusableModel, match="field 'leaf_models', which catboost"):
        load(json.dumps(document | {"leaf_models": []}).encode())
    with pytest.raises(UnusableModel, match="loss function 'NEWS'"):
        load(serialised(combined).replace(b'"RMSE"', b'"NEWS"'))
    with pytest.raises(UnusableModel, match="format 'FlabuffersModel_v2'"):
        load(serialised(combined).replace(b"Model_v1", b"Model_v2"))


def test_a_later_release_may_add_settings_of_training(load, save, combined):
    document = json.loads(save(combined, "json"))
    document["model_info"]["catboost_version_info"] = "Branch: tags/v9.0.0"
    for settings in ("boosting_options", "flat_params"):
        document["model_info"]["params"][settings]["new_setting"] = 1
    assert_explains(load(json.dumps(document).encode()), X, combined.predict)


def test_a_missing_library_is_named_with_its_extra(load, combined, monkeypatch):
    data = serialised(combined)
    monkeypatch.setitem(sys.modules, "catboost", None)
    with pytest.raises(UnusableModel, match=r"explain-service\[catboost\]"):
        load(data)
