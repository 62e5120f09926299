"""What a whole model predicts, and whether it can be explained at all."""

from typing import Any

import numpy as np

from explain.errors import UnusableModel
from explain.models.adapters.origin import sklearn_type
from explain.models.adapters.registry import adapter_for, library_versions, parent_adapter_for
from explain.models.adapters.sklearn.steps import SCALERS
from explain.models.adapters.sklearn.structure import THRESHOLD_CLASSIFIERS, Chain, all_chains, flatten, members, unwrap
from explain.models.info import LinkName, ModelInfo
from explain.models.links import sigmoid


def require_predictor(chain: Chain) -> None:
    """Refuse anything but a fitted classifier or regressor of one target."""
    final = adapter_for(chain.final)
    final.require_fitted_predictor(ends_pipeline=bool(chain.steps))
    if _n_targets(chain.final) > 1:
        raise UnusableModel(
            f"The model ({final.name}) predicts several targets at once. Give one model for each target."
        )
    if final.classes is not None and len(final.classes) < 2:
        raise UnusableModel(f"The model ({final.name}) was fitted on one class. Fit it on rows of at least two.")


def _n_targets(final: Any) -> int:
    if sklearn_type(final) == "BaggingRegressor":  # Only its members know.
        return _n_targets(unwrap(final.estimators_[0]).final)
    return adapter_for(final).n_targets


def describe(chain: Chain, features: list[str] | None, n_features: int, hash: str) -> ModelInfo:
    final = adapter_for(chain.final)
    chains = [chain, *all_chains(chain.final)]
    packages = {adapter_for(part).package for inner in chains for part in (*inner.wrappers, *inner.steps, inner.final)}
    return ModelInfo(
        task=final.task,
        estimator=final.name,
        features=features,
        n_features=n_features,
        classes=None if final.classes is None else [str(label) for label in final.classes],
        knows_classes=final.knows_classes,
        scale=final.scale,
        link=_link(chain),
        link_source="model" if _knows_link(chain) else "unknown",
        gives_only_labels=final.gives_only_labels,
        deviance_power=_deviance_power(chain),
        needs_offset=parent_adapter_for(chain.final).needs_offset,
        url=final.url,
        versions=library_versions({"sklearn", *packages}),
        hash=hash,
    )


def _link(chain: Chain) -> LinkName:
    final = parent_adapter_for(chain.final)
    if chain.target_transformers or final.scale == "score":
        return "identity"
    return final.link


def _knows_link(chain: Chain) -> bool:
    final = parent_adapter_for(chain.final)
    if final.scale == "score" or final.gives_only_labels or _link(chain) != "identity":
        return True
    target_steps = [step for transformer in chain.target_transformers for step in flatten(transformer)]
    if any(sklearn_type(step) not in SCALERS for step in target_steps) or final.link != "identity":
        return False
    inner = [unwrap(member.estimator) for member in members(chain.final)]
    if inner and final.classes is None:
        # Members that add on another scale may make the ensemble add on it too.
        return all(_knows_link(member) and _link(member) == "identity" for member in inner)
    return final.knows_link


def _deviance_power(chain: Chain) -> float | None:
    """An ensemble has that of its last model, or else the one that all its members share."""
    final = parent_adapter_for(chain.final)
    if chain.target_transformers or final.classes is not None:
        return None
    if sklearn_type(chain.final) == "StackingRegressor":
        return _deviance_power(unwrap(chain.final.final_estimator_))
    powers = {_deviance_power(unwrap(member.estimator)) for member in members(chain.final)}
    return powers.pop() if len(powers) == 1 else final.deviance_power


def decision_threshold(chain: Chain) -> float | None:
    """For a threshold classifier, the second class's output from which it predicts that class. Else None."""
    wrappers = chain.wrappers_of_type(*THRESHOLD_CLASSIFIERS)
    if not wrappers:
        return adapter_for(chain.final).threshold
    outermost = wrappers[0]
    if sklearn_type(outermost) == "FixedThresholdClassifier":
        threshold = outermost.threshold
        positive_class = outermost.pos_label
    else:
        threshold = outermost.best_threshold_
        positive_class = outermost._curve_scorer._get_pos_label()

    final = adapter_for(chain.final)
    has_probabilities = final.scale == "probability"
    is_on_scores = outermost.response_method == "decision_function" or not has_probabilities
    if threshold == "auto":
        threshold = 0.0 if is_on_scores else 0.5
    threshold = float(threshold)
    if positive_class is not None and positive_class == final.classes[0]:
        threshold = -threshold if is_on_scores else 1 - threshold

    if is_on_scores and has_probabilities:
        # The outputs are probabilities, so the threshold must become one. Only log-odds can be converted.
        return float(sigmoid(np.asarray(threshold))) if _link(chain) == "logit" else None
    return float(threshold)
