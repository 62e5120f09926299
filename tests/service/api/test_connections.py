"""Bodies that stall, and what clients and load balancers see at shutdown."""

import json
import signal
import socket
import time
from http.client import HTTPResponse

import httpx
import pytest

from service.settings import Settings
from tests.service.server import ONE_MACHINE, Server, eventually, problem

BODY_TIMEOUT = 2
FORM = "multipart/form-data; boundary=b"


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    settings = {"body_timeout": BODY_TIMEOUT, "allowed_hosts": "explain.example", "workers": 1}
    with Server(tmp_path_factory.mktemp("impatient"), **settings) as running:
        yield running


def stalled_request(server, path, media_type):
    """A connection that has sent the start of a body, once the server has asked for it."""
    connection = socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=60)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {media_type}\r\nContent-Length: 1000\r\n"
    connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
    assert connection.recv(1000).startswith(b"HTTP/1.1 100")
    connection.sendall(b"--b\r\n")
    return connection


def last_answer(connection):
    """The problem that the server sends before it closes the connection."""
    with connection, HTTPResponse(connection) as response:
        response.begin()
        body = json.loads(response.read())
        assert connection.recv(1) == b""
    assert response.status == body["status"]
    return body


def test_any_stalled_body_is_timed_out_and_leaves_nothing(impatient):
    routes = [("/v1/models", FORM), ("/v1/datasets", "application/json"), ("/v1/jobs", "application/json")]
    connections = [stalled_request(impatient, *route) for route in routes]
    for connection in connections:
        answer = last_answer(connection)
        assert (answer["status"], answer["type"]) == (408, "urn:explain:problem:request-timeout")
    assert not list((impatient.data_dir / "staging").iterdir())


def test_a_slow_body_that_keeps_moving_may_take_longer(impatient):
    def slowly():
        for byte in b'{"records": [{"a": 1}, {"a": 2}]}':
            time.sleep(BODY_TIMEOUT / 25)
            yield bytes([byte])

    response = impatient.http.post("/v1/datasets", content=slowly(), headers={"Content-Type": "application/json"})
    assert response.json()["n_rows"] == 2


def test_a_proxy_may_forward_once_the_operator_has_allowed_hosts(impatient):
    forwarded = {"X-Forwarded-For": "192.0.2.7"}
    assert impatient.http.get("/v1/jobs", headers=forwarded | {"Host": "explain.example"}).status_code == 200
    problem(impatient.http.get("/v1/jobs", headers=forwarded | {"Host": "else.example"}), 403, "forbidden")


@pytest.fixture
def lingering(tmp_path):
    """Its delay is longer than a test waits for it to exit."""
    server = Server(tmp_path, workers=1, shutdown_delay=600, **ONE_MACHINE).start(ready=False)
    yield server
    server.kill()


def test_after_sigterm_an_idle_server_is_not_ready_but_answers(lingering):
    lingering.process.terminate()
    eventually(lambda: "shutting down" in lingering.http.get("/readyz").text)
    time.sleep(0.5)
    problem(lingering.http.get("/readyz"), 503, "unavailable")
    response = lingering.http.get("/v1/jobs")
    assert (response.status_code, response.headers["connection"]) == (200, "close")


def test_ctrl_c_skips_the_delay_and_a_stalled_upload_is_told_to_try_again(lingering):
    connection = stalled_request(lingering, "/v1/datasets", FORM)
    lingering.process.send_signal(signal.SIGINT)
    assert last_answer(connection)["type"] == "urn:explain:problem:unavailable"
    assert lingering.process.wait(60) == 0
    assert '"status": 503' in lingering.log
    assert "Exception" not in lingering.log


@pytest.mark.parametrize(("settings", "seconds"), [({}, 5), ({"drain_timeout": 0}, 0), ({"shutdown_delay": 20}, 20)])
def test_the_default_delay_fits_within_the_drain_timeout(settings, seconds):
    assert Settings(**settings).shutdown_delay_seconds == seconds
