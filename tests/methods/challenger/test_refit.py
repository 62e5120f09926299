"""A refit is told what the model's own `fit` was, or is refused. Each test fits the training rows as the user would."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import sklearn
import xgboost as xgb
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, VotingRegressor
from sklearn.feature_selection import VarianceThreshold
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from explain import Challenger, Explainer, adapt, dump_model
from explain.errors import InvalidRequest, UnusableModel
from explain.models.files.load import load_model


def sales():
    random = np.random.default_rng(0)
    table = pd.DataFrame({
        "kind": ["a", "b"] * 199 + ["a rare one"] * 2,  # The training rows lack the last.
        "shop": random.integers(0, 12, 400),
        "stars": pd.Categorical(random.integers(1, 6, 400), ordered=True),
        "size": random.normal(size=400),
        "weight": random.lognormal(size=400),
    })  # fmt: skip
    by_shop = 3 * random.normal(size=12)[table["shop"]]
    return table.assign(y=by_shop + table["stars"].astype(int) % 2 + table["size"] + random.normal(0, 0.3, 400))


SALES = sales()
TRAIN = SALES[:300]
TEST = SALES[300:]
NUMBERS = ["shop", "size"]
LGB = {"n_estimators": 8, "max_depth": 2, "min_data_per_group": 5, "learning_rate": 0.3, "verbose": -1, "n_jobs": 1}
XGB = {"n_estimators": 8, "max_depth": 2, "n_jobs": 1}


def challenge(model, table=SALES, **roles):
    method = Challenger(splits=[list(range(300))], candidates=[{"learner": "linear"}])
    return Explainer(model, table, "y", **roles).run(method)


def assert_refitted_as(expected, model, columns=NUMBERS, weights=None):
    """`expected` was fitted on the training rows."""
    found = challenge(model, weights=weights).contenders[-1].metrics["rmse"]
    predictions = expected.predict(TEST[columns])
    assert found == pytest.approx(root_mean_squared_error(TEST["y"], predictions, sample_weight=TEST.get(weights)))


def fit(estimator, rows, columns=NUMBERS, **keywords):
    return estimator.fit(rows[columns], rows["y"], **keywords)


@pytest.mark.parametrize(
    ("wrap", "keyword"),
    [
        (lambda model: model, "categorical_feature"),
        (lambda model: Pipeline([("boost", model)]), "boost__categorical_feature"),
        (lambda model: GridSearchCV(model, {"max_depth": [1, 2]}, cv=2), "categorical_feature"),
    ],
    ids=["alone", "pipeline", "search"],
)
@pytest.mark.parametrize("declared", [["shop"], ["shop", "stars"], "auto"])
def test_lightgbm_keeps_its_categorical_features(tmp_path, wrap, keyword, declared):
    columns = ["shop", "stars", "size"]
    model, expected = (
        fit(wrap(lgb.LGBMRegressor(**LGB)), rows, columns, **{keyword: declared}) for rows in (SALES, TRAIN)
    )
    assert_refitted_as(expected, model, columns)
    (tmp_path / "model").write_bytes(dump_model(model))
    assert_refitted_as(expected, load_model(tmp_path / "model"), columns)


def test_an_estimator_that_is_told_its_levels_is_still_refitted():
    columns = ["shop", "stars", "size"]
    model, expected = (fit(lgb.LGBMRegressor(**LGB), rows, columns) for rows in (SALES, TRAIN))
    assert_refitted_as(expected, adapt(model, levels={"stars": [1, 2, 3, 4, 5]}), columns)


def test_catboost_keeps_its_categorical_features():
    catboost = pytest.importorskip("catboost")
    settings = {"iterations": 8, "depth": 2, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
    fitted = []
    for rows in (SALES, TRAIN):
        wrapped = TransformedTargetRegressor(catboost.CatBoostRegressor(**settings, random_seed=0))
        fitted.append(fit(wrapped, rows, cat_features=["shop"]))
    assert_refitted_as(fitted[1], fitted[0])


@pytest.mark.parametrize(
    ("booster", "keywords"),
    [
        (lambda: lgb.LGBMRegressor(**LGB), {"boost__categorical_feature": [3], "boost__feature_name": list("abcde")}),
        (lambda: lgb.LGBMRegressor(**LGB, monotone_constraints=[0, 0, 0, 0, -1]), {}),
        (lambda: xgb.XGBRegressor(**XGB, monotone_constraints=(0, 0, 0, 1)), {}),
        (lambda: xgb.XGBRegressor(**XGB, interaction_constraints="[[0, 3], [4]]"), {}),
    ],
    ids=["categorical", "monotone in lightgbm", "monotone in xgboost", "interactions"],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_settings_stay_on_their_columns_when_the_training_rows_lack_a_level(booster, keywords):
    def pipeline(categories):
        encoder = make_column_transformer((OneHotEncoder(categories=categories), ["kind"]), remainder="passthrough")
        return Pipeline([("encode", encoder), ("boost", booster())])

    columns = ["kind", *NUMBERS]
    expected = fit(pipeline([sorted(set(SALES["kind"]))]), TRAIN, columns, **keywords)
    assert_refitted_as(expected, fit(pipeline("auto"), SALES, columns, **keywords), columns)


def test_settings_by_position_are_refused_where_the_columns_move():
    table = SALES.assign(rare=1.0 * (SALES.index > 390))
    pipeline = make_pipeline(VarianceThreshold(), xgb.XGBRegressor(**XGB, monotone_constraints=(0, 1)))
    with pytest.raises(UnusableModel, match="by position"):
        challenge(fit(pipeline, table, ["rare", *NUMBERS]), table)


def test_early_stopping_becomes_its_rounds_and_other_callbacks_stay():
    def schedule():
        return xgb.callback.LearningRateScheduler(lambda number: 0.9 / (1 + number))

    model = xgb.XGBRegressor(max_depth=2, n_jobs=1, callbacks=[schedule(), xgb.callback.EarlyStopping(rounds=2)])
    fit(model, SALES, eval_set=[(TEST[NUMBERS], TEST["y"] * 0.5)], verbose=False)
    assert model.best_iteration < 90
    expected = xgb.XGBRegressor(max_depth=2, n_jobs=1, callbacks=[schedule()], n_estimators=model.best_iteration + 1)
    assert_refitted_as(fit(expected, TRAIN), model)


@pytest.mark.skipif(lgb.__version__.startswith("4.6."), reason="LightGBM 4.6 has no `eval_X`")
def test_a_member_of_an_ensemble_runs_its_own_rounds():
    def vote(booster):
        return VotingRegressor([("boost", booster), ("ridge", Ridge())])

    stopping = {"eval_X": TEST[NUMBERS], "eval_y": TEST["y"] * 0.5, "callbacks": [lgb.early_stopping(2, verbose=False)]}
    with sklearn.config_context(enable_metadata_routing=True):
        booster = lgb.LGBMRegressor(**LGB | {"n_estimators": 99}).set_fit_request(**dict.fromkeys(stopping, True))
        model = fit(vote(booster), SALES, **stopping)
    n_rounds = model.estimators_[0].best_iteration_
    assert n_rounds < 90
    assert_refitted_as(fit(vote(lgb.LGBMRegressor(**LGB | {"n_estimators": n_rounds})), TRAIN), model)


def test_a_search_does_not_undo_early_stopping():
    search = GridSearchCV(
        xgb.XGBRegressor(max_depth=2, n_jobs=1, early_stopping_rounds=2), {"n_estimators": [60]}, cv=2
    )
    fit(search, SALES, eval_set=[(TEST[NUMBERS], TEST["y"] * 0.5)], verbose=False)
    n_rounds = search.best_estimator_.best_iteration + 1
    assert n_rounds < 50
    assert_refitted_as(fit(xgb.XGBRegressor(**XGB | {"n_estimators": n_rounds}), TRAIN), search)


def test_zeros_stay_missing():
    model = xgb.XGBRegressor(**XGB).fit(csr_matrix(SALES[NUMBERS]), SALES["y"])
    assert_refitted_as(fit(xgb.XGBRegressor(**XGB, missing=0), TRAIN), adapt(model, missing=0, features=NUMBERS))


def test_routed_weights_reach_every_step_that_asked_for_them():
    fitted = []
    with sklearn.config_context(enable_metadata_routing=True):
        for rows in (SALES, TRAIN):
            scaler = StandardScaler().set_fit_request(sample_weight="exposure")
            ridge = Ridge(alpha=500).set_fit_request(sample_weight=True)
            weights = rows["weight"]
            fitted.append(fit(make_pipeline(scaler, ridge), rows, exposure=weights, sample_weight=weights))
    assert_refitted_as(fitted[1], fitted[0], weights="weight")
    with pytest.raises(InvalidRequest, match="fitted with row weights"):
        challenge(fitted[0])


@pytest.mark.parametrize(
    "estimator",
    [
        lgb.LGBMRegressor(**LGB, subsample=0.7, subsample_freq=1),
        xgb.XGBRegressor(**XGB, subsample=0.7),
        DecisionTreeRegressor(max_depth=2),
        GradientBoostingRegressor(n_estimators=2, subsample=0.7),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_model_that_shows_weights_is_not_refitted_without_them(estimator):
    assert challenge(fit(estimator, SALES)).contenders
    fit(estimator, SALES, sample_weight=SALES["weight"])
    assert challenge(estimator, weights="weight").contenders
    with pytest.raises(InvalidRequest, match="fitted with row weights"):
        challenge(estimator)


class Grouped(RegressorMixin, BaseEstimator):
    def fit(self, X, y, region=None):
        self.mean_ = y.mean()
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


def asks_for_regions():
    with sklearn.config_context(enable_metadata_routing=True):
        return fit(Grouped().set_fit_request(region=True), SALES, region=SALES["kind"])


def loaded_from_its_own_file():
    model = xgb.XGBRegressor()
    model.load_model(fit(xgb.XGBRegressor(**XGB), SALES).get_booster().save_raw())
    return model


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (
            lambda: fit(lgb.LGBMRegressor(**LGB), SALES, init_model=fit(lgb.LGBMRegressor(**LGB), SALES)),
            "another model",
        ),
        (lambda: fit(xgb.XGBRegressor(**XGB), SALES, xgb_model=fit(xgb.XGBRegressor(**XGB), SALES)), "another model"),
        (
            lambda: fit(lgb.LGBMRegressor(**LGB), SALES, callbacks=[lgb.reset_parameter(learning_rate=[0.5, 0.1] * 4)]),
            "learning rate",
        ),
        (loaded_from_its_own_file, "load_model"),
        (asks_for_regions, "asks for 'region'"),
    ],
    ids=["init_model", "xgb_model", "reset_parameter", "load_model", "routing"],
)
def test_what_cannot_be_told_again_is_refused(build, cause):
    with pytest.raises(UnusableModel, match=f"cannot be refitted.*{cause}"):
        challenge(build(), SALES[[*NUMBERS, "y"]])


def test_weights_that_left_no_trace_show_in_the_mean_prediction():
    table = SALES.assign(y=SALES["size"] + SALES["weight"] > 3)

    def notes(model, **keywords):
        return [note.code for note in challenge(fit(model, table, **keywords), table).notes]

    assert "unlike-refit" in notes(LogisticRegression(), sample_weight=1 + 7 * table["y"])
    assert "unlike-refit" not in notes(LogisticRegression(class_weight="balanced"))
    assert "unlike-refit" not in notes(LogisticRegression())


@pytest.mark.parametrize("seed", range(4))
def test_class_weights_on_a_rare_class_are_not_taken_for_lost_weights(seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.normal(size=(6000, 4)), columns=list("abcd"))
    is_bad = pd.Series(random.random(6000) < 1 / (1 + np.exp(3.6 - rows["a"])), name="bad")
    model = LogisticRegression(class_weight="balanced").fit(rows[2000:], is_bad[2000:])
    method = Challenger(n_splits=2, candidates=[{"learner": "linear"}])
    result = Explainer(model, rows[:2000], is_bad[:2000]).run(method)
    assert "unlike-refit" not in [note.code for note in result.notes]
