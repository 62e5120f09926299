"""Permutation importance by shuffles. In each shuffle, every row takes the values of one donor row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np

from explain.core.parts import Part, divide
from explain.core.sampling import Sample, generator
from explain.core.stages import Stages, run_batches
from explain.core.workspace import Workspace
from explain.engines.base import Swap
from explain.methods.permutation_importance.loss_increase import LossIncrease, row_buckets, sum_by_bucket
from explain.methods.permutation_importance.plan import SCORING_COST, ImportancePlan
from explain.stats.losses import LOSSES, LossName, is_clipped
from explain.values import Floats, Ints

MIN_BLOCK_ROWS = 256
# The most predictions that a part holds: its rows, times the repeats, its groups and the outputs.
MAX_PART_CELLS = 1 << 22
# Each block of rows sends back 8 kB for each group.
MAX_BLOCKS_TIMES_GROUPS = 16_384
# Where the rows cannot be divided among parts, the groups are divided into about this many batches.
N_BATCHES_OF_ALL_ROWS = 4


def draw_donors(weights: Floats, n_repeats: int, seed: int) -> Ints:
    """`[row, repeat]`: whose value each row takes. Equal weights give permutations; others draw in proportion."""
    random = generator(seed, "shuffles")
    n_rows = len(weights)
    are_equal = (weights == weights[0]).all()
    cumulative = np.cumsum(weights) * (n_rows / weights.sum())
    donors = np.empty((n_rows, n_repeats), dtype=np.int64)
    for repeat in range(n_repeats):
        order = random.permutation(n_rows)
        if are_equal:
            donors[:, repeat] = order
        else:
            # Systematic resampling draws each row as nearly in proportion to its weight as whole numbers allow.
            points = np.arange(n_rows) + random.random()
            donors[:, repeat] = np.searchsorted(cumulative[:-1], points)[order]
    return donors


@dataclass(frozen=True)
class Receivers:
    """A block of the sample's rows, with their donors."""

    sample: Sample
    """The block's rows. Their weights are shares of the whole sample's."""
    block: slice
    """Their positions in the whole sample."""
    n_sampled: int
    """How many rows the whole sample has."""
    donors: Ints
    """`[row, repeat]`: the donors' positions in the whole sample."""
    donor_rows: Ints
    """The same donors, as rows of the table."""


def run_shuffles(plan: ImportancePlan, sample: Sample, donors: Ints) -> Stages[list[list[LossIncrease]]]:
    """One model's loss increases, by batch of groups and block of rows.

    The sample's weights add up to 1. `donors` is `[row, repeat]`, as positions in the sample. Dividing the rows costs
    an engine nothing extra, so the groups are divided only where that is not enough.
    """
    loss = plan.details.loss
    groups = list(plan.details.groups.values())
    n_rows, n_repeats = donors.shape
    if LOSSES[loss].needs_all_rows:
        blocks = [slice(0, n_rows)]
        batch_size = ceil(len(groups) / N_BATCHES_OF_ALL_ROWS)
    else:
        min_rows = max(MIN_BLOCK_ROWS, n_rows * len(groups) // MAX_BLOCKS_TIMES_GROUPS)
        blocks = divide(n_rows, (plan.cost + SCORING_COST) * n_repeats * len(groups), min_rows)
        batch_size = len(groups)
    fits_in_memory = MAX_PART_CELLS * len(blocks) // (donors.size * len(plan.outputs.names))
    batch_size = max(1, min(batch_size, fits_in_memory))

    by_block = [Receivers(sample[block], block, n_rows, donors[block], sample.rows[donors[block]]) for block in blocks]
    batches = []
    for start in range(0, max(1, len(groups)), batch_size):  # Even without groups, one batch finds the baseline.
        work = partial(shuffled_increase, groups[start : start + batch_size], loss)
        batches.append([Part(plan.index, partial(work, receivers)) for receivers in by_block])
    return run_batches(batches)


def shuffled_increase(
    groups: Sequence[Sequence[str]], loss: LossName, receivers: Receivers, workspace: Workspace
) -> LossIncrease:
    """One part: shuffle each of these groups in one block of rows, and sum the changes in the loss."""
    bound = workspace.bound
    weights = receivers.sample.weights
    truth = workspace.truth[receivers.sample.rows]
    cases = bound.rows(receivers.sample.rows)
    donor_rows, picks = _unique_with_inverse(receivers.donor_rows)
    donors = bound.rows(donor_rows)
    swaps = [Swap(bound.columns(group), picks) for group in groups]
    # An engine predicts the unchanged rows anyway, so a swap of nothing gets them for free.
    swaps.append(Swap(bound.columns([]), picks[:, :1]))
    margins_by_block = [margins for _, margins in bound.engine.vary_in_blocks(cases, donors, swaps)]

    def predictions_for(swap: int) -> Floats:
        return bound.engine.link.respond(np.concatenate([margins[swap] for margins in margins_by_block]))

    baseline_losses = LOSSES[loss].of_rows(predictions_for(-1)[:, 0], truth, weights)

    n_sampled = receivers.n_sampled
    n_repeats = picks.shape[1]
    receiver_buckets = row_buckets(n_sampled)[receivers.block]
    donor_buckets = row_buckets(n_sampled)[receivers.donors.ravel()]
    pair_weights = np.repeat(weights[:, None] / n_repeats, n_repeats, axis=1)

    def sum_at_both_rows(by_pair: Floats) -> Floats:
        """From `[row, repeat]` to `[bucket]`. A pair counts for its receiver's bucket, and for its donor's."""
        as_receivers = sum_by_bucket(by_pair @ np.ones(n_repeats), receiver_buckets, n_sampled)
        as_donors = sum_by_bucket(by_pair.ravel(), donor_buckets, n_sampled)
        return as_receivers + as_donors

    baseline_by_bucket = sum_by_bucket(baseline_losses * weights, receiver_buckets, n_sampled)
    by_repeat = np.empty((len(groups), n_repeats))
    by_bucket = np.empty((len(groups), len(baseline_by_bucket)))
    pair_moments = np.empty((len(groups), 3))
    pair_moments[:, 0] = np.vdot(pair_weights, pair_weights)
    n_clipped = 0
    for index in range(len(groups)):
        predictions = predictions_for(index)
        increases = LOSSES[loss].by_row(predictions, truth, weights) - baseline_losses[:, None]
        weighted = increases * pair_weights
        by_repeat[index] = weights @ increases
        by_bucket[index] = sum_at_both_rows(weighted)
        pair_moments[index, 1] = np.vdot(pair_weights, weighted)
        pair_moments[index, 2] = np.vdot(weighted, weighted)
        if loss == "log_loss":
            n_clipped += int(is_clipped(predictions, truth).sum())
    return LossIncrease(
        baseline_by_bucket=baseline_by_bucket,
        by_repeat=by_repeat,
        by_bucket=by_bucket,
        weight_by_bucket=sum_at_both_rows(pair_weights),
        pair_moments=pair_moments,
        n_clipped=n_clipped,
    )


def _unique_with_inverse(rows: Ints) -> tuple[Ints, Ints]:
    """Like `np.unique(rows, return_inverse=True)`, but faster, since it marks the rows and does not sort them."""
    is_used = np.zeros(rows.max() + 1, dtype=bool)
    is_used[rows] = True
    return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[rows]
