"""Ordinal logistic regression by Newton's method. With two classes it is plain logistic regression.

The chance of a class above the k-th is `sigmoid(score + intercept[k])`. With `u` and `v` those log-odds just below and
above a row's class, its loss is `softplus(-u) + softplus(v) - log(1 - exp(v - u))`. The last term depends on the
intercepts alone, so it is counted once for each class.
"""

from dataclasses import dataclass

import numpy as np

from explain.values import Floats, Ints
from explain.whitebox.penalties import Fit, solve

MAX_STEPS = 100
# Of the loss that is left to gain. The step that is then taken all but squares it.
TOLERANCE = 0.05


def sigmoid(scores: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-scores)))


def fit_ordinal(columns: Floats, classes: Ints, weights: Floats, penalties: Floats, start: Fit | None) -> Fit:
    """Every class from 0 up must have weight."""
    problem = _Problem(columns, classes, weights, np.bincount(classes, weights).astype(np.float64), penalties)
    if start:
        point = np.concatenate([start.coefficients[:, 0], start.intercepts])
    else:
        below, above = np.cumsum(problem.totals)[:-1], np.cumsum(problem.totals[::-1])[::-1][1:]
        point = np.concatenate([np.zeros(len(columns)), np.log(above / below)])
    loss, odds = problem.loss(point)
    for _ in range(MAX_STEPS):
        gradient, hessian = problem.derivatives(point, odds)
        step = solve(hessian, gradient)
        is_last = gradient @ step < TOLERANCE
        for _ in range(40):
            if (trial := problem.loss(point - step))[0] <= loss:
                point, (loss, odds) = point - step, trial
                break
            step /= 2
        if is_last:
            break
    n = len(columns)
    information = hessian[:n, :n] - np.diag(penalties) - hessian[:n, n:] @ solve(hessian[n:, n:], hessian[n:, :n])
    return Fit(point[:n, None], point[n:], information)


@dataclass(frozen=True)
class _Problem:
    """A point is the coefficients, then the intercepts."""

    columns: Floats
    classes: Ints
    weights: Floats
    totals: Floats
    """The weight of each class."""
    penalties: Floats

    def loss(self, point: Floats) -> tuple[float, Floats]:
        """And `[-u, v]` for each row."""
        coefficients, intercepts = point[: len(self.columns)], point[len(self.columns) :]
        widths = intercepts[:-1] - intercepts[1:]
        if (widths <= 0).any():
            return np.inf, point
        scores, edges = coefficients @ self.columns, np.concatenate([[np.inf], intercepts, [-np.inf]])
        odds = np.array([-scores - edges[self.classes], scores + edges[self.classes + 1]])
        fit = (np.logaddexp(0, odds) @ self.weights).sum() - self.totals[1:-1] @ np.log(-np.expm1(-widths))
        return float(fit + self.penalties * coefficients @ coefficients / 2), odds

    def derivatives(self, point: Floats, odds: Floats) -> tuple[Floats, Floats]:
        columns, n, rows = self.columns, len(self.columns), np.arange(len(self.classes))
        chances = sigmoid(odds)
        slopes = chances * self.weights
        by_edge = np.zeros((2, len(self.totals) + 1, len(rows)))
        by_edge[0, self.classes, rows], by_edge[0, self.classes + 1, rows] = -slopes[0], slopes[1]
        by_edge[1, self.classes, rows], by_edge[1, self.classes + 1, rows] = slopes * (1 - chances)
        first, second = by_edge[:, 1:-1]

        each = np.eye(len(first))
        narrowing = each[:-1] - each[1:]
        pull = 1 / np.expm1(np.minimum(narrowing @ point[n:], 700))
        push = self.totals[1:-1] * pull
        gradient = np.concatenate(
            [columns @ first.sum(axis=0) + self.penalties * point[:n], first.sum(axis=1) - push @ narrowing]
        )
        hessian, scaled = np.empty((len(point), len(point))), columns * np.sqrt(second.sum(axis=0))
        hessian[:n, :n] = scaled @ scaled.T
        hessian[n:, :n] = second @ columns.T
        hessian[:n, n:] = hessian[n:, :n].T
        hessian[n:, n:] = each * (second.sum(axis=1) + 1e-10) + (narrowing.T * push * (1 + pull)) @ narrowing
        hessian[np.arange(n), np.arange(n)] += self.penalties
        return gradient, hessian
