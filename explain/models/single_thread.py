"""Running a user's model silently and on one thread, without affecting the process's other threads."""

import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

_STDERR = 2
# scikit-learn computes pairwise distances in chunks of this many MiB, and holds several arrays of that size at once.
# Its own default is 1,024.
WORKING_MEMORY = 16


class _ThreadState(threading.local):
    is_quiet = False
    is_alone = False


_thread = _ThreadState()


class _MatchesInQuietThread(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return _thread.is_quiet


class _ModelWarning(Warning, metaclass=_MatchesInQuietThread):
    """As the category of a warnings filter, this matches every warning of a thread that is inside `quietly`.

    `warnings.catch_warnings` cannot be used for that, since it replaces the filters of the whole process.
    """


@cache
def _thread_pools(api: str) -> Any:
    """A controller of the native libraries of one kind, `blas` or `openmp`."""
    import sklearn.utils.extmath  # noqa: F401  Loads the OpenMP and BLAS libraries, so that they are found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api=api)


class _SharedBlasLimit:
    """BLAS has one thread count for the process. The first thread to enter sets it to 1; the last restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._n_inside = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_inside:
                self._limit.enter_context(_thread_pools("blas").limit(limits=1))
            self._n_inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._n_inside -= 1
            if not self._n_inside:
                self._limit.close()


_blas_limit = _SharedBlasLimit()


@contextmanager
def on_one_thread() -> Iterator[None]:
    """A context in which the BLAS and OpenMP calls of this thread start no further threads."""
    if _thread.is_alone:  # Setting the limits again would take longer than explaining one case.
        yield
        return
    with _blas_limit, _thread_pools("openmp").limit(limits=1):
        _thread.is_alone = True
        try:
            yield
        finally:
            _thread.is_alone = False


@contextmanager
def quietly() -> Iterator[None]:
    """Like `on_one_thread`, and this thread's warnings are dropped, and its pairwise distances come in small chunks."""
    import sklearn

    # The filter must come first, and other code may have added filters before it.
    first_category = warnings.filters[0][2] if warnings.filters else None
    if first_category is not _ModelWarning:
        warnings.simplefilter("ignore", _ModelWarning)
    working_memory = min(sklearn.get_config()["working_memory"], WORKING_MEMORY)
    was_quiet = _thread.is_quiet
    _thread.is_quiet = True
    try:
        with on_one_thread(), np.errstate(all="ignore"), sklearn.config_context(working_memory=working_memory):
            yield
    finally:
        _thread.is_quiet = was_quiet


class _MutedInQuietThread:
    """A stream that drops what a thread inside `quietly` writes, and passes on what any other thread does."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return len(text) if _thread.is_quiet or self._stream is None else int(self._stream.write(text))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


# The streams belong to the process, so only one thread at a time may replace them.
_streams_lock = threading.RLock()


@contextmanager
def overriding_settings() -> Iterator[None]:
    """Like `quietly`, for a model that still has its own `n_jobs` and `verbose`: no joblib workers, and no printing."""
    from joblib import parallel_config

    with _streams_lock, parallel_config(backend="sequential"), quietly():
        stdout: Any = _MutedInQuietThread(sys.stdout)
        stderr: Any = _MutedInQuietThread(sys.stderr)
        with redirect_stdout(stdout), redirect_stderr(stderr):
            yield


@contextmanager
def without_native_errors() -> Iterator[None]:
    """Drops what native code writes to standard error, as some libraries do before they raise.

    That holds for every thread, so it is only for trial calls that are likely to fail.
    """
    with _streams_lock, ExitStack() as stack:
        with suppress(OSError):  # The process may have no standard error.
            saved = os.dup(_STDERR)
            stack.callback(os.close, saved)
            stack.callback(os.dup2, saved, _STDERR)
            os.dup2(stack.enter_context(Path(os.devnull).open("wb")).fileno(), _STDERR)
        yield
