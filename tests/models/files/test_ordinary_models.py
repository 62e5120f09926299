"""What ordinary fitted models hold besides their numbers. Each file must predict as its original does."""

import datetime
from collections import Counter
from decimal import Decimal
from functools import partial

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
import xgboost as xgb
from scipy import sparse, stats
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from explain import Challenger, Explainer, PartialDependence, dump_model
from explain.errors import UnusableModel
from tests.support.releases import skip_on_sklearn_1_5
from tests.support.zoo import LGB, NUMBERS, estimator_outputs, houses

ROWS = houses()[NUMBERS]
PRICE = houses()["price"]
SOLD = houses()["sold_code"]


def assert_survives(load, model, rows=ROWS, dump=dump_model):
    method = PartialDependence(features=["size"], ice_rows=list(range(len(rows))), grid_size=2)
    found = list(Explainer(load(dump(model)), rows).run(method).models[0].predictions.values())[-1]
    np.testing.assert_allclose(found, estimator_outputs(model, rows).reshape(len(rows), -1)[:, -1], rtol=1e-5)


def with_column(step, cells, dtype=object, columns=("extra",)):
    """A pipeline whose step reads a further column of these cells, and its rows."""
    rows = ROWS.assign(extra=pd.Series(cells * (len(ROWS) // len(cells)), dtype=dtype))
    selection = list(columns) if isinstance(columns, tuple) else columns
    steps = make_column_transformer((step, selection), (StandardScaler(), ["size"]))
    return make_pipeline(steps, Ridge()).fit(rows, PRICE), rows


@pytest.mark.parametrize("dump", [dump_model, skops.io.dumps])
@pytest.mark.parametrize(("cells", "dtype"), [(["u", "v", None, "u"], "string"), ([1, 2, None, 1], "Int64")])
def test_an_imputer_of_pandas_na(load, cells, dtype, dump):
    imputer = SimpleImputer(missing_values=pd.NA, strategy="most_frequent")
    assert_survives(load, *with_column(make_pipeline(imputer, OneHotEncoder()), cells, dtype), dump)


@pytest.mark.parametrize(
    "levels",
    [
        [datetime.date(2024, 1, 1), datetime.date(2024, 2, 1)],
        [datetime.datetime(2024, 1, 1, 9), datetime.datetime(2024, 1, 1, 17)],
        [datetime.time(9), datetime.time(17)],
        [Decimal("1.5"), Decimal(2)],
    ],
    ids=lambda levels: type(levels[0]).__name__,
)
def test_levels_of_pythons_own_types(load, levels):
    assert_survives(load, *with_column(OneHotEncoder(), levels))


@pytest.mark.parametrize(
    ("cells", "dtype", "selected"),
    [
        ([1, 2], "Int64", pd.Int64Dtype()),
        ([True, False], "boolean", pd.BooleanDtype),
        (["u", "v"], "string", pd.StringDtype()),
    ],
)
@pytest.mark.filterwarnings("ignore:Instantiating .*Dtype without any arguments")  # pandas 3.0, in `fit`
def test_a_selector_of_nullable_dtypes(load, cells, dtype, selected):
    assert_survives(load, *with_column(OneHotEncoder(), cells, dtype, make_column_selector(dtype_include=[selected])))


def test_a_fixed_vocabulary(load):
    assert_survives(load, *with_column(CountVectorizer(vocabulary=frozenset({"red"})), ["red", "ale"], columns="extra"))


@pytest.mark.parametrize("function", [pd.DataFrame, sparse.csr_matrix, np.radians, partial(np.maximum, 2)])
def test_a_step_of_a_common_function(load, function):
    assert_survives(load, make_pipeline(FunctionTransformer(function), Ridge()).fit(ROWS, PRICE))


@skip_on_sklearn_1_5("does not route weights to a pipeline's `score`")
def test_requests_for_metadata(load):
    with sklearn.config_context(enable_metadata_routing=True):
        ridge = Ridge().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), ridge)
        search = GridSearchCV(pipeline, {"ridge__alpha": [1, 9]}, cv=GroupKFold(2))
        search.fit(ROWS, PRICE, sample_weight=ROWS["age"], groups=ROWS["rooms"])
    assert_survives(load, search)
    assert load(dump_model(search)).chain.final.get_metadata_routing().fit.requests == {"sample_weight": True}


@pytest.mark.parametrize(
    "estimator",
    [
        HistGradientBoostingClassifier(max_iter=2, early_stopping=True, scoring="roc_auc"),
        LogisticRegression(class_weight=Counter(SOLD)),
        RandomizedSearchCV(LogisticRegression(), {"tol": stats.chi2(2)}, n_iter=2, cv=2, random_state=0),
    ],
    ids=["a scorer to stop on", "a counter", "a distribution"],
)
def test_what_training_leaves_behind(load, estimator):
    assert_survives(load, estimator.fit(ROWS, SOLD))


def test_a_booster_that_went_on_from_another(load):
    first = lgb.LGBMRegressor(**LGB).fit(ROWS, PRICE)
    assert_survives(load, lgb.LGBMRegressor(**LGB).fit(ROWS, PRICE, init_model=first))


def test_a_schedule_of_learning_rates_is_left_out_and_so_bars_a_refit(load):
    schedule = xgb.callback.LearningRateScheduler([0.5, 0.1])
    model = xgb.XGBRegressor(n_estimators=2, n_jobs=1, callbacks=[schedule]).fit(ROWS, PRICE)
    assert_survives(load, model)
    with pytest.raises(UnusableModel, match="schedule of learning rates"):
        Explainer(load(dump_model(model)), ROWS, PRICE).run(Challenger())
