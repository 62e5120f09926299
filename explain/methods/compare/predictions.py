"""Each side's predictions, and how they moved in distribution and row by row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from explain.core.parts import Part, divide
from explain.core.plan import ModelPlan
from explain.core.predictions import MIN_PART_ROWS, PREDICT_COST, predict
from explain.core.scales import on_scale
from explain.core.stages import Stages, run_batches
from explain.core.workspace import Workspace
from explain.methods.compare.psi import BinnedColumn, Stability
from explain.methods.compare.result import Flip, RowChanges, SideSummary
from explain.methods.compare.sides import Side, output_position
from explain.stats.intervals import effective_sizes
from explain.stats.labels import positions
from explain.stats.quantiles import quantile_positions
from explain.values import Floats, Ints

MAX_FLIPS = 10
# A part holds at most about so many of the table's cells, or of predictions.
MAX_PART_CELLS = 4_000_000
# Two predictions that differ by less than this share of their size differ only as float32 does from float64.
SAME_PREDICTION = 1e-6
# Predictions are binned with this many digits, since equal rows in different batches may differ in the last ones.
BINNED_DIGITS = 12


@dataclass(frozen=True)
class Predicted:
    """Some rows' predictions."""

    scaled: Floats
    """`[row]`, for one output, on the scale of the shift."""
    responses: Floats
    """The same, as the model gives them."""
    classes: Ints | None
    """The position of each row's predicted class, among the first model's classes."""
    response_sums: Floats
    """`[output]`, weighted, in the order of the first model's outputs."""


@dataclass(frozen=True)
class _Request:
    output: int
    on_link: bool
    with_classes: bool
    order: list[int]
    """For each of the first model's outputs, its position among this model's."""


def predict_sides(
    sides: Sequence[Side], plans: Sequence[ModelPlan[object]], output: str, *, on_link: bool, with_classes: bool
) -> Stages[list[Predicted]]:
    batches = []
    for side in sides:
        plan = plans[side.model]
        order = positions(plans[0].outputs.names, plan.outputs.names)
        request = _Request(output_position(output, plan), on_link, with_classes, order)
        most_rows = max(MAX_PART_CELLS // max(len(plan.features), len(order)), 1)
        blocks = divide(len(side.sample), PREDICT_COST, MIN_PART_ROWS, most_rows)
        batches.append([Part(side.model, partial(_predict, request, side.rows_at(block))) for block in blocks])
    by_side = yield from run_batches(batches)
    return [_joined(blocks) for blocks in by_side]


def _predict(request: _Request, side: Side, workspace: Workspace) -> Predicted:
    workspace = side.workspace(workspace)
    own = predict(side.sample.rows, request.with_classes, workspace)
    responses = workspace.outputs.extended(own.values)
    scaled = responses
    if request.on_link:
        engine, _ = on_scale(workspace, on_link=True)
        scaled = engine.link.respond(engine.margins(workspace.bound.passing_rows(side.sample.rows)))
    return Predicted(
        scaled=scaled[:, request.output].copy(),
        responses=responses[:, request.output].copy(),
        classes=None if own.classes is None else np.argsort(request.order)[own.classes],
        response_sums=(side.sample.weights @ responses)[request.order],
    )


def _joined(blocks: Sequence[Predicted]) -> Predicted:
    classes = [block.classes for block in blocks if block.classes is not None]
    return Predicted(
        scaled=np.concatenate([block.scaled for block in blocks]),
        responses=np.concatenate([block.responses for block in blocks]),
        classes=np.concatenate(classes) if classes else None,
        response_sums=np.sum([block.response_sums for block in blocks], axis=0),
    )


def most_shifted_class(sides: Sequence[Side], plans: Sequence[ModelPlan[object]]) -> Stages[str]:
    """The class whose mean prediction moved most."""
    classes = plans[0].outputs.classes or []
    predicted = yield from predict_sides(sides, plans, classes[0], on_link=False, with_classes=False)
    before, after = (own.response_sums / side.sample.weights.sum() for side, own in zip(sides, predicted, strict=True))
    return classes[int(np.abs(after - before)[: len(classes)].argmax())]


def summarize(side: Side, predicted: Predicted, outputs: list[str], n_explained: int) -> SideSummary:
    shares = side.sample.shares
    mean_responses = predicted.response_sums / side.sample.weights.sum()
    deviations = predicted.responses - shares @ predicted.responses
    return SideSummary(
        n_rows=len(side.sample),
        effective_rows=float(effective_sizes(shares)[0]),
        n_explained=n_explained,
        mean=float(shares @ predicted.scaled),
        mean_responses=dict(zip(outputs, mean_responses.tolist(), strict=True)),
        response_deviation=float(np.sqrt(shares @ np.square(deviations))),
    )


def prediction_stability(
    before: Floats, after: Floats, sides: tuple[Side, Side], n_bins: int, workspace: Workspace
) -> Stability:
    """This is a part, since its test needs SciPy."""
    if not sides[0].is_reference:
        after = np.where(np.isclose(after, before, rtol=SAME_PREDICTION, atol=0), before, after)
    mantissas, exponents = np.frexp(np.concatenate([before, after]))
    rounded = pd.Series(np.ldexp(mantissas.round(BINNED_DIGITS), exponents))
    row_shares = (sides[0].sample.shares, sides[1].sample.shares)
    return BinnedColumn.of(rounded, row_shares, is_ordered=True, n_bins=n_bins).stability(with_bins=True)


def row_changes(before: Predicted, after: Predicted, shares: Floats, classes: list[str]) -> RowChanges:
    """Between two models, on the same rows."""
    moves = np.abs(after.responses - before.responses)
    order = np.argsort(moves)
    [at_95] = quantile_positions(shares[order], np.array([0.95]))
    n_flipped = None
    share_flipped = None
    flips = []
    if before.classes is not None and after.classes is not None:
        is_flipped = before.classes != after.classes
        n_flipped = int(is_flipped.sum())
        share_flipped = float(shares[is_flipped].sum())
        flips = _commonest_flips(before.classes[is_flipped], after.classes[is_flipped], shares[is_flipped], classes)
    return RowChanges(
        mean_absolute=float(shares @ moves),
        percentile_95=float(moves[order[at_95]]),
        largest=float(moves.max()),
        n_flipped=n_flipped,
        share_flipped=share_flipped,
        flips=flips,
    )


def _commonest_flips(before: Ints, after: Ints, shares: Floats, classes: list[str]) -> list[Flip]:
    pairs, pair_of_row = np.unique(before * len(classes) + after, return_inverse=True)
    pair_shares = np.bincount(pair_of_row, shares)
    flips = []
    for position in np.argsort(-pair_shares, kind="stable")[:MAX_FLIPS]:
        old, new = divmod(int(pairs[position]), len(classes))
        flips.append(Flip(before=classes[old], after=classes[new], share=float(pair_shares[position])))
    return flips
