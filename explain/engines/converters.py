"""Convert a model's input to a matrix of floats, and back.

Engines vary the columns of such a matrix. The `predict` engine then has to give the model the container and the dtypes
that it expects, which may include text, dates and categories.
"""

from threading import Lock
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy import sparse

from explain.values import Floats, Ints

# Floats hold integers exactly up to 2**53. A column that comes near that is stored as codes.
MAX_INTEGER = 2**48


class Converter(Protocol):
    def to_matrix(self, inputs: Any) -> Floats: ...

    def from_matrix(self, matrix: Floats) -> Any: ...


def converter_for(example: Any) -> Converter:
    """The converter for inputs with the container, the columns and the dtypes of `example`."""
    if isinstance(example, pd.DataFrame):
        return _FrameConverter(example)
    if example.dtype.kind in "fiub":
        return _NumericArrayConverter(example)
    return _ObjectArrayConverter(example)


class IndexedConverter:
    """For a DataFrame whose index the model reads. A matrix ends in a further column: each row's position in `labels`.

    `BoundModel` adds that column.
    """

    def __init__(self, example: pd.DataFrame, labels: pd.Index) -> None:
        self.frame_converter = _FrameConverter(example)
        self.labels = labels

    def to_matrix(self, inputs: pd.DataFrame) -> Floats:
        return self.frame_converter.to_matrix(inputs)

    def from_matrix(self, matrix: Floats) -> pd.DataFrame:
        index = self.labels.take(matrix[:, -1].astype(np.int64))
        return self.frame_converter.from_matrix(matrix[:, :-1]).set_axis(index)


def dense(inputs: Any) -> Floats:
    """A numeric array, sparse matrix or DataFrame as a C-ordered array of floats."""
    if isinstance(inputs, pd.DataFrame):
        inputs = inputs.to_numpy(np.float64, na_value=np.nan)
    elif sparse.issparse(inputs):
        inputs = inputs.toarray()
    return np.ascontiguousarray(inputs, dtype=np.float64)


def holds_float32(inputs: Any) -> bool:
    """Whether any column of an array, a sparse matrix or a DataFrame has that dtype."""
    dtypes = inputs.dtypes.tolist() if hasattr(inputs, "dtypes") else [inputs.dtype]
    return np.float32 in dtypes


class _NumericArrayConverter:
    """For a dense or sparse array of numbers."""

    def __init__(self, example: Any) -> None:
        self.dtype = example.dtype
        self.container = type(example) if sparse.issparse(example) else np.asarray

    def to_matrix(self, inputs: Any) -> Floats:
        return dense(inputs)

    def from_matrix(self, matrix: Floats) -> Any:
        return self.container(_cast_back(matrix, self.dtype))


class _FrameConverter:
    """For a DataFrame, whose columns may each have another dtype."""

    def __init__(self, example: pd.DataFrame) -> None:
        self.names = example.columns
        self.columns = [_column_converter(column) for _, column in example.items()]

    def to_matrix(self, inputs: pd.DataFrame) -> Floats:
        matrix = np.empty(inputs.shape)
        for index, (_, column) in enumerate(inputs.items()):
            matrix[:, index] = self.columns[index].to_floats(column)
        return matrix

    def from_matrix(self, matrix: Floats) -> pd.DataFrame:
        if all(isinstance(column, _NumberColumn) and column.dtype == np.float64 for column in self.columns):
            return pd.DataFrame(matrix, columns=self.names, copy=False)
        by_position = {index: column.from_floats(matrix[:, index]) for index, column in enumerate(self.columns)}
        return pd.DataFrame(by_position, copy=False).set_axis(self.names, axis="columns")


class _ObjectArrayConverter:
    """For an array of text or other objects."""

    def __init__(self, example: Any) -> None:
        self.frame_converter = _FrameConverter(pd.DataFrame(example, dtype=object))

    def to_matrix(self, inputs: Any) -> Floats:
        return self.frame_converter.to_matrix(pd.DataFrame(inputs, dtype=object))

    def from_matrix(self, matrix: Floats) -> Any:
        return self.frame_converter.from_matrix(matrix).to_numpy(object)


class _NumberColumn:
    """A column whose values are stored as they are."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype

    def to_floats(self, column: "pd.Series[Any]") -> Floats:
        return column.to_numpy(np.float64, na_value=np.nan)

    def from_floats(self, values: Floats) -> Any:
        return _cast_back(values, self.dtype)


class _CodedColumn:
    """A column whose values are stored as their positions in a list of levels, which grows as new ones are met."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.codes: dict[object, int] = {}
        self.levels = pd.Series([], dtype=dtype).array
        self.lock = Lock()

    def to_floats(self, column: "pd.Series[Any]") -> Floats:
        positions, distinct = _factorize(column)
        with self.lock:
            codes = [self.codes.setdefault(level, len(self.codes)) for level in distinct]
            if len(self.codes) > len(self.levels):
                self.levels = pd.Series(list(self.codes), dtype=self.dtype).array
        # A missing value has the position -1, which selects the NaN.
        values: Floats = np.array([*codes, np.nan])[positions]
        return values

    def from_floats(self, values: Floats) -> Any:
        codes = np.where(np.isnan(values), -1, values).astype(np.int64)
        return pd.Series(self.levels.take(codes, allow_fill=True), dtype=self.dtype, copy=False)


def _factorize(column: "pd.Series[Any]") -> tuple[Ints, list[Any]]:
    """Like `pd.factorize`, but among objects None and `pd.NA` are values, since encoders tell them from NaN."""
    positions, index = pd.factorize(column)
    distinct = list(index)
    if column.dtype == object:
        missing_rows = np.flatnonzero(positions < 0)
        missing_cells = column.to_numpy()[missing_rows]
        for marker in (None, pd.NA):
            rows = missing_rows.compress([cell is marker for cell in missing_cells])
            if len(rows):
                positions[rows] = len(distinct)
                distinct.append(marker)
    return positions, distinct


def _column_converter(column: "pd.Series[Any]") -> _NumberColumn | _CodedColumn:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        holds_small_integers = dtype.kind in "iu" and column.abs().max() < MAX_INTEGER
        if dtype.kind in "fb" or holds_small_integers:
            return _NumberColumn(dtype)
    return _CodedColumn(dtype)


def _cast_back(values: Floats, dtype: np.dtype[Any]) -> Any:
    """The values in their original dtype. They stay floats if an integer or Boolean dtype cannot hold them."""
    with np.errstate(invalid="ignore"):
        cast = values.astype(dtype, copy=False)
    if dtype.kind == "f" or np.array_equal(cast, values):
        return cast
    return values
