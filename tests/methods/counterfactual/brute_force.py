"""Small problems in whole numbers and levels, and their nearest counterfactuals from trying every row."""

from itertools import product

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

VALUES = {"a": range(8), "b": range(-3, 4), "c": range(1, 6), "kind": ["p", "q", "r", "s"], "flag": [False, True]}
NUMBERS = ["a", "b", "c"]
EVERY_ROW = pd.DataFrame(product(*VALUES.values()), columns=list(VALUES))
SCALES = {"a": 7.0, "b": 4.3, "c": 2.9}


def problem(seed, n_rows=300):
    """A table that has every value, and a target with effects of random shapes."""
    random = np.random.default_rng(seed)
    table = EVERY_ROW.sample(n_rows, random_state=seed, ignore_index=True)
    codes = {name: pd.factorize(table[name], sort=True)[0] for name in table}
    effects = {name: random.normal(size=len(values)).cumsum()[codes[name]] for name, values in VALUES.items()}
    return table, sum(effects.values()) + effects["a"] * effects["kind"] / 2 + random.normal(size=n_rows) / 2


def encoded(estimator):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    levels = OneHotEncoder(sparse_output=False)
    return make_pipeline(make_column_transformer((numbers, NUMBERS), (levels, ["kind", "flag"])), estimator)


def distances_from(case):
    """`[row of EVERY_ROW, feature]`."""
    distances = EVERY_ROW.ne(case).astype(float)
    for name, scale in SCALES.items():
        distances[name] = (EVERY_ROW[name] - case[name]).abs() / scale
    return distances


def nearest_distances(case, meets_goal, max_changes=3, fixed=(), limits=None, earlier=()):
    """The distances of all allowed rows that meet the goal, ascending. `earlier` are sets of features."""
    distances = distances_from(case)
    is_changed = distances > 0
    is_allowed = meets_goal & (is_changed.sum(axis=1) <= max_changes) & ~is_changed[list(fixed)].any(axis=1)
    for name, limit in (limits or {}).items():
        new = EVERY_ROW[name]
        if "levels" in limit:
            is_within = new.isin(limit["levels"])
        else:
            is_within = new.between(limit.get("min", -np.inf), limit.get("max", np.inf))
            is_within &= {None: True, "up": new > case[name], "down": new < case[name]}[limit.get("direction")]
        is_allowed &= is_within | ~is_changed[name]
    for features in earlier:
        is_allowed &= ~is_changed[list(features)].all(axis=1)
    return np.sort(distances.sum(axis=1)[is_allowed])


def changed(case, alternative):
    """A frame of the one row that an alternative proposes."""
    return pd.DataFrame([dict(case) | {change.feature: change.new_value for change in alternative.changes}])
