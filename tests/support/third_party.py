"""A table for pipelines of other libraries' steps, and the check that their files explain it rightly from a CSV."""

import os
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

from explain import Explainer, PartialDependence, dump_model
from explain.models.files.load import load_model
from explain.tables.read import read_table
from tests.support import oracle

PACKAGES = Path(__file__).with_name("packages")


def loans(n_rows=160):
    """Features, a numeric target and a binary one. `branch` is text that looks like numbers."""
    random = np.random.default_rng(3)
    rows = pd.DataFrame({
        "amount": random.gamma(4, 2, n_rows).round(2),
        "job": random.choice(["clerk", "nurse", "cook", "pilot", "Cook"], n_rows, p=[0.4, 0.3, 0.2, 0.05, 0.05]),
        "share": random.uniform(0.05, 0.95, n_rows).round(3),
        "branch": random.choice(["007", "010", "1.50"], n_rows),
        "term": random.choice([12, 24, 36], n_rows),
        "income": np.where(random.random(n_rows) < 0.2, np.nan, random.normal(5, 1, n_rows).round(2)),
        "town": pd.Series(random.choice(["Oslo", "Lima", "Pune", None], n_rows), dtype="str"),
    })  # fmt: skip
    risk = rows["amount"] / 4 + (rows["job"] == "nurse") + 2 * (rows["branch"] == "007") + rows["town"].isna()
    risk += rows["share"] + rows["term"] / 24 - rows["income"].fillna(3) / 2 + random.normal(0, 0.5, n_rows)
    return rows, risk, (risk > risk.quantile(0.7)).astype(int)


def fitted(model, rows, target):
    with warnings.catch_warnings(action="ignore"):
        return model.fit(rows, target)


def reloaded(model, folder, dump=dump_model, **options):
    path = folder / "model.skops"
    path.write_bytes(dump(model))
    return load_model(path, **options)


def csv_table(rows, folder):
    rows.to_csv(folder / "rows.csv", index=False)
    return read_table(folder / "rows.csv")[0]


def assert_curves_match(model, given, data, rows, engine):
    """The ICE curves of `given` on `data` equal a plain loop over the untouched `model` on the frame `rows`."""
    result = Explainer(given, data, n_workers=1).run(PartialDependence(grid_size=3, ice_rows=list(range(len(rows)))))
    found = result.models[0]
    assert found.engine == engine
    assert not [note for note in result.notes if note.code in ("engine-fallback", "unseen-levels")]
    with warnings.catch_warnings(action="ignore"):
        for effect in found.effects:
            expected = oracle.ice(model, rows, effect.feature, effect.grid)
            oracle.assert_close(oracle.stacked(effect.ice), expected, 1e-6)
    return found


def install_own_package(monkeypatch):
    """Make `acme_features` importable here and in child processes, and return it."""
    monkeypatch.syspath_prepend(PACKAGES)
    monkeypatch.setenv("PYTHONPATH", str(PACKAGES), prepend=os.pathsep)
    monkeypatch.setenv("EXPLAIN_TRUSTED_MODULES", "")  # so that a command's flag is undone too
    return import_module("acme_features")
