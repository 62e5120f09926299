import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Files that start processes take longest. They go first, so that the workers of xdist end together."""
    items.sort(key=lambda item: not item.nodeid.startswith(("tests/service/", "tests/docs/", "tests/client/")))


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with two workers and the demo. Tests share it, so they leave the demo and its processes alone."""
    from tests.service.server import Server

    with Server(tmp_path_factory.mktemp("server"), demo=True) as running:
        yield running


@pytest.fixture(scope="session")
def demo_dir(tmp_path_factory):
    """What `explain demo` writes."""
    from explain import demo

    folder = tmp_path_factory.mktemp("demo")
    for name, content in demo.files().items():
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public datasets, which the project does not hold."""
    if folder := os.environ.get("EXPLAIN_TEST_DATA"):
        return Path(folder).resolve()
    pytest.skip("needs the public datasets: set EXPLAIN_TEST_DATA to their folder")
