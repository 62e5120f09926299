import pytest

from explain import RemoteModel
from explain.models.adapters.remote import transport
from tests.support.served import FEATURES, ModelServer


@pytest.fixture
def served(monkeypatch):
    """A model server whose path `/models` is allowed."""
    with ModelServer() as server:
        monkeypatch.setenv("EXPLAIN_MODEL_URLS", f"{server.url}/models")
        monkeypatch.setattr(transport, "RETRY_SECONDS", (0, 0, 0))
        yield server


@pytest.fixture
def remote(served):
    """Makes a description of the served model."""

    def describe(protocol="mlflow", **fields):
        path = "invocations" if protocol == "mlflow" else "v2/models/rent/infer"
        return RemoteModel(**{"url": f"{served.url}/models/{path}", "features": FEATURES} | fields, protocol=protocol)

    return describe
