"""The stages that compute the partial dependences behind Friedman's H statistic. `stats.h_statistic` has the formula.

`Interactions` reports the statistics, and `PartialDependence2D` chooses its default pairs by them.

Each row is predicted at each distinct value of a feature. Averaged over the rows, that table is the partial dependence
on the feature. Averaged over the values, it is the partial dependence on all the others. So one table serves for both.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from explain.core.dimensions import Dimensions
from explain.core.grids import MAX_BATCH_CELLS, swap_batches
from explain.core.parts import Part, divide
from explain.core.plan import ModelPlan
from explain.core.sampling import Sample
from explain.core.scales import on_scale
from explain.core.stages import Stages, run_concurrently, run_parts
from explain.core.workspace import Workspace
from explain.engines.base import Engine, Swap
from explain.engines.capabilities.row_sums import row_sums
from explain.stats.h_statistic import FeatureSet, HStatistic, MainEffects, strongest_first
from explain.values import Floats, Ints

# Roughly, the nanoseconds that it takes to add one prediction to the sums.
SUMMING_COST = 4
# Every part encodes the whole sample and returns arrays of its length, so parts are kept few and large.
MAX_PARTS = 32
MIN_PART_ROWS = 64
# The most numbers that all parts of a stage return together, unless one part returns more.
MAX_ANSWER_CELLS = 8_000_000


@dataclass(frozen=True)
class ModelStatistics:
    """One model's H statistics, strongest first."""

    overall: list[HStatistic]
    pairs: list[HStatistic]
    prediction_spread: float
    """The standard deviation of its predictions, as a norm over the outputs."""


@dataclass(frozen=True)
class _BlockDependence:
    """What one block of rows contributes to the partial dependences. Each array is `[row, output]`."""

    predictions: Floats
    """Of the block's rows."""
    on_features: list[Floats]
    """For each set of features, the block's term of the partial dependence on it, at every sampled row."""
    on_others: list[Floats]
    """For each single feature, the partial dependence on all the others, at the block's rows. Empty for pairs."""


def h_statistics(
    plans: Sequence[ModelPlan[object]], features: Sequence[str], sample: Sample, *, n_top: int, on_link: bool
) -> Stages[list[ModelStatistics]]:
    """For each model: each feature against all the others, and then the pairs of the `n_top` that interact most."""
    runs = {
        plan.index: _model_statistics(plan, plan.features_among(features), sample, n_top, on_link) for plan in plans
    }
    by_model = yield from run_concurrently(runs)
    return list(by_model.values())


def count_predictions(dimensions: Dimensions, features: Sequence[str], n_rows: int, n_top: int) -> float:
    """About how many predictions `h_statistics` asks of one model: each row at each other value of each set."""
    pairs = combinations(dimensions.features_among(features, n_top), 2) if features and n_top else []
    feature_sets = [*((feature,) for feature in features), *pairs]
    return n_rows * (2 + sum(dimensions.n_distinct(feature_set, n_rows) - 1 for feature_set in feature_sets))


def _model_statistics(
    plan: ModelPlan[object], features: list[str], sample: Sample, n_top: int, on_link: bool
) -> Stages[ModelStatistics]:
    if not features:
        return ModelStatistics(overall=[], pairs=[], prediction_spread=0.0)

    blocks = yield from run_parts(_parts(plan, [(feature,) for feature in features], sample, on_link))
    predictions = np.concatenate([block.predictions for block in blocks])
    on_feature = {feature: _sum_of_blocks(blocks, index) for index, feature in enumerate(features)}
    main_effects = MainEffects(predictions, on_feature, sample.shares)
    overall = strongest_first(
        main_effects.overall_statistic(feature, np.concatenate([block.on_others[index] for block in blocks]))
        for index, feature in enumerate(features)
    )

    top = {statistic.features[0] for statistic in overall[:n_top]}
    pairs = list(combinations([feature for feature in features if feature in top], 2))
    blocks = yield from run_parts(_parts(plan, pairs, sample, on_link))
    of_pairs = strongest_first(
        main_effects.pair_statistic(pair, _sum_of_blocks(blocks, index)) for index, pair in enumerate(pairs)
    )
    return ModelStatistics(overall, of_pairs, main_effects.prediction_spread)


