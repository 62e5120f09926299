"""Which release of scikit-learn saved a file, found without loading the file.

This imports no model library, so the API process can call it.
"""

import re
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from explain.errors import UnusableModel
from explain.models.files.archive import (
    SCHEMA,
    ZIP_SIGNATURE,
    check_schema_member,
    damage_refused,
    is_archive,
    open_zip,
)

RELEASE = re.compile(r"[0-9]\.[0-9]{1,2}\.[0-9]{1,2}(rc[0-9]|\.post[0-9])?")
# scikit-learn stamps each estimator that it saves with its release, under this key.
_STAMP_KEY = b'"_sklearn_version"'
_STAMP = re.compile(rb'"_sklearn_version": ?\{[^{}]{0,2000}?"content": ?"\\"([^"\\]{0,40})\\""')
_CHUNK_BYTES = 1 << 18
# More than the longest stamp, so that one which lies across two chunks is found.
_OVERLAP_BYTES = 1 << 12


class OtherRelease(UnusableModel):
    """The model was saved by another scikit-learn than the running one. `release` is the one that it needs."""

    def __init__(self, message: str, release: str) -> None:
        super().__init__(message)
        self.release = release

    def __reduce__(self) -> tuple[type["OtherRelease"], tuple[str, str]]:
        return type(self), (str(self), self.release)


def saved_release(path: Path) -> str | None:
    """The release that saved a skops file or a model's folder, such as `1.7.2`. None if it names none."""
    if not path.is_dir():
        if not is_archive(path):
            return None
        with damage_refused(), path.open("rb") as file, open_zip(file) as archive:
            if SCHEMA in archive.NameToInfo:
                return _stamped_release(archive)
    return _release_of_folder(path)


def _release_of_folder(path: Path) -> str | None:
    from explain.models.files.folders import open_folder  # It imports pandas.

    with open_folder(path) as folder:
        if folder is None:
            return None  # Loading it says what is wrong.
        folder.require_no_pickle()
        if folder.manifest.release:
            return parse_release(folder.manifest.release)
        with folder.open_model() as file:
            if file.read(len(ZIP_SIGNATURE)) != ZIP_SIGNATURE:
                return None
            with open_zip(file) as archive:
                return _stamped_release(archive)


def _stamped_release(archive: ZipFile) -> str | None:
    check_schema_member(archive)
    with archive.open(SCHEMA) as schema:
        stamp = _first_stamp(schema)
    return None if stamp is None else parse_release(stamp)


def parse_release(stamp: str) -> str:
    """The stamp, after checking that it is a plain release number. It is later used in a path and a command."""
    if not RELEASE.fullmatch(stamp):
        raise UnusableModel(
            f"{stamp[:40]!r} is not a published release of scikit-learn, such as 1.7.2. "
            "Fit and save the model under a published release."
        )
    return stamp


def _first_stamp(schema: IO[bytes]) -> str | None:
    window = b""
    for chunk in iter(lambda: schema.read(_CHUNK_BYTES), b""):
        window = window[-_OVERLAP_BYTES:] + chunk
        # The pattern is tried only once in each window, so a file full of near misses takes no longer than any other.
        match = _STAMP.match(window, window.find(_STAMP_KEY))
        if match:
            return match[1].decode(errors="replace")
    return None
