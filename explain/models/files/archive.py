"""Opening a skops file or another zip archive, within limits on its size. That takes only the standard library."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from explain.errors import ExplainError, LimitExceeded, UnusableModel
from explain.models.adapters.damage import damaged

SCHEMA = "schema.json"
# How many bytes are read to recognise a format.
OPENING_BYTES = 64
MAX_UNPACKED_BYTES = 4 << 30
MAX_SCHEMA_BYTES = 512 << 20
MAX_DIRECTORY_BYTES = 16 << 20  # about 250,000 arrays, or 60,000 trees
# A zipped folder that unpacks to more than the first may not be smaller by more than the second.
SMALL_UNPACKED_BYTES = 64 << 20
MAX_PACKING_RATIO = 500
ZIP_SIGNATURE = b"PK\x03\x04"
_ADVICE = "Save a smaller model, such as one with fewer or shallower trees."


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(ZIP_SIGNATURE)) == ZIP_SIGNATURE


@contextmanager
def open_zip(file: IO[bytes]) -> Iterator[ZipFile]:
    """Any zip archive whose members can be read within the limits."""
    limited = _FileWithDirectoryLimit(file)
    with ZipFile(cast(IO[bytes], limited)) as archive:
        limited.is_directory_read = True
        # With the other methods, Python cannot limit how much it unpacks in one step.
        if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in archive.infolist()):
            raise UnusableModel("The file uses bzip2 or LZMA. Save it with `compression=zipfile.ZIP_DEFLATED`.")
        check_unpacked_size(sum(member.file_size for member in archive.infolist()))
        yield archive


@contextmanager
def open_archive(file: IO[bytes]) -> Iterator[ZipFile]:
    """A skops file."""
    with open_zip(file) as archive:
        check_schema_member(archive)
        yield archive


@contextmanager
def damage_refused() -> Iterator[None]:
    """Report any error from a parser as a damaged file. A damaged file can make a parser raise anything."""
    try:
        yield
    except (ExplainError, FileNotFoundError):
        raise
    except MemoryError as error:
        raise LimitExceeded(f"The model needs more memory than there is. {_ADVICE}") from error
    except Exception as error:
        # The parser's own message is left out, since it can hold paths and native stack traces.
        raise damaged(f"it could not be read ({type(error).__name__})") from error


def check_unpacked_size(n_bytes: int) -> None:
    if n_bytes > MAX_UNPACKED_BYTES:
        raise LimitExceeded(f"The model unpacks to more than {MAX_UNPACKED_BYTES >> 20:,} MB. {_ADVICE}")


def check_packing(archive: ZipFile, packed_bytes: int) -> None:
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > max(SMALL_UNPACKED_BYTES, MAX_PACKING_RATIO * packed_bytes):
        raise LimitExceeded(f"The zip file unpacks to over {MAX_PACKING_RATIO} times its size. Zip it uncompressed.")


class _FileWithDirectoryLimit:
    """Refuses an archive that lists too many members. `ZipFile` reads that list in one call, before parsing it."""

    def __init__(self, file: IO[bytes]) -> None:
        self.is_directory_read = False
        self._file = file
        self.seek = file.seek
        self.seekable = file.seekable
        self.tell = file.tell

    def read(self, size: int = -1, /) -> bytes:
        if not self.is_directory_read and size > MAX_DIRECTORY_BYTES:
            raise LimitExceeded(f"The model file holds more than about 250,000 arrays. {_ADVICE}")
        return self._file.read(size)


def check_schema_member(archive: ZipFile) -> None:
    if SCHEMA not in archive.NameToInfo:
        from explain.models.adapters.registry import require_uploadable_file  # It imports pandas.

        for name in archive.namelist():
            require_uploadable_file(name.encode())
        raise UnusableModel(
            "The file is a zip archive, but not a skops file or a model's folder. Send the model itself, unzipped: "
            "a skops file, or a booster's native file."
        )
    if archive.getinfo(SCHEMA).file_size > MAX_SCHEMA_BYTES:
        raise LimitExceeded(f"The model's {SCHEMA} unpacks to more than {MAX_SCHEMA_BYTES >> 20} MB. {_ADVICE}")
