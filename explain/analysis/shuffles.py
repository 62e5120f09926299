"""How much each loss rises when features are shuffled, and how sure that is.

The rise is a mean over pairs of rows, so a row sways it twice: as the receiver of other rows' values, and as the donor
of its own. The spread of that influence over rows gives the sampling error. With shuffles, the influence is itself
noisy, so it is measured twice, on the odd and on the even shuffles: their product is free of that noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from explain.analysis.losses import LOG_LOSS_CLIP, LOSSES, LossName, true_class_probabilities
from explain.analysis.sampling import Sample
from explain.analysis.workspace import Workspace
from explain.engines.base import Swap
from explain.values import Floats, Ints

Z_95 = 1.959963984540054
# The spread is estimated from about this many rows, which bounds what parts send back.
MAX_TRACKED_ROWS = 10_000


def tracking_step(n_rows: int) -> int:
    return -(-n_rows // MAX_TRACKED_ROWS)


@dataclass(frozen=True)
class Rises:
    """Weighted sums over some receivers; those of all receivers add up to means over the sample."""

    baseline: float
    repeats: Floats
    """`[feature, repeat]`: the rise in the loss."""
    own: Floats
    """`[tracked row]`: its loss."""
    influence: Floats
    """`[feature, half, tracked row]`: its rise as a receiver, plus the rise that it gives as a donor."""
    exposure: Floats
    """`[half, tracked row]`: the weight behind that influence."""
    n_clipped: int

    def __add__(self, other: "Rises") -> "Rises":
        return Rises(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass(frozen=True)
class Receivers:
    """A block of the sample, with the rows that give it their values."""

    sample: Sample
    """Its weights are shares of the whole sample's."""
    start: int
    n_sampled: int
    donors: Ints
    """`[row, repeat]`: positions in the whole sample."""
    donor_rows: Ints
    """The same, as rows of the table."""


def shuffled_rises(
    groups: Sequence[Sequence[str]], loss: LossName, receivers: Receivers, workspace: Workspace
) -> Rises:
    bound, sample, by_row = workspace.bound, receivers.sample, LOSSES[loss].by_row
    truth, cases = workspace.truth[sample.rows], bound.rows(sample.rows)
    donor_rows, picks = _compact(receivers.donor_rows)
    donors, swaps = bound.rows(donor_rows), [Swap(bound.columns(group), picks) for group in groups]

    own = bound.predict(cases)[:, None]
    own_losses = by_row(own, truth, sample.weights)
    blocks = list(bound.engine.blocks(cases, donors, swaps))
    tracker = _Tracker(receivers)
    repeats, influence, n_clipped = [], [], 0
    for index in range(len(swaps)):
        predictions = bound.engine.link.respond(np.concatenate([margins[index] for _, margins in blocks]))
        rises = (by_row(predictions, truth, sample.weights) - own_losses) * sample.weights[:, None]
        repeats.append(np.ones(len(rises)) @ rises)
        influence.append(tracker.influence(rises))
        if loss == "log_loss":
            n_clipped += int((true_class_probabilities(predictions, truth) < LOG_LOSS_CLIP).sum())

    weighted = own_losses[:, 0] * sample.weights
    exposure = tracker.influence(np.repeat(sample.weights[:, None], picks.shape[1], axis=1))
    return Rises(weighted.sum(), np.array(repeats), tracker.own(weighted), np.array(influence), exposure, n_clipped)


def _compact(rows: Ints) -> tuple[Ints, Ints]:
    """The distinct rows, and each entry's position among them. Marking them is quicker than sorting."""
    is_used = np.zeros(rows.max() + 1, dtype=bool)
    is_used[rows] = True
    return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[rows]


class _Tracker:
    """Adds a block's `[row, repeat]` numbers to the tracked rows that gave or received them."""

    def __init__(self, receivers: Receivers) -> None:
        step, n_repeats = tracking_step(receivers.n_sampled), receivers.donors.shape[1]
        self.n_tracked = -(-receivers.n_sampled // step)
        halves = np.arange(n_repeats) % 2
        self.sizes = np.bincount(halves)[:, None]

        def slots(positions: Ints) -> Ints:  # the last slot takes what is not tracked
            return np.where(positions % step, self.n_tracked, positions // step)

        self.own_slots = slots(receivers.start + np.arange(len(receivers.sample)))
        self.roles = [
            (halves * (self.n_tracked + 1) + s).ravel() for s in (self.own_slots[:, None], slots(receivers.donors))
        ]

    def own(self, values: Floats) -> Floats:
        return np.bincount(self.own_slots, values, self.n_tracked + 1)[:-1].astype(np.float64)

    def influence(self, values: Floats) -> Floats:
        size = len(self.sizes) * (self.n_tracked + 1)
        sums = reduce(np.add, (np.bincount(role, values.ravel(), size) for role in self.roles))
        means: Floats = sums.reshape(len(self.sizes), -1)[:, :-1] / self.sizes
        return means


def margins_of_error(rises: Rises, shares: Floats, power: float) -> Floats:
    """Half the width of each feature's 95% interval, for a loss that is a mean raised to `power`."""
    step, n_repeats = tracking_step(len(shares)), rises.repeats.shape[1]
    rise = rises.repeats.mean(axis=1)
    sway = rises.influence - rise[:, None, None] * rises.exposure
    own_sway = rises.own - rises.baseline * shares[::step]

    def slope(mean: Floats) -> Floats:
        return power * np.where(mean > 0, mean, np.inf) ** (power - 1)

    permuted, baseline = slope(rises.baseline + rise), slope(np.array(rises.baseline))
    sway = permuted[:, None, None] * sway + (permuted - baseline)[:, None, None] * own_sway
    sampling = np.maximum((sway[:, 0] * sway[:, -1]).sum(axis=1), 0) * len(shares) / len(own_sway)
    shuffling = permuted**2 * rises.repeats.var(axis=1, ddof=1) / n_repeats if n_repeats > 1 else 0
    margins: Floats = Z_95 * np.sqrt(sampling + shuffling)
    return margins
