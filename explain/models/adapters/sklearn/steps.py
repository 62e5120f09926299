"""What scikit-learn's transformers do with each column: which treat it alone, and how they read it."""

from typing import Any

import numpy as np
import pandas as pd

from explain.models.adapters.origin import sklearn_type
from explain.models.adapters.sklearn.structure import SIDE_BY_SIDE, Branch, branch_width, branches, flatten
from explain.models.adapters.third_party.columns import MIXED, StepColumns
from explain.models.adapters.third_party.lookup import step_columns
from explain.models.binding.expectations import Expectation, Use
from explain.values import Ints

ENCODERS = {"OneHotEncoder", "OrdinalEncoder", "TargetEncoder"}
SCALERS = {"MaxAbsScaler", "MinMaxScaler", "RobustScaler", "StandardScaler"}
SELECTORS = {
    "GenericUnivariateSelect",
    "RFE",
    "RFECV",
    "SelectFdr",
    "SelectFpr",
    "SelectFromModel",
    "SelectFwe",
    "SelectKBest",
    "SelectPercentile",
    "SequentialFeatureSelector",
    "VarianceThreshold",
}
_ONE_TO_ONE = {*SCALERS, "Binarizer", "OrdinalEncoder", "PowerTransformer", "QuantileTransformer"}
_VECTORIZERS = {"CountVectorizer", "TfidfVectorizer", "HashingVectorizer"}
_TAKE_ANY_VALUES = {"DummyClassifier", "DummyRegressor", "MissingIndicator", "FeatureHasher", "_ConstantPredictor"}

_CASTS = (np.asarray, np.array, np.ascontiguousarray)
# Functions of one number at a time that are not NumPy ufuncs.
_ELEMENTWISE = (np.clip, np.nan_to_num, np.round, np.around, np.float32, np.float64, abs)


def keeps_values(step: Any) -> bool:
    """Whether a step passes every value on unchanged."""
    if sklearn_type(step) != "FunctionTransformer":
        return False
    if step.func is None:
        return True
    return any(step.func is cast for cast in _CASTS) and not step.kw_args


def is_elementwise(step: Any) -> bool:
    """Whether a step is a known function of one number at a time."""
    if sklearn_type(step) != "FunctionTransformer":
        return False
    function = step.func
    is_unary_ufunc = isinstance(function, np.ufunc) and function.nin == function.nout == 1 and not function.signature
    is_listed = any(function is known for known in (*_ELEMENTWISE, *_CASTS))
    has_scalar_arguments = all(np.ndim(value) == 0 for value in (step.kw_args or {}).values())
    return (is_unary_ufunc or is_listed) and has_scalar_arguments


def imputed_columns(imputer: Any) -> Ints:
    """The columns that a SimpleImputer keeps. It drops those that were empty in training."""
    is_nan = np.array([isinstance(fill, float | np.floating) and np.isnan(fill) for fill in imputer.statistics_])
    return np.flatnonzero(~is_nan | imputer.keep_empty_features)


def flagged_columns(imputer: Any) -> Ints:
    """The columns for which a SimpleImputer adds an indicator of missing values."""
    return np.asarray(imputer.indicator_.features_ if imputer.add_indicator else [], dtype=np.int64)


def use_by(estimator: Any) -> Use:
    """How a step or a model that knows no levels reads its columns."""
    name = sklearn_type(estimator)
    if name is None or name in _TAKE_ANY_VALUES:
        return "unknown"
    if name in _VECTORIZERS:
        return "text"
    if name == "FunctionTransformer" and not is_elementwise(estimator):
        return "unknown"
    return "number"


def encoder_expectations(encoder: Any) -> list[Expectation]:
    """For each of an encoder's columns, the levels and the missing values that it saw in training."""
    expectations = []
    for categories in encoder.categories_:
        is_missing = pd.isna(categories)
        levels = dict.fromkeys(pd.Index(categories[~is_missing]).tolist())
        markers = [None if marker is None else np.nan for marker in categories[is_missing]]
        expected = Expectation({"level"}, levels, missing_markers=markers)
        expected.saw_nan = any(marker is not None for marker in markers)
        expected.needs_objects = categories.dtype == object
        expectations.append(expected)
    return expectations


