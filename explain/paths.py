"""The check of a path that should name a file."""

from pathlib import Path

from explain.errors import ExplainError


def refuse_folder(path: Path | str, error: type[ExplainError]) -> None:
    if Path(path).is_dir():
        raise error(f"{str(path)!r} is a folder. Name a file.")
