"""How far a run has come, and how long it will still take.

Work is measured in seconds on one core. Until a stage's parts have shown how long they take, the forecast stands in.
"""

import threading
import time
from bisect import insort
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from explain.core.forecast import Clock, Forecast
from explain.core.parts import Part

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
Argument = TypeVar("Argument")

# Progress is counted in this many steps. A total that grew with each stage would make the share fall.
TOTAL = 1000
# A stage that has lasted this long shows how much of the workers' time the run gets.
STEADY_SECONDS = 1.0
# Added to both of two timings, so that the ratio of very short ones counts for little.
JITTER_SECONDS = 0.01
# Work is surely no less than this share of what timings show. Even processor time swells on a busy machine.
SURE_SHARE = 2 / 3


@dataclass(frozen=True)
class Timed(Generic[T_co]):
    answer: T_co
    seconds: float
    """By the clock that measures work."""
    elapsed: float
    """By the wall clock."""


def run_timed(call: Callable[[Argument], T], clock: Clock, argument: Argument) -> Timed[T]:
    started_at = time.perf_counter()
    start = clock()
    answer = call(argument)
    return Timed(answer, clock() - start, time.perf_counter() - started_at)


class Reading(NamedTuple):
    completed: int
    """Of `TOTAL`. It never falls."""
    seconds_left: float | None


