"""A team's own package, as the tests of trusted modules install it."""

import enum
import re
from shutil import which  # noqa: F401  What the package only imports must not be trusted.

import numpy as np
import pandas as pd
from feature_engine.encoding import MeanEncoder
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import Ridge


class Unit(enum.Enum):
    THOUSANDS = 1000


def ratios(rows):
    return rows.assign(monthly=rows["amount"] / rows["term"])


def centred_on_the_batch(rows):
    return rows - rows.mean()


class TooLarge(Exception):
    """Pickle cannot rebuild it, since its arguments are not those that it hands on."""

    def __init__(self, column, value):
        super().__init__(f"{column} cannot be {value}")


def within_limit(rows):
    if rows["amount"].max() > 1e6:
        raise TooLarge("amount", "so large")
    return rows


def chance_of_default(rows):
    chance = (rows["amount"] / 40 + 0.1 * rows["job"].cat.codes).clip(0, 1)
    return np.column_stack([1 - chance, chance])


class JobMeans(TransformerMixin, BaseEstimator):
    """It holds pandas objects, and records no columns."""

    def fit(self, rows, target):
        self.means_ = target.groupby(rows["job"]).mean()
        self.bonus_ = {("clerk", 12): 1.0, None: 0.0}
        self.unit_ = Unit.THOUSANDS
        self.pattern_ = re.compile("^c", re.IGNORECASE)
        return self

    def transform(self, rows):
        bonus = [self.bonus_.get(key, self.bonus_[None]) for key in zip(rows["job"], rows["term"], strict=True)]
        job = rows["job"].map(self.means_) + bonus + rows["job"].str.contains(self.pattern_)
        return pd.DataFrame({"job": job, "amount": rows["amount"] / self.unit_.value})


class Cutoff(ClassifierMixin, BaseEstimator):
    """Its probabilities come in columns that are not in the order of its classes."""

    def fit(self, rows, target):
        self.feature_names_in_ = np.array(rows.columns, dtype=object)
        self.classes_ = np.unique(target)
        return self

    def predict_proba(self, rows):
        chance = (rows["amount"] / 30).clip(0, 1)
        return pd.DataFrame({self.classes_[1]: chance, self.classes_[0]: 1 - chance})

    def predict(self, rows):
        return self.predict_proba(rows).idxmax(axis=1).to_numpy()


class Floored(Ridge):
    def predict(self, rows):
        return np.maximum(super().predict(rows), 1)


class Monotone(IsotonicRegression):
    pass


class Halved(MeanEncoder):
    def transform(self, rows):
        return super().transform(rows) / 2


class Outer:
    class Inner(Ridge):
        pass
