"""Fits the coefficients of linear and multinomial logistic regression, with a ridge penalty on each.

Each solver takes `columns[column, row]`, the targets, the rows' weights, a penalty for each column, and optionally a
similar fit to start from. `ordinal.py` has a third.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from explain.values import Floats, Ints

LBFGS_OPTIONS = {"gtol": 1e-3, "maxiter": 1000}
# Keeps a row's curvature positive, even if its class is certain.
MIN_IMPURITY = 1e-12


class Solution(NamedTuple):
    coefficients: Floats
    """`[column, score]`. A multinomial model has a score for each class, and any other model has one."""
    intercepts: Floats
    information: Floats
    """The Hessian of the unpenalised loss in one score's coefficients, with the intercepts profiled out."""
    squared_error: float | None = None
    """The weighted sum of squared residuals of a linear regression, from which its noise is estimated."""
    columns: Floats | None = None
    """Those that a linear regression was fitted to. Its `information` is the same under any penalty."""


Solver = Callable[[Floats, np.ndarray, Floats, Floats, Solution | None], Solution]


def fit_ridge(columns: Floats, targets: Floats, weights: Floats, penalties: Floats, start: Solution | None) -> Solution:
    """Ridge regression. It is solved directly. A `start` on the very same columns must have had the same weights."""
    shares = weights / weights.sum()
    mean_target = targets @ shares
    centred = targets - mean_target
    information = start.information if start and start.columns is columns else _information(columns, weights)
    coefficients = solve_positive_definite(information + np.diag(penalties), columns @ (weights * centred))
    scores = coefficients @ columns
    mean_score = scores @ shares
    squared_error = float(np.square(centred - scores + mean_score) @ weights)
    return Solution(coefficients[:, None], np.array([mean_target - mean_score]), information, squared_error, columns)


def fit_multinomial(
    columns: Floats, classes: Ints, weights: Floats, penalties: Floats, start: Solution | None
) -> Solution:
    """Multinomial logistic regression, by L-BFGS."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    n_classes = int(classes.max()) + 1
    own_class = (classes, np.arange(len(classes)))
    # The intercept is the coefficient of a last column of ones, and has no penalty.
    inputs = np.vstack([columns, np.ones(len(classes))])
    penalties = np.append(penalties, 0)

    # The search needs far fewer iterations in whitened coordinates, where the loss curves alike in every direction.
    hessian = np.diag(penalties)
    hessian[:-1, :-1] += start.information if start else _information(inputs[:-1], weights / n_classes)
    hessian[-1, -1] = weights.sum() / n_classes
    whiten = np.linalg.cholesky(hessian)
    unwhiten = np.linalg.inv(whiten)

    def loss_and_gradient(whitened: Floats) -> tuple[float, Floats]:
        parameters = whitened.reshape(n_classes, -1) @ unwhiten
        # The softmax is written out, and done in place. With many classes, its copies cost as much as the products.
        scores = parameters @ inputs
        scores -= scores.max(axis=0)
        own_scores = scores[own_class]
        residuals = np.exp(scores, out=scores)
        totals = residuals.sum(axis=0)
        residuals *= weights / totals
        residuals[own_class] -= weights
        loss = np.vdot(parameters, penalties * parameters) / 2 + weights @ (np.log(totals) - own_scores)
        gradient = residuals @ inputs.T + penalties * parameters
        return float(loss), (gradient @ unwhiten.T).ravel()

    initial = np.vstack([start.coefficients, start.intercepts]).T if start else np.zeros((n_classes, len(inputs)))
    found = minimize(loss_and_gradient, (initial @ whiten).ravel(), jac=True, method="L-BFGS-B", options=LBFGS_OPTIONS)
    parameters = found.x.reshape(n_classes, -1) @ unwhiten

    # A row's curvature, averaged over the free scores, is its Gini impurity divided by their number.
    impurities = 1 - np.exp(2 * log_softmax(parameters @ inputs, axis=0)).sum(axis=0)
    curvatures = weights * impurities.clip(MIN_IMPURITY) / (n_classes - 1)
    return Solution(parameters[:, :-1].T, parameters[:, -1], _information(inputs[:-1], curvatures))


def solve_positive_definite(matrix: Floats, right_side: Floats) -> Floats:
    """Solve a linear system with LAPACK's Cholesky routine, which for a small one is faster than SciPy's `solve`."""
    from scipy.linalg.lapack import dposv

    if len(right_side) == 0:
        return right_side
    _, solution, _ = dposv(matrix.T, right_side)
    return np.asarray(solution)


def _information(columns: Floats, curvatures: Floats) -> Floats:
    """`Solution.information`, from the second derivative of each row's loss in its score."""
    scaled = columns * np.sqrt(curvatures)
    sums = columns @ curvatures
    information: Floats = scaled @ scaled.T - np.outer(sums / curvatures.sum(), sums)
    return information
