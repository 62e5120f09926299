"""A model that is saved as a folder, or as a zip of one. Nothing is unpacked to disk, and no path leads out of it."""

import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from explain.errors import LimitExceeded, UnusableModel, listed
from explain.models.adapters.manifest import FolderFormat
from explain.models.adapters.registry import FOLDER_FORMATS
from explain.models.adapters.remote.description import is_description
from explain.models.files.archive import (
    OPENING_BYTES,
    SCHEMA,
    check_packing,
    check_unpacked_size,
    damage_refused,
    is_archive,
    open_zip,
)

# Enough for a signature of 20,000 columns.
MAX_MANIFEST_BYTES = 4 << 20

# From a path within the folder to that file and its size, or None if there is no such file.
Find = Callable[[str], tuple[IO[bytes], int] | None]


class ModelFolder:
    """`converted` is the skops file that `explain convert` made of a folder, and in which it kept the manifest."""

    def __init__(self, kind: FolderFormat, find: Find, converted: Path | None = None) -> None:
        self._find = find
        self._converted = converted
        self.manifest_name = kind.manifest_name
        self.manifest_bytes = self.read(kind.manifest_name, MAX_MANIFEST_BYTES)
        self.manifest = kind.read_manifest(self.manifest_bytes)
        self.is_pickle = self.manifest.is_pickle and converted is None

    def read(self, name: str, limit: int | None = None) -> bytes:
        file, size = self._open(name)
        with file:
            if limit is not None and size > limit:
                raise LimitExceeded(f"{name} is larger than {limit >> 20} MB, which is the limit.")
            # Without a size, a zip's member would be unpacked whole before it is cut to its stated size.
            return file.read(size + 1)

    def open_model(self) -> IO[bytes]:
        self.require_no_pickle()
        return self._open(self.manifest.model_file)[0]

    def read_model(self) -> bytes:
        """The model as one file, in a format that could be uploaded alone."""
        if self._converted:
            return self._converted.read_bytes()
        self.require_no_pickle()
        data = self.read(self.manifest.model_file)
        if is_description(data[:OPENING_BYTES]):  # Only an upload of its own has its address checked.
            raise UnusableModel("The folder's model file describes a model behind a URL. Give that file alone.")
        embed_weights = self.manifest.embed_weights
        return embed_weights(data, self.read) if embed_weights else data

    def pack(self, destination: IO[bytes]) -> None:
        """Write a zip of the manifest and the model. Any code, examples of rows and other files stay behind."""
        if self._converted:
            destination.write(self.read_model())
            return
        files = {self.manifest_name: self.manifest_bytes, self.manifest.model_file: self.read_model()}
        with ZipFile(destination, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for name, data in files.items():
                # A member that is opened by name has a fixed date, so one folder always gives the same bytes.
                with archive.open(name, "w", force_zip64=True) as member:
                    member.write(data)

    def require_no_pickle(self) -> None:
        if self.is_pickle:
            raise UnusableModel(
                "This folder's model is a pickle. Loading a pickle runs whatever code it holds, so none is ever loaded "
                "here. On the machine that made it, run `explain convert FOLDER model.skops`, and use the new file. "
                'Or save the model again with `serialization_format="skops"`.'
            )

    def _open(self, name: str) -> tuple[IO[bytes], int]:
        normal = _normalized(name)
        if posixpath.isabs(normal) or normal.partition("/")[0] == "..":
            raise _outside(name)
        found = self._find(normal)
        if found is None:
            raise UnusableModel(f"The model's folder has no file {name[:200]!r}. Give the whole folder.")
        return found


@contextmanager
def open_folder(path: Path) -> Iterator[ModelFolder | None]:
    """The folder at this path, or in the zip there. None for a file of any other kind."""
    with damage_refused():
        if path.is_dir():
            yield _on_disk(path)
        elif is_archive(path):
            with path.open("rb") as file, open_zip(file) as archive:
                yield _in_zip(path, archive)
        else:
            yield None


def pack_folder(path: Path, destination: IO[bytes]) -> None:
    """Write the folder at this path as a file that can be uploaded."""
    with damage_refused():
        _on_disk(path).pack(destination)


def _on_disk(folder: Path) -> ModelFolder:
    def find(name: str) -> tuple[IO[bytes], int] | None:
        path = (folder / name).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise _outside(name)
        if not path.is_file():
            return None
        size = path.stat().st_size
        check_unpacked_size(size)
        return path.open("rb"), size

    for kind in FOLDER_FORMATS:
        if (folder / kind.manifest_name).exists():
            return ModelFolder(kind, find)
    wanted = " or ".join(f"{kind.description}, which holds {kind.manifest_name}" for kind in FOLDER_FORMATS)
    raise UnusableModel(f"{str(folder)!r} is a folder, but not that of {wanted}. Name such a folder, or a file.")


def _in_zip(path: Path, archive: ZipFile) -> ModelFolder | None:
    for kind in FOLDER_FORMATS:
        members = {_normalized(member.filename): member for member in archive.infolist()}
        manifests = [name for name in members if posixpath.basename(name) == kind.manifest_name]
        if manifests:
            break
    else:
        return None
    check_packing(archive, path.stat().st_size)
    # A model's folder may keep a copy of its manifest further down.
    root = posixpath.dirname(min(manifests, key=len))
    if root and not all(name.startswith(f"{root}/") for name in manifests):
        raise UnusableModel(f"The zip file holds several models: {listed(manifests, 3)}. Send one alone.")

    def find(name: str) -> tuple[IO[bytes], int] | None:
        member = members.get(posixpath.join(root, name))
        return None if member is None else (archive.open(member), member.file_size)

    return ModelFolder(kind, find, converted=path if SCHEMA in members else None)


def _normalized(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/"))


def _outside(name: str) -> UnusableModel:
    return UnusableModel(f"{name[:200]!r} leads out of the model's folder. Put the file itself in the folder.")
