"""A replica's side of the cluster: it runs tasks on the workers of other machines.

A run has only about as many tasks in flight as the cluster has cores. So runs share the cluster, and a small one never
waits behind a long backlog. A task asks for a worker that has its model cached, unless this replica has given that
worker more to do than the others. Otherwise Dask picks the least busy one.
"""

import asyncio
import concurrent.futures
import pickle
import secrets
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Self

from distributed import Client, KilledWorker

from service.cluster.connection import MAX_LOST_WORKERS, configure_dask, load_security, stay_connected
from service.cluster.messages import SERVICE_RELEASE, Reply, Request
from service.cluster.worker import THREADS_PER_CORE, handle_request
from service.errors import WorkerCrashed
from service.execution.batch import Batch
from service.execution.cache import MAX_ENTRIES, RecentKeys
from service.execution.control import RunControl, Stopped
from service.execution.tasks import Answer, CacheKeys, Task
from service.settings import Settings

# How often to ask the scheduler for its workers, and how long to wait before it counts as lost.
LIST_WORKERS_SECONDS = 0.5
SCHEDULER_TIMEOUT_SECONDS = 20
DISCONNECT_TIMEOUT_SECONDS = 2
# How often a waiting run looks whether it must stop.
POLL_SECONDS = 0.1
# With tasks shorter than this, each core has its next one waiting, which hides the trip over the network.
SHORT_TASK_SECONDS = 0.5


@dataclass(eq=False)
class _RemoteWorker:
    """What this replica knows of one `explain worker`."""

    address: str
    n_cores: int
    recent_keys: RecentKeys
    n_in_flight: int = 0
    """The unanswered tasks that asked for it."""

    @property
    def load(self) -> float:
        return self.n_in_flight / self.n_cores