@dataclass
class _Stage:
    kinds: list[Hashable]
    """Of each part."""
    started_at: float
    n_left: Counter[Hashable]
    seconds: dict[Hashable, list[float]] = field(default_factory=dict)
    """What the ended parts of each kind took, in ascending order."""
    n_ended: int = 0
    work_done: float = 0
    last_end_at: float = 0

    @classmethod
    def of(cls, parts: Sequence[Part[object]], now: float) -> "_Stage":
        kinds: list[Hashable] = [part.likeness for part in parts]
        return cls(kinds, now, Counter(kinds))

    def work_left(self) -> float | None:
        """None while no part has ended that is like another. Single parts, such as plans, tell nothing of the rest."""
        if not any(self.n_left[kind] + len(seconds) > 1 for kind, seconds in self.seconds.items()):
            return None
        # Medians, since a worker's first part may have to load and bind the model.
        usual = {kind: seconds[(len(seconds) - 1) // 2] for kind, seconds in self.seconds.items()}
        of_unseen = sum(usual.values()) / len(usual)
        return sum(count * usual.get(kind, of_unseen) for kind, count in self.n_left.items())

    def least_work_left(self, n_workers: int) -> float:
        """Counts a kind only once more of its parts have ended than can have been a worker's first."""
        return sum(
            max(self.n_left[kind] - n_workers, 0) * seconds[0]  # Those that are running may be all but done.
            for kind, seconds in self.seconds.items()
            if len(seconds) > n_workers + 1
        )


class Meter:
    """It is told of each stage and each ended part, and may be read at any time, from any thread."""

    def __init__(self, now: Clock = time.monotonic) -> None:
        self.forecast = Forecast()
        self._has_several_long_stages = False
        self._now = now
        self._lock = threading.Lock()
        self._n_workers = 1
        self._stage = _Stage.of([], now())
        self._earlier_work = 0.0
        """Of the stages between the forecast and the current one."""
        self._efficiency = 1.0
        """The work that the run lately got from a worker in a second."""
        self._timed_work = 0.0
        self._timed_elapsed = 0.0
        self._share = 0.0
        self._read_at = now()

    def set_forecast(self, forecast: Forecast, *, has_several_long_stages: bool) -> None:
        with self._lock:
            self.forecast = forecast
            self._has_several_long_stages = has_several_long_stages
            self._stage = _Stage.of([], self._now())
            self._earlier_work = 0
            self._efficiency = self.core_share

    def begin_stage(self, parts: Sequence[Part[object]], n_workers: int) -> None:
        with self._lock:
            self._earlier_work += self._stage.work_done
            self._stage = _Stage.of(parts, self._now())
            self._n_workers = max(n_workers, 1)

    def end_part(self, position: int, timed: Timed[object]) -> None:
        seconds = timed.seconds
        with self._lock:
            self._timed_work += seconds
            self._timed_elapsed += timed.elapsed
            stage = self._stage
            kind = stage.kinds[position]
            insort(stage.seconds.setdefault(kind, []), seconds)
            stage.n_left[kind] -= 1
            stage.n_ended += 1
            stage.work_done += seconds
            stage.last_end_at = self._now()
            elapsed = stage.last_end_at - stage.started_at
            if elapsed > STEADY_SECONDS and len(stage.kinds) > 1:
                n_running = min(self._width - 1, len(stage.kinds) - stage.n_ended)
                half_done = n_running * stage.work_done / stage.n_ended / 2
                self._efficiency = min(max((stage.work_done + half_done) / elapsed / self._width, 1e-3), 1)

    def read(self) -> Reading:
        """The share moves on by what the time since the last reading is of the time that was then left."""
        with self._lock:
            now = self._now()
            work_left, is_measured = self._work_left()
            seconds_left = self._seconds_for(work_left, now)
            if seconds_left > 0:
                passed = now - self._read_at
                self._share += (1 - self._share) * passed / (passed + seconds_left)
            self._read_at = now
            completed = min(int(self._share * TOTAL), TOTAL - 1)
            return Reading(completed, round(seconds_left, 1) if is_measured else None)

    def total_work(self) -> float:
        """The work of the whole run, as far as timings show it."""
        with self._lock:
            work_left, is_measured = self._work_left()
            return self._earlier_work + self._stage.work_done + (work_left if is_measured else 0)

    def least_seconds_left(self) -> float:
        """What the run would still need with all the workers to itself, on the most hopeful reading of the timings."""
        with self._lock:
            by_parts = SURE_SHARE * self._stage.least_work_left(self._n_workers) / self._width
            if self._stage.n_ended or not self.forecast.is_timed:
                return by_parts
            least_work = SURE_SHARE * self.forecast.least_share * self.forecast.seconds
            return max(least_work - self._earlier_work, 0) / self._n_workers

    @property
    def core_share(self) -> float:
        """How much of a core the parts have had while they ran: less than 1 on a busy machine."""
        return min((self._timed_work + JITTER_SECONDS) / (self._timed_elapsed + JITTER_SECONDS), 1)

    @property
    def _width(self) -> int:
        """How many of the stage's parts can run at once."""
        return max(min(self._n_workers, len(self._stage.kinds)), 1)

    def _work_left(self) -> tuple[float, bool]:
        """The work of all parts that have not ended, and whether that rests on timings."""
        stage = self._stage
        by_forecast = max(self.forecast.seconds - self._earlier_work - stage.work_done, 0)
        by_parts = stage.work_left()
        if by_parts is None:
            return by_forecast, self.forecast.is_timed and by_forecast > 0
        is_long = stage.work_done + by_parts > min(STEADY_SECONDS, self.forecast.seconds / 4)
        if not is_long:
            return max(by_forecast, by_parts), self.forecast.is_timed
        if self._has_several_long_stages:
            return max(by_forecast, by_parts), True
        if self.forecast.is_timed and by_forecast and len(stage.seconds) < len(stage.n_left):
            return by_forecast, True  # Some kinds of part have yet to be seen.
        return by_parts, True

    def _seconds_for(self, work_left: float, now: float) -> float:
        stage = self._stage
        elapsed = now - stage.started_at
        # A stage that has just begun may be a brief one, ahead of another that keeps every worker busy.
        speed = self._efficiency * (self._width if elapsed > STEADY_SECONDS else self._n_workers)
        n_left = len(stage.kinds) - stage.n_ended
        # The running parts are partly done. Past their expected end the estimate stands still, as when they wait.
        most_under_way = 0.9 * work_left * min(self._width / max(n_left, 1), 1)
        under_way = min(max(speed * elapsed - stage.work_done, 0), most_under_way)
        return (work_left - under_way) / speed
