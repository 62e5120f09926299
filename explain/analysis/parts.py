"""How a method divides its work, so that threads, processes or machines can share it."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeVar

from explain.errors import LimitExceeded

if TYPE_CHECKING:
    from explain.analysis.workspace import Workspace

T = TypeVar("T")
Work = Callable[["Workspace"], Any]

MAX_PARTS = 512
MAX_PART_ROWS = 32_768
MAX_HOURS = 4


@dataclass(frozen=True)
class Part:
    """A piece of work that runs on one thread and touches at most one model.

    `work` must pickle: a module's function or a method of a request, usually in a `partial`. It returns plain data,
    which a process without scikit-learn can unpickle.
    """

    model: int | None
    """The model's position in the study, or None for work on the table alone."""
    work: Work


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


def divide(n_rows: int, nanoseconds_per_row: float, least_rows: int = 256) -> list[slice]:
    """Even blocks of rows, one for each part.

    The count rests on an estimate of the work, never on a timing or the number of workers, so that a request always
    gives the same numbers. It is a power of two, which shares out evenly on most machines.
    """
    seconds = n_rows * nanoseconds_per_row / 1e9
    # Parts of 0.2 s keep progress moving and let small jobs in between; below 5 ms, sharing costs more than it saves.
    wanted = min(max(seconds / 0.2, min(seconds / 0.005, 2)), n_rows / least_rows, MAX_PARTS)
    count = 1 << int(max(wanted, n_rows / MAX_PART_ROWS * 2, 1)).bit_length() - 1
    edges = [n_rows * index // count for index in range(count + 1)]
    return [slice(start, stop) for start, stop in pairwise(edges) if stop > start]


def check_hours(nanoseconds: float, way_out: str, field: str) -> None:
    """Refuse work whose size shows only once the models are bound."""
    if (hours := nanoseconds / 3.6e12) > MAX_HOURS:
        message = f"This would take one core about {hours:,.1f} hours, and the limit is {MAX_HOURS}. {way_out}"
        raise LimitExceeded(message, field)
