"""Standard errors for a sampled background, by the method of random groups.

A SHAP value is a sum of one term for each background row. The n drawn rows are dealt into G groups. If group g has n_g
rows, whose terms add up to T_g, and all the groups' terms add up to T, then

    variance(T) = the sum, over the groups, of deviation_g²
    deviation_g = (T_g - T n_g / n) * sqrt((1 - chance_g) * n / (n_g (G - 1)))

`1 - chance_g` is the finite-population correction, from the mean chance that the group's rows had of being drawn.
Few groups give a rough variance. So deviations are widened by Student's t over the normal quantile, which keeps
`value ± 1.96 standard errors` a 95% interval.
"""

from dataclasses import dataclass

import numpy as np

from explain.core.sampling import generator
from explain.methods.shap.background import Background
from explain.stats.intervals import Z_95
from explain.values import Floats, Ints


@dataclass(frozen=True)
class Stratum:
    """The background rows that were certain to be taken, as one group; or the drawn ones, in random groups."""

    positions: Ints
    """In the background."""
    chances: Floats
    group_of_row: Ints

    def deviations(self, sums: Floats) -> Floats:
        """From the sums T_g of drawn rows, as `[group, case, player, output]`, deviation_g in the same shape."""
        from scipy.special import stdtrit

        sizes = np.bincount(self.group_of_row)
        n_rows = len(self.positions)
        degrees_of_freedom = len(sizes) - 1
        corrections = 1 - np.bincount(self.group_of_row, self.chances) / sizes
        widening = stdtrit(degrees_of_freedom, 0.975) / Z_95
        factors = widening * np.sqrt(corrections * n_rows / (sizes * degrees_of_freedom))
        deviations: Floats = sums - np.multiply.outer(sizes / n_rows, sums.sum(axis=0))
        deviations *= factors[:, None, None, None]
        return deviations


def certain_stratum(background: Background) -> Stratum:
    positions = np.flatnonzero(background.chances == 1)
    return Stratum(positions, background.chances[positions], np.zeros_like(positions))


def drawn_stratum(background: Background, n_groups: int, seed: int) -> Stratum:
    """The groups are random, since in a sorted table any regular pattern would make them too alike."""
    positions = np.flatnonzero(background.chances < 1)
    group_of_row = generator(seed, "groups").permutation(len(positions)) % n_groups
    return Stratum(positions, background.chances[positions], group_of_row)


def variance_from_cases(deviations: Floats, shares: Floats, chance: float, n_cases: int) -> Floats:
    """What some of `n_cases` add to the variance of their weighted mean, if each row had this chance of being drawn."""
    return (1 - chance) * np.tensordot(shares**2, deviations**2, axes=1) * n_cases / max(1, n_cases - 1)
