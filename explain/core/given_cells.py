"""A value that a request gives for a cell. In Python it may be any scalar of NumPy or pandas."""

from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from explain.stats.grids import cells
from explain.times import duration_text
from explain.values import Cell


def as_cell(value: Any) -> Any:
    """Turn a NumPy or pandas scalar into the value that JSON would hold."""
    if type(value) in (str, int, float, bool) and value == value:
        return value
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if isinstance(value, date | np.datetime64):
        return cells(pd.DatetimeIndex([value]))[0]
    if isinstance(value, timedelta | np.timedelta64):
        return duration_text(pd.Timedelta(value))
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, pd.Interval | pd.Period):
        return str(value)
    return value.item() if isinstance(value, np.generic) else value


GivenCell = Annotated[Cell, BeforeValidator(as_cell)]
