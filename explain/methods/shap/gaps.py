"""Sharing out a gap, the difference in mean prediction between two weighted sets of rows, among the features.

    contribution[j] = the set's mean SHAP value of j, with the other set, the base, as the background

These add up to the gap. A feature that the model ignores gets 0, and in a linear model a feature gets its coefficient
times the difference in its means. They are exact where an engine's summary of the base makes that quick. Otherwise
they are estimated from pairs of rows, and still add up to the gap over all the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from explain.core.parts import Part, divide
from explain.core.sampling import Sample, generator
from explain.core.stages import Stages, run_batches, run_both, run_concurrently, run_part, run_parts
from explain.core.workspace import Workspace
from explain.methods.shap.gap_pairs import (
    Pairs,
    RowSource,
    draw_pairs,
    estimate_contributions,
    pair_steps,
    strongest_features,
)
from explain.methods.shap.gap_plan import MAX_PLAYERS, MIN_PAIRS, GapPlan, count_gap_predictions, count_pairs, plan_gaps
from explain.methods.shap.gap_rows import Contrast, Output, output_model
from explain.methods.shap.prepared import BATCH_CELLS
from explain.values import Floats, Ints

__all__ = ["Contrast", "Gap", "count_gap_predictions", "share_out_gaps"]

# Of very many features, those to tell apart are chosen on so many pairs of rows.
N_SCREENING_PAIRS = 128
# Roughly, the nanoseconds that it takes to encode one cell of the table.
ENCODING_COST = 50


@dataclass(frozen=True)
class Gap:
    """`total` equals `contributions.sum() + offset + rest`."""

    total: float
    """The set's mean prediction minus the base's, over all their rows."""
    base_mean: float
    contributions: Floats
    """For each of the model's features, in the order of `plan.features`."""
    standard_errors: Floats | None
    """Of `contributions`, from sampling pairs of rows. None if nothing was sampled."""
    offset: float
    """What the rows' offsets add. It is 0 without them."""
    rest: float
    """What the features that were left out add together, and an index label that the model reads. Mostly 0."""
    n_left_out: int = 0
    """How many features of a wide table were not told apart. Their `contributions` are 0."""


class _Shares(NamedTuple):
    """As in `Gap`."""

    contributions: Floats
    standard_errors: Floats | None
    rest: float
    n_left_out: int


def share_out_gaps(
    model: int, output: int, contrasts: Sequence[Contrast], seed: int, on_link: bool = True, n_pairs: int | None = None
) -> Stages[list[list[Gap]]]:
    """For each contrast, the gap of each of its other sets.

    `model` is a position in the study, and `output` one in `scaled_outputs(...).names`. `n_pairs` is how many pairs of
    rows to sample for each gap, unless exact values take no longer. By default it follows from the model's cost.
    """
    sizes = [(len(contrast.base), sum(map(len, contrast.others))) for contrast in contrasts]
    plan = yield from run_part(Part(model, partial(plan_gaps, model, Output(output, on_link), sizes)))
    in_dataset = [other for contrast in contrasts for other in contrast.others]
    in_dataset += [contrast.base for contrast in contrasts if not contrast.is_base_in_reference]
    in_reference = [contrast.base for contrast in contrasts if contrast.is_base_in_reference]
    of_dataset, of_reference = yield from run_both(
        _predict(plan, in_dataset, False), _predict(plan, in_reference, True)
    )

    runs = {}
    for position, contrast in enumerate(contrasts):
        of_base = of_reference if contrast.is_base_in_reference else of_dataset
        count = count_pairs(plan, plan.exact_costs[position], len(contrast.others), n_pairs)
        runs[position] = _gaps(plan, contrast, of_base[:, contrast.base.rows], of_dataset, count, seed)
    return list((yield from run_concurrently(runs)).values())


