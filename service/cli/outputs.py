"""Writing a command's result: to files, as JSON on standard output, or as text for a reader."""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from explain.core.by_case import keeping_arrays
from explain.core.result import Result
from explain.errors import InvalidRequest
from explain.models.files.save import dump_model

ENCODERS: dict[str, Callable[[Result], bytes]] = {
    ".html": lambda result: result.to_html().encode(),
    ".svg": lambda result: result.chart().to_svg().encode(),
    ".png": lambda result: result.chart().to_png(),
    ".json": lambda result: result.model_dump_json().encode() + b"\n",
    ".skops": lambda result: dump_model(result.estimator()),
}
# These are written in pieces.
TABLE_SUFFIXES = [".csv", ".parquet"]


def suffixes(result_class: type[Result]) -> list[str]:
    """The kinds of file that such a result can be written as."""
    has_estimator = result_class.estimator is not Result.estimator
    return [suffix for suffix in [*TABLE_SUFFIXES, *ENCODERS] if has_estimator or suffix != ".skops"]


def check_destination(path: Path, result_class: type[Result], inputs: Sequence[Path]) -> None:
    """Refuse a path that the result could not be written to, or that is one of the command's inputs."""
    allowed = suffixes(result_class)
    if path.suffix.lower() not in allowed:
        raise InvalidRequest(f"This cannot be written as {path.name!r}. Use one of {', '.join(allowed)}.")
    if not path.parent.is_dir():
        raise InvalidRequest(f"There is no folder {str(path.parent)!r} to write {path.name!r} in.")
    if path.exists() and any(path.samefile(other) for other in inputs):
        raise InvalidRequest(f"Writing {str(path)!r} would overwrite an input. Give it another name.")


def sparing_memory(paths: Sequence[Path]) -> AbstractContextManager[None]:
    """Unless it is to be written as JSON, a result that is made within this block keeps its cases as arrays."""
    return nullcontext() if any(path.suffix.lower() == ".json" for path in paths) else keeping_arrays()


def write_result(result: Result, paths: Sequence[Path], *, as_json: bool) -> None:
    """Write each file, and then print the result. Where there are files, the printed text has no tables."""
    for path in paths:
        if path.suffix.lower() in TABLE_SUFFIXES:
            result.save_table(path)
        else:
            path.write_bytes(ENCODERS[path.suffix.lower()](result))
        print(f"Wrote {path}", file=sys.stderr)
    if as_json:
        sys.stdout.buffer.write(ENCODERS[".json"](result))
        sys.stdout.flush()
    else:
        from service.cli.terminal import print_result

        print_result(result, with_tables=not paths)
