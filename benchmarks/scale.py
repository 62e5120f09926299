"""Cold starts, and a table of a million rows."""

import threading
import time
from contextlib import contextmanager, suppress
from functools import partial

import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
from xgboost import XGBRegressor

from benchmarks.subjects import SUBJECTS, boosted
from benchmarks.timing import format_duration, print_header, print_row, time_once, time_repeatedly
from explain.models.files.save import dump_model
from tests.service.server import Server


def cold(server, _):
    """A second start, and a new model's first result."""
    print_header("Cold starts", "Step", "Time")
    fresh = Server(server.folder / "cold", demo=True)
    fresh.start().stop()
    _, seconds = time_once(fresh.start)
    print_row("A second start, until ready", format_duration(seconds))
    try:
        subject = SUBJECTS["student debt, forest"]()
        if subject is None:
            return
        model_file = dump_model(subject.model)
        dataset = fresh.upload_dataset(subject.table)
        _, seconds = time_once(
            lambda: fresh.run("permutation_importance", fresh.upload_model(model_file), dataset, target="target")
        )
        print_row("From uploading the student-debt forest to its first importance table", format_duration(seconds))
    finally:
        fresh.stop()


def million(server, _):
    """All rows of 100,000 and 1,000,000 x 50, under 100 boosted trees."""
    subject = boosted(XGBRegressor, 1_000_000, 49, n_trees=100)
    print_header("A million rows", "Rows", "Step", "Time", "Largest process")
    for n_rows in (100_000, 1_000_000):
        path = server.folder / "large.csv"
        pyarrow.csv.write_csv(pa.Table.from_pandas(subject.head(n_rows).table), path)
        durations = time_repeatedly(partial(pd.read_csv, path))[1]
        print_row(f"{n_rows:,}", "`pandas.read_csv`", format_duration(min(durations)), "")
        with Server(server.folder / f"rows-{n_rows}") as fresh:
            fresh.wait_until_idle()
            model = fresh.upload_model(subject.model)
            dataset = measure_step(fresh, n_rows, "Upload", partial(_upload, fresh, path))
            for analysis in ({"method": "permutation_importance", "n_repeats": 10}, {"method": "partial_dependence"}):
                job = partial(fresh.run, analysis | {"n_rows": None}, model, dataset, target="target")
                measure_step(fresh, n_rows, f"`{analysis['method']}`", job)


def _upload(server, path):
    with path.open("rb") as file:
        return server.http.post("/v1/datasets", files={"file": file}).raise_for_status().json()


def measure_step(server, n_rows, title, work):
    """Print one row for `work`, and return its answer."""
    with watching_memory(lambda: [psutil.Process(server.process.pid), *server.children]) as sizes:
        answer, seconds = time_once(work)
    print_row(f"{n_rows:,}", title, format_duration(seconds), f"{max(sizes) / 1e6:,.0f} MB")
    return answer


@contextmanager
def watching_memory(find_processes):
    """Collects the resident sizes of the processes that the function returns, mapped files included."""
    sizes = []
    is_done = threading.Event()

    def watch():
        while not is_done.is_set():
            with suppress(psutil.NoSuchProcess):
                sizes.extend(process.memory_info().rss for process in find_processes())
            time.sleep(0.02)

    threading.Thread(target=watch).start()
    try:
        yield sizes
    finally:
        is_done.set()
