"""How each of scikit-learn's ensembles combines its members, for each of its methods.

A function here returns None for a method or a setting that it does not cover.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from explain.engines.base import MAX_ADDED_COLUMNS
from explain.engines.ensemble import calibration, linear_sums, median
from explain.engines.ensemble.engine import Combination, EnsembleEngine
from explain.engines.ensemble.members import Member, MemberFactory, Method, highest, rounding_at
from explain.engines.ensemble.shapley import engine_of
from explain.engines.ensemble.stacking import stacking
from explain.errors import PredictionFailed
from explain.models import links
from explain.models.adapters.base import Inputs
from explain.models.adapters.origin import sklearn_type
from explain.models.adapters.sklearn.trees import adaboost_votes
from explain.models.links import Link
from explain.values import Floats

# An encoded row may hold the input so many times, as each of a few members encodes it, besides the columns they add.
MAX_INPUT_COPIES = 8


def ensemble_engine(ensemble: Any, method: Method, inputs: Inputs, factory: MemberFactory) -> EnsembleEngine | None:
    """The engine for one method of an ensemble. None for any other model, and if no member has a fast engine."""
    combine = _COMBINATIONS.get(sklearn_type(ensemble))
    if combine is None:
        return None
    try:
        combination = combine(ensemble, method, inputs, factory)
    except PredictionFailed:
        return None
    if combination is None or not any(member.is_fast for member in combination.members):
        return None
    engine = engine_of(combination, factory.predict_engine(ensemble, method, inputs), inputs.shape[1])
    max_columns = MAX_INPUT_COPIES * inputs.shape[1] + MAX_ADDED_COLUMNS
    return engine if len(engine.input_of_column) <= max_columns else None


def _calibration(model: Any, method: Method, inputs: Inputs, factory: MemberFactory) -> Combination | None:
    members = [calibration.calibrated(fold, inputs, factory) for fold in model.calibrated_classifiers_]
    return _for_method(_mean(members), method)


def _voting(model: Any, method: Method, inputs: Inputs, factory: MemberFactory) -> Combination | None:
    weights = model._weights_not_none
    if getattr(model, "voting", None) == "hard":
        members = [_vote(each, len(model.classes_), inputs, factory) for each in model.estimators_]
        # The votes are added in the model's own order, so ties are exactly its ties.
        return Combination(_weighted(members, weights), Link(highest))
    asked: Method = "predict" if method == "predict" else "predict_proba"
    return _for_method(_mean([factory.member(each, asked, inputs) for each in model.estimators_], weights), method)


def _bagging(model: Any, method: Method, inputs: Inputs, factory: MemberFactory) -> Combination | None:
    members = []
    for estimator, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        if method in ("predict", "decision_function"):
            members.append(factory.member(estimator, method, inputs, columns))
            continue
        # A member knows only the classes in its sample.
        placement = np.eye(model.n_classes_)[estimator.classes_.astype(int)]
        if model.n_classes_ == 2:
            placement = placement[:, 1:]
        if not hasattr(estimator, "predict_proba"):
            members.append(factory.member(estimator, "labels", inputs, columns).times(placement))
            continue
        member = factory.member(estimator, "predict_proba", inputs, columns)
        if len(estimator.classes_) == model.n_classes_:
            members.append(member)
        elif len(estimator.classes_) == 2:
            members.append(member.then(links.with_complement, is_affine=True).times(placement))
        else:
            members.append(member.times(placement))
    return _for_method(_mean(members), method)


def _adaboost_classifier(model: Any, method: Method, inputs: Inputs, factory: MemberFactory) -> Combination | None:
    if getattr(model, "algorithm", None) == "SAMME.R":  # In scikit-learn 1.5. It adds up log-probabilities.
        return None
    n_classes = model.n_classes_
    votes = adaboost_votes(n_classes) / model.estimator_weights_.sum()
    members = []
    for estimator, weight in zip(model.estimators_, model.estimator_weights_, strict=False):
        member = factory.member(estimator, "labels", inputs, np.arange(inputs.shape[1]))
        members.append(member.times(weight * votes[np.searchsorted(model.classes_, estimator.classes_)]))
    if method == "decision_function":
        return Combination(members, Link(lambda margins: margins * (n_classes - 1), "identity"))
    return _for_method(Combination(members, links.SHARE if n_classes == 2 else links.SOFTMAX), method)


def _adaboost_regressor(model: Any, _: Method, inputs: Inputs, factory: MemberFactory) -> Combination | None:
    members = [factory.member(each, "predict", inputs, np.arange(inputs.shape[1])) for each in model.estimators_]
    finish = Link(partial(median.weighted_median, weights=model.estimator_weights_[: len(members)]))
    return Combination(members, finish, is_sum=False, finish_cost=median.MEMBER_COST * len(members))


def _one_versus_rest(model: Any, method: Method, inputs: Inputs, factory: MemberFactory) -> Combination | None:
    if method not in ("predict_proba", "decision_function"):
        return None
    members = [factory.member(each, method, inputs) for each in model.estimators_]
    if len(members) == 1:
        return Combination(members, links.IDENTITY)
    finish = Link(calibration.as_shares) if method == "predict_proba" else links.IDENTITY
    return Combination(members, finish, is_sum=False)


def _vote(estimator: Any, n_classes: int, inputs: Inputs, factory: MemberFactory) -> Member:
    """A voter was fitted on the classes' positions."""
    return factory.member(estimator, "labels", inputs).times(np.eye(n_classes)[np.asarray(estimator.classes_, int)])


def _weighted(members: Sequence[Member], weights: Sequence[float] | None) -> Sequence[Member]:
    if weights is None:
        return members
    return [member.times(weight * np.eye(member.n_outputs)) for member, weight in zip(members, weights, strict=True)]


def _mean(members: Sequence[Member], weights: Sequence[float] | None = None) -> Combination:
    total = len(members) if weights is None else sum(weights)
    finish = links.IDENTITY if total == 1 else Link(lambda sums: sums / total, "identity")
    return Combination(linear_sums.merged(_weighted(members, weights)), finish)


def _for_method(combination: Combination, method: Method) -> Combination:
    """For `labels`, a combination that gives probabilities goes on to pick the most probable class."""
    if method != "labels":
        return combination
    rounding = rounding_at(max(member.engine.tolerance for member in combination.members))

    def most_probable(probabilities: Floats) -> Floats:
        is_binary = probabilities.shape[-1] == 1
        return highest(links.with_complement(probabilities) if is_binary else probabilities, rounding)

    return replace(combination, finish=combination.finish.then(most_probable))


_COMBINATIONS: dict[str | None, Callable[[Any, Method, Inputs, MemberFactory], Combination | None]] = {
    "AdaBoostClassifier": _adaboost_classifier,
    "AdaBoostRegressor": _adaboost_regressor,
    "BaggingClassifier": _bagging,
    "BaggingRegressor": _bagging,
    "CalibratedClassifierCV": _calibration,
    "OneVsRestClassifier": _one_versus_rest,
    "StackingClassifier": stacking,
    "StackingRegressor": stacking,
    "VotingClassifier": _voting,
    "VotingRegressor": _voting,
}
