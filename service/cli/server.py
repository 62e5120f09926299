"""`explain serve` and `explain key`."""

from argparse import Namespace

from service.cli.common import Commands, add_command, add_data_dir, add_trusted_modules, settings_of, trust_modules


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "serve", serve)
    parser.add_argument("--host", help="any but a loopback address needs a key (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, help="0 picks a free one (default: 8000)")
    add_data_dir(parser)
    parser.add_argument("--workers", type=int, metavar="N", help="worker processes (default: one for each core)")
    parser.add_argument("--root-path", metavar="PREFIX", help="the path under which a proxy offers the service")
    add_trusted_modules(parser)
    parser.add_argument("--demo", action="store_true", default=None, help="store example models and a dataset")

    parser = add_command(commands, "key", print_key)
    add_data_dir(parser)


def serve(options: Namespace) -> None:
    """Run the REST service.

    Every setting is also an environment variable, such as EXPLAIN_DATA_DIR.
    """
    settings = settings_of(options)
    trust_modules(options)

    from service.api import server

    server.serve(settings)


def print_key(options: Namespace) -> None:
    """Print the service's API key."""
    from service.api.keys import current_key

    print(current_key(settings_of(options)))
