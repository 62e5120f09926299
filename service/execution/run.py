"""Computing a method's result on workers."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from explain.core.forecast import Clock
from explain.core.meter import Timed, run_timed
from explain.core.method import Method
from explain.core.parts import Part
from explain.core.reproduction import KnownRows
from explain.core.result import Result
from explain.core.stages import run_stages
from explain.core.study import Study
from service.execution.control import RunControl
from service.execution.inputs import InputFiles
from service.execution.loading import PartContext
from service.execution.tasks import Answer, Task, Workers
from service.execution.time_limit import too_slow

R = TypeVar("R", bound=Result)

# A child's processor time leaves out its start, and its waits for a core on a busy machine.
CLOCK = time.process_time
# A model behind a URL takes its time on another machine, while the child waits.
WAITING_CLOCK = time.perf_counter
# A run with more work than this, in seconds on one core, is large.
LARGE_SECONDS = 2.0
# A run that would miss its time limit by less than this may try.
MIN_EXCESS_SECONDS = 0.5


class PartRunner:
    """Runs the parts of one study on workers, and times them for `control`."""

    def __init__(self, study: Study, inputs: InputFiles, workers: Workers, control: RunControl) -> None:
        self._study = study
        self._method: Method[Result] | None = None
        self._workers = workers
        self._control = control
        self._clock: Clock = WAITING_CLOCK if any(model.url for model in study.models) else CLOCK
        self._contexts: dict[int | None, PartContext] = {None: PartContext.of(inputs.tables, study.roles, None)}
        for position, model in enumerate(inputs.models):
            self._contexts[position] = PartContext.of(inputs.tables, study.roles, model)

    def verify(self, known_rows: Mapping[int, KnownRows]) -> None:
        """Raise unless the models, given by their positions, reproduce these predictions."""
        if known_rows:
            self.run_stage(
                [Part(model, partial(rows.verify, self._study.names[model])) for model, rows in known_rows.items()]
            )

    def run_stage(self, parts: Sequence[Part[object]]) -> list[object]:
        return self.run(parts, lambda position, context: context.task(parts[position].work))

    def forecast(self, method: "Method[Result]") -> None:
        """Find out how long the method will take. From here on, the run fails as soon as it cannot end in time."""
        meter = self._control.meter
        if method.job_size(self._study) != "small":
            forecast = run_stages(method.forecast(self._study, self._clock), self.run_stage)
            meter.set_forecast(forecast, has_several_long_stages=method.has_several_long_stages)
        self._method = method

    def run(self, parts: Sequence[Part[object]], make_task: Callable[[int, PartContext], Task[Answer]]) -> list[Answer]:
        """The answers of one stage. `make_task` is given each part's position and context."""
        self._control.meter.begin_stage(parts, self._workers.n_cores)
        self._review()
        self._control.check()
        tasks = [make_task(position, self._contexts[part.model]) for position, part in enumerate(parts)]
        self._control.on_answer = self._end_part
        try:
            timed_tasks = [_timed(task, self._clock) for task in tasks]
            return [timed.answer for timed in self._workers.run(timed_tasks, self._control)]
        finally:
            self._control.on_answer = None

    def run_task(self, task: Task[Answer]) -> Answer:
        """The answer of a task between two stages, such as one that merges."""
        [answer] = self._workers.run([task], self._control)
        return answer

    def _end_part(self, position: int, timed: Timed[object]) -> None:
        self._control.meter.end_part(position, timed)
        self._review()

    def _review(self) -> None:
        """Judge from the timings so far whether the run is large, and whether it can end in time."""
        control = self._control
        if self._method is None or control.error:
            return
        work = control.meter.total_work()
        control.is_long = work > LARGE_SECONDS
        allowed = control.limit.seconds - control.seconds_used
        if control.meter.least_seconds_left() > max(allowed, 0) + MIN_EXCESS_SECONDS:
            # A busy machine is no reason to fail, but the options that are named must fit on it.
            seconds = work / control.meter.core_share
            reductions = control.meter.forecast.reductions
            control.error = too_slow(self._method, self._study, reductions, seconds, control.limit)


def _timed(task: Task[Answer], clock: Clock) -> Task[Timed[Answer]]:
    return Task(partial(run_timed, task.call, clock), task.sklearn_release, task.files, task.cache_keys)


def execute(
    method: "Method[R]",  # quoted, since Pydantic would parse the source from here to find docstrings
    study: Study,
    inputs: InputFiles,
    workers: Workers,
    control: RunControl,
    known_rows: Mapping[int, KnownRows] | None = None,
) -> R:
    """The method's result. Its stages run on this thread, and their parts on the workers.

    The study must have passed `method.check`. `known_rows` holds predictions that models must first reproduce, by the
    model's position in the study.
    """
    runner = PartRunner(study, inputs, workers, control)
    runner.verify(known_rows or {})
    runner.forecast(method)
    return run_stages(method.compute(study), runner.run_stage)
