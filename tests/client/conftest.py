import pytest

from explain.client import Client


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client
