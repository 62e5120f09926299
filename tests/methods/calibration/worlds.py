"""Generated rows whose true mean is known, so that a model can be exactly right, or wrong in a chosen way."""

import numpy as np
import pandas as pd
from scipy.special import expit

from explain import Explainer, adapt

FEATURES = ["risk", "age", "zone", "income"]
KINDS = ["probability", "rare", "counts", "frequency", "gamma", "lognormal", "pure premium", "normal"]


def true_mean(kind, rows):
    """Per unit of exposure, where there is one."""
    risk = rows["risk"].to_numpy()
    if kind == "probability":
        return expit(1.5 * risk - 0.5)
    if kind == "rare":
        return expit(0.8 * risk - 4.5)
    if kind == "normal":
        return 2 * risk
    return np.exp(0.5 * risk) * (100 if kind in ("gamma", "lognormal") else 0.15)


def draw(kind, n_rows, seed, factor=lambda rows: 1):
    """The target's mean is `true_mean` times `factor`, which the model knows nothing of."""
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "risk": random.normal(size=n_rows),
            "age": random.integers(18, 80, n_rows).astype(float),
            "zone": random.choice(6, n_rows, p=[0.4, 0.25, 0.2, 0.1, 0.04, 0.01]).astype(float),
            "income": np.where(random.random(n_rows) < 0.1, np.nan, random.lognormal(size=n_rows)),
            "years": random.uniform(0.1, 1, n_rows),
            "sampling": random.lognormal(0, 0.7, n_rows) * 1000,
        }
    )
    mean = true_mean(kind, rows) * factor(rows)
    years = rows["years"].to_numpy()
    targets = {
        "probability": lambda: random.binomial(1, mean),
        "rare": lambda: random.binomial(1, mean),
        "counts": lambda: random.poisson(mean * years),
        "frequency": lambda: random.poisson(mean * years) / years,
        "gamma": lambda: random.gamma(0.7, mean / 0.7),
        "lognormal": lambda: mean * random.lognormal(-0.5, 1, n_rows),
        "pure premium": lambda: random.gamma(random.poisson(mean * years), 1) / years,
        "normal": lambda: mean + random.normal(size=n_rows) * (1 + rows["zone"].to_numpy() / 2),
    }
    return rows.assign(y=targets[kind](), log_years=np.log(years))


def explainer(kind, rows, is_weighted=False):
    """Of the model that predicts `true_mean`."""
    roles = {"weights": "sampling"} if is_weighted else {}
    if kind in ("frequency", "pure premium"):
        roles = {"weights": "years"}
    if kind == "counts":
        roles["offset"] = "log_years"

    def model(table):
        mean = true_mean(kind, table)
        return np.column_stack([1 - mean, mean]) if kind in ("probability", "rare") else mean

    if kind in ("probability", "rare"):
        hints = {"classes": [0, 1]}
    else:
        hints = {"link": "identity" if kind == "normal" else "log"}
    return Explainer(adapt(model, features=FEATURES, **hints), rows, target="y", **roles)
