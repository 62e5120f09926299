"""The columns of a linear or additive model: ramps along ordered features, and flags for levels and gaps."""

from typing import NamedTuple

import numpy as np

from explain.errors import LimitExceeded
from explain.values import Floats, Ints
from explain.whitebox.features import Design

GAP = -1
MAX_COLUMNS = 4000
MAX_CELLS = 250_000_000


class Basis(NamedTuple):
    """A ramp is a feature held between a low and a high. One that starts inside the feature's range is a hinge."""

    ramps: Ints
    """Each ramp's feature."""
    lows: Floats
    highs: Floats
    medians: Floats
    """Where a ramp is 0, which is also what stands for a missing value."""
    flags: Ints
    """Each flag's feature."""
    codes: Ints
    """The level that raises it, or `GAP`."""

    @property
    def sources(self) -> Ints:
        return np.concatenate([self.ramps, self.flags])

    def columns(self, values: Floats) -> Floats:
        """`[column, row]`, from `[feature, row]`."""
        columns = np.empty((len(self.ramps) + len(self.flags), values.shape[1]))
        ramps = columns[: len(self.ramps)]
        np.clip(values[self.ramps], self.lows[:, None], self.highs[:, None], out=ramps)
        ramps -= self.medians.clip(self.lows, self.highs)[:, None]
        ramps[np.isnan(ramps)] = 0
        # The flag of a gap must not take a measured -1 for one.
        codes = np.where(np.isnan(values), GAP, np.abs(values))
        columns[len(self.ramps) :] = codes[self.flags] == self.codes[:, None]
        return columns


def choose_basis(design: Design, weights: Floats, n_hinges: int) -> Basis:
    """From the rows that have weight. A feature that does not vary among them gets no ramp."""
    ordered = np.flatnonzero(design.n_codes == 0)
    least, first, median, last, most = design.quantiles(ordered, weights, [0, 0.01, 0.5, 0.99, 1]).T
    # Fences well outside the bulk stop a slip such as 42085 for 42.085 from bending the fit, and spare real tails.
    reach = (last - first) / 2
    low, high = np.where(reach > 0, first - reach, least), np.where(reach > 0, last + reach, most)
    starts = low[:, None]
    if n_hinges:
        # Knots lie among the inner values, so that a pile of zeros does not use them all up.
        is_inner = (design.values[ordered] > least[:, None]) & (design.values[ordered] < most[:, None])
        knots = design.quantiles(ordered, weights * is_inner, np.arange(1, n_hinges + 1) / (n_hinges + 1))
        is_usable = (knots > np.maximum(least, low)[:, None]) & (knots < np.minimum(most, high)[:, None])
        starts = np.maximum.accumulate(np.hstack([starts, np.where(is_usable, knots, starts)]), axis=1)
    owner, place = np.nonzero((np.diff(starts, prepend=-np.inf) > 0) & (most > least)[:, None])

    basis = Basis(ordered[owner], starts[owner, place], high[owner], median[owner], *_flags(design, weights))
    _check_size(len(basis.sources), int(np.count_nonzero(weights)))
    return basis


def _flags(design: Design, weights: Floats) -> tuple[Ints, Ints]:
    rows = np.flatnonzero(weights)
    gaps, on_levels = design.gaps[:, rows], np.flatnonzero(design.n_codes)
    is_seen = np.zeros((len(design.features), design.n_codes.max() + 1), dtype=bool)
    codes = np.where(gaps[on_levels], GAP, design.values[on_levels][:, rows]).astype(np.int64)
    is_seen[on_levels[:, None], codes + 1] = True
    is_seen[:, 0] = gaps.any(axis=1) & ~gaps.all(axis=1)
    features, places = np.nonzero(is_seen)
    return features, places - 1


def _check_size(n_columns: int, n_rows: int) -> None:
    if n_columns > MAX_COLUMNS or n_columns * n_rows > MAX_CELLS:
        raise LimitExceeded(
            f"A linear model would have {n_columns:,} coefficients on {n_rows:,} rows. The limits are {MAX_COLUMNS:,} "
            f"coefficients, and {MAX_CELLS:,} for the two multiplied. Use fewer rows (n_rows) or features."
        )
