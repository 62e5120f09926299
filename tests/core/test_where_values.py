"""Which rows a `where` keeps, for values as users type them; what is refused; and its wording."""

import re
from datetime import date

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from explain import Explainer
from explain.core.roles import Roles
from explain.core.where import where_text
from explain.core.where_rows import check_where, kept_rows
from explain.errors import InvalidRequest
from explain.tables.read import read_table
from explain.tables.table import Table

TIMES = pd.to_datetime(["2023-12-31 23:00", "2024-01-01 00:00", "2024-03-31 18:30", "2024-04-01 00:00", None])
FRAME = pd.DataFrame(
    {
        "Home Region": ["North", "East", "South", "North", None],
        "age": [17, 18, 25, 26, 40],
        "children": pd.array([0, 1, None, 2, 1], dtype="Int64"),
        "rate": np.array([0.1, 0.2, 0.3, np.inf, np.nan], dtype=np.float32),
        "account": [2**62, 2**62 + 1, 2**62 + 2, 3, 4],
        "long id": ["90071992547409921", "90071992547409922", "a", "A", "b"],
        "code": ["1", "02", "10", "2.5", None],
        "insured": [True, False, True, False, False],
        "answer": ["TRUE", "FALSE", "TRUE", None, "FALSE"],
        "grade": pd.Categorical(["low", "high", "mid", "low", None], ["none", "low", "mid", "high"], ordered=True),
        "doors": pd.Categorical([2, 4, 4, 5, 2]),
        "signed": TIMES,
        "signed in Oslo": TIMES.tz_localize("Europe/Oslo"),
        "signed as text": TIMES.strftime("%Y-%m-%d"),
        "month": TIMES.to_period("M"),
        "fiscal quarter": TIMES.to_period("Q-MAR"),
        "wait": pd.to_timedelta([1, 24, 36, 72, None], unit="h"),
        "empty": np.nan,
        2020: [1, 0, 0, 0, 1],
    }
)
# A copy, since pandas 3.0.0 overwrites missing times in the frame that it converts.
IN_ARROW = FRAME[["Home Region", "age", "rate", "insured", "signed", "wait"]].copy()
with np.errstate(invalid="ignore"):  # pandas 3.0.0 casts infinities to integers, to see whether they are whole.
    IN_ARROW = IN_ARROW.convert_dtypes(dtype_backend="pyarrow")
KEPT = [
    ({"Home Region": "North"}, [0, 3]),
    ({"home_region": [" north", "EAST"]}, [0, 1, 3]),
    ({"Home Region": None}, [4]),
    ({"Home Region": {"South", None}}, [2, 4]),
    ({"Home Region": FRAME["Home Region"].iloc[2:]}, [0, 2, 3, 4]),
    ({"age": {"min": 18, "max": 25}}, [1, 2]),
    ({"age": {"min": "17.5", "max": None}, "insured": False}, [1, 3, 4]),
    ({"age": ["18", 25.0, np.int8(40), None]}, [1, 2, 4]),
    ({"age": range(17, 19)}, [0, 1]),
    ({"children": {"max": 1}}, [0, 1, 4]),
    ({"children": [np.nan, 2]}, [2, 3]),
    ({"rate": 0.1}, [0]),
    ({"rate": {"min": 0.2, "max": 0.3}}, [1, 2]),
    ({"rate": {"max": 1e30}}, [0, 1, 2]),
    ({"account": 2**62 + 1}, [1]),
    ({"account": {"min": str(2**62 + 1)}}, [1, 2]),
    ({"long id": [90071992547409922, "A"]}, [1, 3]),
    ({"code": [1.0, 2]}, [0, 1]),
    ({"code": {"min": 2, "max": 9}}, [1, 3]),
    ({"insured": "TRUE"}, [0, 2]),
    ({"insured": 0}, [1, 3, 4]),
    ({"answer": True}, [0, 2]),
    ({"grade": {"min": "none", "max": "mid"}}, [0, 2, 3]),
    ({"grade": {"min": "MID"}}, [1, 2]),
    ({"doors": {"min": 4}}, [1, 2, 3]),
    ({"signed": {"min": "2024-01-01", "max": "2024-03-31"}}, [1, 2]),
    ({"signed": {"max": date(2024, 3, 31)}}, [0, 1, 2]),
    ({"signed": {"max": pd.Timestamp("2024-03-31")}}, [0, 1]),
    ({"signed": {"min": "2024-03-31 18:30"}}, [2, 3]),
    ({"signed": ["2023", "31 March 2024"]}, [0, 2]),
    ({"signed": "2024Q1"}, [1, 2]),
    ({"signed": {"min": 2024, "max": "2024-03"}}, [1, 2]),
    ({"signed in Oslo": {"min": "2024-01-01"}}, [1, 2, 3]),
    ({"signed in Oslo": {"min": "2024-01-01T00:00Z"}}, [2, 3]),
    ({"signed as text": {"min": "2024-01", "max": "2024-03"}}, [1, 2]),
    ({"month": {"min": "2024-01-15", "max": pd.Period("2024-03")}}, [1, 2]),
    ({"fiscal quarter": "2024Q4"}, [1, 2]),
    ({"wait": {"min": "1 day", "max": pd.Timedelta(hours=36)}}, [1, 2]),
    ({"wait": "3 days"}, [3]),
    ({"empty": None, 2020: True}, [0, 4]),
]


