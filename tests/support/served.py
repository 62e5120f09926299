"""A small model server on loopback, and the table and models that tests of models behind a URL share."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from explain import PartialDependence

FEATURES = ["area", "rooms", "city"]
AREAS = [30.5, 60.25, 90.0]
ICE = PartialDependence(features=["area"], grid={"area": AREAS}, n_ice=200)


def flats(n_rows=120):
    random = np.random.default_rng(3)
    table = pd.DataFrame({
        "area": random.uniform(20, 120, n_rows),
        "rooms": random.integers(1, 6, n_rows),
        "city": random.choice(["Oslo", "Zürich", "Lima"], n_rows),
    })  # fmt: skip
    table["rent"] = rent(table) + random.normal(0, 150, n_rows)
    table["band"] = np.where(table["rent"] > 1000, "dear", "cheap")
    return table


def rent(frame):
    return (9.5 * frame["area"] + 60 * frame["rooms"] + 3 * frame["area"] * (frame["city"] == "Zürich")).to_numpy()


def chance(frame):
    return 1 / (1 + np.exp((1000 - rent(frame)) / 200))


def assert_ice(model_result, predict, table, output="prediction"):
    """The result of `ICE`, as JSON, equals a plain loop."""
    ice = model_result["effects"][0]["ice"][output]
    expected = np.column_stack([predict(table.assign(area=area)) for area in AREAS])
    np.testing.assert_allclose(ice, expected, rtol=1e-6)
    assert model_result["engine"] == "predict"


class Reply(NamedTuple):
    status: int
    body: Any = ""
    headers: dict = {}  # noqa: RUF012


class Received(NamedTuple):
    path: str
    headers: Any
    body: Any

    @property
    def frame(self):
        if "dataframe_split" in self.body:
            return pd.DataFrame(**self.body["dataframe_split"])
        return pd.DataFrame({tensor["name"]: tensor["data"] for tensor in self.body["inputs"]})


class ModelServer(ThreadingHTTPServer):
    """`answer` maps each POST to a `Reply` or a JSON document. A GET gets `metadata`. Use it in a `with`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.received = []
        self.metadata = Reply(404)
        self.serve(rent)

    def serve(self, predict):
        """Answer as MLflow does, with what `predict` makes of a frame."""
        self.answer = lambda request: {"predictions": predict(request.frame)}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose in some tests."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.received.append(Received(self.path, self.headers, None))
        self._send(self.server.metadata)

    def do_POST(self):
        request = Received(self.path, self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.received.append(request)
        self._send(self.server.answer(request))

    def _send(self, answer):
        status, body, headers = answer if isinstance(answer, Reply) else Reply(200, answer)
        content = (body if isinstance(body, str) else json.dumps(body, default=lambda array: array.tolist())).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
