"""One column as it is stored, and its way to and from pandas."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from explain.tables.info import ColumnInfo, ColumnType

MOST_LEVELS = 100
PARTS = ("values", "spellings", "codes")

# What pandas finds in a column of Python objects, and the dtype that holds it. The rest is text.
OBJECT_DTYPES = {
    "integer": "Int64",
    "boolean": "boolean",
    "floating": "float64",
    "mixed-integer-float": "float64",
    "decimal": "float64",
    "empty": "float64",
}


@dataclass(frozen=True)
class Column:
    """Typed `values` and, from a text file, their `spellings`. With `codes`, each row is a position in those two."""

    values: pa.Array
    spellings: pa.Array | None = None
    codes: pa.Array | None = None
    dtype: str | None = None
    """Where the values do not imply it: the name of a pandas dtype, `category`, `ordered`, `arrow`, or `digits`.

    `digits` are integers that were written as `str` writes them. They are stored narrow and without spellings.
    """

    def __len__(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    @property
    def parts(self) -> dict[str, pa.Array]:
        return {name: part for name in PARTS if (part := getattr(self, name)) is not None}

    @property
    def is_categorical(self) -> bool:
        return self.dtype in ("category", "ordered")

    def series(self) -> pd.Series:
        if self.codes is not None and self.is_categorical:
            codes = self.codes.fill_null(-1).to_numpy().copy()
            categories = pd.Index(_to_pandas(self.values))
            return pd.Series(pd.Categorical.from_codes(codes, categories, ordered=self.dtype == "ordered"))
        values = self._by_row(self.values)
        if self.dtype == "digits":
            return _to_pandas(values.cast(pa.int64()))
        if self.dtype == "arrow":
            return pd.Series(pd.arrays.ArrowExtensionArray(values))
        series = _to_pandas(values)
        return series if self.dtype is None else series.astype(pd.api.types.pandas_dtype(self.dtype))

    def written(self) -> pd.Series | None:
        if self.dtype == "digits":
            return _to_pandas(self.values.cast(pa.large_string()))
        return None if self.spellings is None else _to_pandas(self._by_row(self.spellings))

    def describe(self, name: str) -> ColumnInfo:
        n_missing = (self.values if self.codes is None else self.codes).null_count
        if self.codes is not None and self.values.null_count:
            n_missing += self.values.is_null().take(self.codes).true_count
        return ColumnInfo(name=name, type=_type_of(self.values.type), n_missing=n_missing, levels=self._levels())

    def digest(self) -> bytes:
        digest = hashlib.sha256(str(self.dtype).encode())
        for name, part in self.parts.items():
            digest.update(f"{name} {part.type}".encode())
            digest.update(pa.record_batch([part], names=[name]).serialize())
        return digest.digest()

    def _by_row(self, array: pa.Array) -> pa.Array:
        return array if self.codes is None else array.take(self.codes)

    def _levels(self) -> list[str] | None:
        values = self.values
        if self.codes is not None and self.is_categorical:
            values = values.take(self.codes.unique().drop_null().sort())
        # A look at the first rows rules out most columns of measurements.
        for looked_at in (values[:2000], values):
            if len(distinct := looked_at.unique().drop_null()) > MOST_LEVELS:
                return None
        return [str(level) for level in _to_pandas(distinct if self.is_categorical else distinct.sort())]


def whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def encode(array: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, pa.Array]:
    """The distinct values in order of appearance, and each row's position among them."""
    encoded = whole(pc.dictionary_encode(array))
    return encoded.dictionary, encoded.indices.cast(_code_type(len(encoded.dictionary)), safe=False)


