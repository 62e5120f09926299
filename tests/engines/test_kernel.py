"""The engine for RBF kernels, against a plain loop over each model's own predictions."""

import tracemalloc
import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, SVR, NuSVC, NuSVR

from explain import Explainer, PartialDependence, PermutationImportance
from explain.engines import kernel
from explain.engines.base import Swap
from explain.engines.kernel import expansion, rbf
from explain.engines.kernel.interpolation import Interpolation
from explain.engines.predict import PredictEngine
from explain.methods.permutation_importance.shuffles import draw_donors
from tests.engines.test_against_the_loop import assert_curves_equal_the_loop
from tests.engines.trees.checks import plain_loop
from tests.support import oracle
from tests.support.generated import FEATURES, encoded, mixed_table

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)), columns=["a", "b", "c"])
AMOUNT = np.sin(2 * FRAME.a) + FRAME.b * FRAME.c
NOISY_RBF = 2.0 * RBF([1.0, 2.0, 0.7]) + WhiteKernel(0.1) + 0.5

REGRESSORS = {
    "svr": SVR(C=10),
    "nu svr": NuSVR(gamma="auto"),
    "kernel ridge": KernelRidge(kernel="rbf"),
    "narrow kernel ridge": KernelRidge(kernel="rbf", gamma=40),
    "process": GaussianProcessRegressor(alpha=0.01),
    "noisy process": GaussianProcessRegressor(NOISY_RBF, normalize_y=True, optimizer=None),
    "product of processes": GaussianProcessRegressor(RBF(2) * (RBF(3) + WhiteKernel()) * 3, alpha=0.1, optimizer=None),
}
CLASSIFIERS = {
    "scores": SVC(),
    "scores by pair": NuSVC(decision_function_shape="ovo"),
    "probabilities": SVC(probability=True, random_state=0),
    "nu probabilities": NuSVC(probability=True, random_state=0),
    "process": GaussianProcessClassifier(NOISY_RBF, optimizer=None),
}
MEMBERS = [("svc", SVC(probability=True, random_state=0)), ("nu", NuSVC(probability=True, random_state=0))]
ENSEMBLES = {
    "calibration": CalibratedClassifierCV(SVC(), cv=2),
    "soft vote": ensemble.VotingClassifier([*MEMBERS, ("process", CLASSIFIERS["process"])], voting="soft"),
    "hard vote": ensemble.VotingClassifier([*MEMBERS, ("ties", SVC(C=0.1, break_ties=True))]),
    "stack": ensemble.StackingClassifier([("svc", SVC()), ("pairs", SVC(decision_function_shape="ovo"))], cv=2),
    "bagging": ensemble.BaggingClassifier(SVC(), 3, max_features=2, random_state=0),
    "one versus rest": OneVsRestClassifier(SVC()),
}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """So that small models and tables take several blocks."""
    monkeypatch.setattr(expansion, "BLOCK_POINTS", 37)
    monkeypatch.setattr(expansion, "BLOCK_ROWS", 19)


def fit(model, frame=FRAME, target=AMOUNT, n_classes=2):
    if is_classifier(model):
        target = pd.qcut(target, n_classes, labels=False)
    with warnings.catch_warnings(action="ignore"):  # scikit-learn 1.9 deprecates `probability`.
        return clone(model).fit(frame, target)


def assert_shuffles_equal_the_loop(model, frame, target):
    explainer = Explainer(model, frame.assign(target=target), target="target")
    found = explainer.run(PermutationImportance(loss="mae", n_repeats=3)).models[0]
    assert found.engine == "kernel"
    donors = draw_donors(np.ones(len(frame)), 3, seed=0)
    for row in found.importances:
        shuffles = [model.predict(oracle.shuffled(frame, [row.feature], order)) for order in donors.T]
        oracle.assert_close(row.repeats, [np.abs(target - predictions).mean() for predictions in shuffles])


