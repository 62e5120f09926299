"""Any model's input as a matrix of numbers, and back again, so that all engines vary columns in one way."""

from threading import Lock
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy import sparse

from explain.values import Floats


class Codec(Protocol):
    def encode(self, inputs: Any) -> Floats: ...

    def decode(self, matrix: Floats) -> Any: ...


def codec_for(inputs: Any) -> Codec:
    if isinstance(inputs, pd.DataFrame):
        return FrameCodec(inputs)
    return ArrayCodec(inputs) if inputs.dtype.kind in "fiub" else ObjectArrayCodec(inputs)


def dense(inputs: Any) -> Floats:
    if isinstance(inputs, pd.DataFrame):
        inputs = inputs.to_numpy(np.float64, na_value=np.nan)
    return np.ascontiguousarray(inputs.toarray() if sparse.issparse(inputs) else inputs, dtype=np.float64)


def _restored(values: Floats, dtype: Any) -> Any:
    """In the type that the model was given, unless that would change a value, as it would a fraction in integers."""
    with np.errstate(invalid="ignore"):
        cast = values.astype(dtype, copy=False)
    return cast if dtype.kind == "f" or np.array_equal(cast, values) else values


class ArrayCodec:
    def __init__(self, inputs: Any) -> None:
        self.dtype = inputs.dtype
        self.container = type(inputs) if sparse.issparse(inputs) else np.asarray

    def encode(self, inputs: Any) -> Floats:
        return dense(inputs)

    def decode(self, matrix: Floats) -> Any:
        return self.container(_restored(matrix, self.dtype))


class NumberColumn:
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype

    def encode(self, column: "pd.Series[Any]") -> Floats:
        return column.to_numpy(np.float64, na_value=np.nan)

    def decode(self, values: Floats) -> Any:
        return _restored(values, self.dtype)


class LevelColumn:
    """Stands for each distinct value by its position in a list, which grows as new ones are met."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.codes: dict[Any, int] = {}
        self.levels = pd.Series([], dtype=dtype).array
        self.lock = Lock()

    def encode(self, column: "pd.Series[Any]") -> Floats:
        places, distinct = pd.factorize(column)
        with self.lock:
            codes = [self.codes.setdefault(level, len(self.codes)) for level in distinct]
            if len(self.codes) > len(self.levels):
                self.levels = pd.Series(list(self.codes), dtype=self.dtype).array
        encoded: Floats = np.array([*codes, np.nan])[places]
        return encoded

    def decode(self, values: Floats) -> Any:
        places = np.where(np.isnan(values), -1, values).astype(np.int64)
        return pd.Series(self.levels.take(places, allow_fill=True), dtype=self.dtype, copy=False)


class FrameCodec:
    def __init__(self, inputs: pd.DataFrame) -> None:
        self.names = inputs.columns
        self.columns = [
            (NumberColumn if self._fits_floats(column) else LevelColumn)(column.dtype) for _, column in inputs.items()
        ]

    @staticmethod
    def _fits_floats(column: "pd.Series[Any]") -> bool:
        if not isinstance(column.dtype, np.dtype):
            return False
        return column.dtype.kind in "fb" or (column.dtype.kind in "iu" and column.abs().max() < 2**48)

    def encode(self, inputs: pd.DataFrame) -> Floats:
        matrix = np.empty(inputs.shape)
        for index, (_, column) in enumerate(inputs.items()):
            matrix[:, index] = self.columns[index].encode(column)
        return matrix

    def decode(self, matrix: Floats) -> Any:
        if all(isinstance(column, NumberColumn) and column.dtype == np.float64 for column in self.columns):
            return pd.DataFrame(matrix, columns=self.names, copy=False)
        decoded = {index: column.decode(matrix[:, index]) for index, column in enumerate(self.columns)}
        return pd.DataFrame(decoded, copy=False).set_axis(self.names, axis="columns")


class ObjectArrayCodec:
    def __init__(self, inputs: Any) -> None:
        self.frames = FrameCodec(pd.DataFrame(inputs, dtype=object))

    def encode(self, inputs: Any) -> Floats:
        return self.frames.encode(pd.DataFrame(inputs, dtype=object))

    def decode(self, matrix: Floats) -> Any:
        return self.frames.decode(matrix).to_numpy(object)
