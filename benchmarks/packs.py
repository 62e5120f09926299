"""A whole validation pack from one command: a report with a target, groups and a reference table, written as a page."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor

from benchmarks.adult import adult
from benchmarks.subjects import SEED
from benchmarks.timing import format_duration, median_time, print_header, print_row
from explain import dump_model
from tests.service.server import environment

N_POLICIES = 100_000


def packs(server, is_wanted):
    """The command's whole time for a full report, on the adult data and on a claim-frequency model."""
    print_header("A validation pack from one command", "Model", "Rows", "Reference rows", "Time")
    for name, make in {"Adult, LightGBM": _census, "Claim frequency, Poisson LightGBM": _claims}.items():
        made = make() if is_wanted(f"{name} packs") else None
        if made is None:
            continue
        model, table, reference, flags = made
        folder = server.folder
        (folder / "model.skops").write_bytes(dump_model(model))
        table.to_csv(folder / "table.csv", index=False)
        reference.to_csv(folder / "reference.csv", index=False)
        words = f"report model.skops table.csv --reference reference.csv {flags} -o pack.html".split()
        command = [Path(sys.executable).with_name("explain"), *words]
        run = partial(subprocess.run, command, cwd=folder, env=environment(), check=True, capture_output=True)
        print_row(name, f"{len(table):,}", f"{len(reference):,}", format_duration(median_time(run, seconds=20)))


def _census():
    """Fitted on one half of the rows, and validated on the other."""
    subject = adult(LGBMClassifier(verbose=-1), as_categories=True)
    if subject is None:
        return None
    half = len(subject.X) // 2
    model = subject.model.fit(subject.X[:half], subject.y[:half])
    return model, subject.table[half:], subject.table[:half], "--target target --by sex,race"


def _claims():
    """Fitted on one year's policies, and validated on the next year's."""
    random = np.random.default_rng(SEED)
    last_year = _policies(random)
    features = last_year.drop(columns=["claims", "log_exposure", "gender"])
    model = LGBMRegressor(objective="poisson", num_leaves=8, verbose=-1)
    model.fit(features, last_year["claims"], init_score=last_year["log_exposure"])
    return model, _policies(random), last_year, "--target claims --offset log_exposure --by gender"


def _policies(random):
    policies = pd.DataFrame(
        {
            "driver_age": random.integers(18, 85, N_POLICIES),
            "vehicle_age": random.integers(0, 20, N_POLICIES),
            "power": random.integers(4, 15, N_POLICIES),
            "bonus": (50 + random.gamma(2, 12, N_POLICIES)).round(),
            "region": pd.Categorical(random.choice(list("ABCDEF"), N_POLICIES)),
            "fuel": pd.Categorical(random.choice(["diesel", "petrol"], N_POLICIES)),
            "gender": random.choice(["female", "male"], N_POLICIES),
            "log_exposure": np.log(random.uniform(0.05, 1, N_POLICIES)),
        }
    )
    log_rate = -3.7 + 0.7 * (policies["driver_age"] < 25) + 0.012 * policies["bonus"] + 0.05 * policies["power"]
    return policies.assign(claims=random.poisson(np.exp(log_rate + policies["log_exposure"])))
