"""How scikit-learn's estimators are put together. Types are known by exact name, since a subclass may do anything."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from explain.values import Ints

THRESHOLDED = {"FixedThresholdClassifier", "TunedThresholdClassifierCV"}
ENCODERS = {"OneHotEncoder", "OrdinalEncoder", "TargetEncoder"}
SELECTORS = {
    *("GenericUnivariateSelect", "SelectFdr", "SelectFpr", "SelectFwe", "SelectKBest", "SelectPercentile"),
    *("RFE", "RFECV", "SelectFromModel", "SequentialFeatureSelector", "VarianceThreshold"),
}
SCALERS = {"MaxAbsScaler", "MinMaxScaler", "RobustScaler", "StandardScaler"}
_ONE_TO_ONE = {*SCALERS, "Binarizer", "OrdinalEncoder", "PowerTransformer", "QuantileTransformer"}
_SEARCHES = {"GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV"}
# The attribute that holds what a wrapper hands its input to, unchanged.
_DELEGATES = {
    **dict.fromkeys(_SEARCHES, "best_estimator_"),
    **dict.fromkeys([*THRESHOLDED, "RANSACRegressor", "SelfTrainingClassifier"], "estimator_"),
    "FrozenEstimator": "estimator",
    "TransformedTargetRegressor": "regressor_",
}
_CASTS = (np.asarray, np.array, np.ascontiguousarray)
_ELEMENTWISE = (np.clip, np.nan_to_num, np.round, np.around, np.float32, np.float64, abs)


def known_type(estimator: object) -> str | None:
    """The name of its class, if that is one of scikit-learn's own."""
    return type(estimator).__name__ if type(estimator).__module__.startswith("sklearn.") else None


def library(estimator: object) -> str:
    return type(estimator).__module__.partition(".")[0]


def is_adapter(estimator: object) -> bool:
    """Whether it is our own dress for a bare Booster."""
    return library(estimator) == "explain" and hasattr(estimator, "booster")


class Chain(NamedTuple):
    """An estimator without its packaging."""

    steps: list[Any]
    final: Any
    wrappers: list[Any]
    """What was seen through on the way to `final`, outermost first."""

    def wrapped_in(self, *types: str) -> list[Any]:
        return [wrapper for wrapper in self.wrappers if known_type(wrapper) in types]


def unwrap(estimator: Any) -> Chain:
    steps: list[Any] = []
    wrappers: list[Any] = []
    while True:
        if known_type(estimator) == "Pipeline":
            steps += [step for _, part in estimator.steps[:-1] for step in flatten(part)]
            inner = estimator.steps[-1][1]
        elif known_type(estimator) in ("RFE", "RFECV") and hasattr(estimator, "estimator_"):
            steps.append(estimator)
            inner = estimator.estimator_
        elif (inner := _delegate(estimator)) is None:
            return Chain(steps, estimator, wrappers)
        wrappers.append(estimator)
        estimator = inner


def flatten(transformer: Any) -> list[Any]:
    """The steps that a transformer runs, in order."""
    if transformer is None or isinstance(transformer, str):
        return []
    if known_type(transformer) == "Pipeline":
        return [step for _, part in transformer.steps for step in flatten(part)]
    inner = _delegate(transformer)
    return [transformer] if inner is None else flatten(inner)


def _delegate(estimator: Any) -> Any:
    name = known_type(estimator) or ""
    if name == "FixedThresholdClassifier":  # It may wrap a fitted model, and never be fitted itself.
        return getattr(estimator, "estimator_", estimator.estimator)
    if name == "SelfTrainingClassifier" and "base_estimator_" in vars(estimator):  # scikit-learn 1.5
        return estimator.base_estimator_
    return getattr(estimator, _DELEGATES[name], None) if name in _DELEGATES else None


class Branch(NamedTuple):
    name: str
    transformer: Any
    columns: Ints


def branches(step: Any, n_columns: int) -> Iterator[Branch]:
    """The parts of a ColumnTransformer or FeatureUnion that put anything out, in the order of its output."""
    if known_type(step) == "FeatureUnion":
        parts = [(name, part, range(n_columns)) for name, part in step.transformer_list]
    else:
        parts = [(name, part, step._transformer_to_input_indices[name]) for name, part, _ in step.transformers_]
    for name, part, columns in parts:
        if len(columns) and not (isinstance(part, str) and part == "drop"):
            yield Branch(name, part, np.asarray(columns, dtype=np.int64))


