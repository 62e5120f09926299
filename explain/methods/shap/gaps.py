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

from explain.core.parts import Part, check_hours, divide
from explain.core.sampling import Sample, generator
from explain.core.stages import Stages, run_batches, run_both, run_concurrently, run_part, run_parts
from explain.core.workspace import Workspace
from explain.engines.predict import PredictEngine
from explain.methods.shap.algorithms import CELL_COST, MIXED_ROW_COST
from explain.methods.shap.gap_pairs import (
    Pairs,
    RowSource,
    draw_pairs,
    estimate_contributions,
    pair_steps,
    strongest_features,
)
from explain.methods.shap.gap_rows import Contrast, Output, OutputModel
from explain.methods.shap.prepared import BATCH_CELLS
from explain.values import Floats, Ints

__all__ = ["Contrast", "Gap", "count_gap_predictions", "share_out_gaps"]

# Roughly, the nanoseconds that a contrast takes by default: so many for each gap, within these limits.
COST_PER_GAP = 0.1e9
MIN_COST = 0.3e9
MAX_COST = 2e9
MIN_PAIRS = 128
MAX_AUTO_PAIRS = 20_000
# Pairs tell at most so many features apart. They are chosen on so many pairs of rows.
MAX_PLAYERS = 50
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


@dataclass(frozen=True)
class _Work:
    """What the first stage learns of the model. Costs are roughly in nanoseconds."""

    model: int
    output: Output
    n_features: int
    players: list[int]
    """The positions of the features that have encoded columns."""
    row_cells: int
    prediction_cost: float
    exact_costs: list[float]
    """For each contrast; infinite where there is no exact algorithm."""

    @property
    def pair_cost(self) -> float:
        return _predictions_per_pair(len(self.players)) * self.prediction_cost


def share_out_gaps(
    model: int, output: int, contrasts: Sequence[Contrast], seed: int, on_link: bool = True, n_pairs: int | None = None
) -> Stages[list[list[Gap]]]:
    """For each contrast, the gap of each of its other sets.

    `model` is a position in the study, and `output` one in `scaled_outputs(...).names`. `n_pairs` is how many pairs of
    rows to sample for each gap, unless exact values take no longer. By default it follows from the model's cost.
    """
    sizes = [(len(contrast.base), sum(map(len, contrast.others))) for contrast in contrasts]
    work = yield from run_part(Part(model, partial(_plan, model, Output(output, on_link), sizes)))
    in_dataset = [other for contrast in contrasts for other in contrast.others]
    in_dataset += [contrast.base for contrast in contrasts if not contrast.is_base_in_reference]
    in_reference = [contrast.base for contrast in contrasts if contrast.is_base_in_reference]
    of_dataset, of_reference = yield from run_both(
        _predict(work, in_dataset, False), _predict(work, in_reference, True)
    )

    runs = {}
    for position, contrast in enumerate(contrasts):
        of_base = of_reference if contrast.is_base_in_reference else of_dataset
        count = _count_pairs(work, work.exact_costs[position], len(contrast.others), n_pairs)
        runs[position] = _gaps(work, contrast, of_base[:, contrast.base.rows], of_dataset, count, seed)
    return list((yield from run_concurrently(runs)).values())


def count_gap_predictions(n_features: int, n_gaps: int, n_pairs: int | None = None) -> float:
    """About how many mixed rows one contrast has a model without an engine predict."""
    per_pair = _predictions_per_pair(n_features)
    pair_cost = per_pair * _prediction_cost(PredictEngine.cost, n_features)
    return n_gaps * per_pair * (n_pairs or _usual_n_pairs(pair_cost, n_gaps))


def _predictions_per_pair(n_features: int) -> int:
    return 2 * (min(n_features, MAX_PLAYERS) + 1)


def _prediction_cost(engine_cost: float, n_columns: int) -> float:
    return engine_cost + MIXED_ROW_COST + CELL_COST * n_columns


def _usual_cost(n_gaps: int) -> float:
    return min(max(COST_PER_GAP * n_gaps, MIN_COST), MAX_COST)


def _usual_n_pairs(pair_cost: float, n_gaps: int) -> int:
    affordable = int(_usual_cost(n_gaps) / (pair_cost * max(n_gaps, 1)))
    return min(max(affordable, MIN_PAIRS), MAX_AUTO_PAIRS)


def _plan(model: int, output: Output, sizes: list[tuple[int, int]], workspace: Workspace) -> _Work:
    """`sizes` has the number of rows in each contrast's base, and in its other sets."""
    explained = _model(output, workspace)
    engine = explained.engine
    exact_costs = []
    for n_base_rows, n_other_rows in sizes:
        summary = explained.empty_summary(n_base_rows)
        cost = summary.row_cost * n_base_rows + summary.case_cost * n_other_rows if summary else np.inf
        exact_costs.append(0.0 if summary and engine.is_additive else cost)
    return _Work(
        model=model,
        output=output,
        n_features=explained.n_features,
        players=list(explained.columns),
        row_cells=max(explained.n_columns, engine.n_margins),
        prediction_cost=_prediction_cost(engine.margins_cost(), explained.n_columns),
        exact_costs=exact_costs,
    )


