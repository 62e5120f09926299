"""One record's reasons over HTTP, beside hand-written routes."""

import json
import os
import socket
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from itertools import cycle
from typing import NamedTuple

import joblib
import numpy as np
from xgboost import XGBClassifier

from benchmarks.adult import adult, encoded
from benchmarks.timing import format_duration, format_ratio, print_header, print_row, time_once, time_repeatedly
from explain import Explainer, Reasons
from explain.wording import counted
from tests.service.server import SLOW, eventually

N_RECORDS = 500
N_CLIENTS = 16
SECONDS = 8


class Route(NamedTuple):
    port: int
    path: str
    bodies: list[bytes]

    def durations(self, seconds=SECONDS):
        """Of one client's requests in a row. `http.client` takes the least processor time from the server."""
        bodies = cycle(self.bodies)
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:

            def ask():
                connection.request("POST", self.path, next(bodies), {"Content-Type": "application/json"})
                response = connection.getresponse()
                content = response.read()
                assert response.status == 200, content

            return time_repeatedly(ask, seconds, max_runs=10**6)[1]

    def requests_per_second(self, seconds=SECONDS):
        """From all the clients at once. Any error ends the benchmark."""
        with ThreadPoolExecutor(N_CLIENTS) as threads:
            by_client, elapsed = time_once(lambda: list(threads.map(self.durations, [seconds] * N_CLIENTS)))
        return sum(map(len, by_client)) / elapsed


def live(server, _):
    """One record's reasons on the adult data: alone, from 16 clients, and while large jobs run."""
    subject = adult(encoded(XGBClassifier(n_estimators=300, max_depth=6, learning_rate=0.1)))
    if subject is None:
        return
    records = subject.X[:N_RECORDS].to_dict("records")
    inputs = {
        "model_ids": [server.upload_model(subject.model)["id"]],
        "dataset_id": server.upload_dataset(subject.X)["id"],
    }
    requests = [inputs | {"analysis": {"method": "reasons", "records": [record]}} for record in records]
    first, first_seconds = time_once(lambda: server.http.post("/v1/explain", json=requests[0]).json())
    assert (first["models"][0]["exact"], first["models"][0]["n_background"]) == (True, len(subject.X))
    ours = Route(server.http.base_url.port, "/v1/explain", [json.dumps(request).encode() for request in requests])
    ours.requests_per_second()  # warms every live worker

    columns = ("Median", "99th percentile", "Ratio", f"A second, from {N_CLIENTS} clients", "Ratio")
    print_header("One record's reasons", "Route", *columns)
    own_durations = ours.durations()
    own_rate = ours.requests_per_second()
    print_row("`/v1/explain`", *_spread(own_durations), "", f"{own_rate:,.0f}", "")
    for n_processes in (1, os.cpu_count()):
        with _scoring_api(subject, server.folder, n_processes) as port:
            for name in ("pred_contribs", "shap"):
                peer = Route(port, f"/{name}", [json.dumps(record).encode() for record in records])
                peer.requests_per_second(seconds=3)
                durations = peer.durations()
                rate = peer.requests_per_second()
                ratio = format_ratio(statistics.median(durations) / statistics.median(own_durations))
                title = f"Around `{name}`, in {counted(n_processes, 'process', 'processes')}"
                print_row(title, *_spread(durations), ratio, f"{rate:,.0f}", format_ratio(own_rate / rate))
    print_row("`/v1/explain`, while jobs fill every worker", *_spread(_beside_jobs(server, ours)), "", "", "")
    print_row("A reused `Explainer`", *_spread(_in_the_library(subject, records)), "", "", "")
    print_row("`/v1/explain`, the first request", format_duration(first_seconds), "", "", "", "")


def _spread(durations):
    return format_duration(statistics.median(durations)), format_duration(np.quantile(durations, 0.99))


def _beside_jobs(server, route):
    jobs = [server.submit(**SLOW) for _ in range(16)]
    eventually(lambda: server.job(jobs[0])["progress"]["completed"])
    durations = route.durations()
    states = [server.http.post(f"/v1/jobs/{job['id']}/cancel").json()["status"] for job in jobs]
    assert "canceled" in states, "The workers ran out of work before the last request."
    server.wait_until_idle()
    return durations


def _in_the_library(subject, records):
    explainer = Explainer(subject.model, subject.X)
    each = cycle(records)

    def ask():
        explainer.run(Reasons(records=[next(each)]))

    ask()
    return time_repeatedly(ask, seconds=3, max_runs=10**6)[1]


@contextmanager
def _scoring_api(subject, folder, n_processes):
    """The port of the hand-written routes."""
    joblib.dump((subject.model, subject.X[:100]), folder / "scoring.joblib")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "uvicorn", "benchmarks.scoring_api:app", "--log-level=warning"]
    command += ["--host=127.0.0.1", f"--port={port}", f"--workers={n_processes}", "--timeout-worker-healthcheck=60"]
    variables = os.environ | {"SCORING_MODEL": str(folder / "scoring.joblib"), "OMP_NUM_THREADS": "1"}
    with subprocess.Popen(command, env=variables) as process:
        try:
            eventually(partial(_is_listening, port))
            yield port
        finally:
            process.terminate()


def _is_listening(port):
    with suppress(ConnectionError), closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/docs")
        return connection.getresponse().status == 200
