"""The workers of one machine. Each is a thread with a supervisor.

A free worker goes to the run that has had the least of the workers' time. Of that run's tasks and the free workers, the
pair with the most in the worker's cache is chosen.

A task cannot be interrupted, though, and a slow model's takes minutes. So there is a spare worker, which takes no task
of a run that is known to be large. It serves the other runs while every regular worker is busy.
"""

import logging
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from queue import Empty, SimpleQueue
from typing import Self
from weakref import WeakKeyDictionary

from service.execution.batch import Batch
from service.execution.control import RunControl, Standing, Stopped
from service.execution.inputs import InputFolder
from service.execution.runtimes import Runtimes
from service.execution.supervisor import Supervisor
from service.execution.tasks import Answer, CacheKeys, Task

log = logging.getLogger(__name__)

# How often an idle worker looks after its children.
MAINTENANCE_SECONDS = 1.0
LONG_TASK_SECONDS = 0.75
# How often a waiting run looks whether it has been stopped, or may have the spare worker.
POLL_SECONDS = LONG_TASK_SECONDS / 3
# After a task, the spare worker waits this long for the same run's next stage before it turns to a less urgent run.
KEEP_SPARE_SECONDS = 0.05


@dataclass(eq=False)
class _Worker:
    supervisor: Supervisor
    inbox: SimpleQueue[tuple[Batch, int] | None] = field(default_factory=SimpleQueue)
    """A batch and the position of the task to run. None only wakes the thread."""
    current_run: RunControl | None = None
    task_started_at: float = 0.0

    @property
    def may_be_busy_for_long(self) -> bool:
        if self.current_run is None:
            return False
        return self.current_run.standing.size != "small" or time.monotonic() - self.task_started_at > LONG_TASK_SECONDS


