"""The last word belongs to the user's own model. These tests break each link of the chain, and expect a refusal."""

import re
import threading

import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
import xgboost
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestRegressor, StackingClassifier, VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from explain import Explainer, PartialDependence, Performance, adapt, dump_model
from explain.errors import Mismatch, UnusableModel
from explain.models.adapters import estimator as estimator_adapter
from explain.models.adapters.lightgbm.levels import RecordedLevels
from explain.models.binding import bind
from explain.models.files.load import load_model
from explain.tables.table import Table
from tests.support import oracle

IRIS, SPECIES = load_iris(return_X_y=True, as_frame=True)
RANDOM = np.random.default_rng(0)
N_ROWS = 2000
HOMES = pd.DataFrame(
    {
        "area": RANDOM.normal(size=N_ROWS),
        "town": RANDOM.choice(["Oslo", "Rome", "Lima"], N_ROWS),
        "floor": RANDOM.choice([7, 8, 9], N_ROWS),
    }
)
# Each of these occurs once, in a row that an even spread passes over.
HOMES.loc[101, "town"] = "Kyiv"
HOMES.loc[[203, 305, 407, 509], "area"] = [np.nan, 0, 9, -9]
PRICE = HOMES["area"].fillna(0) + HOMES["town"].map({"Oslo": 0, "Rome": 1, "Lima": 3, "Kyiv": 9}) + HOMES["floor"]
FEW = {"n_estimators": 5, "n_jobs": 1}


def pipeline():
    encoder = make_column_transformer(
        (SimpleImputer(), ["area"]), (OneHotEncoder(handle_unknown="ignore"), ["town", "floor"])
    )
    return make_pipeline(encoder, Ridge())


PIPELINE = pipeline().fit(HOMES, PRICE)


def explained(model, data):
    """What a method takes the model to predict for the first 100 rows."""
    explainer = model if isinstance(model, Explainer) else Explainer(model, data)
    method = PartialDependence(features=explainer.study.features[:1], ice_rows=list(range(100)), grid_size=2)
    return oracle.stacked(explainer.run(method).models[0].predictions)


def assert_explained_as(model, data, estimator, original):
    oracle.assert_close(explained(model, data), oracle.predictions(estimator, original[:100]), 1e-6)


# The copy


def stacked_svc():
    return StackingClassifier([("svc", SVC(decision_function_shape="ovo"))], LogisticRegression()).fit(IRIS, SPECIES)


def test_a_stack_keeps_reading_the_scores_for_pairs_that_it_was_fitted_on():
    model = stacked_svc()
    assert_explained_as(model, IRIS, model, IRIS)


@pytest.mark.parametrize(
    "around",
    [
        lambda svc: svc,
        lambda svc: GridSearchCV(make_pipeline(StandardScaler(), svc), {}, cv=2),
        lambda svc: StackingClassifier([("logistic", LogisticRegression(max_iter=500))], svc, cv=2),
    ],
)
@pytest.mark.parametrize("labels", [SPECIES, SPECIES + 2 * (IRIS["sepal length (cm)"] > 7)], ids=["3", "4"])
def test_scores_for_pairs_are_explained_by_class(around, labels):
    by_pair, by_class = (around(SVC(decision_function_shape=shape)).fit(IRIS, labels) for shape in ("ovo", "ovr"))
    assert_explained_as(by_pair, IRIS, by_class, IRIS)


class AroundSvc(ClassifierMixin, BaseEstimator):
    def __init__(self, shape):
        self.shape = shape

    def fit(self, rows, target):
        self.svc_ = SVC(decision_function_shape=self.shape).fit(rows, target)
        self.classes_ = self.svc_.classes_
        return self

    def predict(self, rows):
        return self.svc_.predict(rows)

    def decision_function(self, rows):
        return self.svc_.decision_function(rows)


def test_own_code_that_passes_on_scores_for_pairs_is_refused():
    by_pair, by_class = (AroundSvc(shape).fit(IRIS, SPECIES) for shape in ("ovo", "ovr"))
    assert_explained_as(by_class, IRIS, by_class, IRIS)
    with pytest.raises(UnusableModel, match="scores pairs of classes"):
        explained(by_pair, IRIS)


def test_a_baseline_that_draws_at_random_is_scored_but_not_explained():
    explainer = Explainer(DummyClassifier(strategy="stratified", random_state=0).fit(IRIS, SPECIES), IRIS, SPECIES)
    assert explainer.run(Performance()).models[0].metrics["accuracy"] < 0.5
    with pytest.raises(UnusableModel, match="draws at random"):
        explainer.run(PartialDependence())


