"""A supervisor runs one task at a time in a child. It enforces cancellation, time and memory by killing that child."""

import logging
import pickle
import signal
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

from service.errors import OutOfMemory, Unavailable, WorkerCrashed
from service.execution.inputs import InputFolder
from service.execution.integrity import DamagedFile
from service.execution.process import Child, ChildDied
from service.execution.runtimes import Runtimes
from service.execution.tasks import Task
from service.settings import MB

log = logging.getLogger(__name__)

# Called again and again while waiting for a child. It raises when the wait must end.
Check = Callable[[], None]
# Gives a block in which a run's clock runs.
Timing = Callable[[], AbstractContextManager[None]]

POLL_SECONDS = 0.05
# A task that must stop gets this long to end by itself, since a new child takes seconds to start and has no cache.
GRACE_SECONDS = 0.4
# How long to wait for the exit code of a child whose connection has broken.
EXIT_SECONDS = 1
# These exit codes are not the task's fault, so it is tried again.
KILLED_FROM_OUTSIDE = (-signal.SIGKILL, -signal.SIGTERM)
MAX_TRIES = 4
# Limits on the children for scikit-learn releases other than the installed one.
MAX_OTHER_CHILDREN = 3
MAX_IDLE_SECONDS = 900


class Supervisor:
    """It has a child for each scikit-learn release in use, each limited to `memory` bytes.

    The default child is the one for the installed release. Only one thread at a time may use a supervisor.
    """

    def __init__(self, inputs: InputFolder, runtimes: Runtimes, memory: int) -> None:
        self._inputs = inputs
        self._runtimes = runtimes
        self._memory = memory
        self._children: dict[str, Child] = {}
        self.healthy = False
        """Whether the default child has started, and has not failed to start since."""

    @property
    def has_default_child(self) -> bool:
        child = self._children.get(self._runtimes.default)
        return child is not None and child.ready

    def affinity(self, task: Task[object]) -> int:
        """How much of what a task needs is here already: 1 for a child on its release, and 1 for each cache key."""
        child = self._children.get(self._release_for(task))
        return 0 if child is None else 1 + child.recent_keys.count(task.cache_keys)

    def has_run(self, cache_key: str) -> bool:
        """Whether a task with this key has lately succeeded in one of its children. Any thread may ask."""
        return any(child.recent_keys.count([cache_key]) for child in list(self._children.values()))

    def start_default_child(self, check: Check) -> None:
        """Have the default child ready before a task needs it."""
        try:
            self._ready_child(self._runtimes.default, check)
            self.healthy = True
        except ChildDied:
            exit_code = self._end(self._runtimes.default, EXIT_SECONDS)
            if exit_code not in KILLED_FROM_OUTSIDE:
                self.healthy = False
            log.error("A worker died while starting", extra={"exit_code": exit_code})

    def remove_dead_and_idle_children(self) -> None:
        for release, child in list(self._children.items()):
            is_idle = release != self._runtimes.default and time.monotonic() - child.last_used > MAX_IDLE_SECONDS
            if is_idle or not child.alive:
                self._end(release)

    def run(self, task: Task[object], check: Check, timing: Timing) -> object:
        """The task's answer, or its error raised. A child's start is not timed, lest a small run seem large."""
        with self._inputs.holding(task.files):
            not_fetched_again = set(task.files)
            while True:
                try:
                    return self._run_with_retries(task, check, timing)
                except DamagedFile as error:
                    # The damage may be in a local copy alone, or in an open file that an upload has since replaced.
                    if error.file not in not_fetched_again:
                        raise
                    not_fetched_again.remove(error.file)
                    self._inputs.fetch_again(error.file)

    def send(self, task: Task[object]) -> int:
        """Start a task in a child that is ready. Returns the descriptor on which its reply will come.

        With `receive`, this is one try of `run`. Both raise `ChildDied` if the child has.
        """
        child = self._children[self._release_for(task)]
        child.send(pickle.dumps(task.call, pickle.HIGHEST_PROTOCOL))
        return child.descriptor

    def receive(self, task: Task[object], check: Check) -> object:
        """The answer to the task that was sent, or its error raised."""
        release = self._release_for(task)
        child = self._children[release]
        answer, error = pickle.loads(self._await_reply(release, check))
        child.last_used = time.monotonic()
        if error is not None:
            raise error
        child.recent_keys.add(task.cache_keys)
        return answer

    def close(self) -> None:
        for release in list(self._children):
            self._end(release)

    def _release_for(self, task: Task[object]) -> str:
        return task.sklearn_release or self._runtimes.default

    def _run_with_retries(self, task: Task[object], check: Check, timing: Timing) -> object:
        release = self._release_for(task)
        for _ in range(MAX_TRIES):
            with suppress(ChildDied):
                return self._run_once(release, task, check, timing)
            had_started = self._children[release].ready
            exit_code = self._end(release, EXIT_SECONDS)
            log.warning("A worker died", extra={"exit_code": exit_code})
            if exit_code not in KILLED_FROM_OUTSIDE:
                break
        if not had_started:
            raise Unavailable(f"A worker for scikit-learn {release} could not start. The server's log says why.")
        raise WorkerCrashed(_crash_message(exit_code))

    def _run_once(self, release: str, task: Task[object], check: Check, timing: Timing) -> object:
        child = self._ready_child(release, check)
        with timing(), self._inputs.collecting(child.id):
            self.send(task)
            return self.receive(task, check)

    def _await_reply(self, release: str, check: Check) -> bytes:
        child = self._children[release]
        while True:
            reply = child.receive(POLL_SECONDS)
            if reply is not None:
                return reply
            if child.resident_memory > self._memory:
                self._end(release)
                raise OutOfMemory(
                    f"The work was stopped at a worker's memory limit of {self._memory // MB:,} MB. "
                    "Ask for less, such as fewer rows or features, or raise EXPLAIN_WORKER_MEMORY_MB."
                )
            try:
                check()
            except Exception:
                self._stop_task(release)
                raise

    def _stop_task(self, release: str) -> None:
        """Kill the child, unless its task ends within the grace period."""
        with suppress(ChildDied):
            if self._children[release].receive(GRACE_SECONDS) is not None:
                return
        self._end(release)

    def _ready_child(self, release: str, check: Check) -> Child:
        child = self._children.get(release) or self._start(release)
        while not child.ready:
            check()
            child.ready = child.receive(POLL_SECONDS) is not None
        return child

    def _start(self, release: str) -> Child:
        runtime = self._runtimes.path_for(release)
        others = [other for other in self._children if other != self._runtimes.default]
        if runtime is not None and len(others) >= MAX_OTHER_CHILDREN:
            self._end(min(others, key=lambda other: self._children[other].last_used))
        self._children[release] = Child(runtime, self._inputs.folder, cache_memory=self._memory // 2)
        return self._children[release]

    def _end(self, release: str, timeout: float = 0) -> int:
        return self._children.pop(release).end(timeout)


def _crash_message(exit_code: int) -> str:
    if exit_code == -signal.SIGKILL:
        return f"The worker was killed {MAX_TRIES} times, most likely because the machine ran out of memory."
    cause = signal.strsignal(-exit_code) if exit_code < 0 else f"exit code {exit_code}"
    return f"The worker crashed ({cause}). The model or table file may be damaged: save it again, and upload that."
