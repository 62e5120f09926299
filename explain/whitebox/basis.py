"""Expands features into the columns of a linear or additive model.

There are two kinds of column:

- A ramp is a numeric feature, clipped to an interval. A feature's first ramp covers its whole range, and gives it a
  slope. Each further ramp starts at a knot inside that range, and lets the slope change there. It is called a hinge.
- A flag is 1 where a feature has a certain level, or is missing, and 0 elsewhere.
"""

from typing import NamedTuple

import numpy as np

from explain.errors import LimitExceeded
from explain.values import Floats, Ints
from explain.whitebox.features import MISSING_CODE, Design

MAX_COLUMNS = 4000
MAX_CELLS = 250_000_000


class Basis(NamedTuple):
    """The ramps, followed by the flags. Saved white boxes use these fields' names as keys."""

    ramps: Ints
    """Each ramp's feature, in ascending order."""
    lows: Floats
    highs: Floats
    medians: Floats
    """The median of each ramp's feature. The ramp is shifted to be 0 there, and is 0 for a missing value too."""
    flags: Ints
    """Each flag's feature."""
    codes: Ints
    """The code of the level for which each flag is 1, or `MISSING_CODE`."""

    @property
    def column_features(self) -> Ints:
        """The feature from which each column is made."""
        return np.concatenate([self.ramps, self.flags])

    def columns(self, values: Floats) -> Floats:
        """Expand `values[feature, row]` to `[column, row]`."""
        n_ramps = len(self.ramps)
        columns = np.empty((n_ramps + len(self.flags), values.shape[1]))
        ramps = columns[:n_ramps]
        np.clip(values[self.ramps], self.lows[:, None], self.highs[:, None], out=ramps)
        ramps -= self.medians.clip(self.lows, self.highs)[:, None]
        ramps[np.isnan(ramps)] = 0
        # Without `abs`, a numeric feature's value of -1 would be taken for MISSING_CODE.
        codes = np.where(np.isnan(values), MISSING_CODE, np.abs(values))
        columns[n_ramps:] = codes[self.flags] == self.codes[:, None]
        return columns


def choose_basis(design: Design, weights: Floats, n_hinges: int) -> Basis:
    """Choose the columns from the rows that have weight, with up to `n_hinges` hinges for each numeric feature."""
    ramps, lows, highs, medians = _choose_ramps(design, weights, n_hinges)
    flags, codes = _choose_flags(design, weights)
    return Basis(ramps, lows, highs, medians, flags, codes)


def _choose_ramps(design: Design, weights: Floats, n_hinges: int) -> tuple[Ints, Floats, Floats, Floats]:
    """Return each ramp's feature, low end, high end and median. A constant feature gets no ramp."""
    numeric = np.flatnonzero(design.n_codes == 0)
    minimum, percentile_1, median, percentile_99, maximum = design.quantiles(
        numeric, weights, [0, 0.01, 0.5, 0.99, 1]
    ).T
    # Clipping well outside the bulk keeps real tails, but stops a typo such as 42085 for 42.085 from bending the fit.
    half_range = (percentile_99 - percentile_1) / 2
    low = np.where(half_range > 0, percentile_1 - half_range, minimum)
    high = np.where(half_range > 0, percentile_99 + half_range, maximum)

    starts = low[:, None]
    if n_hinges:
        # Knots are quantiles of the values between the extremes, or else many zeros would put them all at 0.
        values = design.values[numeric]
        is_inner = (values > minimum[:, None]) & (values < maximum[:, None])
        knots = design.quantiles(numeric, weights * is_inner, np.arange(1, n_hinges + 1) / (n_hinges + 1))
        is_usable = (knots > np.maximum(minimum, low)[:, None]) & (knots < np.minimum(maximum, high)[:, None])
        # An unusable knot becomes a repeat of the start before it, and repeats are dropped below.
        starts = np.maximum.accumulate(np.hstack([starts, np.where(is_usable, knots, starts)]), axis=1)

    is_new_start = np.diff(starts, prepend=-np.inf) > 0
    varies = maximum > minimum
    feature, start = np.nonzero(is_new_start & varies[:, None])
    return numeric[feature], starts[feature, start], high[feature], median[feature]


def _choose_flags(design: Design, weights: Floats) -> tuple[Ints, Ints]:
    """Return a feature and a code for each level that occurs, and for each feature that is sometimes missing."""
    rows = np.flatnonzero(weights)
    is_missing = design.is_missing[:, rows]
    categorical = np.flatnonzero(design.n_codes)
    codes = np.where(is_missing[categorical], MISSING_CODE, design.values[categorical][:, rows]).astype(np.int64)
    # Indexed by feature and by code + 1, so that the missing value comes first.
    needs_flag = np.zeros((len(design.features), design.n_codes.max() + 1), dtype=bool)
    needs_flag[categorical[:, None], codes + 1] = True
    needs_flag[:, 0] = is_missing.any(axis=1) & ~is_missing.all(axis=1)
    features, shifted_codes = np.nonzero(needs_flag)
    return features, shifted_codes - 1


def check_size(basis: Basis, n_rows: int) -> None:
    """Refuse a basis that is too large to fit on so many rows."""
    n_columns = len(basis.column_features)
    if n_columns > MAX_COLUMNS or n_columns * n_rows > MAX_CELLS:
        raise LimitExceeded(
            f"A linear model would have {n_columns:,} coefficients on {n_rows:,} rows. The limits are {MAX_COLUMNS:,} "
            f"coefficients, and {MAX_CELLS:,} for the two multiplied. Use fewer rows (n_rows) or features."
        )
