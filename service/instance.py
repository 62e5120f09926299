"""One running instance of the service, apart from HTTP: its components, and how they start and stop."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Self

from service.demo import store_demo
from service.errors import cluster_extra
from service.execution.pool import Pool
from service.execution.runtimes import Runtimes
from service.execution.supervisor import Supervisor
from service.jobs.manager import JobManager
from service.jobs.renderer import Renderer
from service.live.requests import LiveRequests
from service.live.workers import LiveWorkers
from service.metrics import Metrics
from service.periodic import CLEAN_UP_SECONDS, PeriodicCalls
from service.settings import Settings
from service.storage.catalog import Catalog
from service.storage.data_dir import lock_data_dir
from service.storage.database import Database
from service.storage.files import Files
from service.storage.keys import KeyStore
from service.storage.queue import Queue
from service.storage.results import Results
from service.storage.shared import STORE_CHECK_SECONDS, SharedFiles
from service.uploads.intake import Uploads

if TYPE_CHECKING:
    from service.cluster.client import Cluster

SECONDS_PER_DAY = 24 * 3600


class Service:
    """The components that the routes call. `owner` names this instance in the database. Make one with `running`."""

    def __init__(self, settings: Settings, owner: str) -> None:
        self.settings = settings
        self._database = Database(settings.database)
        self._cluster = _cluster(settings)
        self._shared_files = _shared_files(settings)
        self.files = self._shared_files or Files(settings.data_dir)
        self.catalog = Catalog(self._database, self.files, owner)
        self.queue = Queue(self._database, owner, settings.max_queued_jobs)
        self.results = Results(self.queue, self.files)
        self.keys = KeyStore(self._database, owner, has_operator_key=bool(settings.api_key))

        runtimes = Runtimes(settings.runtimes_dir)
        self._pool = Pool(settings.workers, self.files, runtimes, settings.worker_memory, warm_spare=not self._cluster)
        self.metrics = Metrics(self.queue, self._pool, self._cluster)
        self.uploads = Uploads(settings, self.catalog, runtimes, self._pool)
        self.renderer = Renderer(settings, self.queue, self.results, self.files, self._pool)
        workers = self._cluster or self._pool
        self.jobs = JobManager(settings, self.queue, self.catalog, self.results, workers, self.metrics.job_ended)
        supervisors = [Supervisor(self.files, runtimes, settings.worker_memory) for _ in range(settings.live_workers)]
        self._live_workers = LiveWorkers(supervisors, settings.live_timeout)
        self.live = LiveRequests(settings, self.catalog, self._live_workers)

        self._is_demo_missing = settings.demo
        self._periodic = PeriodicCalls()

    @classmethod
    @contextmanager
    def running(cls, settings: Settings) -> Iterator[Self]:
        with ExitStack() as stack:
            owner = stack.enter_context(lock_data_dir(settings.data_dir))
            service = cls(settings, owner)
            stack.callback(service._database.close)
            stack.enter_context(service._pool)  # first, since children are the slowest to start
            stack.callback(service._live_workers.close)
            if service._cluster:
                stack.enter_context(service._cluster)
            stack.callback(service._periodic.close)
            service._start()
            yield service

    @property
    def not_ready(self) -> str | None:
        """Why this server should get no traffic; None if it is ready."""
        if self.jobs.draining:
            return "The server is shutting down."
        if not self._pool.ready:
            return "The workers have not started yet."
        if self._shared_files and not self._shared_files.reachable:
            return "The store cannot be reached."
        cluster_reason = self._cluster.unavailable_reason if self._cluster else None
        if cluster_reason:
            return cluster_reason
        if self._is_demo_missing:
            return "The demo is being stored."
        return None

    def _start(self) -> None:
        self._database.migrate()
        self.queue.recover(restarted=True)
        self.catalog.clean_up(restarted=True)
        self.jobs.start(self._periodic, has_replicas=self._database.is_shared)
        self._periodic.repeat(self._clean_up, CLEAN_UP_SECONDS)
        self._periodic.repeat(self._database.erase_deleted, CLEAN_UP_SECONDS)
        if self._shared_files:
            self._periodic.repeat(self._shared_files.check_reachable, STORE_CHECK_SECONDS)
            self._periodic.repeat(self._shared_files.clean_up, CLEAN_UP_SECONDS)
        if self._is_demo_missing:
            self._periodic.repeat(self._store_demo, CLEAN_UP_SECONDS)  # again only if it fails

    def _clean_up(self) -> None:
        self.catalog.clean_up()
        if self.settings.job_retention_days:
            self.queue.expire(self.settings.job_retention_days * SECONDS_PER_DAY)
        self.results.remove_unwanted()

    def _store_demo(self) -> None:
        if self._is_demo_missing:
            store_demo(self.catalog, self.files, self.uploads)
            self._is_demo_missing = False


def _shared_files(settings: Settings) -> SharedFiles | None:
    if not settings.storage_url:
        return None
    return SharedFiles(settings.data_dir, settings.storage_url, settings.cache_bytes)


def _cluster(settings: Settings) -> "Cluster | None":
    if not settings.cluster_url:
        return None
    with cluster_extra("EXPLAIN_CLUSTER_URL"):
        from service.cluster.client import Cluster

    return Cluster(settings.cluster_url, settings)
