"""`explain keys`, which asks a running server to make, list and revoke named keys."""

import os
import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from service.cli.common import Commands, add_command, add_data_dir, settings_of

if TYPE_CHECKING:
    from explain.client import Client


def add_commands(commands: Commands) -> None:
    summary = "Make, list and revoke a running service's named keys."
    description = f"{summary} This needs an admin key: EXPLAIN_API_KEY, or the one that a server on this machine made."
    group = commands.add_parser("keys", help=summary, description=description)
    actions = group.add_subparsers(metavar="ACTION", required=True)

    parser = add_command(actions, "create", create_key)
    parser.add_argument("name", metavar="NAME", help="who or what will use it; the log shows this")
    parser.add_argument("--scope", required=True, help="explain, metrics, read, write or admin")
    _add_server_flags(parser)

    parser = add_command(actions, "list", list_keys)
    _add_server_flags(parser)

    parser = add_command(actions, "revoke", revoke_key)
    parser.add_argument("id", metavar="ID", help="as `explain keys list` shows it")
    _add_server_flags(parser)


def _add_server_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--url", help="the service (default: EXPLAIN_URL, or else EXPLAIN_PORT on this machine)")
    add_data_dir(parser)


def create_key(options: Namespace) -> None:
    """Make a key, and print it. It cannot be shown again."""
    scope: Any = options.scope  # the server checks it
    with _client(options) as client:
        key = client.create_key(options.name, scope)
    print(key.key)
    print(f"Keep this key, which cannot be shown again. Its id is {key.id}.", file=sys.stderr)


def list_keys(options: Namespace) -> None:
    """Print each key's id, scope, time of creation and name, newest first."""
    with _client(options) as client:
        for key in client.list_keys():
            print(f"{key.id}  {key.scope:<7}  {key.created_at:%Y-%m-%dT%H:%M:%SZ}  {key.name}")


def revoke_key(options: Namespace) -> None:
    """Revoke a key, on every replica."""
    with _client(options) as client:
        client.revoke_key(options.id)


def _client(options: Namespace) -> "Client":
    from explain.client import Client
    from service.api.keys import current_key, key_file
    from service.settings import is_loopback

    settings = settings_of(options)
    url = options.url or os.environ.get("EXPLAIN_URL") or f"http://127.0.0.1:{settings.port}"
    # The data directory's key is never sent to another machine.
    has_local_key = is_loopback(urlsplit(url).hostname or "") and key_file(settings).exists()
    return Client(url, api_key=current_key(settings) if has_local_key else None)
