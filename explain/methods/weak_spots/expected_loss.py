"""The loss that each row's prediction leads one to expect. A model is not at fault for that much."""

import numpy as np

from explain.stats.losses import LOG_LOSS_CLIP, LOSSES, LossName
from explain.stats.truth import Truth
from explain.values import Floats, Ints

N_BINS = 12
MIN_BIN_ROWS = 20
# Predictions below this quantile of the positive ones count as that size.
SMALLEST_SIZE_QUANTILE = 0.01
N_GRID_POINTS = 64


def under_own_probabilities(loss: LossName, probabilities: Floats, truth: Truth, choices: Ints | None) -> Floats:
    """Each row's mean loss if its class were drawn with its probabilities. `choices` are for the error rate."""
    n_rows, n_classes = probabilities.shape
    expected: Floats
    if choices is not None:
        expected = 1 - probabilities[np.arange(n_rows), choices]
    elif loss == "brier":
        expected = (1 - np.einsum("rk,rk->r", probabilities, probabilities)) / (2 if n_classes == 2 else 1)
    elif loss == "log_loss":
        expected = -np.einsum("rk,rk->r", probabilities, np.log(np.maximum(probabilities, LOG_LOSS_CLIP)))
    else:
        expected = np.zeros(n_rows)
        for position in range(n_classes):
            if_true = Truth(np.full(n_rows, float(position)), truth.outputs)
            expected += probabilities[:, position] * LOSSES[loss].of_rows(probabilities, if_true, np.ones(n_rows))
    return np.maximum(expected, 0)


def for_size(losses: Floats, predictions: Floats, weights: Floats, fitted_on: slice, max_slope: float) -> Floats:
    """The usual loss at each prediction's size, since errors in counts and amounts grow with them.

    The logarithm of the loss is fitted as a parabola in that of the prediction. Its slope is then held between 0 and
    `max_slope`, at which errors are a fixed percentage. So sizes that differ little cannot excuse a much larger loss.
    """
    mean_loss = np.average(losses[fitted_on], weights=weights[fitted_on])
    positive = predictions[fitted_on][predictions[fitted_on] > 0]
    n_bins = min(N_BINS, len(positive) // MIN_BIN_ROWS)
    if max_slope == 0 or n_bins < 2:
        return np.full(len(losses), mean_loss)

    sizes = np.log(np.maximum(predictions, np.quantile(positive, SMALLEST_SIZE_QUANTILE)))
    bin_sizes, bin_losses = _by_bin(sizes[fitted_on], losses[fitted_on], weights[fitted_on], n_bins)
    if len(bin_sizes) < 2 or np.ptp(bin_sizes) < 1e-6:
        return np.full(len(losses), mean_loss)
    curve = np.polynomial.Polynomial.fit(bin_sizes, np.log(bin_losses), 2 if len(bin_sizes) > 5 else 1)

    grid, step = np.linspace(sizes.min(), sizes.max(), N_GRID_POINTS, retstep=True)
    slopes = np.clip(curve.deriv()(np.clip(grid - step / 2, bin_sizes[0], bin_sizes[-1])), 0, max_slope)
    heights = np.cumsum(slopes * step)
    shape = np.exp(np.maximum(np.interp(sizes, grid, heights - heights[-1]), -200))
    expected: Floats = shape * np.average(losses[fitted_on] / shape[fitted_on], weights=weights[fitted_on])
    return expected


def _by_bin(sizes: Floats, losses: Floats, weights: Floats, n_bins: int) -> tuple[Floats, Floats]:
    """The mean size and loss in bins of about equally many rows. Bins without any loss are left out."""
    edges = np.unique(np.quantile(sizes, np.arange(1, n_bins) / n_bins))
    bins = np.searchsorted(edges, sizes)
    summed_losses = np.bincount(bins, weights * losses)
    has_loss = summed_losses > 0
    totals = np.bincount(bins, weights)[has_loss]
    return np.bincount(bins, weights * sizes)[has_loss] / totals, summed_losses[has_loss] / totals
