"""The metrics of the positive class, the threshold and the curves, against scikit-learn's and SciPy's."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.svm import LinearSVC

from explain import Explainer, Performance
from explain.errors import InvalidRequest
from tests.support.books import FEATURES, loans, policies

LOANS = loans(1500).assign(weight=1 + np.arange(1500) % 3)
IS_BAD = LOANS["status"] == "bad"
MODEL = LogisticRegression().fit(LOANS[FEATURES], LOANS["status"])


def smooth(rows):
    return pd.DataFrame(MODEL.predict_proba(rows[FEATURES]), columns=MODEL.classes_)


def tied(rows):
    bad = smooth(rows)["bad"].round(2)
    return pd.DataFrame({"bad": bad, "good": 1 - bad})


def run(model, table=LOANS, target="status", threshold=None, **roles):
    return Explainer(model, table, target=target, **roles).run(Performance(threshold=threshold))


def assert_lies_on(points, exact):
    """Both have a row for each point."""
    distances = np.abs(np.array(points)[:, None] - np.array(exact)).max(axis=2)
    assert distances.min(axis=1).max() < 1e-12


@pytest.mark.parametrize("positive_class", ["bad", "good"])
@pytest.mark.parametrize("model", [smooth, tied])
def test_the_positive_classs_metrics_and_curves_are_scikit_learns(model, positive_class):
    threshold = 0.05 if positive_class == "bad" else 0.875
    [found] = run(model, threshold=threshold, weights="weight", positive_class=positive_class).models
    truth = LOANS["status"] == positive_class
    scores = model(LOANS)[positive_class]
    weighted = {"sample_weight": LOANS["weight"]}
    repeated = LOANS.assign(score=scores, truth=truth).loc[LOANS.index.repeat(LOANS["weight"])]
    expected = {
        "average_precision": metrics.average_precision_score(truth, scores, **weighted),
        "ks": ks_2samp(*(rows["score"] for _, rows in repeated.groupby("truth")), method="asymp").statistic,
        "precision": metrics.precision_score(truth, scores >= threshold, **weighted),
        "recall": metrics.recall_score(truth, scores >= threshold, **weighted),
        "accuracy": metrics.accuracy_score(truth, scores >= threshold, **weighted),
    }
    assert {name: found.metrics[name] for name in expected} == pytest.approx(expected, rel=1e-12)
    assert np.trace(found.confusion_matrix.counts) == pytest.approx(expected["accuracy"] * LOANS["weight"].sum())

    [roc] = found.curves.roc
    exact_roc = metrics.roc_curve(truth, scores, drop_intermediate=False, **weighted)
    assert_lies_on(np.c_[roc.false_positive_rate, roc.true_positive_rate, roc.thresholds], np.transpose(exact_roc))
    assert 20 < len(roc.thresholds) <= 101
    assert np.trapezoid([0, *roc.true_positive_rate], [0, *roc.false_positive_rate]) == pytest.approx(
        found.metrics["auc"], abs=0.005
    )
    [curve] = found.curves.precision_recall
    precision, recall, thresholds = metrics.precision_recall_curve(truth, scores, **weighted)
    assert_lies_on(
        np.c_[curve.precision, curve.recall, curve.thresholds], np.c_[precision[:-1], recall[:-1], thresholds]
    )
    [lift] = found.curves.lift
    for threshold, share, gain, ratio in zip(lift.thresholds, lift.share, lift.gain, lift.lift, strict=True):
        picked = repeated["score"] >= threshold
        recall = picked[repeated["truth"]].mean()
        assert (share, gain, ratio) == pytest.approx((picked.mean(), recall, recall / picked.mean()))


def test_ks_is_two_sided():
    def backwards(rows):
        return smooth(rows).rename(columns={"bad": "good", "good": "bad"})

    first, second = run([smooth, backwards]).models
    assert second.metrics["ks"] == pytest.approx(first.metrics["ks"])


def test_decision_scores_take_a_threshold_on_their_own_scale():
    model = LinearSVC().fit(LOANS[FEATURES], LOANS["status"])
    scores = -model.decision_function(LOANS[FEATURES])  # of the first class
    found = run(model, threshold=-0.8).models[0].metrics
    assert found["recall"] == pytest.approx(metrics.recall_score(IS_BAD, scores >= -0.8))
    assert found["average_precision"] == pytest.approx(metrics.average_precision_score(IS_BAD, scores))


def test_a_model_that_picks_no_row_has_no_precision_and_is_said_to():
    result = run(MODEL, threshold=1)
    assert result.models[0].metrics["precision"] is None
    assert result.models[0].metrics["recall"] == 0
    assert "puts no row in class bad" in " ".join(result.findings())


def test_each_of_several_classes_has_curves_and_one_can_have_a_threshold():
    table = LOANS.assign(band=pd.qcut(LOANS["strong"] + LOANS["noise"], 3, labels=["a", "b", "c"]).astype(str))
    model = LogisticRegression().fit(table[["strong"]], table["band"])
    probabilities = model.predict_proba(table[["strong"]])
    curves = run(model, table, "band").models[0].curves.roc
    assert [curve.output for curve in curves] == ["a", "b", "c"]
    exact = metrics.roc_curve(table["band"] == "b", probabilities[:, 1], drop_intermediate=False)[:2]
    assert_lies_on(np.c_[curves[1].false_positive_rate, curves[1].true_positive_rate], np.transpose(exact))

    with pytest.raises(InvalidRequest, match="positive_class"):
        run(model, table, "band", threshold=0.4)
    labels = np.where(probabilities[:, 1] >= 0.4, "b", np.where(probabilities[:, 0] >= probabilities[:, 2], "a", "c"))
    found = run(model, table, "band", threshold=0.4, positive_class="b").models[0].metrics
    assert found["accuracy"] == pytest.approx((labels == table["band"]).mean())
    assert found["precision"] == pytest.approx(metrics.precision_score(table["band"] == "b", labels == "b"))


def test_only_the_hundred_commonest_classes_have_curves():
    table = pd.DataFrame({"y": [*range(103), *range(3, 103)]}).eval("x = y")
    result = run(lambda rows: (np.eye(103)[rows["x"].astype(int)] + 1) / 104, table, "y")
    assert [curve.output for curve in result.models[0].curves.lift] == [str(label) for label in range(3, 103)]
    assert "curves-left-out" in [note.code for note in result.notes]


def test_a_threshold_that_cannot_apply_is_refused():
    with pytest.raises(InvalidRequest, match="from 0 to 1"):
        run(MODEL, threshold=30)
    with pytest.raises(InvalidRequest, match="numbers, not classes"):
        run(Ridge().fit(LOANS[["weak"]], LOANS["strong"]), target="strong", threshold=0.5)


def test_with_an_offset_lift_is_per_unit_of_exposure():
    table = policies(600)
    model = PoissonRegressor(alpha=0).fit(table[FEATURES], table["frequency"], sample_weight=table["exposure"])
    [lift] = run(model, table, "claims", offset="log_exposure").models[0].curves.lift
    rates = model.predict(table[FEATURES])
    assert lift.is_per_exposure
    for threshold, share, gain, mean in zip(lift.thresholds, lift.share, lift.gain, lift.mean_target, strict=True):
        claims, exposure = table.loc[rates >= threshold * (1 - 1e-9), ["claims", "exposure"]].sum()
        expected = (exposure / table["exposure"].sum(), claims / table["claims"].sum(), claims / exposure)
        assert (share, gain, mean) == pytest.approx(expected)


def test_negative_targets_have_means_but_no_gains():
    table = pd.DataFrame({"x": [1.0, 2, 3, 4], "y": [-5.0, 1, 2, 6]})
    [lift] = run(lambda rows: rows["x"], table, "y").models[0].curves.lift
    assert lift.gain is None
    assert lift.mean_target == [6, 4, 3, 1]
