"""The key that a server starts with: the operator's own, or one that the server makes and keeps."""

import os
import secrets
import shlex
import tempfile
from contextlib import suppress
from pathlib import Path

from service.errors import CannotStart
from service.settings import Settings, is_loopback


def new_key() -> str:
    """Its prefix lets people and secret scanners recognize it, and keeps it from beginning like a command's flag."""
    return f"explain_{secrets.token_urlsafe(32)}"


def key_file(settings: Settings) -> Path:
    return settings.data_dir / "api-key"


def required_key(settings: Settings, *, has_named_keys: bool = False) -> str | None:
    """The server's admin key. Only a loopback server for which no key has been set or made goes without."""
    if settings.api_key is None and is_loopback(settings.host) and not has_named_keys:
        return None
    return current_key(settings)


def key_command(settings: Settings) -> str:
    """The shell command that prints the key, from any folder."""
    if settings.api_key:
        return "explain key"
    return f"explain key --data-dir {shlex.quote(str(settings.data_dir))}"


def current_key(settings: Settings) -> str:
    """EXPLAIN_API_KEY, or else the data directory's key, which is made the first time that it is needed."""
    if settings.api_key:
        key = settings.api_key.get_secret_value().strip()  # a secret from a file often ends in a newline
        if not key:
            raise CannotStart("EXPLAIN_API_KEY is blank. Set it to a long random text, or unset it.")
        return key
    path = key_file(settings)
    if not path.exists():
        _write_new_key(path)
    key = path.read_text().strip()
    if not key:
        raise CannotStart(f"{path} is empty. Delete it to get a new key, or set EXPLAIN_API_KEY.")
    return key


def _write_new_key(path: Path) -> None:
    """A hard link makes the file appear whole or not at all. If two processes race, the first one's key stays."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
        print(new_key(), file=draft, flush=True)
        os.fsync(draft.fileno())
        path.hardlink_to(draft.name)
