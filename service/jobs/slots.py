"""Threads that each run one job at a time, and sleep until there may be one to claim."""

import logging
import threading
from collections.abc import Callable

from service.storage.queue import JobRecord

log = logging.getLogger(__name__)


class Slots:
    """`size` threads. After each notice of a queued job, one calls `claim`, and gives any job that it gets to `run`."""

    def __init__(self, size: int, claim: Callable[[], JobRecord | None], run: Callable[[JobRecord], None]) -> None:
        self._size = size
        self._claim = claim
        self._run = run
        self._changed = threading.Condition()
        self._n_notices = 0
        self._n_answered = 0
        self._n_busy = 0
        self._closed = False

    def start(self) -> None:
        for _ in range(self._size):
            threading.Thread(target=self._run_jobs, daemon=True).start()

    def close(self) -> None:
        """Claim no more jobs."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    @property
    def are_short(self) -> bool:
        """Whether more jobs wait than there are free threads."""
        with self._changed:
            return self._n_notices - self._n_answered > self._size - self._n_busy

    def notify(self) -> None:
        """There is one more job, unless another thread or replica claims it first."""
        with self._changed:
            self._n_notices += 1
            self._changed.notify()

    def notify_of_all(self, n_queued: int) -> None:
        """There are this many jobs, including those of which there has been notice."""
        with self._changed:
            self._n_notices = max(self._n_notices, self._n_answered + n_queued)
            self._changed.notify(n_queued)

    def _run_jobs(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._n_notices > self._n_answered or self._closed)
                if self._closed:
                    return
                self._n_answered += 1
                self._n_busy += 1
                n_notices = self._n_notices
            job = None
            try:
                job = self._claim()
                if job:
                    self._run(job)
            except Exception:  # the job's lease will expire, and it will be run again
                log.exception("A job's state could not be written")
            with self._changed:
                self._n_busy -= 1
                if job is None:  # so the jobs of all earlier notices have gone too
                    self._n_answered = max(self._n_answered, n_notices)
