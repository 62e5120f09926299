import pytest

from tests.service.server import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with two workers and the demo. Tests share it, so they leave the demo and its processes alone."""
    with Server(tmp_path_factory.mktemp("server"), demo=True) as running:
        yield running
