"""The process of `explain worker`: one machine's pool, which gets its tasks from Dask.

Dask's threads only fetch files and wait for the pool. There are many more of them than cores, so that the pool sees
every task that was sent here, and can let a small job pass long tasks as it does on one machine.
"""

import asyncio
import logging
import pickle
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any, cast

from distributed import Reschedule, Status, Worker, get_worker

from service.cluster.connection import NO_DASHBOARD, configure_dask, load_security, run_until_signal, stay_connected
from service.cluster.messages import SERVICE_RELEASE, Reply, Request
from service.errors import CannotStart, Conflict, StoreUnavailable, as_explain_error
from service.execution.control import RunControl, Stopped
from service.execution.pool import Pool
from service.execution.runtimes import Runtimes
from service.logs import configure_logs
from service.periodic import CLEAN_UP_SECONDS, PeriodicCalls
from service.ports import listen
from service.settings import Settings
from service.storage.data_dir import lock_data_dir
from service.storage.shared import STORE_CHECK_SECONDS, SharedFiles

log = logging.getLogger(__name__)

# Each running job of each replica sends a core up to two tasks. Threads are made only when they are needed.
THREADS_PER_CORE = 512
POLL_SECONDS = 0.25
CLOSE_TIMEOUT_SECONDS = 3


class _PoolWorker(Worker):
    """A Dask worker that runs its tasks in a pool. It lasts for one connection, and the pool outlives it."""

    def __init__(self, url: str, files: SharedFiles, runtimes: Runtimes, pool: Pool, **options: Any) -> None:
        super().__init__(url, protocol="tls", memory_limit=0, **NO_DASHBOARD, **options)
        self._files = files
        self._runtimes = runtimes
        self._pool = pool

    def run_request(self, request: Request) -> Reply:
        task = request.task
        dask_task = self.state.tasks.get(self.get_current_task())

        def is_unwanted() -> bool:
            # Dask cannot stop a running task, but it marks one that nobody waits for any more.
            return dask_task is None or dask_task.state == "cancelled" or self._is_closing

        control = _RemoteControl(request, is_unwanted)
        try:
            self._runtimes.path_for(task.sklearn_release)  # downloads happen here, where they hold up no core
            with self._files.holding(task.files):
                [answer] = self._pool.run([task], control)
        except Stopped:
            raise Reschedule from None  # which does nothing unless somebody still wants it
        except StoreUnavailable:
            self._files.reachable = False
            time.sleep(2 * POLL_SECONDS)  # until `serve` has left the cluster, so that another machine gets the task
            raise Reschedule from None
        except Exception as error:
            return Reply(self.address, error=as_explain_error(error))
        return Reply(self.address, control.seconds_used - request.seconds_used, answer)

    async def serve(self) -> None:
        """Work until the scheduler or the store is lost, or this is canceled."""
        async with self:
            print(f"Ready. Working for {self.scheduler.address} at {self.address}", flush=True)
            try:
                while self._files.reachable and not self._is_closing:
                    await asyncio.sleep(POLL_SECONDS)
            finally:
                with suppress(OSError):  # a graceful close does not count as a lost worker for its tasks
                    await asyncio.wait_for(self.close_gracefully(), CLOSE_TIMEOUT_SECONDS)

    @property
    def _is_closing(self) -> bool:
        return self.status in (Status.closing, Status.closed)


class _RemoteControl(RunControl):
    """Stands in, for one task, for the control of a run on another machine."""

    def __init__(self, request: Request, is_unwanted: Callable[[], bool]) -> None:
        super().__init__(request.time_limit, request.seconds_used, request.standing)
        self._is_unwanted = is_unwanted

    @property
    def stopped(self) -> bool:
        return self._is_unwanted()


def handle_request(replica_release: str, message: bytes) -> bytes:
    """The function that Dask calls: from a pickled `Request` to a pickled `Reply`."""
    worker = cast(_PoolWorker, get_worker())
    if replica_release == SERVICE_RELEASE:
        reply = worker.run_request(pickle.loads(message))
    else:
        cause = f"A worker runs release {SERVICE_RELEASE} of explain-service, and the server {replica_release}."
        reply = Reply(worker.address, error=Conflict(f"{cause} Install the same on every machine."))
    return pickle.dumps(reply, pickle.HIGHEST_PROTOCOL)


def run_worker(settings: Settings, host: str | None, port: int) -> None:
    configure_logs(settings)
    url = settings.cluster_url
    if not (url and settings.storage_url):
        raise CannotStart("A worker needs its scheduler: set EXPLAIN_CLUSTER_URL, or pass --cluster-url.")
    configure_dask()
    security = load_security(settings)
    listen(host or "127.0.0.1", port).close()  # if the port is taken, this gives a plainer error than Dask's
    with lock_data_dir(settings.data_dir), closing(PeriodicCalls()) as periodic:
        files = SharedFiles(settings.data_dir, settings.storage_url, settings.cache_bytes)
        runtimes = Runtimes(settings.runtimes_dir)
        periodic.repeat(files.clean_up, CLEAN_UP_SECONDS)
        pool = Pool(settings.workers, files, runtimes, settings.worker_memory, warm_spare=True)
        with pool, files.staging() as scratch:
            new_worker = partial(
                _PoolWorker,
                url,
                files,
                runtimes,
                pool,
                host=host,
                port=port,
                security=security,
                local_directory=str(scratch),
                nthreads=settings.workers * THREADS_PER_CORE,
            )
            run_until_signal(stay_connected(url, security, partial(_serve_when_ready, new_worker, files, pool)))


async def _serve_when_ready(new_worker: Callable[[], _PoolWorker], files: SharedFiles, pool: Pool) -> None:
    """Join the cluster only once tasks can run, so that the scheduler sends none here that would have to wait."""
    while not pool.ready:
        await asyncio.sleep(POLL_SECONDS)
    while not files.reachable:
        log.warning("Waiting for the store")
        await asyncio.sleep(STORE_CHECK_SECONDS)
        await asyncio.to_thread(files.check_reachable)
    await new_worker().serve()
