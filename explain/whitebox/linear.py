"""Models that add up one effect for each feature, with a ridge penalty."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from explain.models.quiet import quietly
from explain.values import Floats, Ints
from explain.whitebox.basis import Basis, choose_basis
from explain.whitebox.features import Design

# From columns, targets, weights and a penalty, to coefficients and intercepts.
Solver = Callable[[Floats, np.ndarray, Floats, float], tuple[Floats, Floats]]


class Linear(NamedTuple):
    basis: Basis
    coefficients: Floats
    """`[column, score]`, in the features' own units."""
    intercepts: Floats
    """One for each score, or several for a single score."""

    def margins(self, values: Floats) -> Floats:
        return self.basis.columns(values).T @ self.coefficients + self.intercepts

    def spreads(self, values: Floats, weights: Floats) -> Floats:
        """The standard deviation of each feature's effect."""
        columns, shares = self.basis.columns(values), weights / weights.sum()
        owners = self.basis.sources == np.arange(len(values))[:, None]
        variances = np.zeros(len(values))
        for coefficients in self.coefficients.T:
            effects = (owners * coefficients) @ columns
            variances += np.square(effects - (effects @ shares)[:, None]) @ shares
        return np.sqrt(variances)


def fit_linear(
    design: Design, targets: np.ndarray, weights: Floats, solve: Solver, penalty: float, n_hinges: int
) -> Linear:
    basis, rows = choose_basis(design, weights, n_hinges), np.flatnonzero(weights)
    columns, weights = basis.columns(design.values[:, rows]), weights[rows] / weights[rows].mean()
    means = columns @ weights / len(rows)
    columns -= means[:, None]
    # A hinge takes the scale of its feature's first ramp, so the penalty pulls a bent effect towards a straight one.
    scales, firsts = np.ones(len(columns)), np.searchsorted(basis.ramps, basis.ramps)
    scales[: len(firsts)] = np.sqrt(np.square(columns[: len(firsts)]) @ weights / len(rows))[firsts]
    scales[scales == 0] = 1
    columns /= scales[:, None]
    coefficients, intercepts = solve(columns, targets[rows], weights, penalty)
    coefficients = (coefficients if coefficients.ndim == 2 else coefficients[:, None]) / scales[:, None]
    return Linear(basis, coefficients, intercepts - means @ coefficients)


def fit_ridge(columns: Floats, targets: Floats, weights: Floats, penalty: float) -> tuple[Floats, Floats]:
    mean, scaled = np.average(targets, weights=weights), columns * np.sqrt(weights)
    gram = scaled @ scaled.T + penalty * np.eye(len(columns))
    return np.linalg.solve(gram, columns @ (weights * (targets - mean))).astype(np.float64), np.array([mean])


def fit_multinomial(columns: Floats, classes: Ints, weights: Floats, penalty: float) -> tuple[Floats, Floats]:
    from sklearn.linear_model import LogisticRegression

    # scikit-learn needs a column, even if no feature varies.
    inputs = columns.T if len(columns) else np.zeros((len(classes), 1))
    with quietly():
        fitted = LogisticRegression(C=1 / penalty, max_iter=1000).fit(inputs, classes, sample_weight=weights)
    return fitted.coef_.T[: len(columns)], fitted.intercept_
