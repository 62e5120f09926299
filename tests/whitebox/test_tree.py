from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from explain.whitebox.features import Design, Feature
from explain.whitebox.grow import MAX_BATCH_ROWS
from explain.whitebox.tree import Growth, fit_tree
from tests.support.releases import skip_on_sklearn_1_5


def design_of(frame):
    return Design.of((Feature.of(str(name), column), column) for name, column in frame.items())


def numbers(seed, missing_share=0.0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(400, 4)).astype(np.float32).astype(float)
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + random.normal(0, 0.3, 400)
    x[random.random(x.shape) < missing_share] = np.nan
    return pd.DataFrame(x), y, random.uniform(0.2, 3, 400)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("cp", [0, 0.01])
def test_a_weighted_and_pruned_regression_tree_equals_scikit_learns(seed, cp):
    x, y, weights = numbers(seed)
    design, alpha = design_of(x), cp * np.cov(y, aweights=weights, bias=True)
    reference = DecisionTreeRegressor(min_samples_split=20, min_samples_leaf=7, ccp_alpha=float(alpha))
    tree = fit_tree(design, y[:, None], weights, Growth(cp=cp))
    np.testing.assert_allclose(tree.predict(design.values)[:, 0], reference.fit(x, y, weights).predict(x), atol=1e-12)
    np.testing.assert_allclose(tree.gains(4) / tree.gains(4).sum(), reference.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
@skip_on_sklearn_1_5("grows other trees on missing values than later releases")
def test_a_tree_on_classes_with_missing_values_equals_scikit_learns_gini_tree(seed):
    x, y, weights = numbers(seed, missing_share=0.15)
    classes, design = np.digitize(y, [-0.5, 0.5]), design_of(x)
    reference = DecisionTreeClassifier(max_depth=3, min_samples_leaf=7).fit(x, classes, weights)
    tree = fit_tree(design, np.eye(3)[classes], weights, Growth(3, 2, 7, cp=0))
    np.testing.assert_allclose(tree.predict(design.values), reference.predict_proba(x), atol=1e-12)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("one_hot", [False, True])
def test_a_split_on_levels_is_the_best_of_all_sets(seed, one_hot):
    random = np.random.default_rng(seed)
    codes, weights = random.integers(7, size=120), random.uniform(0.1, 2, 120)
    y = random.normal(size=7)[codes] + random.normal(size=120)
    design = design_of(pd.DataFrame({"x": np.array([*"abcdef", None])[codes]}))

    def error(rows):
        return weights[rows] @ (y[rows] - np.average(y[rows], weights=weights[rows])) ** 2

    sides = [np.isin(codes, s) for size in range(1, 2 if one_hot else 4) for s in combinations(range(7), size)]
    tree = fit_tree(design, y[:, None], weights, Growth(1, 2, 1, cp=0, one_hot=one_hot))
    found = weights @ (y - tree.predict(design.values)[:, 0]) ** 2
    assert found == pytest.approx(min(error(side) + error(~side) for side in sides))


def test_rows_without_weight_are_left_out():
    x, y, weights = numbers(0, missing_share=0.1)
    kept = np.arange(400) % 3 > 0
    masked = fit_tree(design_of(x), y[:, None], weights * kept, Growth())
    alone = fit_tree(design_of(x[kept]), y[kept, None], weights[kept], Growth())
    np.testing.assert_allclose(masked.predict(x.to_numpy().T), alone.predict(x.to_numpy().T))


def test_cutting_a_deep_tree_gives_the_shallow_one():
    x, y, weights = numbers(1)
    deep, shallow = (fit_tree(design_of(x), y[:, None], weights, Growth(depth, cp=0)) for depth in (8, 3))
    np.testing.assert_array_equal(deep.cut(3).predict(x.to_numpy().T), shallow.predict(x.to_numpy().T))


def test_a_tree_whose_levels_take_several_batches_equals_scikit_learns():
    random = np.random.default_rng(0)
    x = pd.DataFrame(random.integers(50, size=(3 * MAX_BATCH_ROWS, 3))).add_prefix("x")
    y = np.sin(x["x0"] / 8) * x["x1"] + x["x2"] + random.normal(size=len(x))
    tree = fit_tree(design_of(x), y.to_numpy()[:, None], np.ones(len(x)), Growth(5, 2, 1, cp=0))
    expected = DecisionTreeRegressor(max_depth=5).fit(x, y).predict(x)
    np.testing.assert_allclose(tree.predict(x.to_numpy(float).T).ravel(), expected)


def test_pruning_on_errors_removes_a_split_that_changes_no_label():
    design = design_of(pd.DataFrame({"x": np.repeat([0, 1], 50)}))
    targets = np.eye(2)[(np.arange(100) < 20).astype(int)]
    sizes = [fit_tree(design, targets, np.ones(100), Growth(prune_on=on)).n_leaves for on in ("impurity", "errors")]
    assert sizes == [2, 1]


@pytest.mark.parametrize(
    "pair",
    [
        (1.0, np.nextafter(1, 2)),
        (0.0, 5e-324),
        (-1e308, 1e308),
        (-np.inf, 0),
        (0, np.inf),
        (-np.inf, np.inf),
        (0, 1e308),
    ],
)
def test_a_threshold_is_finite_and_separates_any_two_values(pair):
    design = design_of(pd.DataFrame({"x": np.array(pair, dtype=float)}))
    tree = fit_tree(design, np.array([[0.0], [1.0]]), np.ones(2), Growth(1, 2, 1))
    assert np.isfinite(tree.threshold).all()
    assert tree.predict(design.values).ravel().tolist() == [0, 1]
