"""Every job's state. Each transition is one conditional update, so of two that compete, exactly one succeeds.

    queued  -> running | canceled
    running -> succeeded | failed | canceled | queued

Claiming a job raises its attempt number and starts a lease. Only the current attempt can write to a running job, and a
job whose lease has expired is queued again.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import sqlalchemy as sa

from explain.core.forecast import JobSize
from explain.resources import JobRequest, Progress, Status
from service.errors import Conflict, Interrupted, KeyReused, NotFound, QueueFull
from service.execution.result_files import ResultFiles, StoredResult
from service.execution.spool import StoredFile
from service.problems import Problem
from service.storage.catalog import require_inputs
from service.storage.database import Database
from service.storage.repeats import is_same_request
from service.storage.schema import job_inputs, jobs, results

LEASE_SECONDS = 20
# A job fails once this many servers have died while they ran it, since it may be what kills them.
MAX_INTERRUPTIONS = 5
# Old jobs are deleted this many at a time, so that other writers get their turn.
EXPIRY_BATCH_SIZE = 100


@dataclass(frozen=True)
class JobRecord:
    """A job as stored. `request` and `error` are JSON, and so is a small `result`."""

    serial: int
    id: str
    method: str
    status: Status
    completed: int
    total: int
    attempt: int
    created_at: float
    started_at: float | None
    finished_at: float | None
    error: str | None
    request: str
    size: JobSize
    seconds_left: float | None
    result: StoredResult | None = None

    @property
    def ended(self) -> bool:
        return self.finished_at is not None

    @property
    def progress(self) -> Progress:
        seconds_left = self.seconds_left if self.status == "running" else None
        return Progress(completed=self.completed, total=self.total, seconds_left=seconds_left)


def _greater_of(column: sa.Column[int], parameter: str) -> sa.ColumnElement[int]:
    value = sa.bindparam(parameter, type_=sa.Integer)
    return sa.case((column > value, column), else_=value)


# The statements that every job needs are built once, since building one takes longer than running it.
_record_columns = [jobs.c[field.name] for field in fields(JobRecord) if field.name != "result"]
_file_columns = [results.c.json_file, results.c.outline_file]
_select_job: sa.Select[*tuple[Any, ...]] = (
    sa.select(*_record_columns, results.c.json, *_file_columns)
    .outerjoin(results)
    .where(jobs.c.id == sa.bindparam("job_id"))
)
_count = sa.select(sa.func.count()).where(jobs.c.status == sa.bindparam("status"))
_insert_job = (
    jobs.insert().values(status="queued", completed=0, total=0, attempt=0, interruptions=0).returning(*_record_columns)
)
_insert_inputs = job_inputs.insert()
_insert_result = results.insert()
_queued = jobs.alias()
_queued_serials = sa.select(_queued.c.serial).where(_queued.c.status == "queued").limit(1)
_oldest_queued = _queued_serials.order_by(_queued.c.serial)
_newest_of_size = _queued_serials.where(_queued.c.size == sa.bindparam("wanted_size")).order_by(_queued.c.serial.desc())
_claim_oldest, _claim_newest = (
    jobs.update()
    .where(jobs.c.serial == chosen.with_for_update(skip_locked=True).scalar_subquery())
    .values(status="running", attempt=jobs.c.attempt + 1, seconds_left=None)
    .returning(*_record_columns)
    for chosen in (_oldest_queued, _newest_of_size)
)
_update_if_current = jobs.update().where(
    jobs.c.id == sa.bindparam("job_id"), jobs.c.status == "running", jobs.c.attempt == sa.bindparam("own_attempt")
)
# Progress never falls, even when a later attempt starts again from nothing.
_update_progress = _update_if_current.values(
    completed=_greater_of(jobs.c.completed, "new_completed"), total=_greater_of(jobs.c.total, "new_total")
)
_finish = _update_progress.returning(*_record_columns)


class Queue:
    """`owner` names this server in the jobs that it claims. At most `capacity` jobs may wait."""

    def __init__(self, database: Database, owner: str, capacity: int) -> None:
        self._database = database
        self._owner = owner
        self._capacity = capacity

    def add(
        self, id: str, request: JobRequest, idempotency_key: str | None = None, size: JobSize = "unknown"
    ) -> JobRecord:
        """Queue a job. If one with the same key got there first, return that instead."""
        row = {
            "id": id,
            "method": request.analysis.method,
            "request": request.model_dump_json(),
            "idempotency_key": idempotency_key,
            "created_at": time.time(),
            "size": size,
        }
        input_rows = [{"job_id": id, "upload_id": upload_id} for upload_id in request.upload_ids]
        self._database.require_space()
        with self._database.exclusive() as connection:
            earlier = _find_repeated(connection, request, idempotency_key)
            if earlier:
                return earlier
            require_inputs(connection, request)  # one may have been deleted since the request was checked
            if connection.execute(_count, {"status": "queued"}).scalar_one() >= self._capacity:
                raise QueueFull(f"The queue is full, with {self._capacity:,} waiting. Try again shortly.")
            job = JobRecord(*connection.execute(_insert_job, row).one())
            connection.execute(_insert_inputs, input_rows)
            self._notify_replicas(connection, "queued", id)
        return job

    def find_repeated(self, request: JobRequest, idempotency_key: str) -> JobRecord | None:
        """The job that an earlier request with the same key made."""
        with self._database.read() as connection:
            return _find_repeated(connection, request, idempotency_key)

    def get(self, id: str) -> JobRecord:
        with self._database.read() as connection:
            return _get(connection, id)

    def count(self, status: Status) -> int:
        with self._database.read() as connection:
            return int(connection.execute(_count, {"status": status}).scalar_one())

    def page(
        self, limit: int, cursor: str | None, status: Status | None, method: str | None, upload_ids: Sequence[str]
    ) -> tuple[list[JobRecord], str | None]:
        """Jobs that use all of these uploads, without their results, and the cursor of the next page."""
        query = sa.select(*_record_columns)
        if status is not None:
            query = query.where(jobs.c.status == status)
        if method is not None:
            query = query.where(jobs.c.method == method)
        for id in upload_ids:
            query = query.where(jobs.c.id.in_(sa.select(job_inputs.c.job_id).where(job_inputs.c.upload_id == id)))
        rows, next_cursor = self._database.page(query, jobs.c.serial, limit, cursor)
        return [JobRecord(*row) for row in rows], next_cursor

    def claim(self) -> JobRecord | None:
        """Start a new attempt at the oldest queued job, if there is one."""
        return self._claim(_claim_oldest, {})

    def claim_newest(self, size: JobSize) -> JobRecord | None:
        """The same, for the newest job of this size."""
        return self._claim(_claim_newest, {"wanted_size": size})

    def _claim(self, statement: sa.Executable, parameters: dict[str, object]) -> JobRecord | None:
        now = time.time()
        lease = {"owner": self._owner, "started_at": now, "lease_ends": now + LEASE_SECONDS}
        with self._database.write() as connection:
            row = connection.execute(statement, parameters | lease).first()
        return None if row is None else JobRecord(*row)

    def renew(self, job: JobRecord, progress: Progress) -> bool:
        """Store progress and extend the lease. False means that this attempt is no longer the current one."""
        with self._database.write() as connection:
            values = _attempt_values(job) | _progress_values(progress) | {"lease_ends": time.time() + LEASE_SECONDS}
            return bool(connection.execute(_update_progress, values).rowcount)

    def finish(self, job: JobRecord, progress: Progress, outcome: StoredResult | Problem) -> JobRecord | None:
        """Store a result or a failure. None means that this attempt is no longer the current one."""
        values = _attempt_values(job) | _progress_values(progress)
        if isinstance(outcome, Problem):
            result = None
            values |= _failure_values(outcome)
        else:
            result = outcome
            values |= _end_values("succeeded")
            self._database.require_space(len(result) if isinstance(result, bytes) else 0)
        with self._database.write() as connection:
            row = connection.execute(_finish, values).first()
            if row is None:
                return None
            if result is not None:
                connection.execute(_insert_result, {"job_id": job.id} | _result_values(result))
            self._notify_replicas(connection, "ended", job.id)
        return replace(JobRecord(*row), result=result)

    def requeue(self, job: JobRecord) -> None:
        """Give up an attempt, as at an orderly shutdown. It does not count as an interruption."""
        with self._database.write() as connection:
            connection.execute(_update_if_current, _attempt_values(job) | {"status": "queued", "started_at": None})

    def requeue_as_large(self, job: JobRecord) -> None:
        """Give up an attempt that ran out of turn. The job keeps its place, and now waits for its turn."""
        values = _attempt_values(job) | {"status": "queued", "started_at": None, "size": "large"}
        with self._database.write() as connection:
            if connection.execute(_update_if_current, values).rowcount:
                self._notify_replicas(connection, "queued", job.id)

    def recover(self, restarted: bool = False) -> None:
        """Queue again the jobs whose server has died. If this server has just `restarted`, that includes its own."""
        is_orphaned = jobs.c.lease_ends < time.time()
        if restarted:
            is_orphaned |= jobs.c.owner == self._owner
        interruptions = jobs.c.interruptions + 1
        update = jobs.update().where(jobs.c.status == "running", is_orphaned).values(interruptions=interruptions)
        cause = Interrupted(f"The server died {MAX_INTERRUPTIONS} times while it ran this job. Try a smaller one.")
        failure = _failure_values(Problem.of(cause))
        with self._database.write() as connection:
            connection.execute(update.where(interruptions >= MAX_INTERRUPTIONS).values(failure))
            connection.execute(update.where(interruptions < MAX_INTERRUPTIONS).values(status="queued", started_at=None))

    def cancel(self, id: str) -> tuple[JobRecord, bool]:
        """The job, and whether this call is what ended it."""
        update = jobs.update().where(jobs.c.id == id, jobs.c.finished_at.is_(None))
        with self._database.write() as connection:
            was_unfinished = bool(connection.execute(update.values(_end_values("canceled"))).rowcount)
            if was_unfinished:
                self._notify_replicas(connection, "ended", id)
            return _get(connection, id), was_unfinished

    def delete(self, id: str) -> None:
        with self._database.write() as connection:
            if not connection.execute(jobs.delete().where(jobs.c.id == id, jobs.c.finished_at.is_not(None))).rowcount:
                job = _get(connection, id)  # raises if there is none
                raise Conflict(f"The job is {job.status}. Cancel it before deleting it.")

    def expire(self, age: float) -> None:
        """Delete the jobs that ended more than `age` seconds ago."""
        old = sa.select(jobs.c.serial).where(jobs.c.finished_at < time.time() - age).limit(EXPIRY_BATCH_SIZE)
        while True:
            with self._database.write() as connection:
                if not connection.execute(jobs.delete().where(jobs.c.serial.in_(old))).rowcount:
                    return

    def file_owners(self, ids: Sequence[str]) -> tuple[list[tuple[str, int]], set[str]]:
        """Among these jobs, the id and attempt of each that is running, and the files of the stored results."""
        has_files = (jobs.c.status == "running") | results.c.json_file.is_not(None)
        query = sa.select(jobs.c.id, jobs.c.attempt, *_file_columns).outerjoin(results).where(has_files)
        with self._database.read() as connection:  # in one query, so that a job that ends meanwhile is not missed
            rows = connection.execute(query.where(jobs.c.id.in_(ids))).all()
        running = [(row.id, row.attempt) for row in rows if row.json_file is None]
        return running, {name for row in rows for name in (row.json_file, row.outline_file) if name}

    def events_from_replicas(self) -> Iterator[tuple[str, str]]:
        """What other replicas do, as it happens: "queued" or "ended", and the job's id. Some may be missed."""
        for message in self._database.listen():
            owner, event, id = message.split()
            if owner != self._owner:
                yield event, id

    def _notify_replicas(self, connection: sa.Connection, event: Literal["queued", "ended"], id: str) -> None:
        self._database.notify(connection, f"{self._owner} {event} {id}")


