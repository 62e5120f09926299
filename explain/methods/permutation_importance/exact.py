"""Exact permutation importance: every row takes the values of every row.

This file divides the work into parts. `closed_form.py` and `segments.py` find the sums without forming all the pairs.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from explain.core.parts import Part, divide, size_class
from explain.core.sampling import Sample
from explain.core.stages import Stages, run_batches, run_parts
from explain.core.workspace import Workspace
from explain.engines.base import BLOCK_CELLS
from explain.methods.permutation_importance.closed_form import closed_form_sums, has_closed_form
from explain.methods.permutation_importance.donors import predict_rows
from explain.methods.permutation_importance.loss_increase import LossIncrease, PairSums, row_buckets, sum_by_bucket
from explain.methods.permutation_importance.plan import ExactCost, ImportancePlan
from explain.methods.permutation_importance.segments import segment_sums
from explain.stats.losses import LOSSES, LossName
from explain.values import Floats

# The nanoseconds of work to aim for in one part. A small job is cut into about `N_SMALL_BATCHES` shorter ones.
USUAL_PART_COST = 2e8
MIN_PART_COST = 5e6
N_SMALL_BATCHES = 4
# The most numbers that a part holds: the sample's rows, times its groups.
MAX_PART_CELLS = 16 * BLOCK_CELLS
# Each block of receivers sorts all the donors again, so a group has few blocks however many rows there are.
MAX_BLOCKS = 8
MIN_BLOCK_ROWS = 256


def run_exact(plan: ImportancePlan, sample: Sample) -> Stages[list[list[LossIncrease]]]:
    """One model's loss increases, by batch of groups and block of rows. The sample's weights add up to 1."""
    blocks = divide(len(sample), plan.cost * len(plan.features))
    predictions = yield from run_parts(
        [Part(plan.index, partial(predict_rows, sample.rows[block])) for block in blocks]
    )
    baseline = np.concatenate(predictions)

    groups = list(plan.details.groups.values())
    costs = plan.details.exact_costs
    batches = []
    for batch in _batches_of_groups(costs, len(sample)):
        work = partial(exact_increase, groups[batch], plan.details.loss, sample)
        blocks = _blocks_of_receivers(costs[batch], len(sample))
        kind = size_class(sum(cost.usual for cost in costs[batch]) / len(blocks))
        batches.append([Part(plan.index, partial(work, block, baseline[block]), kind) for block in blocks])
    return (yield from run_batches(batches))


def _batches_of_groups(costs: Sequence[ExactCost], n_rows: int) -> list[slice]:
    """Consecutive groups go together while they fit in one part. A costly group is a batch of its own."""
    nanoseconds = [n_rows * cost.usual for cost in costs]
    max_nanoseconds = float(np.clip(sum(nanoseconds) / N_SMALL_BATCHES, MIN_PART_COST, USUAL_PART_COST))
    max_groups = max(1, MAX_PART_CELLS // n_rows)
    batches = []
    start = 0
    for index in range(1, len(costs)):
        if index - start == max_groups or sum(nanoseconds[start : index + 1]) > max_nanoseconds:
            batches.append(slice(start, index))
            start = index
    return [*batches, slice(start, len(costs))]


def _blocks_of_receivers(costs: Sequence[ExactCost], n_rows: int) -> list[slice]:
    """Even blocks of rows for one batch of groups. A closed form takes all rows at once."""
    if all(cost.n_variants is None for cost in costs):
        return [slice(0, n_rows)]
    wanted = n_rows * sum(cost.usual for cost in costs) / USUAL_PART_COST
    count = int(np.clip(min(wanted, n_rows / MIN_BLOCK_ROWS), 1, MAX_BLOCKS))
    return [slice(n_rows * index // count, n_rows * (index + 1) // count) for index in range(count)]


def exact_increase(
    groups: Sequence[Sequence[str]],
    loss: LossName,
    sample: Sample,
    block: slice,
    baseline: Floats,
    workspace: Workspace,
) -> LossIncrease:
    """One part: these groups, over all pairs whose receiver is in `block`. `baseline` has those rows' predictions."""
    n_sampled = len(sample)
    receivers = sample[block]
    buckets = row_buckets(n_sampled)

    def sum_at_both_rows(by_receiver: Floats, by_donor: Floats) -> Floats:
        """`[bucket]`. A pair counts for its receiver's bucket, and for its donor's."""
        by_row = by_donor * sample.weights
        by_row[block] += by_receiver * receivers.weights
        return sum_by_bucket(by_row, buckets, n_sampled)

    weight_by_bucket = sum_at_both_rows(np.ones(len(receivers)), np.full(n_sampled, receivers.weights.sum()))
    by_repeat = np.empty((len(groups), 1))
    by_bucket = np.empty((len(groups), len(weight_by_bucket)))
    n_clipped = 0
    for index, sums in enumerate(_pair_sums(workspace, groups, loss, sample, receivers, baseline)):
        by_repeat[index] = receivers.weights @ sums.by_receiver
        by_bucket[index] = sum_at_both_rows(sums.by_receiver, sums.by_donor)
        n_clipped += sums.n_clipped

    baseline_losses = LOSSES[loss].of_rows(baseline, workspace.truth[receivers.rows], receivers.weights)
    return LossIncrease(
        baseline_by_bucket=sum_by_bucket(baseline_losses * receivers.weights, buckets[block], n_sampled),
        by_repeat=by_repeat,
        by_bucket=by_bucket,
        weight_by_bucket=weight_by_bucket,
        pair_moments=np.zeros((len(groups), 3)),
        n_clipped=n_clipped,
    )


def _pair_sums(
    workspace: Workspace,
    groups: Sequence[Sequence[str]],
    loss: LossName,
    sample: Sample,
    receivers: Sample,
    baseline: Floats,
) -> Iterator[PairSums]:
    """Each group's sums, in closed form if there is one."""
    if has_closed_form(workspace, loss):
        return closed_form_sums(workspace, groups, loss, sample, baseline[:, 0])
    return (segment_sums(workspace, group, loss, sample, receivers, baseline) for group in groups)
