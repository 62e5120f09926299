"""Helpers for commands: registering them, reading settings, and rerunning under another scikit-learn."""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from explain.errors import InvalidRequest

if TYPE_CHECKING:
    from service.execution.runtimes import Runtimes
    from service.settings import Settings

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

EXIT_FAILED = 1
EXIT_BAD_USAGE = 2
EXIT_ABOVE_LIMIT = 3
EXIT_INTERRUPTED = 130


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


def add_trusted_modules(parser: argparse.ArgumentParser) -> None:
    help = "your installed packages, whose classes and functions a model file may name"
    parser.add_argument("--trusted-modules", metavar="PACKAGE,...", help=help)


def trust_modules(options: argparse.Namespace) -> None:
    """Put the flag in the environment, where this process and its children read it, and check the setting."""
    from explain.models.files import trust

    if options.trusted_modules is not None:
        os.environ[trust.VARIABLE] = options.trusted_modules
    trust.require_installed()


def settings_of(options: argparse.Namespace) -> "Settings":
    """The settings from the flags that were given and, for the rest, from the EXPLAIN_ variables."""
    from pydantic import ValidationError

    from service.settings import Settings

    given = {name: value for name, value in vars(options).items() if value is not None}
    flags = {name: value for name, value in given.items() if name in Settings.model_fields}
    try:
        return Settings(**flags)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        source = f"--{name.replace('_', '-')}" if name in flags else f"EXPLAIN_{name.upper()}"
        raise InvalidRequest(f"{source}: {first['msg']}.") from None


def runtimes_of(options: argparse.Namespace) -> "Runtimes":
    from service.execution.runtimes import Runtimes

    return Runtimes(settings_of(options).runtimes_dir)


def rerun_with_runtime(runtime: Path, *arguments: str) -> int:
    """Run a command again under another scikit-learn, and return its exit code."""
    from service.execution.runtimes import python_path_with

    environment = os.environ | {"PYTHONPATH": python_path_with(runtime)}
    command = [sys.executable, "-P", "-m", "service.cli", *arguments]
    return subprocess.run(command, env=environment, check=False).returncode


def model_name(path: Path) -> str:
    """What results call the model in a file or a folder."""
    return path.absolute().name if path.is_dir() else path.stem


def discard_output() -> None:
    """Once the reader of standard output has gone, even flushing it at the exit would fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
