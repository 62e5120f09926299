"""The command `explain`.

Each module here adds its commands to the parser. It imports what they need only when one runs, which keeps
`explain --help` quick.
"""

import argparse
import sys
from collections.abc import Sequence

from explain.errors import ExplainError, InvalidRequest
from service.cli import cluster, files, keys, methods, server
from service.cli.common import EXIT_BAD_USAGE, EXIT_FAILED, EXIT_INTERRUPTED, discard_output


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, by default this process's own, and return its exit code."""
    if arguments is None:
        arguments = sys.argv[1:]
    try:
        return _run(list(arguments) or ["--help"])
    except BrokenPipeError:  # a reader such as `head` has seen enough
        discard_output()
        return 0
    except (ExplainError, OSError) as error:
        print(f"explain: {error}", file=sys.stderr)
        return EXIT_BAD_USAGE if isinstance(error, InvalidRequest) else EXIT_FAILED
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def _run(arguments: list[str]) -> int:
    command = arguments[0].replace("_", "-")
    if command in methods.method_summaries():
        return methods.run(command, arguments[1:])
    options = _parser().parse_args(arguments)
    return options.run(options) or 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="explain", description="Explain tabular machine-learning models.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (methods, server, keys, cluster, files):
        module.add_commands(commands)
    return parser
