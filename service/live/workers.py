"""Which worker of the live route gets a request. No job ever runs on them, and each starts when it is first needed.

A worker is warm for a key once it has loaded the models and prepared what requests with that key need. A request goes
to a warm worker if there is one, and waits only briefly for it. Meanwhile, a worker that is free gets warm too.

All of this runs on the event loop.
"""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from service.errors import Unavailable
from service.execution.supervisor import Supervisor
from service.live.worker import LiveWorker

T = TypeVar("T")
Work = Callable[[LiveWorker], Coroutine[Any, Any, T]]

MAX_WAITING_PER_WORKER = 32
OVERLOADED = "The live workers are all busy. Try again shortly, or raise EXPLAIN_LIVE_WORKERS."


@dataclass(eq=False)
class _Waiter:
    key: str
    warm_up: Work[None]
    worker: "asyncio.Future[LiveWorker]"


class LiveWorkers:
    """A request waits at most `max_wait` seconds for one of these."""

    def __init__(self, supervisors: Sequence[Supervisor], max_wait: float) -> None:
        self._workers = [LiveWorker(supervisor) for supervisor in supervisors]
        self._max_wait = max_wait
        self._waiters: list[_Waiter] = []
        self._busy: dict[LiveWorker, str] = {}
        """The key on which each is working."""
        self._warm_ups: dict[LiveWorker, asyncio.Task[None]] = {}
        """The loop itself keeps no task alive."""

    async def run(self, key: str, warm_up: Work[None], answer: Work[T]) -> T:
        """What `answer` makes with a worker. `warm_up` makes a worker warm for the key."""
        if len(self._waiters) >= MAX_WAITING_PER_WORKER * len(self._workers):
            raise Unavailable(OVERLOADED)
        waiter = _Waiter(key, warm_up, asyncio.get_running_loop().create_future())
        self._waiters.append(waiter)
        self._assign()
        if not waiter.worker.done():
            await asyncio.wait([waiter.worker], timeout=self._max_wait)
        if not waiter.worker.done():
            self._waiters.remove(waiter)
            raise Unavailable(OVERLOADED)
        return await self._use(waiter.worker.result(), answer)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def _assign(self) -> None:
        for waiter in list(self._waiters):
            free = [worker for worker in self._workers if worker not in self._busy]
            if not free:
                return
            warm = [worker for worker in self._workers if worker.is_warm(waiter.key)]
            worker = next((worker for worker in free if worker in warm), free[0])
            is_being_warmed = waiter.key in self._busy.values()
            if worker in warm or not is_being_warmed:
                self._busy[worker] = waiter.key
                self._waiters.remove(waiter)
                waiter.worker.set_result(worker)
            elif warm:
                self._busy[worker] = waiter.key
                self._warm_ups[worker] = asyncio.create_task(self._use(worker, waiter.warm_up))
                # If this fails, the request that next needs this worker meets the same error.
                self._warm_ups[worker].add_done_callback(lambda ended: ended.cancelled() or ended.exception())

    async def _use(self, worker: LiveWorker, work: Work[T]) -> T:
        """Work is cancelled only at shutdown. Its worker then stays busy, so that no other request gets its reply."""
        try:
            answer = await work(worker)
        except Exception:
            self._release(worker)
            raise
        self._release(worker)
        return answer

    def _release(self, worker: LiveWorker) -> None:
        del self._busy[worker]
        self._assign()
