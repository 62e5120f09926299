"""The data directory, which one server uses at a time."""

import fcntl
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from service.errors import CannotStart


@contextmanager
def occupied(data_dir: Path) -> Iterator[str]:
    """Lock the directory, and give its lasting name, by which a restarted server knows its own unfinished work."""
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (data_dir / "owner").open("a+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CannotStart(f"Another server is using {data_dir}. Stop it, or pass another --data-dir.") from None
        if file.tell() == 0:
            print(secrets.token_hex(8), file=file, flush=True)
        file.seek(0)
        yield file.read().strip()
