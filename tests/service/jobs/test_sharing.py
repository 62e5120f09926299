"""Jobs on a slow model: their estimates, their time limit, and the small jobs that pass them."""

import re

import pytest

from tests.core.slow_models import polynomial_svr, table
from tests.service.processes import eventually
from tests.service.server import Server

TIME_LIMIT = 240


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    settings = {"workers": 1, "max_running_jobs": 2, "job_timeout": TIME_LIMIT}
    with Server(tmp_path_factory.mktemp("crowded"), demo=True, **settings) as server:
        yield server


@pytest.fixture(scope="module")
def slow_inputs(crowded):
    return {"models": crowded.upload_model(polynomial_svr()), "dataset": crowded.upload_dataset(table()), "target": "y"}


def test_small_jobs_pass_large_ones_which_keep_their_places(crowded, slow_inputs):
    analysis = {"method": "partial_dependence", "grid_size": 20}
    jobs = [crowded.submit(analysis | {"seed": seed}, **slow_inputs) for seed in range(5)]

    def statuses():
        return [crowded.job(job)["status"] for job in jobs]

    try:
        crowded.run({"method": "performance"}, "demo-linear")
        crowded.run({"method": "partial_dependence"}, "demo-linear")  # its size shows only once its model is bound
        eventually(lambda: statuses() == ["running"] * 2 + ["queued"] * 3)
        assert crowded.job(jobs[-1])["progress"]["seconds_left"] is None
        assert eventually(lambda: crowded.job(jobs[0])["progress"]["seconds_left"]) > 1
        crowded.http.post(f"/v1/jobs/{jobs[0]['id']}/cancel")
        eventually(lambda: statuses() == ["canceled"] + ["running"] * 2 + ["queued"] * 2)
    finally:
        for job in jobs:
            crowded.http.post(f"/v1/jobs/{job['id']}/cancel")


def test_a_hopeless_job_fails_before_any_of_its_work(crowded, slow_inputs):
    job = crowded.finish({"method": "interactions", "n_rows": 4000}, **slow_inputs)
    assert job["error"]["type"] == "urn:explain:problem:time-limit"
    assert re.search(rf"cannot end within the time limit of {TIME_LIMIT} s.* n_rows=\d+", job["error"]["detail"])
    assert job["progress"]["completed"] < 10
    assert job["progress"]["seconds_left"] is None
