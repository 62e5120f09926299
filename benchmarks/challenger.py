"""Prints the figures of docs/challenger.md: `python -m benchmarks.challenger DATA_DIR [study] [speed] [wine]`."""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.timing import duration, median_time, print_header, print_row, ratio
from explain import Challenger, Explainer
from explain.analysis.workspace import Workspace
from explain.contest.arena import Terms
from explain.contest.candidates import Candidate
from explain.contest.rounds import play
from explain.tables.read import read_table
from tests.whitebox import eucalyptus

LEAVES = {"min_samples_split": 20, "min_samples_leaf": 7}


def print_standings(title, result):
    frame = result.to_frame().drop(columns=["role", "percent_of_baseline"])
    print_header(title, *frame.columns)
    for row in frame.itertuples(index=False):
        print_row(*("" if pd.isna(cell) else f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row))


def study(folder):
    options = {"splits": eucalyptus.paper_splits(folder), "candidates": eucalyptus.PAPER + eucalyptus.OURS}
    result = eucalyptus.challenge(folder, black_box="xgboost", **options)
    print_standings("The paper's splits", result)
    print("\nThe no-location tree leans on", result.contenders[4].importances[0])
    print_standings("The defaults", eucalyptus.challenge(folder))


def wine(folder):
    table, _ = read_table(folder / "winequality-red.csv")
    result = Explainer(None, table, target="quality", class_order=range(3, 9)).run(Challenger())
    print_standings("Red wine", result)


class BinaryTrees(BaseEstimator):
    def fit(self, x, y):
        cuts = [(y > rank).astype(float) for rank in (1, 2, 3)]
        self.trees_ = [DecisionTreeRegressor(**LEAVES, ccp_alpha=0.01 * cut.var()).fit(x, cut) for cut in cuts]
        return self

    def predict(self, x):
        return 1 + sum(tree.predict(x) for tree in self.trees_)


class OrdinalLogistic(BaseEstimator):
    """scikit-learn has none, so this is fitted as its LogisticRegression is: by L-BFGS, with exact gradients."""

    def fit(self, x, y):
        def loss(point):
            weights, steps = point[3:], np.r_[point[0], np.exp(point[1:3])]
            edges, scores = np.r_[-np.inf, steps.cumsum(), np.inf], x @ weights
            upper, lower = expit(edges[y] - scores), expit(edges[y - 1] - scores)
            chance = np.maximum(upper - lower, 1e-300)
            up, down = upper * (1 - upper) / chance, lower * (1 - lower) / chance
            by_edge = (np.bincount(y - 1, down, 5) - np.bincount(y, up, 5))[1:4]
            gradient = np.r_[by_edge[::-1].cumsum()[::-1] * np.r_[1, steps[1:]], (up - down) @ x + weights]
            return (weights @ weights / 2 - np.log(chance).sum()) / len(y), gradient / len(y)

        start, options = np.r_[-1, np.zeros(2 + x.shape[1])], {"gtol": 1e-4}
        self.point_ = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
        return self

    def predict(self, x):
        edges = np.r_[self.point_[0], np.exp(self.point_[1:3])].cumsum()
        return 1 + expit((x @ self.point_[3:])[:, None] - edges).sum(axis=1)


def hinges(x):
    return np.hstack([x, np.maximum(x + 0.43, 0), np.maximum(x - 0.43, 0)])


def pipelines(variance):
    def behind(learner, *steps):
        numbers = make_pipeline(SimpleImputer(strategy="median"), *steps)
        levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        columns = ColumnTransformer(
            [("numbers", numbers, make_column_selector(dtype_include="number"))], remainder=levels
        )
        return make_pipeline(columns, learner)

    return {
        "tree": behind(DecisionTreeClassifier(**LEAVES, ccp_alpha=0.0075)),
        "binary_trees": behind(BinaryTrees()),
        "regression_tree": behind(DecisionTreeRegressor(**LEAVES, ccp_alpha=0.01 * variance)),
        "ordinal_logistic": behind(OrdinalLogistic(), StandardScaler()),
        "linear": behind(Ridge(), StandardScaler()),
        "additive": behind(OrdinalLogistic(), StandardScaler(), FunctionTransformer(hinges)),
    }


def speed(folder):
    """The peer computes one metric on two cores. We compute six and the importances, on one."""
    table, splits = eucalyptus.table(folder), eucalyptus.paper_splits(folder)
    frame = pd.DataFrame({name: table.column(name) for name in table.info.names})
    ranks = pd.Index(eucalyptus.ORDER).get_indexer(frame.pop("Utility").astype(str)) + 1
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("number"), float))
    scorable = np.flatnonzero((ranks > 0) & frame.notna().all(axis=1))
    folds = [(np.array(train), np.setdiff1d(scorable, train)) for train in splits]

    explainer = Explainer(None, table, target="Utility", class_order=eucalyptus.ORDER)
    options = Challenger(drop_classes=["none"], complete_test_rows=True)
    terms = Terms(options, options.read_task(explainer.study), list(frame), "auc", has_model=False)
    workspace, tickets = Workspace(explainer.study, table, None), list(enumerate(map(np.array, splits)))

    print_header("100 splits", "Learner", "scikit-learn, 2 cores", "Ours, 1 core", "Ratio", "Ours, with inner folds")
    totals = np.zeros(3)
    for learner, pipeline in pipelines(ranks[ranks > 0].var()).items():
        scoring = {"scoring": "neg_mean_squared_error", "error_score": "raise"}
        peer = partial(cross_validate, pipeline, frame, ranks, cv=folds, n_jobs=2, **scoring)
        ours = partial(play, terms, Candidate(learner=learner, encoding="one_hot"), tickets)
        works = [peer, partial(ours, False, workspace), partial(ours, True, workspace)]
        works[0](), works[1]()
        seconds = np.array([median_time(work, seconds=1) for work in works])
        totals += seconds
        print_row(learner, *map(duration, seconds[:2]), ratio(seconds[0] / seconds[1]), duration(seconds[2]))
    print_row("All six", *map(duration, totals[:2]), ratio(totals[0] / totals[1]), duration(totals[2]))


if __name__ == "__main__":
    from threadpoolctl import threadpool_limits

    suites = {suite.__name__: suite for suite in (study, speed, wine)}
    for name in sys.argv[2:] or suites:
        start = time.perf_counter()
        with threadpool_limits(1):  # as in a job's parts
            suites[name](Path(sys.argv[1]))
        print(f"\n{name} took {duration(time.perf_counter() - start)}.")
