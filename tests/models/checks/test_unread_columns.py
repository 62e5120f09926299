"""A column is a feature only if the model reads it, and the user's own code must be tried to find that out."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from explain import Challenger, Explainer, PartialDependence, Performance, PermutationImportance, Shap, adapt
from explain.errors import InvalidRequest, PredictionFailed
from tests.support import oracle

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"a": RANDOM.normal(size=3000), "b": RANDOM.normal(size=3000), "c": RANDOM.normal(size=3000)})
Y = X["a"] * X["b"] + X["a"]
TABLE = X.assign(id=np.arange(3000), name=RANDOM.choice(["Ann", "Bo"], 3000))


class Product(TransformerMixin, BaseEstimator):
    def fit(self, rows, target=None):
        return self

    def transform(self, rows):
        return rows[["a"]].assign(both=rows["a"] * rows["b"])


OWN_STEP = make_pipeline(Product(), Ridge()).fit(X, Y)


def in_one_row(rows):
    is_chosen = rows["a"] == X["a"][1234]
    return rows["a"] + (rows["c"] * is_chosen if is_chosen.any() else 0)


@pytest.mark.parametrize(
    ("model", "data", "features"),
    [
        (OWN_STEP, TABLE, ["a", "b"]),
        (CalibratedClassifierCV(make_pipeline(Product(), LogisticRegression())).fit(X, Y > 0), TABLE, ["a", "b"]),
        (lambda rows: rows["c"] * (rows["name"] == "Bo"), TABLE, ["c", "name"]),
        (lambda rows: rows.iloc[:, 1] ** 2, TABLE, ["a", "b"]),
        (lambda rows: rows.iloc[:, 0], X.assign(b=X["a"]), ["a"]),
        (lambda rows: rows.sum(axis=1), X.assign(c=0), ["a", "b", "c"]),
        (lambda rows: rows.max(axis=1), X.assign(c=-100), ["a", "b", "c"]),
        (in_one_row, TABLE, ["a", "c"]),
        (lambda rows: rows["a"] + rows.get("c", 0) * (rows["a"] == X["a"][1234]), TABLE, ["a", "c"]),
        (lambda rows: rows["a"] + rows.get("c", 0) * (rows["a"] > rows["b"]), X.assign(b=X["a"]), ["a", "b", "c"]),
        (lambda rows: rows["a"] + rows.get("c", 0) * (rows["a"] > 50), X, ["a", "c"]),
        (lambda rows: np.ones(len(rows)), X, ["a", "b", "c"]),
        (adapt(lambda rows: rows["a"], features=["a", "c"]), TABLE, ["a", "c"]),
    ],
)
def test_the_features_are_the_columns_that_are_read(model, data, features):
    result = Explainer(model, data).run(PartialDependence(grid_size=2, ice_rows=[0, 1234], n_rows=10)).models[0]
    assert [effect.feature for effect in result.effects] == features
    expected = oracle.predictions(getattr(model, "model", model), data)[[0, 1234]]
    oracle.assert_close(oracle.stacked(result.predictions), expected)


def test_records_need_no_unread_column():
    result = Explainer(OWN_STEP, TABLE).run(Shap(records=[{"a": 1, "b": 2}], n_background=10))
    assert result.models[0].features == ["a", "b"]


def test_an_unread_column_may_still_be_named():
    result = Explainer(OWN_STEP, TABLE, Y).run(PermutationImportance(features=["a", "id"], n_rows=200))
    assert {row.feature: row.ratio > 1 for row in result.models[0].importances} == {"a": True, "id": False}


def test_a_column_that_only_a_grid_reaches_is_given_back():
    def model(rows):
        return rows["a"] + (rows["c"] if (rows["a"] == 50).all() else 0)

    def by_row(rows):
        return pd.concat(model(group) for _, group in rows.groupby(rows["a"] == 50)).loc[rows.index]

    effect = Explainer(by_row, X).run(PartialDependence(features=["a"], grid={"a": [0, 50]})).models[0].effects[0]
    oracle.assert_close(effect.average["prediction"], [0, 50 + X["c"].mean()])


def test_a_target_that_a_step_was_fitted_beside_is_not_taken_for_an_input():
    table = X.assign(y=Y)
    model = make_pipeline(FunctionTransformer(lambda rows: rows[["a", "b"]]), Ridge()).fit(table, Y)
    found = Explainer(model, table, "y").run(Performance()).models[0]
    assert found.metrics["r2"] == pytest.approx(model.score(table, Y))


class DropsTarget(TransformerMixin, BaseEstimator):
    """It learns from the target's column, which it then drops."""

    def fit(self, rows, target=None):
        self.slope_ = rows["y"].cov(rows["a"] * rows["b"])
        return self

    def transform(self, rows):
        return rows.drop(columns="y").assign(both=self.slope_ * rows["a"] * rows["b"])


