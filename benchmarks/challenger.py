"""The challenger beside scikit-learn. Run as a module, it prints the studies of docs/challenger.md."""

import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.dummy import DummyClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.timing import duration, median_time, print_header, print_row, ratio
from explain import Challenger, Explainer
from explain.tables.read import read_table
from tests.whitebox import eucalyptus

LEAVES = {"min_samples_split": 20, "min_samples_leaf": 7}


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
        "linear": behind(RidgeCV(np.logspace(-1, 3, 9)), StandardScaler()),
        "additive": behind(OrdinalLogistic(), StandardScaler(), FunctionTransformer(hinges)),
    }


def challenger(server, keep):
    """The six white boxes on the 100 splits of the eucalyptus study."""
    print_header("The challenger", "Work", "`cross_validate(n_jobs=2)`", "REST", "Ratio")
    if not keep("challenger"):
        return
    if not (folder := os.environ.get("EXPLAIN_TEST_DATA")):
        print_row("skipped: set EXPLAIN_TEST_DATA")
        return
    peer, ours = _races(server, Path(folder))
    peer(), ours()  # to start the peer's processes, and give every worker the table
    theirs, seconds = median_time(peer, 10), median_time(ours, 10)
    print_row("Six white boxes on 100 splits", duration(theirs), duration(seconds), ratio(theirs / seconds))


def _races(server, folder):
    """The peer fits each learner once a split, for one metric. The job also tunes, chooses on folds, and explains."""
    table, splits = eucalyptus.table(folder), eucalyptus.paper_splits(folder)
    frame = pd.DataFrame({name: table.column(name) for name in table.info.names})
    labels = frame.pop("Utility").astype(str)
    ranks = pd.Index(eucalyptus.ORDER).get_indexer(labels) + 1
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("number"), float))
    scorable = np.flatnonzero((ranks > 0) & frame.notna().all(axis=1))
    folds = [(np.array(train), np.setdiff1d(scorable, train)) for train in splits]
    learners = pipelines(ranks[ranks > 0].var())

    def peer(n_jobs=2):
        options = {"cv": folds, "n_jobs": n_jobs, "scoring": "neg_mean_squared_error", "error_score": "raise"}
        return [cross_validate(pipeline, frame, ranks, **options) for pipeline in learners.values()]

    # A job needs a black box, so it gets one that has nothing to learn.
    model = server.upload_model(DummyClassifier().fit(frame, labels))
    analysis = {"method": "challenger", "drop_classes": ["none"], "complete_test_rows": True, "splits": splits}
    analysis["candidates"] = [{"learner": learner, "encoding": "one_hot"} for learner in learners]
    dataset = server.upload_dataset(folder / "eucalyptus.arff")
    return peer, partial(server.run, analysis, model, dataset, target="Utility", class_order=eucalyptus.ORDER)


def studies(folder):
    options = {"splits": eucalyptus.paper_splits(folder), "candidates": eucalyptus.PAPER + eucalyptus.OURS}
    _print_standings("The paper's splits", eucalyptus.challenge(folder, black_box="xgboost", **options))
    _print_standings("The defaults", eucalyptus.challenge(folder))
    wine = Explainer(None, read_table(folder / "winequality-red.csv")[0], target="quality", class_order=range(3, 9))
    _print_standings("Red wine", wine.run(Challenger()))


def _print_standings(title, result):
    frame = result.to_frame().drop(columns=["role", "percent_of_baseline"])
    leaders = [contender.importances[:1] for contender in (*result.contenders, result.best)]
    frame["relies on"] = ["".join(f"{one.feature} {one.importance:.0%}" for one in leader) for leader in leaders]
    print_header(title, *frame.columns)
    for row in frame.itertuples(index=False):
        print_row(*("" if pd.isna(cell) else f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row))


if __name__ == "__main__":
    studies(Path(os.environ["EXPLAIN_TEST_DATA"]))
