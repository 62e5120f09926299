"""How a child hands over what may be large: as bytes while it is small, and otherwise as a file in the store."""

import hashlib
import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from service.errors import Conflict
from service.execution.cache import WorkerCache
from service.execution.inputs import outbox_of
from service.execution.integrity import DamagedFile, require_intact

HASH_LENGTH = 64


class ResultLost(Conflict):
    """What `DamagedFile` means for a file that a job wrote, which no upload repairs."""

    def __init__(
        self,
        message: str = (
            "A file that this job wrote is damaged or absent. "
            "Submit the job again, with a new Idempotency-Key if it had one."
        ),
    ) -> None:
        super().__init__(message)


@dataclass(frozen=True)
class StoredFile:
    """A file that a child wrote. Its name is the run's prefix, and then the SHA-256 of its content."""

    name: str

    def open(self, folder: Path) -> IO[bytes]:
        """The file. Raises `DamagedFile` unless it is as it was written."""
        path = folder / self.name
        try:
            require_intact(path, self.name[-HASH_LENGTH:])
            return path.open("rb")
        except (DamagedFile, FileNotFoundError):
            raise DamagedFile.of(self.name) from None


Content = bytes | StoredFile
Write = Callable[[IO[bytes]], object]


def spool(write: Write, path: Path, max_bytes: int) -> bytes | None:
    """What `write` writes, if that is at most `max_bytes`. If not, it is in a new file at `path`."""
    with _Spool(path, max_bytes) as output:
        file: Any = output  # typeshed does not count a raw stream as an IO[bytes]
        write(file)
        return output.content


def hand_over(write: Write, max_bytes: int, prefix: str, cache: WorkerCache) -> Content:
    """What `write` writes, for a task's answer. A file goes to the outbox, from where the supervisor stores it."""
    path = outbox_of(cache.folder, os.getpid()) / "unfinished"
    content = spool(write, path, max_bytes)
    if content is not None:
        return content
    with path.open("rb") as file:
        name = prefix + hashlib.file_digest(file, "sha256").hexdigest()
    path.replace(path.with_name(name))
    return StoredFile(name)


def open_content(content: Content, folder: Path) -> IO[bytes]:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open(folder)


def file_names(*contents: Content) -> tuple[str, ...]:
    """For `Task.files`."""
    return tuple(content.name for content in contents if isinstance(content, StoredFile))


class _Spool(io.RawIOBase):
    """Unlike `SpooledTemporaryFile`, it moves to a named file, and before a large write in place of after it."""

    def __init__(self, path: Path, max_bytes: int) -> None:
        self._path = path
        self._max_bytes = max_bytes
        self._target: IO[bytes] = io.BytesIO()

    @property
    def content(self) -> bytes | None:
        return self._target.getvalue() if isinstance(self._target, io.BytesIO) else None

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._target.tell()

    def write(self, data: Any) -> int:
        if isinstance(self._target, io.BytesIO) and self.tell() + memoryview(data).nbytes > self._max_bytes:
            so_far = self._target.getvalue()
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            self._target = self._path.open("wb")
            self._target.write(so_far)
        return self._target.write(data)

    def close(self) -> None:
        super().close()
        self._target.close()
