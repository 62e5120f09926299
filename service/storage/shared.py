"""Files in a store that several machines share, with local copies for the children."""

import os
import shutil
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

import fsspec
from fsspec.implementations.local import LocalFileSystem

from service.errors import CannotStart, StorageFull, StoreUnavailable, as_explain_error, cluster_extra
from service.execution.integrity import DamagedFile
from service.storage.files import Files, move_atomically

STORE_CHECK_SECONDS = 5.0
# An empty file. Finding it shows that the store answers, and is the right one.
MARKER = ".explain"

# Only botocore retries an answer such as 500 or 503. Another machine may have changed any listing.
S3_OPTIONS: dict[str, object] = {"config_kwargs": {"retries": {"mode": "standard"}}, "use_listings_cache": False}
# By default s3fs holds ten blocks of a file in memory, of 50 MB each. With one at a time, it streams a download.
S3_OPTIONS |= {"max_concurrency": 1}
S3_BLOCK_BYTES = 8 * 2**20
# After a timeout or a broken download s3fs tries again as well, and the two counts multiply.
S3FS_TRIES = 2
# S3 makes a bucket here if no region is named, and refuses to be told so.
DEFAULT_REGIONS = ("us-east-1", "aws-global")


class SharedFiles(Files):
    """`folder` holds the local copies. Beyond `capacity` bytes, the least recently used go, unless they are in use."""

    def __init__(self, data_dir: Path, url: str, capacity: int) -> None:
        super().__init__(data_dir, "copies")  # apart from `files`, where an earlier setting may have left originals
        self._capacity = capacity
        self._lock = threading.Lock()
        self._in_use: Counter[str] = Counter()
        self._download_locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        try:
            with cluster_extra("EXPLAIN_STORAGE_URL"):
                self._store, self._root = fsspec.url_to_fs(url, skip_instance_cache=True, **S3_OPTIONS)
        except ValueError:
            raise CannotStart("EXPLAIN_STORAGE_URL must look like s3://bucket/prefix or file:///path.") from None
        self._is_s3 = "s3" in self._store.protocol
        if self._is_s3:
            self._store.retries = S3FS_TRIES
        self.reachable = True
        with _store_errors():
            if not self._has(MARKER):
                self._make_root()
                self._store.pipe_file(self._path(MARKER), b"")

    def put(self, staged: Path, name: str) -> None:
        with _store_errors():
            if isinstance(self._store, LocalFileSystem):
                self._require_marker()
                _copy_atomically(staged, Path(self._path(name)))
            else:
                options = {"chunksize": S3_BLOCK_BYTES} if self._is_s3 else {}
                self._store.put_file(str(staged), self._path(name), **options)
        self._keep_copy(staged, name)

    @contextmanager
    def holding(self, names: Sequence[str]) -> Iterator[None]:
        with self._lock:
            self._in_use += Counter(names)
        try:
            for name in names:
                self._ensure_copy(name)
            yield
        finally:
            with self._lock:
                self._in_use -= Counter(names)

    def fetch_again(self, name: str) -> None:
        with self._download_lock(name):
            self._fetch(name)

    def names(self, prefix: str) -> list[str]:
        with _store_errors():
            paths = self._store.find(self._root, prefix=prefix)  # only some stores filter by it
        return [name for path in paths if (name := path.rpartition("/")[2]).startswith(prefix)]

    def remove(self, name: str) -> None:
        super().remove(name)
        with _store_errors(), suppress(FileNotFoundError):
            self._store.rm_file(self._path(name))

    def check_reachable(self) -> None:
        """Bring `reachable` up to date."""
        try:
            with _store_errors():
                self.reachable = self._has(MARKER)
        except StoreUnavailable:
            self.reachable = False

    def clean_up(self) -> None:
        """Remove the copies of what another machine has deleted, and any that are beyond the capacity."""
        copies = {path.name for path in self.folder.iterdir()}
        if copies:
            with _store_errors():
                stored = {path.rpartition("/")[2] for path in self._store.ls(self._root, detail=False)}
            with self._lock:
                for name in copies - stored - self._in_use.keys():
                    super().remove(name)
        self._evict()

    def _make_root(self) -> None:
        """Make the store's folder or bucket, unless it is there."""
        region = self._store.s3.meta.region_name if self._is_s3 else None
        with suppress(FileExistsError):
            self._store.mkdir(self._root, region_name=None if region in DEFAULT_REGIONS else region)

    def _path(self, name: str) -> str:
        return f"{self._root.rstrip('/')}/{name}"

    def _has(self, name: str) -> bool:
        """Unlike fsspec's `exists`, this raises if the store fails, and does not report the file as absent."""
        with suppress(FileNotFoundError):
            return bool(self._store.info(self._path(name)))
        return False

    def _require_marker(self) -> None:
        """Raise if the marker is absent. Without this check, a disk that is not mounted looks like an empty store."""
        self._store.info(self._path(MARKER))

    def _download_lock(self, name: str) -> threading.Lock:
        with self._lock:
            return self._download_locks.setdefault(name, threading.Lock())

    def _ensure_copy(self, name: str) -> None:
        with self._download_lock(name):  # so that several tasks share one download
            if (self.folder / name).exists():
                _mark_used(self.folder / name)
            else:
                self._fetch(name)

    def _fetch(self, name: str) -> None:
        with self.staging() as folder:
            self._download(name, folder / name)
            self._keep_copy(folder / name, name)

    def _download(self, name: str, destination: Path) -> None:
        with _store_errors(), suppress(FileNotFoundError):
            self._store.get_file(self._path(name), str(destination))
            return
        with _store_errors():
            self._require_marker()
        raise DamagedFile.of(name, "Also check that every replica and worker has the same EXPLAIN_STORAGE_URL.")

    def _keep_copy(self, staged: Path, name: str) -> None:
        _mark_used(staged)
        super().put(staged, name)
        self._evict()

    def _evict(self) -> None:
        with self._lock:
            copies = {}
            for path in self.folder.iterdir():
                with suppress(FileNotFoundError):  # deleted just now
                    copies[path.name] = path.stat()
            excess = sum(copy.st_size for copy in copies.values()) - self._capacity
            unused = copies.keys() - self._in_use.keys()
            for name in sorted(unused, key=lambda name: copies[name].st_mtime_ns):
                if excess <= 0:
                    break
                super().remove(name)
                excess -= copies[name].st_size


def _mark_used(path: Path) -> None:
    now = time.time_ns()  # the file system's own clock is too coarse to order them
    os.utime(path, ns=(now, now))


def _copy_atomically(source: Path, destination: Path) -> None:
    with tempfile.TemporaryDirectory(dir=destination.parent) as folder:
        move_atomically(shutil.copyfile(source, Path(folder, source.name)), destination)


@contextmanager
def _store_errors() -> Iterator[None]:
    """Turn any failure within the block into `StorageFull` or `StoreUnavailable`."""
    try:
        yield
    except Exception as error:  # each kind of store has errors of its own, whose messages may quote a credential
        if isinstance(as_explain_error(error), StorageFull):
            raise StorageFull from error
        raise StoreUnavailable(
            f"The store at EXPLAIN_STORAGE_URL cannot be used just now ({type(error).__name__}). "
            "If that lasts, check its address and credentials."
        ) from error
