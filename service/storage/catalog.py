"""Stored models and datasets.

An upload's row goes through the states `arriving`, `stored` and `deleted`, and users see it only while it is `stored`.
The row is written before the file and removed after it. So whenever a process dies, every file has a row, and every
visible row has its file. Uploads with the same content share one file.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeVar, cast

import sqlalchemy as sa

from explain.errors import InvalidRequest
from explain.resources import TABLE_ID_FIELDS, Dataset, JobInputs, Page, StoredModel, Upload
from service.errors import Conflict, KeyReused, NotFound
from service.storage.database import Database
from service.storage.files import Files
from service.storage.schema import job_inputs, jobs, upload_tags, uploads

U = TypeVar("U", StoredModel, Dataset)

# The value of the column `kind`, and the word in messages.
KIND_NAMES: dict[type[Upload], str] = {StoredModel: "model", Dataset: "dataset"}
# An upload that has been arriving for this long belongs to a server that died.
ABANDONED_AFTER_SECONDS = 24 * 3600

_columns = [uploads.c.serial, uploads.c.id, uploads.c.kind, uploads.c.fingerprint, uploads.c.document]
_select_stored = sa.select(*_columns).where(uploads.c.state == "stored")
_select_by_ids = _select_stored.where(uploads.c.id.in_(sa.bindparam("ids", expanding=True)))


@dataclass(frozen=True)
class Idempotency:
    """An Idempotency-Key, and a hash of the request that came with it."""

    key: str
    fingerprint: str


# A request's models, and its tables by their names in the study.
Inputs = tuple[list[StoredModel], dict[str, Dataset]]


class Catalog:
    """`owner` names this server in the rows that it writes."""

    def __init__(self, database: Database, files: Files, owner: str) -> None:
        self._database = database
        self._files = files
        self._owner = owner

    def add(self, upload: U, staged: Path, idempotency: Idempotency | None = None) -> U:
        """Store an upload and its staged file. If one with the same key or id got there first, return that instead."""
        kind = type(upload)
        self._database.require_space()
        this_row = uploads.c.serial == self._insert_arriving(upload, idempotency)
        try:
            self._files.put(staged, file_of(upload))
            with self._database.exclusive() as connection:
                earlier = _find_repeated(connection, kind, idempotency) or _find(connection, kind, upload.id)
                if earlier is None:
                    connection.execute(uploads.update().where(this_row).values(state="stored"))
            return earlier or upload
        finally:
            self._purge(this_row & (uploads.c.state == "arriving"))

    def find_repeated(self, kind: type[U], idempotency: Idempotency | None) -> U | None:
        """What an earlier request with the same key stored."""
        with self._database.read() as connection:
            return _find_repeated(connection, kind, idempotency)

    def find(self, kind: type[U], id: str) -> U | None:
        with self._database.read() as connection:
            return _find(connection, kind, id)

    def get(self, kind: type[U], id: str) -> U:
        upload = self.find(kind, id)
        if upload is None:
            raise NotFound(_not_found_message(kind, id))
        return upload

    def inputs(self, inputs: JobInputs) -> Inputs:
        with self._database.read() as connection:
            return require_inputs(connection, inputs)

    def page(
        self, kind: type[U], limit: int, cursor: str | None, name: str | None, tags: Sequence[str] = ()
    ) -> Page[U]:
        """Each of `tags` is `key=value`, or a key alone for any value."""
        query = _select_stored.where(uploads.c.kind == KIND_NAMES[kind])
        if name is not None:
            query = query.where(uploads.c.name == name)
        query = query.where(*map(_has_tag, tags))
        rows, next_cursor = self._database.page(query, uploads.c.serial, limit, cursor)
        return Page(items=[kind.model_validate_json(row.document) for row in rows], next_cursor=next_cursor)

    def delete(self, kind: type[U], id: str) -> None:
        this_row = (uploads.c.id == id) & (uploads.c.kind == KIND_NAMES[kind]) & (uploads.c.state == "stored")
        jobs_using_it = sa.select(jobs.c.id).join(job_inputs).where(job_inputs.c.upload_id == id)
        with self._database.exclusive() as connection:
            if not connection.execute(uploads.update().where(this_row).values(state="deleted")).rowcount:
                raise NotFound(_not_found_message(kind, id))
            job_id = connection.scalar(jobs_using_it.where(jobs.c.finished_at.is_(None)).limit(1))
            if job_id:
                raise Conflict(f"The unfinished job {job_id} needs this {KIND_NAMES[kind]}. Wait for it, or cancel it.")
        self._purge(uploads.c.state == "deleted")

    def clean_up(self, restarted: bool = False) -> None:
        """Remove what was being deleted, or was still arriving, when a server died.

        If this server has just `restarted`, that includes everything that was arriving at it.
        """
        is_abandoned = uploads.c.created_at < time.time() - ABANDONED_AFTER_SECONDS
        if restarted:
            is_abandoned |= uploads.c.owner == self._owner
        self._purge((uploads.c.state == "deleted") | ((uploads.c.state == "arriving") & is_abandoned))

    def _insert_arriving(self, upload: U, idempotency: Idempotency | None) -> int:
        """Write an upload's row and its tags, and return its serial number."""
        row = {
            "id": upload.id,
            "kind": KIND_NAMES[type(upload)],
            "state": "arriving",
            "owner": self._owner,
            "name": upload.name,
            "file": file_of(upload),
            "created_at": time.time(),
            "idempotency_key": idempotency.key if idempotency else None,
            "fingerprint": idempotency.fingerprint if idempotency else None,
            "document": upload.model_dump_json(),
        }
        with self._database.exclusive() as connection:
            serial = int(connection.execute(uploads.insert().returning(uploads.c.serial), row).scalar_one())
            tags = [{"upload_serial": serial, "key": key, "value": value} for key, value in upload.tags.items()]
            if tags:
                connection.execute(upload_tags.insert(), tags)
        return serial

    def _purge(self, condition: sa.ColumnElement[bool]) -> None:
        """Remove these rows, and those of their files that no other row has."""
        with self._database.read() as connection:
            if connection.scalar(sa.select(uploads.c.serial).where(condition).limit(1)) is None:
                return  # as is usual, and then no replica need wait for the lock
        with self._database.exclusive() as connection:
            files = connection.scalars(uploads.delete().where(condition).returning(uploads.c.file)).all()
            still_used = connection.scalars(sa.select(uploads.c.file).where(uploads.c.file.in_(files)))
            for file in set(files) - set(still_used):
                self._files.remove(file)


