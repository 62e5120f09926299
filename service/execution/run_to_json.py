"""Computing a result's JSON, while this process holds nothing that is large.

A method's stages normally run on the caller's thread, which is quickest. But the answers of a run's parts come back
only up to `MAX_HELD_BYTES` in all. A part whose answer exceeds its share of that writes it to a file. From then on a
worker runs the stages. A generator cannot be sent to it, so it starts them anew, and gives them all the answers so far.
That leads to the same point, since stages depend on nothing but the study and the answers.
"""

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from pydantic_core import to_json

from explain.core.by_case import keeping_arrays
from explain.core.method import Method
from explain.core.parts import Part
from explain.core.reproduction import KnownRows
from explain.core.result import Result
from explain.core.stages import Stages
from explain.core.study import Study
from explain.core.workspace import Workspace
from service.execution.cache import WorkerCache
from service.execution.loading import PartContext
from service.execution.result_files import StoredResult, write_result
from service.execution.run import PartRunner
from service.execution.spool import Content, StoredFile, file_names, hand_over, open_content
from service.execution.tasks import Task

# Merging and encoding this much takes a few hundredths of a second.
MAX_HELD_BYTES = 2 * 2**20

# The pickled answers of each stage so far.
Answers = Sequence[Sequence[Content]]


@dataclass
class RunFiles:
    """The files that one run leaves in the store. Its caller removes those that the result does not name."""

    prefix: str
    """How their names begin."""
    may_exist: bool = True
    """False once the run has ended without any, which spares a small job a look at the store."""


@dataclass(frozen=True)
class _Stage:
    parts: Sequence[Part[object]]
    file: StoredFile | None = None
    """If the parts are large, this has them, and `parts` lack their work."""


@dataclass(frozen=True)
class _Handover:
    """The most bytes that a task may answer with, and how the names of its files begin."""

    max_bytes: int
    prefix: str

    def pickled(self, value: object, cache: WorkerCache) -> Content:
        write = partial(pickle.dump, value, protocol=pickle.HIGHEST_PROTOCOL)
        return hand_over(write, self.max_bytes, self.prefix, cache)


def execute_to_json(
    method: Method[Result],
    study: Study,
    runner: PartRunner,
    files: RunFiles,
    known_rows: Mapping[int, KnownRows] | None = None,
) -> StoredResult:
    """Like `execute`, but it returns the result as JSON, which is in files if it is large."""
    runner.verify(known_rows or {})
    runner.forecast(method)
    stages = method.compute(study)
    answers: list[list[Content]] = []
    step = _next_step(stages, None)
    while isinstance(step, _Stage):
        answers.append(_run_stage(step, runner, files.prefix, answers))
        if file_names(*answers[-1]):
            return _finish_on_workers(method, study, runner, files.prefix, answers)
        step = _next_step(stages, [_load(answer, Path()) for answer in answers[-1]])
    files.may_exist = False
    return to_json(step)


def _next_step(stages: Stages[Result], answers: list[object] | None) -> _Stage | Result:
    try:
        return _Stage(next(stages) if answers is None else stages.send(answers))
    except StopIteration as end:
        result: Result = end.value
        return result


def _finish_on_workers(
    method: Method[Result], study: Study, runner: PartRunner, prefix: str, answers: list[list[Content]]
) -> StoredResult:
    while True:
        merge = partial(_merge, method, study, answers, _Handover(MAX_HELD_BYTES, prefix))
        files = tuple(name for stage in answers for name in file_names(*stage))
        step = runner.run_task(Task(merge, files=files))
        if not isinstance(step, _Stage):
            return step
        answers.append(_run_stage(step, runner, prefix, answers))


def _run_stage(stage: _Stage, runner: PartRunner, prefix: str, earlier: Answers) -> list[Content]:
    held = sum(len(answer) for answers in earlier for answer in answers if isinstance(answer, bytes))
    share = (MAX_HELD_BYTES - held) // max(len(stage.parts), 1)
    return runner.run(stage.parts, partial(_part_task, stage, _Handover(share, prefix)))


def _part_task(stage: _Stage, handover: _Handover, position: int, context: PartContext) -> Task[Content]:
    task = context.task(stage.parts[position].work)
    if stage.file is None:
        call = task.call
        files = task.files
    else:
        call = partial(_run_from_file, stage.file, position, context)
        files = (*task.files, stage.file.name)
    return Task(partial(_pickled_answer, call, handover), task.sklearn_release, files, task.cache_keys)


# The rest runs in a child.


def _pickled_answer(call: Callable[[WorkerCache], object], handover: _Handover, cache: WorkerCache) -> Content:
    return handover.pickled(call(cache), cache)


def _run_from_file(file: StoredFile, position: int, context: PartContext, cache: WorkerCache) -> object:
    def work(workspace: Workspace) -> object:
        # Loading may evict what this task has not used yet. So it comes after the workspace has been looked up.
        parts = cache.get(f"parts {file.name}", (file.name,), partial(_load, file, cache.folder))
        return parts[position].work(workspace)

    return context.task(work).call(cache)


def _merge(
    method: Method[Result], study: Study, answers: Answers, handover: _Handover, cache: WorkerCache
) -> _Stage | StoredResult:
    """What follows these answers: the next stage, or the result."""
    with keeping_arrays():
        stages = method.compute(study)
        step = _next_step(stages, None)
        for stage in answers:
            step = _next_step(stages, [_load(answer, cache.folder) for answer in stage])
    if not isinstance(step, _Stage):
        return write_result(step, handover.max_bytes, handover.prefix, cache)
    parts = handover.pickled(step.parts, cache)  # in one piece, so that what the parts share is there once
    if isinstance(parts, bytes):
        return step
    return _Stage([replace(part, work=_work_in_file) for part in step.parts], parts)


def _work_in_file(workspace: Workspace) -> NoReturn:
    raise AssertionError("This part's work is in its stage's file.")


def _load(pickled: Content, folder: Path) -> Any:
    with open_content(pickled, folder) as file:
        return pickle.load(file)
