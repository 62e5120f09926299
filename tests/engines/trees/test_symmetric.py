"""Symmetric trees, whose variants are looked up on each row's own curves."""

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from hypothesis import given, settings
from hypothesis import strategies as st

from explain.engines import trees
from explain.engines.base import Swap
from explain.engines.trees.engine import TreeEngine
from explain.engines.trees.symmetric import SymmetricEngine, as_symmetric
from explain.models import links
from explain.models.trees.encoding import Encoding, TreeModel
from explain.models.trees.forest import LEAF, assemble, make_nodes
from tests.engines.trees.checks import assert_close, labels, numeric_table, outputs, plain_loop, with_threshold_rows

X, Y = numeric_table(600, missing=0.1)
QUIET = {"silent": True, "allow_writing_files": False, "thread_count": 1}
MODELS = {
    "missing below": (CatBoostRegressor(30, **QUIET), Y),
    "missing above": (CatBoostClassifier(20, nan_mode="Max", **QUIET), labels(Y, 2)),
    "three classes": (CatBoostClassifier(10, depth=4, **QUIET), labels(Y, 3)),
    "deep": (CatBoostRegressor(3, depth=10, **QUIET), Y),
}


@pytest.mark.parametrize("name", MODELS)
def test_variants_of_a_catboost_model_equal_the_plain_loop(name):
    model, target = MODELS[name]
    model.fit(X, target)
    inputs = with_threshold_rows(model, X, extra=[np.nan, np.inf, -np.inf])
    engine = trees.build(model, inputs)
    assert type(engine) is SymmetricEngine
    cases = engine.encode(inputs)
    assert_close(engine, engine.link.respond(engine.margins(cases)), outputs(model, inputs))

    random = np.random.default_rng(0)
    rows = np.arange(len(inputs))  # More than one block.
    for shape in [(7,), (len(rows), 3)]:
        swaps = [Swap(np.array([column]), random.integers(len(inputs), size=shape)) for column in range(X.shape[1])]
        for swap, margins in zip(swaps, engine.vary(cases, cases, swaps), strict=True):
            expected = plain_loop(lambda varied: outputs(model, varied), inputs, rows, swap)
            assert_close(engine, engine.link.respond(margins), expected)


def tree_nodes(splits):
    """A symmetric tree, from the column, the threshold and `missing_left` at each depth."""
    by_node = [split for depth, split in enumerate(splits) for _ in range(2**depth)]
    columns, thresholds, missing_left = zip(*by_node, *[(LEAF, 0, False)] * 2 ** len(splits), strict=True)
    left = 2 * np.arange(len(columns)) + 1
    return make_nodes(column=columns, threshold=thresholds, missing_left=missing_left, left=left, right=left + 1)


def forest_of(nodes_by_tree):
    nodes = np.concatenate(nodes_by_tree)
    values = np.random.default_rng(0).normal(size=(len(nodes), 2))
    return assemble(nodes, values, list(map(len, nodes_by_tree)), [0.1, -3], n_columns=4, divisor=3)


SPLITS = st.tuples(st.integers(0, 2), st.sampled_from([-np.inf, -1, 0, 0.5, 2, np.inf]))


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    splits_by_tree=st.lists(st.lists(SPLITS, min_size=2, max_size=4), min_size=1, max_size=4),
    columns=st.lists(st.sets(st.integers(0, 3), max_size=2), max_size=3),
    picks_shape=st.sampled_from([(1,), (12,), (40, 1), (40, 12)]),
)
def test_repeated_splits_and_short_trees_give_the_margins_of_the_walks(splits_by_tree, columns, picks_shape):
    forest = forest_of([tree_nodes([(column, cut, column == 1) for column, cut in each]) for each in splits_by_tree])
    model = TreeModel(forest, Encoding(4), links.IDENTITY)
    walking = TreeEngine(model)
    symmetric = SymmetricEngine(model, as_symmetric(forest))
    random = np.random.default_rng(0)
    cases = random.choice([np.nan, -np.inf, -2, -1, 0, 0.2, 0.5, 2, 3, np.inf], size=(40, 4))
    swaps = [Swap(np.array(list(each), int), random.integers(40, size=picks_shape)) for each in columns]
    np.testing.assert_array_equal(symmetric.margins(cases), walking.margins(cases))
    for found, expected in zip(symmetric.vary(cases, cases, swaps), walking.vary(cases, cases, swaps), strict=True):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(("field", "value"), [("column", 2), ("threshold", 7), ("missing_left", True)])
def test_one_node_that_differs_from_its_neighbour_leaves_a_forest_to_the_walks(field, value):
    nodes = tree_nodes([(0, 0, False), (1, 0, False)])
    assert as_symmetric(forest_of([nodes])) is not None
    nodes[field][2] = value
    assert as_symmetric(forest_of([nodes])) is None


def test_missing_values_that_go_both_ways_in_one_column_leave_a_forest_to_the_walks():
    assert as_symmetric(forest_of([tree_nodes([(0, 0, False), (0, 1, True)])])) is None