def file_of(upload: StoredModel | Dataset) -> str:
    """The name of an upload's file."""
    return upload.sha256 if isinstance(upload, StoredModel) else upload.hash


def require_inputs(connection: sa.Connection, inputs: JobInputs) -> tuple[list[StoredModel], dict[str, Dataset]]:
    """A job's models in order, and its tables by name. An id that is not stored is refused."""
    rows = connection.execute(_select_by_ids, {"ids": list(inputs.upload_ids)})
    documents = {(row.kind, row.id): row.document for row in rows}

    def require(kind: type[U], id: str, field: str) -> U:
        document = documents.get((KIND_NAMES[kind], id))
        if document is None:
            raise InvalidRequest(_not_found_message(kind, id), field)
        return _parse(kind, document)

    models = [require(StoredModel, id, f"model_ids.{position}") for position, id in enumerate(inputs.model_ids)]
    tables = {name: require(Dataset, id, TABLE_ID_FIELDS[name]) for name, id in inputs.table_ids.items()}
    return models, tables


def _has_tag(tag: str) -> sa.ColumnElement[bool]:
    key, equals, value = tag.partition("=")
    tagged = sa.select(upload_tags.c.upload_serial).where(upload_tags.c.key == key)
    if equals:
        tagged = tagged.where(upload_tags.c.value == value)
    return uploads.c.serial.in_(tagged)


def _find(connection: sa.Connection, kind: type[U], id: str) -> U | None:
    row = connection.execute(_select_stored.where(uploads.c.kind == KIND_NAMES[kind], uploads.c.id == id)).first()
    return None if row is None else _parse(kind, row.document)


def _find_repeated(connection: sa.Connection, kind: type[U], idempotency: Idempotency | None) -> U | None:
    if idempotency is None:
        return None
    query = _select_stored.where(uploads.c.kind == KIND_NAMES[kind], uploads.c.idempotency_key == idempotency.key)
    row = connection.execute(query).first()
    if row is None:
        return None
    if row.fingerprint != idempotency.fingerprint:
        raise KeyReused
    return _parse(kind, row.document)


def _not_found_message(kind: type[Upload], id: str) -> str:
    return f"There is no {KIND_NAMES[kind]} {id!r}. GET /v1/{KIND_NAMES[kind]}s lists those that there are."


def _parse(kind: type[U], document: str) -> U:
    return cast(U, _parse_cached(KIND_NAMES[kind], document))


@lru_cache(maxsize=64)  # each job reads its inputs three times, and a wide table's document is long
def _parse_cached(kind_name: str, document: str) -> Upload:
    kind = StoredModel if kind_name == "model" else Dataset
    return kind.model_validate_json(document)
