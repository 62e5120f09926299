"""`id_column` and `ids`, in every method that names rows."""

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from explain import Counterfactual, Explainer, PartialDependence, PermutationImportance, Reasons, Shap
from explain.errors import InvalidRequest
from explain.tables.read import read_table
from tests.support.generated import FEATURES, fitted, mixed_table

TABLE = mixed_table(40).assign(customer=[f"C-{number}" for number in range(140, 100, -1)])
MODEL = fitted(LogisticRegression(), "passed")
ROW_OPTIONS = {Shap: "rows", Reasons: "rows", Counterfactual: "rows", PartialDependence: "ice_rows"}


@pytest.mark.parametrize("method", ROW_OPTIONS)
def test_ids_name_the_same_cases_as_rows_in_results_tables_and_charts(method):
    explainer = Explainer(MODEL, TABLE, id_column="customer")
    by_id = explainer.run(method(ids=["C-133", "C-139"]))
    assert by_id.models == explainer.run(method(**{ROW_OPTIONS[method]: [7, 1]})).models
    assert "C-133" in str(by_id.chart().spec)
    if method is not PartialDependence:  # Its table has only the mean curves.
        assert by_id.to_frame()[["row", "id"]].drop_duplicates().to_numpy().tolist() == [[7, "C-133"], [1, "C-139"]]


def test_the_frames_index_may_be_the_id_unless_a_column_has_that_name():
    indexed = TABLE.set_index("customer")
    assert Explainer(MODEL, indexed, id_column="index").run(Shap(ids=["C-138"])).models[0].rows == [2]
    with_column = indexed.assign(index=range(500, 540))
    assert Explainer(MODEL, with_column, id_column="index").run(Shap(rows=[2])).models[0].ids == [502]


def test_an_id_is_no_feature_of_a_function():
    explainer = Explainer(lambda rows: rows.sum(axis=1), pd.DataFrame({"x": [1.0, 3], "key": [7, 8]}), id_column="key")
    entry = explainer.run(Shap(ids=["8"])).models[0]
    assert (entry.features, entry.ids, entry.predictions["prediction"]) == (["x"], [8], [3])


def test_ids_from_a_file_keep_their_leading_zeros(tmp_path):
    TABLE.assign(customer=[f"{number:03}" for number in range(40)]).to_csv(tmp_path / "table.csv", index=False)
    table, _ = read_table(tmp_path / "table.csv")
    [case] = Explainer(MODEL, table, id_column="customer").run(Reasons(ids=["007"])).models[0].cases
    assert (case.row, case.id) == (7, "007")


def test_a_record_brings_its_own_id():
    records = TABLE[[*FEATURES, "customer"]][:2].assign(customer=["new", None])
    cases = Explainer(MODEL, TABLE, id_column="customer").run(Reasons(records=records)).models[0].cases
    assert [(case.row, case.id) for case in cases] == [(None, "new"), (None, None)]


@pytest.mark.parametrize(
    ("table", "column", "options", "words"),
    [
        (TABLE, "customer", {"ids": ["C-7"]}, "No row has the id 'C-7'"),
        (TABLE, "customer", {"ids": ["C-101", "C-101"]}, "ids repeats"),
        (TABLE, "customer", {"ids": ["C-101"], "rows": [0]}, "not both"),
        (TABLE, None, {"ids": ["C-101"]}, "ids needs id_column"),
        (TABLE, "size", {}, "is a feature of the model"),
        (TABLE.replace("C-101", "C-102"), "customer", {}, "Several rows have the id 'C-102'"),
        (TABLE.replace("C-139", None), "customer", {}, "Row 1 has no id"),
    ],
)
def test_ids_that_do_not_name_one_row_each_are_refused(table, column, options, words):
    with pytest.raises(InvalidRequest, match=words):
        Explainer(MODEL, table, id_column=column).run(Reasons(**options))


def test_a_method_that_names_no_rows_takes_the_role_too():
    plain, with_ids = (Explainer(MODEL, TABLE, "passed", id_column=column) for column in (None, "customer"))
    assert with_ids.run(PermutationImportance()).models == plain.run(PermutationImportance()).models