@pytest.mark.parametrize("name", REGRESSORS)
def test_regressors_equal_the_loop(name):
    model = fit(REGRESSORS[name])
    assert_curves_equal_the_loop(model, FRAME[:30] + 0.1, "kernel")
    assert_shuffles_equal_the_loop(model, FRAME, AMOUNT)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifiers_equal_the_loop(name, n_classes):
    model = fit(CLASSIFIERS[name], n_classes=n_classes)
    if name == "scores by pair":
        found = Explainer(model, FRAME).run(PartialDependence(features=["a"], n_ice=len(FRAME))).models[0]
        [effect] = found.effects
        by_class = model.set_params(decision_function_shape="ovr")
        assert found.engine == "kernel"
        oracle.assert_close(oracle.stacked(effect.ice), oracle.ice(by_class, FRAME, "a", effect.grid))
    else:
        assert_curves_equal_the_loop(model, FRAME[:30], "kernel")


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("name", ENSEMBLES)
def test_members_of_ensembles_are_not_asked_to_predict(name, n_classes, monkeypatch):
    model = fit(ENSEMBLES[name], n_classes=n_classes)
    call_model = PredictEngine.call_model

    def only_the_engines_own(engine, matrices):
        assert engine.name == "kernel"
        return call_model(engine, matrices)

    monkeypatch.setattr(PredictEngine, "call_model", only_the_engines_own)
    if name == "hard vote":  # The loop needs its labels as probabilities.
        found = Explainer(model, FRAME).run(PartialDependence(features=["a"], grid_size=5, n_ice=len(FRAME))).models[0]
        [effect] = found.effects
        labels = np.column_stack([model.predict(FRAME.assign(a=value)) for value in effect.grid])
        assert found.engine == "ensemble"
        oracle.assert_close(oracle.stacked(effect.ice), np.eye(n_classes)[labels])
    else:
        assert_curves_equal_the_loop(model, FRAME[:20], "ensemble")


def test_scalers_and_encoders_come_before_the_engine():
    table = mixed_table()
    model = fit(encoded(SVR(C=5)), table[FEATURES], table["amount"])
    assert_curves_equal_the_loop(model, table[FEATURES][:30], "kernel")
    assert_shuffles_equal_the_loop(model, table[FEATURES], table["amount"])


@pytest.mark.parametrize("outlier", [40.0, 1e6, 1e140])
def test_a_row_whose_kernel_underflows_comes_back_when_its_outlier_is_replaced(outlier):
    model = fit(SVR())
    frame = FRAME[:30].copy()
    frame.loc[::4, "a"] = outlier
    assert_curves_equal_the_loop(model, frame, "kernel")
    assert_shuffles_equal_the_loop(model, frame, AMOUNT[:30])


def test_columns_far_from_zero_keep_their_digits():
    frame = FRAME + 1e9
    assert_shuffles_equal_the_loop(fit(SVR(gamma=0.5), frame), frame, AMOUNT)


def test_the_model_itself_decides_a_vote_that_is_tied():
    # An unknown level is equally far from every class, so each pair's score is 0 but for rounding.
    training = pd.DataFrame({"kind": list("abc") * 7, "size": np.repeat(np.arange(7) / 7, 3)})
    steps = make_pipeline(OneHotEncoder(handle_unknown="ignore", sparse_output=False), SVC(C=0.01))
    model = steps.fit(training, training["kind"])
    frame = pd.concat([training, training[:6].assign(kind="new")], ignore_index=True)
    assert_curves_equal_the_loop(model, frame, "kernel")


@pytest.mark.parametrize(
    "model",
    [
        SVC(kernel="poly"),
        SVR(kernel="sigmoid"),
        SVR(epsilon=100),  # It has no support vectors.
        KernelRidge(kernel="laplacian"),
        GaussianProcessRegressor(Matern(), optimizer=None),
        GaussianProcessRegressor(RBF(0.3) + RBF(2), optimizer=None),
        GaussianProcessClassifier(Matern(), optimizer=None),
    ],
    ids=repr,
)
def test_other_kernels_use_their_own_predict(model):
    assert_curves_equal_the_loop(fit(model), FRAME[:10], "predict")


