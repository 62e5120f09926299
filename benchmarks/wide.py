"""Every method's default request on wide tables, through the service, at a tenth of the size and in full."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from benchmarks.scale import watching_memory
from benchmarks.subjects import SEED, Subject, generate
from benchmarks.timing import format_duration, print_header, print_row, time_once
from explain.methods import METHODS
from tests.service.server import Server

N_ROWS = 2000
ROWS_PER_CLASS = 50
WORDS_PER_TEXT = 30
VIEWS = ("chart", "table", "report")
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


def wide(server, is_wanted):
    """Default requests on 5,000 columns, 100 classes and a TF-IDF pipeline, and on a tenth of each."""
    print_header("Wide tables", "Subject", "Method", "Job", "Chart, table and page", "Result", "Largest worker")
    for noun, (make, full_size) in SHAPES.items():
        for kind in ("linear", "booster"):
            for size in (full_size // 10, full_size):
                title = f"{size:,} {noun}, {kind}"
                methods = [method for method in METHOD_NAMES if is_wanted(f"{title}, {method}")]
                if methods:
                    _measure(server.folder / f"{noun}-{kind}-{size}", title, make(kind == "booster", size), methods)


def _measure(folder, title, subject, methods):
    """The same workers run all the methods in turn. The first job's time includes binding the model."""
    with warnings.catch_warnings(action="ignore"):
        subject.model.fit(subject.X, subject.y)
    with Server(folder, log_level="warning") as server:
        model = server.upload_model(subject.model)
        dataset = server.upload_dataset(subject.table.to_parquet())
        for method in methods:
            with watching_memory(lambda: server.children) as sizes:
                job, job_seconds = time_once(partial(_finish, server, method, model, dataset))
                _, view_seconds = time_once(partial(_fetch_views, server, job))
            n_bytes = len(server.http.get(f"/v1/jobs/{job['id']}").content)
            durations = map(format_duration, (job_seconds, view_seconds))
            print_row(title, f"`{method}`", *durations, f"{n_bytes / 1e6:.1f} MB", f"{max(sizes) / 1e6:,.0f} MB")


def _finish(server, method, model, dataset):
    job = server.submit(method, model, dataset, target="target")
    while job["status"] in ("queued", "running"):
        job = server.job(job, wait=60)
    assert job["status"] == "succeeded", job["error"]
    return job


def _fetch_views(server, job):
    for view in VIEWS:
        server.http.get(f"/v1/jobs/{job['id']}/{view}").raise_for_status()
