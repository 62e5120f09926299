"""From a received file to a stored model or dataset. A child process does the loading and the parsing."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from explain.core.reproduction import KnownCases
from explain.models.adapters.remote.description import description_in
from explain.models.files.probe import saved_release
from explain.models.hints import ModelHints
from explain.resources import Dataset, StoredModel
from explain.tables.info import TableInfo
from explain.tables.reading import Reading
from service.execution.control import TimeLimit
from service.execution.inputs import ModelFile
from service.execution.loading import inspection_task
from service.execution.runtimes import Runtimes
from service.execution.tasks import Answer, Task, Workers, run_task
from service.settings import Settings, available_cores
from service.storage.catalog import Catalog, Idempotency
from service.storage.ids import new_id
from service.uploads.in_child import convert_records, convert_table

# The hints of release 0.1.0, whose fingerprints list them even where they are null.
FIRST_HINTS = {"features", "classes", "levels", "missing"}


@dataclass(frozen=True)
class ReceivedFile:
    """An uploaded file, in a staging folder of its own."""

    path: Path
    sha256: str
    name: str
    idempotency_key: str | None = None
    id: str | None = None
    """The id to store it under, in place of a random one."""
    tags: dict[str, str] = field(default_factory=dict)

    def idempotency(self, options_json: str) -> Idempotency | None:
        """What identifies a repeat of this request, if it came with a key."""
        if self.idempotency_key is None:
            return None
        tags_json = json.dumps(self.tags, sort_keys=True) if self.tags else ""  # as in fingerprints from before tags
        fingerprint = hashlib.sha256(f"{self.sha256}\n{self.name}\n{options_json}{tags_json}".encode()).hexdigest()
        return Idempotency(self.idempotency_key, fingerprint)


class Uploads:
    """Each `add_` method returns what it stored, or what an earlier request with the same key did.

    The tasks read staged files, so `workers` must be on this machine.
    """

    def __init__(self, settings: Settings, catalog: Catalog, runtimes: Runtimes, workers: Workers) -> None:
        self._time_limit = TimeLimit(settings.upload_timeout, "EXPLAIN_UPLOAD_TIMEOUT")
        self._table_limits = settings.table_limits
        self._access_to = settings.access_to
        self._catalog = catalog
        self._runtimes = runtimes
        self._workers = workers

    def add_model(self, file: ReceivedFile, hints: ModelHints, cases: KnownCases | None = None) -> StoredModel:
        cases_json = cases.model_dump_json() if cases else ""
        idempotency = file.idempotency(_hints_json(hints) + cases_json)
        earlier = self._catalog.find_repeated(StoredModel, idempotency)
        if earlier:
            return earlier
        remote = description_in(file.path)
        access = self._access_to(remote.url if remote else None)
        release = saved_release(file.path)
        self._runtimes.path_for(release)  # any download happens here, where it holds up no worker
        info = self.run(inspection_task(ModelFile(file.sha256, hints, release, access), file.path, cases))
        model = StoredModel(
            id=file.id or new_id("model"),
            name=file.name,
            tags=file.tags,
            created_at=datetime.now(UTC),
            sha256=file.sha256,
            size_bytes=file.path.stat().st_size,
            saved_with=release,
            hints=hints,
            **dict(info),
        )
        return self._catalog.add(model, file.path, idempotency)

    def add_table(self, file: ReceivedFile, overrides: Reading) -> Dataset:
        idempotency = file.idempotency(overrides.model_dump_json())
        earlier = self._catalog.find_repeated(Dataset, idempotency)
        if earlier:
            return earlier
        converted = file.path.with_name("table")
        call = partial(convert_table, file.path, converted, overrides, self._table_limits, available_cores())
        info, reading = self.run(Task(call))
        return self._catalog.add(_new_dataset(file, info, reading), converted, idempotency)

    def add_records(self, body: ReceivedFile) -> Dataset:
        """Store a table that came as JSON. The body gives its name and tags."""
        idempotency = body.idempotency("")
        earlier = self._catalog.find_repeated(Dataset, idempotency)
        if earlier:
            return earlier
        converted = body.path.with_name("table")
        info, name, tags = self.run(Task(partial(convert_records, body.path, converted, self._table_limits)))
        return self._catalog.add(_new_dataset(replace(body, name=name, tags=tags), info, None), converted, idempotency)

    def run(self, task: Task[Answer]) -> Answer:
        """A task's answer, within the time limit for uploads."""
        return run_task(self._workers, task, self._time_limit)


def _hints_json(hints: ModelHints) -> str:
    """For a fingerprint. A later hint counts only if it is given, so that a retry outlasts an upgrade."""
    given = {name for name, value in hints if value is not None}
    return hints.model_dump_json(include=FIRST_HINTS | given)


def _new_dataset(file: ReceivedFile, info: TableInfo, reading: Reading | None) -> Dataset:
    return Dataset(
        id=file.id or new_id("data"),
        name=file.name,
        tags=file.tags,
        created_at=datetime.now(UTC),
        reading=reading,
        **dict(info),
    )
