"""A part is one piece of a method's work. Threads, processes or machines share the parts among them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import log2
from typing import Generic, TypeVar

from explain.core.workspace import Workspace
from explain.errors import LimitExceeded

Answer_co = TypeVar("Answer_co", covariant=True)
Work = Callable[[Workspace], Answer_co]

MAX_PARTS = 512
MAX_PART_ROWS = 32_768
MAX_HOURS = 4

# Parts of this length keep progress moving, and let small jobs in between.
USUAL_PART_SECONDS = 0.2
# Below this, handing a part to a worker costs more than it saves.
SHORTEST_PART_SECONDS = 0.005


@dataclass(frozen=True)
class Part(Generic[Answer_co]):
    """A piece of work that runs on one thread and touches at most one model."""

    model: int | None
    """The model's position in the study, or None for work on the tables alone."""
    work: Work[Answer_co]
    """A function of a workspace, usually in a `partial`.

    It must pickle, and so must its answer. The answer is plain data, which a process without scikit-learn can unpickle.
    """
    kind: Hashable = None
    """Tells apart parts with the same model and function whose lengths differ, for the estimate of the time left."""

    @property
    def likeness(self) -> Hashable:
        """The parts of a stage for which this is equal take about equally long."""
        function = self.work.func if isinstance(self.work, partial) else self.work
        return self.model, getattr(function, "__qualname__", None), self.kind


def divide(n_rows: int, nanoseconds_per_row: float, min_rows: int = 256, max_rows: int = MAX_PART_ROWS) -> list[slice]:
    """Even blocks of rows, one for each part.

    The count rests on an estimate of the work, never on a timing or the number of workers, so that a request always
    gives the same numbers. It is a power of two, which shares out evenly on most machines.
    """
    seconds = n_rows * nanoseconds_per_row / 1e9
    for_two_cores = min(seconds / SHORTEST_PART_SECONDS, 2)
    wanted = max(seconds / USUAL_PART_SECONDS, for_two_cores)
    wanted = min(wanted, n_rows / min_rows, MAX_PARTS)
    for_memory = n_rows / min(max_rows, MAX_PART_ROWS) * 2  # doubled, since the count is rounded down
    count = _power_of_two_below(max(wanted, for_memory, 1))
    edges = [n_rows * index // count for index in range(count + 1)]
    return [slice(start, stop) for start, stop in pairwise(edges) if stop > start]


def size_class(size: float) -> int:
    """A part's `kind`, where all that sets it apart is its amount of work. Within a class, that varies by a fifth."""
    return round(4 * log2(max(size, 1)))


def _power_of_two_below(limit: float) -> int:
    return 1 << (int(limit).bit_length() - 1)


def check_hours(nanoseconds: float, way_out: str, field: str) -> None:
    """Refuse work whose size shows only once the models are bound."""
    hours = nanoseconds / 3.6e12
    if hours > MAX_HOURS:
        message = f"This would take one core about {hours:,.1f} hours, and the limit is {MAX_HOURS}. {way_out}"
        raise LimitExceeded(message, field)