def from_series(series: pd.Series) -> Column:
    """Keeps the dtype. Text is never retyped; what is no number, boolean or date becomes text."""
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _from_categorical(series, dtype)
    if isinstance(dtype, pd.SparseDtype):
        return from_series(pd.Series(series.to_numpy()))
    if isinstance(dtype, pd.ArrowDtype):
        return _from_arrow_backed(series, dtype)
    if isinstance(dtype, pd.StringDtype):
        return replace(_from_text(series), dtype="string" if dtype.na_value is pd.NA else None)
    if dtype.kind == "M":
        return Column(pa.array(series.copy()))
    if dtype.kind in "biuf":
        return Column(_numbers(series), dtype=dtype.name)
    return _from_objects(series.astype(object))


def _from_categorical(series: pd.Series, dtype: pd.CategoricalDtype) -> Column:
    categories = from_series(pd.Series(dtype.categories))
    values = categories._by_row(categories.values)
    if len(values.unique()) < len(values):  # Such as 1 beside "1".
        return _from_objects(series.astype(object))
    codes = series.cat.codes.to_numpy().copy()
    return Column(values, codes=pa.array(codes, mask=codes < 0), dtype="ordered" if dtype.ordered else "category")


def _from_arrow_backed(series: pd.Series, dtype: pd.ArrowDtype) -> Column:
    kind, array = dtype.pyarrow_dtype, pa.chunked_array(pa.array(series))
    if pa.types.is_dictionary(kind):
        return from_series(array.to_pandas())
    if kind in (pa.string(), pa.large_string()):
        values, codes = encode(array)
        return Column(values, codes=codes, dtype="arrow")
    if dtype.kind in "biuf" and kind != pa.float16():
        return Column(_numbers(series), dtype="arrow")
    if pa.types.is_timestamp(kind):
        return Column(pa.array(array.to_pandas()), dtype="arrow")
    return _from_objects(pd.Series(array.to_pylist(), dtype=object))


def _from_objects(series: pd.Series) -> Column:
    present = series.notna()
    found = pd.api.types.infer_dtype(series[present])
    try:
        if found in ("date", "datetime", "datetime64"):
            return from_series(pd.to_datetime(series))
        if found in OBJECT_DTYPES:
            typed = series.where(present, None).astype(pd.api.types.pandas_dtype(OBJECT_DTYPES[found]))
            return Column(_numbers(typed))
    except (OverflowError, TypeError, ValueError):
        pass  # Integers past 64 bits and dates in several zones lose nothing as text.
    return _from_text(series if found == "string" else series.map(str, na_action="ignore"))


def _from_text(series: pd.Series) -> Column:
    values, codes = encode(pa.array(series.astype("str"), pa.large_string()))
    return Column(values, codes=codes)


def _numbers(series: pd.Series) -> pa.Array:
    """A copy with zeros under the gaps, so that equal columns have equal bytes."""
    dtype = np.dtype(getattr(series.dtype, "numpy_dtype", series.dtype).name)
    dtype = np.dtype(np.float32) if dtype == np.float16 else dtype  # Arrow computes nothing on half floats.
    numbers = series.to_numpy(dtype=dtype, na_value=dtype.type(0)).copy()
    return pa.array(numbers, mask=series.isna().to_numpy() | (numbers != numbers))


def _to_pandas(array: pa.Array) -> pd.Series:
    nullable: dict[Any, Any] = {}
    if array.null_count and pa.types.is_integer(array.type):
        nullable[array.type] = pd.api.types.pandas_dtype(str(array.type).replace("u", "U").replace("i", "I"))
    if array.null_count:
        nullable[pa.bool_()] = pd.BooleanDtype()
    # The copy is the caller's to change, and outlives the file.
    series: pd.Series = array.to_pandas(types_mapper=nullable.get).copy()
    return series


def _code_type(n_values: int) -> pa.DataType:
    return pa.from_numpy_dtype(np.min_scalar_type(-n_values - 1))


def _type_of(kind: pa.DataType) -> ColumnType:
    if pa.types.is_floating(kind):
        return "number"
    if pa.types.is_integer(kind):
        return "integer"
    if pa.types.is_boolean(kind):
        return "boolean"
    return "date" if pa.types.is_timestamp(kind) else "text"