def rows_kept(data, where):
    study = Explainer(None, data, where=where).study
    table = data if isinstance(data, Table) else Table.from_frame(data)
    check_where(study.roles.where, table.info)
    assert Roles.model_validate_json(study.roles.model_dump_json()) == study.roles
    return np.flatnonzero(kept_rows(table, study.roles.where)).tolist()


@pytest.mark.parametrize(("where", "rows"), KEPT)
def test_values_are_matched_as_users_type_them(where, rows):
    assert rows_kept(FRAME, where) == rows
    if set(where) <= set(IN_ARROW):
        assert rows_kept(IN_ARROW, where) == rows


def test_a_file_is_matched_as_it_was_written(tmp_path):
    path = tmp_path / "sales.csv"
    path.write_text("market,branch,open\nNA,01,yes\nEU,1,no\n,02,yes\nNA,1,no\n")
    table, _ = read_table(path)
    assert rows_kept(table, {"market": "NA"}) == [0, 3]
    assert rows_kept(table, {"branch": "01"}) == [0]
    assert rows_kept(table, {"branch": 2}) == [2]
    assert rows_kept(table, {"open": "yes"}) == [0, 2]


def test_the_kept_rows_are_described_like_a_table_of_their_own():
    rows = np.array([0, 3, 4])
    found = Table.from_frame(FRAME).info_of_rows(rows)
    assert (found.n_rows, found.columns) == (3, Table.from_frame(FRAME.iloc[rows]).info.columns)


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ({"agee": 18}, "no column has that name. Did you mean 'age'?"),
        ({"age": 18, "AGE": 25}, "the column 'age' twice"),
        ({"Home Region": ["East", "Nroth"]}, "'Nroth' in 'Home Region', but no row has that. Did you mean 'North'?"),
        ({"long id": " a"}, "could be any of 'a', 'A'"),
        ({"long id": 90071992547409923}, "no row has that"),
        ({"age": 19}, "run from 17 to 40"),
        ({"age": "18-25"}, "no row has that"),
        ({"grade": {"min": "medium"}}, "'medium' in 'grade'"),
        ({"Home Region": {"min": "East"}}, "holds text, which has no order"),
        ({"age": {"min": "young"}}, "holds numbers"),
        ({"signed": {"min": "01/02/2024"}}, "holds dates"),
        ({"signed": {"min": "2024-02-30"}}, "holds dates"),
        ({"signed": {"min": 5}}, "holds dates"),
        ({"signed": {"min": "2024-01-01T00:00Z"}}, "without a time zone"),
        ({"wait": {"min": 3}}, "with its units"),
        ({"age": {"min": 25, "max": 18}}, "the min of 'age' is above its max"),
        ({"signed": {"min": "2024-02", "max": "2024-01"}}, "above its max"),
        ({"grade": {"min": "high", "max": "low"}}, "above its max"),
        ({"age": None}, "keeps no row: age is missing in 0 rows"),
        ({"empty": {"min": 0}}, "keeps no row"),
        ({"empty": 1}, "missing in every row"),
        ({"age": {"min": 26}, "insured": True}, "age is at least 26 in 2 rows; insured is true in 2 rows"),
    ],
)
def test_a_refusal_names_its_cause(where, words):
    with pytest.raises(InvalidRequest, match=re.escape(words)) as refusal:
        Explainer(None, FRAME, where=where)
    assert refusal.value.field == "where"


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("age > 18", "a condition for each column"),
        (FRAME["age"] > 18, "a condition for each column"),
        ({"age": []}, "1 to 100,000 values"),
        ({"age": [[18, 25]]}, "Give a value, a list"),
        ({"age": {}}, "needs a value"),
        ({"age": {"min": np.nan, "max": 3}}, "needs a value"),
        ({"age": {"max": np.inf}}, "open end"),
        ({"age": {"from": 18}}, "no 'from'"),
    ],
)
def test_a_malformed_condition_is_one_error(where, words):
    with pytest.raises(ValidationError, match=words) as refusal:
        Roles(where=where)
    assert refusal.value.error_count() == 1


def test_no_condition_is_no_filter():
    assert Roles(where={}) == Roles()


@pytest.mark.parametrize(
    ("where", "text"),
    [
        ({"region": ["North", "East"], "age": {"min": 18, "max": 25}}, "region is North or East, and age is 18 to 25"),
        ({"inc_m": {"max": 2500.5}, "phone": None}, "Monthly income is at most 2,500.5, and phone is missing"),
        ({"zip": [10115, 10117, None], "new": True}, "zip is 10115, 10117 or missing; and new is true"),
        ({"signed": {"min": pd.Timestamp("2024-03-01")}}, "signed is 2024-03-01 or later"),
        ({"wait": {"min": "2 days"}}, "wait is at least 2 days"),
        ({"shop": range(20)}, "shop is 0, 1, 2, 3, 4, 5 or 14 more"),
    ],
)
def test_a_filter_in_words(where, text):
    assert where_text(Roles(where=where).where, {"inc_m": "Monthly income"}) == text
