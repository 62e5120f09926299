"""What a child keeps in memory between tasks, and its parent's estimate of that."""

import ctypes
import gc
from collections import OrderedDict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, cast

import psutil
import pyarrow

T = TypeVar("T")

# A model in use takes three entries: itself, its binder and its workspace.
MAX_ENTRIES = 96
# More than the runs and models that a worker takes turns between.
MAX_CONTEXTS = 1024


@dataclass
class _Entry:
    value: object
    files: tuple[str, ...]
    last_task: int
    """The number of the last task that used it."""


class WorkerCache:
    """A least-recently-used cache. It evicts when it is full, or when the process holds more than `memory` bytes.

    It never evicts what the current task has used. `folder` is where the input files are.
    """

    def __init__(self, folder: Path, memory: int) -> None:
        self.folder = folder
        self._memory = memory
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._current_task = 0
        self._contexts = RecentKeys(MAX_CONTEXTS)
        self._process = psutil.Process()

    def get(self, key: str, files: tuple[str, ...], make: Callable[[], T]) -> T:
        """The value under `key`, made now if it is not there. `files` names the input files that it comes from."""
        if key not in self._entries:
            self.make_room()
            self._entries[key] = _Entry(make(), files, self._current_task)
        self._entries.move_to_end(key)
        entry = self._entries[key]
        entry.last_task = self._current_task
        return cast(T, entry.value)

    @property
    def is_short_of_memory(self) -> bool:
        return bool(self._process.memory_info().rss > self._memory)

    def meets_first(self, context_id: str) -> bool:
        """Whether this is the first of a context's parts to run here."""
        is_known = self._contexts.count([context_id])
        self._contexts.add([context_id])
        return not is_known

    def begin_task(self) -> None:
        self._current_task += 1

    def evict_deleted_files(self) -> None:
        """Drop what came from a file that has been deleted, since an open table holds on to its disk space."""
        self._drop([key for key, entry in self._entries.items() if not self._all_exist(entry.files)])

    def evict_file(self, file: str) -> None:
        """Drop all that came from this file."""
        self._drop([key for key, entry in self._entries.items() if file in entry.files])

    def _drop(self, keys: list[str]) -> None:
        for key in keys:
            del self._entries[key]
        if keys:
            gc.collect()

    def _all_exist(self, files: Iterable[str]) -> bool:
        return all((self.folder / file).exists() for file in files)

    def make_room(self) -> None:
        """Evict what earlier tasks used, while there is too much. Call it before work that needs much memory."""
        unused = [key for key, entry in self._entries.items() if entry.last_task < self._current_task]
        for key in unused:
            is_short_of_memory = self.is_short_of_memory
            if not is_short_of_memory and len(self._entries) < MAX_ENTRIES:
                break
            del self._entries[key]
            if is_short_of_memory:
                gc.collect()
                release_free_memory()  # or the process would seem as large as before, and everything would go


def release_free_memory() -> None:
    """Allocators keep what has been freed. After a large file or a wide table, that is hundreds of megabytes."""
    pyarrow.default_memory_pool().release_unused()
    with suppress(AttributeError):  # Only glibc has this.
        ctypes.CDLL(None).malloc_trim(0)


class RecentKeys:
    """The cache keys of the last tasks that a worker ran. Its cache probably still has them."""

    def __init__(self, capacity: int = MAX_ENTRIES) -> None:
        self._capacity = capacity
        self._keys: OrderedDict[str, None] = OrderedDict()

    def add(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._keys[key] = None
            self._keys.move_to_end(key)
        while len(self._keys) > self._capacity:
            self._keys.popitem(last=False)

    def count(self, keys: Iterable[str]) -> int:
        """How many of these are among them."""
        return sum(key in self._keys for key in keys)