class Pool:
    """`size` workers and a spare one, each limited to `memory` bytes. They run within a `with` block.

    With `warm_spare`, the spare's child starts soon after the others. Otherwise its first task waits seconds for that.
    """

    unavailable_reason = None  # tasks are always accepted, and wait for the children to start

    def __init__(
        self, size: int, inputs: InputFolder, runtimes: Runtimes, memory: int, *, warm_spare: bool = False
    ) -> None:
        self.size = size
        self._warm_spare = warm_spare
        self._spare_kept_for: Standing | None = None
        self._workers = [_Worker(Supervisor(inputs, runtimes, memory)) for _ in range(size + 1)]
        self._regular = self._workers[:size]
        self._spare = self._workers[size]
        self._threads = [threading.Thread(target=self._work, args=[worker], daemon=True) for worker in self._workers]
        self._lock = threading.Lock()
        self._free: list[_Worker] = []
        self._batches: list[Batch] = []
        self._seconds_served: WeakKeyDictionary[RunControl, float] = WeakKeyDictionary()
        # A new run counts as served this long already. From 0, a stream of new runs would starve an old one.
        self._starting_seconds = 0.0
        self._closed = False

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
            for batch in self._batches:
                batch.fail(Stopped())
        for worker in self._workers:
            worker.inbox.put(None)
        for thread in self._threads:
            thread.join()

    @property
    def ready(self) -> bool:
        """Whether every regular worker has started. It stays true while a child is replaced, unless that fails."""
        return all(worker.supervisor.healthy for worker in self._regular)

    @property
    def n_cores(self) -> int:
        return self.size

    @property
    def n_busy(self) -> int:
        return len(self._workers) - len(self._free)

    def run(self, tasks: Sequence[Task[Answer]], control: RunControl) -> list[Answer]:
        if not tasks:
            return []
        batch = Batch(tasks, control)
        with self._lock:
            if self._closed:
                raise Stopped
            self._seconds_served.setdefault(control, self._starting_seconds)
            self._batches.append(batch)
            self._assign_tasks()
        while not batch.done.wait(POLL_SECONDS):
            with self._lock:
                if control.stopped:  # perhaps none of its tasks is running, and so none would notice
                    batch.fail(Stopped())
                self._assign_tasks()
        with self._lock:
            self._batches.remove(batch)
        if batch.error:
            raise batch.error
        return batch.answers

    # Scheduling. Whoever calls these holds the lock.

    def _assign_tasks(self) -> None:
        """Hand out waiting tasks until they or the free workers run out."""
        while True:
            waiting = [batch for batch in self._batches if batch.waiting]
            if not waiting:
                return
            free = [worker for worker in self._free if worker is not self._spare]
            if not free:
                self._assign_to_spare(waiting)
                return
            batch = min(waiting, key=lambda batch: self._seconds_served[batch.control])
            self._starting_seconds = max(self._starting_seconds, self._seconds_served[batch.control])
            self._assign_one(batch, free)

    def _assign_to_spare(self, waiting: list[Batch]) -> None:
        if self._spare not in self._free or not all(worker.may_be_busy_for_long for worker in self._regular):
            return
        running = {worker.current_run for worker in self._regular}
        eligible = [
            batch for batch in waiting if batch.control not in running and batch.control.standing.size != "large"
        ]
        if not eligible:
            return
        batch = max(eligible, key=lambda batch: batch.control.standing.urgency)
        standing = batch.control.standing
        if self._spare_kept_for is None or standing.urgency >= self._spare_kept_for.urgency:
            self._spare_kept_for = standing
            self._assign_one(batch, [self._spare])

    def _assign_one(self, batch: Batch, workers: list[_Worker]) -> None:
        def affinity(pair: tuple[_Worker, CacheKeys]) -> int:
            worker, group = pair
            return worker.supervisor.affinity(batch.peek(group))

        worker, group = max(product(workers, batch.waiting), key=affinity)
        self._free.remove(worker)
        worker.current_run = batch.control
        worker.task_started_at = time.monotonic()
        worker.inbox.put((batch, batch.take(group)))

    # The rest runs on a worker's own thread.

    def _work(self, worker: _Worker) -> None:
        self._maintain(worker)
        self._mark_free(worker)
        while not self._closed:
            is_kept = worker is self._spare and self._spare_kept_for is not None
            try:
                assignment = worker.inbox.get(timeout=KEEP_SPARE_SECONDS if is_kept else MAINTENANCE_SECONDS)
            except Empty:
                if self._reserve(worker):
                    if worker is self._spare:
                        self._spare_kept_for = None
                    self._maintain(worker)
                    self._mark_free(worker)
                continue
            if assignment:
                self._run_task(worker, *assignment)
        worker.supervisor.close()

    def _run_task(self, worker: _Worker, batch: Batch, position: int) -> None:
        answer = None
        failure = None
        try:
            batch.check()
            answer = worker.supervisor.run(batch.tasks[position], batch.check, batch.control.timing)
        except Exception as error:
            failure = error
        with self._lock:
            self._seconds_served[batch.control] += time.monotonic() - worker.task_started_at
            worker.current_run = None
            if failure is None:
                batch.set_answer(position, answer)
            else:
                batch.fail(failure)
        if not worker.supervisor.has_default_child:
            self._maintain(worker)
        self._mark_free(worker)

    def _maintain(self, worker: _Worker) -> None:
        """Remove the children that are dead or idle, and give the worker its default child."""
        worker.supervisor.remove_dead_and_idle_children()
        if worker is self._spare and not (self._warm_spare and self.ready):
            return
        try:
            worker.supervisor.start_default_child(self._check_open)
        except Stopped:
            pass
        except OSError:
            log.exception("A worker could not be started")

    def _check_open(self) -> None:
        if self._closed:
            raise Stopped

    def _mark_free(self, worker: _Worker) -> None:
        with self._lock:
            self._free.append(worker)
            self._assign_tasks()

    def _reserve(self, worker: _Worker) -> bool:
        """Keep tasks away from a free worker. False if it has just been given one."""
        with self._lock:
            if worker not in self._free:
                return False
            self._free.remove(worker)
            return True
