"""How Numba compiles this project's kernels.

Its cache notices a change only in a kernel's own file, so delete `__pycache__` after editing a piece that another
file's kernel inlines.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compiled once and kept on disk. It releases the GIL, so that parts can run in threads."""
    return cast(Function, njit(nogil=True, cache=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A piece of a kernel. It may not allocate, which spares it from counting references to arrays."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, njit(forceinline=True, error_model="numpy", **options)(function))
