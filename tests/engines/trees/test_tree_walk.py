"""The two tree walks, on every shape of rows and swaps."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble, tree

from explain.engines import trees
from explain.engines.base import Swap
from explain.engines.trees import bitset_walk, row_walk, sums
from tests.engines.trees.checks import (
    N_COLUMNS,
    assert_close,
    assert_equals_the_plain_loop,
    by_both_walks,
    labels,
    numeric_table,
    outputs,
    plain_loop,
)
from tests.support.releases import IS_SKLEARN_1_5

# In scikit-learn 1.5, extra trees take no missing values.
ExtraTrees = ensemble.RandomForestClassifier if IS_SKLEARN_1_5 else ensemble.ExtraTreesClassifier
X, Y = numeric_table(1300, missing=0.1)
MODELS = [
    ensemble.RandomForestRegressor(3, random_state=0).fit(X, Y),
    ensemble.RandomForestClassifier(10, random_state=0).fit(X[:300], labels(Y[:300], 2)),
    ExtraTrees(3, random_state=0).fit(X[:300], labels(Y[:300], 4)),
    ensemble.HistGradientBoostingClassifier(max_iter=4).fit(X, labels(Y, 2)),
    ensemble.HistGradientBoostingClassifier(max_iter=3).fit(X, labels(Y, 3)),
]
EACH_COLUMN = [np.array([column]) for column in range(N_COLUMNS)]


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    model=st.sampled_from(MODELS),
    n_rows=st.sampled_from([1, 63, 64, 65, 200, 1300]),
    shapes=st.lists(
        st.tuples(st.sets(st.integers(0, N_COLUMNS - 1)), st.sampled_from([1, 2, 10, 11, 64, 65, 130]), st.booleans()),
        max_size=4,
    ),
    weighting=st.sampled_from(["equal", "uneven"]),
    seed=st.integers(0, 99),
)
def test_any_mix_of_swaps_equals_the_plain_loop(model, n_rows, shapes, weighting, seed):
    engine = trees.build(model, X)
    random = np.random.default_rng(seed)
    rows = np.arange(n_rows)
    swaps = [
        Swap(np.array(list(columns), int), random.integers(len(X), size=(n_rows, n_variants) if by_row else n_variants))
        for columns, n_variants, by_row in shapes
    ]
    membership = np.eye(3)[random.integers(2, size=n_rows)]  # The third group is empty.
    row_weights = 0.25 if weighting == "equal" else random.random((n_rows, 1))
    weights = membership * row_weights
    donors = engine.encode(X)
    found, totals = by_both_walks(engine, donors[rows], weights, donors, swaps)
    for swap, margins, total in zip(swaps, found, totals, strict=True):
        expected = plain_loop(partial(outputs, model), X, rows, swap)
        assert_close(engine, engine.link.respond(margins), expected)
        assert_close(engine, total, np.tensordot(weights.T, expected, axes=1))


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_variant_is_bit_for_bit_the_margin_of_the_changed_row_in_any_block(model):
    engine = trees.build(model, X)
    cases = engine.encode(X)
    picks = np.random.default_rng(0).integers(len(X), size=(len(X), 3))
    for swap in [Swap(columns, each) for columns in EACH_COLUMN for each in (picks, picks[0])]:
        whole = engine.vary(cases, cases, [swap])[0]
        assert np.array_equal(whole, plain_loop(engine.margins, cases, np.arange(len(X)), swap))
        assert np.array_equal(whole[7:90], engine.vary(cases[7:90], cases, [swap.for_rows(slice(7, 90))])[0])


def test_a_forest_of_pure_leaves_keeps_its_ties():
    model = MODELS[1]
    swap = Swap(np.array([0]), np.arange(50))
    engine = trees.build(model, X)
    cases = engine.encode(X)
    found = engine.link.respond(engine.vary(cases, cases, [swap])[0])
    assert np.array_equal(found[..., 1], plain_loop(model.predict_proba, X, np.arange(len(X)), swap)[..., 1])
    assert (found.min(), found.max()) == (0, 1)


def test_a_tree_may_be_hundreds_of_splits_deep():
    line = np.c_[np.arange(300.0), np.eye(300)[:, :40]]
    model = tree.DecisionTreeRegressor(random_state=0).fit(line, np.arange(300) % 2)
    assert assert_equals_the_plain_loop(model, line).forest.depth > 200


def test_a_fully_grown_forest_of_one_hot_columns_equals_the_plain_loop():
    random = np.random.default_rng(0)
    levels = random.integers(12, size=6000)
    numbers = random.normal(size=(6000, 2))
    inputs = np.c_[numbers, np.eye(12)[levels]]
    rows = np.arange(700)
    model = ensemble.ExtraTreesRegressor(2, random_state=0).fit(inputs, np.sin(levels * numbers[:, 0]))
    engine = trees.build(model, inputs)
    cases = engine.encode(inputs)
    picks = random.integers(6000, size=(700, 10))
    swaps = [Swap(columns, each) for columns in (np.array([0]), np.arange(2, 14)) for each in (picks, picks[0])]
    for swap, margins in zip(swaps, engine.vary(cases[rows], cases, swaps), strict=True):
        assert_close(engine, margins, plain_loop(model.predict, inputs, rows, swap))


def test_a_swap_is_answered_after_very_many_that_change_nothing():
    engine = trees.build(MODELS[0], X)
    cases = engine.encode(X)
    swap = Swap(np.array([0]), np.arange(9))
    found = engine.vary(cases[:3], cases, [Swap(np.arange(0), np.arange(1))] * 66_000 + [swap])[-1]
    assert_close(engine, found, plain_loop(MODELS[0].predict, X, np.arange(3), swap))


def test_no_rows_and_no_variants_give_empty_answers():
    engine = trees.build(MODELS[2], X)
    cases = engine.encode(X)
    swaps = [Swap(np.array([0]), np.arange(3)), Swap(np.array([1]), np.arange(0))]
    assert engine.margins(cases[:0]).shape == (0, 4)
    assert [each.shape for each in engine.vary(cases[:0], cases, swaps)] == [(0, 3, 4), (0, 0, 4)]
    assert [each.shape for each in engine.vary(cases[:5], cases, swaps)] == [(5, 3, 4), (5, 0, 4)]


def test_threads_share_an_engine():
    engine = trees.build(MODELS[0], X)
    cases = engine.encode(X)
    swaps = [Swap(columns, np.arange(20)) for columns in EACH_COLUMN]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: engine.vary(cases, cases, swaps), range(8)))
    assert all(np.array_equal(answer, answers[0]) for answer in answers)


def test_each_kernel_is_compiled_once_for_every_kind_of_array():
    trees.warm_up()
    engine = trees.build(MODELS[0], X)
    cases = np.asfortranarray(engine.encode(X))[::2]
    cases.flags.writeable = False
    for picks in (np.arange(6, dtype=np.int32)[::2], np.broadcast_to([1, 2], (len(cases), 2))):
        engine.vary(cases, cases, [Swap(np.array([0], np.int32), picks)])
    for kernel in (bitset_walk.walk_trees, row_walk.walk_trees, sums.to_margins):
        assert len(kernel.signatures) == 1


def test_warming_up_does_not_import_scikit_learn():
    script = "import sys; from explain.engines import trees; trees.warm_up(); sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.slow
def test_the_kernel_is_right_and_in_bounds_on_a_processor_without_wide_vectors(tmp_path):
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", __file__, "-m", "not slow", "-p", "no:cacheprovider"]
    run = subprocess.run(command, env=os.environ | plain, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout
