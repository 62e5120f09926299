"""Fits least squares on a few terms, which are chosen stepwise. Unlike a lasso, it shrinks no coefficient."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from explain.errors import InvalidRequest
from explain.values import Cell, Floats, Ints
from explain.whitebox.features import Design, Feature

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TermKind = Literal["slope", "level", "missing"]

# A share of a variance that is this small is only rounding.
ROUNDING = 1e-11
# A term must apply to this many rows, or else to this share of them. A rarer one would only fit an odd row or two.
MIN_ROWS = 5
MIN_SHARE = 0.01
# Gains that differ by less than this share are equal, so that rounding never decides between terms.
EQUAL_GAINS = 1e-7
# A term is not added if the chosen terms explain all but this share of its variance.
COLLINEAR = 1e-8


@dataclass(frozen=True)
class SparseTerm:
    """A numeric feature's slope, or the indicator of one level or of a missing value."""

    feature: Feature
    kind: TermKind
    level: Cell = None
    fill: float | None = None
    """For a slope, the feature's mean, which replaces a missing value."""


@dataclass(frozen=True)
class SparseFit:
    terms: list[SparseTerm]
    coefficients: Floats
    """`[term, output]`."""
    intercept: Floats
    spreads: Floats
    """Each term's standard deviation."""
    predictions: Floats
    """`[row, output]`, including the rows that have no weight."""


class _TermColumn(NamedTuple):
    """The rows in which a term is not 0, and its values there."""

    term: SparseTerm
    rows: Ints
    values: Floats | float


def fit_sparse(design: Design, targets: Floats, weights: Floats, max_terms: int) -> SparseFit:
    """Choose up to `max_terms` terms, which all the outputs of `targets[row, output]` share, and fit them."""
    shares = weights / weights.sum()
    terms, matrix = _possible_terms(design, shares)
    exponents, mean_squares = _rescale(matrix, shares)
    means = matrix @ shares
    variances = mean_squares - means**2
    # An infinite spread makes a constant term useless. An outlier can make a slope's variance tiny.
    is_slope = np.array([term.kind == "slope" for term in terms], dtype=bool)
    varies = variances > np.where(is_slope, 0, ROUNDING)
    spreads = np.sqrt(np.where(varies, variances, np.inf))

    @cache
    def correlations(term: int) -> Floats:
        centred = matrix[[term]].toarray()[0] - means[term]
        covariances: Floats = matrix @ (shares * centred)
        return covariances / spreads / float(spreads[term])

    target_means = shares @ targets
    deviations = targets - target_means
    output_varies = np.ptp(targets[weights > 0], axis=0) > ROUNDING / 10 * np.abs(targets).max()
    deviations[:, ~output_varies] = 0
    selection = _StepwiseSelection(
        correlations,
        target_covariances=matrix @ (shares[:, None] * deviations) / spreads[:, None],
        target_variance=float(shares @ (deviations**2).sum(axis=1)),
    )
    chosen = selection.choose(max_terms, n_rows=int((weights > 0).sum()))

    chosen_terms = [terms[term] for term in chosen]
    coefficients = selection.solve(chosen).coefficients / spreads[chosen, None]
    offset = target_means - means[chosen] @ coefficients
    predictions = matrix[chosen].T @ coefficients + offset
    coefficients = _in_own_units(coefficients, exponents[chosen], chosen_terms)
    chosen_spreads = np.ldexp(spreads[chosen], exponents[chosen])
    # The slopes were fitted on centred values, but the intercept is for the features as they are.
    centres = np.array([term.fill or 0.0 for term in chosen_terms])
    return SparseFit(chosen_terms, coefficients, offset - centres @ coefficients, chosen_spreads, predictions)


def _rescale(matrix: "csr_array", shares: Floats) -> tuple[Ints, Floats]:
    """Divide each term, in place, by a power of two. Return those exponents, and the terms' new mean squares.

    Squares in a feature's own unit could overflow or underflow. Dividing by a power of two is exact.
    """
    exponents = np.zeros(matrix.shape[0], dtype=np.int64)
    mean_squares = np.zeros(matrix.shape[0])
    for term, (start, stop) in enumerate(pairwise(matrix.indptr)):
        values = matrix.data[start:stop]
        _, exponents[term] = np.frexp(np.abs(values).max())
        np.ldexp(values, -exponents[term], out=values)
        mean_squares[term] = np.square(values) @ shares[matrix.indices[start:stop]]
    return exponents, mean_squares


def _in_own_units(coefficients: Floats, exponents: Ints, terms: list[SparseTerm]) -> Floats:
    with np.errstate(over="ignore"):
        scaled: Floats = np.ldexp(coefficients, -exponents[:, None])
    for term, slopes in zip(terms, scaled, strict=True):
        if np.isinf(slopes).any():
            message = f"{term.feature.name!r} varies too little for its slope to be a number. Leave it out of features."
            raise InvalidRequest(message, "analysis.features")
    return scaled


