"""The commonest column-wise steps, without the milliseconds of validation that scikit-learn spends on each call.

A shortcut gives the step's own output to the bit. It takes only the plain case, and returns None for any other.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from explain.models.steps import branches, flatten, imputed_columns, known_type


def run(steps: Iterable[Any], inputs: Any) -> Any:
    """Steps that treat each column alone, one after another."""
    from sklearn import get_config

    for step in steps:
        shortcut = _SHORTCUTS.get(known_type(step))
        container = getattr(step, "_sklearn_output_config", {}).get("transform") or get_config()["transform_output"]
        is_plain = container == "default" and isinstance(inputs, np.ndarray | pd.DataFrame)
        outputs = shortcut(step, inputs) if shortcut and is_plain else None
        inputs = step.transform(inputs) if outputs is None else outputs
    return inputs


def _side_by_side(step: Any, inputs: Any) -> Any:
    # A branch that names one column outside a list is given it in one dimension.
    if step.transformer_weights or any(np.isscalar(columns) for _, _, columns in step.transformers_):
        return None
    parts = [
        run(flatten(branch.transformer), inputs.take(branch.columns, axis=1))
        for branch in branches(step, inputs.shape[1])
    ]
    return step._hstack(parts, n_samples=len(inputs)) if parts else None


def _doubles(inputs: Any) -> Any:
    array = np.asarray(inputs)
    is_plain = (array.dtype == np.float64 and not np.isinf(array).any()) or array.dtype == np.int64
    return array.astype(np.float64) if is_plain else None


def _impute(imputer: Any, inputs: Any) -> Any:
    is_nan = isinstance(imputer.missing_values, float) and np.isnan(imputer.missing_values)
    if not is_nan or imputer.add_indicator or len(imputed_columns(imputer)) < inputs.shape[1]:
        return None
    if imputer._fit_dtype == np.float64 and imputer.strategy in ("mean", "median"):
        array = _doubles(inputs)
    else:
        array = _objects(inputs) if imputer._fit_dtype.kind == "O" else None
    return None if array is None else np.where(array != array, imputer.statistics_, array)


def _objects(inputs: Any) -> Any:
    dtypes = inputs.dtypes if isinstance(inputs, pd.DataFrame) else [inputs.dtype]
    return np.asarray(inputs) if all(dtype == np.object_ for dtype in dtypes) else None


def _standardise(scaler: Any, inputs: Any) -> Any:
    array = _doubles(inputs)
    if array is None:
        return None
    return (array - (scaler.mean_ if scaler.with_mean else 0)) / (scaler.scale_ if scaler.with_std else 1)


def _one_hot(encoder: Any, inputs: Any) -> Any:
    from scipy.sparse import csr_matrix

    array = _objects(inputs)
    if array is None or encoder.drop is not None or encoder._infrequent_enabled:
        return None
    positions, width = np.empty(array.shape, dtype=np.int32), 0
    for column, levels in enumerate(encoder.categories_):
        position_of = {level: position for position, level in enumerate(levels.tolist(), start=width)}
        positions[:, column] = [position_of.get(cell, -1) for cell in array[:, column].tolist()]
        width += len(levels)
    is_known = positions >= 0
    if any(encoder.handle_unknown != "ignore" or not isinstance(cell, str) for cell in array[~is_known]):
        return None
    starts = np.concatenate([[0], is_known.sum(axis=1).cumsum()])
    ones = np.ones(starts[-1], dtype=encoder.dtype)
    matrix = csr_matrix((ones, positions[is_known], starts), shape=(len(array), width))
    return matrix if encoder.sparse_output else matrix.toarray()


_SHORTCUTS: dict[str | None, Callable[[Any, Any], Any]] = {
    "ColumnTransformer": _side_by_side,
    "OneHotEncoder": _one_hot,
    "SimpleImputer": _impute,
    "StandardScaler": _standardise,
}
