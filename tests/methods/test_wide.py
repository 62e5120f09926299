"""Default requests fit themselves to wide tables and many classes, and keep what matters most."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from explain import Ale, Challenger, Explainer, Interactions, PartialDependence, PartialDependence2D, Report, Shap
from explain.core import grids, h_statistic
from explain.errors import LimitExceeded
from explain.methods import METHODS
from explain.methods.challenger import screening
from explain.plotting.selection import ChartSelection
from explain.plotting.view import view_of
from tests.support.requests import reference_for, request_of


def normal(n_rows, n_columns):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(n_rows, n_columns))).add_prefix("x")


def notes(result):
    return {note.code: note.message for note in result.notes}


def covered(result):
    return [effect.feature for effect in result.models[0].effects]


def classifier(X, slopes, n_classes):
    """A multinomial model in which each feature's coefficients are in proportion to its slope."""
    model = LogisticRegression().fit(X[:4], [0, 1, 2, 2])
    model.classes_ = np.arange(n_classes)
    model.coef_ = np.outer(np.linspace(-1, 1, n_classes), slopes)
    model.intercept_ = np.zeros(n_classes)
    return model


@pytest.fixture(scope="module")
def many_columns():
    """The model ignores its first 10 columns of 510. Two of the last have an effect only together."""
    X = normal(60, 510)

    def predict(frame):
        values = frame.to_numpy()
        return values[:, 10:508].sum(axis=1) + 5 * values[:, 508] * values[:, 509] + 0 * values[:, :10].sum(axis=1)

    return Explainer(predict, X)


@pytest.fixture(scope="module")
def many_classes():
    """100 classes and 100 columns, of which the last 30 matter most."""
    X = normal(60, 100)
    model = classifier(X, np.where(np.arange(100) < 70, 0.02, 0.3), 100)
    return Explainer(model, X, np.arange(60))


def test_the_columns_that_the_model_ignores_are_those_left_out(many_columns):
    result = many_columns.run(PartialDependence(grid_size=2))
    assert covered(result) == [f"x{index}" for index in range(10, 510)]
    assert "500 of 510 features" in notes(result)["features-left-out"]


def test_a_chart_says_what_was_left_out_and_draws_the_classes_of_the_findings():
    X = normal(30, 31)
    model = classifier(X, np.zeros(31), 100)
    model.coef_[:10, 1:] = 0.2  # Ten classes move with every feature but the first,
    model.coef_[50, 0] = 1.5  # and one with that alone.
    result = Explainer(model, X).run(PartialDependence(grid_size=3, n_ice=0))
    [figure] = view_of(result).figures(ChartSelection(features=["x0", *covered(result)[1:12]]))
    assert "Only the features that move the predictions most were measured." in figure.caption
    assert "50" in [series.label for series in figure.series]


def test_a_pure_interaction_survives_the_screening(many_columns):
    assert many_columns.run(PartialDependence2D(n_rows=20)).models[0].effects[0].features == ("x508", "x509")


def test_a_feature_with_a_given_grid_is_kept(many_columns):
    assert "x3" in covered(many_columns.run(PartialDependence(grid_size=2, grid={"x3": [0, 1]})))


def test_named_features_are_all_covered(many_columns):
    features = many_columns.study.features
    result = many_columns.run(PartialDependence(features=features, grid_size=2))
    assert covered(result) == features
    assert "features-left-out" not in notes(result)


def test_many_classes_get_fewer_features_and_curves_with_the_same_numbers(many_classes):
    result = many_classes.run(PartialDependence())
    assert covered(result) == [f"x{index}" for index in range(70, 100)]
    assert len(result.models[0].ice_rows) == result.provenance.options["n_ice"] == 5
    assert {"features-left-out", "fewer-curves"} <= notes(result).keys()

    alone = many_classes.run(PartialDependence(features=["x99"], n_ice=50))
    assert len(alone.models[0].ice_rows) == 50
    assert "fewer-curves" not in notes(alone)
    assert result.models[0].effects[-1].average["7"] == pytest.approx(alone.models[0].effects[0].average["7"])


def test_the_note_gives_the_share_that_was_left_out():
    X = normal(100, 40)
    slopes = np.where(np.arange(40) < 10, 1.0, 2.0)
    # In log-odds a feature's total effect is in proportion to its squared slope: 10 / (10 + 30 * 4) is 7.7%.
    result = Explainer(classifier(X, slopes, 100), X).run(Interactions(n_top=0))
    assert {row.feature for row in result.models[0].overall} == set(X.columns[10:])
    [share] = re.findall(r"(\d+)%", notes(result)["features-left-out"])
    assert int(share) == pytest.approx(7.7, abs=1)


def test_too_many_named_curves_are_refused(many_classes):
    grid = {feature: list(range(1000)) for feature in many_classes.study.features}
    with pytest.raises(LimitExceeded, match="n_ice"):
        many_classes.run(PartialDependence(features=list(grid), grid=grid, n_ice=50))


@pytest.mark.slow
def test_the_report_takes_fewer_curves_for_many_classes(many_classes):
    report = many_classes.run(Report(n_top=12))
    [curves] = [section for section in report.sections if section.method == "partial_dependence"]
    assert len(curves.models[0].ice_rows) == 17
    assert "section-failed" not in notes(report)


def test_shap_explains_fewer_rows_and_ale_fewer_features_for_many_columns_and_classes():
    X = normal(40, 400)
    explainer = Explainer(classifier(X, np.where(np.arange(400) < 200, 0.01, 0.1), 100), X)
    result = explainer.run(Shap(), progress=lambda *_: None)  # Progress needs the count of rows too.
    assert result.n_rows == result.provenance.options["n_rows"] == 25
    assert "25 of the 40 rows" in notes(result)["sampled"]
    assert covered(explainer.run(Ale(n_bins=1))) == list(X.columns[200:])


