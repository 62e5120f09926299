"""Bins and summary figures, against scikit-learn, statsmodels and plain loops."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit, softmax
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from statsmodels.stats.proportion import proportion_confint

from explain import Calibration, Explainer, adapt
from explain.errors import InvalidRequest
from explain.methods.calibration import CalibrationResult
from tests.methods.calibration.worlds import draw, explainer, true_mean
from tests.support.books import FEATURES, loans

LOANS = loans()
LENDER = LogisticRegression().fit(LOANS[FEATURES], LOANS["status"])


def column(bins, field):
    return [getattr(one, field) for one in bins]


def only_model(model, table, target="y", options=None, **roles):
    return Explainer(model, table, target=target, **roles).run(Calibration(**options or {})).models[0]


def constant(value, features):
    return adapt(lambda table: np.full(len(table), value), features=features)


@pytest.mark.parametrize(("n_rows", "n_bins"), [(1000, 10), (1237, 10), (95, 7)])
@pytest.mark.parametrize(
    "estimator", [LogisticRegression(), DecisionTreeClassifier(max_depth=4, random_state=0)], ids=["smooth", "tied"]
)
def test_bins_are_those_of_scikit_learn(estimator, n_rows, n_bins):
    estimator.fit(LOANS[FEATURES], LOANS["status"])
    table = loans(n_rows, seed=1)
    bins = only_model(estimator, table, "status", {"n_bins": n_bins}).bins
    chances = estimator.predict_proba(table[FEATURES])[:, 0]
    observed, predicted = calibration_curve(table["status"] == "bad", chances, n_bins=n_bins, strategy="quantile")
    assert set(column(bins, "output")) == {"bad"}
    assert column(bins, "observed") == pytest.approx(observed)
    assert column(bins, "predicted") == pytest.approx(predicted)


def test_the_positive_class_can_be_named():
    summary = only_model(LENDER, LOANS, "status", positive_class="good").summaries[0]
    assert summary.output == "good"
    assert summary.observed == pytest.approx((LOANS["status"] == "good").mean())


def test_a_row_of_weight_two_counts_as_two_rows():
    table = loans(503, seed=1).assign(copies=np.arange(503) % 3 + 1)
    weighted = only_model(LENDER, table, "status", weights="copies")
    repeated = only_model(LENDER, table.loc[table.index.repeat(table["copies"])], "status")
    for field in ("label", "weight", "predicted", "observed"):
        assert column(weighted.bins, field) == pytest.approx(column(repeated.bins, field))
        assert column(weighted.effects[1].bins, field) == pytest.approx(column(repeated.effects[1].bins, field))
    assert weighted.summaries[0].slope == pytest.approx(repeated.summaries[0].slope)


@pytest.mark.parametrize("kind", ["rare", "counts", "gamma"])
def test_the_unit_of_the_weights_changes_nothing(kind):
    rows = draw(kind, 800, seed=0)
    usual = explainer(kind, rows, is_weighted=True).run(Calibration()).to_frame()
    tiny = explainer(kind, rows.assign(sampling=rows["sampling"] * 1e-9), is_weighted=True).run(Calibration())
    pd.testing.assert_frame_equal(usual.drop(columns="weight"), tiny.to_frame().drop(columns="weight"))


def test_counts_are_ranked_and_compared_as_rates_per_unit_of_exposure():
    rows = draw("counts", 2000, seed=0)
    rows["rate"] = true_mean("counts", rows)
    model = explainer("counts", rows).run(Calibration()).models[0]
    assert model.is_per_exposure
    assert sum(column(model.bins, "n_rows")) == len(rows)
    for one in model.bins:
        inside = rows[rows["rate"].between(one.bounds[0] - 1e-12, one.bounds[1] + 1e-12)]
        assert one.weight == pytest.approx(inside["years"].sum())
        assert one.weight == pytest.approx(rows["years"].sum() / 10, abs=1.1)
        assert one.observed == pytest.approx(inside["y"].sum() / inside["years"].sum())
        assert one.predicted == pytest.approx(np.average(inside["rate"], weights=inside["years"]))
    assert model.summaries[0].ratio == pytest.approx(rows["y"].sum() / (rows["rate"] @ rows["years"]))


def test_equal_rates_share_a_bin_whatever_the_exposure():
    rows = draw("counts", 1000, seed=0).assign(risk=np.arange(1000) % 2 * 0.3)
    assert column(explainer("counts", rows).run(Calibration()).models[0].bins, "n_rows") == [500, 500]


@pytest.mark.parametrize(
    ("kind", "family", "link"),
    [
        ("probability", sm.families.Binomial, logit),
        ("counts", sm.families.Poisson, np.log),
        ("normal", sm.families.Gaussian, np.asarray),
    ],
)
def test_the_slope_is_that_of_a_glm(kind, family, link):
    rows = draw(kind, 3000, seed=0, factor=lambda rows: np.where(rows["risk"] > 0, 0.7, 1))
    offset = rows["log_years"] if kind == "counts" else None
    fit = sm.GLM(rows["y"], sm.add_constant(link(true_mean(kind, rows))), family(), offset=offset).fit(cov_type="HC0")
    model = explainer(kind, rows).run(Calibration()).models[0]
    summary = model.summaries[0]
    assert summary.slope == pytest.approx(fit.params.iloc[1], rel=1e-6)
    assert np.ptp(summary.slope_interval) == pytest.approx(np.ptp(fit.conf_int().to_numpy()[1]), rel=0.05)
    errors = [abs(one.observed - one.predicted) for one in model.bins]
    assert summary.calibration_error == pytest.approx(np.average(errors, weights=column(model.bins, "weight")))


def test_separated_classes_have_no_slope():
    rows = draw("probability", 200, seed=0)
    rows["y"] = (rows["risk"] > 0).astype(int)
    assert explainer("probability", rows).run(Calibration()).models[0].summaries[0].slope is None


@pytest.mark.parametrize("n_events", [0, 3, 150])
def test_a_constant_probability_has_wilsons_interval(n_events):
    table = pd.DataFrame({"x": 1.0, "y": (np.arange(400) < n_events).astype(int)})
    model = adapt(lambda rows: np.tile([0.9, 0.1], (len(rows), 1)), features=["x"], classes=[0, 1])
    (only,) = only_model(model, table).bins
    assert only.interval == pytest.approx(proportion_confint(n_events, 400, method="wilson"), rel=0.005, abs=1e-12)


def test_what_the_predictions_explain_is_not_noise():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(0, 100, 900)})
    table["y"] = table["x"] + random.normal(size=900)
    summary = only_model(adapt(lambda rows: rows["x"].to_numpy(), features=["x"]), table).summaries[0]
    assert np.ptp(summary.interval) == pytest.approx(2 * 1.96 / 30, rel=0.1)


def test_each_kind_of_feature_has_its_own_kind_of_bins():
    order = np.arange(400)
    table = pd.DataFrame(
        {
            "amount": np.where(order < 40, np.nan, order),
            "balance": np.select([order < 20, order < 380], [-order - 1.0, 0], order),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(order, "D"),
            "shop": [None] * 10 + ["a"] * 200 + ["b"] * 150 + [f"rare {index}" for index in range(40)],
            "same": 1,
            "y": order * 1.0,
        }
    )
    model = only_model(constant(200.0, list(table)[:-1]), table, options={"n_bins": 2})
    bins = {effect.feature: effect.bins for effect in model.effects}
    assert {name: column(of_feature, "label") for name, of_feature in bins.items()} == {
        "amount": ["40 to 219", "220 to 399", "(missing)"],
        "balance": ["−20 to −1", "0", "380 to 399"],
        "day": ["2024-01-01 to 2024-07-18", "2024-07-19 to 2025-02-03"],
        "shop": ["a", "b", "(other)", "(missing)"],
        "same": ["1"],
    }
    assert column(bins["amount"], "bounds") == [(40, 219), (220, 399), None]
    assert column(bins["amount"], "observed") == [129.5, 309.5, 19.5]
    assert column(bins["shop"], "observed") == [109.5, 284.5, 379.5, 4.5]


def classifier(n_classes):
    def model(rows):
        return softmax(np.outer(rows["x"], np.linspace(-1, 1, n_classes)), axis=1)

    return model, adapt(model, features=["x"], classes=list(range(n_classes)))


def test_each_of_several_classes_is_compared_with_the_rest():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=300), "y": random.integers(0, 3, 300)})
    function, model = classifier(3)
    bins = only_model(model, table, class_order=[0, 1, 2]).bins
    for position in range(3):
        curve = calibration_curve(table["y"] == position, function(table)[:, position], n_bins=10, strategy="quantile")
        assert [one.observed for one in bins if one.output == str(position)] == pytest.approx(curve[0])


def test_of_very_many_classes_the_commonest_and_the_positive_one_are_covered():
    table = pd.DataFrame({"x": np.linspace(-1, 1, 303), "y": [*range(103), *range(3, 103), *range(3, 103)]})
    result = Explainer(classifier(103)[1], table, target="y", positive_class=1).run(Calibration(n_bins=2))
    outputs = column(result.models[0].summaries, "output")
    assert outputs == ["1", *map(str, range(3, 102))]
    assert "classes-left-out" in column(result.notes, "code")


def test_every_feature_of_a_wide_table_is_checked_and_the_worst_are_kept():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(400, 130))).add_prefix("x")
    model = constant(0.0, list(table))
    table["y"] = 2 * np.sign(table["x129"]) + random.normal(size=400)
    result = Explainer(model, table, target="y").run(Calibration())
    effects = result.models[0].effects
    assert len(effects) == 100
    assert [effect.feature for effect in effects if effect.miscalibrations] == ["x129"]
    assert "worst-features-kept" in column(result.notes, "code")


def test_only_named_features_and_filtered_rows_are_used():
    model = only_model(LENDER, LOANS, "status", {"features": ["noise", "strong"]}, where={"strong": {"min": 0}})
    assert column(model.effects, "feature") == ["noise", "strong"]
    assert sum(column(model.effects[1].bins, "n_rows")) == (LOANS["strong"] >= 0).sum()


def test_decision_scores_are_refused():
    model = LinearSVC().fit(LOANS[FEATURES], LOANS["status"])
    with pytest.raises(InvalidRequest, match="decision scores"):
        Explainer(model, LOANS, target="status").run(Calibration())


@pytest.mark.parametrize("kind", ["rare", "counts", "normal"])
@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows[:1],
        lambda rows: rows[:3],
        lambda rows: rows.assign(y=0),
        lambda rows: rows.assign(y=1, risk=0.0, income=np.nan),
        lambda rows: rows.assign(sampling=10.0 ** np.linspace(-25, 25, len(rows))),
    ],
    ids=["one row", "three rows", "no events", "all constant", "wild weights"],
)
def test_awkward_tables_give_strict_json_and_sentences(kind, change):
    rows = change(draw(kind, 60, seed=0))
    result = explainer(kind, rows, is_weighted=True).run(Calibration())
    assert CalibrationResult.model_validate_json(result.model_dump_json()) == result
    assert result.findings()
    assert result.chart().spec
    for one in result.models[0].bins:
        assert one.interval is None or one.interval[0] <= one.observed <= one.interval[1]


@pytest.mark.parametrize("unit", [1e-50, 1e50])
def test_the_unit_of_the_target_changes_no_verdict(unit):
    rows = draw("gamma", 3000, seed=0, factor=lambda rows: np.where(rows["age"] < 30, 2, 1))
    usual = explainer("gamma", rows).run(Calibration(features=["age"])).models[0]
    model = adapt(lambda table: unit * true_mean("gamma", table), features=["risk", "age"], link="log")
    scaled = only_model(model, rows.assign(y=rows["y"] * unit), options={"features": ["age"]})
    assert scaled.effects[0].z_scores == pytest.approx(usual.effects[0].z_scores)
    assert scaled.summaries[0].ratio_interval == pytest.approx(usual.summaries[0].ratio_interval)
