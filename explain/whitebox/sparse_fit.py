"""Least squares on a few terms, chosen stepwise. Unlike a lasso, it shrinks no coefficient."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

from explain.values import Cell, Floats, Ints
from explain.whitebox.features import DAY, Design, Feature

TermKind = Literal["slope", "level", "missing"]

# Shares of a variance this small are rounding.
ROUNDING = 1e-11
# A term for a rarer level, or for rarer gaps, would go to fitting an odd row or two.
LEAST_ROWS, LEAST_SHARE = 5, 0.01


@dataclass(frozen=True)
class Term:
    feature: Feature
    kind: TermKind
    level: Cell = None
    fill: float | None = None
    """A slope's mean, which stands in for a missing value."""


@dataclass(frozen=True)
class SparseFit:
    terms: list[Term]
    coefficients: Floats
    """`[term, output]`."""
    intercept: Floats
    spreads: Floats
    """Each term's standard deviation."""
    predictions: Floats
    """`[row, output]`, for the rows without weight too."""


def fit_sparse(design: Design, targets: Floats, weights: Floats, max_terms: int) -> SparseFit:
    """One set of terms for all the outputs of `targets`."""
    shares = weights / weights.sum()
    terms, matrix = _candidates(design, shares)
    means, centre = matrix @ shares, shares @ targets
    variances = matrix.power(2) @ shares - means**2
    is_slope = np.array([term.kind == "slope" for term in terms], dtype=bool)
    spreads = np.sqrt(np.where(variances > np.where(is_slope, 0, ROUNDING), variances, np.inf))

    @cache
    def correlations(term: int) -> Floats:
        products: Floats = matrix @ (shares * (matrix[[term]].toarray()[0] - means[term]))
        return products / spreads / float(spreads[term])

    deviations = targets - centre
    deviations *= np.ptp(targets[weights > 0], axis=0) > ROUNDING / 10 * np.abs(targets).max()
    covariances = matrix @ (shares[:, None] * deviations) / spreads[:, None]
    search = _Search(correlations, covariances, float(shares @ (deviations**2).sum(axis=1)))
    chosen = search.choose(max_terms, n_rows=int((weights > 0).sum()))
    coefficients = search.solve(chosen)[1] / spreads[chosen, None]
    offset = centre - means[chosen] @ coefficients
    fills = np.array([terms[term].fill or 0.0 for term in chosen])
    predictions = matrix[chosen].T @ coefficients + offset
    return SparseFit(
        [terms[t] for t in chosen], coefficients, offset - fills @ coefficients, spreads[chosen], predictions
    )


def _candidates(design: Design, shares: Floats) -> tuple[list[Term], Any]:
    """Every possible term, and their values as a sparse `[term, row]`."""
    from scipy.sparse import csr_array

    found = [one for pair in zip(design.features, design.values, strict=True) for one in _terms(*pair, shares)]
    least = min(LEAST_ROWS, LEAST_SHARE * np.count_nonzero(shares))
    found = [(term, rows, values) for term, rows, values in found if np.count_nonzero(shares[rows]) >= least]
    rows = np.concatenate([np.empty(0, dtype=np.int64), *(rows for _, rows, _ in found)])
    values = np.concatenate([np.empty(0), *(np.broadcast_to(values, len(rows)) for _, rows, values in found)])
    starts = np.cumsum([0, *(len(rows) for _, rows, _ in found)])
    return [term for term, _, _ in found], csr_array((values, rows, starts), shape=(len(found), len(shares)))


def _terms(feature: Feature, values: Floats, shares: Floats) -> Iterator[tuple[Term, Ints, Floats | float]]:
    """Each with the rows where it is not 0, and its values there. A slope is centred, which keeps its digits."""
    is_present = np.isfinite(values)
    if feature.levels is not None:
        # Of two terms that say the same, the first is chosen, and "is true" reads better than "is false".
        for code, level in sorted(enumerate(feature.levels), key=lambda pair: pair[1] is False):
            yield Term(feature, "level", level), np.flatnonzero(values == code), 1.0
    elif len(seen := values[is_present & (shares > 0)]) and np.ptp(seen) > 0:
        numbers = values[is_present] / (DAY if feature.type == "date" else 1)
        mean = float(np.average(numbers, weights=shares[is_present]))
        yield Term(feature, "slope", fill=mean), np.flatnonzero(is_present), numbers - mean
    if not is_present.all():
        yield Term(feature, "missing"), np.flatnonzero(~is_present), 1.0


@dataclass(frozen=True)
class _Search:
    """Works on standardised terms, and asks only for the correlations of those that it tries."""

    correlations: Callable[[int], Floats]
    covariances: Floats
    """`[term, output]`."""
    variance: float

    def solve(self, chosen: list[int]) -> tuple[Floats, Floats, Floats]:
        """The inverse of the chosen terms' correlations, their coefficients, and their correlations with all terms."""
        with_all = np.array([self.correlations(term) for term in chosen]).reshape(len(chosen), len(self.covariances))
        inverse = np.linalg.inv(with_all[:, chosen])
        return inverse, inverse @ self.covariances[chosen], with_all

    def choose(self, max_terms: int, n_rows: int) -> list[int]:
        """Add the term that helps most, and drop any that has become useless or is one too many, until none helps."""
        chosen: list[int] = []
        # The share of what is left that the best of so many useless terms would seldom explain.
        chance = -np.expm1(-(np.log(n_rows) + 2 * np.log(max(1, len(self.covariances)))) / n_rows)
        for _ in range(4 * max_terms + 20 if len(self.covariances) else 0):
            gains, left = self._gains(chosen)
            best = int(np.argmax(gains >= gains.max() * (1 - 1e-7)))  # rounding must not decide between equals
            if gains[best] <= chance * left + ROUNDING * self.variance or len(chosen) + 2 >= n_rows:
                break
            before, chosen = chosen, self._pruned([*chosen, best], max_terms, chance * (left - gains[best]))
            if chosen == before:
                break
        return chosen

    def _gains(self, chosen: list[int]) -> tuple[Floats, float]:
        """The variance that adding each term would explain, and all that is unexplained."""
        inverse, coefficients, with_all = self.solve(chosen)
        novelty = 1 - (with_all * (inverse @ with_all)).sum(axis=0)
        unexplained = ((self.covariances - with_all.T @ coefficients) ** 2).sum(axis=1)
        left = self.variance - float((coefficients * self.covariances[chosen]).sum())
        return unexplained / np.where(novelty > 1e-8, novelty, np.inf), max(left, 0)

    def _pruned(self, chosen: list[int], max_terms: int, least_gain: float) -> list[int]:
        while len(chosen) > 1:
            inverse, coefficients, _ = self.solve(chosen)
            losses = (coefficients**2).sum(axis=1) / np.diag(inverse)
            weakest = int(np.flatnonzero(losses <= losses.min() * (1 + 1e-7))[-1])
            if len(chosen) <= max_terms and losses[weakest] > least_gain + ROUNDING * self.variance:
                break
            chosen = chosen[:weakest] + chosen[weakest + 1 :]
        return chosen
