"""Reasons against the definition of Shapley values, and against the model's own predictions."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import OneHotEncoder

from explain import Explainer, Reasons
from explain.core import by_case
from tests.support import oracle
from tests.support.generated import FEATURES, fitted, mixed_table
from tests.support.shapley import by_definition, on_scale

TABLE = mixed_table(120)
ROWS = [3, 0, 77]
BOOSTED = fitted(HistGradientBoostingClassifier(max_iter=10), "passed")
FOREST = fitted(RandomForestRegressor(4, random_state=0), "amount")
RECORD = TABLE[FEATURES].iloc[0].to_dict()
KEPT = {"both": lambda values: values != 0, "up": lambda values: values > 0, "down": lambda values: values < 0}


def cases_of(model, table=TABLE, roles=None, **options):
    return Explainer(model, table, **(roles or {})).run(Reasons(**options)).models[0].cases


@pytest.mark.parametrize("direction", KEPT)
@pytest.mark.parametrize("positive_class", ["no", "yes"])
def test_reasons_are_the_largest_shapley_values_for_the_positive_class(direction, positive_class):
    frame = TABLE[FEATURES]
    output = list(BOOSTED.classes_).index(positive_class)
    values = by_definition(lambda rows: on_scale(BOOSTED.predict_proba(rows), "log_odds"), frame.iloc[ROWS], frame)
    cases = cases_of(BOOSTED, roles={"positive_class": positive_class}, rows=ROWS, top=3, direction=direction)

    for case, row, of_case in zip(cases, ROWS, values[..., output].round(11), strict=True):
        expected = pd.Series(of_case, FEATURES).loc[KEPT[direction]].sort_values(key=abs, ascending=False)[:3]
        assert (case.row, case.output, case.error) == (row, positive_class, None)
        assert case.prediction == pytest.approx(BOOSTED.predict_proba(frame.iloc[[row]])[0, output])
        assert [reason.feature for reason in case.reasons] == list(expected.index)
        assert [reason.contribution for reason in case.reasons] == pytest.approx(list(expected))
        own = frame.iloc[row].astype(object).where(pd.notna, None)
        assert [reason.value for reason in case.reasons] == list(own[expected.index])


def test_with_more_classes_each_case_speaks_of_its_predicted_one():
    model = fitted(LogisticRegression(), "grade")
    cases = cases_of(model, n_rows=None)
    assert [case.output for case in cases] == list(model.predict(TABLE[FEATURES]))
    oracle.assert_close([case.prediction for case in cases], model.predict_proba(TABLE[FEATURES]).max(axis=1))


def test_the_words_have_the_users_own_units():
    table = pd.DataFrame({"income": [1000, 2000, 6000], "debt": [0.5, 0.0, 1.0], "same": 1})
    model = LinearRegression().fit(table, table["income"] / 10 - 100 * table["debt"])
    [case] = cases_of(model, table.assign(limit=0), {"target": "limit"}, rows=[2])
    assert [reason.text for reason in case.reasons] == [
        "income = 6,000 raises the predicted limit by 300",
        "debt = 1 lowers the predicted limit by 50.0",
    ]


def test_sampled_reasons_give_their_margins():
    result = Explainer(lambda rows: FOREST.predict(rows), TABLE[FEATURES]).run(Reasons(rows=[0], top=1))
    [reason] = result.models[0].cases[0].reasons
    assert (result.models[0].exact, reason.standard_error > 0, "±" in reason.text) == (False, True, True)


def test_a_record_with_a_new_level_is_explained_as_such_a_row_is():
    record = RECORD | {"colour": "mauve"}
    result = Explainer(FOREST, TABLE).run(Reasons(records=[record]))
    with_row = pd.concat([TABLE, pd.DataFrame([record])], ignore_index=True)
    [as_row] = Explainer(FOREST, with_row, reference=TABLE).run(Reasons(rows=[120])).models[0].cases
    assert list(result.models[0].cases) == [as_row.model_copy(update={"row": None})]
    assert as_row.prediction == pytest.approx(FOREST.predict(pd.DataFrame([record]))[0])
    assert [(note.code, "'mauve'" in note.message) for note in result.notes] == [("unseen-levels", True)]


@pytest.mark.parametrize(
    ("bad", "words"),
    [(RECORD | {"size": "large"}, "'size'"), ({"size": 1}, "lacks 'colour'"), (RECORD | {"colour": "mauve"}, "mauve")],
)
def test_a_bad_record_gets_its_own_error_and_spoils_no_other(bad, words):
    strict = fitted(RandomForestRegressor(2, random_state=0), "amount", text=OneHotEncoder(sparse_output=False))
    other = RECORD | {"size": 3.5}
    result = Explainer(strict, TABLE).run(Reasons(records=[RECORD, bad, other]))
    first, unusable, last = result.models[0].cases
    assert [first, last] == list(cases_of(strict, records=[RECORD, other]))
    assert (words in unusable.error, unusable.prediction, unusable.reasons) == (True, None, [])
    assert "cannot be used" in result.findings()[1]


def test_a_saved_table_has_one_row_for_each_id(tmp_path, monkeypatch):
    monkeypatch.setattr(by_case, "BLOCK_CELLS", 200)
    explainer = Explainer(FOREST, TABLE, id_column=np.arange(120) + 1000)
    explainer.save_table(Reasons(n_rows=None, top=2), tmp_path / "reasons.parquet")
    saved = pd.read_parquet(tmp_path / "reasons.parquet")
    cases = explainer.run(Reasons(n_rows=None, top=2)).models[0].cases
    assert saved["id"].tolist() == list(range(1000, 1120))
    assert saved["text_2"].tolist() == [case.reasons[1].text for case in cases]
    oracle.assert_close(saved["prediction"], FOREST.predict(TABLE[FEATURES]))
