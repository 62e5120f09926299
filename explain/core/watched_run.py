"""Running a method on threads, for a caller who wants to be told how far it has come."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, wait
from contextlib import suppress
from functools import partial
from inspect import signature

from explain.core.meter import TOTAL, Meter, run_timed
from explain.core.method import Method, Result_co
from explain.core.parts import Part
from explain.core.stages import run_stages
from explain.core.study import Study

REPORT_SECONDS = 0.25
# A user's function may spend its time waiting for another process, which processor time would not show.
CLOCK = time.perf_counter


class WatchedRun:
    """`progress` is called on the caller's thread. `pool` has `n_workers` threads."""

    def __init__(
        self,
        run_part: Callable[[Part[object]], object],
        pool: Executor,
        n_workers: int,
        progress: Callable[..., object],
    ) -> None:
        self._run_part = run_part
        self._pool = pool
        self._n_workers = n_workers
        self._progress = progress
        self._takes_seconds_left = False
        with suppress(ValueError):  # Some built-in functions have no signature.
            self._takes_seconds_left = "seconds_left" in signature(progress).parameters
        self._meter = Meter()

    def run(self, method: Method[Result_co], study: Study) -> Result_co:
        if method.job_size(study) != "small":
            forecast = run_stages(method.forecast(study, CLOCK), self._run_stage)
            self._meter.set_forecast(forecast, has_several_long_stages=method.has_several_long_stages)
        result = run_stages(method.compute(study), self._run_stage)
        self._report(TOTAL, 0.0)
        return result

    def _run_stage(self, parts: Sequence[Part[object]]) -> list[object]:
        self._meter.begin_stage(parts, self._n_workers)
        self._report(*self._meter.read())
        calls = [partial(self._run_timed, position, part) for position, part in enumerate(parts)]
        answers = []
        if self._n_workers == 1:  # The user's code may rely on staying on its thread.
            for call in calls:
                answers.append(call())
                self._report(*self._meter.read())
            return answers

        futures = [self._pool.submit(call) for call in calls]
        try:
            for future in futures:
                while not wait([future], REPORT_SECONDS).done:
                    self._report(*self._meter.read())
                answers.append(future.result())
                self._report(*self._meter.read())
        finally:
            for future in futures:
                future.cancel()
        return answers

    def _run_timed(self, position: int, part: Part[object]) -> object:
        timed = run_timed(self._run_part, CLOCK, part)
        self._meter.end_part(position, timed)
        return timed.answer

    def _report(self, completed: int, seconds_left: float | None) -> None:
        if self._takes_seconds_left:
            self._progress(completed, TOTAL, seconds_left=seconds_left)
        else:
            self._progress(completed, TOTAL)
