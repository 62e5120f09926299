"""The area under the ROC curve (AUC), written as a weighted mean over rows.

    AUC = P(a row of the higher class scores above a row of the lower class), where a tie counts half

Each row gets the AUC plus its own influence on the AUC. The weighted mean of those numbers is the AUC, and their spread
gives its standard error, as in DeLong's method. So AUC can be treated like any loss that is a mean over rows.
"""

import numpy as np

from explain.stats.outputs import TIE
from explain.stats.truth import Truth
from explain.values import Floats, Ints


def auc_by_row(predictions: Floats, truth: Truth, weights: Floats) -> Floats | None:
    """A number for each row, whose weighted mean is the AUC. None if the rows hold a single class.

    `predictions` are `[row, output]`. Ordinal classes are compared pair by pair, on one score. Otherwise the AUC is the
    mean, over the classes that occur, of each class against the rest.
    """
    if truth.outputs.class_order is not None:
        return concordance_by_row(truth.outputs.rank_scores(predictions), truth.ranks, weights)
    present = np.flatnonzero(np.bincount(truth.classes)).tolist()
    if len(present) < 2:
        return None
    positive_classes = [1] if predictions.shape[1] == 2 else present
    are_probabilities = truth.outputs.scale == "probability"
    total = np.zeros(len(weights))
    for positive in positive_classes:
        is_positive = (truth.classes == positive).astype(np.int64)
        by_row = concordance_by_row(predictions[:, positive], is_positive, weights, are_probabilities)
        assert by_row is not None
        total += by_row
    return total / len(positive_classes)


def concordance_by_row(scores: Floats, ranks: Ints, weights: Floats, are_probabilities: bool = False) -> Floats | None:
    """Like `auc_by_row`, for one score and ordered classes: the mean AUC over all pairs of the `ranks` that occur."""
    is_present = np.bincount(ranks) > 0
    n_classes = int(is_present.sum())
    if n_classes < 2:
        return None
    if scores.min() == scores.max():  # Every result scores a constant too, so this spares much of the work.
        return np.full(len(scores), 0.5)
    n_pairs = n_classes * (n_classes - 1) / 2
    classes = (np.cumsum(is_present) - 1)[ranks]
    positions = score_positions(scores, are_probabilities)

    # Each of these is [position, class].
    n_cells = (positions.max() + 1) * n_classes
    histogram = np.bincount(positions * n_classes + classes, weights, n_cells).reshape(-1, n_classes)
    class_weights = histogram.sum(axis=0)
    share_at = histogram / class_weights
    share_below = np.cumsum(share_at, axis=0) - share_at / 2

    # [i, j]: the chance that a row of class i scores above a row of class j.
    pairwise_auc = share_at.T @ share_below
    auc = np.tril(pairwise_auc, -1).sum() / n_pairs

    # A row raises the AUC by scoring above more of a lower class, or less of a higher class, than its own class does.
    signs = np.sign(np.subtract.outer(np.arange(n_classes), np.arange(n_classes)))
    above_own_class = share_below @ signs.T - (pairwise_auc * signs).sum(axis=1)
    influence = above_own_class * (class_weights.sum() / class_weights) / n_pairs
    by_row: Floats = auc + influence[positions, classes]
    return by_row


def score_positions(scores: Floats, are_probabilities: bool) -> Ints:
    """Each score's position among the distinct scores, from 0. Scores that differ only by rounding count as equal."""
    order = np.argsort(scores)
    ascending = scores[order]
    is_distinct = np.diff(ascending) > _tie_tolerance(ascending, are_probabilities)
    positions = np.zeros(len(scores), dtype=np.int64)
    positions[order[1:]] = np.cumsum(is_distinct)
    return positions


def _tie_tolerance(ascending: Floats, are_probabilities: bool) -> Floats | float:
    """How far each score but the first may lie above the one before it, and still count as equal."""
    if are_probabilities:
        # A confident model tells rows apart by probabilities such as 1e-30, so the tolerance shrinks near 0 and 1.
        return TIE * np.abs(np.minimum(ascending, 1 - ascending)[1:])
    hundredth_of_largest = float(np.abs(ascending).max()) / 100
    return TIE * hundredth_of_largest
