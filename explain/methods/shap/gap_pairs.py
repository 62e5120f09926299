"""Estimating a gap's contributions from random pairs of a row of the set and a row of the base.

For a pair, the features change from the base row's values to the other row's one at a time, in a random order and in
its reverse. A feature's step is the change in prediction that it causes. With `total` the sum of a pair's steps,

    contribution[j] = mean(step[j]) + slope[j] * (gap - mean(total))
    slope[j] = covariance(step[j], total) / variance(total)

This is the regression estimator of survey sampling, with the gap over all rows as the known mean. The slopes add up
to 1, so the contributions add up to that gap. A feature that never moves a prediction has a slope of 0 too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from explain.core.sampling import Sample, generator
from explain.engines.base import BLOCK_CELLS
from explain.methods.shap.gap_rows import OutputModel
from explain.stats.intervals import Z_95, t_quantiles
from explain.values import Floats, Ints

# Small sets are paired off whole, several times over. The differences between those rounds give the standard errors.
MIN_ROUNDS = 6
# A step below this share of the predictions is rounding: a matrix product may round a row by where it stands.
ROUNDING = 1e-13


@dataclass(frozen=True)
class Pairs:
    rows: Ints
    base_rows: Ints
    weights: Floats
    rounds: Ints
    """The pairs of different rounds are independent."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def has_every_row(self) -> bool:
        return bool(self.rounds[0] == self.rounds[1])

    def __getitem__(self, block: slice) -> "Pairs":
        return Pairs(self.rows[block], self.base_rows[block], self.weights[block], self.rounds[block])


class RowSource:
    """A set to draw rows from. Half the draws go by the distance from its mean prediction, so outliers are seen."""

    def __init__(self, sample: Sample, predictions: Floats) -> None:
        self.rows = sample.rows
        self.shares = sample.shares
        distances = np.abs(predictions - self.shares @ predictions)
        mean_distance = self.shares @ distances
        self._boosts = (1 + distances / mean_distance) / 2 if mean_distance else np.ones(len(sample))
        self._ends = np.cumsum(self.shares * self._boosts)[:-1]

    def draw(self, size: int, random: np.random.Generator) -> tuple[Ints, Floats]:
        """Rows, with replacement, and the weights that undo their unequal chances."""
        drawn = np.searchsorted(self._ends, random.random(size))
        return self.rows[drawn], 1 / self._boosts[drawn]