@pytest.mark.parametrize("method", [PartialDependence(), Performance()])
@pytest.mark.parametrize("is_file", [False, True])
def test_a_copy_that_predicts_something_else_is_refused_with_the_row_and_both_numbers(
    monkeypatch, stored, method, is_file
):
    monkeypatch.setitem(estimator_adapter._COPY_SETTINGS, "decision_function_shape", "ovr")
    model = stacked_svc()
    data = IRIS.assign(species=SPECIES)
    given = (load_model(stored(dump_model(model))), Table.from_frame(data)) if is_file else (model, data)
    with pytest.raises(UnusableModel) as refusal:
        Explainer(*given, "species").run(method)

    pattern = r"For row (\d+), your model predicts (\S+) for the class '(\d)', but (\S+) as"
    row, own, label, changed = re.match(pattern, str(refusal.value)).groups()
    assert float(own) == pytest.approx(model.predict_proba(IRIS)[int(row), int(label)], rel=1e-6)
    model.estimators_[0].decision_function_shape = "ovr"
    assert float(changed) == pytest.approx(model.predict_proba(IRIS)[int(row), int(label)], rel=1e-6)


class LabelsFollowASetting(ClassifierMixin, BaseEstimator):
    def __init__(self, verbose=True):
        self.verbose = verbose
        self.classes_ = np.array(["no", "yes"])

    def fit(self, *_):
        return self

    def predict_proba(self, rows):
        return np.full((len(rows), 2), 0.5)

    def predict(self, rows):
        return np.full(len(rows), "yes" if self.verbose else "no")


def test_labels_are_checked_too():
    with pytest.raises(UnusableModel, match="predicts 'yes', but 'no'"):
        Explainer(LabelsFollowASetting(), IRIS, np.where(SPECIES, "yes", "no")).run(Performance())


def test_the_original_starts_no_thread_and_prints_nothing(capfd, monkeypatch):
    members = [
        ("forest", RandomForestRegressor(3, n_jobs=2, verbose=60)),
        ("light", lightgbm.LGBMRegressor(n_estimators=3, verbose=2)),
        ("extreme", xgboost.XGBRegressor(n_estimators=3, verbosity=3)),
    ]
    model = adapt(VotingRegressor(members).fit(IRIS, SPECIES))
    capfd.readouterr()
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("A thread was started."))
    oracle.assert_close(model.predict_original(IRIS), model.predict(IRIS))
    assert capfd.readouterr() == ("", "")


def test_a_pipeline_that_was_fitted_under_a_global_setting_is_checked_under_it():
    steps = make_column_transformer((StandardScaler(), ["petal width (cm)"]))
    with sklearn.config_context(transform_output="pandas"):
        model = make_pipeline(SimpleImputer(), steps, Ridge()).fit(IRIS, SPECIES)
        expected = model.predict(IRIS)
    oracle.assert_close(explained(model, IRIS)[:, 0], expected[:100])


# The binding


def sabotage(monkeypatch, feature, change):
    bind_column = bind._bind_column

    def faulty(table, name, expected):
        column = bind_column(table, name, expected)
        if name == feature:
            column.values = change(column.values)
        return column

    monkeypatch.setattr(bind, "_bind_column", faulty)


@pytest.mark.parametrize(
    ("feature", "change", "row"),
    [
        ("town", lambda town: town.replace("Kyiv", "Oslo"), 101),
        ("town", lambda town: town.mask(town == "Kyiv"), 101),
        ("area", lambda area: area.fillna(1), 203),
        ("area", lambda area: area.mask(area == 0), 305),
        ("area", lambda area: area.clip(upper=8), 407),
        ("area", lambda area: area.clip(lower=-8), 509),
    ],
)
@pytest.mark.parametrize(
    "data",
    [HOMES, HOMES.assign(floor=HOMES["floor"].astype(str), spare=0).rename(columns={"floor": "Floor"}).iloc[:, ::-1]],
    ids=["as in training", "to be converted"],
)
def test_a_binding_that_is_wrong_in_one_row_is_refused(monkeypatch, data, feature, change, row):
    sabotage(monkeypatch, feature, change)
    with pytest.raises(UnusableModel, match=f"For row {row}, your model predicts"):
        Explainer(PIPELINE, data, PRICE).run(Performance())


def test_columns_that_are_matched_wrongly_are_refused(monkeypatch):
    monkeypatch.setattr(bind, "feature_columns", lambda *_: list(IRIS)[::-1])
    with pytest.raises(UnusableModel, match="your model predicts"):
        explained(Ridge().fit(IRIS, SPECIES), IRIS)


