"""Finding that a stored file is not what was stored."""

import hashlib
import re
from pathlib import Path
from typing import Self

from service.errors import FileLost


class DamagedFile(FileLost):
    """A stored file is damaged or absent."""

    file = ""
    """Its name."""
    advice = ""
    """What else may be the cause."""

    @classmethod
    def of(cls, file: str, advice: str = "", what: str = "A stored file") -> Self:
        message = f"{what} is damaged or absent. Upload it again, as it was uploaded before, which repairs it."
        error = cls(f"{message} {advice}".strip())
        error.file = file
        error.advice = advice
        return error


def is_hash(name: str) -> bool:
    """Whether a file's name is a SHA-256, as those in the store are. The command's files have other names."""
    return re.fullmatch("[0-9a-f]{64}", name) is not None


def require_intact(path: Path, sha256: str) -> None:
    """Raise `DamagedFile` unless there is a file with this hash at `path`."""
    try:
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise DamagedFile.of(sha256) from error
    if found != sha256:
        raise DamagedFile.of(sha256)
