"""Servers that are stopped, killed and pushed past their limits."""

import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from tests.service.dask_cluster import HAS_S3
from tests.service.processes import gone
from tests.service.server import SLOW, Server, environment, eventually, problem

MEDIUM = SLOW | {"models": ["demo-forest"] * 2}
LONG = SLOW | {"analysis": SLOW["analysis"] | {"n_repeats": 1500}}


def running_job(server, request):
    job = server.submit(**request)
    eventually(lambda: server.job(job)["status"] == "running")
    return job


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    """A server that these tests may kill, unlike the shared one."""
    with Server(tmp_path_factory.mktemp("own"), demo=True, workers=1) as running:
        yield running


@pytest.fixture(scope="module")
def undisturbed(server):
    """The numbers of the MEDIUM job, when nothing goes wrong."""
    return server.run(**MEDIUM)["models"]


@pytest.mark.parametrize("method", ["performance", "permutation_importance", "partial_dependence"])
def test_one_worker_gives_exactly_the_numbers_of_two(server, own_server, method):
    models = ["demo-forest", "demo-linear"]
    assert own_server.run(method, models)["models"] == server.run(method, models)["models"]


def test_everything_survives_kill_9_and_the_interrupted_job_gives_the_same_numbers(own_server, undisturbed):
    finished = own_server.finish("performance")
    dataset = own_server.upload_dataset(b"a\n1\n")
    models = own_server.http.get("/v1/models").json()
    children = own_server.children
    job = running_job(own_server, MEDIUM)
    own_server.kill()
    eventually(lambda: all(map(gone, children)))
    (own_server.data_dir / "staging" / "half-written").touch()

    own_server.start(ready=False)
    assert own_server.job(job, wait=60)["result"]["models"] == undisturbed
    logged = f'"job_id": "{job["id"]}", "method": "permutation_importance", "status": "succeeded", "attempt": 2'
    eventually(lambda: logged in own_server.log)
    assert own_server.job(finished) == finished
    assert own_server.http.get(f"/v1/datasets/{dataset['id']}").json() == dataset
    assert own_server.http.get("/v1/models").json() == models
    assert not list((own_server.data_dir / "staging").iterdir())


@pytest.mark.slow
def test_a_worker_that_is_killed_from_outside_is_replaced_and_its_job_goes_on(own_server, undisturbed):
    job = running_job(own_server, MEDIUM)
    for child in own_server.job_children:
        child.kill()
    assert own_server.job(job, wait=60)["result"]["models"] == undisturbed


def test_a_crashed_worker_fails_its_job_alone(own_server):
    job = running_job(own_server, SLOW)
    for child in own_server.job_children:
        child.send_signal(signal.SIGSEGV)
    error = own_server.job(job, wait=60)["error"]
    assert error["type"] == "urn:explain:problem:worker-crashed"
    assert "Segmentation fault" in error["detail"]
    assert own_server.run("performance")["n_rows"] == 800


def test_a_second_server_on_the_same_data_is_refused(own_server):
    command = [sys.executable, "-m", "service.cli", "serve"]
    second = subprocess.run(command, env=environment(**own_server.settings), capture_output=True, text=True, timeout=60)
    assert second.returncode == 1
    assert second.stderr.startswith("explain: Another server is using")


@pytest.mark.slow
def test_sigterm_lets_short_jobs_finish_and_requeues_long_ones(tmp_path):
    drain_timeout = 12 if HAS_S3 else 5  # a cluster's workers have yet to load the model
    with Server(tmp_path, demo=True, drain_timeout=drain_timeout) as server, ThreadPoolExecutor() as threads:
        long = running_job(server, LONG)
        short = running_job(server, SLOW | {"models": ["demo-forest"]})
        waiters = [threads.submit(server.job, job, wait=60) for job in (long, short)]
        children = server.children
        server.process.terminate()
        eventually(lambda: server.http.get("/readyz").status_code == 503)
        late = server.submit("performance")
        assert [waiter.result()["status"] for waiter in waiters] == ["queued", "succeeded"]
        assert server.process.wait(60) == 0
        assert all(map(gone, children))

        server.stop()
        server.settings["drain_timeout"] = 0
        server.start(ready=False)
        assert server.job(late, wait=60)["status"] == "succeeded"
        assert server.job(long)["status"] == "running"


