"""Values that skops cannot save, or would change: pandas objects, and dictionaries whose keys are not plain.

A file holds each as a `SavedValue`: the name of a kind, and plain parts from which `rebuild` makes the value again.
This is a stored format, so a kind's name and parts never change.
"""

import re
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

_TYPES_OF_PLAIN_KEYS = {str, int, bool, float, np.str_, np.int64, np.int32, np.bool_, np.float64}
_DICTIONARIES: dict[str, Any] = {"dict": dict, "OrderedDict": OrderedDict, "Counter": Counter}


class SavedValue:
    """Stands in a value's place while skops saves a model. `repairs` has `rebuild` called in place of this class."""

    def __init__(self, kind: str, *parts: Any) -> None:
        self._arguments = (kind, *parts)

    def __reduce__(self) -> tuple[type["SavedValue"], tuple[Any, ...]]:
        return type(self), self._arguments


class WithSample(NamedTuple):
    """A file's model, with rows on which to try the user's own code."""

    model: Any
    sample: pd.DataFrame


def parts_of(value: Any) -> tuple[Any, ...] | None:
    """The arguments of a `SavedValue` for this value, or None if skops saves it as it is."""
    if isinstance(value, WithSample):
        return "model with sample", *value
    if isinstance(value, Enum):
        return "member", type(value), value.value
    if isinstance(value, re.Pattern):
        return "pattern", value.pattern, value.flags
    if isinstance(value, range):
        return "range", value.start, value.stop, value.step
    if type(value).__module__.partition(".")[0] == "pandas":
        return _parts_of_container(value) or _parts_of_scalar(value)
    return None


def parts_of_dictionary(value: Any) -> tuple[Any, ...] | None:
    """The same for a dictionary. skops saves keys as text, so it fails on a tuple or None, and merges `1` and `"1"`."""
    if type(value) is defaultdict:
        return "defaultdict", value.default_factory, list(value), list(value.values())
    if type(value) not in _DICTIONARIES.values():
        return None
    types = set(map(type, value))
    is_plain = len(types) <= 1 and types <= _TYPES_OF_PLAIN_KEYS and all(key == key for key in value)
    if is_plain and type(value) is not Counter:
        return None
    return "dictionary", type(value).__name__, list(value), list(value.values())


def _parts_of_container(value: Any) -> tuple[Any, ...] | None:
    if isinstance(value, pd.DataFrame):
        dtypes = set(value.dtypes)
        if len(dtypes) == 1 and all(isinstance(dtype, np.dtype) and dtype.kind != "O" for dtype in dtypes):
            return "matrix", value.to_numpy(), value.index, value.columns
        return "frame", [_values(column) for _, column in value.items()], value.index, value.columns
    if isinstance(value, pd.Series):
        return "series", _values(value), value.index, value.name
    if isinstance(value, pd.MultiIndex):
        return "multi-index", list(value.levels), [np.asarray(codes) for codes in value.codes], list(value.names)
    if isinstance(value, pd.RangeIndex):
        return "range index", value.start, value.stop, value.step, value.name
    if isinstance(value, pd.Index):
        return "index", _values(value), value.name
    if isinstance(value, pd.Categorical):
        return "categorical", np.asarray(value.codes), value.dtype
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return "array", np.asarray(value.astype(object)), value.dtype
    return None


def _values(column: Any) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _parts_of_scalar(value: Any) -> tuple[Any, ...] | None:
    if isinstance(value, pd.CategoricalDtype):
        return "categorical dtype", value.categories, value.ordered
    if isinstance(value, pd.StringDtype):
        return "string dtype", value.na_value is pd.NA
    if isinstance(value, pd.api.extensions.ExtensionDtype):
        return "dtype", str(value)
    if value is pd.NaT:
        return ("no time",)
    if isinstance(value, pd.Timestamp):
        return "timestamp", value.to_datetime64(), None if value.tz is None else str(value.tz)
    if isinstance(value, pd.Timedelta):
        return "timedelta", value.to_timedelta64()
    if isinstance(value, pd.Period):
        return "period", value.ordinal, value.freqstr
    if isinstance(value, pd.Interval):
        return "interval", value.left, value.right, value.closed
    return None


def rebuild(kind: str, *parts: Any) -> Any:
    """The value that was saved. `allowed.toml` names this function."""
    return _BUILDERS[kind](*parts)


def _series(values: Any, index: pd.Index, name: Any = None) -> pd.Series:
    return pd.Series(values, index, dtype=values.dtype, name=name)


def _frame(columns: list[Any], index: pd.Index, labels: pd.Index) -> pd.DataFrame:
    rows = pd.RangeIndex(len(index))
    frame = pd.DataFrame({position: _series(values, rows) for position, values in enumerate(columns)}, index=rows)
    return frame.set_axis(index).set_axis(labels, axis=1)


def _timestamp(instant: np.datetime64, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(instant) if zone is None else pd.Timestamp(instant, tz="UTC").tz_convert(zone)


def _dictionary(keys: list[Any], values: list[Any]) -> dict[Any, Any]:
    # A dictionary finds NaN only as the very same object, which in practice is NumPy's.
    keys = [np.nan if isinstance(key, float) and key != key else key for key in keys]
    return dict(zip(keys, values, strict=True))


def _member(enumeration: Any, value: Any) -> Enum:
    if not issubclass(enumeration, Enum):
        raise TypeError("This is no enumeration.")
    return enumeration(value)  # type: ignore[no-any-return]


_BUILDERS: dict[str, Callable[..., Any]] = {
    "model with sample": WithSample,
    "member": _member,
    "pattern": re.compile,
    "range": range,
    "dictionary": lambda name, keys, values: _DICTIONARIES[name](_dictionary(keys, values)),
    "defaultdict": lambda factory, keys, values: defaultdict(factory, _dictionary(keys, values)),
    "matrix": lambda values, index, labels: pd.DataFrame(values, index, labels, dtype=values.dtype),
    "frame": _frame,
    "series": _series,
    "multi-index": lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
    "range index": lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    "index": lambda values, name: pd.Index(values, dtype=values.dtype, name=name, tupleize_cols=False),
    "categorical": lambda codes, dtype: pd.Categorical.from_codes(codes, dtype=dtype),
    "array": lambda values, dtype: pd.array(values, dtype=dtype),
    "categorical dtype": pd.CategoricalDtype,
    "string dtype": lambda uses_na: pd.api.types.pandas_dtype("string" if uses_na else "str"),
    "dtype": pd.api.types.pandas_dtype,
    "no time": lambda: pd.NaT,
    "timestamp": _timestamp,
    "timedelta": pd.Timedelta,
    "period": lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
    "interval": pd.Interval,
}
