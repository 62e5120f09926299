"""What can be done with a job: submit it, wait for it, cancel it."""

import asyncio
import logging
import time
from collections.abc import Callable

from explain.resources import JobRequest, Status
from service.execution.tasks import Workers
from service.jobs.dispatcher import PROGRESS_SECONDS, Dispatcher
from service.jobs.prepared import PreparedJob
from service.jobs.waiters import JobEnd, Waiters
from service.periodic import PeriodicCalls
from service.problems import Problem
from service.schemas import parse_json
from service.settings import Settings
from service.storage.catalog import Catalog
from service.storage.ids import new_id
from service.storage.queue import JobRecord, Queue
from service.storage.results import Results

log = logging.getLogger(__name__)

# Notifications can be missed, so the database is also read this often.
POLL_SECONDS = 2.0


class JobManager:
    """`record_end` is told the method, status and age in seconds of each job that ends here."""

    def __init__(
        self,
        settings: Settings,
        queue: Queue,
        catalog: Catalog,
        results: Results,
        workers: Workers,
        record_end: Callable[[str, Status, float], None],
    ) -> None:
        self._settings = settings
        self._queue = queue
        self._catalog = catalog
        self._record_end = record_end
        self._dispatcher = Dispatcher(settings, queue, catalog, results, workers, self._on_end)
        self._waiters = Waiters()

    @property
    def draining(self) -> bool:
        return self._dispatcher.draining

    def start(self, periodic: PeriodicCalls, has_replicas: bool) -> None:
        """Begin to run the queue's jobs."""
        self._dispatcher.start()
        periodic.repeat(self._dispatcher.renew_leases, PROGRESS_SECONDS)
        periodic.repeat(self._dispatcher.poll_queue, POLL_SECONDS)
        if has_replicas:
            periodic.repeat(self._follow_replicas, POLL_SECONDS)

    def drain(self) -> None:
        """Start no more jobs, and give the running ones time to end."""
        self._dispatcher.drain(self._settings.drain_timeout)

    def end_waits(self) -> None:
        """Let every request that waits for a job answer, now and from now on."""
        self._waiters.close()

    async def submit(self, body: bytes, idempotency_key: str | None, seconds: float) -> JobRecord:
        """Queue the request in a JSON body. Returns the job as soon as it has ended, or after `seconds`."""
        id = new_id("job")
        with self._waiters.watch(id) as end:  # so a quick job's result need not be read back from the database
            job = await asyncio.to_thread(self._accept, id, body, idempotency_key)
            if job.ended or not seconds:
                return job
            deadline = time.monotonic() + seconds
            is_new = job.id == id
            ended = await _wait_briefly(end, seconds) if is_new else None
            if ended:
                return ended
        return await self.wait(job.id, deadline - time.monotonic())

    async def wait(self, id: str, seconds: float) -> JobRecord:
        """The job, as soon as it has ended, or after `seconds`."""
        deadline = time.monotonic() + seconds
        while True:
            with self._waiters.watch(id) as end:
                job = await asyncio.to_thread(self._queue.get, id)
                seconds_left = deadline - time.monotonic()
                if job.ended or self._waiters.closed or seconds_left <= 0:
                    return job
                ended = await _wait_briefly(end, seconds_left)
                if ended:
                    return ended

    def cancel(self, id: str) -> JobRecord:
        job, was_unfinished = self._queue.cancel(id)
        if was_unfinished:
            self._dispatcher.stop(id)
            self._on_end(job)
        return job

    def _accept(self, id: str, body: bytes, idempotency_key: str | None) -> JobRecord:
        request = parse_json(JobRequest, body)
        earlier = self._queue.find_repeated(request, idempotency_key) if idempotency_key else None
        if earlier:
            return earlier
        prepared = PreparedJob(request, self._catalog.inputs(request), self._settings)
        prepared.check()
        job = self._queue.add(id, prepared.request_to_store(), idempotency_key, prepared.size)
        self._dispatcher.notify_queued(job.size)
        return job

    def _follow_replicas(self) -> None:
        for event, id in self._queue.events_from_replicas():
            if event == "queued":
                self._dispatcher.notify_queued()
            else:
                self._dispatcher.stop(id)
                self._waiters.wake(id)

    def _on_end(self, job: JobRecord) -> None:
        self._waiters.wake(job.id, job)
        seconds = time.time() - job.created_at
        self._record_end(job.method, job.status, seconds)
        details = {"job_id": job.id, "method": job.method, "status": job.status, "attempt": job.attempt}
        if job.error:
            details["error"] = Problem.model_validate_json(job.error).type
        details["seconds"] = round(seconds, 4)
        log.info("Job ended", extra=details)


async def _wait_briefly(end: JobEnd, seconds: float) -> JobRecord | None:
    """The ended job, or None when it is time to read the database again."""
    await asyncio.wait([end], timeout=min(seconds, POLL_SECONDS))
    return end.result() if end.done() else None
