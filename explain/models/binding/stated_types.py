"""The dtypes that a model's signature states for its columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from explain.models.binding.expectations import Expectation


def with_stated_dtype(expected: Expectation, dtype: np.dtype[Any] | None) -> Expectation:
    """What the model expects of a column that has this dtype in its signature. Text is `object`."""
    if dtype is None:
        return expected
    if dtype.kind == "O":
        return replace(expected, holds_text=True)
    # A signature must call integers with missing values floats, which would not make codes of categories so.
    holds_codes = bool(expected.uses & {"level", "label"})
    return expected if holds_codes else replace(expected, stated_dtype=dtype)


def as_stated_dtype(column: pd.Series, dtype: Any) -> pd.Series:
    """The column in that dtype, unless that would change a value by more than a float's rounding."""
    if dtype.kind in "OU":
        return column.astype(object)
    if dtype.kind != "f" and (column.hasnans or column.isin([np.inf, -np.inf]).any()):
        return column
    with np.errstate(all="ignore"):
        converted = column.astype(dtype)
    return converted if dtype.kind == "f" or (converted == column).all() else column
