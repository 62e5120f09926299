"""XGBoost records neither a sparse matrix nor, in its own files, `missing=`."""

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy.sparse import csr_matrix
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder

from explain import Explainer, PartialDependence, adapt, dump_model
from explain.errors import Mismatch, UnusableModel
from tests.support.sparse_or_dense import generated_case
from tests.support.zoo import estimator_outputs, saved_as

COUNTS = pd.DataFrame(np.random.default_rng(0).poisson(1, (300, 3)), columns=list("abc"), dtype=float)
SPARSE = csr_matrix(COUNTS.to_numpy())
TARGET = 5 * (COUNTS["a"] == 0) + COUNTS["a"] + COUNTS["b"] + np.random.default_rng(1).normal(size=300)
SMALL = {"n_estimators": 8, "max_depth": 3, "n_jobs": 1}


def predictions(model, data=COUNTS):
    method = PartialDependence(features=[str(data.columns[0])], ice_rows=list(range(len(data))), grid_size=2)
    return list(Explainer(model, data).run(method).models[0].predictions.values())[-1]


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (xgb.XGBRegressor(**SMALL), TARGET),
        (make_pipeline(MaxAbsScaler(), xgb.XGBRegressor(**SMALL)), TARGET),
        (GridSearchCV(xgb.XGBRegressor(**SMALL), {"learning_rate": [0.3]}, cv=2), TARGET),
        (CalibratedClassifierCV(xgb.XGBClassifier(**SMALL), cv=2), TARGET > 4),
    ],
    ids=["estimator", "pipeline", "search", "calibration"],
)
def test_a_model_of_a_sparse_matrix_is_refused_until_it_is_told(load, estimator, target):
    estimator.fit(SPARSE, target)
    expected = estimator_outputs(estimator, SPARSE).reshape(300, -1)[:, -1]
    on_dense_rows = estimator_outputs(estimator, COUNTS.to_numpy())
    for untold in (estimator, load(dump_model(estimator))):
        with pytest.raises(Mismatch, match=r"sparse matrix.*missing=0") as refusal:
            predictions(untold)
        assert refusal.value.field == "missing"
    for told in (adapt(estimator, missing=0), load(dump_model(estimator), missing=0)):
        np.testing.assert_allclose(predictions(told), expected, rtol=1e-5)
    np.testing.assert_array_equal(estimator_outputs(estimator, COUNTS.to_numpy()), on_dense_rows)


@pytest.mark.parametrize("marker", [0, -1, -999, 9999])
def test_a_native_file_is_refused_until_it_is_told_its_marker(load, marker):
    rows = COUNTS.replace(0, marker)
    estimator = xgb.XGBRegressor(**SMALL, missing=marker).fit(rows, TARGET)
    for untold in (estimator.get_booster(), load(saved_as("json")(estimator))):
        with pytest.raises(Mismatch, match=f"missing={marker}"):
            predictions(untold, rows)
    for told in (estimator, adapt(estimator.get_booster(), missing=marker)):
        np.testing.assert_allclose(predictions(told, rows), estimator.predict(rows), rtol=1e-5)

    as_number = xgb.XGBRegressor(**SMALL).fit(rows, TARGET)
    np.testing.assert_allclose(predictions(as_number.get_booster(), rows), as_number.predict(rows), rtol=1e-5)


@pytest.mark.parametrize("nan", ["nan", np.nan])
def test_nan_says_that_zeros_were_numbers(load, nan):
    estimator = xgb.XGBRegressor(**SMALL).fit(SPARSE, TARGET)
    for told in (adapt(estimator, missing=nan), load(dump_model(estimator.get_booster()), missing=nan)):
        np.testing.assert_allclose(predictions(told), estimator.predict(COUNTS.to_numpy()), rtol=1e-5)


def test_a_pipeline_that_makes_its_own_sparse_matrix_needs_no_hint():
    pipeline = make_pipeline(OneHotEncoder(), xgb.XGBRegressor(**SMALL)).fit(COUNTS.to_numpy(), TARGET)
    np.testing.assert_allclose(predictions(pipeline), pipeline.predict(COUNTS.to_numpy()), rtol=1e-5)


def test_a_hint_may_not_contradict_the_estimators_own_marker():
    with pytest.raises(UnusableModel, match="knows its missing value: -1"):
        adapt(xgb.XGBRegressor(**SMALL, missing=-1).fit(COUNTS, TARGET), missing=0)


def is_refused(case):
    try:
        predictions(case.model, pd.DataFrame(case.table))
    except Mismatch:
        return True
    return False


def test_no_random_dense_model_is_refused():
    assert not any(is_refused(generated_case(seed, is_sparse=False)) for seed in range(16))


def test_nearly_every_random_sparse_model_is_refused():
    cases = [generated_case(seed, is_sparse=True) for seed in range(16)]
    misread = [
        case
        for case in cases
        if (estimator_outputs(case.model, case.table) != estimator_outputs(case.model, csr_matrix(case.table))).any()
    ]
    assert len(misread) > 12
    assert sum(not is_refused(case) for case in misread) <= 1


def test_a_threshold_of_zero_among_values_proves_a_dense_model():
    assert not is_refused(generated_case(2232, is_sparse=False))


@pytest.mark.parametrize("seed", [2084, 2149, 2364])
def test_whole_numbers_whose_zero_is_never_split_off_show_a_sparse_model(seed):
    assert is_refused(generated_case(seed, is_sparse=True))
