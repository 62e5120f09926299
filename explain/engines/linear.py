"""The engine for linear models and GLMs.

The margin is a sum of one term for each column. So a swap subtracts its columns' terms, and adds those of the donor.
"""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import SVR, LinearSVC, LinearSVR

from explain.engines.base import FLOAT32_TOLERANCE, Engine, Swap
from explain.engines.capabilities.row_sums import HasRowSums, generic_row_sums
from explain.engines.capabilities.shapley import BackgroundSummary, HasShapleyValues
from explain.engines.converters import dense, holds_float32
from explain.models import links
from explain.models.outputs import model_errors_reported
from explain.values import Floats, Ints


class LinearEngine(Engine, HasRowSums, HasShapleyValues):
    name = "linear"
    cost = 8.0
    is_additive = True

    def __init__(self, coefficients: Floats, intercepts: Floats, link: links.Link) -> None:
        self.coefficients = coefficients
        """`[column, margin]`."""
        self.intercepts = intercepts
        self.link = link
        self.n_margins = coefficients.shape[1]

    def encode(self, inputs: Any) -> Floats:
        return dense(inputs)

    def margins(self, cases: Floats) -> Floats:
        return cases @ self.coefficients + self.intercepts

    def contribution(self, rows: Floats, columns: Ints) -> Floats:
        """What the columns add to each row's margins: `[row, margin]`."""
        # Unlike a matrix product, einsum rounds a row the same wherever it stands, so equal values cancel exactly.
        sums: Floats = np.einsum("rc,cm->rm", rows.take(columns, axis=1), self.coefficients[columns])
        return sums

    def vary(self, cases: Floats, donors: Floats, swaps: Sequence[Swap]) -> list[Floats]:
        own_margins = self.margins(cases)[:, None]
        varied = []
        for swap in swaps:
            added = self.contribution(donors, swap.columns)[swap.picks]
            removed = self.contribution(cases, swap.columns)[:, None]
            varied.append(own_margins + (added - removed))
        return varied

    def row_sums(self, cases: Floats, weights: Floats, donors: Floats, swaps: Sequence[Swap]) -> list[Floats]:
        """Without a link, a group's mean prediction on a grid is the prediction for its mean row."""
        if self.link.name != "identity" or not all(swap.is_grid for swap in swaps):
            return generic_row_sums(self, cases, weights, donors, swaps)
        group_weights = weights.sum(axis=0)[:, None]
        mean_rows = weights.T @ cases / np.where(group_weights > 0, group_weights, 1)
        mean_margins = self.vary(mean_rows, donors, swaps)
        return [self.link.respond(margins) * group_weights[:, None] for margins in mean_margins]

    def shapley_values(
        self, cases: Floats, background: Floats, shares: Floats, players: Sequence[Ints], group_of_row: Ints
    ) -> Floats:
        """A column's Shapley value is its coefficient times its distance from the background's mean."""
        # Measuring from one of the rows makes the distance exactly 0 in a constant column.
        origin = background[0]
        group_shares = np.eye(group_of_row.max() + 1)[:, group_of_row] * shares
        of_cases = np.multiply.outer(group_shares.sum(axis=1), cases - origin)
        distances = of_cases - (group_shares @ (background - origin))[:, None]
        return np.stack([distances[..., columns] @ self.coefficients[columns] for columns in players], axis=2)

    def shapley_cost(self) -> float:
        return 0.0

    def background_summary(self, players: Sequence[Ints], n_rows: int, max_bytes: int) -> BackgroundSummary:
        return LinearSummary(self.coefficients, players)


class LinearSummary:
    """A linear model's Shapley values need only the background's mean."""

    def __init__(self, coefficients: Floats, players: Sequence[Ints]) -> None:
        self._columns = np.concatenate(players)
        self._first_columns = np.cumsum([0, *map(len, players[:-1])])
        self._coefficients = coefficients[self._columns]
        # Measuring from one of the rows makes the distance exactly 0 in a constant column.
        self._origin: Floats | None = None
        self._mean_from_origin = np.zeros(len(coefficients))
        self.row_cost = float(len(coefficients))
        self.case_cost = 2.0 * coefficients.size

    def add(self, rows: Floats, shares: Floats) -> None:
        if self._origin is None:
            self._origin = rows[0].copy()
        self._mean_from_origin += shares @ (rows - self._origin)

    def finish(self) -> None:
        """There is nothing more to work out."""

    def shapley_values(self, cases: Floats) -> Floats:
        assert self._origin is not None
        distances = (cases - self._origin - self._mean_from_origin)[:, self._columns]
        values: Floats = np.add.reduceat(distances[..., None] * self._coefficients, self._first_columns, axis=1)
        return values


def build(estimator: Any, inputs: Any) -> LinearEngine | None:
    """The engine for a linear estimator with a known link, or None. `inputs` is an example of what it takes."""
    if not is_linear(estimator):
        return None
    link = _classifier_link(estimator, inputs) if hasattr(estimator, "classes_") else _regressor_link(estimator)
    if link is None:
        return None
    coefficients = dense(estimator.coef_).reshape(-1, inputs.shape[1]).T
    intercepts = np.ravel(estimator.intercept_)
    if type(estimator) is PLSRegression:
        intercepts = intercepts - estimator._x_mean @ coefficients  # It centres its input first.
    engine = LinearEngine(coefficients, intercepts, link)
    if holds_float32(inputs):
        engine.tolerance = FLOAT32_TOLERANCE
    return engine


def is_linear(estimator: Any) -> bool:
    kind = type(estimator)
    if kind is SVR:
        return bool(estimator.kernel == "linear")
    is_in_linear_model = kind.__module__.startswith("sklearn.linear_model.")
    is_known = is_in_linear_model or kind in (LinearDiscriminantAnalysis, LinearSVC, LinearSVR, PLSRegression)
    return is_known and hasattr(estimator, "coef_")


def _regressor_link(estimator: Any) -> links.Link:
    if isinstance(estimator, linear_model.TweedieRegressor):
        is_log = estimator.link == "log" or (estimator.link == "auto" and estimator.power > 0)
    else:
        is_log = isinstance(estimator, linear_model.PoissonRegressor | linear_model.GammaRegressor)
    return links.LOG if is_log else links.IDENTITY


def _classifier_link(estimator: Any, inputs: Any) -> links.Link | None:
    """The link from the decision scores to the classifier's outputs, or None if it is not one that we have."""
    is_binary = len(estimator.classes_) == 2
    if not hasattr(estimator, "predict_proba"):
        return links.BINARY_SCORE if is_binary else links.IDENTITY
    if isinstance(estimator, linear_model.SGDClassifier):
        if estimator.loss != "log_loss":
            return None
        return links.LOGIT if is_binary else _one_versus_rest(estimator, inputs)
    # Before scikit-learn 1.8, logistic regression could be told to fit each class against the rest.
    multi_class = getattr(estimator, "multi_class", "auto")
    if is_binary:
        return None if multi_class == "multinomial" else links.LOGIT
    if multi_class == "ovr" or estimator.solver == "liblinear":
        return _one_versus_rest(estimator, inputs)
    return links.SOFTMAX


def _one_versus_rest(estimator: Any, inputs: Any) -> links.Link:
    """Releases differ in what they predict if every class's sigmoid underflows, so a copy is made to show it."""
    probe = copy(estimator)
    probe.intercept_ = np.full_like(estimator.intercept_, -np.inf)
    with model_errors_reported():
        probabilities = probe.predict_proba(inputs)
    return links.one_versus_rest(probabilities.dtype, shares_equally=not np.isnan(probabilities).any())
