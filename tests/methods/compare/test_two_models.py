"""Two versions of a model on one table, against closed forms and the untouched models."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier

from explain import Compare, Explainer, adapt
from explain.errors import Mismatch
from explain.plotting.headlines import Concern
from explain.plotting.view import view_of
from tests.support.generated import FEATURES, fitted, mixed_table

NUMBERS = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 3)), columns=["a", "b", "c"])
MIXED = mixed_table(500)[FEATURES]


def linear(**slopes):
    table = NUMBERS[list(slopes)]
    return LinearRegression().fit(table, table @ pd.Series(slopes))


def compare(old, new, table, roles=None, **options):
    return Explainer({"old": old, "new": new}, table, n_workers=1, **roles or {}).run(Compare(**options))


def test_versions_with_different_features_have_closed_forms():
    old = linear(a=2, b=1)
    new = linear(c=3, a=1)
    table = NUMBERS + 1
    result = compare(old, new, table)

    spreads = (table - table.mean()).abs().mean()
    before, after = (sizes / sizes.sum() for sizes in (spreads * [2, 1, 0], spreads * [1, 0, 3]))
    assert {own.feature: own.share_before for own in result.features} == pytest.approx(before.to_dict())
    assert {own.feature: own.share_after for own in result.features} == pytest.approx(after.to_dict())
    assert result.driver_change == pytest.approx((after - before).abs().sum() / 2)

    predictions = [new.predict(table[["c", "a"]]), old.predict(table[["a", "b"]])]
    moves = np.subtract(*predictions)
    assert result.prediction_shift == pytest.approx(moves.mean())
    assert result.prediction_shift_interval == pytest.approx(ttest_rel(*predictions).confidence_interval(), abs=0.005)
    changes = result.row_changes
    assert changes.mean_absolute == pytest.approx(np.abs(moves).mean())
    assert changes.percentile_95 == pytest.approx(np.quantile(np.abs(moves), 0.95, method="inverted_cdf"))
    assert changes.n_flipped is None
    assert "comes from c went from 0% to" in view_of(result).headlines()[1].text


def test_a_reversed_effect_keeps_its_share_but_is_still_reported():
    result = compare(linear(a=2, b=1), linear(a=-2, b=1), NUMBERS)
    assert result.driver_change == pytest.approx(0, abs=1e-9)
    assert [headline.concern for headline in view_of(result).headlines()] == [Concern.NOTABLE]


def test_identical_models_do_not_differ_even_where_shap_is_sampled():
    model = fitted(RandomForestClassifier(5, random_state=0), "grade")
    result = compare(model, model, MIXED, n_explained=64, n_background=4)
    assert (result.driver_change, result.prediction_shift, result.prediction_psi) == (0, 0, 0)
    assert result.row_changes.n_flipped == 0
    assert [headline.concern for headline in view_of(result).headlines()] == [Concern.REASSURING] * 2


def test_another_link_and_class_order_are_put_on_a_common_scale():
    model = fitted(LogisticRegression(), "grade")
    reordered = adapt(lambda rows: model.predict_proba(rows)[:, [1, 2, 0]], classes=list(model.classes_[[1, 2, 0]]))
    result = compare(model, reordered, MIXED, {"positive_class": "low"}, n_explained=2, n_background=2)
    assert result.scale == "probability"
    assert "links-differ" in [note.code for note in result.notes]
    assert result.after.mean_responses == pytest.approx(result.before.mean_responses)
    assert (result.driver_change, result.prediction_shift, result.prediction_psi) == pytest.approx((0, 0, 0), abs=1e-9)
    assert result.row_changes.n_flipped == 0


def test_flipped_decisions_are_the_models_own():
    old = fitted(LogisticRegression(), "grade")
    new = fitted(LogisticRegression(class_weight={"low": 1, "mid": 5, "high": 1}), "grade")
    table = MIXED.assign(w=np.arange(len(MIXED)) % 3 + 1)
    changes = compare(old, new, table, {"weights": "w"}).row_changes
    labels = table.assign(old=old.predict(MIXED), new=new.predict(MIXED)).query("old != new")
    shares = labels.groupby(["old", "new"])["w"].sum() / table["w"].sum()
    assert changes.n_flipped == len(labels) > 0
    assert changes.share_flipped == pytest.approx(shares.sum())
    assert {(flip.before, flip.after): flip.share for flip in changes.flips} == pytest.approx(shares.to_dict())


def test_a_constant_model_has_no_driver_in_common_with_another():
    constant = DummyRegressor().fit(NUMBERS, NUMBERS["a"])
    assert compare(constant, linear(a=1), NUMBERS[:40]).driver_change == 1
    assert compare(constant, constant, NUMBERS[:40]).driver_change == 0


@pytest.mark.parametrize(
    ("estimator", "target", "message"),
    [
        (LinearRegression(), "amount", "no common scale"),
        (RidgeClassifier(), "passed", "no common scale"),
        (LogisticRegression(), "grade", "the same classes"),
    ],
)
def test_models_that_predict_different_things_are_refused(estimator, target, message):
    with pytest.raises(Mismatch, match=message):
        compare(fitted(LogisticRegression(), "passed"), fitted(estimator, target), MIXED)
