"""From a job's request to its result."""

import pickle
from collections.abc import Sequence
from functools import partial
from typing import Any

from pydantic_core import to_json

from explain.analysis.parts import Part, drive
from explain.analysis.study import Study
from service.jobs.calls import Setting, run_part
from service.jobs.work import Task, Ticket, Workers
from service.resources import Dataset, JobRequest, StoredModel


class Execution:
    def __init__(self, request: JobRequest, models: Sequence[StoredModel], dataset: Dataset) -> None:
        self._method, self._models, self._dataset = request.analysis, models, dataset
        infos, names = [model.info for model in models], [model.name for model in models]
        self._study = Study(models=infos, names=names, table=dataset.info, roles=request.roles)

    def check(self) -> None:
        """Refuse what stored metadata shows to be wrong."""
        self._method.check(self._study)

    def run(self, workers: Workers, ticket: Ticket) -> bytes:
        """The result as JSON. The stages run on this thread, and their parts on the workers."""
        study = pickle.dumps(self._study)
        models: dict[int | None, StoredModel | None] = {None: None, **dict(enumerate(self._models))}
        settings = {position: self._setting(model, study) for position, model in models.items()}

        def task(part: Part) -> Task:
            model, setting = models[part.model], settings[part.model]
            release = None if model is None else model.saved_with
            return Task(partial(run_part, part.work, setting), release, setting.files, setting.keys)

        def run_stage(parts: Sequence[Part]) -> list[Any]:
            ticket.total += len(parts)
            return workers.run([task(part) for part in parts], ticket)

        return to_json(drive(self._method.stages(self._study), run_stage))

    def _setting(self, model: StoredModel | None, study: bytes) -> Setting:
        key = self._dataset.file + self._study.roles.model_dump_json()
        if model is None:
            return Setting(key, study, self._dataset.file)
        return Setting(model.hash + key, study, self._dataset.file, model.file, model.hints.model_dump_json())
