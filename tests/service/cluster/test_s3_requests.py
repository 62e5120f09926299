"""What the store sends to S3, and how it takes errors. A stand-in on loopback answers, since it can be made to fail."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from service.storage.shared import SharedFiles


class Handler(BaseHTTPRequestHandler):
    """It keeps what is PUT, a bucket's settings included. It first answers with each of the server's `failures`."""

    protocol_version = "HTTP/1.1"

    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.server.failures:
            return self._answer(self.server.failures.pop())
        self.server.objects[self.path] = body
        return self._answer(200)

    def do_GET(self):
        if self.server.failures:
            return self._answer(self.server.failures.pop())
        body = self.server.objects.get(self.path)
        return self._answer(404) if body is None else self._answer(200, body)

    def do_HEAD(self):
        self._answer(200 if self.path in self.server.objects else 404)

    def _answer(self, status, body=b""):
        if status == 404 and self.command == "GET":
            body = b"<Error><Code>NoSuchBucket</Code><Message>None</Message></Error>"
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def s3(s3_client, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.objects = {}
        server.failures = []
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def test_an_upload_and_a_download_outlast_a_passing_error(s3, tmp_path):
    files = SharedFiles(tmp_path, "s3://explain", capacity=1)
    (tmp_path / "new").write_bytes(b"content")
    s3.failures = [500]
    files.put(tmp_path / "new", "a")
    assert not s3.failures
    s3.failures = [503]
    with files.holding(["a"]):
        assert (files.folder / "a").read_bytes() == b"content"
    assert not s3.failures


@pytest.mark.parametrize(("region", "is_named"), [("eu-central-1", True), ("us-east-1", False)])
def test_a_bucket_is_made_in_the_clients_region(s3, tmp_path, monkeypatch, region, is_named):
    monkeypatch.setenv("AWS_DEFAULT_REGION", region)
    SharedFiles(tmp_path, "s3://explain/prefix", capacity=1)
    assert (f"<LocationConstraint>{region}<".encode() in s3.objects["/explain"]) == is_named
