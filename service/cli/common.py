"""What commands share."""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from explain.errors import InvalidRequest

if TYPE_CHECKING:
    from service.runtimes import Runtimes
    from service.settings import Settings

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    """A command whose help is the first line of its function's docstring. `run` may return an exit code."""
    description = run.__doc__ or ""
    parser = commands.add_parser(name, help=description.partition("\n")[0], description=description)
    parser.set_defaults(run=run)
    return parser


def add_data_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data-dir", type=Path, metavar="DIR", help="the service's files (default: explain-data)")


def settings_of(options: argparse.Namespace) -> "Settings":
    """The flags that were given, over the environment's EXPLAIN_ variables."""
    from pydantic import ValidationError

    from service.settings import Settings

    flags = {
        name: value for name, value in vars(options).items() if name in Settings.model_fields and value is not None
    }
    try:
        return Settings(**flags)
    except ValidationError as error:
        name, reason = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
        source = f"--{name.replace('_', '-')}" if name in flags else f"EXPLAIN_{name.upper()}"
        raise InvalidRequest(f"{source}: {reason}.") from None


def runtimes_of(options: argparse.Namespace) -> "Runtimes":
    from service.runtimes import Runtimes

    return Runtimes(settings_of(options).runtimes_dir)


def run_on(runtime: Path, *arguments: str) -> int:
    """Run a command again under another scikit-learn, and return its exit code."""
    path = os.pathsep.join(filter(None, [str(runtime), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-P", "-m", "service.cli", *arguments]
    return subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, check=False).returncode
