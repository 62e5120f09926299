"""How a method divides its work, so that threads, processes or machines can share it."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from explain.analysis.workspace import Workspace

T = TypeVar("T")


@dataclass(frozen=True)
class Part:
    """A piece of work that runs on one thread and touches at most one model.

    `work` must pickle: a module's function or a method of a request, usually in a `partial`. It returns plain data,
    which a process without scikit-learn can unpickle.
    """

    model: int | None
    """The model's position in the study, or None for work on the table alone."""
    work: Callable[["Workspace"], Any]


# Each stage yields independent parts and is sent their answers, in the same order.
Stages = Generator[Sequence[Part], list[Any], T]


def drive(stages: Stages[T], run: Callable[[Sequence[Part]], list[Any]]) -> T:
    """Give each stage's parts to `run`, until the stages return their result."""
    try:
        parts = next(stages)
        while True:
            parts = stages.send(run(parts))
    except StopIteration as end:
        result: T = end.value
        return result
