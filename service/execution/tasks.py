"""A task is one call in a child process. `Workers` is whatever runs tasks: this machine's pool, or a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from service.errors import Unavailable
from service.execution.cache import WorkerCache
from service.execution.control import RunControl, Stopped, TimeLimit

Answer = TypeVar("Answer")
Answer_co = TypeVar("Answer_co", covariant=True)
CacheKeys = tuple[str, ...]


@dataclass(frozen=True)
class Task(Generic[Answer_co]):
    """It must pickle, and so must its answer. It means the same on any machine that has its files."""

    call: Callable[[WorkerCache], Answer_co]
    sklearn_release: str | None = None
    """The release of scikit-learn that it must run on; None for the installed one."""
    files: tuple[str, ...] = ()
    """The files that it reads from the workers' `InputFolder`."""
    cache_keys: CacheKeys = ()
    """What it keeps in the child's cache. A child that has these already is preferred."""


class Workers(Protocol):
    @property
    def unavailable_reason(self) -> str | None:
        """Why no new work should be started just now; None if it may be."""
        ...

    @property
    def n_cores(self) -> int:
        """The most tasks of one run that can run at once."""
        ...

    def run(self, tasks: Sequence[Task[Answer]], control: RunControl) -> list[Answer]:
        """The tasks' answers in order, each passed to `control.count_answer`. The first failure is raised."""
        ...


def run_task(workers: Workers, task: Task[Answer], limit: TimeLimit) -> Answer:
    """The answer to a single task, which only the workers' shutdown can call off."""
    try:
        [answer] = workers.run([task], RunControl(limit))
    except Stopped:
        raise Unavailable("The server is shutting down. Try again shortly.") from None
    return answer
