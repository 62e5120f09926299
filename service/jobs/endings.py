"""Tells waiting requests that their job has ended."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from service.storage.queue import JobRecord

Ending = asyncio.Future[JobRecord | None]


class Endings:
    def __init__(self) -> None:
        self.closed = False
        self._lock = threading.Lock()
        self._waiting: dict[str, set[Ending]] = {}

    @contextmanager
    def watch(self, id: str) -> Iterator[Ending]:
        """A future for the job's end. Enter before reading the job, so that no end falls in between."""
        ending: Ending = asyncio.get_running_loop().create_future()
        with self._lock:
            self._waiting.setdefault(id, set()).add(ending)
        try:
            yield ending
        finally:
            with self._lock:
                self._waiting[id].remove(ending)
                if not self._waiting[id]:
                    del self._waiting[id]

    def announce(self, id: str, job: JobRecord | None = None) -> None:
        """From any thread. Without the ended `job`, those who wait read it themselves."""
        with self._lock:
            for ending in self._waiting.get(id, ()):
                ending.get_loop().call_soon_threadsafe(_resolve, ending, job)

    def close(self) -> None:
        """Let every waiting request answer now."""
        with self._lock:
            self.closed, ids = True, list(self._waiting)
        for id in ids:
            self.announce(id)


def _resolve(ending: Ending, job: JobRecord | None) -> None:
    if not ending.done():
        ending.set_result(job)
