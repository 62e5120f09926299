import sys
from contextlib import closing, nullcontext

import pytest

from service.errors import StorageFull
from service.execution.inputs import InputFolder
from service.execution.pool import Pool
from service.execution.runtimes import Runtimes
from service.execution.supervisor import Supervisor
from service.execution.tasks import Task
from tests.service.execution import child_tasks
from tests.service.execution.workers_contract import WorkersContract, new_control
from tests.service.processes import environment, eventually


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", environment()["PYTHONPATH"])
        with Pool(2, InputFolder(folder), Runtimes(folder), memory=2**30) as pool:
            yield pool


@pytest.fixture
def workers(pool):
    """The pool, once it is idle."""
    eventually(lambda: pool.ready and not pool.n_busy, seconds=240)
    return pool


def test_a_lone_task_goes_to_the_worker_that_has_its_keys_cached(workers):
    def chosen_child():
        eventually(lambda: not workers.n_busy)
        return workers.run([Task(child_tasks.process_id, cache_keys=("a model",))], new_control())[0]

    assert len({chosen_child() for _ in range(6)}) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_named(workers):
    with pytest.raises(StorageFull):
        workers.run([Task(child_tasks.fill_disk)], new_control())


def test_a_childs_start_is_not_on_the_clock_of_the_run_that_waits_for_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", environment()["PYTHONPATH"])
    had_started = []

    def timing():
        had_started.append(supervisor.has_default_child)
        return nullcontext()

    with closing(Supervisor(InputFolder(tmp_path), Runtimes(tmp_path), memory=2**30)) as supervisor:
        supervisor.run(Task(child_tasks.process_id), lambda: None, timing)
    assert had_started == [True]


class TestPool(WorkersContract):
    pass
