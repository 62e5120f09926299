"""The state of one call to `Workers.run`: which of its tasks still wait, and the answers so far."""

import threading
from collections import deque
from collections.abc import Sequence
from typing import Any

from service.execution.control import RunControl, Stopped
from service.execution.tasks import CacheKeys, Task


class Batch:
    """It has no lock of its own. Whoever changes it from several threads must hold one."""

    def __init__(self, tasks: Sequence[Task[object]], control: RunControl) -> None:
        self.tasks = tasks
        self.control = control
        self.answers: list[Any] = [None] * len(tasks)  # each of the type that its task returns
        self.n_unanswered = len(tasks)
        self.error: Exception | None = None
        self.done = threading.Event()
        self.waiting: dict[CacheKeys, deque[int]] = {}
        """The positions of the tasks that have not started, grouped by what they need in a worker's cache."""
        for position, task in enumerate(tasks):
            self.waiting.setdefault(task.cache_keys, deque()).append(position)

    def peek(self, group: CacheKeys) -> Task[object]:
        """The next task of a group."""
        return self.tasks[self.waiting[group][0]]

    def take(self, group: CacheKeys) -> int:
        """Remove the next task of a group from those that wait, and return its position."""
        position = self.waiting[group].popleft()
        if not self.waiting[group]:
            del self.waiting[group]
        return position

    def set_answer(self, position: int, answer: object) -> None:
        self.answers[position] = answer
        self.control.count_answer(position, answer)
        self.n_unanswered -= 1
        if not self.n_unanswered:
            self.done.set()
        elif self.control.error or self.control.stopped:
            self.fail(self.control.error or Stopped())

    def fail(self, error: Exception) -> None:
        """Start no more tasks. Only the first error is kept."""
        self.error = self.error or error
        self.waiting.clear()
        self.done.set()

    def check(self) -> None:
        """Raise if the running tasks must stop."""
        if self.error:
            raise Stopped
        self.control.check()
