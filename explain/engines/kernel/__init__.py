"""The engine for models with a radial basis function (RBF) kernel.

Those are support vector machines, kernel ridge regression and Gaussian processes. Each scores a row x by a weighted sum
over some of its training points p:

    score(x) = intercept + sum over p of weight[p] * exp(-sum over columns c of gamma[c] * (x[c] - p[c]) ** 2)

`expansion` computes such sums for variants of rows, with the loops in `rbf` and with `interpolation`. The other modules
read each kind of model.
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC, SVR, NuSVC, NuSVR

from explain.engines.base import FLOAT32_TOLERANCE, FLOAT64_TOLERANCE, Engine, Swap
from explain.engines.converters import dense, holds_float32
from explain.engines.kernel import gaussian_process, interpolation, svm
from explain.engines.kernel.engine import KernelEngine
from explain.engines.kernel.expansion import Expansion
from explain.engines.kernel.svm import SvcEngine

__all__ = ["SvcEngine", "build", "warm_up"]

# The engine holds a dense copy of the training points, of at most this many numbers.
MAX_TRAINING_CELLS = 1 << 26
# With a smaller share of cells that are not 0, the model's own sparse arithmetic is faster.
MIN_DENSITY = 1 / 64


def build(estimator: Any, inputs: Any) -> Engine | None:
    """The engine for a model with an RBF kernel, or None. `inputs` is an example of what it takes."""
    kind = type(estimator)
    if kind is GaussianProcessClassifier:
        return gaussian_process.classifier_engine(estimator, inputs)
    engine = None
    term_rounding = float(np.finfo(np.float64).eps)
    if kind is GaussianProcessRegressor:
        engine = gaussian_process.regressor_engine(estimator)
    elif kind in (SVR, NuSVR, SVC, NuSVC) and estimator.kernel == "rbf" and _suits(estimator.support_vectors_):
        engine = SvcEngine(estimator) if kind in (SVC, NuSVC) else svm.regressor_engine(estimator)
    elif kind is KernelRidge and estimator.kernel == "rbf" and _suits(estimator.X_fit_):
        engine, term_rounding = _kernel_ridge(estimator, inputs)
    if engine is None:
        return None
    # Large weights that cancel leave the model's own predictions with fewer digits than usual.
    rounding = term_rounding * engine.expansion.error_growth(dense(inputs))
    engine.tolerance = max(FLOAT64_TOLERANCE, rounding)
    return engine if rounding <= FLOAT32_TOLERANCE else None


def warm_up() -> None:
    """Compile the loops, or load them from Numba's cache."""
    points = np.eye(2)
    engine = KernelEngine(Expansion.of(points, 1.0, np.ones(2), 0.0))
    first = np.arange(1)
    engine.vary(points, points, [Swap(first, np.arange(2)), Swap(first, np.array([[1], [0]]))])
    interpolation.series_values(np.zeros((1, 1, 1)), first, np.zeros(1))
    svm.coupled_probabilities(np.full((1, 1), 0.5), 2)


def _suits(points: Any) -> bool:
    """Whether the training points are worth holding densely."""
    n_cells = points.shape[0] * points.shape[1]
    is_too_sparse = sparse.issparse(points) and points.nnz < MIN_DENSITY * n_cells
    return 0 < n_cells <= MAX_TRAINING_CELLS and not is_too_sparse


def _kernel_ridge(estimator: KernelRidge, inputs: Any) -> tuple[KernelEngine, float]:
    """The engine, and the relative error in the model's own kernel values."""
    points = dense(estimator.X_fit_)
    gamma = 1 / points.shape[1] if estimator.gamma is None else estimator.gamma
    # scikit-learn expands each squared distance into norms and a product, so its error grows with the norms.
    rounding = np.finfo(np.float64).eps * (1 + gamma * np.square(points).sum(axis=1).mean())
    if holds_float32(estimator.X_fit_) and holds_float32(inputs):
        rounding += np.finfo(np.float32).eps
    return KernelEngine(Expansion.of(points, gamma, estimator.dual_coef_, 0.0)), float(rounding)