class Cluster:
    """It stays connected within a `with` block. Its state is changed only on its own event loop."""

    def __init__(self, url: str, settings: Settings) -> None:
        configure_dask()
        self._url = url
        self._security = load_security(settings)
        self._loop = asyncio.new_event_loop()
        self._client: Client | None = None
        self._workers: dict[str, _RemoteWorker] = {}
        self.n_cores = 0
        self.n_in_flight = 0

    def __enter__(self) -> Self:
        self._connection = self._loop.create_task(stay_connected(self._url, self._security, self._hold_connection))
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        async def disconnect() -> None:
            self._connection.cancel()
            await asyncio.wait([self._connection], timeout=DISCONNECT_TIMEOUT_SECONDS)

        asyncio.run_coroutine_threadsafe(disconnect(), self._loop).result()

    @property
    def unavailable_reason(self) -> str | None:
        if self._client is None:
            return "The cluster's scheduler cannot be reached."
        if not self.n_cores:
            return "The cluster has no workers."
        return None

    def run(self, tasks: Sequence[Task[Answer]], control: RunControl) -> list[Answer]:
        batch = Batch(tasks, control)
        asyncio.run_coroutine_threadsafe(self._run_batch(batch), self._loop).result()
        return batch.answers

    async def _hold_connection(self) -> None:
        """Connect to the scheduler, and keep the list of workers up to date until the connection is lost."""
        async with Client(self._url, security=self._security, asynchronous=True, set_as_default=False) as client:
            self._client = client
            try:
                with suppress(OSError):
                    while client.status == "running":
                        self._set_workers(await asyncio.wait_for(client.nthreads(), SCHEDULER_TIMEOUT_SECONDS))
                        await asyncio.sleep(LIST_WORKERS_SECONDS)
            finally:
                self._client = None
                self._set_workers({})

    def _set_workers(self, threads_by_address: dict[str, int]) -> None:
        workers = {}
        for address, n_threads in threads_by_address.items():
            n_cores = n_threads // THREADS_PER_CORE
            known = self._workers.get(address)
            workers[address] = known or _RemoteWorker(address, n_cores, RecentKeys(n_cores * MAX_ENTRIES))
        self._workers = workers
        self.n_cores = sum(worker.n_cores for worker in workers.values())

    async def _run_batch(self, batch: Batch) -> None:
        client = self._client
        tasks_per_core = 1
        in_flight: dict[asyncio.Task[Reply], int] = {}  # with each task's position in the batch
        try:
            while batch.n_unanswered:
                batch.control.check()
                if client is None or client is not self._client:
                    raise Stopped  # a job then goes back to the queue, for any replica that reaches the scheduler
                while batch.waiting and len(in_flight) < tasks_per_core * max(self.n_cores, 1):
                    worker, group = self._choose(batch)
                    position = batch.take(group)
                    in_flight[self._send(client, batch.tasks[position], batch.control, worker)] = position
                done, _ = await asyncio.wait(in_flight, timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                for call in done:
                    position = in_flight.pop(call)
                    reply = call.result()
                    batch.set_answer(position, reply.answer)
                    tasks_per_core = 2 if reply.seconds < SHORT_TASK_SECONDS else 1
        finally:
            for call in in_flight:
                call.cancel()
            await asyncio.gather(*in_flight, return_exceptions=True)

    def _choose(self, batch: Batch) -> tuple[_RemoteWorker | None, CacheKeys]:
        """The group of the next task to send, and the worker to ask for; None if any will do."""
        least_load = min((worker.load for worker in self._workers.values()), default=0)
        with_room = [worker for worker in self._workers.values() if worker.load < least_load + 1]
        pairs = product(with_room, batch.waiting)
        cached = [(worker, group) for worker, group in pairs if worker.recent_keys.count(group)]
        if not cached:
            return None, next(iter(batch.waiting))
        return max(cached, key=_preference)

    def _send(
        self, client: Client, task: Task[object], control: RunControl, worker: _RemoteWorker | None
    ) -> asyncio.Task[Reply]:
        def count_in_flight(change: int) -> None:
            self.n_in_flight += change
            if worker:
                worker.n_in_flight += change

        count_in_flight(+1)
        preferred = [worker.address] if worker else list(self._workers)
        call = asyncio.create_task(self._run_task(client, task, control, preferred))
        call.add_done_callback(lambda _: count_in_flight(-1))
        return call

    async def _run_task(self, client: Client, task: Task[object], control: RunControl, preferred: list[str]) -> Reply:
        request = Request(task, control.limit, control.seconds_used, control.standing)
        reply = await _submit(client, request, preferred)
        if reply.error:
            raise reply.error
        control.add_remote_time(reply.seconds, used_before=request.seconds_used)
        if reply.worker_address in self._workers:
            self._workers[reply.worker_address].recent_keys.add(task.cache_keys)
        return reply


def _preference(pair: tuple[_RemoteWorker, CacheKeys]) -> tuple[int, float]:
    """Highest for the worker that has the most of a group's keys cached, and among equals for the least loaded."""
    worker, group = pair
    return worker.recent_keys.count(group), -worker.load


async def _submit(client: Client, request: Request, preferred: list[str]) -> Reply:
    """Have Dask deliver a request. It does so again if the worker is lost, and cancels it if this is canceled."""
    if client.status != "running":
        raise Stopped
    future = client.submit(
        handle_request,
        SERVICE_RELEASE,
        pickle.dumps(request, pickle.HIGHEST_PROTOCOL),
        key=f"part-{secrets.token_hex(16)}",
        workers=preferred or None,
        allow_other_workers=bool(preferred),
    )
    # Dask fetches many runs' answers in one shared call, so a fetch is never canceled. Releasing its future ends it.
    fetch = asyncio.ensure_future(future)
    fetch.add_done_callback(lambda ended: ended.cancelled() or ended.exception())  # or asyncio would log that end
    try:
        await asyncio.wait([fetch])
        message = fetch.result()
    except KilledWorker:
        raise WorkerCrashed(
            f"{MAX_LOST_WORKERS} machines were lost while they ran one part of this job, most likely for lack of "
            "memory. Ask for less, such as fewer rows or features, or lower EXPLAIN_WORKERS on them."
        ) from None
    except (concurrent.futures.CancelledError, OSError):  # the scheduler is lost
        raise Stopped from None
    finally:
        future.release()
    reply: Reply = pickle.loads(message)
    return reply
