"""The eucalyptus study: its table, its splits, and each row of the paper's two tables as a candidate."""

import pandas as pd

from explain import Challenger, Explainer
from explain.tables.read import read_table

ORDER = ["low", "average", "good", "best"]
LOCATION = ["Abbrev", "Rep", "Locality", "Map_Ref"]
DEGREES = ["39__38", "39__00", "40__11", "39__50", "40__57", "41__12", "40__36", "41__08", "41__16", "40__00", "39__43"]
LATITUDE = {"Latitude": {level: int(level[:2]) + int(level[4:]) / 60 for level in [*DEGREES, "82__32"]}}

_PAPERS = {"missing": "drop", "encoding": "one_hot"}
_REGRESSION = {"learner": "regression_tree", **_PAPERS}
PAPER = [
    {"name": "tree", "learner": "tree", **_PAPERS},
    {"name": "binary trees", "learner": "binary_trees", **_PAPERS},
    {"name": "regression tree", **_REGRESSION},
    {"name": "imputed", **_REGRESSION, "missing": "impute"},
    {"name": "no location", **_REGRESSION, "exclude": LOCATION},
    {"name": "numeric latitude", **_REGRESSION, "exclude": LOCATION, "recode": LATITUDE},
    {"name": "xgboost, 5 rounds", "learner": "xgboost", "params": {"n_estimators": 5}},
]
OURS = [{"learner": learner, "exclude": LOCATION} for learner in ("ordinal_logistic", "additive")]


def table(data_dir):
    return read_table(data_dir / "eucalyptus.arff")[0]


def paper_splits(data_dir):
    splits = pd.read_csv(data_dir / "eucalyptus_paper_splits.csv").query("family == 'ordinal'")
    return [[int(row) for row in rows.split()] for rows in splits["train_rows"]]


def challenge(data_dir, n_workers=None, **options):
    explainer = Explainer(None, table(data_dir), target="Utility", class_order=ORDER, n_workers=n_workers)
    return explainer.run(Challenger(drop_classes=["none"], complete_test_rows=True, **options))
