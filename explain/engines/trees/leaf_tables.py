"""What a leaf gives each player on its path, for each pattern that a case may have there.

Take a case whose pattern is the set of players C, and a background row whose pattern is B. Some mix of the two rows
reaches the leaf only if no player is in both sets. With w(a, b) = (a - 1)! b! / (a + b)!, a leaf of value 1 then adds

    + w(|B|, |C|)   to each player in B, where the case's value opens the way
    - w(|C|, |B|)   to each player in C, where the case's value bars it

So the background matters only through the share of its rows that have each pattern.
"""

import numpy as np

from explain.compiled import inlined, kernel
from explain.engines.trees.simd import LINE, count_bits
from explain.values import Bools, Floats, Ints


def lines_of_tables(n_players: Ints) -> Ints:
    """For each leaf, the size of its table: a line for each pattern, and again for every further `LINE` players."""
    n_planes = np.maximum(-(-n_players // LINE), 1)
    return n_planes << n_players


@kernel
def fill_tables(
    n_players: Ints, starts: Ints, are_twins: Bools, shares: Floats, weights: Floats, tables: Floats
) -> None:
    """Turn each leaf's `shares[start + pattern]` of the background into its lines of `tables`, from `start` on."""
    most = n_players.max() if len(n_players) else 0
    within = np.empty((1 << most, most + 1))
    gains = np.empty(1 << most)
    gains_without = np.empty(1 << most)
    losses = np.empty(1 << most)
    for leaf in range(len(starts)):
        size = n_players[leaf]
        everyone = (1 << size) - 1
        if are_twins[leaf]:
            for pattern in range(everyone + 1):
                shares[starts[leaf] + pattern] = shares[starts[leaf - 1] + (pattern ^ (1 << (size - 1)))]
        _sum_over_subsets(shares, starts[leaf], size, within)
        # `free` is the players who are not in the case's pattern. A background row counts if its pattern is within it.
        for free in range(everyone + 1):
            n_free = count_bits(np.uint64(free))
            n_barring = size - n_free
            gains[free] = 0.0
            gains_without[free] = 0.0
            losses[free] = 0.0
            for count in range(n_free + 1):
                gains[free] += within[free, count] * weights[count, n_barring]
                gains_without[free] += within[free, count] * weights[count, max(n_barring - 1, 0)]
                losses[free] += within[free, count] * weights[n_barring, count]
        for free in range(everyone + 1):
            for slot in range(size):
                line = starts[leaf] + (slot // LINE << size) + (everyone ^ free)
                if free >> slot & 1:
                    # All that is gained, less what comes from the patterns that lack this player.
                    tables[line, slot % LINE] = gains[free] - gains_without[free ^ (1 << slot)]
                else:
                    tables[line, slot % LINE] = -losses[free]


@inlined
def _sum_over_subsets(shares: Floats, start: int, size: int, within: Floats) -> None:
    """Set `within[players, count]` to the share of the rows whose pattern is `count` of those players."""
    for pattern in range(1 << size):
        for count in range(size + 1):
            within[pattern, count] = 0.0
        within[pattern, count_bits(np.uint64(pattern))] = shares[start + pattern]
    for slot in range(size):
        for pattern in range(1 << size):
            if pattern >> slot & 1:
                for count in range(size + 1):
                    within[pattern, count] += within[pattern ^ (1 << slot), count]
