"""The service itself: how quickly it answers, alone and under load, and whether it grows."""

import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import psutil
from sklearn.ensemble import RandomForestRegressor

from benchmarks.timing import duration, print_header, print_row, times
from explain import demo
from tests.service.server import SLOW, Server, eventually

N_CLIENTS, JOBS_EACH = 50, 10
N_JOBS, N_MODELS = 2000, 200
N_READINGS = 5


def responses(server, _):
    """A small job's round trip, alone and among 50 clients, and /livez beside busy workers."""
    print_header("Responses", "What", "Requests", "Median", "99th percentile", "Goal")
    _print_spread("A small warm job", _round_trips(server), "median under 25 ms")
    durations, n_errors, seconds = _crowd(server)
    outcome = f"{n_errors} errors, {len(durations) / seconds:.0f} jobs a second"
    _print_spread(f"The same, from {N_CLIENTS} clients at once: {outcome}", durations, "no error")
    _print_spread("`/livez`, with every worker busy", _probes(server), "99th percentile under 50 ms")


def memory(server, _):
    """Resident memory over 2,000 jobs on 200 models, none of which is deleted."""
    print_header("Memory", "Models", "Jobs", "HTTP process", "Largest worker")
    flats = demo.flats()
    features, rent = flats[["area", "floor", "year_built"]], flats["rent"]
    with Server(server.folder / "memory", log_level="warning") as fresh:
        dataset = fresh.upload_dataset(flats)
        for n_models in range(1, N_MODELS + 1):
            model = fresh.upload_model(RandomForestRegressor(10, random_state=n_models).fit(features, rent))
            for seed in range(N_JOBS // N_MODELS):
                fresh.run(_small_job(seed), model, dataset, target="rent")
            if n_models == 1 or n_models % (N_MODELS // N_READINGS) == 0:
                sizes = _size(psutil.Process(fresh.process.pid)), max(map(_size, fresh.children))
                print_row(n_models, f"{n_models * N_JOBS // N_MODELS:,}", *(f"{size / 1e6:.0f} MB" for size in sizes))


def _small_job(seed):
    return {"method": "permutation_importance", "n_rows": 200, "n_repeats": 3, "seed": seed}


def _round_trips(server):
    seeds = count()

    def trip():
        server.run(_small_job(next(seeds)), "demo-linear")

    times(trip, most=20)  # warms every worker
    return times(trip, seconds=10, most=300)[1]


def _crowd(server):
    """Each job's duration, how many did not succeed, and the time for them all."""
    together, errors = threading.Barrier(N_CLIENTS), []

    def trip(seed):
        response = server.post_job(_small_job(seed), "demo-linear")
        if response.status_code != 200 or response.json()["status"] != "succeeded":
            errors.append(response)

    def client(seed):
        together.wait()
        return times(lambda: trip(seed), seconds=600, most=JOBS_EACH)[1]

    with ThreadPoolExecutor(N_CLIENTS) as threads:
        by_client, (seconds,) = times(lambda: list(threads.map(client, range(N_CLIENTS))), 0)
    return np.concatenate(by_client), len(errors), seconds


def _probes(server):
    jobs = [server.submit(**SLOW) for _ in range(8)]
    eventually(lambda: server.job(jobs[0])["progress"]["completed"])
    durations = []
    for _ in range(1000):
        durations += times(lambda: server.http.get("/livez").raise_for_status(), 0)[1]
        time.sleep(0.005)
    states = [server.http.post(f"/v1/jobs/{job['id']}/cancel").json()["status"] for job in jobs]
    assert "canceled" in states, "The workers ran out of work before the last probe."
    return durations


def _print_spread(title, durations, goal):
    median, tail = statistics.median(durations), np.quantile(durations, 0.99)
    print_row(title, f"{len(durations):,}", duration(median), duration(tail), goal)


def _size(process):
    return process.memory_info().rss
