"""How wide the kernel matrix is that some of scikit-learn's estimators compute for all their input rows at once.

They ignore `working_memory`, so their callers must limit the rows.
"""

from typing import Any

from explain.models.adapters.origin import sklearn_type
from explain.models.adapters.sklearn.structure import SIDE_BY_SIDE, all_chains, flatten

# For each such estimator, the attribute that has a row for each of the matrix's columns.
_COMPARED_ROWS = {
    "GaussianProcessRegressor": "X_train_",
    "Isomap": "dist_matrix_",
    "KernelPCA": "X_fit_",
    "KernelRidge": "X_fit_",
    "LabelPropagation": "X_",
    "LabelSpreading": "X_",
    "Nystroem": "components_",
    "RBFSampler": "random_offset_",
    "SkewedChi2Sampler": "random_offset_",
    "_BinaryGaussianProcessClassifierLaplace": "X_train_",
}


def kernel_width(estimator: Any) -> int:
    """The columns of the widest such matrix in a whole model, or 0 if it has none."""
    return max(_width_of(part) for chain in all_chains(estimator) for part in (*chain.steps, chain.final))


def _width_of(part: Any) -> int:
    name = sklearn_type(part)
    if name == "GaussianProcessClassifier":
        return kernel_width(part.base_estimator_)
    if name in SIDE_BY_SIDE:
        branches = part.transformer_list if name == "FeatureUnion" else part.transformers_
        return max((_width_of(step) for branch in branches for step in flatten(branch[1])), default=0)
    # A branch that gets no columns is never fitted.
    if name in _COMPARED_ROWS and hasattr(part, _COMPARED_ROWS[name]):
        return int(getattr(part, _COMPARED_ROWS[name]).shape[0])
    return 0
