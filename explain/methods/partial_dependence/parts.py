"""How one model's curves are divided into parts of about equal length, and put together again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from explain.core.cases import Cases
from explain.core.grids import GridsByFeature
from explain.core.parts import Part, divide, size_class
from explain.core.plan import ModelPlan
from explain.core.stages import Stages, run_both, run_parts
from explain.methods.partial_dependence.curves import (
    N_VARIANCE_ROWS,
    CurveSummary,
    GroupedSample,
    start_at_zero,
    sum_curves,
    whole_curves,
)
from explain.values import Cell, Ints

# Up to this size, all rows of the first block get whole curves, since one more part would make the parts uneven.
MAX_WHOLE_CURVES = 2 * N_VARIANCE_ROWS
MIN_PART_FEATURES = 2
# The most numbers in the whole curves of one part, unless a single feature has more. It holds them several times over.
MAX_PART_POINTS = 4_000_000


@dataclass(frozen=True)
class _Division:
    """Rows are given as positions in the sample."""

    whole_rows: Ints
    """The rows that get whole curves, in random order."""
    feature_blocks: list[slice]
    """The features of each part that computes those."""
    summed_blocks: list[Ints]
    """The rows of each part that only sums curves, for all features."""


def model_curves(
    plan: ModelPlan[object], grids: GridsByFeature, rows: GroupedSample, order: Ints, ice: Cases, centered: bool
) -> Stages[dict[str, CurveSummary]]:
    """Each feature's curves, with `sums` over all the rows. `order` is the sample's positions, shuffled."""
    if not grids:
        return {}
    division = _divide_work(grids, order, plan.grid_cost)
    whole_rows = rows[division.whole_rows]
    n_curves = (len(division.whole_rows) + len(ice)) * len(plan.outputs.names)
    grid_blocks: list[GridsByFeature] = []
    for block in division.feature_blocks:
        grid_blocks += _within_memory(dict(list(grids.items())[block]), n_curves)
    whole_parts = [
        Part(plan.index, partial(whole_curves, block, whole_rows, ice, centered), size_class(_n_points(block)))
        for block in grid_blocks
    ]
    sum_parts = [Part(plan.index, partial(sum_curves, grids, rows[block])) for block in division.summed_blocks]

    whole_answers, sum_answers = yield from run_both(run_parts(whole_parts), run_parts(sum_parts))

    whole = [curves for answer in whole_answers for curves in answer]
    by_feature = {}
    for index, feature in enumerate(grids):
        sums = whole[index].sums + sum(answer[index] for answer in sum_answers)
        by_feature[feature] = replace(whole[index], sums=start_at_zero(sums) if centered else sums)
    return by_feature


def _within_memory(grids: GridsByFeature, n_curves: int) -> Sequence[GridsByFeature]:
    """The grids in as few runs as keep each within `MAX_PART_POINTS`, with `n_curves` curves along every grid."""
    runs: list[dict[str, Sequence[Cell]]] = [{}]
    n_points = 0
    for feature, grid in grids.items():
        if runs[-1] and n_points + n_curves * len(grid) > MAX_PART_POINTS:
            runs.append({})
            n_points = 0
        runs[-1][feature] = grid
        n_points += n_curves * len(grid)
    return runs


def _n_points(grids: GridsByFeature) -> int:
    return sum(len(grid) for grid in grids.values())


def _divide_work(grids: GridsByFeature, order: Ints, grid_cost: float) -> _Division:
    row_cost = grid_cost * _n_points(grids)
    blocks = divide(len(order), row_cost)
    block_size = blocks[0].stop
    all_features = [slice(None)]

    if block_size > MAX_WHOLE_CURVES:
        rest = np.sort(order[N_VARIANCE_ROWS:])
        return _Division(order[:N_VARIANCE_ROWS], all_features, [rest[block] for block in divide(len(rest), row_cost)])
    if len(blocks) > 1:
        n_whole = max(block_size, N_VARIANCE_ROWS)
        return _Division(order[:n_whole], all_features, np.array_split(np.sort(order[n_whole:]), len(blocks) - 1))
    # The rows are too few to divide, so the features are divided instead.
    feature_cost = len(order) * row_cost / len(grids)
    return _Division(order, divide(len(grids), feature_cost, min_rows=MIN_PART_FEATURES), [])
