"""The models and tables that are timed. All but the student-debt study are generated."""

import os
import warnings
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR
from xgboost import XGBClassifier, XGBRegressor

from tests.support.lecture import TARGET, lecture

SEED = int(os.environ.get("BENCHMARK_SEED", "2027"))
"""Another seed gives other data and models, to show that nothing was tuned to these."""


@dataclass(frozen=True)
class Subject:
    """A fitted model, and the rows on which it is explained."""

    model: object
    X: pd.DataFrame
    y: pd.Series
    uploaded: object = None
    """What we explain, if `model` is only an estimator around it for the peers."""

    @property
    def table(self):
        return self.X.assign(target=self.y)

    def predict(self, X):
        """A regressor's prediction, or the second class's probability."""
        return self.model.predict_proba(X)[:, 1] if is_classifier(self.model) else self.model.predict(X)

    def head(self, n_rows):
        return replace(self, X=self.X[:n_rows], y=self.y[:n_rows])


def generate(n_rows, n_numeric, n_categorical=0, seed=SEED):
    """A table and its target. Every column matters, some far more than others, with curves and interactions."""
    random = np.random.default_rng(seed)
    effects = random.normal(size=n_numeric) / np.sqrt(np.arange(1, n_numeric + 1))
    level_counts = random.integers(3, 15, n_categorical)
    level_effects = [random.normal(size=n_levels) / 2 for n_levels in level_counts]
    x = random.normal(size=(n_rows, n_numeric)).round(4)
    y = np.sin(1.5 * x[:, ::2]) @ effects[::2] + x[:, 1::2] @ effects[1::2] + x[:, 0] * x[:, 1] / 2
    y += np.where(x[:, 2] > 0.5, np.abs(x[:, 3]), 0) + random.normal(size=n_rows) / 2
    X = pd.DataFrame(x, columns=[f"x{index}" for index in range(n_numeric)])
    for index, by_level in enumerate(level_effects):
        codes = random.integers(len(by_level), size=n_rows)
        X[f"kind{index}"] = np.char.add("level ", codes.astype(str))
        y += by_level[codes]
    return X, pd.Series(y)


def trained(model, n_rows, n_numeric, n_categorical=0, n_training=10_000):
    """The fitted model, with `n_rows` rows that it was not trained on."""
    X, y = generate(n_rows + n_training, n_numeric, n_categorical)
    if is_classifier(model):
        y = (y > y.median()).astype(int)
    with warnings.catch_warnings(action="ignore"):
        model.fit(X[n_rows:], y[n_rows:])
    return Subject(model, X[:n_rows], y[:n_rows])


def encoded(*steps):
    """A pipeline that scales numbers and one-hot encodes the other columns before these steps."""
    columns = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(columns, *steps)


def student_debt(model_name):
    """One of the study's models, or None without the public data."""
    folder = os.environ.get("EXPLAIN_TEST_DATA")
    if not folder:
        return None
    study = lecture(Path(folder))
    X = study.labelled[study.features].astype(float, errors="ignore")
    return Subject(study.models[model_name], X, study.labelled[TARGET])


def boosted(model_class, n_rows=10_000, n_numeric=20, n_trees=300):
    if model_class in (XGBRegressor, XGBClassifier):
        settings = {"n_estimators": n_trees, "learning_rate": 0.1}
    elif model_class in (LGBMRegressor, LGBMClassifier):
        settings = {"n_estimators": n_trees, "verbose": -1}
    else:
        settings = {"max_iter": n_trees, "early_stopping": False}
    return trained(model_class(**settings, random_state=SEED), n_rows, n_numeric)


SUBJECTS = {
    "student debt, forest": partial(student_debt, "forest"),
    "student debt, elastic net": partial(student_debt, "elastic net"),
    "student debt, neighbours": partial(student_debt, "neighbours"),
    "XGBoost regressor": partial(boosted, XGBRegressor),
    "XGBoost classifier": partial(boosted, XGBClassifier),
    "LightGBM regressor": partial(boosted, LGBMRegressor),
    "LightGBM classifier": partial(boosted, LGBMClassifier),
    "HistGradientBoosting regressor": partial(boosted, ensemble.HistGradientBoostingRegressor),
    "HistGradientBoosting classifier": partial(boosted, ensemble.HistGradientBoostingClassifier),
    "MLP pipeline": lambda: trained(encoded(MLPRegressor(max_iter=30, random_state=SEED)), 5000, 12, 4),
    "bare polynomial SVR": lambda: trained(SVR(kernel="poly"), 1000, 8, n_training=500),
    "small": partial(boosted, XGBRegressor, 2000),
    "large": partial(boosted, XGBRegressor, 100_000, n_trees=100),
    "wide": partial(boosted, XGBRegressor, 2000, 200, n_trees=100),
}
