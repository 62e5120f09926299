"""Models for which there is no fast engine, and a table with the kinds of column that make predictions repeat."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.svm import SVR

FEATURES = ["a", "b", "c", "flag", "level", "rare"]


@cache
def table(n_rows=10_000):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(n_rows, 3)), columns=FEATURES[:3])
    frame["flag"] = random.integers(2, size=n_rows).astype(float)
    frame["level"] = random.integers(5, size=n_rows).astype(float)
    frame["rare"] = random.exponential(size=n_rows) * (random.random(n_rows) < 0.1)
    frame["y"] = frame["a"] * frame["b"] + frame["c"] + frame["flag"] + random.normal(size=n_rows)
    return frame


@cache
def polynomial_svr(n_rows=2000):
    training = table().head(n_rows)
    return SVR(kernel="poly", coef0=1).fit(training[FEATURES], training["y"])
