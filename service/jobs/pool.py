"""The workers of one machine: a thread for each supervisor.

Whenever a worker is free, it goes to the ticket that has had the least of the workers' time, so a small job waits for
at most one task of a large one. Among that ticket's tasks and the free workers, the warmest pair is matched.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any
from weakref import WeakKeyDictionary

from service.jobs.supervisor import Supervisor
from service.jobs.work import Stopped, Task, Ticket

log = logging.getLogger(__name__)

TEND_SECONDS = 1.0


class Batch:
    """The tasks of one call to `run`. Those that want the same things warm wait in the same line."""

    def __init__(self, tasks: Sequence[Task], ticket: Ticket) -> None:
        self.tasks, self.ticket = tasks, ticket
        self.answers: list[Any] = [None] * len(tasks)
        self.unanswered = len(tasks)
        self.error: Exception | None = None
        self.done = threading.Event()
        self.lines: dict[tuple[str, ...], deque[int]] = {}
        for position, task in enumerate(tasks):
            self.lines.setdefault(task.keys, deque()).append(position)

    def take(self, line: tuple[str, ...]) -> int:
        position = self.lines[line].popleft()
        if not self.lines[line]:
            del self.lines[line]
        return position

    def answer(self, position: int, value: Any) -> None:
        self.answers[position] = value
        self.ticket.completed += 1
        self.unanswered -= 1
        if not self.unanswered:
            self.done.set()

    def fail(self, error: Exception) -> None:
        self.error = self.error or error
        self.lines.clear()
        self.done.set()

    def check(self) -> None:
        if self.error:
            raise Stopped
        self.ticket.check()


@dataclass(eq=False)
class Worker:
    supervisor: Supervisor
    inbox: SimpleQueue[tuple[Batch, int] | None]


class Pool:
    def __init__(self, supervisors: Sequence[Supervisor]) -> None:
        self._workers = [Worker(supervisor, SimpleQueue()) for supervisor in supervisors]
        self._threads = [threading.Thread(target=self._work, args=[worker], daemon=True) for worker in self._workers]
        self._lock = threading.Lock()
        self._free: list[Worker] = []
        self._batches: list[Batch] = []
        self._served: WeakKeyDictionary[Ticket, float] = WeakKeyDictionary()
        self._level = 0.0  # where a new ticket starts, so that a stream of them cannot starve an old one
        self._closed = False

    def __enter__(self) -> "Pool":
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
        """Every child has started. Replacing one later does not count against this, unless that fails."""
        return all(worker.supervisor.working for worker in self._workers)

    @property
    def busy(self) -> int:
        return len(self._workers) - len(self._free)

    def run(self, tasks: Sequence[Task], ticket: Ticket) -> list[Any]:
        if not tasks:
            return []
        batch = Batch(tasks, ticket)
        with self._lock:
            if self._closed:
                raise Stopped
            self._served.setdefault(ticket, self._level)
            self._batches.append(batch)
            self._assign()
        while not batch.done.wait(TEND_SECONDS):
            if ticket.stopped:  # none of its tasks may be running to notice
                with self._lock:
                    batch.fail(Stopped())
        with self._lock:
            self._batches.remove(batch)
        if batch.error:
            raise batch.error
        return batch.answers

    def _assign(self) -> None:
        while self._free and (waiting := [batch for batch in self._batches if batch.lines]):
            batch = min(waiting, key=lambda batch: self._served[batch.ticket])
            self._level = max(self._level, self._served[batch.ticket])
            worker, line = _warmest(self._free, batch)
            self._free.remove(worker)
            worker.inbox.put((batch, batch.take(line)))

    def _work(self, worker: Worker) -> None:
        self._tend(worker)
        self._offer(worker)
        while not self._closed:
            try:
                if assignment := worker.inbox.get(timeout=TEND_SECONDS):
                    self._perform(worker, *assignment)
            except Empty:
                if self._withdraw(worker):
                    self._tend(worker)
                    self._offer(worker)
        worker.supervisor.close()

    def _perform(self, worker: Worker, batch: Batch, position: int) -> None:
        began, answer, failure = time.monotonic(), None, None
        try:
            with batch.ticket.clocked():
                batch.check()
                answer = worker.supervisor.run(batch.tasks[position], batch.check)
        except Exception as error:
            failure = error
        with self._lock:
            self._served[batch.ticket] += time.monotonic() - began
            if failure is None:
                batch.answer(position, answer)
            else:
                batch.fail(failure)
        if not worker.supervisor.ready:
            self._tend(worker)
        self._offer(worker)

    def _tend(self, worker: Worker) -> None:
        try:
            with suppress(Stopped):
                worker.supervisor.tend(self._check_open)
        except OSError:
            log.exception("A worker could not be started")

    def _check_open(self) -> None:
        if self._closed:
            raise Stopped

    def _offer(self, worker: Worker) -> None:
        with self._lock:
            self._free.append(worker)
            self._assign()

    def _withdraw(self, worker: Worker) -> bool:
        """Take a worker out of turn, unless it has just been given a task."""
        with self._lock:
            if was_free := worker in self._free:
                self._free.remove(worker)
            return was_free


def _warmest(workers: list[Worker], batch: Batch) -> tuple[Worker, tuple[str, ...]]:
    pairs = ((worker, line) for worker in workers for line in batch.lines)
    return max(pairs, key=lambda pair: pair[0].supervisor.warmth(batch.tasks[batch.lines[pair[1]][0]]))
