"""One method's command: parse its arguments, run the method, and print or write the result."""

import gc
import math
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib.metadata import version
from pathlib import Path

from explain.core.docstrings import introduction
from explain.core.method import Method
from explain.core.result import Result
from explain.core.roles import Roles
from explain.core.study import DATASET, REFERENCE, Study
from explain.errors import ExplainError, InvalidRequest
from explain.explainer import Explainer
from explain.models.files.load import load_model
from explain.models.files.probe import saved_release
from explain.models.hints import ModelHints
from explain.progress import ShowProgress, progress_bar
from explain.tables.read import read_table
from explain.tables.reading import Reading
from explain.tables.table import Table
from service.cli import outputs
from service.cli.common import (
    EXIT_ABOVE_LIMIT,
    add_data_dir,
    add_trusted_modules,
    discard_output,
    model_name,
    rerun_with_runtime,
    runtimes_of,
    trust_modules,
)
from service.cli.flags import Flags

FILES_HELP = (
    "models' files or folders (see docs/models.md); "
    "then a CSV, Parquet, xlsx, ARFF or JSON file, or a folder of Parquet parts"
)
REFERENCE_HELP = "a second table like DATA, with whose rows the cases are compared"
VALUES_HELP = (
    "A list is a,b,c and an object is key=value; repeat the flag to add more. Any of them may be JSON instead. "
    "A switch is turned off by --no-NAME."
)


class MethodCommand:
    """`explain <name> MODEL... DATA [options]`. Its flags come from the fields of the method's class."""

    def __init__(self, name: str, method_class: type[Method[Result]]) -> None:
        self._name = name
        self._method_class = method_class
        self._role_flags = Flags(Roles, "roles of columns")
        self._method_flags = Flags(method_class, "the method's options")
        self._reading_flags = Flags(Reading, "reading DATA (by default, all is found from the file)")
        self._hint_flags = Flags(ModelHints, "what the model files lack (the same for each)", prefix="model_")
        self._all_flags = (self._role_flags, self._method_flags, self._reading_flags, self._hint_flags)

    def run(self, arguments: Sequence[str]) -> int:
        """Run it, and return the exit code.

        A model runs on the scikit-learn release that saved it. If all need the same other release, the command starts
        again under that one. If they need several, each runs in a worker process.
        """
        options = self._parse(arguments)
        method = self._method_flags.read(options)
        roles = self._role_flags.read(options)
        reading = self._reading_flags.read(options)
        hints = self._hint_flags.read(options)
        self._check(options)
        trust_modules(options)
        *model_paths, data_path = options.files

        releases = _saved_releases(model_paths)
        other_releases = releases - {version("scikit-learn")}
        if other_releases and len(releases) == 1:
            [release] = releases
            runtime = runtimes_of(options).path_for(release)
            if runtime:
                return rerun_with_runtime(runtime, self._name, *arguments)

        with progress_bar(self._name) as progress:
            paths = {DATASET: data_path, REFERENCE: options.reference}
            tables = {name: _read(path, reading) for name, path in paths.items() if path}
            if other_releases:
                from service.cli.workers import run_on_workers

                result = run_on_workers(method, model_paths, hints, tables, roles, options, progress)
            else:
                with nullcontext() if options.json else outputs.sparing_memory(options.output):
                    result = _run_in_process(method, model_paths, hints, tables, roles, options.workers, progress)
        return _report(result, options, self._method_class.gated_field)

    def _parse(self, arguments: Sequence[str]) -> Namespace:
        for flags in self._all_flags:
            arguments = flags.attach_values(arguments)
        return self._parser().parse_intermixed_args(arguments)

    def _parser(self) -> ArgumentParser:
        parser = ArgumentParser(
            prog=f"explain {self._name}",
            usage=self._usage(),
            description=introduction(self._method_class.__doc__ or ""),
            epilog=VALUES_HELP,
            allow_abbrev=False,
        )
        parser.add_argument("files", nargs="+", type=Path, metavar="MODEL... DATA", help=FILES_HELP)
        parser.add_argument("--json", action="store_true", help="print the whole result as JSON")
        suffixes = ", ".join(outputs.suffixes(self._method_class.result_type()))
        parser.add_argument(
            "-o", "--output", type=Path, action="append", default=[], metavar="FILE", help=f"write {suffixes}"
        )
        parser.set_defaults(reference=None, fail_above=None)
        if self._method_class.uses_reference:
            parser.add_argument("--reference", type=Path, metavar="FILE", help=REFERENCE_HELP)
        gated_field = self._method_class.gated_field
        if gated_field is not None:
            gate_help = f"after the output, exit with {EXIT_ABOVE_LIMIT} if {gated_field} is above X"
            parser.add_argument("--fail-above", type=float, metavar="X", help=gate_help)
        parser.add_argument("--workers", type=int, metavar="N", help="cores to use (default: all)")
        add_data_dir(parser)
        add_trusted_modules(parser)
        for flags in self._all_flags:
            flags.add_to(parser)
        return parser

    def _usage(self) -> str:
        models = "MODEL..." if self._method_class.needs_model else "[MODEL...]"
        required = " --target COLUMN" if self._method_class.needs_target else ""
        return f"%(prog)s {models} DATA{required} [options]"

    def _check(self, options: Namespace) -> None:
        """Refuse whatever can be seen to be wrong before the work starts."""
        lacks_model = self._method_class.needs_model and len(options.files) < 2
        if lacks_model or options.files[-1].suffix == ".skops":
            raise InvalidRequest(f"Name a model and then the data, as in `explain {self._name} model.skops data.csv`.")
        if options.workers is not None and options.workers < 1:
            raise InvalidRequest("--workers must be at least 1.")
        if options.fail_above is not None and not math.isfinite(options.fail_above):
            raise InvalidRequest("--fail-above must be a finite number.")
        inputs = [*options.files, options.reference] if options.reference else options.files
        for path in inputs:
            if not (path.is_file() or path.is_dir()):
                cause = "is a pipe or a device. Name a file" if path.exists() else "does not exist"
                raise InvalidRequest(f"{str(path)!r} {cause}.")
        for path in options.output:
            outputs.check_destination(path, self._method_class.result_type(), inputs)


