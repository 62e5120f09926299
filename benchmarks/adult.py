"""The adult census data (Kohavi and Becker), and models of who earns over 50,000 dollars."""

import os
import warnings
from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.subjects import SEED, Subject

COLUMNS = "age work weight school years marriage job role race sex gain loss hours country income"
NUMBERS = ["age", "years", "gain", "loss", "hours"]
LEVELS = ["work", "marriage", "job", "role", "race", "sex", "country"]


def adult(model, as_categories=False):
    """The fitted model with all 32,561 rows, in a random order. None without the public data."""
    folder = os.environ.get("EXPLAIN_TEST_DATA")
    if not folder:
        return None
    table = pd.read_csv(Path(folder, "adult.data"), names=COLUMNS.split(), skipinitialspace=True)
    table = table.sample(frac=1, random_state=SEED, ignore_index=True)
    X = table[NUMBERS + LEVELS].astype(dict.fromkeys(LEVELS, "category") if as_categories else {})
    y = (table["income"] == ">50K").astype(int)
    with warnings.catch_warnings(action="ignore"):
        return Subject(model.fit(X, y), X, y)


def encoded(estimator):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(make_column_transformer((numbers, NUMBERS), (levels, LEVELS)), estimator)
