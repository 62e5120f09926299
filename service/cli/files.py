"""`explain demo`, `explain convert` and `explain runtimes`."""

import sys
from argparse import Namespace
from pathlib import Path

from explain.errors import InvalidRequest
from service.cli.common import Commands, add_command, add_data_dir, rerun_with_runtime, runtimes_of


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "demo", write_demo)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(), metavar="FOLDER", help="(default: this one)")

    parser = add_command(commands, "convert", convert)
    parser.add_argument("source", type=Path, help="a pickle or joblib file, or a model's folder that holds one")
    parser.add_argument("destination", type=Path, help="the file to write, such as model.skops")
    add_data_dir(parser)

    summary = "Manage the scikit-learn releases that models run on."
    group = commands.add_parser("runtimes", help=summary, description=summary)
    actions = group.add_subparsers(metavar="ACTION", required=True)
    parser = add_command(actions, "add", add_runtimes)
    parser.add_argument("releases", nargs="+", metavar="RELEASE", help="such as 1.7.2")
    add_data_dir(parser)
    parser = add_command(actions, "list", list_runtimes)
    add_data_dir(parser)


def write_demo(options: Namespace) -> None:
    """Write an example table and two models, to try the commands on."""
    from explain import demo

    files = {options.folder / name: content for name, content in demo.files().items()}
    for path in files:
        if path.exists():
            raise InvalidRequest(f"{path} exists already. Name another folder, or remove the file.")
    options.folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)
        print(f"Wrote {path}")


def convert(options: Namespace) -> int:
    """Turn your own pickle, joblib file or model's folder into a file that can be uploaded.

    Loading a pickle runs its code, so convert only files that you trust.
    """
    from explain.models.files import save
    from explain.models.files.probe import OtherRelease

    if options.source.resolve() == options.destination.resolve():
        raise InvalidRequest("The destination would overwrite the source. Give it another name, such as model.skops.")
    try:
        save.convert(options.source, options.destination)
    except OtherRelease as error:
        runtime = runtimes_of(options).path_for(error.release)
        if runtime is None or str(runtime) in sys.path:  # rerunning cannot help: several releases saved its objects
            raise
        return rerun_with_runtime(runtime, "convert", "--", str(options.source), str(options.destination))
    print(f"Wrote {options.destination}")
    return 0


def add_runtimes(options: Namespace) -> None:
    """Install releases now, for a server that will have no network."""
    for release in options.releases:
        folder = runtimes_of(options).path_for(release)
        print(f"scikit-learn {release}: {folder or 'installed with the service'}")


def list_runtimes(options: Namespace) -> None:
    """List the releases that need no download."""
    runtimes = runtimes_of(options)
    for release in runtimes.installed():
        print(f"{release} (installed with the service)" if release == runtimes.default else release)
