"""A generated table with every kind of column, and a target for each task."""

import numpy as np
import pandas as pd

ORDER = ["low", "mid", "high"]
FEATURES = ["size", "staff", "town", "open_late", "since"]


def shops(n_rows=300, seed=0):
    random = np.random.default_rng(seed)
    size, staff, days = random.normal(50, 10, n_rows), random.integers(1, 9, n_rows), random.integers(0, 900, n_rows)
    town, open_late = random.choice([*"abcd"], n_rows), random.random(n_rows) < 0.5
    sales = size / 10 + staff / 4 + 1.5 * np.isin(town, ["a", "c"]) + open_late + days / 500
    sales += random.normal(0, 0.7, n_rows)
    columns = {
        "size": np.where(random.random(n_rows) < 0.1, np.nan, size),
        "staff": staff,
        "town": pd.Series(town).mask(random.random(n_rows) < 0.05),
        "open_late": open_late,
        "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
        "sales": sales,
        "grade": np.take(ORDER, np.digitize(sales, [7.6, 9])),
        "thriving": sales > 8.5,
    }
    return pd.DataFrame(columns)
