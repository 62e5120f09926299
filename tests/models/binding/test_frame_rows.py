"""The rows of a wide frame are those that pandas gives, in few arrays."""

import numpy as np
import pandas as pd
import pytest

from explain.models.binding.frame_rows import MIN_JOINED_COLUMNS, FrameRows

N_ROWS = 6


def wide_frame(n_of_each, with_others):
    """The dtypes alternate, and each column has an array of its own."""
    random = np.random.default_rng(0)
    columns = {}
    for index in range(n_of_each):
        for dtype in ("float64", "float32", "int8", "bool"):
            columns[f"{dtype} {index}"] = (random.random(N_ROWS) * 3).round(index % 2).astype(dtype)
        if with_others and index == 1:
            columns["text"] = pd.array([*"abcde", None], dtype="str")
            columns["level"] = pd.Categorical(list("xyxyzz"))
            columns["count"] = pd.array([1, None, 3, 4, 5, 6], dtype="Int64")
            columns["small"] = np.arange(N_ROWS, dtype=np.uint16)
    return pd.DataFrame(columns, copy=False)


@pytest.mark.parametrize("rows", [[5, 0, 0, 3], []])
@pytest.mark.parametrize("with_others", [False, True])
@pytest.mark.parametrize("n_of_each", [2, MIN_JOINED_COLUMNS])
def test_rows_are_those_of_pandas(n_of_each, with_others, rows):
    frame = wide_frame(n_of_each, with_others)
    rows = np.array(rows, dtype=np.int64)
    pd.testing.assert_frame_equal(FrameRows(frame).take(rows), frame.take(rows).reset_index(drop=True))


def test_many_columns_of_one_dtype_come_in_one_array():
    frame = wide_frame(MIN_JOINED_COLUMNS, with_others=False).select_dtypes("float64")
    taken = FrameRows(frame).take(np.arange(3))
    assert np.shares_memory(taken.to_numpy(), taken.iloc[:, -1].to_numpy())
    assert not np.shares_memory(taken.to_numpy(), frame.iloc[:, -1].to_numpy())