def draw_pairs(other: RowSource, base: RowSource, n_pairs: int, random: np.random.Generator) -> Pairs:
    """At most `n_pairs`. If the sets are small, each round has every row, which is exact for an additive model."""
    n_rounds = n_pairs // (len(other.rows) + len(base.rows))
    if n_rounds < MIN_ROUNDS:
        rows, weights = other.draw(n_pairs, random)
        base_rows, base_weights = base.draw(n_pairs, random)
        return Pairs(rows, base_rows, weights * base_weights, np.arange(n_pairs))
    rounds = [_pair_off(other, base, random) for _ in range(n_rounds)]
    rows, base_rows, weights = (np.concatenate(arrays) for arrays in zip(*rounds, strict=True))
    return Pairs(rows, base_rows, weights, np.arange(n_rounds).repeat(len(rows) // n_rounds))


def _pair_off(other: RowSource, base: RowSource, random: np.random.Generator) -> tuple[Ints, Ints, Floats]:
    """Each set's shares lie around a circle, in random order from a random start. Rows that overlap form a pair."""
    orders = [random.permutation(len(source.rows)) for source in (other, base)]
    starts = [
        (np.cumsum(source.shares[order]) - source.shares[order] + random.random()) % 1
        for source, order in zip((other, base), orders, strict=True)
    ]
    edges = np.sort(np.concatenate(starts))
    paired = []
    for source, order, own_starts in zip((other, base), orders, starts, strict=True):
        ascending = np.argsort(own_starts, kind="stable")
        # An edge before the first start gets -1: the last row, which reaches around the circle.
        covering = np.searchsorted(own_starts[ascending], edges, side="right") - 1
        paired.append(source.rows[order[ascending[covering]]])
    return paired[0], paired[1], np.diff(edges, append=edges[0] + 1)


def pair_steps(model: OutputModel, cases: Floats, bases: Floats, players: Sequence[Ints], seed: int) -> Floats:
    """`[pair, player]`, for encoded rows. The columns of none of the `players` form one more, the last."""
    n_players = len(players) + 1
    player_of_column = np.full(model.n_columns, n_players - 1)
    for player, columns in enumerate(players):
        player_of_column[columns] = player
    positions = generator(seed, "gap orders").random((len(cases), n_players)).argsort(axis=1)
    size = max(1, 4 * BLOCK_CELLS // (2 * n_players * max(model.n_columns, model.engine.n_margins)))
    blocks = [slice(start, start + size) for start in range(0, len(cases), size)]
    return np.concatenate(
        [_steps(model, cases[block], bases[block], player_of_column, positions[block]) for block in blocks]
    )


def _steps(model: OutputModel, cases: Floats, bases: Floats, player_of_column: Ints, positions: Ints) -> Floats:
    """`positions[pair, player]` is the player's place in the order. One whose values do not differ takes no step."""
    differs = np.zeros(positions.shape, dtype=bool)
    pairs, columns = np.nonzero((cases != bases) & ~(np.isnan(cases) & np.isnan(bases)))
    differs[pairs, player_of_column[columns]] = True
    pairs, players = np.nonzero(differs)

    # Each step has two mixed rows: one with the players up to this one changed, and one with all the others changed.
    is_changed = (positions[pairs] <= positions[pairs, players, None]).take(player_of_column, axis=1)
    own = cases[pairs]
    theirs = bases[pairs]
    mixed = [bases, cases, np.where(is_changed, own, theirs), np.where(is_changed, theirs, own)]
    predictions = model.predict(np.concatenate(mixed))
    of_bases, of_cases, forward, backward = np.split(predictions, np.cumsum([len(rows) for rows in mixed[:-1]]))

    # From one player to the next, this rises by the player's steps in both orders.
    progress = np.full((len(cases), positions.shape[1] + 1), np.nan)
    progress[:, 0] = of_bases - of_cases
    progress[pairs, positions[pairs, players] + 1] = forward - backward
    last_known = np.maximum.accumulate(np.where(np.isnan(progress), 0, np.arange(progress.shape[1])), axis=1)
    by_position = np.diff(np.take_along_axis(progress, last_known, axis=1), axis=1) / 2
    steps = np.take_along_axis(by_position, positions, axis=1)
    sizes = np.maximum(np.abs(of_bases), np.abs(of_cases))
    return np.where(np.abs(steps) <= ROUNDING * sizes[:, None], 0.0, steps)


def estimate_contributions(steps: Floats, pairs: Pairs, gap: float) -> tuple[Floats, Floats]:
    """Each player's contribution and its standard error, which is widened so that ±1.96 of them is a 95% interval."""
    unit = np.abs(steps).max() or 1.0  # Powers of huge or tiny steps would leave the range of floats.
    steps = steps / unit
    shares = pairs.weights / pairs.weights.sum()
    means = shares @ steps
    deviations = steps - means
    totals = deviations.sum(axis=1)
    variance = shares @ totals**2
    # Where the totals do not vary, each is the gap already.
    slopes = (shares * totals) @ deviations / variance if variance > ROUNDING**2 else np.zeros(len(means))
    contributions = means + slopes * (gap / unit - means.sum())

    residuals = shares[:, None] * (deviations - np.outer(totals, slopes))
    by_round = np.add.reduceat(residuals, np.flatnonzero(np.diff(pairs.rounds, prepend=-1)))
    degrees = len(by_round) - 1
    errors = np.sqrt(np.square(by_round).sum(axis=0) * len(by_round) / degrees)
    return unit * contributions, unit * errors * t_quantiles(np.array([degrees])) / Z_95