def imputer_expectations(imputer: Any) -> list[Expectation]:
    """For each column of a SimpleImputer, what it takes as missing, and what it has recorded of training."""
    marker = _marker(imputer)
    is_constant = imputer.strategy == "constant"
    # The other strategies cast their input to floats themselves.
    keeps_dtype = is_constant or imputer.strategy == "most_frequent"
    float_dtype = imputer._fit_dtype if keeps_dtype and imputer._fit_dtype.kind == "f" else None
    flagged = set(flagged_columns(imputer).tolist())

    expectations = []
    for column, fill in enumerate(imputer.statistics_):
        expected = Expectation({"unknown"}, missing_markers=[marker], float_dtype=float_dtype)
        if is_constant and column in flagged:
            expected.fill_values.append(fill)
        if imputes_only_nan(imputer):
            expected.saw_nan = column in flagged
            expected.may_hide_nan = not (is_constant or imputer.add_indicator)
            expected.nan_levels = [fill] if is_constant else []
        expectations.append(expected)
    return expectations


def indicator_expectations(indicator: Any) -> list[Expectation]:
    """For each column of a MissingIndicator, what it takes as missing."""
    marker = _marker(indicator)
    columns = range(indicator._n_features)
    return [Expectation({"unknown"}, missing_markers=[marker], refuses_booleans=True) for _ in columns]


def imputes_only_nan(imputer: Any) -> bool:
    """Whether it has the default marker, which does not match None."""
    return isinstance(imputer.missing_values, float) and bool(np.isnan(imputer.missing_values))


def _marker(step: Any) -> Any:
    """What a missing value must be for a step with the setting `missing_values`."""
    marker = step.missing_values
    # A marker such as -1 is written in the data itself. An empty cell must not become that number.
    return marker if marker is None or isinstance(marker, str) else np.nan


def output_sources(steps: list[Any], sources: Ints) -> Ints | None:
    """The source of each column that comes out of these steps, given the source of each column that goes in.

    None unless every step treats each column alone.
    """
    for step in steps:
        # A width that the step was not fitted on means that an earlier step was misread.
        if getattr(step, "n_features_in_", len(sources)) != len(sources):
            return None
        inputs = _input_of_each_output(step, len(sources))
        if inputs is None:
            return None
        sources = sources[inputs]
    return sources


def _input_of_each_output(step: Any, n_columns: int) -> Ints | None:
    name = sklearn_type(step)
    columns = np.arange(n_columns)
    if name in _ONE_TO_ONE or keeps_values(step) or is_elementwise(step):
        return columns
    if name in SELECTORS:
        return np.flatnonzero(step.get_support())
    if name in SIDE_BY_SIDE:
        parts = [columns[:0]]
        for branch in branches(step, n_columns):
            part = _branch_sources(step, branch)
            if part is None:
                return None
            parts.append(part)
        return np.concatenate(parts)
    if name == "SimpleImputer":
        return np.concatenate([imputed_columns(step), flagged_columns(step)])
    if name == "MissingIndicator":
        return np.asarray(step.features_, dtype=np.int64)
    described = step_columns(step)
    if described is not None:
        return _described_inputs(described)
    widths = _output_widths(step, n_columns)
    return None if widths is None else np.repeat(columns, widths)


def _described_inputs(described: StepColumns) -> Ints | None:
    """The same for a step of another library."""
    inputs = described.inputs.copy()
    if described.inner is not None:
        inner = output_sources(flatten(described.inner.transformer), described.inner.inputs)
        if inner is None or len(inner) != len(described.inner.outputs):
            return None
        inputs[described.inner.outputs] = inner
    return None if described.depends_on_rows or MIXED in inputs else inputs


def _branch_sources(step: Any, branch: Branch) -> Ints | None:
    if sklearn_type(step) == "ColumnTransformer" and len(branch.columns) == 1:
        # Whatever the branch does, its output depends on that one column.
        return np.repeat(branch.columns, branch_width(step, branch))
    return output_sources(flatten(branch.transformer), branch.columns)


def _output_widths(step: Any, n_columns: int) -> Any:
    """How many adjacent columns a step makes of each input: one number for all, or one for each. None if unknown."""
    match sklearn_type(step):
        case "OneHotEncoder":
            return step._n_features_outs
        case "TargetEncoder":
            return len(step.encodings_) // n_columns
        case "KBinsDiscretizer":
            return 1 if step.encode == "ordinal" else step.n_bins_
        case "SplineTransformer":
            return step.n_features_out_ // n_columns
        case "PolynomialFeatures" if n_columns == 1:
            return step.n_output_features_
    return None