def keeps_values(step: Any) -> bool:
    """Whether a step passes every value on as it came."""
    if known_type(step) != "FunctionTransformer":
        return False
    return step.func is None or (any(step.func is cast for cast in _CASTS) and not step.kw_args)


def is_elementwise(step: Any) -> bool:
    """Whether a step is a known function of one number at a time."""
    if known_type(step) != "FunctionTransformer":
        return False
    function, settings = step.func, step.kw_args or {}
    is_unary = isinstance(function, np.ufunc) and (function.nin, function.nout, function.signature) == (1, 1, None)
    is_listed = any(function is known for known in (*_ELEMENTWISE, *_CASTS))
    return (is_unary or is_listed) and all(np.ndim(value) == 0 for value in settings.values())


def imputed_columns(imputer: Any) -> Ints:
    """The columns that a SimpleImputer keeps: it drops those that were empty in training."""
    return np.flatnonzero(~pd.isna(imputer.statistics_) | imputer.keep_empty_features)


def flagged_columns(imputer: Any) -> Ints:
    return np.asarray(imputer.indicator_.features_ if imputer.add_indicator else [], dtype=np.int64)


def follow(steps: list[Any], sources: Ints) -> Ints | None:
    """The source of each column that comes out of these steps, or None unless all treat each column alone."""
    for step in steps:
        # A width that the step was not fitted on means that an earlier one was misread.
        layout = _layout(step, len(sources)) if getattr(step, "n_features_in_", len(sources)) == len(sources) else None
        if layout is None:
            return None
        sources = sources[layout]
    return sources


def _layout(step: Any, n_columns: int) -> Ints | None:
    """For each of a step's output columns, the input column that it depends on."""
    name, each = known_type(step), np.arange(n_columns)
    if name in _ONE_TO_ONE or keeps_values(step) or is_elementwise(step):
        return each
    if name in SELECTORS:
        return np.flatnonzero(step.get_support())
    if name in ("ColumnTransformer", "FeatureUnion"):
        parts = [_branch_layout(step, branch) for branch in branches(step, n_columns)]
        known = [part for part in parts if part is not None]
        return np.concatenate([each[:0], *known]) if len(known) == len(parts) else None
    if name == "SimpleImputer":
        return np.concatenate([imputed_columns(step), flagged_columns(step)])
    if name == "MissingIndicator":
        return np.asarray(step.features_, dtype=np.int64)
    widths = _widths(step, n_columns)
    return None if widths is None else np.repeat(each, widths)


def _branch_layout(step: Any, branch: Branch) -> Ints | None:
    """Whatever a ColumnTransformer does with a single column depends on that column alone."""
    if known_type(step) == "ColumnTransformer" and len(branch.columns) == 1:
        return np.repeat(branch.columns, branch_width(step, branch))
    return follow(flatten(branch.transformer), branch.columns)


def branch_width(column_transformer: Any, branch: Branch) -> int:
    span = column_transformer.output_indices_[branch.name]
    return int(span.stop - span.start)


def _widths(step: Any, n_columns: int) -> Any:
    """How many adjacent columns a step makes of each one."""
    match known_type(step):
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


def members(ensemble: Any) -> list[tuple[Any, Any]]:
    """The models to which an ensemble hands its input, each with an index of the columns that it gets."""
    everything = slice(None)
    match known_type(ensemble):
        case "CalibratedClassifierCV":
            return [(fold.estimator, everything) for fold in ensemble.calibrated_classifiers_]
        case "BaggingClassifier" | "BaggingRegressor":
            return list(zip(ensemble.estimators_, ensemble.estimators_features_, strict=True))
        case name if name and name.startswith(("Voting", "Stacking", "AdaBoost", "OneVs", "OutputCode")):
            return [(member, everything) for member in ensemble.estimators_ if not isinstance(member, str)]
    return []


def input_names(estimator: Any) -> list[str] | None:
    """The names of the columns that it was fitted on, if they had any."""
    names = getattr(estimator, "feature_names_in_", None)
    if names is None or all(name == f"Column_{position}" for position, name in enumerate(names)):
        return None  # LightGBM makes those up for a bare array.
    return [str(name) for name in names]
