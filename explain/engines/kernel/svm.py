"""libsvm's support vector machines: `SVR`, `SVC` and their Nu forms.

A classifier has a score for each pair of classes, in the order (0, 1), (0, 2), ..., (1, 2), ... A positive score votes
for the pair's first class. Probabilities come from Platt's sigmoid for each pair, coupled by method 2 of Wu, Lin and
Weng (2004), "Probability estimates for multi-class classification by pairwise coupling".
"""

from typing import Any, Literal

import numpy as np

from explain.compiled import kernel
from explain.engines.converters import dense
from explain.engines.kernel.engine import KernelEngine
from explain.engines.kernel.expansion import Changes, Expansion, Grid, Term
from explain.models import links
from explain.models.adapters.sklearn.pair_scores import class_scores
from explain.models.outputs import model_errors_reported
from explain.values import Floats

Output = Literal["probabilities", "class scores", "pair scores", "labels"]

# libsvm's constants: the limit on a pair's probability, and when its coupling stops.
MIN_PAIR_PROBABILITY = 1e-7
COUPLING_ERROR = 0.005
MIN_ITERATION_LIMIT = 100
# Rounding could decide the vote of a score this near 0, so the model itself is asked for it.
TIED_SCORE = 1e-11
# Roughly, the nanoseconds to turn one pair's score into probabilities or votes.
PAIR_COST = 40.0


class SvcEngine(KernelEngine):
    """Its margins are the classifier's outputs. Of two classes' probabilities or scores, it has the second's."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.n_classes = len(estimator.classes_)
        expansion = Expansion(_class_terms(estimator), estimator._gamma, estimator._intercept_)
        super().__init__(expansion, PAIR_COST * len(expansion.intercepts))
        has_probabilities = hasattr(estimator, "predict_proba")
        self.give("probabilities" if has_probabilities else "class scores")
        if self.n_classes == 2:
            self.link = links.SECOND_CLASS if has_probabilities else links.BINARY_SCORE

    def give(self, output: Output) -> None:
        """Choose what the margins are. `labels` has a column of 0 or 1 for each class. Called before any other use."""
        self.output = output
        self.link = links.IDENTITY
        is_by_pair = output == "pair scores" or (self.n_classes == 2 and output != "labels")
        self.n_margins = len(self.expansion.intercepts) if is_by_pair else self.n_classes

    def margins_from(self, scores: Floats, rows: Floats, variants: Grid | Changes | None) -> Floats:
        by_pair = scores.reshape(-1, scores.shape[-1])
        if self.output != "probabilities":
            self._settle_ties(by_pair, rows, variants)
        return self._outputs(by_pair).reshape(*scores.shape[:-1], self.n_margins)

    def _outputs(self, by_pair: Floats) -> Floats:
        if self.output == "probabilities":
            of_first = links.sigmoid(-(by_pair * self.estimator._probA + self.estimator._probB))
            of_first = np.clip(of_first, MIN_PAIR_PROBABILITY, 1 - MIN_PAIR_PROBABILITY)
            return coupled_probabilities(of_first, self.n_classes)[:, -self.n_margins :]
        if self.output == "labels":
            first, second = np.triu_indices(self.n_classes, 1)
            one_hot = np.eye(self.n_classes)
            votes = (by_pair > 0) @ one_hot[first] + (by_pair <= 0) @ one_hot[second]
            labels: Floats = one_hot[votes.argmax(axis=1)]
            return labels
        if self.n_classes == 2:
            return -by_pair
        return by_pair if self.output == "pair scores" else class_scores(by_pair, self.n_classes)

    def _settle_ties(self, by_pair: Floats, rows: Floats, variants: Grid | Changes | None) -> None:
        """Replace the scores of each variant that has a tie by the model's own, in place."""
        tied = np.unique(np.flatnonzero(np.abs(by_pair) < TIED_SCORE) // by_pair.shape[1])
        if not len(tied):
            return
        if variants is None:
            whole_rows = rows[tied]
        else:
            n_values = len(variants.values)
            whole_rows = rows[tied // n_values if isinstance(variants, Grid) else variants.rows[tied]]
            whole_rows[:, variants.columns] = variants.values[tied % n_values]
        with model_errors_reported():
            own = self.estimator._decision_function(whole_rows).reshape(len(tied), -1)
        by_pair[tied] = -own if self.n_classes == 2 else own


def regressor_engine(estimator: Any) -> KernelEngine:
    expansion = Expansion.of(estimator.support_vectors_, estimator._gamma, estimator.dual_coef_, estimator.intercept_)
    return KernelEngine(expansion)


def _class_terms(estimator: Any) -> list[Term]:
    """A class's support vectors have a weight for its pair with each other class, and for no other pair."""
    first, second = np.triu_indices(len(estimator.classes_), 1)
    starts = np.cumsum(estimator.n_support_)[:-1]
    points = np.split(dense(estimator.support_vectors_), starts)
    weights = np.split(dense(estimator._dual_coef_), starts, axis=1)
    return [
        Term(points[index], weights[index], np.flatnonzero((first == index) | (second == index)))
        for index in range(len(points))
    ]


@kernel
def coupled_probabilities(of_first: Floats, n_classes: int) -> Floats:
    """`[row, class]`, from `[row, pair]`: the probability of each pair's first class.

    It minimises `p @ Q @ p` over probabilities p. libsvm stops well short of the minimum, even for two classes, so its
    steps are followed exactly.
    """
    probabilities = np.full((len(of_first), n_classes), 1 / n_classes)
    q = np.empty((n_classes, n_classes))
    qp = np.empty(n_classes)
    for row in range(len(of_first)):
        p = probabilities[row]
        q[:] = 0.0
        pair = 0
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                share = of_first[row, pair]
                q[first, first] += (1 - share) ** 2
                q[second, second] += share**2
                q[first, second] = q[second, first] = -share * (1 - share)
                pair += 1

        for _ in range(max(MIN_ITERATION_LIMIT, n_classes)):
            pqp = 0.0
            for this in range(n_classes):
                qp[this] = 0.0
                for other in range(n_classes):
                    qp[this] += q[this, other] * p[other]
                pqp += p[this] * qp[this]
            error = 0.0
            for this in range(n_classes):
                error = max(error, abs(qp[this] - pqp))
            if error < COUPLING_ERROR / n_classes:
                break
            for this in range(n_classes):
                step = (pqp - qp[this]) / q[this, this]
                shrink = 1 / (1 + step)
                p[this] += step
                pqp = (pqp + step * (step * q[this, this] + 2 * qp[this])) * shrink**2
                for other in range(n_classes):
                    qp[other] = (qp[other] + step * q[this, other]) * shrink
                    p[other] *= shrink
    return probabilities
