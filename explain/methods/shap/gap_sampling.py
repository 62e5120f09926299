"""The stages that estimate a contrast's contributions from pairs of rows."""

from functools import partial
from typing import NamedTuple

import numpy as np

from explain.core.parts import Part, divide
from explain.core.sampling import generator
from explain.core.stages import Stages, run_batches, run_part
from explain.core.workspace import Workspace
from explain.methods.shap.gap_controls import Ramps, adjusted_steps
from explain.methods.shap.gap_pairs import Pairs, estimate_contributions, pair_steps
from explain.methods.shap.gap_plan import MAX_PLAYERS, MIN_PAIRS, GapPlan
from explain.methods.shap.gap_rows import Contrast, Output, OutputModel, output_model
from explain.methods.shap.prepared import BATCH_CELLS
from explain.values import Floats, Ints

# So many pairs show which features to tell apart, and where their values lie.
N_TRIAL_PAIRS = 128


class Shares(NamedTuple):
    """As in `Gap`."""

    contributions: Floats
    standard_errors: Floats | None
    rest: float
    n_left_out: int


def sampled_shares(
    plan: GapPlan, contrast: Contrast, by_gap: list[Pairs], gaps: Floats, seed: int
) -> Stages[list[Shares]]:
    """`gaps` are over all the rows, at an offset of 0."""
    in_reference = contrast.is_base_in_reference
    random = generator(seed, "gap parts")
    every_pair = np.concatenate([[pairs.rows, pairs.base_rows] for pairs in by_gap], axis=1)
    trial = every_pair[:, random.integers(every_pair.shape[1], size=N_TRIAL_PAIRS)]
    players = plan.players
    if len(players) > MAX_PLAYERS:
        players = yield from run_part(Part(plan.model, partial(_screen, plan.output, trial, in_reference)))

    steps_of = partial(_pair_steps, plan.output, players, in_reference)
    max_pairs = max(1, BATCH_CELLS // plan.row_cells)
    batches = []
    for pairs in by_gap:
        blocks = divide(len(pairs), plan.pair_cost, MIN_PAIRS, max_pairs)
        seeds = random.integers(2**32, size=len(blocks)).tolist()
        batches.append(
            [Part(plan.model, partial(steps_of, pairs[block], own)) for block, own in zip(blocks, seeds, strict=True)]
        )
    steps = [np.concatenate(blocks) for blocks in (yield from run_batches(batches))]
    if not all(pairs.has_every_row for pairs in by_gap):
        adjust = partial(_adjust, plan.output, players, contrast, trial, by_gap, steps)
        steps = yield from run_part(Part(plan.model, adjust))

    found = []
    for pairs, gap, own_steps in zip(by_gap, gaps, steps, strict=True):
        estimates, errors = estimate_contributions(own_steps, pairs, gap)
        by_feature = np.zeros((2, plan.n_features))
        by_feature[:, players] = estimates[:-1], errors[:-1]
        found.append(Shares(by_feature[0], by_feature[1], float(estimates[-1]), len(plan.players) - len(players)))
    return found


def _screen(output: Output, trial: Ints, in_reference: bool, workspace: Workspace) -> list[int]:
    model = output_model(output, workspace)
    return _strongest_features(model, model.encode(trial[0]), model.encode(trial[1], in_reference), MAX_PLAYERS)


def _strongest_features(model: OutputModel, cases: Floats, bases: Floats, count: int) -> list[int]:
    """The positions of at most `count` features whose values move the predictions most between these pairs of rows.

    Blocks of features are tried together, and the strongest are halved. So the predictions grow only with the
    logarithm of the number of features.
    """
    own_predictions = model.predict(bases)

    def effect(block: Ints) -> float:
        columns = np.concatenate([model.columns[feature] for feature in block])
        mixed = bases.copy()
        mixed[:, columns] = cases[:, columns]
        return float(np.abs(model.predict(mixed) - own_predictions).sum())

    blocks = np.array_split(np.array(list(model.columns)), count)
    while max(map(len, blocks)) > 1:
        halves = [half for block in blocks for half in np.array_split(block, 2) if len(half)]
        blocks = sorted(halves, key=effect, reverse=True)[:count]
    return sorted(int(block[0]) for block in blocks)


def _pair_steps(
    output: Output, players: list[int], in_reference: bool, pairs: Pairs, seed: int, workspace: Workspace
) -> Floats:
    model = output_model(output, workspace)
    columns = [model.columns[player] for player in players]
    return pair_steps(model, model.encode(pairs.rows), model.encode(pairs.base_rows, in_reference), columns, seed)


def _adjust(
    output: Output,
    players: list[int],
    contrast: Contrast,
    trial: Ints,
    by_gap: list[Pairs],
    steps: list[Floats],
    workspace: Workspace,
) -> list[Floats]:
    """Each gap's steps with control variates. Those of pairs that hold every row have no need of them."""
    model = output_model(output, workspace)
    in_reference = contrast.is_base_in_reference
    trial_rows = np.concatenate([model.encode(trial[0]), model.encode(trial[1], in_reference)])
    ramps = Ramps(trial_rows, [model.columns[player] for player in players], min(map(len, by_gap)))
    base_heights = ramps.mean_heights(model.batches(contrast.base, in_reference))

    def heights(rows: Ints, in_reference: bool) -> Floats:
        blocks = np.array_split(rows, 1 + len(rows) * model.n_columns // BATCH_CELLS)
        return np.concatenate([ramps.heights(model.encode(block, in_reference)) for block in blocks])

    adjusted = list(steps)
    for gap, (other, pairs) in enumerate(zip(contrast.others, by_gap, strict=True)):
        if not pairs.has_every_row:
            rises = heights(pairs.rows, False) - heights(pairs.base_rows, in_reference)
            mean_rises = ramps.mean_heights(model.batches(other)) - base_heights
            adjusted[gap] = adjusted_steps(steps[gap], pairs.weights, rises, mean_rises, ramps.player_of_ramp)
    return adjusted
