"""Control variates, which take most of the sampling error out of a gap's contributions.

A feature's step is mostly g(its value in the set's row) - g(its value in the base's row), for some curve g. The mean of
that over all the rows takes no prediction. So g is fitted to the sampled steps, and

    adjusted step = step - fitted step + mean fitted step over all the rows

has the same expectation as the step, and varies far less. Each half of the pairs is adjusted with the other half's fit.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from explain.values import Floats, Ints

# g is a sum of ramps. A feature has at most so many, and one for every so many pairs.
MAX_RAMPS = 12
PAIRS_PER_RAMP = 32
# Keeps the height of a ramp that few pairs reach from growing large. 1 would weigh as much as a pair that spans it.
RIDGE = 0.1
# So many heights stay in the processor's cache.
CACHED_CELLS = 1 << 15


class Ramps:
    """Each rises from 0 to 1 between two quantiles of a column. Being bounded, none is thrown off by an outlier."""

    def __init__(self, rows: Floats, players: Sequence[Ints], n_pairs: int) -> None:
        """`rows` are encoded, and show which values are common."""
        most = min(n_pairs // PAIRS_PER_RAMP, MAX_RAMPS)
        ramps = []
        for player, columns in enumerate(players):
            # Of a feature's many indicator columns, those of its commonest levels.
            chosen = columns[np.argsort(-np.count_nonzero(rows[:, columns], axis=0), kind="stable")[:most]]
            for column in chosen:
                values = rows[:, column][np.isfinite(rows[:, column])]
                quantiles = np.linspace(0, 1, most // len(chosen) + 1)
                knots = np.unique(np.quantile(values, quantiles, method="nearest")) if len(values) else values
                ramps += [(player, column, low, high) for low, high in pairwise(knots)]
        player_of_ramp, columns_of_ramps, self._lows, self._highs = np.reshape(ramps, (-1, 4)).T
        self.player_of_ramp: Ints = player_of_ramp.astype(np.int64)
        self._columns = columns_of_ramps.astype(np.int64)

    def heights(self, rows: Floats) -> Floats:
        """`[row, ramp]`. A missing value is at 0."""
        heights: Floats = rows.take(self._columns, axis=1)
        np.fmax(heights, self._lows, out=heights)
        np.fmin(heights, self._highs, out=heights)
        heights -= self._lows
        heights /= self._highs - self._lows
        return heights

    def mean_heights(self, batches: Iterable[tuple[Floats, Floats]]) -> Floats:
        """Over encoded rows with their shares."""
        size = max(1, CACHED_CELLS // max(len(self._columns), 1))
        means = np.zeros(len(self._columns))
        for rows, shares in batches:
            for start in range(0, len(rows), size):
                means += shares[start : start + size] @ self.heights(rows[start : start + size])
        return means


def adjusted_steps(steps: Floats, weights: Floats, rises: Floats, mean_rises: Floats, player_of_ramp: Ints) -> Floats:
    """`rises[pair, ramp]` is the height in the set's row minus that in the base's. `mean_rises` is over all rows."""
    adjusted = steps.copy()
    halves = (slice(0, None, 2), slice(1, None, 2))
    for player in np.unique(player_of_ramp):
        own = player_of_ramp == player
        own_rises = rises[:, own]
        for fitted, applied in (halves, halves[::-1]):
            weighted = own_rises[fitted].T * weights[fitted]
            gram = weighted @ own_rises[fitted] + RIDGE * np.eye(own.sum())
            coefficients = np.linalg.solve(gram, weighted @ steps[fitted, player])
            adjusted[applied, player] -= (own_rises[applied] - mean_rises[own]) @ coefficients
    return adjusted
