"""The groups and their metrics, against fairlearn and plain pandas."""

import json
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_absolute_error, precision_score
from sklearn.svm import LinearSVC

from explain import Explainer, Fairness
from explain.errors import InvalidRequest
from tests.support.generated import FEATURES, GRADES, fitted, mixed_table

RANDOM = np.random.default_rng(1)
TABLE = mixed_table(600).assign(
    sex=RANDOM.choice(["f", "m"], 600, p=[0.4, 0.6]),
    region=RANDOM.choice(["north", "south", None], 600, p=[0.6, 0.3, 0.1]),
    weight=RANDOM.integers(1, 4, 600),
)
RATES = {
    "selection_rate": selection_rate,
    "true_positive_rate": true_positive_rate,
    "false_positive_rate": false_positive_rate,
    "precision": partial(precision_score, zero_division=0),
}


@cache
def model_of(target):
    return fitted(Ridge() if target == "amount" else LogisticRegression(), target)


def run(model, table=TABLE, *, by="sex", threshold=None, **roles):
    result = Explainer(model, table, n_workers=1, **roles).run(Fairness(by=by, threshold=threshold))
    json.dumps(result.model_dump(mode="json"), allow_nan=False)
    return result


def by_label(result):
    return {group.label: group for group in result.models[0].groups}


def codes(result):
    return [note.code for note in result.notes]


@pytest.mark.parametrize("threshold", [None, 0.3])
def test_rates_and_ratios_equal_fairlearns_for_each_column_and_their_intersections(threshold):
    model = model_of("passed")
    roles = {"target": "passed", "weights": "weight", "positive_class": "yes"}
    groups = by_label(run(model, by=["sex", "region"], threshold=threshold, **roles))

    selected = model.predict_proba(TABLE[FEATURES])[:, 1] >= (threshold or 0.5)
    regions = TABLE["region"].fillna("(missing)")
    assert len(groups) == 2 + 3 + 6
    for labels in (TABLE["sex"], regions, TABLE["sex"] + " & " + regions):
        expected = MetricFrame(
            metrics=RATES,
            y_true=(TABLE["passed"] == "yes").astype(int),
            y_pred=selected.astype(int),
            sensitive_features=labels,
            sample_params={name: {"sample_weight": TABLE["weight"]} for name in RATES},
        ).by_group
        largest = expected.loc[TABLE["weight"].groupby(labels).sum().idxmax()]
        for label, rates in expected.iterrows():
            group = groups[label]
            assert group.n_rows == (labels == label).sum()
            assert [group.metrics[name] for name in RATES] == pytest.approx(list(rates))
            assert [group.ratios[name] for name in RATES] == pytest.approx(list(rates / largest))
            assert [group.differences[name] for name in RATES] == pytest.approx(list(rates - largest))


def test_a_regressor_gets_means_and_errors():
    group = by_label(run(model_of("amount"), target="amount", weights="weight"))["f"]
    rows = TABLE[TABLE["sex"] == "f"]
    predictions = model_of("amount").predict(rows[FEATURES])
    mean = partial(np.average, weights=rows["weight"])
    assert group.metrics == pytest.approx(
        {
            "mean_prediction": mean(predictions),
            "mean_target": mean(rows["amount"]),
            "mean_error": mean(predictions - rows["amount"]),
            "mae": mean_absolute_error(rows["amount"], predictions, sample_weight=rows["weight"]),
        }
    )
    assert "mean_error" not in group.ratios


def test_rows_without_a_target_count_only_in_the_metrics_that_need_none():
    model = model_of("passed")
    partly = run(model, TABLE.assign(passed=TABLE["passed"][:400]), target="passed", positive_class="yes")
    without = by_label(run(model, positive_class="yes"))["f"].metrics
    labelled = by_label(run(model, TABLE[:400], target="passed", positive_class="yes"))["f"].metrics
    assert list(without) == ["selection_rate", "mean_prediction"]
    assert by_label(partly)["f"].metrics == pytest.approx(labelled | without)
    assert "missing-target" in codes(partly)


