from collections import Counter, OrderedDict, defaultdict

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from explain import dump_model

DAYS = pd.date_range("2024-03-30", periods=3, tz="Europe/Oslo")
COLUMNS = {
    "text": pd.array(["a", None, "007"], dtype="str"),
    "nullable text": pd.array(["a", None, "b"], dtype="string"),
    "objects": np.array(["a", None, 1], dtype=object),
    "text as objects": pd.Series(["a", "b", "c"], dtype=object),
    "integers": pd.array([2**60 + 1, None, 3], dtype="Int64"),
    "floats": np.array([0.1, np.nan, np.inf], dtype=np.float32),
    "ordered": pd.Categorical(["b", None, "a"], ["b", "a", "unused"], ordered=True),
    "bands": pd.cut([1, 7, 20], [0, 5, 10, 50]),
    "zoned": DAYS,
    "days": pd.to_datetime(["2024-01-01", None, "2024-01-03"]),
    "months": pd.period_range("2024-01", periods=3, freq="M"),
    "waits": pd.to_timedelta([1, None, 3], unit="h"),
}
FRAME = pd.DataFrame(COLUMNS)


@pytest.fixture
def round_trip(load):
    def saved_and_loaded(value):
        model = Ridge().fit([[0], [1]], [0, 1])
        model.held = value
        return load(dump_model(model)).original.held

    return saved_and_loaded


@pytest.mark.parametrize(
    "frame",
    [FRAME, FRAME.set_index(["text", "months"]), FRAME[:0], FRAME[[]], pd.DataFrame(np.eye(2), [1, 1], ["a", "a"])],
    ids=["every dtype", "two levels", "no rows", "no columns", "repeated labels"],
)
def test_a_frame_comes_back_exactly(round_trip, frame):
    pd.testing.assert_frame_equal(round_trip(frame), frame, check_exact=True, check_freq=False)


def test_a_series_comes_back_exactly_with_any_index(round_trip):
    given = [FRAME[name].set_axis(pd.Index(FRAME[name], dtype=FRAME[name].dtype)) for name in FRAME]
    for found, expected in zip(round_trip(given), given, strict=True):
        pd.testing.assert_series_equal(found, expected, check_exact=True, check_index_type=True)


def test_keys_and_scalars_come_back_as_they_were(round_trip):
    given = [
        {1: "number", "1": "text", None: 0, ("a", 2): 1, DAYS[1]: 2, pd.Interval(0, 1): 3, np.nan: 4},
        OrderedDict({False: 1, 2.5: 2}),
        Counter("aab"),
        defaultdict(list, {3: [1]}),
        range(2, 9, 3),
        DAYS[2],
        pd.NaT,
    ]
    found = round_trip(given)
    assert found == given
    assert list(map(type, found)) == list(map(type, given))
