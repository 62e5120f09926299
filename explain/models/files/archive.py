"""The zip archive that a skops file is, opened within limits. Standard library only."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from explain.errors import ExplainError, LimitExceeded, UnusableModel

SCHEMA = "schema.json"
MAX_UNPACKED_BYTES = 4 << 30
MAX_SCHEMA_BYTES = 512 << 20
MAX_DIRECTORY_BYTES = 16 << 20  # about 250,000 arrays, or 60,000 trees
SMALLER = "Save a smaller model, such as one with fewer or shallower trees."


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


@contextmanager
def open_archive(path: Path) -> Iterator[ZipFile]:
    with _DirectoryGuard(path) as guarded, ZipFile(guarded) as archive:
        guarded.listed = True
        _check_members(archive)
        yield archive


@contextmanager
def damage_refused() -> Iterator[None]:
    """A mangled file can make a parser raise anything at all. To the user it is all one cause."""
    try:
        yield
    except (ExplainError, FileNotFoundError):
        raise
    except MemoryError as error:
        raise LimitExceeded(f"The model needs more memory than there is. {SMALLER}") from error
    except Exception as error:
        # The parser's own words stay out of the message: they can hold paths and native stack traces.
        raise damaged(f"it could not be read ({type(error).__name__})") from error


def damaged(cause: str) -> UnusableModel:
    return UnusableModel(f"The model file is cut off or damaged: {cause}. Save it again, and send the whole file.")


def check_unpacked_size(n_bytes: int) -> None:
    if n_bytes > MAX_UNPACKED_BYTES:
        raise LimitExceeded(f"The model unpacks to more than {MAX_UNPACKED_BYTES >> 20:,} MB. {SMALLER}")


class _DirectoryGuard(io.FileIO):
    """`ZipFile` reads its whole directory in one call and then parses it, so that call is the place to limit it."""

    listed = False

    def read(self, size: int | None = -1, /) -> bytes:
        if not self.listed and (size or 0) > MAX_DIRECTORY_BYTES:
            raise LimitExceeded(f"The model file holds more than about 250,000 arrays. {SMALLER}")
        return super().read(size)


def _check_members(archive: ZipFile) -> None:
    if SCHEMA not in archive.NameToInfo:
        raise UnusableModel(
            "The file is a zip archive, but not a skops file. Send the model itself, unzipped: "
            "a skops file, or a native XGBoost or LightGBM file."
        )
    # Python cannot bound what the other methods unpack in one step.
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in archive.infolist()):
        raise UnusableModel("The skops file uses bzip2 or LZMA. Save it with `compression=zipfile.ZIP_DEFLATED`.")
    check_unpacked_size(sum(member.file_size for member in archive.infolist()))
    if archive.getinfo(SCHEMA).file_size > MAX_SCHEMA_BYTES:
        raise LimitExceeded(f"The model's {SCHEMA} unpacks to more than {MAX_SCHEMA_BYTES >> 20} MB. {SMALLER}")
