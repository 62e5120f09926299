import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, SplineTransformer, StandardScaler
from sklearn.utils import all_estimators

from explain import Explainer, PartialDependence
from explain.errors import UnusableModel
from explain.models.files.load import load_model
from explain.models.files.save import convert, dump_model
from explain.models.files.schema import allowed
from tests.models.binding.people import from_text
from tests.models.files.tampering import entry, saved
from tests.support.zoo import NUMBERS, houses


def test_saving_leaves_the_users_model_as_it_was():
    pipeline = entry("an index of columns").build().model
    dump_model(pipeline)
    assert isinstance(pipeline[0].transformers[0][2], pd.Index)


@pytest.mark.parametrize(
    ("step", "columns"),
    [
        (StandardScaler(), pd.Series([True, True, False, False])),
        (StandardScaler(), slice("size", "age")),
        (StandardScaler(), np.array([0, 1])),
        (StandardScaler(), make_column_selector(pattern="^a", dtype_include=[float, "int64"])),
        (OneHotEncoder(), make_column_selector(dtype_include=pd.CategoricalDtype)),
        (OneHotEncoder(categories=[houses()["town"].cat.categories]), ["town"]),
        (OneHotEncoder(categories=[houses()["town"].astype(str).unique()], dtype=np.int8), ["town"]),
        (OrdinalEncoder(min_frequency=80, handle_unknown="use_encoded_value", unknown_value=-1), ["town"]),
        (FunctionTransformer(np.clip, kw_args={"a_min": 1, "a_max": 3}, feature_names_out="one-to-one"), ["age"]),
        (FunctionTransformer(np.ascontiguousarray), ["age"]),
        (FunctionTransformer(abs), ["age"]),
    ],
)
@pytest.mark.filterwarnings("ignore:Instantiating .*Dtype without any arguments")  # pandas 3.0, in `fit`
def test_what_ordinary_pipelines_hold_survives_saving(load, tmp_path, step, columns):
    rows = houses()[[*NUMBERS, "town"]]
    pipeline = make_pipeline(make_column_transformer((step, columns)), Ridge(), memory=joblib.Memory(None))
    pipeline.fit(rows, houses()["price"])
    np.testing.assert_array_equal(load(dump_model(pipeline)).estimator.predict(rows), pipeline.predict(rows))


def test_a_spline_of_a_constant_column_survives_saving(load):
    rows = houses()[["age"]].assign(same=3.0)
    pipeline = make_pipeline(SplineTransformer(), Ridge()).fit(rows, houses()["price"])
    moved = rows.assign(same=np.resize([2.0, 3, 4], len(rows)))
    np.testing.assert_array_equal(load(dump_model(pipeline)).estimator.predict(moved), pipeline.predict(moved))


@pytest.mark.parametrize(
    "levels",
    [
        pd.cut([1, 7, 20], [0, 5, 10, 50]),
        pd.period_range("2024-01", "2024-03", freq="M"),
        pd.date_range("2024", periods=3),
    ],
    ids=["bands", "months", "days"],
)
@pytest.mark.filterwarnings("ignore:metadata on a dtype is not saved")  # older NumPy, though the metadata is empty
def test_levels_of_pandas_own_types_survive_saving(load, tmp_path, levels):
    rows = pd.DataFrame({"level": levels, "kind": list("aab")})
    pipeline = make_pipeline(OneHotEncoder(), Ridge()).fit(rows, [1, 2, 4])
    for data in (rows, from_text(tmp_path, rows.to_csv(index=False))):
        found = Explainer(load(dump_model(pipeline)), data).run(PartialDependence()).models[0]
        assert found.predictions["prediction"] == pytest.approx(pipeline.predict(rows))


def test_a_loaded_search_draws_from_the_same_distributions(load):
    drawn = load(saved("random search")).estimator.param_distributions
    assert drawn["alpha"].rvs(random_state=0) == stats.loguniform(0.01, 10).rvs(random_state=0)
    assert drawn["max_iter"].rvs(random_state=0) == stats.randint(50, 99).rvs(random_state=0)


def test_a_loaded_model_keeps_both_weights_of_true_and_false(load):
    assert clone(load(saved("weighted forest")).estimator).class_weight == {False: 1, True: 4}


def test_every_estimator_of_this_scikit_learn_is_listed():
    names = {name for name, kind in all_estimators() if ("ObjectNode", kind.__module__, name) not in allowed()}
    assert names == {"Birch"}  # which skops cannot save


@pytest.mark.parametrize(("function", "name"), [(lambda rows: rows, "<lambda>"), (np.sort, "numpy.sort")])
def test_a_function_that_no_setting_allows_is_refused_on_saving(function, name):
    with pytest.raises(UnusableModel, match=f"{name}.*Use a built-in step"):
        dump_model(make_pipeline(FunctionTransformer(function), Ridge()))


def test_a_class_within_a_function_is_refused_on_saving():
    class Local(Ridge):
        pass

    with pytest.raises(UnusableModel, match=r"Local.*Use a built-in step"):
        dump_model(Local())


@pytest.mark.parametrize("name", ["an index of columns", "xgboost json", "lightgbm poisson"])
def test_a_converted_pickle_predicts_the_same(tmp_path, name):
    model, table, target = entry(name).build()
    joblib.dump(model, tmp_path / "model.pkl", compress=3)
    convert(tmp_path / "model.pkl", tmp_path / "model.skops")
    rows = table.drop(columns=target)
    np.testing.assert_allclose(load_model(tmp_path / "model.skops").predict(rows), entry(name).predict(model, rows))


def test_converting_what_is_no_pickle_is_refused_and_writes_nothing(stored, tmp_path):
    with pytest.raises(UnusableModel, match="could not be loaded as a pickle"):
        convert(stored(b"a,b\n"), tmp_path / "model.skops")
    assert not (tmp_path / "model.skops").exists()


class BrokenHere:
    def __reduce__(self):
        return int, ("a tree of another layout",)


@pytest.mark.parametrize("compress", [0, "zlib", "gzip", "bz2", "xz", "lzma"])
def test_a_pickle_that_fails_before_its_stamp_is_read_still_names_its_release(tmp_path, compress):
    joblib.dump({"tree_": BrokenHere(), "_sklearn_version": "1.4.2"}, tmp_path / "model.pkl", compress=compress)
    with pytest.raises(UnusableModel, match=r"saved by scikit-learn 1\.4\.2"):
        convert(tmp_path / "model.pkl", tmp_path / "model.skops")
