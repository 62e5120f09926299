"""From a job's request and its stored uploads to what `execute_to_json` takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Self

from explain.core.forecast import JobSize
from explain.core.references import Labels
from explain.core.reproduction import KnownRows
from explain.core.study import Study
from explain.errors import InvalidRequest
from explain.models.files.trust import require_trusted
from explain.resources import Dataset, JobRequest, StoredModel
from service.execution.control import RunControl
from service.execution.inputs import InputFiles, ModelFile
from service.execution.integrity import DamagedFile
from service.execution.result_files import StoredResult
from service.execution.run import PartRunner
from service.execution.run_to_json import RunFiles, execute_to_json
from service.execution.snapshots import with_snapshots
from service.execution.spool import ResultLost
from service.execution.tasks import Task, Workers
from service.execution.whole_run import whole_run_task
from service.settings import Settings
from service.storage.catalog import KIND_NAMES, Inputs, file_of
from service.storage.record_fields import without_unread_fields


class PreparedJob:
    """A request whose uploads have been looked up."""

    def __init__(self, request: JobRequest, inputs: Inputs, settings: Settings) -> None:
        models, tables = inputs
        self._request = request
        uploads: list[StoredModel | Dataset] = [*models, *tables.values()]
        self._uploads = {file_of(upload): upload for upload in uploads}
        self._study = Study(
            models=[model.info for model in models],
            names=[model.name for model in models],
            tables={name: table.info for name, table in tables.items()},
            roles=request.roles,
        )
        self._method = request.analysis.matched(Labels(self._study.dataset.names))
        self._files = InputFiles(
            models=[
                ModelFile(file_of(model), model.hints, model.saved_with, settings.access_to(model.url))
                for model in models
            ],
            tables={name: file_of(table) for name, table in tables.items()},
        )

    def check(self) -> None:
        """Refuse what the stored metadata shows to be wrong."""
        for model in self._study.models:
            require_trusted(model.own_modules)
        self._method.check_before_rows(self._study)
        models = dict(zip(self._request.model_ids, self._study.models, strict=True))
        for id, known_rows in self._request.expected.items():
            if id not in models:
                raise InvalidRequest(f"`expected` names {id!r}, which is not among `model_ids`.", "expected")
            known_rows.check(models[id], self._study.dataset)

    def request_to_store(self) -> JobRequest:
        return without_unread_fields(self._request, self._study)

    @property
    def size(self) -> JobSize:
        return self._method.job_size(self._study)

    def for_one_row(self) -> Self:
        """The same request for one of the dataset's rows, in place of its records."""
        other = copy(self)
        other._method = self._method.model_copy(update={"records": None, "n_rows": 1})
        return other

    def run(self, workers: Workers, control: RunControl, run_files: RunFiles) -> StoredResult:
        """The result, as JSON."""
        with self._naming_damaged_upload():
            study, files = with_snapshots(self._study, self._files, workers, control)
            runner = PartRunner(study, files, workers, control)
            return execute_to_json(self._method, study, runner, run_files, self._known_rows)

    def whole_task(self, key: str) -> Task[bytes] | None:
        """The only task of `run_whole`. None if a model is behind a URL, and so needs a snapshot first."""
        if any(info.url for info in self._study.models):
            return None
        return whole_run_task(self._method, self._study, self._files, self._known_rows, key)

    def run_whole(self, workers: Workers, control: RunControl, key: str) -> bytes:
        """The same from a single task, which writes no file. `key` is as for `whole_run_task`."""
        with self._naming_damaged_upload():
            study, files = with_snapshots(self._study, self._files, workers, control)
            [result] = workers.run([whole_run_task(self._method, study, files, self._known_rows, key)], control)
            return result

    @property
    def _known_rows(self) -> dict[int, KnownRows]:
        expected = self._request.expected
        return {position: expected[id] for position, id in enumerate(self._request.model_ids) if id in expected}

    @contextmanager
    def _naming_damaged_upload(self) -> Iterator[None]:
        try:
            yield
        except DamagedFile as error:
            upload = self._uploads.get(error.file)
            if upload is None:
                raise ResultLost from None
            what = f"The stored file of the {KIND_NAMES[type(upload)]} {upload.id} ({upload.name!r})"
            raise DamagedFile.of(error.file, error.advice, what) from None