def test_the_scale_of_the_weights_changes_no_interval():
    first, second = (
        by_label(
            run(model_of("passed"), TABLE.assign(weight=TABLE["weight"] * unit), target="passed", weights="weight")
        )
        for unit in (1, 1e-4)
    )
    for name, interval in first["f"].ratio_intervals.items():
        assert second["f"].ratio_intervals[name] == pytest.approx(interval)
    assert not second["f"].is_small


@pytest.mark.parametrize("roles", [{}, {"class_order": GRADES[::-1]}, {"positive_class": "mid"}])
def test_of_several_classes_one_is_spoken_of_and_named(roles):
    labels = pd.Series(model_of("grade").predict(TABLE[FEATURES]))
    expected = roles.get("positive_class") or roles.get("class_order", labels.mode().tolist())[-1]
    result = run(model_of("grade"), target="grade", **roles)
    assert result.models[0].output == result.provenance.positive_class == expected
    assert ("class-chosen" in codes(result)) == ("positive_class" not in roles)
    assert by_label(result)["f"].metrics["selection_rate"] == pytest.approx(
        (labels == expected)[TABLE.sex == "f"].mean()
    )


def test_decision_scores_have_rates_but_no_ratio_of_means():
    model = fitted(LinearSVC(), "passed")
    group = by_label(run(model, threshold=-0.5, positive_class="yes"))["f"]
    scores = model.decision_function(TABLE[FEATURES])[TABLE["sex"] == "f"]
    assert group.metrics == pytest.approx({"selection_rate": (scores >= -0.5).mean(), "mean_prediction": scores.mean()})
    assert list(group.ratios) == ["selection_rate"]


def test_a_group_of_one_row_is_kept_and_marked():
    result = run(model_of("passed"), TABLE.assign(sex=["x", *TABLE["sex"][1:]]), target="passed")
    group = by_label(result)["x"]
    assert [each.label for each in result.models[0].groups if each.is_small] == ["x"]
    assert [group.metrics["true_positive_rate"], group.metrics["false_positive_rate"]].count(None) == 1
    assert "small-groups" in codes(result)
    assert "x (small)" in json.dumps(result.chart().spec)


def test_many_values_are_merged_with_a_note_and_no_row_is_lost():
    many = {name: RANDOM.choice(list("abcdefghijkl"), 600) for name in ("first", "second")}
    table = TABLE.assign(id=[f"case {row}" for row in range(600)], **many)
    table["day"] = pd.date_range("2020-01-01", periods=600)
    result = run(model_of("amount"), table, by=["id", "day", "first", "second"])
    sizes = result.to_frame().groupby("by", sort=False)["n_rows"].agg(["sum", "count"])
    assert sizes.to_numpy().tolist() == [[600, 12], [600, 4], [600, 12], [600, 12], [600, 200]]
    assert codes(result).count("groups-merged") == 3


def test_a_pool_of_rare_levels_is_not_what_groups_are_compared_with():
    towns = ["city"] * 100 + [f"town {row % 100}" for row in range(500)]
    groups = by_label(run(model_of("amount"), TABLE.assign(town=towns), by="town"))
    assert groups["(other)"].n_rows > groups["city"].n_rows
    assert groups["city"].is_largest


def test_one_group_has_nothing_to_be_compared_with():
    result = run(model_of("passed"), TABLE.assign(sex="f"), target="passed")
    assert "nothing to compare" in result.findings()[0]
    assert result.chart().spec


def test_a_column_that_a_function_does_not_read_is_no_feature():
    [model] = run(lambda rows: rows["size"] * rows["count"]).models
    assert model.unused_columns == ["sex"]
    assert list(model.groups[0].contributions) == ["size", "count"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": None}, "Give by"),
        ({"by": "gender"}, "no column 'gender'"),
        ({"by": ["sex", "Sex"]}, "twice"),
        ({"threshold": 0.5}, "predicts numbers"),
        ({"target": "size"}, "one of the inputs"),
    ],
)
def test_a_wrong_request_is_refused(options, message):
    with pytest.raises(InvalidRequest, match=message):
        run(model_of("amount"), **options)
