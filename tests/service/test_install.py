"""A built wheel, installed with no extras in an environment of its own."""

import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.models.files.tampering import saved
from tests.service.server import ONE_MACHINE, ROOT, Server, problem

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")

    def uv(*words):
        subprocess.run([find_uv_bin(), "--quiet", *words], cwd=folder, check=True)

    uv("build", ROOT, "--python", sys.executable, "--out-dir", "dist")  # the wheel is built from the sdist
    uv("venv", "--python", sys.executable, "venv")
    uv("pip", "install", "--python", "venv", *folder.glob("dist/*.whl"))
    server = Server(folder, demo=True, workers=1, **ONE_MACHINE)
    server.program = ("env", "-u", "PYTHONPATH", folder / "venv/bin/explain")
    with server:
        yield server


def test_it_runs_every_example_and_draws_its_result(installed):
    body = installed.http.get("/openapi.json").json()["paths"]["/v1/jobs"]["post"]["requestBody"]
    for example in body["content"]["application/json"]["examples"].values():
        job = installed.finish(example["value"]["analysis"], example["value"]["model_ids"])
        assert job["status"] == "succeeded", job["error"]
        for view in ("report", "table", "chart?format=png"):
            installed.http.get(f"/v1/jobs/{job['id']}/{view}").raise_for_status()
    assert "swagger-ui" in installed.http.get("/docs").text


@pytest.mark.parametrize("name", ["xgboost json", "xgboost regressor", "lightgbm text", "lightgbm regressor"])
def test_a_booster_is_refused_with_the_extra_that_it_needs(installed, name):
    assert "[boosters]" in problem(installed.post_file("models", saved(name)), 422, "unusable-model")["detail"]
