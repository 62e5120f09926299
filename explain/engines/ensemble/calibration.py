"""One fold of a `CalibratedClassifierCV`: a classifier, and the map from its scores to probabilities.

sigmoid:      p = 1 / (1 + exp(a * score + b)), for each class
isotonic:     p = a rising, piecewise linear function of the score, for each class
temperature:  p = softmax(beta * scores), where probabilities are scored by their logarithms

From scikit-learn 1.10, a classifier that has probabilities is scored by those, and for a sigmoid by their log-odds.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sklearn.calibration

from explain.engines.base import FLOAT32_TOLERANCE
from explain.engines.ensemble.members import Member, MemberFactory, Method
from explain.models.adapters.base import Inputs
from explain.models.links import sigmoid, softmax
from explain.values import Floats

Curve = Callable[[Floats], Floats]

# What scikit-learn adds to a probability before it takes the logarithm.
LOG_OFFSET = 1e-12
# Dividing isotonic probabilities by a smaller sum than this magnifies their rounding too much.
MIN_ISOTONIC_SUM = 0.05


def calibrated(fold: Any, inputs: Inputs, factory: MemberFactory) -> Member:
    method = _scoring_method(fold.estimator)
    member = factory.member(fold.estimator, method, inputs)
    platt: Callable[..., Floats] = _platt
    if method == "predict_proba" and _prefers_probabilities():
        with factory.running():
            precision = float(np.finfo(fold.estimator.predict_proba(inputs.copy()).dtype).eps)
        if fold.method == "temperature":
            return _clipped_with_temperature(member, float(fold.calibrators[0].beta_), precision)
        platt = partial(_platt_of_log_odds, precision=precision, tolerance=member.engine.tolerance)
    if fold.method == "temperature":
        return _with_temperature(member, method, float(fold.calibrators[0].beta_))
    curves: list[Curve]
    if fold.method == "sigmoid":
        curves = [partial(platt, slope=float(each.a_), intercept=float(each.b_)) for each in fold.calibrators]
        min_sum = 0.0
    else:
        if any(each.X_thresholds_.dtype == np.float32 for each in fold.calibrators):
            member = _in_float32(member)
        curves = [_isotonic_curve(each, member) for each in fold.calibrators]
        min_sum = MIN_ISOTONIC_SUM
    if len(fold.classes) == 2:
        return member.then(curves[0])
    # The fold's classifier knows only the classes in its training rows.
    positions = np.searchsorted(fold.classes, fold.estimator.classes_).tolist()
    return member.then(
        partial(_by_class, curves=curves, positions=positions, n_classes=len(fold.classes), min_sum=min_sum)
    )


def _prefers_probabilities() -> bool:
    return hasattr(sklearn.calibration, "_ensure_logits")


def _scoring_method(classifier: Any) -> Method:
    if _prefers_probabilities():
        return "predict_proba" if hasattr(classifier, "predict_proba") else "decision_function"
    return "decision_function" if hasattr(classifier, "decision_function") else "predict_proba"


def as_shares(probabilities: Floats, min_sum: float = 0.0) -> Floats:
    """Each class's share of their sum. NaN where that is at most `min_sum`, since models treat 0 in their own ways."""
    sums = probabilities.sum(axis=-1, keepdims=True)
    return np.asarray(probabilities / np.where(sums > min_sum, sums, np.nan))


def _by_class(
    scores: Floats, curves: Sequence[Curve], positions: Sequence[int], n_classes: int, min_sum: float
) -> Floats:
    by_class = np.zeros((n_classes, *scores.shape[:-1]))
    for position, class_scores, curve in zip(positions, np.moveaxis(scores, -1, 0), curves, strict=False):
        by_class[position] = curve(class_scores)
    return as_shares(np.moveaxis(by_class, 0, -1), min_sum)


def _platt(scores: Floats, slope: float, intercept: float) -> Floats:
    return sigmoid(scores * -slope - intercept)


def _platt_of_log_odds(found: Floats, slope: float, intercept: float, precision: float, tolerance: float) -> Floats:
    """From probabilities that the model holds to this `precision`. NaN where their last digit would show."""
    clipped = found.clip(precision, 1 - precision)
    probabilities = _platt(np.log(clipped / (1 - clipped)), slope, intercept)
    errors = abs(slope) * probabilities * (1 - probabilities) * precision / (1 - clipped)
    is_surely_clipped = found > 1 - precision / 4
    probabilities[(errors > tolerance / 2) & ~is_surely_clipped] = np.nan
    return probabilities


def _isotonic_curve(calibrator: Any, member: Member) -> Curve:
    """The calibrator's curve, with NaN on and near any step so steep that the member's rounding would show."""
    scores = calibrator.X_thresholds_.astype(np.float64)
    probabilities = calibrator.y_thresholds_.astype(np.float64)
    rounding = member.rounding
    errors = np.diff(probabilities) * np.minimum(1, rounding / np.diff(scores))
    is_steep = errors > member.engine.tolerance / 2
    starts = scores[:-1][is_steep] - rounding
    stops = scores[1:][is_steep] + rounding

    knots = np.unique(np.concatenate([scores, starts, stops]))
    values = np.interp(knots, scores, probabilities)
    is_within_step = np.searchsorted(starts, knots, side="left") > np.searchsorted(stops, knots, side="right")
    values[is_within_step] = np.nan
    return lambda found: np.interp(found, knots, values)


def _in_float32(member: Member) -> Member:
    engine = copy(member.engine)
    engine.tolerance = FLOAT32_TOLERANCE
    return replace(member, engine=engine)


def _with_temperature(member: Member, method: Method, beta: float) -> Member:
    is_binary = member.n_outputs == 1
    if method == "decision_function":
        return member.then(lambda scores: sigmoid(2 * beta * scores) if is_binary else softmax(beta * scores))
    if not is_binary:
        return member.then(lambda probabilities: softmax(beta * np.log(np.maximum(probabilities, 0) + LOG_OFFSET)))
    tolerance = member.engine.tolerance

    def scaled(second: Floats) -> Floats:
        first = np.maximum(1 - second, 0) + LOG_OFFSET
        probabilities = sigmoid(beta * np.log((np.maximum(second, 0) + LOG_OFFSET) / first))
        if tolerance >= FLOAT32_TOLERANCE:
            # In float32, 1 less a probability near 1 has few digits left.
            errors = beta * (1 - probabilities) * np.finfo(np.float32).eps / first
            probabilities[errors > tolerance / 2] = np.nan
        return probabilities

    return member.then(scaled)


def _clipped_with_temperature(member: Member, beta: float, precision: float) -> Member:
    """From scikit-learn 1.10, which clips probabilities in place of adding to them."""
    if member.n_outputs > 1:
        return member.then(lambda found: softmax(beta * np.log(found.clip(precision, 1 - precision))))
    tolerance = member.engine.tolerance
    return member.then(lambda found: _platt_of_log_odds(found, -beta, 0.0, precision, tolerance))
