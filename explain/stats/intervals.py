"""95% confidence intervals.

Rows are independent draws, and weights may be exposures or sampling weights: their scale changes no interval.
A function that takes `groups`, each row's group from 0 to `n_groups` - 1, gives one entry for each group. Without
`groups`, all rows form one. What a group's rows do not define is NaN.
"""

from dataclasses import dataclass

import numpy as np

from explain.values import Bools, Floats, Ints

# The 97.5th percentile of the standard normal distribution. A 95% interval is this many standard errors each way.
Z_95 = 1.959963984540054
# The weights of a rare outcome's rows are pooled with those of this many typical rows.
N_POOLED_ROWS = 3

Interval = tuple[float, float]


@dataclass(frozen=True)
class Estimates:
    """An estimate for each group, with the ends of its interval."""

    values: Floats
    lower: Floats
    upper: Floats

    def value(self, group: int = 0) -> float | None:
        """For a result: None in place of NaN."""
        value = float(self.values[group])
        return value if np.isfinite(value) else None

    def interval(self, group: int = 0) -> Interval | None:
        """For a result: None in place of NaN."""
        ends = (float(self.lower[group]), float(self.upper[group]))
        return ends if np.isfinite(ends).all() else None


def standard_error(values: Floats, shares: Floats) -> float:
    """Of a weighted mean over independent rows, whose `shares` add up to 1."""
    return float(np.linalg.norm(shares * (values - shares @ values)))


def effective_sizes(weights: Floats, groups: Ints | None = None, n_groups: int = 1) -> Floats:
    """Kish's (sum of w)² / (sum of w²): how many rows of equal weight would give as precise a mean. 0 without rows."""
    grouping = _Grouping(groups, n_groups)
    squares = grouping.sums(np.square(grouping.shares(weights)))
    return np.divide(1, squares, out=np.zeros(n_groups), where=squares > 0)


def proportion_intervals(is_true: Bools, weights: Floats, groups: Ints | None = None, n_groups: int = 1) -> Estimates:
    """The weighted share of the rows that are true, with Wilson's interval at an effective sample size.

    That size is p(1 - p) / variance, as in Korn and Graubard (1998), so it holds where weights depend on the outcome.
    With equal weights it is the number of rows.
    """
    grouping = _Grouping(groups, n_groups)
    shares = grouping.shares(weights)
    squares = np.square(shares)
    typical_share = grouping.sums(squares)

    def of_outcome(has_outcome: Bools) -> tuple[Floats, Floats]:
        """The outcome's share, and the weighted mean of its rows' shares, which few rows show only roughly."""
        share = grouping.sums(shares * has_outcome)
        n_rows = grouping.sums((has_outcome & (weights > 0)).astype(np.float64))
        own = grouping.sums(squares * has_outcome) / np.where(share > 0, share, 1)
        return share, (n_rows * own + N_POOLED_ROWS * typical_share) / (n_rows + N_POOLED_ROWS)

    true_share, of_true = of_outcome(is_true)
    false_share, of_false = of_outcome(~is_true)
    with np.errstate(invalid="ignore", divide="ignore"):
        proportions = true_share / (true_share + false_share)
        sizes = 1 / ((1 - proportions) * of_true + proportions * of_false)
        # A few heavy rows make that size uncertain. With equal weights, the degrees of freedom are infinite.
        kurtosis = grouping.sums(np.square(squares)) / typical_share**2
        degrees = 2 / np.maximum(kurtosis - 1 / grouping.sums((weights > 0).astype(np.float64)), 0)
    return wilson_intervals(proportions, sizes * (Z_95 / t_quantiles(degrees)) ** 2)


def wilson_intervals(proportions: Floats, sizes: Floats) -> Estimates:
    """Wilson's (1927) score interval for each proportion, from the number of rows behind it."""
    with np.errstate(invalid="ignore", divide="ignore"):
        pull = Z_95**2 / sizes
        centres = (proportions + pull / 2) / (1 + pull)
        half_widths = np.sqrt(pull * proportions * (1 - proportions) + pull**2 / 4) / (1 + pull)
    # Rounding must leave the proportion inside its interval.
    lower = np.clip(centres - half_widths, 0, proportions)
    upper = np.clip(centres + half_widths, proportions, 1)
    return Estimates(proportions, lower, upper)