def _possible_terms(design: Design, shares: Floats) -> tuple[list[SparseTerm], "csr_array"]:
    """Return every term that may be chosen, and their values as a sparse `[term, row]`."""
    from scipy.sparse import csr_array

    min_rows = min(MIN_ROWS, MIN_SHARE * np.count_nonzero(shares))
    # A cell belongs to at most one term, so the matrix is written in place.
    rows = np.empty(design.values.size, dtype=np.int32 if design.values.size < 2**31 else np.int64)
    values = np.empty(design.values.size)
    terms = []
    starts = [0]
    for feature, feature_values in zip(design.features, design.values, strict=True):
        for column in _feature_terms(feature, feature_values, shares):
            if np.count_nonzero(shares[column.rows]) >= min_rows:
                terms.append(column.term)
                cells = slice(starts[-1], starts[-1] + len(column.rows))
                rows[cells] = column.rows
                values[cells] = column.values
                starts.append(cells.stop)
    arrays = (values[: starts[-1]], rows[: starts[-1]], np.array(starts, dtype=rows.dtype))
    return terms, csr_array(arrays, shape=(len(terms), len(shares)))


def _feature_terms(feature: Feature, values: Floats, shares: Floats) -> Iterator[_TermColumn]:
    is_present = np.isfinite(values)
    if feature.levels is not None:
        # Of two equivalent terms the first is chosen, so False goes last: "is true" reads better than "is false".
        for code, level in sorted(enumerate(feature.levels), key=lambda pair: pair[1] is False):
            yield _TermColumn(SparseTerm(feature, "level", level), np.flatnonzero(values == code), 1.0)
    else:
        training_values = values[is_present & (shares > 0)]
        if len(training_values) and np.ptp(training_values) > 0:
            _, unit = feature.slope_unit
            numbers = values[is_present] / unit
            mean = float(np.average(numbers, weights=shares[is_present]))
            # Centring keeps the precision of a feature whose mean is large beside its spread.
            yield _TermColumn(SparseTerm(feature, "slope", fill=mean), np.flatnonzero(is_present), numbers - mean)
    if not is_present.all():
        yield _TermColumn(SparseTerm(feature, "missing"), np.flatnonzero(~is_present), 1.0)


class _LeastSquares(NamedTuple):
    """The fit of some standardised terms."""

    coefficients: Floats
    """`[chosen term, output]`."""
    correlations: Floats
    """`[chosen term, term]`."""
    inverse: Floats
    """The inverse of the correlations among the chosen terms."""


@dataclass(frozen=True)
class _StepwiseSelection:
    """Chooses among standardised terms. It computes correlations only for the terms that it tries."""

    correlations: Callable[[int], Floats]
    """Gives one term's correlations with all the terms."""
    target_covariances: Floats
    """`[term, output]`."""
    target_variance: float
    """Summed over the outputs."""

    def solve(self, chosen: list[int]) -> _LeastSquares:
        n_terms = len(self.target_covariances)
        correlations = np.array([self.correlations(term) for term in chosen]).reshape(len(chosen), n_terms)
        inverse = np.linalg.inv(correlations[:, chosen])
        return _LeastSquares(inverse @ self.target_covariances[chosen], correlations, inverse)

    def choose(self, max_terms: int, n_rows: int) -> list[int]:
        """Add the term that helps most, then drop any that is useless or one too many. Repeat until none helps."""
        n_terms = len(self.target_covariances)
        if n_terms == 0:
            return []
        # By the extended BIC, a term must explain this share of what is left. Useless terms seldom do.
        min_share = -np.expm1(-(np.log(n_rows) + 2 * np.log(n_terms)) / n_rows)
        # This leaves room to exchange each term a few times.
        max_rounds = 4 * max_terms + 20
        chosen: list[int] = []
        for _ in range(max_rounds):
            gains, unexplained = self._gains(chosen)
            best = int(np.argmax(gains >= gains.max() * (1 - EQUAL_GAINS)))
            if gains[best] <= min_share * unexplained + ROUNDING * self.target_variance:
                break
            # One degree of freedom must remain after the intercept and the new term.
            if len(chosen) + 2 >= n_rows:
                break
            updated = self._drop_weakest([*chosen, best], max_terms, min_share * (unexplained - gains[best]))
            if updated == chosen:
                break
            chosen = updated
        return chosen

    def _gains(self, chosen: list[int]) -> tuple[Floats, float]:
        """Return the variance that adding each term would explain, and the variance that is now unexplained."""
        fit = self.solve(chosen)
        # Each term's variance, and its covariances with the target, once the chosen terms are regressed out.
        partial_variances = 1 - (fit.correlations * (fit.inverse @ fit.correlations)).sum(axis=0)
        partial_covariances = self.target_covariances - fit.correlations.T @ fit.coefficients
        divisors = np.where(partial_variances > COLLINEAR, partial_variances, np.inf)
        gains = (partial_covariances**2).sum(axis=1) / divisors
        explained = float((fit.coefficients * self.target_covariances[chosen]).sum())
        return gains, max(self.target_variance - explained, 0)

    def _drop_weakest(self, chosen: list[int], max_terms: int, min_gain: float) -> list[int]:
        """Drop terms until there are at most `max_terms`, and each explains more than `min_gain`."""
        while len(chosen) > 1:
            fit = self.solve(chosen)
            gains = (fit.coefficients**2).sum(axis=1) / np.diag(fit.inverse)
            # Of equally weak terms, the latest is dropped.
            weakest = int(np.flatnonzero(gains <= gains.min() * (1 + EQUAL_GAINS))[-1])
            if len(chosen) <= max_terms and gains[weakest] > min_gain + ROUNDING * self.target_variance:
                break
            chosen = chosen[:weakest] + chosen[weakest + 1 :]
        return chosen
