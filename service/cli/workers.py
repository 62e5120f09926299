"""Running a method on models from several scikit-learn releases. Each release needs a child process of its own."""

from argparse import Namespace
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from tempfile import TemporaryDirectory

from explain.core.meter import TOTAL
from explain.core.method import Method
from explain.core.references import Labels
from explain.core.result import Result
from explain.core.roles import Roles
from explain.core.study import Study
from explain.models.adapters.remote.description import description_in
from explain.models.files.probe import saved_release
from explain.models.hints import ModelHints
from explain.progress import ShowProgress
from explain.tables.table import Table
from service.cli.common import model_name, runtimes_of, settings_of
from service.execution.control import RunControl
from service.execution.inputs import InputFiles, InputFolder, ModelFile
from service.execution.loading import inspection_task
from service.execution.pool import Pool
from service.execution.run import execute
from service.execution.snapshots import with_snapshots
from service.settings import Settings

PROGRESS_SECONDS = 0.1


def run_on_workers(
    method: Method[Result],
    model_paths: Sequence[Path],
    hints: ModelHints,
    tables: dict[str, Table],
    roles: Roles,
    options: Namespace,
    progress: ShowProgress | None,
) -> Result:
    """The method's result. There is no time limit, since whoever runs a command can interrupt it."""
    settings = settings_of(options)
    models = [_model_file(path, hints, settings) for path in model_paths]
    # The pool closes first. After an interrupt, that is what ends the thread's work.
    with (
        TemporaryDirectory() as folder,
        ThreadPoolExecutor(1) as thread,
        Pool(settings.workers, InputFolder(Path(folder)), runtimes_of(options), settings.worker_memory) as pool,
    ):
        for name, table in tables.items():
            table.save(Path(folder, name))
        inputs = InputFiles(models, tables={name: name for name in tables})
        study = Study(
            models=pool.run([inspection_task(model, Path(model.name)) for model in models], RunControl()),
            names=[model_name(path) for path in model_paths],
            tables={name: table.info for name, table in tables.items()},
            roles=roles,
        )
        study, inputs = with_snapshots(study, inputs, pool, RunControl())
        method = method.matched(Labels(study.dataset.names))
        method.check_before_rows(study)

        control = RunControl()
        running = thread.submit(execute, method, study, inputs, pool, control)
        while not wait([running], timeout=PROGRESS_SECONDS).done:
            if progress:
                completed, seconds_left = control.meter.read()
                progress(completed, TOTAL, seconds_left)
        return running.result()


def _model_file(path: Path, hints: ModelHints, settings: Settings) -> ModelFile:
    remote = None if path.is_dir() else description_in(path)
    return ModelFile(
        str(path.resolve()), hints, saved_release(path), settings.access_to(remote.url if remote else None)
    )
