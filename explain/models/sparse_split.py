"""A pipeline whose leading steps put out very many sparse columns, as a text vectorizer does.

Engines cannot hold those, so they vary the features themselves. But their batches repeat a few values many times. The
leading steps treat each column alone, so they run once for each distinct value, and the rows are put together after.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from explain.models.adapters.base import Inputs
from explain.models.split_pipeline import SplitPipeline
from explain.values import Floats, Ints

# About the most cells that are not 0 in one call to the rest of the model.
MAX_CALL_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class SparseSplit(SplitPipeline):
    """To an engine it is a model without leading steps, which takes a frame of the features."""

    inner: SplitPipeline
    """The model, split after the steps that put out the sparse columns."""

    @classmethod
    def of(cls, inner: SplitPipeline) -> Self:
        return cls(inner.model, 0, np.arange(len(inner.model.feature_positions)), inner)

    @property
    def final(self) -> None:
        """No engine gets the final estimator's own input."""
        return None

    def transform(self, frame: pd.DataFrame) -> Inputs:
        return frame

    def predict(self, inputs: Inputs) -> Floats:
        return self.after_steps(self.inner.predict, pd.DataFrame(inputs))

    def log_odds(self, inputs: Inputs) -> Floats:
        return self.after_steps(self.inner.log_odds, pd.DataFrame(inputs))

    def after_steps(self, rest_of_model: Callable[[Inputs], Floats], frame: pd.DataFrame) -> Floats:
        """`rest_of_model` of the leading steps' output. It is given a block of rows at a time."""
        distinct, codes = _distinct_values(frame)
        encoded: Any = self.inner.transform(distinct)
        if not sparse.issparse(encoded):
            return rest_of_model(self.inner.transform(frame))

        # `parts` has a row for each feature and distinct value. A whole row adds up one of those for each feature.
        cells = sparse.coo_array(encoded)
        n_distinct = len(distinct)
        part_of_cell = self.inner.sources[cells.col] * n_distinct + cells.row
        parts = sparse.csr_matrix((cells.data, (part_of_cell, cells.col)), shape=(distinct.size, cells.shape[1]))
        parts_of_row = codes + n_distinct * np.arange(frame.shape[1])

        n_cells = np.diff(parts.indptr)[parts_of_row].sum()
        n_calls = min(len(frame), 1 + n_cells // MAX_CALL_CELLS)
        blocks = np.array_split(parts_of_row, n_calls)
        return np.concatenate([rest_of_model(type(encoded)(_joined(parts, block))) for block in blocks])


def _distinct_values(frame: pd.DataFrame) -> tuple[pd.DataFrame, Ints]:
    """A frame that holds each column's distinct values, and each cell's row in that: `[row, feature]`."""
    codes = np.empty(frame.shape, dtype=np.int64)
    first_rows = []
    for position, (_, column) in enumerate(frame.items()):
        own_codes = _codes(column)
        codes[:, position] = own_codes
        # Codes are given in order of first appearance, so a new one raises the largest so far.
        first_rows.append(np.flatnonzero(np.diff(np.maximum.accumulate(own_codes), prepend=-1)))

    n_distinct = max(map(len, first_rows))
    columns = {
        position: frame.iloc[np.resize(rows, n_distinct), position].reset_index(drop=True)
        for position, rows in enumerate(first_rows)
    }
    return pd.DataFrame(columns).set_axis(frame.columns, axis=1), codes


def _codes(column: pd.Series) -> Ints:
    """Equal for equal cells. Steps tell None, NaN and pd.NA apart, so among objects their types stand in for them."""
    if column.dtype != object:
        return pd.factorize(column, use_na_sentinel=False)[0]
    cells = column.to_numpy(copy=True)
    is_missing = pd.isna(cells)
    cells[is_missing] = [type(cell) for cell in cells[is_missing]]
    return pd.factorize(cells)[0]


def _joined(parts: Any, parts_of_row: Ints) -> Any:
    """The rows that these parts make up. A row's parts have no column in common, so their cells simply follow on."""
    picked = parts[parts_of_row.ravel()]
    row_starts = picked.indptr[:: parts_of_row.shape[1]].copy()
    rows = sparse.csr_matrix((picked.data, picked.indices, row_starts), shape=(len(parts_of_row), parts.shape[1]))
    rows.sort_indices()
    return rows
