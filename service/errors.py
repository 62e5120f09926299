"""The branches that the service adds to the library's tree of errors."""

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


class Conflict(ExplainError):
    code = "conflict"


class TooLarge(ExplainError):
    code = "too-large"


class UnsupportedMediaType(ExplainError):
    code = "unsupported-media-type"


class KeyReused(ExplainError):
    code = "idempotency-key-reused"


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
    """It passes, so it fails no job."""


class StoreUnavailable(Unavailable):
    """It passes, so its job goes back to the queue."""


class FileLost(Unavailable):
    pass


class StorageFull(ExplainError):
    code = "storage-full"

    def __init__(self, message: str = "The server's disk is full. Delete what is no longer needed, or add space."):
        super().__init__(message)


class CannotStart(ExplainError):
    code = "cannot-start"


class InternalError(ExplainError):
    """A fault of ours. `trace` says where, and holds no message, since a message may quote the user's data."""

    code = "internal-error"
    trace = ""


def explained(error: Exception) -> ExplainError:
    """Any exception, as one that a caller can be told."""
    if isinstance(error, ExplainError):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return StorageFull()
    if isinstance(error, MemoryError):
        return OutOfMemory("The server ran out of memory. Use fewer rows or features.")
    fault = InternalError(f"The service met an unexpected {type(error).__name__}. Its log says where.")
    fault.trace = trace_of(error)
    return fault


@contextmanager
def cluster_extra(what: str) -> Iterator[None]:
    """Around an import of a package that a plain install lacks."""
    try:
        yield
    except ImportError:
        raise CannotStart(f"{what} needs the extra `cluster`. Install it, as in: pip install '.[cluster]'") from None


def trace_of(error: BaseException) -> str:
    return "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
