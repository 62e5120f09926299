"""Every method's default request on wide tables, through the service, at a tenth of the size and in full."""

import ctypes
import time
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from benchmarks.scale import watching_memory
from benchmarks.subjects import SEED, Subject, generate
from benchmarks.timing import format_duration, format_ratio, print_header, print_row
from explain.methods import METHODS
from service.settings import MB
from tests.service.server import Server

N_ROWS = 2000
ROWS_PER_CLASS = 50
WORDS_PER_TEXT = 30
WORKER_MEMORY_MB = 1024
N_GROUPS = 3
METHOD_NAMES = [method.model_fields["method"].default for method in METHODS]
# Few bins and a share of the columns keep the training short, which the challenger repeats on every split.
BOOSTING = {"max_bin": 15, "colsample_bytree": 0.3, "reg_lambda": 1, "verbose": -1, "n_jobs": 1, "random_state": SEED}


def many_columns(is_boosted, n_columns):
    X, y = generate(N_ROWS, n_columns)
    model = LGBMRegressor(n_estimators=50, **BOOSTING) if is_boosted else Ridge(100)
    return Subject(model, X.iloc[:, ::-1], y)  # The columns that matter most come last.


def many_classes(is_boosted, n_classes):
    """100 columns, and as many rows as 100 classes need."""
    random = np.random.default_rng(SEED)
    classes = np.arange(100 * ROWS_PER_CLASS) % n_classes
    centres = random.normal(size=(n_classes, 100)) / np.sqrt(np.arange(100, 0, -1))
    X = pd.DataFrame(centres[classes] + random.normal(size=(len(classes), 100))).add_prefix("x")
    model = LGBMClassifier(n_estimators=20, num_leaves=8, **BOOSTING) if is_boosted else LogisticRegression()
    return Subject(model, X, pd.Series(classes).map("class {}".format))


def many_words(is_boosted, n_words):
    """Four numbers and a text, whose words follow Zipf's law."""
    random = np.random.default_rng(SEED)
    X, y = generate(N_ROWS, 4)
    words = (n_words ** random.random((N_ROWS, WORDS_PER_TEXT))).astype(int)
    X["text"] = [" ".join(f"word{word}" for word in text) for text in words]
    y += random.normal(size=n_words)[words].sum(axis=1) / 4
    vectorizer = TfidfVectorizer(vocabulary=[f"word{word}" for word in range(n_words)])
    columns = make_column_transformer((vectorizer, "text"), remainder="passthrough")
    final = LGBMClassifier(n_estimators=50, **BOOSTING) if is_boosted else LogisticRegression()
    return Subject(make_pipeline(columns, final), X, (y > y.median()).astype(int))


SHAPES = {"columns": (many_columns, 5000), "classes": (many_classes, 100), "words": (many_words, 20_000)}


class Inputs(NamedTuple):
    """The documents of a subject's uploads."""

    model: dict
    dataset: dict
    reference: dict | None


class Usage(NamedTuple):
    cpu_seconds: float
    """Of the server and all its workers together."""
    peak_bytes: int
    """Of the largest worker."""


def wide(server, is_wanted):
    """Default requests for linear models of 5,000 columns, 100 classes and TF-IDF, and of a tenth of each."""
    _print_table(server, is_wanted, "linear")


def wide_trees(server, is_wanted):
    """The same for LightGBM. It takes longer, since the challenger trains that on every split."""
    _print_table(server, is_wanted, "booster")


def _print_table(server, is_wanted, kind):
    columns = ("CPU at a tenth", "CPU", "Growth", "Memory at a tenth", "Memory", "Growth")
    print_header(f"Wide tables, within {WORKER_MEMORY_MB:,} MB a worker", "Subject", "Method", *columns)
    # The same workers run everything, so a row's memory includes what earlier rows left. The small sizes go first.
    folder = server.folder / f"wide-{kind}"
    with Server(folder, log_level="warning", worker_memory_mb=WORKER_MEMORY_MB) as limited:
        at_a_tenth = dict(_measure_all(limited, is_wanted, kind, divisor=10))
        for row, full in _measure_all(limited, is_wanted, kind, divisor=1):
            tenth = at_a_tenth[row]
            print_row(
                *row,
                format_duration(tenth.cpu_seconds),
                format_duration(full.cpu_seconds),
                format_ratio(full.cpu_seconds / tenth.cpu_seconds),
                f"{tenth.peak_bytes / MB:,.0f} MB",
                f"{full.peak_bytes / MB:,.0f} MB",
                format_ratio(full.peak_bytes / tenth.peak_bytes),
            )


def _measure_all(server, is_wanted, kind, divisor):
    """Yields each row's subject and method, and its usage. A subject's first job includes binding the model."""
    for noun, (make, full_size) in SHAPES.items():
        title = f"{full_size:,} {noun}, {kind}"
        methods = [method for method in METHOD_NAMES if is_wanted(f"{title}, {method}")]
        if methods:
            inputs = _upload(server, make(kind == "booster", full_size // divisor), "compare" in methods)
            for method in methods:
                yield (title, f"`{method}`"), _measure(server, method, inputs)


def _upload(server, subject, needs_reference):
    with warnings.catch_warnings(action="ignore"):
        subject.model.fit(subject.X, subject.y)
    table = subject.table.assign(group=[f"group {row % N_GROUPS}" for row in range(len(subject.X))])
    reference = None
    if needs_reference:
        resampled = table.sample(frac=1, replace=True, random_state=SEED, ignore_index=True)
        reference = server.upload_dataset(resampled.to_parquet())
    return Inputs(server.upload_model(subject.model), server.upload_dataset(table.to_parquet()), reference)


def _measure(server, method, inputs):
    analysis = {"method": method, **_options(method, inputs.model)}
    tables = {"reference_dataset_id": inputs.reference["id"]} if method == "compare" else {}
    workers = server.children
    # The server merges a small result itself, and leaves a large one to a worker.
    processes = [server.process, *workers]
    start = _cpu_seconds(processes)
    with watching_memory(lambda: workers) as sizes:
        job = server.submit(analysis, inputs.model, inputs.dataset, target="target", **tables)
        while job["status"] in ("queued", "running"):
            job = server.job(job, wait=60)
        assert job["status"] == "succeeded", (method, job["error"])
    return Usage(_cpu_seconds(processes) - start, max(sizes))


def _options(method, model):
    if method == "counterfactual":
        return {"goal": {"output": model["classes"][-1]} if model["classes"] else {"min": 1}}
    if method == "fairness":
        return {"by": ["group"]}
    if method == "reasons":
        # With the seed of `shap` it would reuse that job's background, but only where memory allowed keeping it.
        return {"seed": 1}
    return {}


def _cpu_seconds(processes):
    """From each process's own clock. psutil counts in steps of 10 ms, which is as long as the shortest jobs take."""
    total = 0
    for process in processes:
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(process.pid, ctypes.byref(clock)):
            raise ProcessLookupError(f"Process {process.pid} has ended.")
        total += time.clock_gettime(clock.value)
    return total