WITH_TARGET = X.assign(y=Y).head(300)
DROPS_TARGET = make_pipeline(DropsTarget(), Ridge()).fit(WITH_TARGET, WITH_TARGET["y"])


@pytest.mark.parametrize("model", [DROPS_TARGET, lambda rows: DROPS_TARGET.predict(rows)])
def test_a_target_that_the_code_drops_is_no_feature(model):
    explainer = Explainer(model, WITH_TARGET, "y")
    expected = (DROPS_TARGET.predict(WITH_TARGET) - WITH_TARGET["y"]).abs().mean()
    assert explainer.run(Performance()).models[0].metrics["mae"] == pytest.approx(expected)
    assert explainer.run(Shap(rows=[0], n_background=5)).models[0].features == ["a", "b", "c"]


def test_a_refit_learns_from_the_target_that_it_drops():
    findings = Explainer(DROPS_TARGET, WITH_TARGET, "y").run(Challenger()).findings()
    assert "falls short" in findings[0]


def test_a_function_that_reads_the_target_is_refused():
    with pytest.raises(InvalidRequest, match="one of the inputs"):
        Explainer(lambda rows: rows["a"] + rows["y"], WITH_TARGET, "y").run(Performance())


def test_a_function_may_read_the_weights():
    table = WITH_TARGET.assign(years=X["c"].abs())
    found = Explainer(lambda rows: rows["a"] * rows.years, table, "y", weights="years").run(Performance())
    expected = np.average((table["a"] * table["years"] - table["y"]).abs(), weights=table["years"])
    assert found.models[0].metrics["mae"] == pytest.approx(expected)


def test_the_weights_are_given_to_code_whose_error_does_not_name_them():
    table = WITH_TARGET.assign(years=X["c"].abs())
    ridge = Ridge().fit(table.drop(columns="y"), table["y"])

    def model(rows):
        if list(rows) != list(ridge.feature_names_in_):
            raise ValueError("Bad input")
        return ridge.predict(rows)

    found = Explainer(model, table, "y", weights="years").run(Performance()).models[0]
    assert found.metrics["r2"] == pytest.approx(ridge.score(table.drop(columns="y"), table["y"], table["years"]))


def test_the_target_does_not_stand_in_for_a_column_that_the_data_lacks():
    def model(rows):
        if rows.shape[1] != 3:
            raise ValueError("To predict 'y', three columns are needed")
        return rows.to_numpy() @ [1, 2, 3]

    with pytest.raises(PredictionFailed, match="three columns"):
        Explainer(model, WITH_TARGET.drop(columns="c"), "y")


def test_trials_that_fail_in_native_code_print_nothing(capfd):
    booster = pytest.importorskip("lightgbm").LGBMRegressor(n_estimators=2, verbose=-1).fit(X, Y)
    Explainer(lambda rows: booster.predict(rows), X)
    assert capfd.readouterr() == ("", "")


def test_a_step_for_polars_may_drop_the_target():
    table = pytest.importorskip("polars").from_pandas(WITH_TARGET)
    model = make_pipeline(FunctionTransformer(lambda rows: rows.drop("y")), Ridge()).fit(table, table["y"])
    found = Explainer(model, table, "y").run(Performance()).models[0]
    assert found.metrics["r2"] == pytest.approx(model.score(table, table["y"]))
