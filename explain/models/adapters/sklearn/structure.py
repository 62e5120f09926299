"""How scikit-learn's pipelines, wrappers and ensembles hold other estimators.

Classes are recognised by their exact name, since a subclass may do anything.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from explain.models.adapters.origin import sklearn_type
from explain.values import Floats, Ints

THRESHOLD_CLASSIFIERS = ("FixedThresholdClassifier", "TunedThresholdClassifierCV")
SIDE_BY_SIDE = ("ColumnTransformer", "FeatureUnion")
# These cast a frame's text to numbers, and so fail on levels, unless those come as categoricals.
_CAST_TEXT_TO_NUMBERS = ("OneVsOneClassifier", "RANSACRegressor", "SelfTrainingClassifier")

# For each wrapper that hands its input on unchanged, the attribute that holds the estimator which gets it.
_WRAPPED_ATTRIBUTE = {
    "GridSearchCV": "best_estimator_",
    "RandomizedSearchCV": "best_estimator_",
    "HalvingGridSearchCV": "best_estimator_",
    "HalvingRandomSearchCV": "best_estimator_",
    "TunedThresholdClassifierCV": "estimator_",
    "RANSACRegressor": "estimator_",
    "SelfTrainingClassifier": "estimator_",
    "FrozenEstimator": "estimator",
    "TransformedTargetRegressor": "regressor_",
}
_ENSEMBLES_OF_ALL_COLUMNS = ("Voting", "Stacking", "AdaBoost", "OneVs", "OutputCode")


class Chain(NamedTuple):
    """A model with its pipelines and wrappers taken apart."""

    steps: list[Any]
    """The transformers that its input goes through, in order."""
    final: Any
    """The model that gets their output."""
    wrappers: list[Any]
    """The pipelines and wrappers around `final`, outermost first."""

    def wrappers_of_type(self, *names: str) -> list[Any]:
        return [wrapper for wrapper in self.wrappers if sklearn_type(wrapper) in names]

    @property
    def target_transformers(self) -> list[Any]:
        """The transformers that the target went through in training, in order."""
        return [wrapper.transformer_ for wrapper in self.wrappers_of_type("TransformedTargetRegressor")]

    def invert_target(self, values: Floats) -> Floats:
        """Undo those transformers, element by element."""
        for transformer in reversed(self.target_transformers):
            inverted = transformer.inverse_transform(values.reshape(-1, 1))
            values = np.asarray(inverted, dtype=np.float64).reshape(values.shape)
        return values


class Member(NamedTuple):
    """One of the models in an ensemble."""

    estimator: Any
    columns: Ints | slice
    """Which of the ensemble's columns it gets."""


class Branch(NamedTuple):
    """One of the parts of a ColumnTransformer or a FeatureUnion."""

    name: str
    transformer: Any
    columns: Ints


def unwrap(estimator: Any) -> Chain:
    steps: list[Any] = []
    wrappers: list[Any] = []
    while True:
        name = sklearn_type(estimator)
        if name == "Pipeline":
            for _, transformer in estimator.steps[:-1]:
                steps += flatten(transformer)
            inner = estimator.steps[-1][1]
        elif name in ("RFE", "RFECV") and hasattr(estimator, "estimator_"):
            # It selects columns as a step does, and then predicts.
            steps.append(estimator)
            inner = estimator.estimator_
        else:
            inner = _wrapped(estimator)
            if inner is None:
                return Chain(steps, estimator, wrappers)
        wrappers.append(estimator)
        estimator = inner


def starts_by_casting_text(chain: Chain) -> bool:
    """Whether the model's input reaches a wrapper that takes levels only as categoricals, before it reaches a step."""
    for part in [*chain.wrappers, chain.final]:
        name = sklearn_type(part)
        if name in _CAST_TEXT_TO_NUMBERS:
            return True
        if name == "Pipeline" and any(flatten(step) for _, step in part.steps[:-1]):
            return False
    return False


def flatten(transformer: Any) -> list[Any]:
    """The steps that a transformer runs, in order. `"passthrough"` has none, nor has a sampler."""
    if transformer is None or isinstance(transformer, str) or is_sampler(transformer):
        return []
    if sklearn_type(transformer) == "Pipeline":
        return [step for _, part in transformer.steps for step in flatten(part)]
    inner = _wrapped(transformer)
    return [transformer] if inner is None else flatten(inner)


def is_sampler(step: Any) -> bool:
    """Whether a step only adds or removes training rows. Its pipeline skips it when it predicts."""
    return hasattr(step, "fit_resample") and not hasattr(step, "transform")


def _wrapped(estimator: Any) -> Any:
    """The estimator to which a wrapper hands its input unchanged. None if this is no such wrapper."""
    name = sklearn_type(estimator)
    if name == "FixedThresholdClassifier":  # It may wrap a fitted model, and never be fitted itself.
        return getattr(estimator, "estimator_", estimator.estimator)
    if name == "SelfTrainingClassifier" and "base_estimator_" in vars(estimator):  # scikit-learn 1.5
        return estimator.base_estimator_
    if name in _WRAPPED_ATTRIBUTE:
        return getattr(estimator, _WRAPPED_ATTRIBUTE[name], None)
    return None


def members(ensemble: Any) -> list[Member]:
    """The models to which an ensemble hands its input. Empty for any other model, and for a forest."""
    name = sklearn_type(ensemble) or ""
    all_columns = slice(None)
    if name == "CalibratedClassifierCV":
        return [Member(fold.estimator, all_columns) for fold in ensemble.calibrated_classifiers_]
    if name in ("BaggingClassifier", "BaggingRegressor"):
        return [Member(*pair) for pair in zip(ensemble.estimators_, ensemble.estimators_features_, strict=True)]
    if name.startswith(_ENSEMBLES_OF_ALL_COLUMNS):
        return [Member(member, all_columns) for member in ensemble.estimators_ if not isinstance(member, str)]
    return []


def all_chains(estimator: Any) -> Iterator[Chain]:
    """The estimator's own chain, and then those of the members of its ensembles, at any depth."""
    chain = unwrap(estimator)
    yield chain
    for member in members(chain.final):
        yield from all_chains(member.estimator)


def branches(step: Any, n_columns: int) -> Iterator[Branch]:
    """The parts of a ColumnTransformer or a FeatureUnion that put anything out, in the order of its output."""
    if sklearn_type(step) == "FeatureUnion":
        parts = [(name, part, range(n_columns)) for name, part in step.transformer_list]
    else:
        parts = [(name, part, step._transformer_to_input_indices[name]) for name, part, _ in step.transformers_]
    for name, part, columns in parts:
        is_dropped = isinstance(part, str) and part == "drop"
        if len(columns) and not is_dropped:
            yield Branch(name, part, np.asarray(columns, dtype=np.int64))


def branch_width(column_transformer: Any, branch: Branch) -> int:
    """How many columns a branch puts out."""
    span = column_transformer.output_indices_[branch.name]
    return int(span.stop - span.start)
