"""Timing a function, and printing Markdown tables."""

import os
import platform
import statistics
import time
from importlib.metadata import version
from pathlib import Path


def time_once(work):
    """Its answer, and the seconds that it took."""
    start = time.perf_counter()
    answer = work()
    return answer, time.perf_counter() - start


def time_repeatedly(work, seconds=2.0, max_runs=25):
    """Run it once, and again until `seconds` or `max_runs` is reached. Return its last answer, and each duration."""
    durations = []
    while not durations or (sum(durations) < seconds and len(durations) < max_runs):
        answer, elapsed = time_once(work)
        durations.append(elapsed)
    return answer, durations


def median_time(work, seconds=2.0):
    _, durations = time_repeatedly(work, seconds)
    return statistics.median(durations)


def format_duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def format_ratio(value):
    if value >= 10:
        return f"{value:.0f}×"
    if value >= 0.1:
        return f"{value:.1f}×"
    return f"{value:.2f}×"


def print_header(title, *columns):
    print(f"\n### {title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def machine():
    """One line that names the processor and the libraries' versions."""
    lines = Path("/proc/cpuinfo").read_text().splitlines() if platform.system() == "Linux" else []
    processor = next((line.split(": ")[1] for line in lines if line.startswith("model name")), platform.machine())
    libraries = [
        "scikit-learn",
        "dalex",
        "shap",
        "woodelf-explainer",
        "treecf",
        "dice-ml",
        "fairlearn",
        "pysubgroup",
        "lightgbm",
        "numpy",
        "numba",
    ]
    versions = ", ".join(f"{name} {version(name)}" for name in libraries)
    return f"{os.cpu_count()} cores of {processor}; Python {platform.python_version()}, {versions}."
