"""From a live request's body to its result."""

import asyncio
import time
from functools import partial
from typing import NamedTuple

from explain.errors import InvalidRequest, LimitExceeded, listed
from explain.methods import METHODS
from explain.resources import JobRequest
from service.execution.control import RunControl, TimeLimit
from service.execution.integrity import DamagedFile
from service.execution.process import ChildDied
from service.jobs.prepared import PreparedJob
from service.live.worker import LiveWorker
from service.live.workers import LiveWorkers
from service.schemas import parse_json
from service.settings import Settings
from service.storage.catalog import Catalog, Inputs
from service.storage.record_fields import records_of

MAX_RECORDS = 100
# Uploads are looked up again after this long, so one that any replica has deleted is used for no longer.
CACHE_SECONDS = 1.0
LIVE_METHODS = [method.model_fields["method"].default for method in METHODS if method.prepared_from is not None]


class _Found(NamedTuple):
    inputs: Inputs
    expires: float


class LiveRequests:
    def __init__(self, settings: Settings, catalog: Catalog, workers: LiveWorkers) -> None:
        self._settings = settings
        self._catalog = catalog
        self._workers = workers
        self._time_limit = TimeLimit(settings.live_timeout, "EXPLAIN_LIVE_TIMEOUT")
        self._warm_up_limit = TimeLimit(settings.live_warm_up_timeout, "EXPLAIN_LIVE_WARM_UP_TIMEOUT")
        self._found: dict[str, _Found] = {}

    async def answer(self, body: bytes) -> bytes:
        """The result, as JSON."""
        request = parse_json(JobRequest, body)
        _check_is_live(request)
        prepared = PreparedJob(request, await self._inputs(request), self._settings)
        prepared.check()
        key = _key_of(request)
        return await self._workers.run(key, partial(self._warm_up, prepared, key), partial(self._run, prepared, key))

    async def _inputs(self, request: JobRequest) -> Inputs:
        ids = repr([request.model_ids, request.table_ids])
        now = time.monotonic()
        found = self._found.get(ids)
        if found is None or found.expires <= now:
            found = _Found(await asyncio.to_thread(self._catalog.inputs, request), now + CACHE_SECONDS)
            self._found = {key: other for key, other in self._found.items() if other.expires > now} | {ids: found}
        return found.inputs

    async def _warm_up(self, prepared: PreparedJob, key: str, worker: LiveWorker) -> None:
        await worker.on_thread(partial(prepared.for_one_row().run_whole, worker, RunControl(self._warm_up_limit), key))

    async def _run(self, prepared: PreparedJob, key: str, worker: LiveWorker) -> bytes:
        if not worker.is_warm(key):
            await self._warm_up(prepared, key, worker)
        task = prepared.whole_task(key)
        if task is not None:
            try:
                return await worker.try_once(task, RunControl(self._time_limit))
            except (ChildDied, DamagedFile):  # Warming up again mends these, or names the cause.
                await self._warm_up(prepared, key, worker)
        return await worker.on_thread(partial(prepared.run_whole, worker, RunControl(self._time_limit), key))


def _check_is_live(request: JobRequest) -> None:
    method = request.analysis.method
    if method not in LIVE_METHODS:
        raise InvalidRequest(
            f"This route answers for {listed(LIVE_METHODS)}. For {method}, create a job.", "analysis.method"
        )
    n_records = len(records_of(request))
    if not n_records:
        raise InvalidRequest("This route explains `records`. For the dataset's rows, create a job.", "analysis.records")
    if n_records > MAX_RECORDS:
        message = (
            f"There are {n_records:,} records, and the limit is {MAX_RECORDS}. Send fewer at a time, or create a job."
        )
        raise LimitExceeded(message, "analysis.records")


def _key_of(request: JobRequest) -> str:
    """All that decides what a worker must prepare. It holds nothing of any record."""
    analysis = request.analysis
    options = [getattr(analysis, option) for option in analysis.prepared_from or ()]
    return repr(["live", request.model_ids, request.table_ids, request.given, analysis.method, options])
