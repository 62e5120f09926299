"""Frames and columns of any library, as pandas. polars and pyarrow are reached through narwhals and Arrow."""

from collections.abc import Hashable
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from explain.errors import UnreadableTable
from explain.tables.arrays import contiguous
from explain.tables.column import to_series


def column_name(label: Hashable) -> str:
    """A column's label as text. The levels of a MultiIndex are joined, so `("amount", "max")` is `amount_max`."""
    if isinstance(label, tuple):
        return "_".join(str(level) for level in label if level != "")
    return str(label)


def in_memory(data: Any) -> Any:
    """The result of a lazy frame's query. Anything else as it is."""
    frame = nw.from_native(data, pass_through=True)
    return frame.collect().to_native() if isinstance(frame, nw.LazyFrame) else data


def as_frame(data: Any) -> pd.DataFrame:
    """A frame of pandas, polars or pyarrow, or a 2-D array, as a pandas DataFrame."""
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return pd.DataFrame(data)
    frame = as_pandas(data)
    if not isinstance(frame, pd.DataFrame):
        kind = type(data).__name__
        raise UnreadableTable(f"The data must be a frame of pandas, polars or pyarrow, or a 2-D array, not {kind}.")
    return frame


def as_pandas(data: Any) -> Any:
    """Another library's frame as a DataFrame, and its column as a Series. Anything else as it is."""
    if isinstance(data, list | pd.DataFrame | pd.Series | np.ndarray):
        return data
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return _from_arrow_column(data)
    if isinstance(data, pa.Table | pa.RecordBatch):
        return _from_arrow_table(data)
    found = nw.from_native(in_memory(data), pass_through=True, allow_series=True)
    if isinstance(found, nw.DataFrame):
        return _from_arrow_table(found.to_arrow())
    if isinstance(found, nw.Series):
        return _from_arrow_column(found.to_arrow()).rename(found.name or None)
    return data


def _from_arrow_table(table: pa.Table | pa.RecordBatch) -> pd.DataFrame:
    columns = {position: _from_arrow_column(column) for position, column in enumerate(table.columns)}
    frame = pd.DataFrame(columns, copy=False).set_axis(table.column_names, axis=1)
    return frame.loc[:, [not is_unnamed_index(name) for name in table.column_names]]


def _from_arrow_column(column: pa.Array | pa.ChunkedArray) -> pd.Series:
    return to_series(contiguous(column))


def is_unnamed_index(name: str) -> bool:
    """Whether an Arrow column is an index of pandas or Dask that had no name. It holds only the rows' old numbers."""
    return name.startswith("__index_level_") or name == "__null_dask_index__"
