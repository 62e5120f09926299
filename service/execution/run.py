"""Computing a method's result on workers."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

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

R = TypeVar("R", bound=Result)


class PartRunner:
    """Runs the parts of one study on workers, and counts them in `control`."""

    def __init__(self, study: Study, inputs: InputFiles, workers: Workers, control: RunControl) -> None:
        self._names = study.names
        self._workers = workers
        self._control = control
        self._contexts: dict[int | None, PartContext] = {None: PartContext.of(inputs.tables, study.roles, None)}
        for position, model in enumerate(inputs.models):
            self._contexts[position] = PartContext.of(inputs.tables, study.roles, model)

    def verify(self, known_rows: Mapping[int, KnownRows]) -> None:
        """Raise unless the models, given by their positions, reproduce these predictions."""
        if known_rows:
            self.run_stage(
                [Part(model, partial(rows.verify, self._names[model])) for model, rows in known_rows.items()]
            )

    def run_stage(self, parts: Sequence[Part[object]]) -> list[object]:
        return self.run(parts, lambda position, context: context.task(parts[position].work))

    def run(self, parts: Sequence[Part[object]], make_task: Callable[[int, PartContext], Task[Answer]]) -> list[Answer]:
        """The answers of one stage. `make_task` is given each part's position and context."""
        self._control.total += len(parts)
        tasks = [make_task(position, self._contexts[part.model]) for position, part in enumerate(parts)]
        return self._workers.run(tasks, self._control)

    def run_task(self, task: Task[Answer]) -> Answer:
        """The answer of a task between two stages, such as one that merges."""
        self._control.total += 1
        [answer] = self._workers.run([task], self._control)
        return answer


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
    return run_stages(method.compute(study), runner.run_stage)
