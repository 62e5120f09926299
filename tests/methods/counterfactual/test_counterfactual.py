"""What counterfactuals propose and say, on models whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.tree import DecisionTreeClassifier

from explain import Counterfactual, Explainer
from explain.errors import InvalidRequest
from explain.models.hints import ModelHints
from tests.support import offsets, oracle
from tests.support.generated import FEATURES, GRADES, fitted, mixed_table
from tests.support.zoo import ZOO

LOANS = pd.DataFrame({"Amount": np.tile(np.arange(100, 2100, 100), 2), "Age": np.repeat([30, 50], 20)})
LENDER = DecisionTreeClassifier().fit(LOANS, np.where(LOANS["Amount"] <= 900, "Approved", "Declined"))
TABLE = mixed_table(200)


def first_case(model, table, roles=None, **options):
    return Explainer(model, table, **(roles or {})).run(Counterfactual(**options)).models[0].cases[0]


def proposed(rows, case):
    row = rows.iloc[[case.row]]
    for change in case.alternatives[0].changes:
        row = oracle.with_value(row, change.feature, change.new_value)
    return row


def test_the_finding_names_the_change_and_says_that_it_is_no_cause():
    result = Explainer({"lender": LENDER}, LOANS).run(Counterfactual(records=[{"Amount": 1200, "Age": 30}]))
    assert result.models[0].cases[0].alternatives[0].text == "Approved if Amount were 950, not 1,200"
    assert "Approved if Amount were 950, not 1,200" in result.findings()[0]
    assert "describes the model, not causes" in result.findings()[-1]


def test_a_case_that_just_misses_the_goal_is_not_rounded_up_to_it():
    table = pd.DataFrame({"x": np.arange(0, 1, 0.001).round(3)})
    explainer = Explainer(LinearRegression().fit(table, 1000 + table["x"]), table)
    [finding, _] = explainer.run(Counterfactual(rows=[970], goal={"min": 1000.9895})).findings()
    assert "from 1,000.97 to 1,000.99" in finding


def test_with_what_matters_fixed_there_is_provably_no_answer():
    case = first_case(LENDER, LOANS, rows=[15], fixed=["Amount"])
    assert (case.status, case.output, case.prediction, case.alternatives) == ("impossible", "Approved", 0, [])


@pytest.mark.parametrize(
    ("values", "bound", "expected"),
    [
        (np.linspace(0, 10, 1001).round(2), np.pi, 3.15),
        (np.linspace(0, 10, 1001).round(2).astype(np.float32), np.pi, 3.15),
        (np.random.default_rng(0).uniform(0, 20, 500), np.pi, 3.15),
        (np.arange(500.0), 100.2, 101),
        (np.arange(0, 50_000, 7), 12_345.5, 12_346),
        (np.arange(0, 5, 0.5), 2.2, 2.2),
    ],
)
def test_a_proposed_number_is_one_that_a_person_could_type(values, bound, expected):
    table = pd.DataFrame({"x": np.sort(values)})
    model = LinearRegression().fit(table.astype(float), table["x"].astype(float))
    [change] = first_case(model, table, rows=[0], goal={"min": bound - 1e-9}).alternatives[0].changes
    assert change.new_value == expected


def test_values_stay_within_the_datasets_and_the_scale_is_its_usual_range():
    table = pd.DataFrame({"x": np.arange(101)})
    explainer = Explainer(LinearRegression().fit(table, table["x"]), table)
    entry = explainer.run(Counterfactual(rows=[0], goal={"min": 48.5})).models[0]
    assert (entry.scales, entry.cases[0].alternatives[0].distance) == ({"x": 98}, 0.5)
    assert explainer.run(Counterfactual(rows=[0], goal={"min": 100.5})).models[0].cases[0].status == "impossible"


def test_a_models_own_threshold_decides_the_class():
    model = fitted(FixedThresholdClassifier(LogisticRegression(), threshold=0.9), "passed")
    for case in Explainer(model, TABLE).run(Counterfactual(n_rows=10)).models[0].cases:
        assert model.predict(proposed(TABLE, case)) != model.predict(TABLE.iloc[[case.row]])


def test_a_missing_value_may_be_filled_in_at_a_distance_of_one():
    model = fitted(LinearRegression(), "amount")
    row = int(TABLE["gappy"].isna().argmax())
    goal = {"min": model.predict(TABLE.iloc[[row]])[0] + 0.5}
    case = first_case(model, TABLE, rows=[row], goal=goal, fixed=[name for name in FEATURES if name != "gappy"])
    [change] = case.alternatives[0].changes
    assert (case.status, change.value, change.distance) == ("optimal", None, 1)
    assert model.predict(proposed(TABLE, case))[0] >= goal["min"]


def test_a_time_moves_to_one_of_the_datasets():
    table = pd.DataFrame({"day": pd.date_range("2026-01-01", periods=60)})
    case = first_case(lambda rows: rows["day"].dt.month, table, rows=[0], goal={"min": 2})
    assert [(change.value, change.new_value) for change in case.alternatives[0].changes] == [
        ("2026-01-01", "2026-02-01")
    ]


def test_an_expected_rank_may_be_the_goal():
    model = fitted(LogisticRegression(), "grade")
    row = int(TABLE["amount"].argmin())
    case = first_case(model, TABLE, {"class_order": GRADES}, rows=[row], goal={"output": "expected_rank", "min": 2})
    ranks = [GRADES.index(grade) + 1 for grade in model.classes_]
    assert 2 <= (model.predict_proba(proposed(TABLE, case)) @ ranks)[0] < 2.05


@pytest.mark.parametrize("name", offsets.NAMES)
def test_a_case_keeps_its_offset(name):
    subject = offsets.subject_named(name)
    table = offsets.policies(60, seed=1)
    row = int(table["power"].argmin())
    goal = {"output": subject.output, "min": subject.predict(table, power=0.5)[row] * 0.999}
    [case] = subject.explainer(table).run(Counterfactual(rows=[row], goal=goal)).models[0].cases
    [prediction] = subject.predict(proposed(table, case))
    assert case.alternatives[0].prediction == pytest.approx(prediction, rel=1e-5)
    assert prediction >= goal["min"]


@pytest.mark.slow
@pytest.mark.parametrize("zoo", [entry for entry in ZOO if entry.hints == ModelHints()], ids=lambda entry: entry.name)
def test_every_kind_of_model_confirms_its_answer(zoo):
    model, table, target = zoo.build()
    frame = table.drop(columns=target)
    predictions = zoo.predict(model, frame)[:, -1]
    explainer = Explainer(model, frame)
    goal = {"output": explainer.study.models[0].outputs[-1], "min": (predictions.min() + predictions.mean()) / 2}
    [case] = explainer.run(Counterfactual(rows=[int(predictions.argmin())], goal=goal, max_changes=6)).models[0].cases
    own = zoo.predict(model, proposed(frame, case))[0, -1]
    assert own >= goal["min"]
    assert case.alternatives[0].prediction == pytest.approx(own, rel=1e-5)


def test_a_bad_record_spoils_no_other():
    records = [{"Amount": "much", "Age": 30}, {"Amount": 200, "Age": 30}]
    bad, good = Explainer(LENDER, LOANS).run(Counterfactual(records=records)).models[0].cases
    assert (bad.status, "'Amount'" in bad.error) == (None, True)
    assert good.alternatives[0].text == "Declined if Amount were 951, not 200"


@pytest.mark.parametrize(
    ("target", "options", "words"),
    [
        ("amount", {}, "Give the goal a min or a max"),
        ("grade", {}, "Give the goal an output"),
        ("passed", {"goal": {"output": "maybe"}}, "one of 'no', 'yes'"),
        ("passed", {"goal": {"min": 60}}, "from 0 to 1"),
        ("passed", {"fixed": ["sise"]}, "sise"),
        ("passed", {"fixed": ["size"], "limits": {"size": {"min": 1}}}, "is fixed, and has limits"),
        ("passed", {"limits": {"colour": {"direction": "up"}}}, "no order"),
        ("passed", {"limits": {"colour": {"levels": ["mauve"]}}}, "mauve"),
        ("passed", {"limits": {"size": {"min": 5, "max": 1}}}, "min is above max"),
    ],
)
def test_a_request_that_cannot_be_met_as_asked_is_refused(target, options, words):
    model = fitted(LinearRegression() if target == "amount" else LogisticRegression(), target)
    with pytest.raises(InvalidRequest, match=words):
        first_case(model, TABLE, **options)


def test_a_goal_without_an_output_speaks_of_the_positive_class():
    model = LogisticRegression().fit(LOANS / 1000, np.where(LOANS["Amount"] > 1500, "bad", "good"))
    case = first_case(model, LOANS / 1000, rows=[19], goal={"max": 0.2})
    assert (case.output, case.status) == ("bad", "optimal")
