"""Taking rows from a frame whose columns each lie in an array of their own.

pandas handles each such column on its own, in `take` and in most of what a model then does with the rows. With
thousands of columns, that costs more than the rows themselves. So the columns of one dtype are taken into one array.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from explain.values import Ints

# Fewer columns of one dtype than this are left to pandas.
MIN_JOINED_COLUMNS = 100


class FrameRows:
    """Gives the same frames as `frame.take`, but with a fresh index. It holds no copy of the values."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._labels = frame.columns
        self._joined: list[list[np.ndarray]] = []
        joined_positions = []
        for positions in _positions_by_dtype(frame):
            if len(positions) >= MIN_JOINED_COLUMNS:
                self._joined.append([frame.iloc[:, position].to_numpy() for position in positions])
                joined_positions += positions
        other_positions = np.setdiff1d(np.arange(frame.shape[1]), joined_positions)
        self._others = frame.take(other_positions, axis=1) if self._joined else frame
        self._order = np.argsort([*joined_positions, *other_positions])

    def take(self, rows: Ints) -> pd.DataFrame:
        others = self._others.take(rows)
        others.index = pd.RangeIndex(len(rows))
        if not self._joined:
            return others
        pieces = [_take_into_one_array(columns, rows) for columns in self._joined]
        frame = pd.concat([*pieces, others], axis=1, ignore_index=True)
        return frame.take(self._order, axis=1).set_axis(self._labels, axis=1)


def _positions_by_dtype(frame: pd.DataFrame) -> list[list[int]]:
    """The columns of each of NumPy's dtypes for numbers and truth values."""
    positions: defaultdict[np.dtype[Any], list[int]] = defaultdict(list)
    for position, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            positions[dtype].append(position)
    return list(positions.values())


def _take_into_one_array(columns: list[np.ndarray], rows: Ints) -> pd.DataFrame:
    taken = np.empty((len(columns), len(rows)), columns[0].dtype)
    for position, column in enumerate(columns):
        taken[position] = column[rows]
    return pd.DataFrame(taken.T, copy=False)
