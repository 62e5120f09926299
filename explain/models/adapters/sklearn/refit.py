"""The settings that let a copy of a scikit-learn estimator be fitted again, on a subset of the rows."""

from typing import Any

from explain.models.adapters.estimator import EstimatorAdapter, looks_fitted
from explain.models.adapters.origin import sklearn_type
from explain.models.adapters.sklearn.structure import is_sampler, members

_ROUNDS = ("n_estimators", "num_iterations", "iterations")
_PARTS_BY_NAME = ("named_steps", "named_transformers_", "named_transformers", "named_estimators_")


def accept_unknown_levels(step: Any) -> None:
    """Stop an encoder from refusing new levels, since a rare level may occur only in the test rows."""
    name = sklearn_type(step)
    if name == "OneHotEncoder" and step.handle_unknown == "error":
        step.set_params(handle_unknown="ignore")
    if name == "OrdinalEncoder" and step.handle_unknown == "error":
        unused_code = -2 if step.encoded_missing_value == -1 else -1
        step.set_params(handle_unknown="use_encoded_value", unknown_value=unused_code)


def fitted_part(fitted: Any, setting: str) -> Any:
    """The fitted original of the estimator that a pipeline, wrapper or ensemble holds as this setting, or None."""
    if fitted is None:
        return None
    attributes = vars(fitted)
    candidates = [getattr(fitted, name).get(setting) for name in _PARTS_BY_NAME if hasattr(fitted, name)]
    if setting == "estimator":
        candidates += [member.estimator for member in members(fitted)]
    candidates += [attributes.get(name) for name in (f"best_{setting}_", f"{setting}_", setting)]
    return next((part for part in candidates if looks_fitted(part)), None)


def keep_column_choice(estimator: Any, fitted: Any) -> None:
    """Give an estimator that picks columns by dtype the columns that its fitted original picked.

    A table that was read from a file need not have the dtypes of the training data.
    """
    if sklearn_type(fitted) == "ColumnTransformer" and _branch_names(fitted) == _branch_names(estimator):
        pairs = zip(estimator.transformers, fitted._columns, strict=True)
        estimator.set_params(transformers=[(name, step, columns) for (name, step, _), columns in pairs])
    elif getattr(fitted, "is_categorical_", None) is not None and isinstance(estimator.categorical_features, str):
        estimator.set_params(categorical_features=fitted.feature_names_in_[fitted.is_categorical_].tolist())


def _branch_names(column_transformer: Any) -> list[str]:
    return [name for name, _, _ in column_transformer.transformers]


def keep_rounds_out_of_search(search: Any, fitted: Any) -> None:
    """A booster that stopped early has been set to the rounds that it ran. A search must not set them back."""
    if not (sklearn_type(fitted) or "").endswith("SearchCV"):
        return
    settings = search.estimator.get_params()
    stopped = {
        name
        for name, value in fitted.estimator.get_params().items()
        if name.endswith(_ROUNDS) and settings.get(name) != value
    }
    attribute = "param_grid" if hasattr(search, "param_grid") else "param_distributions"
    grids = getattr(search, attribute)
    if stopped:
        grids = grids if isinstance(grids, list) else [grids]
        setattr(search, attribute, [{name: grid[name] for name in grid.keys() - stopped} for grid in grids])


def keep_encoded_columns(step: Any, fitted: Any) -> None:
    """Have a one-hot encoder put out its original's columns, even if the training rows lack a level."""
    if sklearn_type(fitted) == "OneHotEncoder" and hasattr(fitted, "categories_"):
        step.set_params(categories=fitted.categories_)


def was_weighted(estimator: Any) -> bool:
    """Trees and forests show weights, unless they made their own for the classes."""
    if getattr(estimator, "class_weight", None) is not None:
        return False
    name = sklearn_type(estimator) or ""
    if name.startswith(("RandomForest", "ExtraTrees")):
        return getattr(estimator, "_sample_weight", None) is not None
    if name.startswith("GradientBoosting"):
        estimator = estimator.estimators_[0, 0]
    tree: Any = getattr(estimator, "tree_", None)
    return sklearn_type(tree) == "Tree" and bool((tree.weighted_n_node_samples != tree.n_node_samples).any())


def weights_parameter(estimator: Any) -> str | None:
    """The keyword through which `fit` passes row weights on to the final estimator. None if it cannot."""
    name = sklearn_type(estimator) or ""
    if name == "Pipeline":
        # Weights would no longer belong to their rows after a step that adds or removes some.
        if any(is_sampler(step) or hasattr(step, "transform_x_y") for _, step in estimator.steps[:-1]):
            return None
        step_name, last = estimator.steps[-1]
        keyword = weights_parameter(last)
        return f"{step_name}__{keyword}" if keyword else None
    if name == "TransformedTargetRegressor":
        return "sample_weight" if estimator.regressor is None else weights_parameter(estimator.regressor)
    if name.endswith(("SearchCV", "ThresholdClassifier", "ThresholdClassifierCV")):
        return weights_parameter(estimator.estimator)
    if name.startswith(("Voting", "Stacking")):
        members = [member for _, member in estimator.estimators if member != "drop"]
        all_take_weights = all(weights_parameter(member) == "sample_weight" for member in members)
        return "sample_weight" if all_take_weights else None
    return EstimatorAdapter(estimator).weights_parameter()
