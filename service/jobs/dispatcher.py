"""Claims jobs from the queue, runs them, and stores how they ended."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from explain.resources import JobRequest, Progress
from service.errors import DatabaseUnavailable, InternalError, StorageFull, StoreUnavailable, as_explain_error
from service.execution.control import RunControl, Stopped, TimeLimit
from service.execution.result_files import StoredResult
from service.execution.run_to_json import RunFiles
from service.execution.tasks import Workers
from service.jobs.prepared import PreparedJob
from service.problems import Problem
from service.settings import Settings
from service.storage.catalog import Catalog
from service.storage.queue import JobRecord, Queue
from service.storage.results import Results, file_prefix

log = logging.getLogger(__name__)

# How often to call `renew_leases`, and so how often progress is stored.
PROGRESS_SECONDS = 0.25
# How often a lease is renewed while progress stands still.
RENEW_SECONDS = 2.0


@dataclass(eq=False)
class _Attempt:
    """One run of a job on this server."""

    job: JobRecord
    control: RunControl
    files: RunFiles
    renewed_at: float = field(default_factory=time.monotonic)
    stored_progress: Progress | None = None

    @property
    def progress(self) -> Progress:
        return Progress(completed=self.control.completed, total=self.control.total)


class Dispatcher:
    """Each of its threads runs one job at a time. There are more threads than workers, so jobs share the workers."""

    def __init__(
        self,
        settings: Settings,
        queue: Queue,
        catalog: Catalog,
        results: Results,
        workers: Workers,
        on_end: Callable[[JobRecord], None],
    ) -> None:
        self._n_threads = settings.max_running_jobs
        self._time_limit = TimeLimit(settings.job_timeout, "EXPLAIN_JOB_TIMEOUT")
        self._queue = queue
        self._catalog = catalog
        self._results = results
        self._workers = workers
        self._on_end = on_end
        self._lock = threading.Lock()
        self._job_queued = threading.Condition(self._lock)
        self._attempt_ended = threading.Condition(self._lock)
        self._n_to_claim = 0  # an estimate, since another replica may claim them first
        self._attempts: set[_Attempt] = set()
        self.draining = False

    def start(self) -> None:
        for _ in range(self._n_threads):
            threading.Thread(target=self._run_jobs, daemon=True).start()

    def notify_queued(self) -> None:
        """Wake a thread for one more job."""
        with self._lock:
            self._n_to_claim += 1
            self._job_queued.notify()

    def poll_queue(self) -> None:
        """Wake threads for the jobs that came with no notice: those that were queued again, or whose server died."""
        self._queue.recover()
        n_queued = self._queue.count("queued")
        with self._lock:
            self._n_to_claim = max(self._n_to_claim, n_queued)
            self._job_queued.notify(n_queued)

    def stop(self, id: str) -> None:
        """Stop a job's work, if it runs here."""
        for attempt in self._current_attempts():
            if attempt.job.id == id:
                attempt.control.stop()

    def renew_leases(self) -> None:
        """Store progress and extend leases, where that is due. Stop the work on any job whose lease has been lost."""
        for attempt in self._current_attempts():
            progress = attempt.progress
            interval = RENEW_SECONDS if progress == attempt.stored_progress else PROGRESS_SECONDS / 2
            if time.monotonic() - attempt.renewed_at <= interval:
                continue
            attempt.renewed_at = time.monotonic()
            attempt.stored_progress = progress
            if not self._queue.renew(attempt.job, progress):
                attempt.control.stop()

    def drain(self, seconds: float) -> None:
        """Claim no more jobs. Those that do not end within `seconds` go back to the queue."""
        with self._lock:
            self.draining = True
            self._job_queued.notify_all()
            self._attempt_ended.wait_for(lambda: not self._attempts, seconds)
        for attempt in self._current_attempts():
            attempt.control.stop()
            self._queue.requeue(attempt.job)

    def _current_attempts(self) -> list[_Attempt]:
        with self._lock:
            return list(self._attempts)

    def _run_jobs(self) -> None:
        while self._wait_for_job():
            if self._workers.unavailable_reason:
                continue
            try:
                job = self._queue.claim()
                if job:
                    self._run_job(job)
            except Exception:  # the job's lease will expire, and it will be run again
                log.exception("A job's state could not be written")

    def _wait_for_job(self) -> bool:
        """Block until there may be a job to claim. False once the dispatcher is draining."""
        with self._lock:
            self._job_queued.wait_for(lambda: self._n_to_claim > 0 or self.draining)
            self._n_to_claim -= 1
            return not self.draining

    def _run_job(self, job: JobRecord) -> None:
        attempt = _Attempt(job, RunControl(self._time_limit), RunFiles(file_prefix(job.id, job.attempt)))
        with self._lock:
            self._attempts.add(attempt)
        try:
            if self.draining:
                raise Stopped
            outcome = self._compute(attempt)
            ended = self._store(attempt, outcome)
            if ended:
                self._on_end(ended)
        except Stopped:
            self._queue.requeue(job)  # which changes nothing if the job was canceled or another attempt has it
        finally:
            with self._lock:
                self._attempts.remove(attempt)
                self._attempt_ended.notify_all()
        if attempt.files.may_exist:
            self._results.tidy_job(job.id)

    def _compute(self, attempt: _Attempt) -> StoredResult | Problem:
        """The job's result, or why it failed. Raises `Stopped` if this attempt should leave no outcome."""
        try:
            request = JobRequest.model_validate_json(attempt.job.request)
            return PreparedJob(request, self._catalog).run(self._workers, attempt.control, attempt.files)
        except (Stopped, DatabaseUnavailable):
            raise
        except StoreUnavailable as error:
            log.warning("A job must wait for the store", extra={"job_id": attempt.job.id, "cause": str(error)})
            raise Stopped from None
        except Exception as error:
            if attempt.control.stopped:  # its inputs may have been deleted since
                raise Stopped from None
            cause = as_explain_error(error)
            if isinstance(cause, InternalError):
                log.error("A job met an unexpected error", extra={"job_id": attempt.job.id, "trace": cause.trace})
            return Problem.of(cause)

    def _store(self, attempt: _Attempt, outcome: StoredResult | Problem) -> JobRecord | None:
        try:
            return self._queue.finish(attempt.job, attempt.progress, outcome)
        except StorageFull as error:  # there may still be room for the error
            return self._queue.finish(attempt.job, attempt.progress, Problem.of(error))
