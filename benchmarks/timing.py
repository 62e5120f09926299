"""Clocks and tables."""

import os
import platform
import statistics
import time
from importlib.metadata import version
from pathlib import Path


def times(work, seconds=2.0, most=25):
    """Run it at least once, and again while there is time. Returns its last answer, and each run's duration."""
    durations = []
    while not durations or (sum(durations) < seconds and len(durations) < most):
        start = time.perf_counter()
        answer = work()
        durations.append(time.perf_counter() - start)
    return answer, durations


def median_time(work, seconds=2.0):
    return statistics.median(times(work, seconds)[1])


def duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def ratio(value):
    return f"{value:.0f}×" if value >= 10 else f"{value:.1f}×" if value >= 0.1 else f"{value:.2f}×"


def print_header(title, *columns):
    print(f"\n### {title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def machine():
    lines = Path("/proc/cpuinfo").read_text().splitlines() if platform.system() == "Linux" else []
    processor = next((line.split(": ")[1] for line in lines if line.startswith("model name")), platform.machine())
    peers = ["scikit-learn", "dalex", "shap", "woodelf-explainer", "lightgbm", "numpy", "numba"]
    releases = ", ".join(f"{name} {version(name)}" for name in peers)
    return f"{os.cpu_count()} cores of {processor}; Python {platform.python_version()}, {releases}."
