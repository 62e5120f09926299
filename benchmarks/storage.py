"""What it costs to verify stored tables, and to erase what is deleted."""

import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.timing import format_duration, print_header, print_row, time_once, time_repeatedly
from explain.tables.checked_file import CHECKSUM_BYTES
from explain.tables.table import Table
from tests.service.storage.traces import await_erasure

SHAPES = [(1_000, 10), (200, 5_000), (1_000_000, 50)]
N_DELETIONS = 5


def storage(server, _):
    """Verifying a stored table, and the time from a deletion until no byte of it is left."""
    print_header("Verifying", "Table", "File", "Open", "Open, if 0.1.0 stored it", "Read every column")
    for shape in SHAPES:
        with TemporaryDirectory() as folder:
            _print_verification(shape, Path(folder, "table"))
    print_header("Erasing", "What", "Deletions", "Longest", "Goal")
    longest = max(_seconds_to_erase(server, f"erased-level-{number}") for number in range(N_DELETIONS))
    print_row("A dataset and a job on it", N_DELETIONS, format_duration(longest), "under 10 s")


def _print_verification(shape, path):
    Table.from_frame(pd.DataFrame(np.random.default_rng(0).random(shape))).save(path)
    size = path.stat().st_size
    opening = _median_time(lambda: Table.open(path))
    table = Table.open(path)
    reading = _median_time(lambda: [len(table.column(name)) for name in table.info.names])
    with path.open("r+b") as file:
        file.truncate(size - CHECKSUM_BYTES)
    opening_old = _median_time(lambda: Table.open(path))
    print_row(f"{shape[0]:,} x {shape[1]:,}", f"{size / 1e6:,.1f} MB", opening, opening_old, reading)


def _median_time(function):
    return format_duration(statistics.median(time_repeatedly(function, seconds=2, max_runs=5)[1]))


def _seconds_to_erase(server, marker):
    frame = pd.DataFrame({"level": [marker, "other"] * 50, "y": np.arange(100) % 2 + np.linspace(0, 0.1, 100)})
    dataset = server.upload_dataset(frame)
    job = server.finish("challenger", [], dataset, target="y")
    server.http.delete(f"/v1/jobs/{job['id']}").raise_for_status()
    server.http.delete(f"/v1/datasets/{dataset['id']}").raise_for_status()
    return time_once(lambda: await_erasure(marker, server.folder))[1]
