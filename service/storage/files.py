"""The files of uploads and large results. Each is named by a hash of its content, and so never changes."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from service.execution.inputs import InputFolder, outbox_of, staging_of


class Files(InputFolder):
    """A folder in the data directory, from which the children read."""

    def __init__(self, data_dir: Path, folder: str = "files") -> None:
        super().__init__(data_dir / folder)
        self._staging = staging_of(self.folder)
        shutil.rmtree(self._staging, ignore_errors=True)  # whatever a crash left half written
        self._staging.mkdir(mode=0o700, parents=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        _sync(data_dir)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A temporary folder on the same disk, in which to write a file before it is `put`."""
        with tempfile.TemporaryDirectory(dir=self._staging, ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def put(self, staged: Path, name: str) -> None:
        """Move a staged file in. It appears whole or not at all, and is on disk when this returns."""
        move_atomically(staged, self.folder / name)

    @contextmanager
    def collecting(self, child_id: int) -> Iterator[None]:
        outbox = outbox_of(self.folder, child_id)
        try:
            yield
            for path in list(outbox.iterdir()) if outbox.exists() else []:
                self.put(path, path.name)
        finally:
            if outbox.exists():  # Most tasks leave none, and this is quicker than trying.
                shutil.rmtree(outbox, ignore_errors=True)

    def names(self, prefix: str) -> list[str]:
        """Of the stored files, those that begin with this."""
        return [path.name for path in self.folder.iterdir() if path.name.startswith(prefix)]

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)


def move_atomically(source: Path, destination: Path) -> None:
    """Rename a file within a disk, so that even after a power cut it is either whole or absent."""
    _sync(source)
    source.replace(destination)
    _sync(destination.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