HOLD_WORKERS = """
import os, sys, time
while "service.execution.child" in sys.orig_argv and not os.path.exists(__file__ + ".go"):
    time.sleep(0.05)
"""


@pytest.mark.skipif(HAS_S3, reason="a cluster's workers start on their own")
@pytest.mark.slow
def test_a_server_is_ready_only_once_its_workers_are(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(HOLD_WORKERS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    server = Server(tmp_path, workers=1).start(ready=False)
    try:
        assert server.http.get("/livez").status_code == 200
        problem(server.http.get("/readyz"), 503, "unavailable")
        (tmp_path / "sitecustomize.py.go").touch()
        eventually(lambda: server.http.get("/readyz").status_code == 200)
    finally:
        server.kill()


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = {"job_timeout": 1.5, "max_running_jobs": 1, "max_queued_jobs": 1, "max_upload_mb": 1, "max_rows": 1000}
    with Server(tmp_path_factory.mktemp("strict"), demo=True, workers=1, **limits) as running:
        yield running


def test_a_full_queue_says_to_retry_and_a_job_past_its_time_fails_alone(strict):
    long = running_job(strict, LONG)
    waiting = strict.submit("challenger")  # which is too large to pass the queue
    refused = strict.post_job("performance")
    problem(refused, 429, "queue-full")
    assert int(refused.headers["retry-after"]) > 0
    strict.http.post(f"/v1/jobs/{waiting['id']}/cancel")
    error = strict.job(long, wait=60)["error"]
    assert error["type"] == "urn:explain:problem:time-limit"
    assert "1.5 s" in error["detail"]
    assert strict.finish("performance")["status"] == "succeeded"


def test_uploads_past_a_limit_are_refused_and_leave_nothing(strict):
    before = strict.stored_files
    problem(strict.post_file("models", bytes(2**20)), 413, "too-large")
    of_unknown_length = (b" " * 2**16 for _ in range(40))
    as_json = {"Content-Type": "application/json"}
    problem(strict.http.post("/v1/datasets", content=of_unknown_length, headers=as_json), 413, "too-large")
    problem(strict.post_file("datasets", b"a\n" + b"1\n" * 1001), 422, "limit-exceeded")
    problem(strict.http.post("/v1/datasets", json={"records": [{"a": 1}] * 1001}), 422, "limit-exceeded")
    assert strict.stored_files == before
    assert not list((strict.data_dir / "staging").iterdir())


@pytest.mark.slow
def test_of_200_jobs_under_random_kills_none_is_lost_and_every_result_is_the_undisturbed_one(server, tmp_path):
    analyses = [{"method": "permutation_importance", "n_repeats": 20, "seed": seed % 10} for seed in range(200)]
    expected = [server.run(analysis)["models"] for analysis in analyses[:10]]
    draw = random.Random(0)

    with Server(tmp_path, demo=True) as own_server, ThreadPoolExecutor(4) as threads:
        own_server.settings["port"] = own_server.http.base_url.port

        def submit(number):
            time.sleep(0.4)
            while True:
                with suppress(httpx.TransportError, RuntimeError):  # the server is down, or its client is closed
                    response = own_server.post_job(analyses[number], wait=0, headers={"Idempotency-Key": str(number)})
                    return response.json()["id"]
                time.sleep(0.1)

        accepted = [threads.submit(submit, number) for number in range(200)]
        orphans = []
        for round in range(12):
            time.sleep(draw.uniform(1, 4))
            if round % 3 == 2:
                orphans += own_server.children
                own_server.kill()
                own_server.start()
            else:
                draw.choice(own_server.job_children).kill()

        results = [own_server.job(id.result(), wait=60)["result"]["models"] for id in accepted]
        assert results == expected * 20
        assert len(own_server.http.get("/v1/jobs", params={"limit": 500}).json()["items"]) == 200
        assert all(map(gone, orphans))
