"""The errors that the service adds to the library's. Each `code` is the ending of a problem's type."""

import errno
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from explain.errors import ExplainError


class MalformedRequest(ExplainError):
    code = "malformed-request"


class Unauthorized(ExplainError):
    code = "unauthorized"


class Forbidden(ExplainError):
    code = "forbidden"


class NotFound(ExplainError):
    code = "not-found"


class RequestTimeout(ExplainError):
    code = "request-timeout"


class Conflict(ExplainError):
    code = "conflict"


class TooLarge(ExplainError):
    code = "too-large"


class UnsupportedMediaType(ExplainError):
    code = "unsupported-media-type"


class KeyReused(ExplainError):
    code = "idempotency-key-reused"

    def __init__(
        self,
        message: str = "This Idempotency-Key came with a different request before. Use a new key for a new request.",
    ) -> None:
        super().__init__(message)


class QueueFull(ExplainError):
    code = "queue-full"


class TimedOut(ExplainError):
    code = "time-limit"


class OutOfMemory(ExplainError):
    code = "memory-limit"


class WorkerCrashed(ExplainError):
    code = "worker-crashed"


class Interrupted(ExplainError):
    code = "interrupted"


class Unavailable(ExplainError):
    code = "unavailable"


class DatabaseUnavailable(Unavailable):
    """A temporary failure, for which no job is marked as failed."""


class StoreUnavailable(Unavailable):
    """A temporary failure, after which the job goes back to the queue."""


class FileLost(Unavailable):
    """The store answers, but lacks an upload's file."""


class StorageFull(ExplainError):
    code = "storage-full"

    def __init__(self, message: str = "The server's disk is full. Delete what is no longer needed, or add space."):
        super().__init__(message)


class CannotStart(ExplainError):
    code = "cannot-start"


class InternalError(ExplainError):
    """A bug in the service. `trace` is its traceback without the message, which may quote the user's data."""

    code = "internal-error"
    trace = ""


def as_explain_error(error: Exception) -> ExplainError:
    """Any exception, as an error that is safe to show to the caller."""
    if isinstance(error, ExplainError):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return StorageFull()
    if isinstance(error, MemoryError):
        return OutOfMemory("The server ran out of memory. Use fewer rows or features.")
    internal = InternalError(f"The service met an unexpected {type(error).__name__}. Its log says where.")
    internal.trace = trace_of(error)
    return internal


@contextmanager
def cluster_extra(what: str) -> Iterator[None]:
    """Turn a failed import within the block into an error that says that `what` needs the extra `cluster`."""
    try:
        yield
    except ImportError:
        raise CannotStart(f"{what} needs the extra `cluster`. Install it, as in: pip install '.[cluster]'") from None


def trace_of(error: BaseException) -> str:
    """The traceback and the error's type, without its message."""
    return "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
