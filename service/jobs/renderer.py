"""Has a child process turn a job's stored result into a chart, a table, a page or a model file."""

import asyncio
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import IO

from explain.core.result import Result
from service.errors import Conflict, Unavailable, as_explain_error
from service.execution.cache import WorkerCache
from service.execution.control import RunControl, Stopped, TimeLimit
from service.execution.inputs import staging_of
from service.execution.result_files import StoredResult, open_result, result_files
from service.execution.run_to_json import MAX_HELD_BYTES
from service.execution.spool import file_names, spool
from service.execution.tasks import Task, Workers
from service.settings import Settings
from service.storage.files import Files
from service.storage.queue import Queue
from service.storage.results import Results

# Writes a result in some format. `result_formats` has these functions.
Render = Callable[[Result, IO[bytes]], None]
# What is large is an open file without a name, so its space is freed when it is closed.
Rendered = bytes | IO[bytes]


class Renderer:
    """It uses at most half of this machine's workers at a time, so that jobs and uploads go on."""

    def __init__(self, settings: Settings, queue: Queue, results: Results, files: Files, workers: Workers) -> None:
        self._time_limit = TimeLimit(settings.view_timeout, "EXPLAIN_VIEW_TIMEOUT")
        self._queue = queue
        self._results = results
        self._staging = staging_of(files.folder)
        self._workers = workers
        self._threads = ThreadPoolExecutor(max(settings.workers // 2, 1))

    async def render(self, job_id: str, render: Render) -> Rendered:
        """Canceling this call takes the work out of the line, or stops it if it has begun."""
        control = RunControl(self._time_limit)
        try:
            return await asyncio.wrap_future(self._threads.submit(self._render_or_refuse, job_id, render, control))
        finally:
            control.stop()

    def _render_or_refuse(self, job_id: str, render: Render, control: RunControl) -> Rendered:
        try:
            return self._render(job_id, render, control)
        except Stopped:
            refusal: Exception = Unavailable("The server is shutting down. Try again shortly.")
        except Exception as error:
            refusal = as_explain_error(error)
        # The traceback's frames hold the result and the error, and only the garbage collector frees such a cycle.
        raise refusal.with_traceback(None)

    def _render(self, job_id: str, render: Render, control: RunControl) -> Rendered:
        job = self._queue.get(job_id)
        if job.result is None:
            advice = "Read the job to see why." if job.ended else "Wait for it, with the header `Prefer: wait=60`."
            raise Conflict(f"The job has no result, since its status is {job.status!r}. {advice}")
        path = self._staging / secrets.token_hex(16)
        files = result_files(job.result)
        task = Task(partial(_render_in_child, render, job.result, path), files=file_names(*files))
        try:
            with self._results.holding(job, *files):  # so that no worker stands idle during a download
                [content] = self._workers.run([task], control)
            return path.open("rb") if content is None else content
        finally:
            path.unlink(missing_ok=True)


def _render_in_child(render: Render, stored: StoredResult, path: Path, cache: WorkerCache) -> bytes | None:
    with open_result(stored, cache.folder) as result:
        return spool(partial(render, result), path, MAX_HELD_BYTES)
