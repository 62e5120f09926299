"""Results that are too large for the server's process, and so are merged by workers and kept in files."""

import io
import json
from contextlib import suppress

import httpx
import pandas as pd
import psutil
import pytest

from explain import Client, Explainer, PartialDependence, demo
from explain.client import ServiceError
from explain.errors import InvalidRequest
from service.execution.run_to_json import MAX_HELD_BYTES
from service.storage.shared import SharedFiles
from tests.service.server import ONE_MACHINE, SLOW, Server, eventually, problem

# Its answers take 2.4 MB.
LARGE = {"method": "partial_dependence", "n_ice": 500, "grid": {"area": list(range(20, 620))}, "features": ["area"]}
# Its first parts write files, and then there are many more.
SLOW_AND_LARGE = {"analysis": LARGE | {"n_ice": 1000}, "models": SLOW["models"]}


def files_of(server, job):
    return {name for name in server.stored_files if name.startswith(job["id"])}


def fetch(server, job, name="", **query):
    return server.http.get(f"/v1/jobs/{job['id']}/{name}".rstrip("/"), params=query)


@pytest.fixture(scope="module")
def job(server):
    return server.finish(LARGE, "demo-linear")


@pytest.fixture(scope="module")
def expected(job):
    models = {job["result"]["models"][0]["name"]: demo.models()["linear"]}
    return Explainer(models, demo.flats(), target="rent").run(PartialDependence(**LARGE))


def test_every_route_gives_the_numbers_of_the_library(server, job, expected):
    assert job["result"]["models"] == expected.model_dump(mode="json")["models"]
    response = fetch(server, job)
    assert int(response.headers["content-length"]) == len(response.content) > MAX_HELD_BYTES
    assert response.json() == server.http.post(f"/v1/jobs/{job['id']}/cancel").json() == job
    assert fetch(server, job, include_result=False).json() == job | {"result": None}
    listed = server.http.get("/v1/jobs", params={"method": "partial_dependence"}).json()["items"]
    assert {key: value for key, value in job.items() if key != "result"} in listed


def test_creating_and_canceling_can_leave_the_result_out_too(server, job):
    request = {key: job[key] for key in ("model_ids", "dataset_id", "analysis")}
    query = {"include_result": False}
    created = server.http.post("/v1/jobs", json=request, params=query, headers={"Prefer": "wait=60"}).json()
    assert created["result"] is None
    assert server.job(created, wait=60)["result"]["models"] == job["result"]["models"]
    assert server.http.post(f"/v1/jobs/{job['id']}/cancel", params=query).json() == job | {"result": None}


def test_its_chart_and_tables_are_those_of_the_library(server, job, expected):
    assert fetch(server, job, "chart").json() == expected.chart().spec
    assert fetch(server, job, "table").content == expected.to_csv().encode()
    response = fetch(server, job, "table", format="parquet")
    assert response.headers["content-disposition"].endswith('.parquet"')
    table = pd.read_parquet(io.BytesIO(response.content))
    ice = table[table["curve"] == "ice"]["prediction"].to_numpy().reshape(500, 600)
    assert ice.tolist() == expected.models[0].effects[0].ice["prediction"]
    assert list((server.data_dir / "staging").iterdir()) == []


def test_only_the_results_two_files_stay_and_they_go_with_the_job(server):
    job = server.finish(LARGE, "demo-linear")
    eventually(lambda: len(files_of(server, job)) == 2)
    with server.http.stream("GET", f"/v1/jobs/{job['id']}") as reading:
        assert server.http.delete(f"/v1/jobs/{job['id']}").status_code == 204
        assert files_of(server, job) == set()
        assert json.loads(reading.read()) == job


def test_a_canceled_job_leaves_no_file(server):
    job = server.submit(**SLOW_AND_LARGE)
    eventually(lambda: files_of(server, job))
    assert server.http.post(f"/v1/jobs/{job['id']}/cancel").json()["status"] == "canceled"
    eventually(lambda: not files_of(server, job))


def test_the_client_saves_a_table_or_else_nothing(server, job, expected, tmp_path):
    with Client(server.url) as client:
        client.save_table(job["id"], tmp_path / "curves.parquet")
        canceled = client.cancel(server.submit(**SLOW)["id"])
        with pytest.raises(ServiceError, match="canceled"):
            client.save_table(canceled, tmp_path / "canceled.csv")
        with pytest.raises(InvalidRequest, match=r"\.csv or \.parquet"):
            client.save_table(job["id"], tmp_path / "curves.xlsx")
    assert [path.name for path in tmp_path.iterdir()] == ["curves.parquet"]
    assert pd.read_parquet(tmp_path / "curves.parquet").equals(pd.read_parquet(io.BytesIO(expected.to_parquet())))


@pytest.mark.slow
def test_the_work_for_a_client_that_has_left_is_stopped(server, job):
    children = server.children
    for child in children:
        child.suspend()  # so the table is never finished, and only its client's leaving can end the work
    try:
        with pytest.raises(httpx.ReadTimeout):
            server.http.get(f"/v1/jobs/{job['id']}/table", timeout=3)
        eventually(lambda: not all(child.is_running() for child in children))
    finally:
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.resume()
    assert fetch(server, job, "chart").status_code == 200


@pytest.mark.slow
def test_a_kill_loses_nothing_and_damage_and_expiry_are_handled(tmp_path):
    with Server(tmp_path, demo=True, **ONE_MACHINE) as server:
        kept = server.finish(LARGE, "demo-linear")
        job = server.submit(LARGE, ["demo-forest"] * 6)
        eventually(lambda: files_of(server, job))
        server.kill()
        server.start()
        assert server.job(kept) == kept
        models = server.job(job, wait=60)["result"]["models"]
        assert [model["effects"] for model in models] == [models[0]["effects"]] * 6
        eventually(lambda: [name.split(".")[1] for name in files_of(server, job)] == ["2", "2"])

        for name in files_of(server, kept):
            path = server.data_dir / "files" / name
            path.write_bytes(path.read_bytes().replace(b"1", b"2", 1))
        for route in ("", "chart", "table"):
            assert "Submit the job again" in problem(fetch(server, kept, route), 409, "conflict")["detail"]

        server.stop()
        server.settings["job_retention_days"] = 1e-9
        server.start()
        eventually(lambda: not files_of(server, job) | files_of(server, kept))


def test_a_shared_folder_lists_the_files_that_another_machine_wrote(tmp_path):
    here, there = (SharedFiles(tmp_path / name, f"file://{tmp_path}/store", 2**20) for name in ("here", "there"))
    for name in ("job_a.1.x", "job_b.1.x", "upload"):
        with there.staging() as folder:
            (folder / name).touch()
            there.put(folder / name, name)
    assert here.names("job_a.") == ["job_a.1.x"]
