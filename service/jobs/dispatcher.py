"""Claims jobs from the queue, runs them, and stores how they ended."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from explain.core.forecast import JobSize
from explain.core.meter import TOTAL
from explain.resources import JobRequest, Progress
from service.errors import DatabaseUnavailable, InternalError, StorageFull, StoreUnavailable, as_explain_error
from service.execution.control import RunControl, Standing, Stopped, TimeLimit
from service.execution.result_files import StoredResult
from service.execution.run_to_json import RunFiles
from service.execution.tasks import Workers
from service.jobs.prepared import PreparedJob
from service.jobs.slots import Slots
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
# How many jobs of each size may run out of turn. One of unknown size at a time, so that each is soon timed.
N_PASSING: dict[JobSize, int] = {"small": 3, "unknown": 1}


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
        completed, seconds_left = self.control.meter.read()
        return Progress(completed=completed, total=TOTAL, seconds_left=seconds_left)

    def has_news(self, progress: Progress) -> bool:
        """Whether this differs from the stored progress by more than a new figure for the time left."""
        stored = self.stored_progress
        if stored is None:
            return True
        is_first_estimate = stored.seconds_left is None and progress.seconds_left is not None
        return is_first_estimate or progress.completed != stored.completed


class Dispatcher:
    """Runs up to `max_running_jobs` jobs in their turn, oldest first. They are more than the workers, and share them.

    While that many run, a few more pass the queue, newest first. One that proves large goes back to its place.
    """

    def __init__(
        self,
        settings: Settings,
        queue: Queue,
        catalog: Catalog,
        results: Results,
        workers: Workers,
        on_end: Callable[[JobRecord], None],
    ) -> None:
        self._time_limit = TimeLimit(settings.job_timeout, "EXPLAIN_JOB_TIMEOUT")
        self._settings = settings
        self._queue = queue
        self._catalog = catalog
        self._results = results
        self._workers = workers
        self._on_end = on_end
        self._lock = threading.Lock()
        self._attempt_ended = threading.Condition(self._lock)
        self._in_turn = Slots(settings.max_running_jobs, partial(self._claim, None), self._run_job)
        self._passing = {
            size: Slots(count, partial(self._claim, size), partial(self._run_job, is_passing=True))
            for size, count in N_PASSING.items()
        }
        self._attempts: set[_Attempt] = set()
        self.draining = False

    def start(self) -> None:
        for slots in (self._in_turn, *self._passing.values()):
            slots.start()

    def notify_queued(self, size: JobSize | None = None) -> None:
        """Wake a thread for one more job. Its size is None if another replica queued it."""
        self._in_turn.notify()
        if self._in_turn.are_short:
            for passing_size, slots in self._passing.items():
                if size in (None, passing_size):
                    slots.notify()

    def poll_queue(self) -> None:
        """Wake threads for the jobs that came with no notice: those that were queued again, or whose server died."""
        self._queue.recover()
        n_queued = self._queue.count("queued")
        self._in_turn.notify_of_all(n_queued)
        if self._in_turn.are_short:
            for slots in self._passing.values():
                slots.notify_of_all(n_queued)

    def stop(self, id: str) -> None:
        """Stop a job's work, if it runs here."""
        for attempt in self._current_attempts():
            if attempt.job.id == id:
                attempt.control.stop()

    def renew_leases(self) -> None:
        """Store progress and extend leases, where that is due. Stop the work on any job whose lease has been lost."""
        for attempt in self._current_attempts():
            progress = attempt.progress
            interval = PROGRESS_SECONDS / 2 if attempt.has_news(progress) else RENEW_SECONDS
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
            for slots in (self._in_turn, *self._passing.values()):
                slots.close()
            self._attempt_ended.wait_for(lambda: not self._attempts, seconds)
        for attempt in self._current_attempts():
            attempt.control.stop()
            self._queue.requeue(attempt.job)

    def _current_attempts(self) -> list[_Attempt]:
        with self._lock:
            return list(self._attempts)

    def _claim(self, size: JobSize | None) -> JobRecord | None:
        if self._workers.unavailable_reason:
            return None
        return self._queue.claim() if size is None else self._queue.claim_newest(size)

    def _run_job(self, job: JobRecord, *, is_passing: bool = False) -> None:
        control = RunControl(self._time_limit, standing=Standing(job.size, job.created_at), only_while_small=is_passing)
        attempt = _Attempt(job, control, RunFiles(file_prefix(job.id, job.attempt)))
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
            # Neither changes anything if the job was canceled, or another attempt has it.
            if is_passing and control.standing.size == "large":
                self._queue.requeue_as_large(job)
                self._in_turn.notify()
            else:
                self._queue.requeue(job)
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
            return PreparedJob(request, self._catalog.inputs(request), self._settings).run(
                self._workers, attempt.control, attempt.files
            )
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
        progress = attempt.progress if isinstance(outcome, Problem) else Progress(completed=TOTAL, total=TOTAL)
        try:
            return self._queue.finish(attempt.job, progress, outcome)
        except StorageFull as error:  # there may still be room for the error
            return self._queue.finish(attempt.job, attempt.progress, Problem.of(error))
