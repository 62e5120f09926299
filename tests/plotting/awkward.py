"""Results of every method on a table whose names and values are hard to show."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from explain import Compare, Explainer
from explain.methods import METHODS
from tests.support.requests import request_of

DOTTED, SCRIPT, FORMULA = "a.b", "</script><script>alert(1)</script>", "=1+1"
LONG = "average_monthly_household_income_before_tax_and_transfers_in_constant_2015_dollars"
FOREIGN = "年間の世帯収入と地域の平均との差額 Доход"
NUMBERS = [DOTTED, FORMULA, LONG]
TEXT = [SCRIPT, FOREIGN]
LEVELS = ["@SUM(A1)", "<img src=x onerror=alert(1)>", "__proto__", 'say "hi", \\ twice', "bell\x07", "W" * 40]
CLASSES = ["-1+2", "<b>bold</b>", "a class whose name goes on for much too long", *(f"class {n}" for n in range(9))]
MODEL = "<i>forest</i> & co"


def table(n_rows=240):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            DOTTED: random.normal(0, 1e-5, n_rows),
            SCRIPT: random.choice(LEVELS, n_rows),
            FORMULA: random.integers(1990, 1996, n_rows),
            LONG: random.lognormal(16, 1, n_rows),
            FOREIGN: random.choice([f"地域{n}" for n in range(30)], n_rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 400, n_rows), "D"),
        }
    )
    amount = (
        1e5 * frame[DOTTED] * (frame[FORMULA] - 1992)
        + frame[SCRIPT].str.len() / 8
        + np.log(frame[LONG])
        + frame[FORMULA]
    )
    return frame.assign(
        **{LONG: frame[LONG].mask(random.random(n_rows) < 0.1)},
        amount=amount,
        kind=pd.qcut(amount, len(CLASSES), labels=CLASSES).astype(str),
    )


def fitted(estimator, target):
    frame = table()
    columns = make_column_transformer((SimpleImputer(), NUMBERS), (OneHotEncoder(sparse_output=False), TEXT))
    return make_pipeline(columns, estimator).fit(frame[NUMBERS + TEXT], frame[target])


def seasonal(frame):
    return 2000 + np.sin(frame["day"].dt.dayofyear / 58) * 4 + 1e5 * frame[DOTTED]


@cache
def explainer(target):
    if target == "amount":
        models = {MODEL: fitted(RandomForestRegressor(8, random_state=0), target), "seasonal": seasonal}
        return Explainer(models, table().drop(columns="kind"), target=target)
    return Explainer({MODEL: fitted(RandomForestClassifier(8, random_state=0), target)}, table(), target=target)


@cache
def result(method, target):
    goal = {"min": 2013} if target == "amount" else {"output": CLASSES[1]}
    request = request_of(method, groups_in=SCRIPT, n_splits=2, n_ice=5, n_permutations=8, n_background=10, goal=goal)
    if "candidates" in method.model_fields:
        return Explainer(None, table()[[*NUMBERS, *TEXT, target]], target=target).run(request)
    if method is Compare and target == "kind":
        model = fitted(RandomForestClassifier(8, random_state=0), target)
        return Explainer({MODEL: model}, table(), target=target, reference=table()[:120]).run(request)
    return explainer(target).run(request)


CASES = [(method, target) for method in METHODS for target in ("amount", "kind")]
IDS = [f"{method.__name__}-{target}" for method, target in CASES]
