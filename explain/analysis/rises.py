"""How much a loss rises when rows take each other's values, and how sure that is.

The rise is a mean over pairs of rows, so a row sways it twice: as the receiver of other rows' values, and as the donor
of its own. The spread of that influence over rows gives the sampling error. With shuffles, the influence is itself
noisy, so it is measured twice, on the odd and on the even shuffles: their product is free of that noise.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from explain.analysis.sampling import generator
from explain.values import Floats, Ints

Z_95 = 1.959963984540054
# Influence is summed over random teams of rows, which bounds what a part sends back. The sums' squares add up to the
# same variance as the rows' own, to within a few percent.
MAX_TEAMS = 1024


@lru_cache(maxsize=2)
def teams(n_rows: int) -> Ints:
    """Each sampled row's team. No request's seed moves it, so that an exact result depends on none."""
    return generator(0, "teams").permutation(n_rows) % MAX_TEAMS


def by_team(values: Floats, members: Ints, n_rows: int) -> Floats:
    return np.bincount(members, values, min(n_rows, MAX_TEAMS)).astype(np.float64)


@dataclass(frozen=True)
class Rises:
    """Weighted sums over some receivers; those of all receivers add up to means over the sample."""

    own: Floats
    """`[team]`: its loss."""
    repeats: Floats
    """`[feature, repeat]`: the rise in the loss. All pairs of rows count as one repeat, and as one half."""
    influence: Floats
    """`[feature, half, team]`: its rise as a receiver, plus the rise that it gives as a donor."""
    exposure: Floats
    """`[half, team]`: the weight behind that influence."""
    n_clipped: int

    def __add__(self, other: "Rises") -> "Rises":
        return Rises(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def baseline(self) -> float:
        return max(float(self.own.sum()), 0.0)


def margins_of_error(rises: Rises, shares: Floats, power: float) -> Floats:
    """Half the width of each feature's 95% interval, for a loss that is a mean raised to `power`."""
    rise, n_repeats = rises.repeats.mean(axis=1), rises.repeats.shape[1]
    sway = rises.influence - rise[:, None, None] * rises.exposure
    own_sway = rises.own - rises.baseline * by_team(shares, teams(len(shares)), len(shares))

    def slope(mean: Floats) -> Floats:
        return power * np.where(mean > 0, mean, np.inf) ** (power - 1)

    permuted, baseline = slope(rises.baseline + rise), slope(np.array(rises.baseline))
    sway = permuted[:, None, None] * sway + (permuted - baseline)[:, None, None] * own_sway
    sampling = np.maximum((sway[:, 0] * sway[:, -1]).sum(axis=1), 0)
    shuffling = permuted**2 * rises.repeats.var(axis=1, ddof=1) / n_repeats if n_repeats > 1 else 0
    margins: Floats = Z_95 * np.sqrt(sampling + shuffling)
    return margins
