"""Two replicas and two workers on PostgreSQL and S3, against one undisturbed machine."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psutil
import pytest
import sqlalchemy as sa

from explain import demo
from service.demo import EXAMPLE_FLAT, example_requests
from tests.service.dask_cluster import HAS_S3, new_database, open_store
from tests.service.processes import gone
from tests.service.server import DEMO, SLOW, Server, eventually, problem

pytestmark = pytest.mark.skipif(
    not (HAS_S3 and "EXPLAIN_TEST_POSTGRESQL" in os.environ), reason="needs PostgreSQL and S3: use .ci/with-services"
)

MEDIUM = SLOW | {"models": ["demo-forest"] * 4}


@pytest.fixture(scope="module")
def single_server(tmp_path_factory):
    with Server(
        tmp_path_factory.mktemp("single_server"), demo=True, workers=1, database_url=None, cluster_url=None
    ) as server:
        yield server


@pytest.fixture(scope="module")
def undisturbed(single_server):
    return single_server.run(**MEDIUM)["models"]


@pytest.fixture(scope="module")
def replicas(cluster, tmp_path_factory):
    settings = cluster.settings | {"database_url": new_database(), "demo": True, "workers": 1}
    servers = [Server(tmp_path_factory.mktemp("replica"), **settings) for _ in range(2)]
    with ExitStack() as stack:
        for server in servers:  # at once, so that they race to make the tables and the demo
            stack.callback(server.start(ready=False).stop)
        for server in servers:
            server.await_line("Ready")
        cluster.await_workers()
        yield servers


def test_every_replica_answers_live_for_what_one_of_them_stored(replicas):
    model = replicas[0].upload_model(demo.models()["linear"])
    analysis = {"method": "reasons", "records": [EXAMPLE_FLAT]}
    body = DEMO | {"model_ids": [model["id"]], "analysis": analysis}
    answers = [replica.http.post("/v1/explain", json=body).json() for replica in replicas]
    assert answers == [replicas[0].run(analysis, model)] * 2
    replicas[0].http.delete(f"/v1/models/{model['id']}").raise_for_status()


def partly_done(server):
    job = server.submit(**MEDIUM)
    eventually(lambda: server.job(job)["progress"]["completed"] > 1)
    return job


def query_database(replica, query, **values):
    with sa.create_engine(replica.settings["database_url"], poolclass=sa.NullPool).connect() as connection:
        return connection.scalars(sa.text(query), values).all()


def owner_first(replicas, job):
    """The replicas, beginning with the one that runs the job."""
    [owner] = query_database(replicas[0], "SELECT owner FROM jobs WHERE id = :id", id=job["id"])
    return sorted(replicas, key=lambda replica: (replica.data_dir / "owner").read_text().strip() != owner)


def attempts(replica, job):
    return query_database(replica, "SELECT attempt FROM jobs WHERE id = :id", id=job["id"])[0]


def not_ready_reason(replica):
    return replica.http.get("/readyz").json().get("detail")


def cores(replica):
    return int(re.search(r"^explain_cluster_cores (\d+)", replica.http.get("/metrics").text, re.MULTILINE)[1])


@contextmanager
def emptied(url):
    """Within the block, the store has no file."""
    store, root = open_store(url)
    files = store.cat(store.find(root))
    store.rm(list(files))
    try:
        yield
    finally:
        for path in sorted(files, reverse=True):  # the marker last
            store.pipe_file(path, files[path])


def without_provenance(value):
    if isinstance(value, dict):
        return {key: without_provenance(item) for key, item in value.items() if key != "provenance"}
    return [without_provenance(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("method", example_requests())
def test_every_method_gives_exactly_the_result_of_one_machine(replicas, single_server, method):
    example = example_requests()[method]

    def run(server):
        return server.run(example["analysis"], example["model_ids"])

    with ThreadPoolExecutor() as threads:
        spread, single = threads.map(run, [replicas[0], single_server])
    assert without_provenance(spread) == without_provenance(single)


def test_what_one_replica_stores_the_other_explains_draws_and_deletes(replicas):
    here, there = replicas
    before = here.stored_files
    dataset = here.upload_dataset(demo.flats().head(77))
    [file] = here.stored_files - before
    job = there.finish("performance", "demo-linear", dataset, target="rent")
    assert job["result"]["n_rows"] == 77
    assert here.http.get(f"/v1/jobs/{job['id']}/chart?format=svg").text.startswith("<svg")
    assert there.http.delete(f"/v1/datasets/{dataset['id']}").status_code == 204
    assert file not in here.stored_files
    assert len(there.http.get("/v1/models").json()["items"]) == 2


def test_a_job_is_canceled_through_the_replica_that_does_not_run_it(replicas):
    job = replicas[0].submit(**SLOW)
    eventually(lambda: replicas[0].job(job)["progress"]["completed"])
    owner, other = owner_first(replicas, job)
    with ThreadPoolExecutor() as threads:
        waiter = threads.submit(owner.job, job, wait=60)
        assert other.http.post(f"/v1/jobs/{job['id']}/cancel").json() == waiter.result()
    assert waiter.result()["status"] == "canceled"
    eventually(lambda: "explain_cluster_parts 0.0" in owner.http.get("/metrics").text)


def test_replicas_carry_on_when_the_database_drops_their_connections(replicas):
    ours = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    listeners = f"SELECT pid {ours} AND query LIKE 'LISTEN%'"
    before = set(query_database(replicas[0], listeners))
    assert len(before) == 2
    query_database(replicas[0], f"SELECT pg_terminate_backend(pid) {ours}")
    eventually(lambda: len(set(query_database(replicas[0], listeners)) - before) == 2)
    assert [replica.run("performance")["n_rows"] for replica in replicas] == [800, 800]


def test_losing_the_scheduler_in_mid_job_loses_nothing(cluster, replicas, undisturbed):
    job = partly_done(replicas[0])
    cluster.scheduler.kill()
    eventually(
        lambda: all(not_ready_reason(replica) == "The cluster's scheduler cannot be reached." for replica in replicas)
    )
    eventually(lambda: replicas[1].job(job)["status"] == "queued")
    cluster.scheduler.launch()
    assert replicas[1].job(job, wait=60)["result"]["models"] == undisturbed
    eventually(lambda: all(cores(replica) == 2 for replica in replicas))


@pytest.mark.slow
def test_a_worker_that_falls_silent_is_given_up_on_and_comes_back(cluster, replicas, undisturbed):
    job = partly_done(replicas[0])
    silent = psutil.Process(cluster.workers[0].process.pid)
    silent.suspend()
    try:
        eventually(lambda: cores(replicas[0]) == 1, seconds=120)
        assert replicas[0].job(job, wait=60)["result"]["models"] == undisturbed
    finally:
        silent.resume()
    eventually(lambda: cores(replicas[0]) == 2)


def test_a_store_that_is_away_for_a_while_fails_no_job(cluster, replicas):
    dataset = replicas[0].upload_dataset(demo.flats().head(55))
    with emptied(cluster.settings["storage_url"]):
        job = replicas[0].submit("performance", "demo-linear", dataset, target="rent")
        eventually(lambda: cores(replicas[0]) == 0)
        assert not replicas[0].job(job)["finished_at"]
        eventually(lambda: not_ready_reason(replicas[0]) == "The store cannot be reached.")
    assert replicas[0].job(job, wait=60)["result"]["n_rows"] == 55
    eventually(lambda: all(cores(replica) == 2 and not not_ready_reason(replica) for replica in replicas))


def test_losing_a_replica_in_mid_job_loses_nothing(replicas, undisturbed):
    job = partly_done(replicas[0])
    owner, other = owner_first(replicas, job)
    owner.kill()
    replicas.remove(owner)
    eventually(lambda: attempts(other, job) == 2)
    assert other.job(job, wait=60)["result"]["models"] == undisturbed


def test_losing_a_worker_in_mid_job_loses_not_even_the_parts_that_are_done(cluster, replicas, undisturbed):
    job = partly_done(replicas[0])
    orphans = cluster.workers[0].children
    cluster.workers[0].kill()
    assert replicas[0].job(job)["status"] == "running"
    assert replicas[0].job(job, wait=60)["result"]["models"] == undisturbed
    assert attempts(replicas[0], job) == 1
    assert all(map(gone, orphans))


def test_without_workers_a_replica_is_not_ready_and_jobs_wait_for_one(cluster, replicas, undisturbed):
    begun = partly_done(replicas[0])
    for worker in cluster.workers:
        worker.kill()
    eventually(lambda: all(map(not_ready_reason, replicas)))
    assert problem(replicas[0].http.get("/readyz"), 503, "unavailable")["detail"] == "The cluster has no workers."
    job = replicas[0].submit("performance")
    assert replicas[0].job(job, wait=0.5)["status"] == "queued"
    cluster.add_worker().await_line("Ready")
    assert replicas[0].job(job, wait=60)["status"] == "succeeded"
    assert replicas[0].job(begun, wait=60)["result"]["models"] == undisturbed
    assert not_ready_reason(replicas[0]) is None


def test_every_log_is_json(cluster, replicas):
    for each in [cluster.scheduler, *cluster.workers, *replicas]:
        assert all(json.loads(line)["level"] for line in each.log.splitlines())
