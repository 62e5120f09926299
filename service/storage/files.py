"""Files that are named by their content, and so never change."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path


class Files:
    """A local folder, from which children read."""

    def __init__(self, data_dir: Path, folder: str = "files") -> None:
        self.folder, self._staging = data_dir / folder, data_dir / "staging"
        shutil.rmtree(self._staging, ignore_errors=True)  # whatever a crash left half written
        self._staging.mkdir(mode=0o700, parents=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        _sync(data_dir)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder on the same disk, which is gone afterwards."""
        with tempfile.TemporaryDirectory(dir=self._staging, ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def put(self, staged: Path, name: str) -> None:
        """Move a staged file in. It appears whole or not at all, and is on disk when this returns."""
        move_whole(staged, self.folder / name)

    def at_hand(self, names: Sequence[str]) -> AbstractContextManager[None]:
        """While this lasts, the folder has these files."""
        return nullcontext()

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)


def move_whole(source: Path, destination: Path) -> None:
    _sync(source)
    source.replace(destination)
    _sync(destination.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
