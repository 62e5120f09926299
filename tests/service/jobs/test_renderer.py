"""What the renderer does with work that nobody waits for, and with the results of work that is refused."""

import asyncio
import gc
import threading
import weakref
from types import SimpleNamespace

import pytest

from explain.errors import InvalidRequest
from service.execution.batch import Batch
from service.execution.control import Stopped
from service.jobs.renderer import Renderer
from service.settings import Settings
from service.storage.files import Files
from service.storage.results import Results
from tests.service.server import eventually


class Job(SimpleNamespace):
    """Unlike its base class, it can be weakly referenced."""


def renderer_with(folder, get_job, run):
    queue = SimpleNamespace(get=get_job)
    files = Files(folder)
    return Renderer(Settings(workers=1), queue, Results(queue, files), files, SimpleNamespace(run=run))


def test_canceled_work_is_stopped_or_never_begun(tmp_path):
    begun = []
    is_running = threading.Event()

    def get_job(id):
        begun.append(id)
        return Job(id=id, result=b"{}")

    def run(tasks, control):
        if begun[-1] == "wanted":
            return [b"chart"]
        is_running.set()
        eventually(lambda: control.stopped)
        raise Stopped

    async def abandon_two():
        renderer = renderer_with(tmp_path, get_job, run)
        abandoned = [asyncio.create_task(renderer.render(id, print)) for id in ("running", "waiting")]
        await asyncio.to_thread(is_running.wait)
        for task in reversed(abandoned):
            task.cancel()
            await asyncio.wait([task])
        return await renderer.render("wanted", print)

    assert asyncio.run(asyncio.wait_for(abandon_two(), 30)) == b"chart"
    assert begun == ["running", "wanted"]


def test_a_refusal_frees_the_result_without_the_garbage_collector(tmp_path):
    jobs = []

    def get_job(id):
        job = Job(id=id, result=b"{}")
        jobs.append(weakref.ref(job))
        return job

    def run(tasks, control):
        batch = Batch(tasks, control)
        batch.fail(InvalidRequest("This chart has no such feature."))
        raise batch.error

    gc.disable()
    try:
        with pytest.raises(InvalidRequest):
            asyncio.run(renderer_with(tmp_path, get_job, run).render("job", print))
        assert jobs[0]() is None
    finally:
        gc.enable()
