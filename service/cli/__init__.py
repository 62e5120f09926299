"""The command `explain`. Each module here adds its commands, and imports what they need only when one runs."""

import argparse
import os
import sys
from collections.abc import Sequence

from explain.errors import ExplainError, InvalidRequest
from service.cli import cluster, files, methods, server

FAILED, MISUSED, INTERRUPTED = 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        if (name := words[0].replace("_", "-")) in methods.outline():
            return methods.run(name, words[1:])
        options = _parser().parse_args(words)
        return options.run(options) or 0
    except BrokenPipeError:  # a reader such as `head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (ExplainError, OSError) as error:
        print(f"explain: {error}", file=sys.stderr)
        return MISUSED if isinstance(error, InvalidRequest) else FAILED
    except KeyboardInterrupt:
        return INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="explain", description="Explain tabular machine-learning models.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (methods, server, cluster, files):
        module.add_commands(commands)
    return parser
