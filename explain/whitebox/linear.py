"""Linear and additive models, which add up one effect for each feature and are fitted with ridge penalties."""

from typing import NamedTuple

import numpy as np

from explain.values import Bools, Floats, Ints
from explain.whitebox.basis import Basis, check_size, choose_basis
from explain.whitebox.features import Design
from explain.whitebox.penalties import INITIAL_PENALTY, updated_penalties
from explain.whitebox.solvers import Solution, Solver

MAX_TUNING_ROUNDS = 12
# Each of these groups of columns gets its own penalty.
SLOPES, HINGES, FLAGS = range(3)

# A coefficient for a smaller spread could be too large for a float, so such a ramp counts as constant.
MIN_SCALE = 1e-240


class Linear(NamedTuple):
    """A fitted model that is linear in the columns of its basis."""

    basis: Basis
    coefficients: Floats
    """`[column, score]`, in the features' own units. A multinomial model has a score for each class."""
    intercepts: Floats
    """One for each score. An ordinal model instead has one for each boundary between classes."""

    def margins(self, values: Floats) -> Floats:
        """The scores plus the intercepts, as `[row, intercept]`, from `values[feature, row]`."""
        return self.basis.columns(values).T @ self.coefficients + self.intercepts

    def effect_deviations(self, values: Floats, weights: Floats) -> Floats:
        """The standard deviation of each feature's effect over these rows. The variances of several scores add up."""
        columns = self.basis.columns(values)
        shares = weights / weights.sum()
        column_features = self.basis.column_features
        variances = np.zeros(len(values))
        for feature in np.unique(column_features):
            is_own_column = column_features == feature
            effects = self.coefficients[is_own_column].T @ columns[is_own_column]
            means = effects @ shares
            variances[feature] = (np.square(effects - means[:, None]) @ shares).sum()
        return np.sqrt(variances)


class LinearTrainer:
    """Chooses a basis and penalties once, from the rows that have weight. It can then fit any subset of those rows.

    If `penalty` is None, the penalties are tuned.
    """

    def __init__(
        self, design: Design, targets: np.ndarray, weights: Floats, solver: Solver, penalty: float | None, n_hinges: int
    ) -> None:
        self.solver = solver
        self.basis = choose_basis(design, weights, n_hinges)
        self.rows = np.flatnonzero(weights)
        check_size(self.basis, len(self.rows))
        self.targets = targets[self.rows]
        self.weights = weights[self.rows] / weights[self.rows].mean()

        self.columns = self.basis.columns(design.values[:, self.rows])
        self.means = self.columns @ self.weights / len(self.rows)
        self.columns -= self.means[:, None]
        self.scales = self._column_scales()
        self.columns /= self.scales[:, None]

        self.penalties = np.full(len(self.columns), penalty or INITIAL_PENALTY)
        self.full_solution = self._solve(start=None)
        if penalty is None and len(self.columns):
            self._tune_penalties()

    def fit(self, rows: Bools | None) -> Linear:
        """Fit the chosen rows, which must hold every class. None chooses all the rows."""
        solution = self.full_solution
        if rows is not None:
            kept = np.flatnonzero(rows[self.rows])
            solution = self.solver(
                self.columns[:, kept], self.targets[kept], self.weights[kept], self.penalties, self.full_solution
            )
        coefficients = solution.coefficients / self.scales[:, None]
        return Linear(self.basis, coefficients, solution.intercepts - self.means @ coefficients)

    def _solve(self, start: Solution | None) -> Solution:
        return self.solver(self.columns, self.targets, self.weights, self.penalties, start)

    def _first_ramps(self) -> Ints:
        """For each ramp, the position of its feature's first ramp."""
        return np.searchsorted(self.basis.ramps, self.basis.ramps)

    def _column_scales(self) -> Floats:
        """What to divide the centred columns by: a standard deviation for a ramp, and 1 for a flag."""
        n_ramps = len(self.basis.ramps)
        # Squares in a feature's own unit could overflow or underflow. Dividing by a power of two is exact.
        _, exponents = np.frexp(self.basis.highs - self.basis.lows)
        ramps = np.ldexp(self.columns[:n_ramps], -exponents[:, None])
        deviations = np.ldexp(np.sqrt(np.square(ramps) @ self.weights / len(self.rows)), exponents)
        scales = np.ones(len(self.columns))
        # A hinge is scaled as its feature's first ramp is, so that the penalty straightens a bent effect.
        scales[:n_ramps] = deviations[self._first_ramps()]
        scales[scales < MIN_SCALE] = 1
        return scales

    def _tune_penalties(self) -> None:
        is_hinge = self._first_ramps() < np.arange(len(self.basis.ramps))
        groups = np.concatenate([np.where(is_hinge, HINGES, SLOPES), np.full(len(self.basis.flags), FLAGS)])
        for _ in range(MAX_TUNING_ROUNDS):
            penalties = updated_penalties(self.full_solution, self.penalties, groups, len(self.rows))
            if penalties is None:
                return
            self.penalties = penalties
            self.full_solution = self._solve(start=self.full_solution)
