"""Models that take an offset, each beside its own library's prediction with that offset."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from scipy.special import expit, logit
from sklearn.compose import make_column_transformer
from sklearn.decomposition import KernelPCA
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from explain import Explainer, adapt

FEATURES = ["age", "power", "zone"]
LINKS = {"identity": lambda values: values, "log": np.log, "logit": logit}
TARGETS = {"identity": "cost", "log": "claims", "logit": "claimed"}


def policies(n_rows=400, seed=0):
    """The young have short policies, so `age` is a stand-in for the offset. It has no effect of its own."""
    random = np.random.default_rng(seed)
    age = random.integers(18, 30, n_rows).astype(float)
    power = random.normal(size=n_rows).round(1)
    zone = random.integers(0, 3, n_rows).astype(float)
    offset = (age - 30) / 4 + random.uniform(-0.2, 0.2, n_rows)
    margin = 0.6 * power + 0.5 * (zone == 1) * (power > 0) + offset
    return pd.DataFrame(
        {
            "age": age,
            "power": power,
            "zone": zone,
            "log_years": offset,
            "claims": random.poisson(np.exp(margin + 2)),
            "claimed": random.binomial(1, expit(margin + 1)),
            "cost": margin + 8 + random.normal(0, 0.3, n_rows),
        }
    )


TRAIN = policies()


@dataclass(frozen=True)
class Subject:
    model: Any
    link: str
    engine: str
    own_predict: Callable[[pd.DataFrame, np.ndarray], np.ndarray]

    @property
    def target(self):
        return TARGETS[self.link]

    @property
    def output(self):
        return "1" if self.link == "logit" else "prediction"

    def predict(self, table, **changes):
        """The library's prediction for the table's rows with these columns changed; of a classifier, for class 1."""
        table = table.assign(**changes)
        return np.asarray(self.own_predict(table[FEATURES], table["log_years"].to_numpy()), dtype=float)

    def explainer(self, table, **roles):
        roles = {"offset": "log_years"} | roles
        return Explainer(self.model, table[[*FEATURES, "log_years", self.target]], self.target, **roles)


def xgboost_booster(objective, link, **settings):
    def matrix(rows, offsets, **more):
        return xgboost.DMatrix(rows, base_margin=offsets, nthread=1, **more)

    training = matrix(TRAIN[FEATURES], TRAIN["log_years"], label=TRAIN[TARGETS[link]])
    booster = xgboost.train({"objective": objective, "nthread": 1} | settings, training, 12)
    engine = "predict" if settings.get("booster") == "gblinear" else "trees"
    return Subject(booster, link, engine, lambda rows, offsets: booster.predict(matrix(rows, offsets)))


def _xgboost_classifier():
    model = xgboost.XGBClassifier(n_estimators=12, max_depth=3, n_jobs=1)
    model.fit(TRAIN[FEATURES], TRAIN["claimed"], base_margin=TRAIN["log_years"])
    return Subject(model, "logit", "trees", lambda rows, offsets: model.predict_proba(rows, base_margin=offsets)[:, 1])


def _lightgbm(kind, link, inverse, **settings):
    model = kind(n_estimators=12, num_leaves=6, n_jobs=1, verbose=-1, **settings)
    model.fit(TRAIN[FEATURES], TRAIN[TARGETS[link]], init_score=TRAIN["log_years"])
    return Subject(model, link, "trees", lambda rows, offsets: inverse(model.predict(rows, raw_score=True) + offsets))


def _sklearn(model, link, engine):
    """scikit-learn fits without an offset, which can be added all the same."""
    model.fit(TRAIN[FEATURES], TRAIN[TARGETS[link]])
    by_link = {
        "identity": lambda rows, offsets: model.predict(rows) + offsets,
        "log": lambda rows, offsets: model.predict(rows) * np.exp(offsets),
        "logit": lambda rows, offsets: expit(logit(model.predict_proba(rows)[:, 1]) + offsets),
    }
    return Subject(model, link, engine, by_link[link])


def _statsmodels_exposure():
    fitted = smf.glm(
        "claims ~ age + power * C(zone)", TRAIN, family=sm.families.Poisson(), exposure=np.exp(TRAIN["log_years"])
    ).fit()
    return Subject(
        fitted, "log", "predict", lambda rows, offsets: fitted.predict(rows.reset_index(), exposure=np.exp(offsets))
    )


def rate(rows):
    return np.exp(2 + 0.6 * rows["power"] + 0.3 * rows["zone"] + 0 * rows["age"])


def _one_hot():
    return make_column_transformer((OneHotEncoder(), ["zone"]), remainder="passthrough")


_MAKERS = {
    "xgboost poisson": lambda: xgboost_booster("count:poisson", "log", max_depth=3, eta=0.6),
    "xgboost regression": lambda: xgboost_booster("reg:squarederror", "identity", max_depth=3),
    "xgboost classifier": _xgboost_classifier,
    "lightgbm tweedie": lambda: _lightgbm(lightgbm.LGBMRegressor, "log", np.exp, objective="tweedie"),
    "lightgbm steep": lambda: _lightgbm(lightgbm.LGBMClassifier, "logit", lambda raw: expit(2 * raw), sigmoid=2),
    "poisson glm": lambda: _sklearn(
        make_pipeline(_one_hot(), PoissonRegressor(solver="newton-cholesky")), "log", "linear"
    ),
    "least squares": lambda: _sklearn(LinearRegression(), "identity", "linear"),
    "neighbours": lambda: _sklearn(KNeighborsRegressor(weights="distance"), "identity", "neighbors"),
    "network": lambda: _sklearn(MLPClassifier((4,), solver="lbfgs", tol=0.05, random_state=0), "logit", "predict"),
    "mixing step": lambda: _sklearn(make_pipeline(KernelPCA(2), LogisticRegression()), "logit", "predict"),
    "statsmodels": _statsmodels_exposure,
    "function": lambda: Subject(
        adapt(rate, link="log"), "log", "predict", lambda rows, offsets: rate(rows) * np.exp(offsets)
    ),
}
NAMES = list(_MAKERS)


@cache
def subject_named(name):
    return _MAKERS[name]()
