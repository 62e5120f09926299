"""A model gets the missing values and the dtypes that it was fitted on, wherever it keeps the step that reads them."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder
from sklearn.semi_supervised import SelfTrainingClassifier

from explain import Explainer, PartialDependence
from explain.errors import Mismatch
from tests.models.binding.people import bound, fitted, from_text, own_predictions
from tests.support import oracle
from tests.support.releases import skip_on_sklearn_1_5


def column(cells, dtype=object):
    return pd.DataFrame({"job": pd.Series(cells * 4, dtype=dtype)})


def target(cells):
    """Each of the cells has its own outcome."""
    return np.tile(np.arange(len(cells)) ** 2, 4)


def encoded(*steps, final=None):
    return make_pipeline(*steps, OneHotEncoder(handle_unknown="ignore"), final or Ridge())


def as_csv(tmp_path, frame):
    return from_text(tmp_path, frame.assign(row=range(len(frame))).to_csv(index=False))


def assert_explains(model, data, original):
    """The explainer predicts for the data what the untouched model does for the original frame."""
    result = Explainer(model, data).run(PartialDependence(ice_rows=list(range(len(original)))))
    oracle.assert_close(oracle.stacked(result.models[0].predictions), oracle.predictions(model, original))
    return result.models[0].effects


CLASSIFIER = encoded(final=LogisticRegression())
IMPUTING = encoded(SimpleImputer(strategy="constant"), final=LogisticRegression())


@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(CLASSIFIER, cv=2),
        OneVsRestClassifier(CLASSIFIER),
        ensemble.BaggingClassifier(CLASSIFIER, 2, random_state=0),
        ensemble.StackingClassifier([("plain", CLASSIFIER)], cv=2),
        ensemble.VotingClassifier([("plain", CLASSIFIER), ("imputing", IMPUTING)], voting="soft"),
        ensemble.VotingClassifier([("imputing", IMPUTING), ("plain", CLASSIFIER)], voting="soft"),
    ],
)
def test_none_is_a_level_behind_any_ensemble(tmp_path, model):
    frame = column(["a", "b", None])
    fitted(model, frame, frame.job.isna())
    assert_explains(model, frame, frame)
    (effect,) = assert_explains(model, as_csv(tmp_path, frame), frame)
    assert effect.grid == ["a", "b", None]
    oracle.assert_close(oracle.stacked(effect.ice)[0], model.predict_proba(frame[:3]))


def test_none_that_passes_an_imputer_and_becomes_nan_in_its_frame(tmp_path):
    cells = ["a", "a", "b", None]
    imputer = SimpleImputer(strategy="most_frequent").set_output(transform="pandas")
    model = encoded(imputer).fit(column(cells), target(cells))
    assert_explains(model, as_csv(tmp_path, column(cells)), column(cells))


def test_an_imputer_whose_commonest_value_is_none_keeps_the_column(tmp_path):
    cells = ["a", "b", None, None]
    model = encoded(SimpleImputer(strategy="most_frequent")).fit(column(cells), target(cells))
    assert_explains(model, as_csv(tmp_path, column(cells)), column(cells))


BOTH = ["a", "a", "b", None, np.nan]
RECORD_BOTH = [
    encoded(),
    encoded(SimpleImputer(strategy="constant")),
    encoded(SimpleImputer(strategy="most_frequent", add_indicator=True)),
]


@pytest.mark.parametrize("model", [*RECORD_BOTH, encoded(SimpleImputer(strategy="most_frequent"))])
def test_a_frame_keeps_none_apart_from_nan(model):
    model.fit(column(BOTH), target(BOTH))
    assert_explains(model, column(BOTH), column(BOTH))


@pytest.mark.parametrize("model", RECORD_BOTH)
def test_a_file_cannot_tell_none_from_nan(tmp_path, model):
    model.fit(column(BOTH), target(BOTH))
    with pytest.raises(Mismatch, match="'job' held both None and NaN"):
        bound(model, as_csv(tmp_path, column(BOTH)))
    assert_explains(model, as_csv(tmp_path, column(["a", "b"])), column(["a", "b"]))


@pytest.mark.parametrize("cells", [["a", "b", None], BOTH, [1, 2, None], [1, 2], [True, False, None]], ids=str)
def test_a_function_gets_the_objects_of_the_users_frame(cells):
    model = encoded().fit(column(cells), target(cells))
    (effect,) = assert_explains(lambda rows: model.predict(rows), column(cells), column(cells))
    oracle.assert_close(effect.average["prediction"], model.predict(column(effect.grid)[: len(effect.grid)]))


@pytest.mark.parametrize("marker", [None, "?"])
def test_an_indicator_gets_its_own_marker(tmp_path, marker):
    cells = ["a", "b", marker]
    model = make_pipeline(MissingIndicator(missing_values=marker), Ridge()).fit(column(cells), target(cells))
    assert_explains(model, as_csv(tmp_path, column(cells)), column(cells))


def test_a_level_that_is_spelled_like_the_imputers_fill_stays_a_level(tmp_path):
    cells = ["None", "Some", np.nan]
    imputer = SimpleImputer(strategy="constant", fill_value="None", add_indicator=True)
    model = encoded(imputer).fit(column(cells), target(cells))
    assert_explains(model, column(cells), column(cells))
    assert_explains(model, as_csv(tmp_path, column(cells)), column(cells))


@pytest.mark.parametrize("cells", [[1, 2, 3], [True, False]], ids=str)
def test_an_encoder_that_was_fitted_on_objects_gets_objects(tmp_path, cells):
    model = encoded().fit(column(cells), target(cells))
    assert_explains(model, as_csv(tmp_path, column(cells)), column(cells))


def test_numbers_that_became_objects_in_one_member_stay_numbers_for_another():
    frame = column(["a", "b", "c"], "str").assign(rooms=[1, 2] * 6)
    rooms = make_column_transformer(("passthrough", ["rooms"])).set_output(transform="pandas")
    # With these settings its leaves are whole numbers, which float32 holds exactly.
    booster = make_pipeline(
        rooms, xgboost.XGBRegressor(n_estimators=2, n_jobs=1, learning_rate=1, reg_lambda=0, base_score=0)
    )
    members = [("levels", encoded(SimpleImputer(strategy="most_frequent"))), ("numbers", booster)]
    assert_explains(ensemble.VotingRegressor(members).fit(frame, range(12)), frame, frame)


@pytest.mark.parametrize(("strategy", "cells"), [("constant", [1, 2]), ("most_frequent", [False, True])])
def test_an_imputer_that_was_fitted_on_floats_gets_floats(tmp_path, strategy, cells):
    training = [*cells, np.nan]
    model = make_pipeline(SimpleImputer(strategy=strategy), Ridge()).fit(column(training, float), target(training))
    complete = column(cells, None)
    for data in (complete, as_csv(tmp_path, complete)):
        (effect,) = assert_explains(model, data, complete.astype(float))
        assert repr(effect.grid) == repr(cells)


def test_a_model_that_took_nan_for_a_huge_integer_is_refused():
    frame = column([1, 2, None], pd.CategoricalDtype([1, 2])).assign(rooms=3)
    steps = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    model = fitted(make_pipeline(make_column_transformer((steps, ["job", "rooms"])), Ridge()), frame, range(12))
    if model[0].transformers_[0][1][1].categories_[0].min() >= 0:
        pytest.skip("Here, pandas does not cast NaN to the smallest integer.")
    with pytest.raises(Mismatch, match="missing values of 'job'"):
        bound(model, frame)


def test_rows_whose_nan_reaches_the_users_model_as_a_huge_integer_are_refused():
    frame = column([1, 2, 3, None], pd.CategoricalDtype([1, 2, 3])).assign(rooms=3)
    model = make_pipeline(SimpleImputer(strategy="most_frequent"), Ridge()).fit(frame.dropna(), frame.job.dropna())
    if np.allclose(own_predictions(model, frame), own_predictions(model, frame.astype(float))):
        pytest.skip("Here, pandas keeps NaN.")
    with pytest.raises(Mismatch, match="lacks 'job'"):
        Explainer(model, frame).run(PartialDependence())


def test_an_indicator_gets_complete_booleans_as_numbers(tmp_path):
    cells = [True, False, None]
    steps = make_union(SimpleImputer(), MissingIndicator())
    model = make_pipeline(steps, Ridge()).fit(column(cells, "boolean"), target(cells))
    complete = column([True, False], "boolean")
    assert_explains(model, as_csv(tmp_path, complete), complete)


@pytest.mark.parametrize("wrapper", [OneVsOneClassifier, SelfTrainingClassifier])
def test_a_wrapper_that_takes_text_only_as_a_categorical_gets_one(tmp_path, wrapper):
    frame = column(["a", "b", "c"], "category")
    model = fitted(wrapper(CLASSIFIER), frame, target("abc"))
    assert_explains(model, frame, frame)
    assert_explains(model, as_csv(tmp_path, frame), frame)


@skip_on_sklearn_1_5("cannot fit a constant member on text")
def test_a_wrapper_that_hands_on_its_frame_gets_no_categorical():
    # Among so many codes one is constant, and its member fails on a categorical of text beside a boolean.
    frame = column(["a", "b", "c"], "str").assign(is_new=[True, False] * 6)
    steps = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
    member = make_pipeline(steps, LogisticRegression())
    model = fitted(OutputCodeClassifier(member, code_size=4, random_state=0), frame, target("abc"))
    assert Explainer(model, frame).run(PartialDependence()).models


def marker_notes(model, data):
    notes = Explainer(model, data).run(PartialDependence()).notes
    return [note.message for note in notes if note.code == "missing-markers"]


@pytest.mark.parametrize("marker", [None, "?"])
def test_a_new_marker_that_passes_the_imputer_is_refused(marker):
    cells = ["a", "a", "b", np.nan]
    model = encoded(SimpleImputer(strategy="most_frequent")).fit(column(cells), target(cells))
    with pytest.raises(Mismatch, match="did not see in training"):
        Explainer(model, column(["A", "b", marker])).run(PartialDependence())


@pytest.mark.parametrize("marker", [None, "?"])
def test_a_new_marker_that_changes_no_prediction_passes(marker):
    model = encoded().fit(column(["a", "b"]), target("ab"))
    assert_explains(model, column(["A", "b", marker]), column(["a", "b", marker]))


@pytest.mark.parametrize("marker", [None, "?"])
def test_a_new_marker_that_the_model_fails_on_is_missing_and_noted(marker):
    cells = ["a", "b", np.nan]
    model = make_pipeline(OneHotEncoder(), Ridge()).fit(column(cells), target(cells))
    assert_explains(model, column(["a", "b", marker]), column(cells))
    (note,) = marker_notes(model, column(["a", "b", marker]))
    assert repr(marker) in note
    assert not marker_notes(model, column(cells))


@pytest.mark.parametrize("add_indicator", [False, True])
def test_a_file_is_told_where_an_imputer_may_have_hidden_nan(tmp_path, add_indicator):
    cells = ["a", "a", "b", None]
    imputer = SimpleImputer(strategy="most_frequent", add_indicator=add_indicator)
    model = encoded(imputer).fit(column(cells), target(cells))
    assert bool(marker_notes(model, as_csv(tmp_path, column(cells)))) != add_indicator
