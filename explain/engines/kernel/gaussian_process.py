"""Gaussian processes whose kernel comes to `amplitude * RBF + constant`, with any white noise.

A regressor's mean is a kernel expansion. A classifier's probability also needs the latent variance, which takes time in
the square of the training points for each variant (Rasmussen and Williams, 2006, algorithm 3.2). So it gains much less.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.blas import dtrmm
from scipy.special import erf
from sklearn.gaussian_process import kernels
from sklearn.gaussian_process._gpc import COEFS, LAMBDAS

from explain.engines.base import BLOCK_CELLS, Engine
from explain.engines.converters import dense
from explain.engines.kernel import rbf
from explain.engines.kernel.engine import KernelEngine
from explain.engines.kernel.expansion import Expansion, Scaling
from explain.engines.predict import PredictEngine
from explain.models.links import with_complement
from explain.values import Floats

# Roughly, the nanoseconds for one row and one pair of training points in the latent variance.
VARIANCE_COST = 0.025


class _Covariance(NamedTuple):
    """`amplitude * exp(-sum over columns of gamma * difference ** 2) + constant`."""

    amplitude: float
    gammas: Floats
    constant: float


class _BinaryClassifier:
    """One class against the rest, by Laplace's approximation."""

    def __init__(self, fitted: Any, covariance: _Covariance) -> None:
        points = dense(fitted.X_train_)
        self.covariance = covariance
        self.scaling = Scaling(points, covariance.gammas)
        self.points = dense(self.scaling.apply(points).T)
        self.weights = fitted.y_train_ - fitted.pi_
        self.prior_variance = fitted.kernel_.diag(points[:1])[0]
        # scikit-learn factorises `L_` anew in each call, although it is triangular.
        self.whitening = np.asfortranarray(solve_triangular(fitted.L_, np.diag(fitted.W_sr_), lower=True))

    def probabilities(self, rows: Floats) -> Floats:
        """`[row]`."""
        blocks = np.array_split(rows, 1 + len(rows) * len(self.weights) // BLOCK_CELLS)
        means, variances = np.hstack([self._latent_moments(block) for block in blocks])
        # The sigmoid is approximated by a sum of error functions, each of which has a known mean under a Gaussian.
        integrals = erf(LAMBDAS * means / np.sqrt(1 + 2 * variances * LAMBDAS**2))
        return np.asarray(((COEFS * integrals).sum(axis=0) + COEFS.sum()) / 2)

    def _latent_moments(self, rows: Floats) -> Floats:
        """`[mean or variance, row]`."""
        covariances = rbf.kernel_values(rbf.distances(self.scaling.apply(rows), self.points))
        covariances *= self.covariance.amplitude
        covariances += self.covariance.constant
        means = covariances @ self.weights
        whitened = dtrmm(1.0, self.whitening, covariances.T, lower=True, overwrite_b=True)
        return np.stack([means, self.prior_variance - np.einsum("pr,pr->r", whitened, whitened)])


class _ClassifierEngine(PredictEngine):
    name = "kernel"
    worst_cost_factor = 1.0

    def __init__(self, classifiers: list[_BinaryClassifier], inputs: Any) -> None:
        super().__init__(self._probabilities, dense(inputs), max(2, len(classifiers)))
        self.classifiers = classifiers
        sizes = [len(each.weights) for each in classifiers]
        self.cost = sum(100 + 3 * size + VARIANCE_COST * size**2 for size in sizes)

    def encode(self, inputs: Any) -> Floats:
        return dense(inputs)

    def _probabilities(self, rows: Floats) -> Floats:
        by_class = np.column_stack([each.probabilities(rows) for each in self.classifiers])
        if len(self.classifiers) == 1:
            return with_complement(by_class)
        return np.asarray(by_class / by_class.sum(axis=1, keepdims=True))


def regressor_engine(estimator: Any) -> KernelEngine | None:
    covariance = _covariance(estimator.kernel_)
    if covariance is None:
        return None
    weights = np.ravel(estimator.alpha_) * estimator._y_train_std
    intercept = estimator._y_train_mean + covariance.constant * weights.sum()
    return KernelEngine(Expansion.of(estimator.X_train_, covariance.gammas, covariance.amplitude * weights, intercept))


def classifier_engine(estimator: Any, inputs: Any) -> Engine | None:
    if estimator.n_classes_ > 2 and estimator.multi_class != "one_vs_rest":
        return None
    classifiers = []
    for fitted in [estimator.base_estimator_] if estimator.n_classes_ == 2 else estimator.base_estimator_.estimators_:
        covariance = _covariance(fitted.kernel_)
        if covariance is None:
            return None
        classifiers.append(_BinaryClassifier(fitted, covariance))
    return _ClassifierEngine(classifiers, inputs)


def _covariance(kernel: Any) -> _Covariance | None:
    """What a kernel is between a new row and a training point. None unless it has exactly one RBF term."""
    terms = _terms(kernel) or []
    varying = [(amplitude, gammas) for amplitude, gammas in terms if gammas.any()]
    if len(varying) != 1:
        return None
    return _Covariance(*varying[0], sum(amplitude for amplitude, gammas in terms if not gammas.any()))


def _terms(kernel: Any) -> list[tuple[float, Floats]] | None:
    """A kernel as a sum of RBF terms, each an amplitude and gammas. A constant's gamma is 0. None for other kernels."""
    kind = type(kernel)  # The exact type, since Matern is a subclass of RBF.
    if kind is kernels.RBF:
        return [(1.0, 0.5 / np.square(np.ravel(kernel.length_scale), dtype=np.float64))]
    if kind is kernels.ConstantKernel:
        return [(kernel.constant_value, np.zeros(1))]
    if kind is kernels.WhiteKernel:
        return []  # It adds only to a point's covariance with itself.
    if kind not in (kernels.Sum, kernels.Product):
        return None
    left = _terms(kernel.k1)
    right = _terms(kernel.k2)
    if left is None or right is None:
        return None
    if kind is kernels.Sum:
        return left + right
    return [(amplitude * factor, gammas + more) for amplitude, gammas in left for factor, more in right]
