"""Which files of a folder or a zip are the Parquet parts of one table, and in which order."""

import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import IO, NoReturn
from zipfile import ZipFile

from explain.errors import LimitExceeded, UnreadableTable

MAX_PARTS = 50_000
PARQUET_MAGIC = b"PAR1"
MACOS_FOLDER = "__MACOSX"
# Hadoop's stand-in for a folder on S3.
FOLDER_MARKER = "_$folder$"
# Beside these folders, only a log says which of the Parquet files hold the table's present rows.
LOGGED_TABLES = {"_delta_log": "a Delta table", ".hoodie": "a Hudi table"}


def parts_in_folder(folder: Path) -> dict[PurePosixPath, Path]:
    """The parts in the order of their rows, by their paths within the folder."""
    files = {}
    for parent, subfolders, names in os.walk(folder, onerror=_refuse_unreadable):
        # A link to a folder is listed too, and is then refused. Skipping it would lose rows.
        links = [name for name in subfolders if Path(parent, name).is_symlink()]
        for entry in (*names, *links):
            path = Path(parent, entry)
            files[PurePosixPath(path.relative_to(folder).as_posix())] = path
    parts = {name: files[name] for name in _parts_among(files)}
    if not parts:
        raise UnreadableTable(f"{str(folder)!r} is a folder with no Parquet parts in it. Name a file.")
    for name, path in parts.items():
        if not path.is_file():
            raise UnreadableTable(f"{str(name)!r} is not a file that can be read. Put what it links to in its place.")
        try:
            with path.open("rb") as file:
                require_parquet(name, file.read(len(PARQUET_MAGIC)))
        except OSError as error:
            _refuse_unreadable(error)
    return parts


def parts_in_zip(archive: ZipFile) -> dict[PurePosixPath, str]:
    """Like `parts_in_folder`, with each part's name in the archive. It is empty if no member is a Parquet file."""
    members = {}
    for name in archive.namelist():
        spelled = name.replace("\\", "/")  # as older Windows tools write it
        path = PurePosixPath(spelled)
        if spelled.endswith("/") or MACOS_FOLDER in path.parts:
            continue
        if path in members:
            raise UnreadableTable(f"The zip file holds {name!r} twice. Make it again.")
        members[path] = name
    if not any(_is_parquet(archive, name) for name in members.values()):
        return {}
    members = _without_outer_folder(members)
    return {path: members[path] for path in _parts_among(members)}


def pack_parts(folder: Path, destination: IO[bytes]) -> None:
    """Write a zip that is read as the same table. The parts are compressed already, so it only stores them."""
    with ZipFile(destination, "w", strict_timestamps=False) as archive:
        for name, path in parts_in_folder(folder).items():
            archive.write(path, str(name))


def require_parquet(name: PurePosixPath, opening: bytes) -> None:
    if not opening:
        raise UnreadableTable(f"The part {str(name)!r} has no bytes. Copy it again, or remove it if it had no rows.")
    if not opening.startswith(PARQUET_MAGIC):
        raise UnreadableTable(
            f"{str(name)!r} is not a Parquet file. Only Parquet parts are joined into one table, so remove it, "
            "or give one file alone."
        )


def _parts_among(paths: Iterable[PurePosixPath]) -> list[PurePosixPath]:
    parts = []
    for path in paths:
        for log, kind in LOGGED_TABLES.items():
            if log in path.parts:
                raise UnreadableTable(
                    f"This is {kind}, whose files may hold rows that were since changed or deleted. "
                    "Read it with its own library, and save it as plain Parquet."
                )
        if not any(_is_hidden(name) for name in path.parts):
            parts.append(path)
    if len(parts) > MAX_PARTS:
        raise LimitExceeded(f"The table has more than {MAX_PARTS:,} parts, which is the limit. Write fewer of them.")
    return sorted(parts, key=lambda path: [_natural_key(name) for name in path.parts])


def _is_hidden(name: str) -> bool:
    """Spark's rule, which leaves out `_SUCCESS`, `_metadata` and checksums, but not a partition such as `_day=1`."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith(FOLDER_MARKER)


def _natural_key(name: str) -> tuple[list[str | tuple[int, str]], str]:
    """Sorts `part.2` before `part.10`. Of two numbers, the one with more digits is the larger."""
    pieces = re.split(r"0*([0-9]+)", name)
    return [(len(piece), piece) if position % 2 else piece for position, piece in enumerate(pieces)], name


def _without_outer_folder(members: dict[PurePosixPath, str]) -> dict[PurePosixPath, str]:
    """The folder that was zipped may have any name, even one that would hide it."""
    outer = {path.parts[0] if len(path.parts) > 1 else None for path in members}
    name = outer.pop()
    if outer or name is None or "=" in name:
        return members
    return {path.relative_to(name): member for path, member in members.items()}


def _is_parquet(archive: ZipFile, name: str) -> bool:
    with archive.open(name) as member:
        return member.read(len(PARQUET_MAGIC)) == PARQUET_MAGIC


def _refuse_unreadable(error: OSError) -> NoReturn:
    raise UnreadableTable(f"{error.filename!r} cannot be opened. Check that it may be read.") from None
