"""What a replica and a worker send each other. Both travel pickled, so Dask never inspects or logs a user's data."""

from dataclasses import dataclass
from importlib.metadata import version

from explain.errors import ExplainError
from service.execution.control import Standing, TimeLimit
from service.execution.tasks import Task

# Sent beside each request, unpickled, since another release might not read the request as it was meant.
SERVICE_RELEASE = version("explain-service")


@dataclass(frozen=True)
class Request:
    task: Task[object]
    time_limit: TimeLimit
    seconds_used: float
    """How much of the limit its run had used when it was sent."""
    standing: Standing


@dataclass(frozen=True)
class Reply:
    worker_address: str
    seconds: float = 0
    """How long the task ran."""
    answer: object = None
    error: ExplainError | None = None