@pytest.mark.parametrize("as_given", [lambda model: model, lambda model: model.booster_], ids=["estimator", "booster"])
def test_levels_on_another_column_than_the_users_are_refused_with_the_hint(monkeypatch, as_given):
    codes = HOMES["floor"] - 7
    data = pd.DataFrame({"rooms": codes, "stars": pd.Categorical(codes[::-1], [2, 1, 0], ordered=True)})
    model = lightgbm.LGBMRegressor(verbose=-1, **FEW).fit(data, data["rooms"] + 3 * data["stars"].astype(int))
    monkeypatch.setattr(RecordedLevels, "dtypes", lambda *_: {0: pd.CategoricalDtype([2, 1, 0])})
    with pytest.raises(Mismatch, match=r"which of 'rooms', 'stars' were categories.*`levels`"):
        explained(as_given(model), data)


def test_a_bare_xgboost_booster_is_called_itself(monkeypatch):
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(IRIS, SPECIES), 5)
    monkeypatch.setattr(booster, "save_raw", booster[:4].save_raw)
    with pytest.raises(UnusableModel, match="your model predicts"):
        explained(booster, IRIS)


def test_a_booster_from_an_estimators_file_uses_every_round_as_its_own_predict_does(tmp_path):
    estimator = xgboost.XGBRegressor(early_stopping_rounds=3, **FEW)
    estimator.fit(IRIS, SPECIES, eval_set=[(IRIS, -SPECIES)], verbose=False).save_model(tmp_path / "model.json")
    booster = xgboost.Booster(model_file=tmp_path / "model.json")
    oracle.assert_close(explained(booster, IRIS)[:, 0], booster.predict(xgboost.DMatrix(IRIS[:100])), 1e-6)


@pytest.mark.parametrize(
    "data",
    [
        HOMES.assign(floor=HOMES["floor"].astype(str)),
        HOMES.assign(town=HOMES["town"].str.upper() + " "),
        HOMES.assign(area=HOMES["area"].map(repr).replace("nan", "?")),
        HOMES.convert_dtypes(),
        HOMES.assign(spare=1).rename(columns=str.title).iloc[:, ::-1].set_axis(["same"] * N_ROWS),
    ],
)
def test_documented_conversions_pass(data):
    assert_explained_as(PIPELINE, data, PIPELINE, HOMES)


@pytest.mark.parametrize(("fitted_on", "given"), [(np.nan, None), (None, np.nan), (np.nan, "NA")])
def test_a_marker_that_the_model_takes_for_a_new_level_is_refused(fitted_on, given):
    def with_missing(marker):
        return HOMES.assign(
            town=pd.Series([marker if town == "Lima" else town for town in HOMES["town"]], dtype=object)
        )

    model = pipeline().fit(with_missing(fitted_on), PRICE)
    with pytest.raises(Mismatch, match=rf"'town' holds {given!r}, which .* Write it as {fitted_on!r}"):
        explained(model, with_missing(given))
    assert_explained_as(model, with_missing(fitted_on), model, with_missing(fitted_on))


CATEGORIES = HOMES.astype({"town": "category", "floor": "category"})


@pytest.mark.parametrize(
    "estimator", [lightgbm.LGBMRegressor(verbose=-1, **FEW), xgboost.XGBRegressor(enable_categorical=True, **FEW)]
)
@pytest.mark.parametrize(
    "data",
    [
        HOMES,
        CATEGORIES.iloc[:, ::-1],
        CATEGORIES.assign(floor=CATEGORIES["floor"].cat.reorder_categories([9, 7, 8])),
        CATEGORIES.assign(floor=HOMES["floor"].astype(str).astype("category")),
    ],
    ids=["text", "columns reordered", "levels reordered", "levels as text"],
)
def test_a_booster_gets_its_categories_however_the_user_holds_them(estimator, data):
    estimator.fit(CATEGORIES, PRICE)
    booster = estimator.booster_ if hasattr(estimator, "booster_") else estimator.get_booster()
    for model in (estimator, booster):
        assert_explained_as(model, data, estimator, CATEGORIES)


def test_a_column_that_cannot_reach_the_users_code_as_it_is_is_named():
    data = HOMES.assign(rooms=[["hall"] * (floor - 6) for floor in HOMES["floor"]])
    with pytest.raises(UnusableModel, match=r"'rooms' holds \['hall'"):
        explained(lambda rows: rows["rooms"].map(len) / 2, data)


def test_code_that_needs_an_index_without_gaps_is_called_on_the_whole_frame():
    def model(rows):
        return rows.assign(twice=pd.Series(2 * rows["floor"].to_numpy()))["twice"].fillna(0)

    assert_explained_as(model, HOMES, model, HOMES)


def test_the_user_may_go_on_changing_the_frame_and_the_model():
    numbers = IRIS.to_numpy(copy=True)
    frame = pd.DataFrame(numbers, columns=IRIS.columns, copy=False)
    model = Ridge().fit(frame, SPECIES)
    expected = model.predict(frame)
    explainer = Explainer(model, frame)
    numbers *= 2
    model.fit(frame, -SPECIES)
    oracle.assert_close(explained(explainer, None)[:, 0], expected[:100])