def _count_pairs(work: _Work, exact_cost: float, n_gaps: int, asked: int | None) -> int | None:
    """For each gap of a contrast. None if exact values take no longer."""
    count = asked or _usual_n_pairs(work.pair_cost, n_gaps)
    sampled_cost = count * n_gaps * work.pair_cost
    check_hours(min(exact_cost, sampled_cost), "Reduce n_pairs.", "analysis")
    return None if exact_cost <= max(sampled_cost, _usual_cost(n_gaps)) else count


def _predict(work: _Work, samples: list[Sample], in_reference: bool) -> Stages[Floats]:
    """`predict_rows` for the samples' rows, by position in their table."""
    if not samples:
        return np.zeros((1, 0))
    rows = np.flatnonzero(np.bincount(np.concatenate([sample.rows for sample in samples])))
    row_cost = work.prediction_cost + ENCODING_COST * work.row_cells
    blocks = divide(len(rows), row_cost, max_rows=max(1, BATCH_CELLS // work.row_cells))
    answers = yield from run_parts(
        [Part(work.model, partial(_predict_rows, work.output, rows[block], in_reference)) for block in blocks]
    )
    predictions = np.zeros((len(answers[0]), rows[-1] + 1))
    predictions[:, rows] = np.concatenate(answers, axis=1)
    return predictions


def _gaps(
    work: _Work, contrast: Contrast, of_base: Floats, of_dataset: Floats, n_pairs: int | None, seed: int
) -> Stages[list[Gap]]:
    """`of_base` and `of_dataset` are as from `predict_rows`."""
    if not contrast.others:
        return []
    base_means = of_base @ contrast.base.shares
    totals = np.array([of_dataset[:, other.rows] @ other.shares - base_means for other in contrast.others])
    at_zero_offset = totals[:, 0]
    if n_pairs is None:
        exact = yield from run_part(Part(work.model, partial(_exact, work.output, contrast)))
        found = [_Shares(contributions, None, 0.0, 0) for contributions in exact]
    else:
        base = RowSource(contrast.base, of_base[0])
        random = generator(seed, "gap pairs")
        sources = (RowSource(other, of_dataset[0, other.rows]) for other in contrast.others)
        pairs = [draw_pairs(source, base, n_pairs, random) for source in sources]
        found = yield from _estimate(work, pairs, at_zero_offset, contrast.is_base_in_reference, seed)
    return [
        Gap(float(total), float(base_means[-1]), offset=float(total - at_zero), **shares._asdict())
        for total, at_zero, shares in zip(totals[:, -1], at_zero_offset, found, strict=True)
    ]


def _estimate(work: _Work, by_gap: list[Pairs], gaps: Floats, in_reference: bool, seed: int) -> Stages[list[_Shares]]:
    players = work.players
    if len(players) > MAX_PLAYERS:
        random = generator(seed, "gap screening")
        every_pair = np.concatenate([[pairs.rows, pairs.base_rows] for pairs in by_gap], axis=1)
        rows, base_rows = random.permutation(every_pair, axis=1)[:, :N_SCREENING_PAIRS]
        players = yield from run_part(Part(work.model, partial(_screen, work.output, rows, base_rows, in_reference)))

    seeds = generator(seed, "gap parts")
    steps_of = partial(_pair_steps, work.output, players, in_reference)
    max_pairs = max(1, BATCH_CELLS // work.row_cells)
    batches = []
    for pairs in by_gap:
        blocks = divide(len(pairs), work.pair_cost, MIN_PAIRS, max_pairs)
        batches.append(
            [Part(work.model, partial(steps_of, pairs[block], int(seeds.integers(2**32)))) for block in blocks]
        )

    found = []
    for pairs, gap, steps in zip(by_gap, gaps, (yield from run_batches(batches)), strict=True):
        estimates, errors = estimate_contributions(np.concatenate(steps), pairs, gap)
        by_feature = np.zeros((2, work.n_features))
        by_feature[:, players] = estimates[:-1], errors[:-1]
        found.append(_Shares(by_feature[0], by_feature[1], float(estimates[-1]), len(work.players) - len(players)))
    return found


def _predict_rows(output: Output, rows: Ints, in_reference: bool, workspace: Workspace) -> Floats:
    return _model(output, workspace).predict_rows(rows, in_reference)


def _exact(output: Output, contrast: Contrast, workspace: Workspace) -> Floats:
    return _model(output, workspace).exact_contributions(contrast)


def _screen(output: Output, rows: Ints, base_rows: Ints, in_reference: bool, workspace: Workspace) -> list[int]:
    model = _model(output, workspace)
    return strongest_features(model, model.encode(rows), model.encode(base_rows, in_reference), MAX_PLAYERS)


def _pair_steps(
    output: Output, players: list[int], in_reference: bool, pairs: Pairs, seed: int, workspace: Workspace
) -> Floats:
    model = _model(output, workspace)
    columns = [model.columns[player] for player in players]
    return pair_steps(model, model.encode(pairs.rows), model.encode(pairs.base_rows, in_reference), columns, seed)


def _model(output: Output, workspace: Workspace) -> OutputModel:
    return workspace.keep("gap model", partial(OutputModel, output, workspace), key=output)
