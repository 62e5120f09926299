"""A very large result: what it costs the HTTP process while it is made and read, and whether it can be shown."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import numpy as np
import pandas as pd
import psutil
from sklearn.linear_model import Ridge

from benchmarks.timing import format_duration, print_header, print_row, time_once
from tests.service.server import Server

N_CASES = 10_000
N_FEATURES = 44
N_CLIENTS = 3
WORKER_MEMORY_MB = 1024
PROBE_SECONDS = 0.02
ROUTES = ["chart", "chart?format=png", "report", "table?format=parquet", "table?format=csv"]


def large(server, _):
    """ICE curves of 400 MB, made, read by three clients and shown, with workers that are limited to 1 GB."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(N_CASES, N_FEATURES))).add_prefix("x")
    ridge = Ridge().fit(table, table @ random.normal(size=N_FEATURES))
    columns = ["What", "Size", "Time", "HTTP process, peak", "Largest worker, peak", "`/livez`, 99th percentile"]
    print_header("A large result", *columns)
    with Server(server.folder / "large", log_level="warning", worker_memory_mb=WORKER_MEMORY_MB) as fresh:
        model = fresh.upload_model(ridge)
        dataset = fresh.upload_dataset(table)
        job = fresh.submit({"method": "partial_dependence", "n_ice": N_CASES}, model, dataset)
        path = f"/v1/jobs/{job['id']}"
        _measure(fresh, f"Made, and read by {N_CLIENTS} clients at once", path, N_CLIENTS)
        for route in ROUTES:
            _measure(fresh, f"`/{route}`", f"{path}/{route}", 1)


def _measure(server, title, path, n_clients):
    done = threading.Event()
    with ThreadPoolExecutor(n_clients + 1) as threads:
        watching = threads.submit(_watch, server, done)
        try:
            sizes, seconds = time_once(lambda: list(threads.map(lambda _: _read(server, path), range(n_clients))))
        finally:
            done.set()
    http_bytes, worker_bytes, durations = watching.result()
    memory = [f"{size / 1e6:,.0f} MB" for size in (http_bytes, worker_bytes)]
    tail = format_duration(np.quantile(durations, 0.99))
    print_row(title, f"{sizes[0] / 1e6:,.1f} MB", format_duration(seconds), *memory, tail)


def _read(server, path):
    """The size of the answer, once that is not an unfinished job. Only its first bytes are kept."""
    while True:
        with server.http.stream("GET", path, headers={"Prefer": "wait=60"}) as response:
            response.raise_for_status()
            chunks = response.iter_raw()
            start = next(chunks)
            size = len(start) + sum(map(len, chunks))
        assert b'"status":"failed"' not in start, start
        if b'"finished_at":null' not in start:
            return size


def _watch(server, done):
    """The most memory seen in the HTTP process and in any worker, and the time of each probe."""
    process = psutil.Process(server.process.pid)
    workers = {*server.children, *server.job_children}
    http_bytes = 0
    worker_bytes = 0
    durations = []
    with httpx.Client(base_url=server.url, trust_env=False) as prober:
        while not done.is_set():
            durations.append(time_once(lambda: prober.get("/livez").raise_for_status())[1])
            http_bytes = max(http_bytes, process.memory_info().rss)
            with suppress(psutil.NoSuchProcess):
                worker_bytes = max(worker_bytes, *(worker.memory_info().rss for worker in workers))
            time.sleep(PROBE_SECONDS)
    return http_bytes, worker_bytes, durations
