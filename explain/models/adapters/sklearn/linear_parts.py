"""Which of scikit-learn's transformers compute `x @ A + b`, and their matrix A."""

from typing import Any

import numpy as np

from explain.models.adapters.origin import sklearn_type
from explain.models.adapters.sklearn.steps import SCALERS, SELECTORS
from explain.values import Floats

_PROJECTIONS = {
    "FastICA",
    "GaussianRandomProjection",
    "NeighborhoodComponentsAnalysis",
    "SparseRandomProjection",
    "TruncatedSVD",
}


def linear_part(step: Any) -> Any:
    """`[input, output]`, as a dense or a sparse matrix. None unless the step is known to be linear."""
    from scipy import sparse

    name = sklearn_type(step)
    if name in _PROJECTIONS:
        return step.components_.T
    if name in SCALERS and not getattr(step, "clip", False):
        return sparse.diags(_scaler_factors(step))
    if name in SELECTORS:
        is_kept = step.get_support()
        return sparse.identity(len(is_kept), format="csc")[:, is_kept]
    match name:
        case "PCA" | "IncrementalPCA":
            deviations = np.sqrt(step.explained_variance_) if step.whiten else np.ones(1)
            return step.components_.T / np.maximum(deviations, np.finfo(deviations.dtype).eps)
        case "SparsePCA" | "MiniBatchSparsePCA":
            return _ridge_projection(step.components_, step.components_, step.ridge_alpha)
        case "FactorAnalysis":
            return _ridge_projection(step.components_, step.components_ / step.noise_variance_, 1.0)
        case "LinearDiscriminantAnalysis":
            return step.scalings_[:, : step._max_components]
        case "PLSRegression" | "PLSCanonical" | "CCA":
            return step.x_rotations_ / step._x_std[:, None]
        case "PLSSVD":
            return step.x_weights_ / step._x_std[:, None]
    return None


def _scaler_factors(scaler: Any) -> Floats:
    # A RobustScaler or a StandardScaler that only centres has no scale.
    scales: Floats = np.ones(scaler.n_features_in_) if scaler.scale_ is None else scaler.scale_.astype(np.float64)
    return scales if sklearn_type(scaler) == "MinMaxScaler" else 1 / scales


def _ridge_projection(components: Floats, weighted: Floats, penalty: float) -> Floats:
    """From a row to the coefficients of its ridge regression on the components. Both are `[component, column]`."""
    return np.asarray(np.linalg.solve(weighted @ components.T + penalty * np.eye(len(components)), weighted).T)