def test_a_process_without_noise_is_held_to_its_own_precision():
    model = fit(GaussianProcessRegressor(RBF(3), optimizer=None))
    assert np.abs(model.alpha_).max() > 1e5
    assert_curves_equal_the_loop(model, FRAME[:30], "kernel", tolerance=1e-6)


def test_a_value_that_a_row_already_has_changes_nothing_at_all():
    engine = kernel.build(fit(SVR()), FRAME)
    cases = engine.encode(FRAME)
    rows = np.arange(len(cases))
    on_grid, own_donor, no_column = engine.vary(
        cases, cases, [Swap(rows[:1], rows), Swap(rows[:2], rows[:, None]), Swap(rows[:0], rows[:1])]
    )
    for margins in (on_grid[rows, rows], own_donor[:, 0], no_column[:, 0]):
        assert np.array_equal(margins[::-1], engine.margins(cases[::-1]))


def test_memory_does_not_grow_with_the_support_vectors(monkeypatch):
    monkeypatch.undo()
    points = np.random.default_rng(0).normal(size=(50_000, 3))
    engine = kernel.KernelEngine(expansion.Expansion.of(points, 0.5, points[:, 0], 0.0))
    swaps = [Swap(np.arange(1), np.arange(50)), Swap(np.arange(1), np.zeros((300, 1), np.int64))]
    engine.vary(points[:1], points, [swap.for_rows(slice(1)) for swap in swaps])  # Compiling takes memory too.
    tracemalloc.start()
    engine.vary(points[:300], points[:50], swaps)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10e6  # The whole kernel matrix has 120 MB.


def test_the_kernel_is_right_to_the_last_digits():
    distances = np.linspace(-1e-9, 449, 100_001)[None]
    np.testing.assert_allclose(rbf.kernel_values(distances), np.exp2(-distances), rtol=1e-15)
    assert not rbf.kernel_values(np.array([[450, 1e5, 1e300, np.inf]])).any()


@pytest.mark.parametrize("half_width", [1e-6, 0.3, 2, 5])
def test_interpolation_gives_the_kernel_to_the_last_digits_wherever_its_point_lies(half_width):
    values = 3 + half_width * np.linspace(-1, 1, 101)
    points = 3 + (half_width + 2) * np.linspace(-1, 1, 41)[:, None]
    interpolation = Interpolation.covering(values, max_nodes=100)
    at_nodes = np.exp2(-np.square(interpolation.nodes - points))[..., None]
    rows = np.repeat(np.arange(len(points)), len(values))
    found = interpolation.scores_at(np.tile(values, len(points)), rows, at_nodes)
    np.testing.assert_allclose(found.ravel(), np.exp2(-np.square(values - points)).ravel(), rtol=0, atol=1e-13)


@pytest.mark.parametrize("model", [SVR(), REGRESSORS["noisy process"], REGRESSORS["process"], SVC(gamma=0.2)])
def test_shuffles_are_interpolated_except_in_a_column_with_an_outlier(model, monkeypatch):
    monkeypatch.setattr(expansion, "MIN_POINTS_PER_SCORE", 0)
    model = fit(model, FRAME.to_numpy(), n_classes=3)
    engine = kernel.build(model, FRAME.to_numpy())
    cases = FRAME.to_numpy(copy=True)
    cases[0, 2] = 1e4
    picks = np.random.default_rng(0).integers(len(cases), size=(len(cases), 10))
    swaps = [Swap(np.array([column]), picks) for column in range(3)]
    with patch.object(Interpolation, "scores_at", autospec=True, side_effect=Interpolation.scores_at) as scores_at:
        found = engine.vary(cases, cases, swaps)
    assert scores_at.call_count == 2
    predict = model.decision_function if is_classifier(model) else model.predict
    for swap, margins in zip(swaps, found, strict=True):
        expected = plain_loop(predict, cases, np.arange(len(cases)), swap)
        np.testing.assert_allclose(engine.link.respond(margins), expected, rtol=0, atol=1e-11)
