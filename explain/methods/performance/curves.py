"""ROC, precision-recall and lift curves. Each is computed exactly, and then thinned to some of its own points."""

import numpy as np

from explain.methods.performance.result import Curves, LiftCurve, PrecisionRecallCurve, RocCurve
from explain.methods.performance.scored_rows import ScoredRows
from explain.stats.grids import commonest
from explain.stats.quantiles import TOLERANCE
from explain.stats.ranking import Ranking
from explain.values import Floats, Ints

MAX_CLASSES = 100
MAX_POINTS = 100
# With more than this many classes, each curve has fewer points.
FEW_CLASSES = 10
MAX_POINTS_OF_MANY = 20


def make_curves(rows: ScoredRows, exposures: Floats | None) -> Curves:
    """`exposures` are those that a regressor's offset stands for, if any."""
    if rows.classes is None:
        rates = rows.predictions[:, 0] if exposures is None else rows.predictions[:, 0] / exposures
        ranking = Ranking.of(rates, are_probabilities=False)
        return Curves(lift=[_lift("prediction", ranking, rows.truth.observed, rows.weights, exposures, MAX_POINTS)])

    outputs = _outputs(rows)
    n_points = MAX_POINTS if len(outputs) <= FEW_CLASSES else MAX_POINTS_OF_MANY
    curves = Curves()
    for output in outputs:
        name = rows.truth.outputs.names[output]
        ranking = rows.ranking(output)
        is_positive = rows.truth.classes == output
        positives = ranking.sums_from(rows.weights * is_positive)
        negatives = ranking.sums_from(rows.weights * ~is_positive)
        curves.roc.append(_roc(name, ranking, positives, negatives, n_points))
        curves.precision_recall.append(_precision_recall(name, ranking, positives, negatives, n_points))
        curves.lift.append(_lift(name, ranking, is_positive.astype(np.float64), rows.weights, None, n_points))
    return curves


def n_classes_left_out(rows: ScoredRows) -> int:
    """How many classes occur in the rows, but are too rare to get curves."""
    if rows.classes is None or rows.positive is not None:
        return 0
    return max(int(np.count_nonzero(np.bincount(rows.truth.classes))) - MAX_CLASSES, 0)


def _outputs(rows: ScoredRows) -> list[int]:
    """The classes that get curves. A curve needs rows both of its class and of another."""
    weights = np.bincount(rows.truth.classes, rows.weights, rows.predictions.shape[1]).astype(np.float64)
    if np.count_nonzero(weights) < 2:
        return []
    wanted = sorted(commonest(weights, MAX_CLASSES)) if rows.positive is None else [rows.positive]
    return [int(output) for output in wanted if weights[output] > 0]


def _roc(name: str, ranking: Ranking, positives: Floats, negatives: Floats, n_points: int) -> RocCurve:
    true_rates = positives / positives[-1]
    false_rates = negatives / negatives[-1]
    kept = _evenly_along(true_rates + false_rates, n_points)
    return RocCurve(
        output=name,
        thresholds=ranking.thresholds[kept].tolist(),
        false_positive_rate=false_rates[kept].tolist(),
        true_positive_rate=true_rates[kept].tolist(),
    )


def _precision_recall(
    name: str, ranking: Ranking, positives: Floats, negatives: Floats, n_points: int
) -> PrecisionRecallCurve:
    recalls = positives / positives[-1]
    kept = _evenly_along(recalls, n_points)
    return PrecisionRecallCurve(
        output=name,
        thresholds=ranking.thresholds[kept].tolist(),
        recall=recalls[kept].tolist(),
        precision=(positives[kept] / (positives[kept] + negatives[kept])).tolist(),
    )


def _lift(
    name: str, ranking: Ranking, targets: Floats, weights: Floats, exposures: Floats | None, n_points: int
) -> LiftCurve:
    sizes = ranking.sums_from(weights if exposures is None else weights * exposures)
    kept = _evenly_along(sizes, n_points)
    totals = ranking.sums_from(weights * targets)[kept]
    shares = sizes[kept] / sizes[-1]
    gains = totals / totals[-1] if targets.min() >= 0 and totals[-1] > 0 else None
    return LiftCurve(
        output=name,
        thresholds=ranking.thresholds[kept].tolist(),
        is_per_exposure=exposures is not None,
        share=shares.tolist(),
        mean_target=(totals / sizes[kept]).tolist(),
        gain=None if gains is None else gains.tolist(),
        lift=None if gains is None else (gains / shares).tolist(),
    )


def _evenly_along(progress: Floats, n_points: int) -> Ints:
    """The positions at which a rising quantity first reaches each of so many even steps, and the last position.

    A curve that has no more points than that keeps them all.
    """
    if len(progress) <= n_points + 1:
        return np.arange(len(progress))
    steps = np.arange(1, n_points + 1) / n_points * progress[-1] * (1 - TOLERANCE)
    return np.unique(np.append(np.searchsorted(progress, steps), len(progress) - 1))
