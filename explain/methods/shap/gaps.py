"""Sharing out a gap, the difference in mean prediction between two weighted sets of rows, among the features.

    contribution[j] = the set's mean SHAP value of j, with the other set, the base, as the background

These add up to the gap. A feature that the model ignores gets 0, and in a linear model a feature gets its coefficient
times the difference in its means. They are exact where an engine's summary of the base makes that quick. Otherwise
they are estimated from pairs of rows, and still add up to the gap over all the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from explain.core.parts import Part, divide
from explain.core.sampling import Sample, generator
from explain.core.stages import Stages, run_both, run_concurrently, run_part, run_parts
from explain.core.workspace import Workspace
from explain.methods.shap.gap_pairs import (
    RowSource,
    draw_pairs,
)
from explain.methods.shap.gap_plan import GapPlan, count_gap_predictions, count_pairs, plan_gaps
from explain.methods.shap.gap_rows import AT_ZERO_OFFSET, EXPLAINED, RESPONSE, Contrast, Output, output_model
from explain.methods.shap.gap_sampling import Shares, sampled_shares
from explain.methods.shap.prepared import BATCH_CELLS
from explain.values import Floats, Ints

__all__ = ["Contrast", "Gap", "count_gap_predictions", "gaps_and_predictions", "share_out_gaps"]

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


def share_out_gaps(
    model: int, output: int, contrasts: Sequence[Contrast], seed: int, on_link: bool = True, n_pairs: int | None = None
) -> Stages[list[list[Gap]]]:
    """For each contrast, the gap of each of its other sets.

    `model` is a position in the study, and `output` one in `scaled_outputs(...).names`. `n_pairs` is how many pairs of
    rows to sample for each gap, unless exact values take no longer. By default it follows from the model's cost.
    """
    gaps, _ = yield from gaps_and_predictions(model, output, contrasts, seed, on_link, n_pairs)
    return gaps


def gaps_and_predictions(
    model: int, output: int, contrasts: Sequence[Contrast], seed: int, on_link: bool, n_pairs: int | None
) -> Stages[tuple[list[list[Gap]], Floats]]:
    """`share_out_gaps`, and the output as the model gives it, by position in the dataset, for the contrasts' rows."""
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
    gaps = yield from run_concurrently(runs)
    return list(gaps.values()), of_dataset[RESPONSE]


def _predict(plan: GapPlan, samples: list[Sample], in_reference: bool) -> Stages[Floats]:
    """`predict_rows` for the samples' rows, by position in their table."""
    if not samples:
        return np.zeros((RESPONSE + 1, 0))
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
    # Measuring from one of the rows makes the gap exactly 0 where predictions are constant.
    origin = of_base[:, :1]
    from_origin = np.array([(of_dataset[:, other.rows] - origin) @ other.shares for other in contrast.others])
    totals = from_origin - (of_base - origin) @ contrast.base.shares
    at_zero_offset = totals[:, AT_ZERO_OFFSET]
    if n_pairs is None:
        exact = yield from run_part(Part(plan.model, partial(_exact, plan.output, contrast)))
        found = [Shares(contributions, None, 0.0, 0) for contributions in exact]
    else:
        base = RowSource(contrast.base, of_base[AT_ZERO_OFFSET])
        random = generator(seed, "gap pairs")
        sources = (RowSource(other, of_dataset[AT_ZERO_OFFSET, other.rows]) for other in contrast.others)
        pairs = [draw_pairs(source, base, n_pairs, random) for source in sources]
        found = yield from sampled_shares(plan, contrast, pairs, at_zero_offset, seed)
    return [
        Gap(float(total), float(base_means[EXPLAINED]), offset=float(total - at_zero), **shares._asdict())
        for total, at_zero, shares in zip(totals[:, EXPLAINED], at_zero_offset, found, strict=True)
    ]


def _predict_rows(output: Output, rows: Ints, in_reference: bool, workspace: Workspace) -> Floats:
    return output_model(output, workspace).predict_rows(rows, in_reference)


def _exact(output: Output, contrast: Contrast, workspace: Workspace) -> Floats:
    return output_model(output, workspace).exact_contributions(contrast)
