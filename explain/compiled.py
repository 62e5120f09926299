"""Decorators that compile this project's inner loops with Numba.

A `kernel` is called from Python. It may call `inlined` functions and LLVM `operation`s, which are built into it.
"""

import hashlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from explain.processors import choose_processor

choose_processor()

Function = TypeVar("Function", bound=Callable[..., Any])

# Two of Numba's types, which mypy cannot express.
Bits: TypeAlias = Any  # a uint64 that is used as 64 flags
Record: TypeAlias = Any  # an item of a structured array; assigning to one of its fields writes to the array

KERNELS: list[Any] = []
"""Numba's dispatcher of each kernel that has been imported."""

# The modules that define an inlined function or an operation.
_inlined_modules: set[str] = set()


def kernel(function: Function) -> Function:
    """Compile a function once, and cache it on disk. It releases the GIL, so that it can run in several threads."""
    # Numba renews its cache only when the kernel's own file changes. But it names the cache after the function, so a
    # hash in the name renews it when anything else that is built into the kernel changes.
    dependencies = [Path(__file__).read_text("utf-8"), *_dependencies(function.__module__, set())]
    digest = hashlib.sha256(repr(dependencies).encode()).hexdigest()
    function.__qualname__ += "_" + digest[:16]
    dispatcher = njit(nogil=True, cache=True, error_model="numpy")(function)
    KERNELS.append(dispatcher)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Build a function into each kernel that calls it.

    It must not allocate arrays. In return, it spends no time on counting references to them.
    """
    _inlined_modules.add(function.__module__)
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    dispatcher: Any = njit(forceinline=True, error_model="numpy", **options)(function)
    # Otherwise Numba compiles the function anew for each constant that it is given, and for each size of integer.
    get_call_template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, named: get_call_template(tuple(map(_widened, args)), named)
    return cast(Function, dispatcher)


def operation(function: Callable[..., Any]) -> Callable[..., Any]:
    """Define an operation for kernels in LLVM's instructions. `function` is written as for Numba's `intrinsic`."""
    _inlined_modules.add(function.__module__)
    return cast(Callable[..., Any], intrinsic(function))


def _widened(argument_type: types.Type) -> Any:
    """The type with no constant value attached, and int64 in place of a narrower integer."""
    plain_type = types.unliteral(argument_type)
    if plain_type in (types.int16, types.uint16, types.int32, types.uint32):
        return types.int64
    return plain_type


def _dependencies(module: str, seen: set[str]) -> Iterator[object]:
    """Everything that may be built into a module's kernels.

    That is the module's source, the numbers and the named tuples' fields that it imports, and the same for each module
    from which it imports inlined functions.
    """
    seen.add(module)
    yield Path(str(sys.modules[module].__file__)).read_text("utf-8")
    for value in vars(sys.modules[module]).values():
        origin = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        if isinstance(value, int | float | np.generic):
            yield value
        elif origin in _inlined_modules - seen:
            yield from _dependencies(origin, seen)
        elif isinstance(value, type):
            yield getattr(value, "_fields", None)
