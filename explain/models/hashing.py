"""A hash of a live model's contents. Pickles will not do: they hold padding bytes, and refuse lambdas."""

import hashlib
from collections.abc import Iterable
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from explain.models.files.boosters import is_booster, write_booster
from explain.models.steps import known_type


def content_hash(*values: object) -> str:
    digest = hashlib.sha256()
    # Holding what has been seen stops cycles, and keeps its id from being reused.
    seen: dict[int, object] = {}
    pending: list[Any] = list(values)
    while pending:
        value = pending.pop()
        if value is None or isinstance(value, str | int | float | np.generic | np.dtype):
            digest.update(repr(value).encode())
        elif isinstance(value, bytes | bytearray):
            digest.update(value)
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            digest.update(f"{value.dtype.str}{value.shape}".encode())
            digest.update(np.ascontiguousarray(value).data)
        elif isinstance(value, tuple | np.ndarray) or id(value) not in seen:
            seen[id(value)] = value
            digest.update(type(value).__name__.encode())
            pending.extend(_contents(value))
    return digest.hexdigest()


def _contents(value: Any) -> Iterable[object]:
    if isinstance(value, np.ndarray):
        return [value[name] for name in value.dtype.names] if value.dtype.names else value.ravel().tolist()
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, dict):
        return [part for key in sorted(value, key=str) for part in (key, value[key])]
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, pd.DataFrame | pd.Series | pd.Index):
        return [value.to_numpy()]
    if known_type(value) == "Tree":
        return [value.feature, value.threshold, value.value]
    if known_type(value) in ("KDTree", "BallTree"):  # Their state counts the queries so far.
        return [np.asarray(value.data)]
    if is_booster(value):
        return [write_booster(value)]
    return _code(value) or _state(value)


def _code(value: Any) -> list[object]:
    if isinstance(value, FunctionType):
        return [value.__qualname__, value.__code__, value.__defaults__]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, MethodType):
        return [value.__name__, value.__self__]
    return [value.__name__] if isinstance(value, type | ModuleType | np.ufunc) else []


def _state(value: Any) -> Iterable[object]:
    if hasattr(type(value), "get_params") and hasattr(value, "__dict__"):
        return [vars(value)]
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # A lock, a connection or a handle: nothing that was learnt.
        return []
    return [reduced] if isinstance(reduced, str) else list(reduced[1:3])
