"""Every job's state. Each transition is one conditional update, so of two rivals exactly one succeeds.

queued -> running -> succeeded | failed        queued | running -> canceled        running -> queued
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import sqlalchemy as sa

from service.errors import Conflict, Interrupted, NotFound, QueueFull
from service.problems import Problem
from service.resources import JobRequest, Progress, Status
from service.storage.catalog import check_repeat, find_inputs
from service.storage.database import Database
from service.storage.schema import job_inputs, jobs, results

LEASE_SECONDS = 20
MOST_INTERRUPTIONS = 5


@dataclass(frozen=True)
class JobRecord:
    """A job as stored. `request`, `error` and `result` are JSON."""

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
    result: bytes | None = None

    @property
    def ended(self) -> bool:
        return self.finished_at is not None


def _at_least(column: sa.Column[int], parameter: str) -> sa.ColumnElement[int]:
    value = sa.bindparam(parameter, type_=sa.Integer)
    return sa.case((column > value, column), else_=value)


# Statements on a job's usual path are built once: building one takes longer than running it.
_record = [jobs.c[field.name] for field in fields(JobRecord) if field.name != "result"]
_get: sa.Select[*tuple[Any, ...]] = (
    sa.select(*_record, results.c.json).outerjoin(results).where(jobs.c.id == sa.bindparam("job"))
)
_count = sa.select(sa.func.count()).where(jobs.c.status == sa.bindparam("status"))
_insert = jobs.insert().values(status="queued", completed=0, total=0, attempt=0, interruptions=0).returning(*_record)
_insert_inputs, _insert_result = job_inputs.insert(), results.insert()
_queued = jobs.alias()
_oldest = sa.select(_queued.c.serial).where(_queued.c.status == "queued").order_by(_queued.c.serial).limit(1)
_claim = (
    jobs.update()
    .where(jobs.c.serial == _oldest.with_for_update(skip_locked=True).scalar_subquery())
    .values(status="running", attempt=jobs.c.attempt + 1)
    .returning(*_record)
)
_while_held = jobs.update().where(
    jobs.c.id == sa.bindparam("job"), jobs.c.status == "running", jobs.c.attempt == sa.bindparam("held")
)
_advance = _while_held.values(completed=_at_least(jobs.c.completed, "done"), total=_at_least(jobs.c.total, "known"))
_finish = _advance.returning(*_record)


class Queue:
    def __init__(self, database: Database, owner: str, capacity: int) -> None:
        self._database, self._owner, self._capacity = database, owner, capacity

    def add(self, id: str, request: JobRequest, key: str | None = None) -> JobRecord:
        row = {
            "id": id,
            "method": request.analysis.method,
            "request": request.model_dump_json(),
            "idempotency_key": key,
            "created_at": time.time(),
        }
        inputs = [{"job_id": id, "upload_id": used} for used in {*request.model_ids, request.dataset_id}]
        self._database.require_room()
        with self._database.exclusive() as connection:
            if twin := _repeated(connection, request, key):
                return twin
            find_inputs(connection, request)  # one may have been deleted since the request was checked
            if connection.execute(_count, {"status": "queued"}).scalar_one() >= self._capacity:
                raise QueueFull(f"The queue is full, with {self._capacity:,} waiting. Try again shortly.")
            job = JobRecord(*connection.execute(_insert, row).one())
            connection.execute(_insert_inputs, inputs)
            self._tell(connection, "queued", id)
        return job

    def repeated(self, request: JobRequest, key: str) -> JobRecord | None:
        """The job that an earlier request with the same key made."""
        with self._database.read() as connection:
            return _repeated(connection, request, key)

    def get(self, id: str) -> JobRecord:
        with self._database.read() as connection:
            return _read(connection, id)

    def count(self, status: Status) -> int:
        with self._database.read() as connection:
            return int(connection.execute(_count, {"status": status}).scalar_one())

    def page(
        self, limit: int, cursor: str | None, status: Status | None, method: str | None, using: Sequence[str]
    ) -> tuple[list[JobRecord], str | None]:
        wanted = {name: value for name, value in [("status", status), ("method", method)] if value is not None}
        query = sa.select(*_record).filter_by(**wanted)
        for id in using:
            query = query.where(jobs.c.id.in_(sa.select(job_inputs.c.job_id).where(job_inputs.c.upload_id == id)))
        rows, next_cursor = self._database.page(query, jobs.c.serial, limit, cursor)
        return [JobRecord(*row) for row in rows], next_cursor

    def claim(self) -> JobRecord | None:
        """Take the oldest queued job. Its new attempt number is the right to write to it."""
        now = time.time()
        lease = {"owner": self._owner, "started_at": now, "lease_ends": now + LEASE_SECONDS}
        with self._database.write() as connection:
            row = connection.execute(_claim, lease).first()
        return None if row is None else JobRecord(*row)

    def renew(self, job: JobRecord, progress: Progress) -> bool:
        """Record progress and extend the lease. False means that the job is no longer this attempt's."""
        with self._database.write() as connection:
            values = _held(job, progress) | {"lease_ends": time.time() + LEASE_SECONDS}
            return bool(connection.execute(_advance, values).rowcount)

    def finish(self, job: JobRecord, progress: Progress, outcome: bytes | Problem) -> JobRecord | None:
        """Store a result or a failure, unless the job is no longer this attempt's."""
        result = outcome if isinstance(outcome, bytes) else None
        values = _failure(outcome) if isinstance(outcome, Problem) else _ending("succeeded")
        if result is not None:
            self._database.require_room(len(result))
        with self._database.write() as connection:
            row = connection.execute(_finish, _held(job, progress) | values).first()
            if row is not None and result is not None:
                connection.execute(_insert_result, {"job_id": job.id, "json": result})
            if row is not None:
                self._tell(connection, "ended", job.id)
        return None if row is None else replace(JobRecord(*row), result=result)

    def release(self, job: JobRecord) -> None:
        """Hand a job back unharmed, as a server does when it is told to stop."""
        with self._database.write() as connection:
            values = {"job": job.id, "held": job.attempt, "status": "queued", "started_at": None}
            connection.execute(_while_held, values)

    def recover(self, restarted: bool = False) -> None:
        """Queue again the jobs whose server has gone, but give up on one that may be what kills the servers."""
        ours = jobs.c.owner == self._owner if restarted else sa.false()
        lost = jobs.update().where(jobs.c.status == "running", (jobs.c.lease_ends < time.time()) | ours)
        lost = lost.values(interruptions=jobs.c.interruptions + 1)
        cause = Interrupted(f"The server died {MOST_INTERRUPTIONS} times while it ran this job. Try a smaller one.")
        hopeless = jobs.c.interruptions + 1 >= MOST_INTERRUPTIONS
        with self._database.write() as connection:
            connection.execute(lost.where(hopeless).values(_failure(Problem.of(cause))))
            connection.execute(lost.where(~hopeless).values(status="queued", started_at=None))

    def cancel(self, id: str) -> tuple[JobRecord, bool]:
        """The job, and whether this call is what ended it."""
        unfinished = jobs.update().where(jobs.c.id == id, jobs.c.finished_at.is_(None))
        with self._database.write() as connection:
            changed = connection.execute(unfinished.values(_ending("canceled"))).rowcount
            if changed:
                self._tell(connection, "ended", id)
            return _read(connection, id), bool(changed)

    def delete(self, id: str) -> None:
        with self._database.write() as connection:
            if not connection.execute(jobs.delete().where(jobs.c.id == id, jobs.c.finished_at.is_not(None))).rowcount:
                raise Conflict(f"The job is {_read(connection, id).status}. Cancel it before deleting it.")

    def expire(self, age: float) -> None:
        """Delete the jobs that ended more than `age` seconds ago, a few at a time, so that others can write."""
        old = sa.select(jobs.c.serial).where(jobs.c.finished_at < time.time() - age).limit(100)
        deleted = True
        while deleted:
            with self._database.write() as connection:
                deleted = bool(connection.execute(jobs.delete().where(jobs.c.serial.in_(old))).rowcount)

    def news(self) -> Iterator[tuple[str, str]]:
        """What other replicas do, as it happens: "queued" or "ended", and the job's id. Some may be missed."""
        for message in self._database.listen():
            owner, event, id = message.split()
            if owner != self._owner:
                yield event, id

    def _tell(self, connection: sa.Connection, event: str, id: str) -> None:
        self._database.notify(connection, f"{self._owner} {event} {id}")


def _held(job: JobRecord, progress: Progress) -> dict[str, Any]:
    return {"job": job.id, "held": job.attempt, "done": progress.completed, "known": progress.total}


def _ending(status: Status) -> dict[str, Any]:
    return {"status": status, "finished_at": time.time()}


def _failure(problem: Problem) -> dict[str, Any]:
    return _ending("failed") | {"error": problem.model_dump_json()}


def _read(connection: sa.Connection, id: str) -> JobRecord:
    if (row := connection.execute(_get, {"job": id}).first()) is None:
        raise NotFound(f"There is no job {id!r}. GET /v1/jobs lists those that there are.")
    return JobRecord(*row)


def _repeated(connection: sa.Connection, request: JobRequest, key: str | None) -> JobRecord | None:
    if key is None or (id := connection.scalar(sa.select(jobs.c.id).where(jobs.c.idempotency_key == key))) is None:
        return None
    job = _read(connection, id)
    check_repeat(job.request == request.model_dump_json())
    return job