def test_varying_features_in_batches_changes_no_number(monkeypatch):
    X = normal(50, 5)
    explainer = Explainer(lambda frame: frame.prod(axis=1), X)
    whole = [explainer.run(request) for request in (PartialDependence(), Ale())]
    monkeypatch.setattr(grids, "MAX_BATCH_CELLS", 1)
    assert [explainer.run(request) for request in (PartialDependence(), Ale())] == whole


def test_interactions_in_batches_are_the_same(monkeypatch):
    X = normal(30, 4).round().assign(fine=np.arange(30.0))
    explainer = Explainer(lambda frame: frame.prod(axis=1), X)
    whole = explainer.run(Interactions())
    monkeypatch.setattr(h_statistic, "MAX_BATCH_CELLS", 12 * h_statistic.MIN_PART_ROWS)
    assert explainer.run(Interactions()) == whole


def test_correlated_features_are_found_beyond_the_first_columns():
    X = normal(200, 320)
    X["x319"] = X["x318"] + X["x0"] / 10
    result = Explainer(Ridge().fit(X, X["x1"]), X).run(PartialDependence(features=["x319"]))
    assert "'x318', 'x319'" in notes(result)["tied-features"]


@pytest.mark.slow
def test_a_linear_model_of_over_4096_columns_keeps_its_engine():
    X = normal(10, 4100).to_numpy()
    assert Explainer(Ridge().fit(X, X[:, 0]), X).run(Shap(rows=[0])).models[0].engine == "linear"


@pytest.mark.parametrize("method", METHODS)
def test_every_default_request_succeeds_on_a_tf_idf_pipeline(method):
    random = np.random.default_rng(0)
    X = normal(40, 2).assign(text=[" ".join(f"w{word}" for word in random.integers(5000, size=3)) for _ in range(40)])
    vectorizer = TfidfVectorizer(vocabulary=[f"w{word}" for word in range(5000)])
    model = make_pipeline(make_column_transformer((vectorizer, "text"), remainder="passthrough"), Ridge())
    explainer = Explainer(model.fit(X, X["x0"]), X, X["x0"] + X["x1"], reference=reference_for(method, X))
    result = explainer.run(request_of(method, groups_in="x0", goal={"min": 1}))
    assert "section-failed" not in notes(result)
    assert result.to_html()


class TestChallenger:
    @pytest.fixture(autouse=True)
    def room_for_20_columns(self, monkeypatch):
        monkeypatch.setattr(screening, "MAX_WIDE_COLUMNS", 20)

    @pytest.mark.slow
    def test_it_keeps_trends_bends_levels_and_rare_flags(self):
        X = normal(400, 210)
        X["level"] = np.resize(list("abc"), 400)
        X["flag"] = (np.arange(400) % 20 == 0).astype(float)
        y = X["x209"] + X["x208"] ** 2 + 2 * (X["level"] == "b") + 5 * X["flag"]
        numbers = X.drop(columns="level")
        result = Explainer(Ridge().fit(numbers, y), numbers, y).run(Challenger())
        assert result.n_splits == result.provenance.options["n_splits"] == 10
        assert "fewer-splits" in notes(result)
        assert "linear got 20" in notes(result)["features-left-out"]

        request = Challenger(candidates=[{"learner": "additive"}], black_box="xgboost", n_splits=2)
        result = Explainer(None, X, y).run(request)
        assert {"x208", "x209", "level", "flag"} <= {term.feature for term in result.best.terms}
        assert "fewer-splits" not in notes(result)
        assert np.corrcoef(result.estimator().predict(X), y)[0, 1] > 0.9

    def test_the_test_rows_do_not_help_to_choose_features(self):
        """Features chosen on all rows would predict this noise better than a constant does."""
        X = normal(100, 1000)
        y = np.random.default_rng(1).normal(size=100)
        request = Challenger(candidates=[{"learner": "linear"}], n_splits=4)
        result = Explainer(Ridge().fit(X, y), X, y).run(request)
        assert result.best.metrics["rmse"] > result.constant.metrics["rmse"]

    def test_each_fold_predicts_with_the_features_that_it_chose(self):
        """With another fold's columns, the linear model would lose the cross-validation to the tree."""
        X = normal(150, 210)
        y = X["x50"] + X["x100"] + X["x150"]
        request = Challenger(candidates=[{"learner": "regression_tree"}, {"learner": "linear"}], n_splits=4)
        result = Explainer(Ridge().fit(X, y), X, y).run(request)
        assert [contender.times_chosen for contender in result.contenders[:2]] == [0, 4]

    def test_named_features_are_all_used(self):
        X = normal(60, 210)
        request = Challenger(features=list(X), candidates=[{"learner": "linear"}], n_splits=2)
        result = Explainer(Ridge().fit(X, X["x0"]), X, X["x0"] + 1).run(request)
        assert len(result.best.terms) == 210
        assert "features-left-out" not in notes(result)

    def test_too_many_named_features_are_refused_before_any_split(self, monkeypatch):
        X = normal(40, 200)
        request = Challenger(features=list(X), candidates=[{"learner": "additive", "params": {"n_hinges": 20}}])
        monkeypatch.setattr("explain.methods.challenger.method.evaluate", lambda *_: pytest.fail("A split was run."))
        with pytest.raises(LimitExceeded, match="coefficients"):
            Explainer(None, X, X["x0"] + 1).run(request)
