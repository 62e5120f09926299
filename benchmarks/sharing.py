"""Slow jobs: how near their estimates come, how soon a hopeless one fails, and whether small jobs pass them."""

import re
import statistics
import time
from functools import partial

import psutil
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor

from benchmarks.timing import format_duration, print_header, print_row, time_once
from tests.core.slow_models import FEATURES, polynomial_svr, table
from tests.service.server import SLOW, Server

N_LARGE_JOBS = 100
N_SLOW_MODELS = 20
N_SMALL_JOBS = 10
SMALL_JOBS = {
    "Importance on 200 rows": {"method": "permutation_importance", "n_rows": 200, "n_repeats": 3},
    # By its request this one could be large. Only its model shows that it is not.
    "Default PDP": {"method": "partial_dependence"},
}
SHORT_TIME_LIMIT = 3
POLL_SECONDS = 0.1


def sharing(server, is_wanted):
    """Small jobs on a linear model, of which the first is submitted right after 100 large ones."""
    print_header("Sharing", "100 large jobs", "Small job", "First", "Median", "Longest", "HTTP process", "Goal")
    on_table = {"analysis": "partial_dependence", "dataset": server.upload_dataset(table())}
    models = [server.upload_model(polynomial_svr(2000 + index)) for index in range(N_SLOW_MODELS)]
    loads = {
        "Importance of 20 forests": [SLOW] * N_LARGE_JOBS,
        "PDP of a polynomial SVR": [on_table | {"models": models[n % N_SLOW_MODELS]} for n in range(N_LARGE_JOBS)],
    }
    for load, requests in loads.items():
        for title, analysis in SMALL_JOBS.items():
            if not is_wanted(f"{load} {title}"):
                continue
            server.wait_until_idle()
            jobs = [server.submit(**request) for request in requests]
            durations = []
            for _ in range(N_SMALL_JOBS):
                durations.append(time_once(partial(server.run, analysis, "demo-linear"))[1])
                time.sleep(0.3)
            megabytes = psutil.Process(server.process.pid).memory_info().rss / 1e6
            for job in reversed(jobs):
                assert server.http.post(f"/v1/jobs/{job['id']}/cancel").json()["status"] == "canceled"
            figures = map(format_duration, [durations[0], statistics.median(durations), max(durations)])
            print_row(load, title, *figures, f"{megabytes:.0f} MB", "under 1 s")


def estimates(server, is_wanted):
    """The time that `seconds_left` foretold, divided by the time that was really left."""
    print_header("Estimates", "Model", "Method", "Took", "First estimate after", "First", "At a quarter", "At half")
    training = table().head(1500)
    models = {
        "Polynomial SVR": polynomial_svr(),
        "Gaussian process": GaussianProcessRegressor(alpha=1).fit(training[FEATURES], training["y"]),
        "Random forest": RandomForestRegressor(300, random_state=0).fit(training[FEATURES], training["y"]),
    }
    cases = [
        ("Polynomial SVR", {"method": "partial_dependence", "n_rows": 1500}),
        ("Polynomial SVR", {"method": "shap", "n_rows": 50}),
        ("Polynomial SVR", {"method": "report", "n_rows": 300}),
        ("Polynomial SVR", {"method": "challenger", "n_rows": 5000, "n_splits": 10}),
        ("Gaussian process", {"method": "permutation_importance", "n_rows": 8000}),
        ("Gaussian process", {"method": "interactions", "n_rows": 150}),
        ("Random forest", {"method": "shap", "n_rows": 1000}),
    ]
    dataset = server.upload_dataset(table())
    stored = {name: server.upload_model(model) for name, model in models.items()}
    for name, analysis in cases:
        if is_wanted(f"{name} {analysis['method']}"):
            took, readings = _watch(server, server.submit(analysis, stored[name], dataset, target="y"))
            chosen = [min(readings, key=lambda reading: abs(reading[0] - share * took)) for share in (0, 0.25, 0.5)]
            ratios = [f"{seconds_left / (took - at):.2f}" for at, seconds_left in chosen]
            print_row(name, analysis["method"], format_duration(took), format_duration(readings[0][0]), *ratios)


def hopeless(server, is_wanted):
    """Default requests on a polynomial SVR with a time limit of 3 s, and then the options that their errors name."""
    print_header("Hopeless jobs", "Method", "Failed after", "Options named", "With those")
    methods = ["partial_dependence", "permutation_importance", "interactions", "shap", "report", "challenger"]
    with Server(server.folder / "hopeless", job_timeout=SHORT_TIME_LIMIT, log_level="warning") as strict:
        inputs = {"models": strict.upload_model(polynomial_svr(10_000)), "dataset": strict.upload_dataset(table())}
        for method in filter(is_wanted, methods):
            job, failed_after = time_once(partial(strict.finish, method, **inputs, target="y"))
            if job["status"] == "succeeded":
                print_row(method, "did not fail", "", format_duration(failed_after))
                continue
            named = re.findall(r"(\w+)=(\d+)", job["error"]["detail"])
            analysis = {"method": method} | {name: int(value) for name, value in named}
            again, took = time_once(partial(strict.finish, analysis, **inputs, target="y"))
            options = ", ".join(map("=".join, named)) or "none"
            print_row(method, format_duration(failed_after), options, f"{again['status']}, {format_duration(took)}")


def _watch(server, job):
    """How long the job took, and each estimate with the time at which it was read."""
    start = time.monotonic()
    readings = []
    while job["finished_at"] is None:
        job = server.job(job, wait=POLL_SECONDS)
        if job["progress"]["seconds_left"] is not None:
            readings.append((time.monotonic() - start, job["progress"]["seconds_left"]))
    assert job["status"] == "succeeded", job["error"]
    return time.monotonic() - start, readings
