"""Files that are named by their content, and so never change."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem


class Files:
    """A local folder, from which children read. With a `url`, it is a cache of the shared store there."""

    def __init__(self, data_dir: Path, url: str | None = None) -> None:
        self.folder, self._staging = data_dir / "files", data_dir / "staging"
        shutil.rmtree(self._staging, ignore_errors=True)  # whatever a crash left half written
        self._staging.mkdir(mode=0o700, parents=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        _sync(data_dir)
        shared: tuple[Any, str] = fsspec.url_to_fs(url) if url else (None, "")
        self._store, self._root = shared

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder on the same disk, which is gone afterwards."""
        with tempfile.TemporaryDirectory(dir=self._staging, ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def put(self, staged: Path, name: str) -> None:
        """Move a staged file in. It appears whole or not at all, and is on disk when this returns."""
        if isinstance(self._store, LocalFileSystem):
            _copy_whole(staged, Path(self._root, name))
        elif self._store:
            self._store.put_file(str(staged), f"{self._root}/{name}")
        _move_whole(staged, self.folder / name)

    def fetch(self, name: str) -> None:
        """Make sure that the local folder has the file."""
        if self._store and not (self.folder / name).exists():
            with self.staging() as folder:
                self._store.get_file(f"{self._root}/{name}", str(folder / name))
                _move_whole(folder / name, self.folder / name)

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)
        if self._store:
            with suppress(FileNotFoundError):
                self._store.rm_file(f"{self._root}/{name}")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _move_whole(source: Path, destination: Path) -> None:
    _sync(source)
    source.replace(destination)
    _sync(destination.parent)


def _copy_whole(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent) as folder:
        _move_whole(shutil.copyfile(source, Path(folder, source.name)), destination)