def _parts(
    plan: ModelPlan[object], feature_sets: Sequence[FeatureSet], sample: Sample, on_link: bool
) -> list[Part[_BlockDependence]]:
    """One part for each block of rows."""
    if not feature_sets:
        return []
    cost = (plan.cost + SUMMING_COST) * len(feature_sets) * len(sample)
    cells_per_answer = len(feature_sets) * len(sample) * len(plan.outputs.names)
    max_parts = max(1, min(MAX_PARTS, MAX_ANSWER_CELLS // cells_per_answer))
    blocks = divide(len(sample), cost, min_rows=max(MIN_PART_ROWS, len(sample) // max_parts))
    return [Part(plan.index, partial(_block_dependence, feature_sets, sample, block, on_link)) for block in blocks]


def _sum_of_blocks(blocks: list[_BlockDependence], index: int) -> Floats:
    """The partial dependence on the set of features at `index`."""
    total: Floats = np.sum([block.on_features[index] for block in blocks], axis=0)
    return total


def _block_dependence(
    feature_sets: Sequence[FeatureSet], sample: Sample, block: slice, on_link: bool, workspace: Workspace
) -> _BlockDependence:
    """Predict the block's rows at every sampled value of each set. The sets are all single features, or all pairs."""
    # An offset would count as one of "all the others", and its variance would dilute every share.
    workspace = workspace.at_zero_offset
    engine, extended = on_scale(workspace, on_link)
    swaps, variants = _distinct_value_swaps(feature_sets, sample, workspace)
    donors = workspace.bound.rows(sample.rows)
    cases = donors[block]
    shares = sample.shares

    by_variant: list[Floats] = []
    by_row: list[Floats] = []
    # An engine may hold all variants of dozens of rows at once, which for many classes is too much.
    for batch in swap_batches(swaps, MAX_BATCH_CELLS // (MIN_PART_ROWS * engine.n_margins)):
        if len(feature_sets[0]) == 1:
            of_batch = variants[len(by_variant) : len(by_variant) + len(batch)]
            variant_shares = [np.bincount(variant_of_row, shares).astype(np.float64) for variant_of_row in of_batch]
            over_rows, over_variants = _sum_both_ways(engine, cases, donors, batch, shares[block], variant_shares)
            by_variant += over_rows
            by_row += over_variants
        else:
            by_variant += [total[0] for total in row_sums(engine, cases, shares[block, None], donors, batch)]
    return _BlockDependence(
        predictions=extended(engine.link.respond(engine.margins(cases))),
        on_features=[extended(sums)[variant_of_row] for sums, variant_of_row in zip(by_variant, variants, strict=True)],
        on_others=[extended(sums) for sums in by_row],
    )


def _distinct_value_swaps(
    feature_sets: Sequence[FeatureSet], sample: Sample, workspace: Workspace
) -> tuple[list[Swap], list[Ints]]:
    """For each set of features: a swap with a variant for each distinct value in the sample, and each row's variant."""
    features = {feature for feature_set in feature_sets for feature in feature_set}
    # A missing value's code is -1, and it counts as one more value.
    codes = {feature: workspace.factorized(feature, sample).codes + 1 for feature in features}
    swaps = []
    variants = []
    for feature_set in feature_sets:
        columns = [codes[feature] for feature in feature_set]
        keys = np.ravel_multi_index(columns, [column.max() + 1 for column in columns])
        _, donor_of_variant, variant_of_row = np.unique(keys, return_index=True, return_inverse=True)
        swaps.append(Swap(workspace.bound.columns(feature_set), donor_of_variant))
        variants.append(variant_of_row)
    return swaps, variants


def _sum_both_ways(
    engine: Engine, cases: Floats, donors: Floats, swaps: list[Swap], row_shares: Floats, variant_shares: list[Floats]
) -> tuple[list[Floats], list[Floats]]:
    """Each swap's weighted sums of predictions: over rows, `[variant, output]`; over variants, `[row, output]`."""
    by_variant = [np.zeros(1) for _ in swaps]
    by_row: list[list[Floats]] = [[] for _ in swaps]
    for rows, margins in engine.vary_in_blocks(cases, donors, swaps):
        for index, swap_margins in enumerate(margins):
            predictions = engine.link.respond(swap_margins)
            by_variant[index] = by_variant[index] + np.einsum("r,rvo->vo", row_shares[rows], predictions)
            by_row[index].append(np.einsum("v,rvo->ro", variant_shares[index], predictions))
    return by_variant, [np.concatenate(blocks) for blocks in by_row]
