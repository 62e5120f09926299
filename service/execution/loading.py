"""How a child loads models and tables, and builds the workspace for a part. It keeps each of these in its cache.

    a table       for each file
    a model       for each file and hints
    a binder      for each model and table, and for each snapshot of a model behind a URL
    a workspace   for each binder, further tables and roles

Binding is the slow step, and no role is in a binder's key. So a new target or filter needs only a new workspace.
"""

import hashlib
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from explain.core.binder import Binder
from explain.core.parts import Work
from explain.core.reproduction import KnownCases
from explain.core.roles import Roles
from explain.core.study import DATASET, REFERENCE
from explain.core.workspace import Workspace
from explain.models.adapters.remote.access import UrlAccess, granting
from explain.models.hints import ModelHints
from explain.models.info import ModelInfo
from explain.tables.checked_file import DamagedTable
from explain.tables.table import Table
from service.execution.cache import WorkerCache, release_free_memory
from service.execution.inputs import ModelFile
from service.execution.integrity import DamagedFile, is_hash, require_intact
from service.execution.tasks import Answer, CacheKeys, Task

if TYPE_CHECKING:
    from explain.models.model import Model


@dataclass(frozen=True)
class PartContext:
    """What a part's workspace is built from. It is sent with every part, so it holds little but text."""

    table_files: Mapping[str, str]
    roles_json: str
    model_file: str | None = None
    hints_json: str = ""
    sklearn_release: str | None = None
    access: UrlAccess | None = None
    snapshot_json: str = ""
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    """Each run has contexts of its own."""

    @classmethod
    def of(cls, table_files: Mapping[str, str], roles: Roles, model: ModelFile | None) -> Self:
        if model is None:
            return cls(table_files, roles.model_dump_json())
        hints_json = model.hints.model_dump_json()
        return cls(
            table_files,
            roles.model_dump_json(),
            model.name,
            hints_json,
            model.sklearn_release,
            model.access,
            model.snapshot_json,
        )

    def task(self, work: Work[Answer]) -> Task[Answer]:
        """The task that does a part's work in this context."""
        return Task(partial(self._run, work), self.sklearn_release, self._files, self._cache_keys)

    def snapshot_task(self) -> Task[tuple[ModelInfo, str]]:
        """The task that takes a snapshot of a model behind a URL. It answers with the model's description, and that."""
        return self.task(_take_snapshot)

    @property
    def _files(self) -> tuple[str, ...]:
        tables = tuple(self.table_files.values())
        return tables if self.model_file is None else (*tables, self.model_file)

    @property
    def _cache_keys(self) -> CacheKeys:
        if self.model_file is None:
            return (self._workspace_key,)
        return (self._workspace_key, self._binder_key(DATASET), _model_key(self.model_file, self.hints_json))

    @cached_property
    def _snapshot_key(self) -> str:
        return self.snapshot_json and hashlib.sha256(self.snapshot_json.encode()).hexdigest()

    def _binder_key(self, table: str) -> str:
        return f"binder {self.model_file} {self.hints_json} {self._snapshot_key} {self.table_files[table]}"

    @property
    def _workspace_key(self) -> str:
        return (
            f"workspace {self.model_file} {self.hints_json} {self._snapshot_key} {self.table_files} {self.roles_json}"
        )

    def _run(self, work: Work[Answer], cache: WorkerCache) -> Answer:
        # Everything is looked up even if the workspace is cached, which marks all of it as recently used.
        saved = {file: _table(file, cache) for file in self.table_files.values()}
        tables = {name: saved[file] for name, file in self.table_files.items()}
        try:
            with granting(self.access):
                return work(self._workspace(tables, cache))
        finally:
            # Asked here, since a method may catch the error of a read, and go on without that column.
            for file, table in saved.items():
                if table.is_damaged:
                    cache.evict_file(file)
                    raise DamagedFile.of(file)

    def _workspace(self, tables: dict[str, Table], cache: WorkerCache) -> Workspace:
        binders = {name: self._binder(name, table, cache) for name, table in tables.items()}

        def new_workspace() -> Workspace:
            roles = Roles.model_validate_json(self.roles_json)
            return Workspace(tables, roles, binders[DATASET], binders.get(REFERENCE))

        workspace = cache.get(self._workspace_key, self._files, new_workspace)
        # Earlier runs' copies may be of no use to this one. Freeing them at every part would cost too much.
        if cache.meets_first(self.id) and cache.is_short_of_memory:
            workspace.release_copies()
            release_free_memory()
        return workspace

    def _binder(self, name: str, table: Table, cache: WorkerCache) -> Binder | None:
        if self.model_file is None:
            return None
        model = _model(cache.folder / self.model_file, self.model_file, self.hints_json, cache)
        files = (self.model_file, self.table_files[name])
        return cache.get(self._binder_key(name), files, partial(self._new_binder, model, table))

    def _new_binder(self, model: "Model", table: Table) -> Binder:
        from explain.models.adapters.remote.adapter import Snapshot
        from explain.models.snapshots import as_of

        if self.snapshot_json:
            model = as_of(model, Snapshot.model_validate_json(self.snapshot_json))
        return Binder(model, table)


def _take_snapshot(workspace: Workspace) -> tuple[ModelInfo, str]:
    from explain.models.snapshots import as_of, take_snapshot

    snapshot = take_snapshot(workspace.model, workspace.dataset, workspace.roles.reserved)
    return as_of(workspace.model, snapshot).info, snapshot.model_dump_json()


def inspection_task(model: ModelFile, path: Path, cases: KnownCases | None = None) -> Task[ModelInfo]:
    """The task that loads a model, checks it against any known cases, and describes it.

    It reads `path`, since the file need not be in the input folder yet. The model stays cached for its first part.
    """
    hints_json = model.hints.model_dump_json()
    call = partial(_inspect, path, model.name, hints_json, cases, model.access)
    return Task(call, model.sklearn_release, cache_keys=(_model_key(model.name, hints_json),))


def _inspect(
    path: Path, file: str, hints_json: str, cases: KnownCases | None, access: UrlAccess | None, cache: WorkerCache
) -> ModelInfo:
    model = _model(path, file, hints_json, cache)
    if cases:
        with granting(access):
            cases.verify(model)
    return model.info


def _table(file: str, cache: WorkerCache) -> Table:
    def open_table() -> Table:
        try:
            table = Table.open(cache.folder / file)
        except (DamagedTable, OSError):
            raise DamagedFile.of(file) from None
        if is_hash(file) and table.info.hash != file:
            raise DamagedFile.of(file)
        return table

    return cache.get(f"table {file}", (file,), open_table)


def _model(path: Path, file: str, hints_json: str, cache: WorkerCache) -> "Model":
    def load() -> "Model":
        from explain.models.files.load import load_model  # here, since the server's process imports this module too

        if is_hash(file):
            require_intact(path, file)
        return load_model(path, ModelHints.model_validate_json(hints_json))

    return cache.get(_model_key(file, hints_json), (file,), load)


def _model_key(file: str, hints_json: str) -> str:
    return f"model {file} {hints_json}"
