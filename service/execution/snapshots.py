"""The start of a run on models behind URLs: finding out how each answers now. All the run's parts are held to that."""

from dataclasses import replace

from explain.core.study import Study
from service.execution.control import RunControl
from service.execution.inputs import InputFiles
from service.execution.loading import PartContext
from service.execution.tasks import Workers


def with_snapshots(study: Study, inputs: InputFiles, workers: Workers, control: RunControl) -> tuple[Study, InputFiles]:
    """The study and its files, with a new snapshot of each model that has a URL."""
    positions = [position for position, info in enumerate(study.models) if info.url]
    if not positions:
        return study, inputs
    infos = list(study.models)
    files = list(inputs.models)
    tasks = [PartContext.of(inputs.tables, study.roles, files[position]).snapshot_task() for position in positions]
    for position, (info, snapshot_json) in zip(positions, workers.run(tasks, control), strict=True):
        infos[position] = info
        files[position] = replace(files[position], snapshot_json=snapshot_json)
    return study.model_copy(update={"models": infos}), replace(inputs, models=files)
