"""SHAP values and reasons for every row of a table, with all of its rows as the background."""

import statistics
from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from woodelf import WoodelfExplainer
from woodelf.core.cube_metric import ShapleyValues
from woodelf.simple_woodelf import calculate_background_metric
from xgboost import XGBRegressor

from benchmarks.interfaces import Interfaces
from benchmarks.scale import measure_step
from benchmarks.subjects import boosted
from benchmarks.timing import format_duration, format_ratio, print_header, print_row, time_once, time_repeatedly
from tests.service.server import Server

ALL_ROWS = {"method": "shap", "n_rows": None}
MODELS = {
    "XGBoost, 300 trees of depth 6": partial(boosted, XGBRegressor),
    "LightGBM's defaults": partial(boosted, LGBMRegressor, n_trees=100),
}


def whole_table(server, is_wanted):
    """SHAP for 10,000 and 100,000 rows against all of them, beside woodelf."""
    columns = ("woodelf", "Library", "Ratio", "Largest difference", "REST, first job", "Command")
    print_header("SHAP against the whole table", "Model", "Rows", *columns)
    for name, make in MODELS.items():
        for n_rows in (10_000, 100_000):
            if is_wanted(f"{name} {n_rows:,}"):
                print_row(name, f"{n_rows:,}", *_beside_woodelf(Interfaces(make(n_rows), server)))


def _beside_woodelf(interfaces):
    subject = interfaces.subject
    result, durations = time_repeatedly(partial(interfaces.library, ALL_ROWS), seconds=6)
    ours = statistics.median(durations)
    assert result.models[0].exact
    variants = [_woodelf_hybrid, _woodelf_simple] if isinstance(subject.model, XGBRegressor) else [_woodelf_hybrid]
    values, theirs = min((time_once(partial(variant, subject)) for variant in variants), key=lambda timed: timed[1])
    difference = np.abs(values - np.array(result.models[0].values["prediction"])).max() / np.abs(values).max()
    others = [time_once(partial(interface, ALL_ROWS))[1] for interface in (interfaces.rest, interfaces.command)]
    ratio = format_ratio(theirs / ours)
    return format_duration(theirs), format_duration(ours), ratio, f"{difference:.0e}", *map(format_duration, others)


def _woodelf_hybrid(subject):
    return WoodelfExplainer(subject.model, subject.X).shap_values(subject.X, verbose=False)


def _woodelf_simple(subject):
    """Only for shallow trees."""
    by_feature = calculate_background_metric(subject.model, subject.X, subject.X, ShapleyValues(), verbose=False)
    return pd.DataFrame(by_feature)[subject.X.columns].to_numpy()


def million_cases(server, _):
    """SHAP and reasons for 100,000 and 1,000,000 rows: time, and the memory of the largest process."""
    print_header("A million cases", "Rows", "Step", "Time", "Largest process")
    subject = boosted(XGBRegressor, 1_000_000)
    for n_rows in (100_000, 1_000_000):
        table = subject.X[:n_rows].assign(id=np.arange(n_rows))
        with Server(server.folder / f"cases-{n_rows}", log_level="warning") as fresh:
            inputs = {"models": fresh.upload_model(subject.model), "dataset": fresh.upload_dataset(table.to_parquet())}
            for method in ("reasons", "shap"):
                job = measure_step(fresh, n_rows, f"`{method}`", partial(_finish, fresh, method, inputs))
                if method == "reasons":
                    n_lines = measure_step(fresh, n_rows, "Its table, as CSV", partial(_count_lines, fresh, job))
                    assert n_lines == n_rows + 1


def _finish(server, method, inputs):
    """The job's id, once its whole result has been received."""
    job = server.submit({"method": method, "n_rows": None}, **inputs, id_column="id")
    status = job["status"]
    while status in ("queued", "running"):
        with server.http.stream("GET", f"/v1/jobs/{job['id']}", headers={"Prefer": "wait=60"}) as response:
            for _ in response.iter_raw():
                pass
        status = server.http.get("/v1/jobs").json()["items"][0]["status"]
    assert status == "succeeded", server.job(job)["error"]
    return job["id"]


def _count_lines(server, job_id):
    with server.http.stream("GET", f"/v1/jobs/{job_id}/table", timeout=600) as response:
        return sum(block.count(b"\n") for block in response.raise_for_status().iter_bytes())
