"""Models that add up one effect for each feature, with a ridge penalty."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from explain.values import Bools, Floats, Ints
from explain.whitebox.basis import Basis, choose_basis
from explain.whitebox.features import Design
from explain.whitebox.penalties import FIRST, Fit, information, retuned, solve

MAX_REFITS = 12
# It takes columns, targets, weights, a penalty for each column, and perhaps a similar fit to start from.
Solver = Callable[[Floats, np.ndarray, Floats, Floats, Fit | None], Fit]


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


class LinearTrainer:
    """The basis and the penalties are chosen once, from the rows that have weight. Any of those can then be fitted."""

    def __init__(
        self, design: Design, targets: np.ndarray, weights: Floats, solver: Solver, penalty: float | None, n_hinges: int
    ) -> None:
        self.basis, self.rows, self.solver = choose_basis(design, weights, n_hinges), np.flatnonzero(weights), solver
        self.targets, self.weights = targets[self.rows], weights[self.rows] / weights[self.rows].mean()
        self.columns, ramps = self.basis.columns(design.values[:, self.rows]), self.basis.ramps
        self.means = self.columns @ self.weights / len(self.rows)
        self.columns -= self.means[:, None]
        # A hinge takes the scale of its feature's first ramp, so the penalty straightens a bent effect.
        self.scales, firsts = np.ones(len(self.columns)), np.searchsorted(ramps, ramps)
        self.scales[: len(ramps)] = np.sqrt(np.square(self.columns[: len(ramps)]) @ self.weights / len(self.rows))[
            firsts
        ]
        self.scales[self.scales == 0] = 1
        self.columns /= self.scales[:, None]

        self.penalties = np.full(len(self.columns), penalty or FIRST)
        self.whole = solver(self.columns, self.targets, self.weights, self.penalties, None)
        if penalty is None and len(self.columns):
            # Slopes, bends and levels each get a penalty of their own.
            self._tune(np.concatenate([firsts < np.arange(len(ramps)), np.full(len(self.basis.flags), 2)]))

    def fit(self, rows: Bools | None) -> Linear:
        """On all its rows, or on some. Those must hold every class."""
        fit = self.whole
        if rows is not None:
            kept = np.flatnonzero(rows[self.rows])
            fit = self.solver(self.columns[:, kept], self.targets[kept], self.weights[kept], self.penalties, fit)
        coefficients = fit.coefficients / self.scales[:, None]
        return Linear(self.basis, coefficients, fit.intercepts - self.means @ coefficients)

    def _tune(self, kinds: Ints) -> None:
        for _ in range(MAX_REFITS):
            if (better := retuned(self.whole, self.penalties, kinds, len(self.rows))) is None:
                return
            self.penalties, self.whole = (
                better,
                self.solver(self.columns, self.targets, self.weights, better, self.whole),
            )


def fit_ridge(columns: Floats, targets: Floats, weights: Floats, penalties: Floats, _: Fit | None) -> Fit:
    shares = weights / weights.sum()
    centred = targets - (mean := targets @ shares)
    gram = information(columns, weights)
    coefficients = solve(gram + np.diag(penalties), columns @ (weights * centred))
    scores = coefficients @ columns
    offset = scores @ shares
    error = float(np.square(centred - scores + offset) @ weights)
    return Fit(coefficients[:, None], np.array([mean - offset]), gram, error)


def fit_multinomial(columns: Floats, classes: Ints, weights: Floats, penalties: Floats, start: Fit | None) -> Fit:
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    truth = (classes == np.arange(classes.max() + 1)[:, None]) * weights
    columns, penalties = np.vstack([columns, np.ones(len(classes))]), np.append(penalties, 0)
    # The search takes far fewer steps in units in which the loss curves about alike in every direction.
    hessian = np.diag(penalties)
    hessian[:-1, :-1] += start.information if start else information(columns[:-1], weights / len(truth))
    hessian[-1, -1] = weights.sum() / len(truth)
    root = np.linalg.cholesky(hessian)
    units = np.linalg.inv(root)

    def loss(flat: Floats) -> tuple[float, Floats]:
        point = flat.reshape(len(truth), -1) @ units
        logs = log_softmax(point @ columns, axis=0)
        gradient = (np.exp(logs) * weights - truth) @ columns.T + penalties * point
        return float(np.vdot(point, penalties * point) / 2 - np.vdot(truth, logs)), (gradient @ units.T).ravel()

    point = np.vstack([start.coefficients, start.intercepts]).T if start else np.zeros((len(truth), len(columns)))
    found = minimize(loss, (point @ root).ravel(), jac=True, method="L-BFGS-B", options={"gtol": 1e-3, "maxiter": 1000})
    point = found.x.reshape(len(truth), -1) @ units
    unsure = 1 - np.exp(2 * log_softmax(point @ columns, axis=0)).sum(axis=0)
    return Fit(
        point[:, :-1].T, point[:, -1], information(columns[:-1], weights * unsure.clip(1e-12) / (len(truth) - 1))
    )
