"""The progress and the time limit of one run, and the way to stop it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from typing import Any, NamedTuple

from explain.core.forecast import JobSize
from explain.core.meter import Meter
from service.errors import TimedOut

# A run that has had workers for this long is large, even if none of its tasks has ended to show that.
SURELY_LARGE_SECONDS = 10


class Stopped(Exception):
    """The work was called off, since its answer is no longer wanted or cannot be delivered."""


class TimeLimit(NamedTuple):
    seconds: float
    setting: str
    """The environment variable that sets it, for the error's message."""


NO_TIME_LIMIT = TimeLimit(inf, "")


class Standing(NamedTuple):
    """What decides whether a run gets the spare worker."""

    size: JobSize
    created_at: float
    """In seconds since 1970, so that it means the same on every machine."""

    @property
    def urgency(self) -> tuple[bool, float]:
        """Newer runs come first: an older one that has not ended yet is less likely to be small."""
        return self.size == "small", self.created_at


class RunControl:
    """Shared by all tasks of one run, such as a job or an upload.

    Its clock runs while at least one of those tasks does, so waiting for a worker does not count against the limit.
    With `only_while_small`, it stops as soon as it proves large.
    """

    def __init__(
        self,
        limit: TimeLimit = NO_TIME_LIMIT,
        seconds_used: float = 0,
        standing: Standing | None = None,
        *,
        only_while_small: bool = False,
    ) -> None:
        self.limit = limit
        self.completed = 0
        """How many tasks have been answered."""
        self.meter = Meter()
        self.on_answer: Callable[[int, Any], None] | None = None
        """Is given each task's position in its batch, and its answer."""
        self.is_long = False
        """Whether timings show that the run is large."""
        self.error: TimedOut | None = None
        """Set once it is plain that the run cannot end in time."""
        self._standing = standing or Standing("small", time.time())
        self._only_while_small = only_while_small
        self._stopped = False
        self._lock = threading.Lock()
        self._n_running = 0
        self._seconds_used = seconds_used  # up to `_updated_at`
        self._updated_at = 0.0

    @property
    def stopped(self) -> bool:
        return self._stopped or (self._only_while_small and not self.error and self.standing.size == "large")

    @property
    def standing(self) -> Standing:
        if self.is_long or self.seconds_used > SURELY_LARGE_SECONDS:
            return self._standing._replace(size="large")
        return self._standing

    @property
    def seconds_used(self) -> float:
        with self._lock:
            return self._seconds_used_at(time.monotonic())

    def stop(self) -> None:
        self._stopped = True

    def count_answer(self, position: int, answer: object) -> None:
        self.completed += 1
        if self.on_answer:
            self.on_answer(position, answer)

    def check(self) -> None:
        """Raise if the work must not go on."""
        if self.error:
            raise self.error
        if self.stopped:
            raise Stopped
        if self.seconds_used > self.limit.seconds:
            raise TimedOut(
                f"The work was stopped at its time limit of {self.limit.seconds:g} s. "
                f"Ask for less, such as fewer rows or features, or raise {self.limit.setting}."
            )

    @contextmanager
    def timing(self) -> Iterator[None]:
        """Run the clock for a task on this machine."""
        self._change_running(+1)
        try:
            yield
        finally:
            self._change_running(-1)

    def add_remote_time(self, seconds: float, used_before: float) -> None:
        """Count a task that has just ended on another machine. `used_before` was `seconds_used` when it was sent.

        Time in which it overlapped other tasks counts once.
        """
        with self._lock:
            now = time.monotonic()
            not_yet_counted = min(seconds, now - self._updated_at)
            self._seconds_used = max(self._seconds_used + not_yet_counted, used_before + seconds)
            self._updated_at = now

    def _change_running(self, change: int) -> None:
        with self._lock:
            now = time.monotonic()
            self._seconds_used = self._seconds_used_at(now)
            self._updated_at = now
            self._n_running += change

    def _seconds_used_at(self, now: float) -> float:
        if not self._n_running:
            return self._seconds_used
        return self._seconds_used + (now - self._updated_at)
