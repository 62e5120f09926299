"""Starting, measuring and ending a child process. `child.py` is the program that it runs."""

import os
import select
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from service.execution.cache import RecentKeys
from service.execution.runtimes import python_path_with

# A child sees only these of its parent's environment variables, since the others may hold secrets.
INHERITED_VARIABLES = [
    "PATH",
    "HOME",
    "TMPDIR",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "PYTHONPATH",
    "PYTHONPYCACHEPREFIX",
    "NUMBA_CACHE_DIR",
    "NUMBA_CPU_NAME",
    "NUMBA_CPU_FEATURES",
    "EXPLAIN_COMMON_KERNELS",
    "EXPLAIN_TRUSTED_MODULES",
    "XDG_CACHE_HOME",
    "SSL_CERT_FILE",  # this and the next name the authorities of models behind URLs
    "SSL_CERT_DIR",
    "OPENBLAS_CORETYPE",  # this and the next are set where OpenBLAS misjudges the processor
    "OPENBLAS_L2_SIZE",
]
THREAD_COUNT_VARIABLES = [
    "OMP_NUM_THREADS",
    "OMP_THREAD_LIMIT",  # This also holds a model that is called as it was saved, with its own `n_jobs`.
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
]


class ChildDied(Exception):
    """The connection to a child is broken."""


class Child:
    """A child process, as its parent sees it. Start it from a thread that lasts: Linux ends it when that thread ends.

    `runtime` is the folder of another scikit-learn release to run on. The child reads its inputs from `folder`, and
    shrinks its cache when it holds more than `cache_memory` bytes.
    """

    def __init__(self, runtime: Path | None, folder: Path, cache_memory: int) -> None:
        our_end, its_end = socket.socketpair()
        with our_end, its_end:
            arguments = [its_end.fileno(), os.getpid(), folder, cache_memory]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "service.execution.child", *map(str, arguments)],
                env=_environment(runtime),
                pass_fds=[its_end.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the parent, which decides when its children end
            )
            self._connection = Connection(our_end.detach())
        self._has_message = watch(self._connection)
        self.ready = False
        """Whether it has said that it can take tasks."""
        self.last_used = time.monotonic()
        self.recent_keys = RecentKeys()

    @property
    def id(self) -> int:
        return self._process.pid

    @property
    def descriptor(self) -> int:
        return self._connection.fileno()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def resident_memory(self) -> int:
        try:
            return psutil.Process(self._process.pid).memory_info().rss
        except psutil.NoSuchProcess:
            return 0

    def send(self, message: bytes) -> None:
        try:
            self._connection.send_bytes(message)
        except OSError:
            raise ChildDied from None

    def receive(self, timeout: float) -> bytes | None:
        """Its next message, or None if none comes within `timeout` seconds."""
        try:
            return self._connection.recv_bytes() if self._has_message(timeout) else None
        except (EOFError, OSError):
            raise ChildDied from None

    def end(self, timeout: float = 0) -> int:
        """Kill it, unless it exits within `timeout` seconds, and return its exit code."""
        self._connection.close()
        try:
            return self._process.wait(timeout)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return self._process.wait()


def watch(connection: Connection) -> Callable[[float], bool]:
    """Like `connection.poll`, which would set up a new selector for each call."""
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    return lambda seconds: bool(poll.poll(1000 * seconds))


def _environment(runtime: Path | None) -> dict[str, str]:
    environment = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
    environment |= dict.fromkeys(THREAD_COUNT_VARIABLES, "1")
    environment["PYTHONWARNINGS"] = "ignore"  # warnings quote the user's data, and would land in the log
    if runtime is not None:
        environment["PYTHONPATH"] = python_path_with(runtime)
    return environment
