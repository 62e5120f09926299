"""Tables in which it is known where a model errs, and by how much."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

from explain import Explainer, WeakSpots, adapt


@dataclass(frozen=True)
class Case:
    model: object
    table: pd.DataFrame
    roles: dict = field(default_factory=dict)

    def run(self, **options):
        return Explainer(self.model, self.table, target="y", n_workers=1, **self.roles).run(WeakSpots(**options))

    def spots(self, **options):
        return self.run(**options).models[0].spots


def features(n_rows, random, n_numbers=4):
    """Numbers from 0 to 1, named `x0` and so on, and a `region` with five levels."""
    table = pd.DataFrame(random.random((n_rows, n_numbers)), columns=[f"x{index}" for index in range(n_numbers)])
    return table.assign(region=random.choice(list("ABCDE"), n_rows))


def with_target(predict, table, y, weights=None, **hints):
    """A function of the whole table as the model."""
    model = adapt(predict, features=list(table), **hints)
    if weights is None:
        return Case(model, table.assign(y=y))
    return Case(model, table.assign(y=y, w=weights), {"weights": "w"})


def regression(table, errors, weights=None):
    """The model predicts `x0` less a half, and the target is that plus these errors."""
    return with_target(lambda rows: rows["x0"] - 0.5, table, table["x0"] - 0.5 + errors, weights, link="identity")


def classification(table, predict, true_chances, random, weights=None):
    y = (random.random(len(table)) < true_chances).astype(int)
    return with_target(predict, table, y, weights, classes=[0, 1])


def planted(table):
    """Three conditions, which 2% of the rows meet."""
    return (table["x1"] >= 0.6) & (table["x2"] <= 0.25) & (table["region"] == "C")


def steep_chances(rows):
    """Near a half only where `x0` is."""
    return expit(12 * (rows["x0"] - 0.5))


def meets(table, conditions):
    """Which rows meet a spot's conditions, by pandas alone."""
    inside = np.ones(len(table), bool)
    for condition in conditions:
        column = table[condition.feature]
        holds = column.isin(condition.levels or [])
        if condition.min is not None or condition.max is not None:
            holds = column.notna()
            if condition.min is not None:
                holds &= column >= condition.min
            if condition.max is not None:
                holds &= column <= condition.max
        inside &= (holds | (column.isna() & condition.missing)).to_numpy(bool)
    return inside