def _predict(plan: GapPlan, samples: list[Sample], in_reference: bool) -> Stages[Floats]:
    """`predict_rows` for the samples' rows, by position in their table."""
    if not samples:
        return np.zeros((1, 0))
    rows = np.flatnonzero(np.bincount(np.concatenate([sample.rows for sample in samples])))
    row_cost = plan.prediction_cost + ENCODING_COST * plan.row_cells
    blocks = divide(len(rows), row_cost, max_rows=max(1, BATCH_CELLS // plan.row_cells))
    answers = yield from run_parts(
        [Part(plan.model, partial(_predict_rows, plan.output, rows[block], in_reference)) for block in blocks]
    )
    predictions = np.zeros((len(answers[0]), rows[-1] + 1))
    predictions[:, rows] = np.concatenate(answers, axis=1)
    return predictions


def _gaps(
    plan: GapPlan, contrast: Contrast, of_base: Floats, of_dataset: Floats, n_pairs: int | None, seed: int
) -> Stages[list[Gap]]:
    """`of_base` and `of_dataset` are as from `predict_rows`."""
    if not contrast.others:
        return []
    base_means = of_base @ contrast.base.shares
    totals = np.array([of_dataset[:, other.rows] @ other.shares - base_means for other in contrast.others])
    at_zero_offset = totals[:, 0]
    if n_pairs is None:
        exact = yield from run_part(Part(plan.model, partial(_exact, plan.output, contrast)))
        found = [_Shares(contributions, None, 0.0, 0) for contributions in exact]
    else:
        base = RowSource(contrast.base, of_base[0])
        random = generator(seed, "gap pairs")
        sources = (RowSource(other, of_dataset[0, other.rows]) for other in contrast.others)
        pairs = [draw_pairs(source, base, n_pairs, random) for source in sources]
        found = yield from _estimate(plan, pairs, at_zero_offset, contrast.is_base_in_reference, seed)
    return [
        Gap(float(total), float(base_means[-1]), offset=float(total - at_zero), **shares._asdict())
        for total, at_zero, shares in zip(totals[:, -1], at_zero_offset, found, strict=True)
    ]


def _estimate(plan: GapPlan, by_gap: list[Pairs], gaps: Floats, in_reference: bool, seed: int) -> Stages[list[_Shares]]:
    players = plan.players
    if len(players) > MAX_PLAYERS:
        random = generator(seed, "gap screening")
        every_pair = np.concatenate([[pairs.rows, pairs.base_rows] for pairs in by_gap], axis=1)
        rows, base_rows = random.permutation(every_pair, axis=1)[:, :N_SCREENING_PAIRS]
        players = yield from run_part(Part(plan.model, partial(_screen, plan.output, rows, base_rows, in_reference)))

    seeds = generator(seed, "gap parts")
    steps_of = partial(_pair_steps, plan.output, players, in_reference)
    max_pairs = max(1, BATCH_CELLS // plan.row_cells)
    batches = []
    for pairs in by_gap:
        blocks = divide(len(pairs), plan.pair_cost, MIN_PAIRS, max_pairs)
        batches.append(
            [Part(plan.model, partial(steps_of, pairs[block], int(seeds.integers(2**32)))) for block in blocks]
        )

    found = []
    for pairs, gap, steps in zip(by_gap, gaps, (yield from run_batches(batches)), strict=True):
        estimates, errors = estimate_contributions(np.concatenate(steps), pairs, gap)
        by_feature = np.zeros((2, plan.n_features))
        by_feature[:, players] = estimates[:-1], errors[:-1]
        found.append(_Shares(by_feature[0], by_feature[1], float(estimates[-1]), len(plan.players) - len(players)))
    return found


def _predict_rows(output: Output, rows: Ints, in_reference: bool, workspace: Workspace) -> Floats:
    return output_model(output, workspace).predict_rows(rows, in_reference)


def _exact(output: Output, contrast: Contrast, workspace: Workspace) -> Floats:
    return output_model(output, workspace).exact_contributions(contrast)


def _screen(output: Output, rows: Ints, base_rows: Ints, in_reference: bool, workspace: Workspace) -> list[int]:
    model = output_model(output, workspace)
    return strongest_features(model, model.encode(rows), model.encode(base_rows, in_reference), MAX_PLAYERS)


def _pair_steps(
    output: Output, players: list[int], in_reference: bool, pairs: Pairs, seed: int, workspace: Workspace
) -> Floats:
    model = output_model(output, workspace)
    columns = [model.columns[player] for player in players]
    return pair_steps(model, model.encode(pairs.rows), model.encode(pairs.base_rows, in_reference), columns, seed)
