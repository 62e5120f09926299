"""The tree engine equals each of scikit-learn's tree models."""

import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression

from explain.engines import trees
from explain.errors import UnusableModel
from tests.engines.trees.checks import (
    assert_equals_the_plain_loop,
    labels,
    mixed_table,
    numeric_table,
    with_threshold_rows,
)
from tests.support.releases import IS_SKLEARN_1_5

ACCEPT_MISSING = [
    tree.DecisionTreeRegressor(),
    tree.DecisionTreeRegressor(max_depth=1),
    tree.DecisionTreeRegressor(min_samples_split=10_000),
    tree.DecisionTreeClassifier(class_weight="balanced", ccp_alpha=0.002),
    ensemble.RandomForestRegressor(5),
    ensemble.RandomForestClassifier(5, max_leaf_nodes=20),
    ensemble.BaggingRegressor(n_estimators=4, max_features=3, bootstrap_features=True),
    ensemble.BaggingClassifier(n_estimators=4, max_features=4),
    *(ensemble.HistGradientBoostingRegressor(loss, max_iter=6) for loss in ("squared_error", "poisson", "gamma")),
    ensemble.HistGradientBoostingRegressor("quantile", quantile=0.8, max_iter=6),
    ensemble.HistGradientBoostingRegressor(learning_rate=1, early_stopping=True, n_iter_no_change=2),
    ensemble.HistGradientBoostingClassifier(max_iter=6),
]
REFUSE_MISSING = [
    *(ensemble.GradientBoostingRegressor(loss=loss, n_estimators=6) for loss in ("squared_error", "huber", "quantile")),
    ensemble.GradientBoostingRegressor(init="zero", learning_rate=1, n_iter_no_change=2),
    ensemble.GradientBoostingClassifier(n_estimators=6, subsample=0.5),
]
EXTRA_TREES = [ensemble.ExtraTreesRegressor(5), ensemble.ExtraTreesClassifier(5, min_samples_leaf=3)]
if IS_SKLEARN_1_5:
    REFUSE_MISSING += EXTRA_TREES
else:
    ACCEPT_MISSING += EXTRA_TREES


def fitted(model, X, y):
    """One fit of a regressor; a binary and a multiclass fit of a classifier."""
    targets = [labels(y, 2), labels(y, 3)] if is_classifier(model) else [y]
    return [clone(model).set_params(random_state=0).fit(X, target) for target in targets]


@pytest.mark.parametrize("model", ACCEPT_MISSING + REFUSE_MISSING, ids=str)
def test_a_model_equals_the_plain_loop_at_its_own_thresholds(model):
    X, y = numeric_table(missing=0.15 if model in ACCEPT_MISSING else 0)
    extra = [np.nan] if model in ACCEPT_MISSING else []
    if type(model).__name__.startswith("Hist"):
        extra += [np.inf, -np.inf]
    for each in fitted(model, X, y):
        assert assert_equals_the_plain_loop(each, with_threshold_rows(each, X, extra)).tolerance == 1e-9


def test_exponential_loss_doubles_the_log_odds():
    X, y = numeric_table()
    model = ensemble.GradientBoostingClassifier(loss="exponential", n_estimators=5).fit(X, labels(y, 2))
    assert_equals_the_plain_loop(model, X)


def test_sparse_input_is_taken_as_zeros():
    X, y = numeric_table()
    model = ensemble.RandomForestRegressor(4, random_state=0).fit(sparse.csr_matrix(X), y)
    assert_equals_the_plain_loop(model, X, sparse.csr_matrix)


def test_bagged_trees_may_each_miss_a_class():
    X, y = numeric_table()
    model = ensemble.BaggingClassifier(n_estimators=8, max_samples=5, random_state=0).fit(X, labels(y, 5))
    assert_equals_the_plain_loop(model, X)


CATEGORICAL = [ensemble.HistGradientBoostingRegressor(max_iter=6), ensemble.HistGradientBoostingClassifier(max_iter=6)]
if "categorical_features" in tree.DecisionTreeRegressor().get_params():
    CATEGORICAL += [tree.DecisionTreeRegressor(), tree.ExtraTreeClassifier()]
    CATEGORICAL += [ensemble.RandomForestRegressor(4), ensemble.ExtraTreesRegressor(4)]


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # from within a forest's own `fit`
@pytest.mark.parametrize("model", CATEGORICAL, ids=lambda model: f"{model} on {sklearn.__version__}")
@pytest.mark.parametrize("kind", ["category", "object", "codes"])
def test_categorical_splits_follow_levels_missing_values_and_unseen_levels(model, kind):
    X, y = mixed_table()
    if kind == "object":
        X["town"] = X["town"].astype(object).where(X["town"].notna(), None)
    if kind == "codes":
        X = X.assign(town=X["town"].cat.codes.replace(-1, np.nan) * 3).to_numpy(dtype=float)
    seen = slice(0, 130)
    for each in fitted(clone(model).set_params(categorical_features=[1, 3], min_samples_leaf=2), X[seen], y[seen]):
        assert len(assert_equals_the_plain_loop(each, X).forest.level_sets)


def test_models_that_are_not_plain_trees_are_left_to_other_engines():
    class Clipped(ensemble.RandomForestRegressor):
        def predict(self, X):
            return super().predict(X).clip(0, 1)

    X, y = numeric_table()
    random_start = DummyClassifier(strategy="stratified")
    models = [
        LinearRegression().fit(X, y),
        Clipped(2).fit(X, y),
        ensemble.GradientBoostingRegressor(init=LinearRegression(), n_estimators=2).fit(X, y),
        ensemble.GradientBoostingClassifier(init=random_start, n_estimators=2).fit(X, labels(y, 2)),
        ensemble.BaggingRegressor(LinearRegression(), 2).fit(X, y),
        tree.DecisionTreeRegressor().fit(X, np.c_[y, y]),
    ]
    assert [trees.build(model, X) for model in models] == [None] * len(models)


@pytest.mark.parametrize(("field", "value"), [("children_left", 10_000), ("children_right", 1), ("feature", 5)])
def test_a_damaged_tree_is_refused_before_it_is_walked(field, value):
    X, y = numeric_table()
    model = tree.DecisionTreeRegressor(max_depth=3).fit(X, y)
    getattr(model.tree_, field)[1] = value
    with pytest.raises(UnusableModel, match="Save the model again"):
        trees.build(model, X)
