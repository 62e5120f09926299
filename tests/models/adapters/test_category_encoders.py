import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from explain.models.files.schema import allowed
from explain.models.pipelines.refitting import Refit
from tests.support.third_party import assert_curves_match, csv_table, fitted, loans, reloaded

ce = pytest.importorskip("category_encoders", exc_type=ImportError)  # It needs scikit-learn 1.6.
wrapper = pytest.importorskip("category_encoders.wrapper")

ROWS, RISK, DEFAULTED = loans()
X = ROWS[["amount", "job", "branch", "term", "town"]]
LEVELS = ["job", "branch", "term", "town"]
ENCODERS = sorted(name for name in ce.__all__ if name.endswith("Encoder"))
# These fit a model to each column, which takes long.
SLOW = {"GLMMEncoder", "RankHotEncoder"}
NOT_IN_2_7 = {"CatBoostEncoder": "gives NaN under pandas 3", "HashingEncoder": "records no dtypes"}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] if name in SLOW else []) for name in ENCODERS]
)
def test_every_encoder_is_saved_and_binds_a_csv_as_it_did_the_frame(name, tmp_path):
    if name in NOT_IN_2_7 and ce.__version__.startswith("2.7."):
        pytest.skip(f"In this release it {NOT_IN_2_7[name]}.")
    settings = {"max_process": 1} if name == "HashingEncoder" else {}
    model = fitted(make_pipeline(getattr(ce, name)(cols=LEVELS, **settings), Ridge()), X, DEFAULTED)
    engine = "predict" if name == "HashingEncoder" else "linear"  # It adds the columns' hashes up.
    assert_curves_match(model, reloaded(model, tmp_path), csv_table(X, tmp_path), X, engine)


def test_a_hashing_encoder_that_records_no_dtypes_gets_a_files_own_spelling(tmp_path):
    model = fitted(make_pipeline(ce.HashingEncoder(cols=LEVELS, max_process=1), Ridge()), X, DEFAULTED)
    vars(model[0]).pop("feature_dtypes_in_", None)
    as_text = X.astype({"term": "str"})
    np.testing.assert_array_equal(model.predict(as_text), model.predict(X))
    assert_curves_match(model, model, csv_table(X, tmp_path), as_text, "predict")


def test_every_encoder_is_listed():
    kinds = [getattr(ce, name) for name in ENCODERS]
    assert [kind for kind in kinds if ("ObjectNode", kind.__module__, kind.__name__) not in allowed()] == []


def variants():
    columns = make_column_transformer((ce.BinaryEncoder(), ["job", "branch"]), (ce.WOEEncoder(), ["town"]))
    yield "in a column transformer", [columns], "trees"
    yield "on an array", [SimpleImputer(strategy="most_frequent"), ce.TargetEncoder()], "trees"
    yield "named columns", [ce.OneHotEncoder(use_cat_names=True, drop_invariant=True, return_df=False)], "trees"
    yield "two encoders", [ce.CountEncoder(cols=["job"]), ce.OrdinalEncoder(handle_missing="return_nan")], "trees"
    yield "one hashed column", [ce.HashingEncoder(cols=["branch"], max_process=1), ce.OrdinalEncoder()], "trees"
    codes = [{"col": "job", "mapping": {"cook": 1, "pilot": 2}}]
    yield "given codes", [ce.OrdinalEncoder(cols=["job"], mapping=codes), ce.CountEncoder()], "trees"
    yield "nested folds", [wrapper.NestedCVWrapper(ce.TargetEncoder(), random_state=0)], "trees"
    if "composite_cols" in ce.TargetEncoder().get_params():
        yield "merged levels", [ce.TargetEncoder(min_group_size=20)], "trees"
        yield "joined columns", [ce.TargetEncoder(composite_cols=[("job", "branch")])], "predict"


@pytest.mark.parametrize(("steps", "engine"), [pytest.param(*rest, id=name) for name, *rest in variants()])
def test_encoders_in_other_places(steps, engine, tmp_path):
    model = fitted(make_pipeline(*steps, DecisionTreeRegressor(max_depth=6, random_state=0)), X, DEFAULTED)
    assert_curves_match(model, reloaded(model, tmp_path), csv_table(X, tmp_path), X, engine)


def test_an_encoder_for_each_of_several_classes(tmp_path):
    grade = pd.qcut(RISK, 3, labels=["low", "mid", "high"]).astype("str")
    model = fitted(make_pipeline(wrapper.PolynomialWrapper(ce.TargetEncoder()), LogisticRegression()), X, grade)
    assert_curves_match(model, reloaded(model, tmp_path), csv_table(X, tmp_path), X, "linear")


@pytest.mark.parametrize("dtype", ["category", object])
def test_a_live_model_takes_the_users_dtypes(dtype):
    rows = X.astype(dict.fromkeys(LEVELS, dtype))
    model = fitted(make_pipeline(ce.TargetEncoder(), Ridge()), rows, RISK)
    assert_curves_match(model, model, rows, rows, "linear")


def test_a_model_that_was_fitted_on_an_array_takes_columns_by_position(tmp_path):
    rows = ROWS[["amount", "term"]]
    model = fitted(make_pipeline(ce.TargetEncoder(cols=[1]), Ridge()), rows.to_numpy(), RISK)
    loaded = reloaded(model, tmp_path)
    assert loaded.info.features is None
    np.testing.assert_allclose(loaded.predict(rows)[:, 0], model.predict(rows.to_numpy()))


def test_a_refit_learns_its_own_codes_and_accepts_new_levels(tmp_path):
    model = fitted(make_pipeline(ce.OrdinalEncoder(handle_unknown="error"), Ridge()), X, RISK)
    kept = X["job"] != X["job"][0]
    refitted = Refit(reloaded(model, tmp_path).estimator, seed=0).fit(X[kept], RISK[kept], None)
    expected = fitted(make_pipeline(ce.OrdinalEncoder(), Ridge()), X[kept], RISK[kept])
    np.testing.assert_allclose(refitted.predict(X), expected.predict(X))


def test_a_file_cannot_start_processes(tmp_path):
    model = fitted(make_pipeline(ce.HashingEncoder(max_process=1), Ridge()), X, RISK)
    model[0].max_process = 64
    assert reloaded(model, tmp_path).original[0].max_process == 1
