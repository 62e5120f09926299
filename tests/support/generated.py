"""A generated table with every kind of column, and pipelines that take it."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

NUMBERS = ["size", "gappy", "count", "noise"]
TEXT = ["colour", "shape"]
FEATURES = ["size", "colour", "gappy", "count", "shape", "noise"]
GRADES = ["low", "mid", "high"]


def mixed_table(n_rows=200, seed=0):
    """Targets: `amount` (a number), `passed` (two classes) and `grade` (three, in the order of GRADES)."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": random.normal(10, 3, n_rows),
            "colour": random.choice(["red", "green", "blue", "grey"], n_rows),
            "gappy": random.exponential(size=n_rows),
            "count": random.integers(0, 6, n_rows),
            "shape": random.choice(["round", "flat"], n_rows),
            "noise": random.normal(size=n_rows),
        }
    )
    amount = (
        frame["size"] + 3 * (frame["colour"] == "red") * frame["gappy"] - frame["count"] + random.normal(size=n_rows)
    )
    return frame.assign(
        gappy=frame["gappy"].mask(random.random(n_rows) < 0.2),
        colour=frame["colour"].mask(random.random(n_rows) < 0.1),
        amount=amount,
        passed=np.where(amount > amount.median(), "yes", "no"),
        grade=pd.qcut(amount, 3, labels=GRADES).astype(str),
    )


def encoded(*steps, numbers=None, text=None):
    numbers = numbers or make_pipeline(SimpleImputer(), StandardScaler())
    text = text or OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(make_column_transformer((numbers, NUMBERS), (text, TEXT)), *steps)


def fitted(estimator, target, **columns):
    training = mixed_table(300, seed=99)
    return encoded(estimator, **columns).fit(training[FEATURES], training[target])
