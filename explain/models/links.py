"""Links: the functions from an engine's margins to a model's outputs. Each acts on the last axis."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from explain.errors import UnusableModel
from explain.models.info import LinkName
from explain.models.outputs import bounded
from explain.values import Floats


@dataclass(frozen=True)
class Link:
    respond: Callable[[Floats], Floats]
    """From `[..., margin]` to `[..., output]`."""
    name: LinkName | None = None
    """`identity` if `respond` is affine, so that it commutes with averaging. None if it has no common name."""

    def then(self, after: Callable[[Floats], Floats], is_affine: bool = False) -> "Link":
        """This link, followed by another function."""
        name = self.name if is_affine and self.name == "identity" else None
        return Link(lambda margins: after(self.respond(margins)), name)


def sigmoid(margins: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-margins)))


def softmax(margins: Floats) -> Floats:
    return _normalised(np.exp(margins - margins.max(axis=-1, keepdims=True)))


def with_complement(probabilities: Floats) -> Floats:
    """Both classes' probabilities, from the second's."""
    return np.concatenate([1 - probabilities, probabilities], axis=-1)


def apply_linear_part(affine: Callable[[Floats], Floats], changes: Floats) -> Floats:
    """`changes @ A`, where `affine(x) = x @ A + b`: what changes in the function's input do to its output."""
    n_inputs = changes.shape[-1]
    matrix = affine(np.eye(n_inputs)) - affine(np.zeros((1, n_inputs)))
    return np.tensordot(changes, matrix, axes=1)


def _exponential(margins: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return bounded(np.exp(margins))


def _normalised(scores: Floats) -> Floats:
    return np.asarray(scores / scores.sum(axis=-1, keepdims=True))


def _centred(scores: Floats) -> Floats:
    return np.asarray(scores - scores.mean(axis=-1, keepdims=True))


IDENTITY = Link(lambda margins: margins, "identity")
LOG = Link(_exponential, "log")
LOGIT = Link(lambda margins: with_complement(sigmoid(margins)), "logit")
# For a regressor of shares between 0 and 1, which has one output where LOGIT has two.
SHARE = Link(sigmoid)
SOFTMAX = Link(softmax, "softmax")
# For a binary classifier whose one margin is the second class's probability.
SECOND_CLASS = Link(with_complement, "identity")
# A binary classifier's one decision score counts for the second class, and against the first.
BINARY_SCORE = Link(lambda margins: np.concatenate([-margins, margins], axis=-1), "identity")


def one_versus_rest(dtype: np.dtype[np.floating], shares_equally: bool) -> Link:
    """Each class's sigmoid, as a share of their sum. `dtype` is the precision in which the model computes them.

    Far from the training data every sigmoid underflows to 0. A model then either shares equally, or predicts NaN.
    """
    underflow = -np.log(np.finfo(dtype).max)

    def respond(margins: Floats) -> Floats:
        scores = np.where(margins < underflow, 0, sigmoid(margins))
        scores[~scores.any(axis=-1)] = 1 if shares_equally else np.nan
        return bounded(_normalised(scores))

    return Link(respond)


@dataclass(frozen=True)
class GlmLink:
    """One of a generalised linear model's link functions, and its inverse."""

    function: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]

    def linear_predictors(self, predictions: Floats) -> Floats:
        """A binary classifier models its second class. As with log-odds, the first class gets the negative."""
        if predictions.shape[-1] == 1:
            return self.function(predictions)
        limits = np.finfo(np.float64)
        return BINARY_SCORE.respond(self.function(np.clip(predictions[..., 1:], limits.tiny, 1 - limits.epsneg)))

    def as_link(self, is_classifier: bool) -> Link:
        """From one margin to the model's outputs."""
        link = Link(lambda margins: bounded(self.inverse(margins)))
        return link.then(with_complement) if is_classifier else link


def _normal_quantile(probabilities: Floats) -> Floats:
    from scipy.special import ndtri

    return np.asarray(ndtri(probabilities))


def _normal_distribution(margins: Floats) -> Floats:
    from scipy.special import ndtr

    return np.asarray(ndtr(margins))


def _logarithm(predictions: Floats) -> Floats:
    return np.log(np.maximum(predictions, np.finfo(np.float64).tiny))


GLM_LINKS: dict[LinkName, GlmLink] = {
    "log": GlmLink(_logarithm, _exponential),
    "probit": GlmLink(_normal_quantile, _normal_distribution),
    "cloglog": GlmLink(lambda mean: np.log(-np.log1p(-mean)), lambda margin: -np.expm1(-np.exp(margin))),
    "loglog": GlmLink(lambda mean: -np.log(-np.log(mean)), lambda margin: np.exp(-np.exp(-margin))),
    "cauchy": GlmLink(lambda mean: np.tan(np.pi * (mean - 0.5)), lambda margin: 0.5 + np.arctan(margin) / np.pi),
    "inverse": GlmLink(np.reciprocal, np.reciprocal),
    "inverse_squared": GlmLink(lambda mean: mean**-2.0, lambda margin: margin**-0.5),
    "sqrt": GlmLink(np.sqrt, np.square),
}


def within_range(predictions: Floats, hinted_link: LinkName) -> Floats:
    """The predictions, after checking that the link which the user gave could have made them."""
    if hinted_link == "identity":
        return predictions
    highest = np.inf if hinted_link == "log" else 1.0
    is_outside = (predictions <= 0) | (predictions > highest)
    if predictions.shape[-1] == 1:
        is_outside |= predictions == highest  # With several classes, another's probability of 0 shows this.
    if is_outside.any():
        needed = "above 0" if hinted_link == "log" else "strictly between 0 and 1"
        raise UnusableModel(
            f"That `link` needs predictions {needed}, but the model predicts {predictions[is_outside][0]:g}. "
            "Correct `link`, or leave it out.",
            "link",
        )
    return predictions


def before_link(link: Link, model_link: LinkName) -> Link:
    """From the margins of an engine with this `link` to the scale on which the model adds, one number an output.

    That scale is each class's log-odds for `logit`, its log-probability less the mean over classes for `softmax`, and
    the link function itself for any other. If the margins are not already on it, the predictions are converted back.
    """
    margins_are_on_scale = link.name == model_link
    if model_link == "logit":
        if link is SHARE:
            return IDENTITY
        return BINARY_SCORE if margins_are_on_scale else link.then(_log_odds)
    if model_link == "softmax":
        return Link(_centred, "identity") if margins_are_on_scale else link.then(_centred_logarithm)
    if model_link == "identity":
        return link
    return IDENTITY if margins_are_on_scale else link.then(GLM_LINKS[model_link].linear_predictors)


def _centred_logarithm(probabilities: Floats) -> Floats:
    return _centred(_logarithm(probabilities))


def _log_odds(probabilities: Floats) -> Floats:
    if probabilities.shape[-1] == 1:
        return _log_odds(with_complement(probabilities))[..., 1:]
    # The first class's probability is usually computed as 1 less the second's, so it cannot be smaller than this.
    first = np.maximum(probabilities[..., :1], np.finfo(np.float64).epsneg)
    second = probabilities[..., 1:]
    return BINARY_SCORE.respond(_logarithm(second) - np.log(first))
