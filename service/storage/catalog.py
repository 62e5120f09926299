"""Stored models and datasets.

Uploads with the same content share a file. A row is written before its file and removed after it, so whenever a
process dies, no file is without a row, and no row that users can see is without its file.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

import sqlalchemy as sa

from explain.errors import InvalidRequest
from service.errors import Conflict, KeyReused, NotFound
from service.resources import Dataset, Inputs, Page, StoredModel
from service.storage.database import Database
from service.storage.files import Files
from service.storage.schema import job_inputs, jobs, uploads

Upload = TypeVar("Upload", StoredModel, Dataset)

KINDS: dict[type[Any], str] = {StoredModel: "model", Dataset: "dataset"}
ABANDONED_AFTER = 24 * 3600

_stored = sa.select(uploads.c.serial, uploads.c.id, uploads.c.kind, uploads.c.fingerprint, uploads.c.document).where(
    uploads.c.state == "stored"
)
_by_ids = _stored.where(uploads.c.id.in_(sa.bindparam("ids", expanding=True)))


@dataclass(frozen=True)
class Retry:
    """An Idempotency-Key, and a digest of the request that came with it."""

    key: str
    fingerprint: str


def check_repeat(same: bool) -> None:
    if not same:
        raise KeyReused("This Idempotency-Key came with a different request before. Use a new key for a new request.")


def find_inputs(connection: sa.Connection, inputs: Inputs) -> tuple[list[StoredModel], Dataset]:
    rows = connection.execute(_by_ids, {"ids": [*inputs.model_ids, inputs.dataset_id]})
    documents = {(row.kind, row.id): row.document for row in rows}

    def find(kind: type[Upload], id: str, field: str) -> Upload:
        if (KINDS[kind], id) not in documents:
            raise InvalidRequest(_absent(kind, id), field)
        return _parse(kind, documents[KINDS[kind], id])

    models = [find(StoredModel, id, f"model_ids.{position}") for position, id in enumerate(inputs.model_ids)]
    return models, find(Dataset, inputs.dataset_id, "dataset_id")


class Catalog:
    def __init__(self, database: Database, files: Files, owner: str) -> None:
        self._database, self._files, self._owner = database, files, owner

    def add(self, upload: Upload, staged: Path, retry: Retry | None = None) -> Upload:
        """Store an upload, unless its twin with the same key or id got there first: then return that."""
        self._database.require_room()
        serial = self._announce(upload, retry)
        try:
            self._files.put(staged, upload.file)
            with self._database.exclusive() as connection:
                twin = _repeated(connection, type(upload), retry) or _find(connection, type(upload), upload.id)
                if twin is None:
                    connection.execute(uploads.update().where(uploads.c.serial == serial).values(state="stored"))
            return twin or upload
        finally:
            self._purge((uploads.c.serial == serial) & (uploads.c.state == "arriving"))

    def repeated(self, kind: type[Upload], retry: Retry | None) -> Upload | None:
        """What an earlier request with the same key stored."""
        with self._database.read() as connection:
            return _repeated(connection, kind, retry)

    def find(self, kind: type[Upload], id: str) -> Upload | None:
        with self._database.read() as connection:
            return _find(connection, kind, id)

    def get(self, kind: type[Upload], id: str) -> Upload:
        if (upload := self.find(kind, id)) is None:
            raise NotFound(_absent(kind, id))
        return upload

    def inputs(self, inputs: Inputs) -> tuple[list[StoredModel], Dataset]:
        with self._database.read() as connection:
            return find_inputs(connection, inputs)

    def page(self, kind: type[Upload], limit: int, cursor: str | None, name: str | None) -> Page[Upload]:
        query = _stored.where(uploads.c.kind == KINDS[kind], sa.true() if name is None else uploads.c.name == name)
        rows, next_cursor = self._database.page(query, uploads.c.serial, limit, cursor)
        return Page(items=[kind.model_validate_json(row.document) for row in rows], next_cursor=next_cursor)

    def delete(self, kind: type[Upload], id: str) -> None:
        this = (uploads.c.id == id) & (uploads.c.kind == KINDS[kind]) & (uploads.c.state == "stored")
        users = sa.select(jobs.c.id).join(job_inputs).where(job_inputs.c.upload_id == id, jobs.c.finished_at.is_(None))
        with self._database.exclusive() as connection:
            if not connection.execute(uploads.update().where(this).values(state="deleted")).rowcount:
                raise NotFound(_absent(kind, id))
            if job_id := connection.scalar(users.limit(1)):
                raise Conflict(f"The unfinished job {job_id} needs this {KINDS[kind]}. Wait for it, or cancel it.")
        self._purge(uploads.c.state == "deleted")

    def tidy(self, restarted: bool = False) -> None:
        """Remove what was being deleted, or was still arriving, when a server died."""
        abandoned = uploads.c.created_at < time.time() - ABANDONED_AFTER
        ours = uploads.c.owner == self._owner if restarted else sa.false()
        self._purge((uploads.c.state == "deleted") | ((uploads.c.state == "arriving") & (abandoned | ours)))

    def _announce(self, upload: Upload, retry: Retry | None) -> int:
        row = {
            "id": upload.id,
            "kind": KINDS[type(upload)],
            "state": "arriving",
            "owner": self._owner,
            "name": upload.name,
            "file": upload.file,
            "created_at": time.time(),
            "idempotency_key": retry and retry.key,
            "fingerprint": retry and retry.fingerprint,
            "document": upload.model_dump_json(),
        }
        with self._database.exclusive() as connection:
            return int(connection.execute(uploads.insert().returning(uploads.c.serial), row).scalar_one())

    def _purge(self, which: sa.ColumnElement[bool]) -> None:
        with self._database.exclusive() as connection:
            names = connection.scalars(uploads.delete().where(which).returning(uploads.c.file)).all()
            for name in _unused(connection, names):
                self._files.remove(name)


def _unused(connection: sa.Connection, names: Sequence[str]) -> Collection[str]:
    return set(names).difference(connection.scalars(sa.select(uploads.c.file).where(uploads.c.file.in_(names))))


def _find(connection: sa.Connection, kind: type[Upload], id: str) -> Upload | None:
    row = connection.execute(_stored.where(uploads.c.kind == KINDS[kind], uploads.c.id == id)).first()
    return None if row is None else _parse(kind, row.document)


def _repeated(connection: sa.Connection, kind: type[Upload], retry: Retry | None) -> Upload | None:
    if retry is None:
        return None
    query = _stored.where(uploads.c.kind == KINDS[kind], uploads.c.idempotency_key == retry.key)
    if (row := connection.execute(query).first()) is None:
        return None
    check_repeat(row.fingerprint == retry.fingerprint)
    return _parse(kind, row.document)


def _absent(kind: type[Upload], id: str) -> str:
    return f"There is no {KINDS[kind]} {id!r}. GET /v1/{KINDS[kind]}s lists those that there are."


def _parse(kind: type[Upload], document: str) -> Upload:
    return cast(Upload, _parsed(KINDS[kind], document))


@lru_cache(maxsize=64)
def _parsed(kind: str, document: str) -> StoredModel | Dataset:
    return (StoredModel if kind == "model" else Dataset).model_validate_json(document)