def mean_intervals(values: Floats, weights: Floats, groups: Ints | None = None, n_groups: int = 1) -> Estimates:
    """The weighted mean, with an interval that allows for skewed values and for few rows.

    It is Student's interval after Hall's (1992) transformation, which removes the skewness of the t statistic. Heavy
    tails make the variance less certain, so they lower the degrees of freedom, as in Satterthwaite (1946).

    A single row has no interval. Values that never vary have one of no width, which says nothing of rare values that
    the rows happen to lack. The lower end may lie below the least possible value, so clip it where there is one.
    """
    grouping = _Grouping(groups, n_groups)
    shares = grouping.shares(weights)
    n_rows = grouping.sums((weights > 0).astype(np.float64))
    means = np.where(n_rows > 0, grouping.sums(shares * values), np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        # How far the mean moves if the row is left out, as in the jackknife.
        moves = shares * (values - grouping.of_rows(means)) / np.maximum(1 - shares, 1e-12)
        # Fourth powers of huge or tiny values would leave the range of floats.
        units = grouping.sums(np.abs(moves))
        moves /= grouping.of_rows(np.where(units > 0, units, 1))
        squares = np.square(moves)
        variances = grouping.sums(squares)
        # A heavy row pulls the mean towards itself, which the second term allows for.
        skewness = (grouping.sums(squares * moves) / variances - 1.5 * grouping.sums(shares * moves)) / variances**0.5
        kurtosis = grouping.sums(np.square(squares)) / variances**2
        sizes = 1 / grouping.sums(np.square(shares))
        degrees = np.fmin(2 / np.maximum(kurtosis - 1 / n_rows, 0), sizes - 1)
        errors = np.where(n_rows > 1, units * np.sqrt(variances * (1 - 1 / n_rows)), np.nan)
    skewness = np.where(variances > 0, skewness, 0)
    quantiles = t_quantiles(np.maximum(degrees, 1))
    lower = means - errors * _hall_inverse(quantiles, skewness)
    upper = means - errors * _hall_inverse(-quantiles, skewness)
    return Estimates(means, lower, upper)


def t_quantiles(degrees: Floats) -> Floats:
    """The 97.5th percentile of Student's t, by Fisher's series in 1 / degrees of freedom, which spares loading SciPy.

    The last term is set to make it exact at 1 degree. It is within 1% from there on.
    """
    return np.asarray(np.polyval([1.4053, 1.5895, 2.5558, 2.8225, 2.3723, Z_95], 1 / degrees), dtype=np.float64)


def _hall_inverse(quantiles: Floats, skewness: Floats) -> Floats:
    """The t at which t + k t² / 3 + k² t³ / 27 + k / 6 equals the quantile. k is the skewness of the mean."""
    shifted = quantiles - skewness / 6
    root = np.cbrt(1 + skewness * shifted)
    # This is 3 (root - 1) / k, in a form that holds at k = 0.
    inverse: Floats = 3 * shifted / (root**2 + root + 1)
    return inverse


@dataclass(frozen=True)
class _Grouping:
    groups: Ints | None
    n_groups: int

    def sums(self, by_row: Floats) -> Floats:
        if self.groups is None:
            return np.array([by_row.sum()])
        return np.bincount(self.groups, by_row, self.n_groups).astype(np.float64)

    def of_rows(self, by_group: Floats) -> Floats:
        """Each row's entry, or one entry that broadcasts to all rows."""
        return by_group if self.groups is None else by_group[self.groups]

    def shares(self, weights: Floats) -> Floats:
        """The weights, scaled to add up to 1 in each group."""
        totals = self.sums(weights)
        return weights / self.of_rows(np.where(totals > 0, totals, 1))