def _report(result: Result, options: Namespace, gated_field: str | None) -> int:
    """Write and print the result, and return the exit code."""
    try:
        outputs.write_result(result, options.output, as_json=options.json)
    except BrokenPipeError:  # A reader such as `head` has seen enough, which must not hide a failure.
        discard_output()
    limit = options.fail_above
    if gated_field is None or limit is None:
        return 0
    value = getattr(result, gated_field)
    if value <= limit:
        return 0
    print(f"explain: {gated_field} is {value:.6g}, which is above {limit:g}.", file=sys.stderr)
    return EXIT_ABOVE_LIMIT


def _read(path: Path, reading: Reading) -> Table:
    with _naming_in_errors(path):
        table, _ = read_table(path, reading)
    return table


def _run_in_process(
    method: Method[Result],
    model_paths: Sequence[Path],
    hints: ModelHints,
    tables: dict[str, Table],
    roles: Roles,
    n_workers: int | None,
    progress: ShowProgress | None,
) -> Result:
    names = Study.numbered([model_name(path) for path in model_paths])
    models = {}
    for name, path in zip(names, model_paths, strict=True):
        with _naming_in_errors(path):
            models[name] = load_model(path, hints)
    gc.freeze()  # what has been loaded stays to the end, so the collector need not scan it
    gc.enable()
    explainer = Explainer(models, tables[DATASET], reference=tables.get(REFERENCE), n_workers=n_workers, **roles.given)
    with _exiting_on_interrupt():
        return explainer.run(method, progress)


@contextmanager
def _exiting_on_interrupt() -> Iterator[None]:
    """Let Ctrl-C end the process at once. KeyboardInterrupt would wait for busy threads, and nothing needs cleanup."""
    previous = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _saved_releases(model_paths: Sequence[Path]) -> set[str]:
    """The scikit-learn releases that saved the models. A booster's native file names none."""
    releases = set()
    for path in model_paths:
        with _naming_in_errors(path):
            release = saved_release(path)
        if release is not None:
            releases.add(release)
    return releases


@contextmanager
def _naming_in_errors(path: Path) -> Iterator[None]:
    """Put the file's path before the message of any error that is raised inside."""
    try:
        yield
    except ExplainError as error:
        error.args = (f"{path}: {error}",)
        raise
