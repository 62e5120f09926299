"""The SHAP values of a block of cases, with their standard errors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from explain.core.cases import Record, case_values, encode_cases
from explain.core.scales import on_scale
from explain.core.workspace import Workspace
from explain.engines.base import BLOCK_CELLS
from explain.engines.capabilities.shapley import HasShapleyValues
from explain.methods.shap.algorithms import Estimator, choose_algorithm
from explain.methods.shap.background import Background
from explain.methods.shap.coalitions import Game
from explain.methods.shap.exact import count_exact_predictions
from explain.methods.shap.fixed_terms import fixed_terms
from explain.methods.shap.permutations import count_sampled_predictions
from explain.values import Cell, Floats, Ints

# Roughly, in nanoseconds: what a mixed row costs beyond the engine's own time, and to copy one of its cells.
MIXED_ROW_COST = 300
CELL_COST = 3
# How far the values may be from adding up to the prediction, as a share of the largest number in the sum.
ADDITIVITY_TOLERANCE = 1e-7


@dataclass(frozen=True)
class ShapSettings:
    """What is the same for all cases and models of a request."""

    background: Background
    on_link: bool
    """Whether predictions are explained before the model's link, as in log-odds."""
    n_rounds: int
    """Where permutations are sampled, the rounds for each background row."""
    seed: int


@dataclass(frozen=True)
class CaseCost:
    """What it takes to explain one case."""

    nanoseconds: float
    """A rough estimate."""
    samples_permutations: bool


@dataclass(frozen=True)
class Attributions:
    base_value: Floats
    """`[output]`."""
    predictions: Floats
    """`[case, output]`, on the scale of the SHAP values."""
    responses: Floats
    """The same predictions, as the model gives them."""
    values: Floats
    """`[case, feature, output]`, for all the model's features."""
    standard_errors: Floats
    permutation_errors: Floats
    """The part of `standard_errors` that `size_deviations` leave out."""
    size_deviations: Floats
    """`[group, feature, output]`: how far each group of background rows moves the mean absolute values."""
    fixed_terms: dict[str, Floats]
    """`[case, output]`: what the offset adds, and the index label, by their names in `BoundModel.fixed`."""
    feature_values: list[tuple[Cell, ...]]
    """The cases' own values, by case and feature."""

    @classmethod
    def concatenate(cls, blocks: Sequence["Attributions"]) -> "Attributions":
        return cls(
            base_value=blocks[0].base_value,
            predictions=np.concatenate([block.predictions for block in blocks]),
            responses=np.concatenate([block.responses for block in blocks]),
            values=np.concatenate([block.values for block in blocks]),
            standard_errors=np.concatenate([block.standard_errors for block in blocks]),
            permutation_errors=np.concatenate([block.permutation_errors for block in blocks]),
            size_deviations=np.sum([block.size_deviations for block in blocks], axis=0),
            fixed_terms={
                name: np.concatenate([block.fixed_terms[name] for block in blocks]) for name in blocks[0].fixed_terms
            },
            feature_values=[case for block in blocks for case in block.feature_values],
        )


def estimate_case_cost(settings: ShapSettings, workspace: Workspace) -> CaseCost:
    engine, _ = on_scale(workspace, settings.on_link)
    n_background = len(settings.background)
    players = _players(workspace)
    algorithm = choose_algorithm(engine, len(players), settings.n_rounds)
    if algorithm == "structure":
        assert isinstance(engine, HasShapleyValues)
        return CaseCost(engine.shapley_cost() * n_background, samples_permutations=False)

    if algorithm == "coalitions":
        n_predictions = count_exact_predictions(len(players))
    else:
        n_predictions = count_sampled_predictions(len(players), settings.n_rounds)
    n_columns = sum(len(columns) for columns in players.values())
    prediction_cost = engine.margins_cost() + MIXED_ROW_COST + CELL_COST * n_columns
    return CaseCost(prediction_cost * n_predictions * n_background, samples_permutations=algorithm == "permutations")


def attribute(
    settings: ShapSettings, rows: Sequence[int], records: Sequence[Record] | None, shares: Floats, workspace: Workspace
) -> Attributions:
    """One part: explain these records, or else these rows of the dataset. `shares` are their weights in means."""
    features = workspace.binding.features
    players = _players(workspace)
    engine, add_expected_rank = on_scale(workspace, settings.on_link)

    def outputs_of(margins: Floats) -> Floats:
        return add_expected_rank(engine.link.respond(margins))

    def predict(encoded: Floats) -> Floats:
        return outputs_of(engine.margins(encoded))

    cases = encode_cases(workspace, rows, records)
    background = workspace.at_zero_offset.bound.rows(settings.background.rows)
    game = Game(
        predict=predict,
        players=list(players.values()),
        cases=cases,
        case_predictions=predict(cases),
        background=background,
        background_predictions=predict(background),
        background_shares=settings.background.shares,
    )

    algorithm = choose_algorithm(engine, len(players), settings.n_rounds)
    estimator = Estimator(algorithm, engine, outputs_of, settings.background, settings.n_rounds, settings.seed)

    # A feature that is no player keeps a value of 0.
    values = np.zeros((len(cases), len(features), game.n_outputs))
    variances = np.zeros_like(values)
    permutation_variances = np.zeros_like(values)
    size_deviations = np.zeros((estimator.n_groups, *values.shape[1:]))
    positions = list(players)
    block_size = max(1, BLOCK_CELLS // (estimator.n_groups_per_case * values[0].size))
    for start in range(0, len(cases), block_size):
        block = slice(start, start + block_size)
        estimate = estimator.estimate(game.of_cases(block))
        values[block, positions] = estimate.values
        variances[block, positions] = estimate.variances
        permutation_variances[block, positions] = estimate.permutation_variances
        size_deviations[: len(estimate.deviations), positions] += estimate.size_deviations(shares[block])
    terms = fixed_terms(game, workspace.bound, adds_offset=engine.link.name == "identity")
    _check_additivity(game, values, sum(terms.values()))

    values_by_feature = [case_values(workspace, feature, rows, records) for feature in features]
    return Attributions(
        base_value=game.base_value,
        predictions=game.case_predictions,
        responses=workspace.outputs.extended(workspace.bound.predict(cases)),
        values=values,
        standard_errors=np.sqrt(variances),
        permutation_errors=np.sqrt(permutation_variances),
        size_deviations=size_deviations,
        fixed_terms=terms,
        feature_values=list(zip(*values_by_feature, strict=True)),
    )


def _players(workspace: Workspace) -> dict[int, Ints]:
    """Each feature's encoded columns, by the feature's position. One that the pipeline drops is no player."""
    players = {}
    for position, feature in enumerate(workspace.binding.features):
        columns = workspace.bound.columns([feature])
        if len(columns):
            players[position] = columns
    return players


def _check_additivity(game: Game, values: Floats, fixed: Floats | float) -> None:
    """The base value, a case's fixed terms and its SHAP values must add up to its prediction."""
    error = np.abs(game.case_predictions - game.base_value - fixed - values.sum(axis=1)).max()
    largest = max(np.abs(numbers).max() for numbers in (game.case_predictions, game.background_predictions, values))
    if not error <= ADDITIVITY_TOLERANCE * largest:  # written so that NaN fails too
        raise ArithmeticError(f"The SHAP values miss the prediction by {error:.3g}. Please report this fault.")
