"""A tree model's input as the numbers that its splits compare."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from explain.models.links import Link
from explain.models.trees.forest import Forest
from explain.values import Floats, Ints


@dataclass(frozen=True)
class Encoding:
    """Turns a DataFrame, an array or a sparse matrix into `[row, column]` floats, as the model's library would."""

    n_columns: int
    precision: type[np.floating[Any]] = np.float64
    """What the library rounds its input to."""
    levels: Mapping[int, pd.Index] = field(default_factory=dict)
    """For each categorical column, its levels. A level is coded by its position, and any other value is missing."""
    absent: float = 0.0
    """The value of a cell that a sparse matrix leaves out."""

    def __call__(self, inputs: Any) -> Floats:
        from scipy.sparse import issparse  # The API process imports this module, but must not load SciPy.

        if issparse(inputs):
            inputs = self._dense(inputs)
        if self.levels:
            inputs = self._with_codes(inputs)
        with np.errstate(over="ignore"):
            return np.array(self._rounded(inputs), np.float64, order="C")

    def sources(self, input_sources: Ints) -> Ints:
        """The feature that each encoded column comes from, given the feature of each column of the input."""
        return input_sources

    def of_columns(self, columns: Ints) -> Self:
        """The encoding of an input that has only these columns, in ascending order. There must be no `levels`."""
        return replace(self, n_columns=len(columns))

    def _dense(self, matrix: Any) -> Floats:
        dense: Floats = matrix.toarray()
        if self.absent == 0:
            return dense
        stored = matrix.tocoo()
        filled = np.full(matrix.shape, self.absent)
        filled[stored.row, stored.col] = dense[stored.row, stored.col]
        return filled

    def _with_codes(self, inputs: Any) -> NDArray[np.floating[Any]]:
        cells: Any = inputs.iloc if isinstance(inputs, pd.DataFrame) else np.asarray(inputs)
        coded = np.empty((len(inputs), self.n_columns), self.precision)
        numeric = [column for column in range(self.n_columns) if column not in self.levels]
        coded[:, numeric] = self._rounded(cells[:, numeric])
        for column, levels in self.levels.items():
            coded[:, column] = level_codes(levels, cells[:, column])
        return coded

    def _rounded(self, inputs: Any) -> NDArray[np.floating[Any]]:
        if isinstance(inputs, pd.DataFrame):
            return inputs.to_numpy(self.precision, na_value=np.nan)
        return np.asarray(inputs, self.precision)


class TreeModel(NamedTuple):
    """All that the `trees` engine needs of a model."""

    forest: Forest
    encoding: Encoding
    link: Link
    adds_in_float32: bool = False
    """Whether the library adds up its trees in float32, so that its predictions have fewer exact digits."""


def level_codes(levels: pd.Index, values: Any) -> Floats:
    """Each value's position among the levels, or NaN if it is not one of them."""
    codes = levels.get_indexer(values)
    return np.where(codes < 0, np.nan, codes)


def categorical_columns(inputs: object) -> list[int]:
    """The positions of a DataFrame's categorical columns. Any other kind of input has none."""
    if not isinstance(inputs, pd.DataFrame):
        return []
    return [column for column, dtype in enumerate(inputs.dtypes) if isinstance(dtype, pd.CategoricalDtype)]
