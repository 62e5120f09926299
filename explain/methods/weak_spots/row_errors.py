"""How a model errs in each of the split's rows, and the scores for which slices are sought."""

from dataclasses import dataclass

import numpy as np

from explain.core.predictions import Predictions
from explain.methods.weak_spots import expected_loss
from explain.methods.weak_spots.split import Split
from explain.stats.deviance import power_of
from explain.stats.grids import commonest
from explain.stats.losses import LOSSES, LossName
from explain.stats.truth import Truth
from explain.values import Floats

# Of more classes than this, only the commonest get a search for probabilities that are too low.
MAX_SEARCHED_CLASSES = 4
# A regressor's scores are capped, so that a few wild rows neither make a slice nor hide one. The cap is reached by this
# share of the rows that lie above the mean, which spares rare events.
CAPPED_SHARE = 0.05
MIN_CAPPED_ROWS = 3
# Expected losses that differ by less than this factor need no search of their own.
MIN_EXPECTED_RATIO = 1.2
# Errors below this share of the targets' size are those of rounding, even in float32.
ROUNDING = 1e-6


@dataclass(frozen=True)
class Score:
    values: Floats
    is_of_fault: bool
    """Whether a high mean shows more than that rows are hard to predict."""
    is_of_bias: bool = False
    """Whether it shows that predictions are too high or too low."""


@dataclass(frozen=True)
class RowErrors:
    loss: LossName
    losses: Floats
    """Before any square root, as are `expected`."""
    expected: Floats | None
    """None for decision scores."""
    predictions: Floats
    """`[row, output]`."""
    truth: Truth
    variances: Floats | None = None
    """For a regressor, the usual squared error at each prediction's size."""
    is_amount: bool = False
    """Whether a regressor's targets are never negative, so that their sizes can be compared."""

    @property
    def is_regression(self) -> bool:
        return self.truth.outputs.classes is None

    @property
    def largest_possible_loss(self) -> float:
        if self.loss == "brier":
            return 1 if self.predictions.shape[1] == 2 else 2
        return 1 if self.loss in ("error_rate", "rps") else np.inf

    def targets(self, output: int) -> Floats:
        """What one output predicts. For a class, that is 1 in its rows and 0 in the others."""
        return self.truth.observed if self.is_regression else (self.truth.observed == output).astype(np.float64)

    def scores(self, split: Split) -> list[Score]:
        """The loss, and then the signs of a fault. Each has its own search, so that none crowds out another."""
        if self.expected is None:
            return [Score(self.losses, is_of_fault=False)]
        return self._regression_scores(split) if self.is_regression else self._class_scores(split)

    def _class_scores(self, split: Split) -> list[Score]:
        assert self.expected is not None
        scores = [Score(self.losses, is_of_fault=False), Score(self.losses - self.expected, is_of_fault=True)]
        counts = np.bincount(self.truth.classes[split.search], minlength=self.predictions.shape[1])
        for output in commonest(counts.astype(np.float64), MAX_SEARCHED_CLASSES):
            scores.append(Score(self.targets(output) - self.predictions[:, output], is_of_fault=True, is_of_bias=True))
        return scores

    def _regression_scores(self, split: Split) -> list[Score]:
        assert self.expected is not None
        assert self.variances is not None
        residuals = self.truth.observed - self.predictions[:, 0]
        if np.abs(residuals).max() <= ROUNDING * np.ptp(self.truth.observed) or not self.variances.all():
            return []
        scores = [Score(_capped(self.losses, split), is_of_fault=False)]
        if self.expected.max() > MIN_EXPECTED_RATIO * self.expected.min() > 0:
            scores.append(Score(_capped(self.losses / self.expected, split), is_of_fault=True))
        standardized = residuals / np.sqrt(self.variances)
        standardized = np.sign(standardized) * _capped(np.abs(standardized), split)
        return scores + [Score(sign * standardized, is_of_fault=True, is_of_bias=True) for sign in (1, -1)]


def row_errors(loss: LossName, predictions: Predictions, truth: Truth, split: Split) -> RowErrors:
    """`predictions` and `truth` are in the split's order. The predicted classes are given only for the error rate."""
    values = predictions.values
    if predictions.classes is None:
        losses = LOSSES[loss].of_rows(values, truth, split.weights)
    else:
        losses = (predictions.classes != truth.classes).astype(np.float64)
    if truth.outputs.scale == "score":
        return RowErrors(loss, losses, None, values, truth)
    if truth.outputs.classes is not None:
        expected = expected_loss.under_own_probabilities(loss, values, truth, predictions.classes)
        return RowErrors(loss, losses, expected, values, truth)

    is_amount = bool(truth.observed.min() >= 0)

    def usual(by_row: Floats, max_slope: float) -> Floats:
        rows = split.search if split.n_search else slice(None)
        return expected_loss.for_size(by_row, values[:, 0], split.weights, rows, max_slope if is_amount else 0)

    variances = usual(np.square(truth.observed - values[:, 0]), 2)
    # If errors are a fixed percentage, a deviance grows with the size to the power of 2 less its own.
    power = power_of(loss, truth.outputs.deviance_power)
    expected = variances if loss in ("rmse", "mse") else usual(losses, 1 if power is None else max(2 - power, 0))
    return RowErrors(loss, losses, expected, values, truth, variances, is_amount)


def _capped(scores: Floats, split: Split) -> Floats:
    """The scores are not negative. They are also scaled to at most 1, so that their squares stay in range."""
    searched = scores[split.search]
    n_above_mean = np.count_nonzero(searched > searched.mean())
    n_capped = max(int(CAPPED_SHARE * n_above_mean), MIN_CAPPED_ROWS)
    cap = np.partition(searched, -n_capped)[-n_capped] or searched.max() or 1
    capped: Floats = np.minimum(scores, cap) / cap
    return capped
