"""Whether a whole model holds code of the user's own, which may do what no library does."""

from typing import Any

from explain.models.adapters.origin import package_of, sklearn_type
from explain.models.adapters.registry import adapter_for
from explain.models.adapters.sklearn.steps import is_elementwise, keeps_values
from explain.models.adapters.sklearn.structure import all_chains


def has_user_code(estimator: Any) -> bool:
    # A search may have chosen parts that its own settings do not show.
    fitted_parts = [part for chain in all_chains(estimator) for part in (*chain.steps, chain.final)]
    return any(_holds_user_code(part) for part in (estimator, *fitted_parts))


def _holds_user_code(estimator: Any) -> bool:
    lists_its_parts = sklearn_type(estimator) and hasattr(estimator, "get_params")
    try:
        settings = estimator.get_params().values() if lists_its_parts else []
    except AttributeError:  # A part does not keep its settings, as scikit-learn's conventions demand.
        return True
    parts = [estimator, *settings]
    # A frozen estimator hides the settings of what it holds.
    frozen = [part.estimator for part in parts if sklearn_type(part) == "FrozenEstimator"]
    return any(map(_is_user_code, parts)) or any(map(has_user_code, frozen))


def _is_user_code(part: Any) -> bool:
    if sklearn_type(part) == "FunctionTransformer":
        return not (keeps_values(part) or is_elementwise(part))
    # A Series among the settings has a `transform` too.
    is_estimator = (hasattr(part, "predict") or hasattr(part, "transform")) and package_of(part) != "pandas"
    return is_estimator and adapter_for(part).is_user_code