def _attempt_values(job: JobRecord) -> dict[str, object]:
    return {"job_id": job.id, "own_attempt": job.attempt}


def _progress_values(progress: Progress) -> dict[str, object]:
    return {"new_completed": progress.completed, "new_total": progress.total, "seconds_left": progress.seconds_left}


def _end_values(status: Status) -> dict[str, object]:
    return {"status": status, "finished_at": time.time()}


def _failure_values(problem: Problem) -> dict[str, object]:
    return _end_values("failed") | {"error": problem.model_dump_json()}


def _result_values(result: StoredResult) -> dict[str, object]:
    if isinstance(result, bytes):
        return {"json": result}
    return {"json": b"", "json_file": result.json.name, "outline_file": result.outline.name}


def _get(connection: sa.Connection, id: str) -> JobRecord:
    row = connection.execute(_select_job, {"job_id": id}).first()
    if row is None:
        raise NotFound(f"There is no job {id!r}. GET /v1/jobs lists those that there are.")
    *fields, result, json_file, outline_file = row
    if json_file is not None:
        result = ResultFiles(StoredFile(json_file), StoredFile(outline_file))
    return replace(JobRecord(*fields), result=result)


def _find_repeated(connection: sa.Connection, request: JobRequest, idempotency_key: str | None) -> JobRecord | None:
    if idempotency_key is None:
        return None
    id = connection.scalar(sa.select(jobs.c.id).where(jobs.c.idempotency_key == idempotency_key))
    if id is None:
        return None
    job = _get(connection, id)
    if not is_same_request(job.request, request):
        raise KeyReused
    return job
