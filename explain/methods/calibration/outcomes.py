"""One output's predictions beside what happened, in the one form that serves classes, counts and amounts alike."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from explain.core.offsets import read_offsets
from explain.core.sampling import Sample
from explain.core.workspace import Workspace
from explain.models.links import sigmoid
from explain.values import Floats

# A difference is material from this share of the prediction. For a probability above a half, it is of the complement.
MATERIAL_SHARE = 0.1
# Where the prediction is tiny, that share is taken of this much of the overall mean instead.
LEAST_SHARE_OF_MEAN = 0.2
# A smaller difference between probabilities may be the rounding of float32.
ROUNDING = 1e-6
# Larger logarithms of exposures would make rates overflow.
LARGEST_OFFSET = 50
LARGEST_LOG_ODDS = 40

Link = Literal["logit", "log", "identity"]


@dataclass(frozen=True)
class Outcomes:
    """Each array has an entry for each row."""

    output: str
    link: Link
    """`logit` means that `predicted` holds probabilities, and `observed` 0 or 1."""
    predicted: Floats
    observed: Floats
    weights: Floats

    @cached_property
    def shares(self) -> Floats:
        return self.weights / float(self.weights.sum())

    @cached_property
    def residuals(self) -> Floats:
        return self.observed - self.predicted

    @cached_property
    def mean_predicted(self) -> float:
        return float(self.shares @ self.predicted)

    @cached_property
    def mean_observed(self) -> float:
        return float(self.shares @ self.observed)

    @cached_property
    def least_observed(self) -> float:
        return float(self.observed.min())

    @cached_property
    def shows_noise(self) -> bool:
        """Probabilities imply their own noise. A regressor's shows only in a target that varies."""
        return self.link == "logit" or bool(np.ptp(self.observed) > 0)

    @cached_property
    def deviation(self) -> float:
        """The target's standard deviation."""
        return float(np.sqrt(self.shares @ np.square(self.observed - self.mean_observed)))

    def tolerance(self, predicted: Floats) -> Floats:
        """The least material difference from each of these mean predictions."""
        if self.link == "logit":
            overall = min(self.mean_observed, 1 - self.mean_observed)
            size = np.maximum(np.minimum(predicted, 1 - predicted), LEAST_SHARE_OF_MEAN * overall)
            return np.maximum(MATERIAL_SHARE * size, ROUNDING)
        # A target far from 0, such as a year or the logarithm of a price, is judged by its spread.
        size = np.full_like(predicted, self.deviation)
        if self.least_observed >= 0:
            size = np.minimum(size, np.maximum(predicted, LEAST_SHARE_OF_MEAN * self.mean_observed))
        return MATERIAL_SHARE * size

    def recentred(self) -> "Outcomes":
        """With the predictions shifted on the link scale, so that they are right on average."""
        if self.link == "logit":
            return replace(self, predicted=self._probabilities_with_observed_mean())
        if self.link == "log":
            return replace(self, predicted=self.predicted * (self.mean_observed / self.mean_predicted))
        return replace(self, predicted=self.predicted + (self.mean_observed - self.mean_predicted))

    def _probabilities_with_observed_mean(self) -> Floats:
        from scipy.optimize import brentq
        from scipy.special import logit

        log_odds = logit(np.clip(self.predicted, ROUNDING, 1 - ROUNDING))
        mean = np.clip(self.mean_observed, ROUNDING, 1 - ROUNDING)

        def excess(shift: float) -> float:
            return float(self.shares @ sigmoid(log_odds + shift) - mean)

        return sigmoid(log_odds + brentq(excess, -LARGEST_LOG_ODDS, LARGEST_LOG_ODDS, xtol=1e-8))


def has_exposure(workspace: Workspace) -> bool:
    """Whether the offset is the logarithm of an exposure."""
    model = workspace.model.info
    return workspace.roles.offset is not None and model.link == "log" and not model.classes


def read_outcomes(workspace: Workspace, sample: Sample, predictions: Floats, position: int) -> Outcomes:
    """Those of the output at this position. Counts with an exposure become rates, which are weighted by it."""
    truth = workspace.truth[sample.rows]
    predicted = np.ascontiguousarray(predictions[:, position], dtype=np.float64)
    classes = workspace.outputs.classes
    if classes:
        is_class = (truth.classes == position).astype(np.float64)
        return Outcomes(classes[position], "logit", np.clip(predicted, 0, 1), is_class, sample.weights)

    link = _regressor_link(workspace.model.info.link, predicted, truth.observed)
    exposures = np.ones(len(sample))
    if workspace.roles.offset is not None and has_exposure(workspace):
        offsets = read_offsets(workspace.dataset, workspace.roles.offset)[sample.rows]
        exposures = np.exp(np.clip(offsets, -LARGEST_OFFSET, LARGEST_OFFSET))
    return Outcomes("prediction", link, predicted / exposures, truth.observed / exposures, sample.weights * exposures)


def _regressor_link(own_link: str, predicted: Floats, observed: Floats) -> Link:
    if own_link == "log":
        return "log" if predicted.min() > 0 and observed.min() >= 0 else "identity"
    are_probabilities = predicted.min() >= 0 and predicted.max() <= 1
    return "logit" if are_probabilities and np.isin(observed, (0, 1)).all() else "identity"
