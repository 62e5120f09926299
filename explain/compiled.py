"""How Numba compiles this project's kernels."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

_piece_modules: set[str] = set()


def kernel(function: Function) -> Function:
    """Compiled once and kept on disk. It releases the GIL, so that parts can run in threads."""
    # Numba notices a change only in a kernel's own file. It names what it keeps after the function, though.
    ingredients = [Path(__file__).read_text("utf-8"), *_ingredients(function.__module__, set())]
    function.__qualname__ += "_" + hashlib.sha256(repr(ingredients).encode()).hexdigest()[:16]
    return cast(Function, njit(nogil=True, cache=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A piece of a kernel. It may not allocate, which spares it from counting references to arrays."""
    _piece_modules.add(function.__module__)
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    piece: Any = njit(forceinline=True, error_model="numpy", **options)(function)
    # Numba would compile it anew for each constant that it is given, and for each size of integer.
    find = piece.get_call_template
    piece.get_call_template = lambda args, named: find(tuple(map(_widened, args)), named)
    return cast(Function, piece)


def operation(function: Callable[..., Any]) -> Callable[..., Any]:
    """A piece of a kernel that is written in LLVM's instructions."""
    _piece_modules.add(function.__module__)
    return cast(Callable[..., Any], intrinsic(function))


def _widened(kind: Any) -> Any:
    kind = types.unliteral(kind)
    return types.int64 if kind in (types.int16, types.uint16, types.int32, types.uint32) else kind


def _ingredients(module: str, seen: set[str]) -> Iterator[object]:
    """All that a module's kernels can have built in: its text, and the constants, fields and pieces that it imports."""
    seen.add(module)
    yield Path(str(sys.modules[module].__file__)).read_text("utf-8")
    for value in vars(sys.modules[module]).values():
        home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        if isinstance(value, int | float | np.generic):
            yield value
        elif home in _piece_modules - seen:
            yield from _ingredients(home, seen)
        elif isinstance(value, type):
            yield getattr(value, "_fields", None)
