"""One column of a table, as it is stored in Arrow arrays, and its conversion to pandas."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd
import pyarrow as pa

from explain.tables.info import ColumnInfo, ColumnType

# A column's description lists its distinct values, if it has no more than this.
MAX_LEVELS = 100
# The first rows, which already hold too many distinct values in most columns of measurements.
LEVELS_SAMPLE = 2000
# The fields of `Column` that hold arrays. Saved tables and their hashes use these names.
ARRAY_NAMES = ("values", "spellings", "codes")
# How pandas stores a missing period.
NAT_ORDINAL = -(2**63)


@dataclass(frozen=True)
class Column:
    """A column's typed values and, if it came from a text file, how each was written."""

    values: pa.Array
    """One for each row. If there are `codes`, one for each distinct spelling or level instead."""
    spellings: pa.Array | None = None
    """The text from which each of `values` was parsed."""
    codes: pa.Array | None = None
    """Each row's position in `values` and `spellings`."""
    dtype: str | None = None
    """The pandas dtype, if the values do not imply it. It is that dtype's name, or one of these:

    - `category` or `ordered`: a categorical, whose categories are `values`.
    - `arrow`: a column that pandas holds as an Arrow array.
    - `period[M]` and the like: periods of that frequency, whose ordinals are `values`.
    - `digits`: integers that were written as `str` writes them. They are stored in a narrow type, without spellings.
    """

    def __len__(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    @property
    def arrays(self) -> dict[str, pa.Array]:
        """The arrays that this column has, by name."""
        return {name: getattr(self, name) for name in ARRAY_NAMES if getattr(self, name) is not None}

    @property
    def is_categorical(self) -> bool:
        return self.dtype in ("category", "ordered")

    @property
    def is_period(self) -> bool:
        return self.dtype is not None and self.dtype.startswith("period[")

    def row_values(self) -> pa.Array:
        """The value of each row."""
        return self._by_row(self.values)

    def series(self) -> pd.Series:
        """The value of each row, in the column's pandas dtype."""
        if self.codes is not None and self.is_categorical:
            codes = self.codes.fill_null(-1).to_numpy().copy()
            categories = pd.Index(to_series(self.values))
            return pd.Series(pd.Categorical.from_codes(codes, categories, ordered=self.dtype == "ordered"))
        values = self.row_values()
        if self.dtype is None:
            return to_series(values)
        if self.dtype == "digits":
            return to_series(values.cast(pa.int64()))
        if self.is_period:
            return self._periods(values)
        if self.dtype == "arrow":
            return pd.Series(pd.arrays.ArrowExtensionArray(values))
        return to_series(values).astype(pd.api.types.pandas_dtype(self.dtype))

    def written(self) -> pd.Series | None:
        """The text of each row as its file had it, or None if that was not kept."""
        if self.dtype == "digits":
            return to_series(self.values.cast(pa.large_string()))
        if self.spellings is None:
            return None
        return to_series(self._by_row(self.spellings))

    def describe(self, name: str) -> ColumnInfo:
        column_type = "period" if self.is_period else _column_type(self.values.type)
        return ColumnInfo(name=name, type=column_type, n_missing=self._count_missing(), levels=self._levels())

    def describe_rows(self, name: str, rows: pa.Array) -> ColumnInfo:
        """The description of a column that had only the rows at these positions."""
        if self.codes is None:
            return replace(self, values=self.values.take(rows)).describe(name)
        if self.is_categorical:
            return replace(self, codes=self.codes.take(rows)).describe(name)
        used = self.codes.take(rows).dictionary_encode()
        return replace(self, values=self.values.take(used.dictionary), codes=used.indices).describe(name)

    def digest(self) -> bytes:
        """A hash of the dtype and the arrays."""
        digest = hashlib.sha256(str(self.dtype).encode())
        for name, array in self.arrays.items():
            digest.update(f"{name} {array.type}".encode())
            digest.update(pa.record_batch([array], names=[name]).serialize())
        return digest.digest()

    def _by_row(self, array: pa.Array) -> pa.Array:
        return array if self.codes is None else array.take(self.codes)

    def _periods(self, ordinals: pa.Array) -> pd.Series:
        numbers = ordinals.fill_null(NAT_ORDINAL).to_numpy()
        return pd.Series(pd.arrays.PeriodArray(numbers, pd.PeriodDtype(str(self.dtype)), copy=True))

    def _count_missing(self) -> int:
        if self.codes is None:
            return int(self.values.null_count)
        # An empty cell has a null code. A cell such as `NA` has a code, and a null value.
        n_missing = self.codes.null_count
        if self.values.null_count:
            n_missing += self.values.is_null().take(self.codes).true_count
        return int(n_missing)

    def _levels(self) -> list[str] | None:
        """The distinct values that occur, sorted or in the order of the categories. None if there are too many."""
        values = self.values
        if self.codes is not None and self.is_categorical:
            values = values.take(self.codes.unique().drop_null().sort())
        if len(values[:LEVELS_SAMPLE].unique().drop_null()) > MAX_LEVELS:
            return None
        distinct = values.unique().drop_null()
        if len(distinct) > MAX_LEVELS:
            return None
        if not self.is_categorical:
            distinct = distinct.sort()
        levels = self._periods(distinct) if self.is_period else to_series(distinct)
        return [str(level) for level in levels]


def table_hash(names: Sequence[str], digests: Sequence[bytes]) -> str:
    """The hash of a table whose columns have these names and digests."""
    return hashlib.sha256(json.dumps(list(names)).encode() + b"".join(digests)).hexdigest()


def to_series(array: pa.Array) -> pd.Series:
    """Convert to a Series. Integers and booleans with missing values get a nullable dtype, so that none is rounded."""
    nullable_dtypes: dict[pa.DataType, object] = {}
    if array.null_count:
        nullable_dtypes[pa.bool_()] = pd.BooleanDtype()
        if pa.types.is_integer(array.type):
            prefix = "UInt" if pa.types.is_unsigned_integer(array.type) else "Int"
            nullable_dtypes[array.type] = pd.api.types.pandas_dtype(f"{prefix}{array.type.bit_width}")
    # The caller may change a copy, and may keep it after the table's file is gone.
    series: pd.Series = array.to_pandas(types_mapper=nullable_dtypes.get).copy()
    return series


def _column_type(arrow_type: pa.DataType) -> ColumnType:
    if pa.types.is_floating(arrow_type):
        return "number"
    if pa.types.is_integer(arrow_type):
        return "integer"
    if pa.types.is_boolean(arrow_type):
        return "boolean"
    if pa.types.is_timestamp(arrow_type):
        return "date"
    if pa.types.is_duration(arrow_type):
        return "duration"
    return "text"
