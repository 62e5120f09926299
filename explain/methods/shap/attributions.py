"""The SHAP values of a block of cases, against a summary of the whole table or against some of its rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from explain.engines.base import BLOCK_CELLS, Engine
from explain.engines.bound import BoundModel
from explain.engines.capabilities.shapley import BackgroundSummary
from explain.engines.offset import OFFSET
from explain.methods.shap.algorithms import Estimator
from explain.methods.shap.coalitions import Game
from explain.methods.shap.fixed_terms import fixed_terms, without_offsets
from explain.models.links import apply_linear_part
from explain.values import Floats, Ints

# How far the values may be from adding up to the prediction, as a share of the largest number in the sum.
ADDITIVITY_TOLERANCE = 1e-7


class Errors(NamedTuple):
    """What sampling does to the values of some cases."""

    total: Floats
    """`[case, player, output]`: the standard errors."""
    from_permutations: Floats
    """The part of those that `size_deviations` leave out."""
    size_deviations: Floats
    """`[group, player, output]`: how far each group of background rows moves the mean absolute values."""


@dataclass(frozen=True)
class Attributions:
    base_value: Floats
    """`[output]`."""
    predictions: Floats
    """`[case, output]`, on the scale of the SHAP values."""
    responses: Floats
    """The same predictions, as the model gives them."""
    values: Floats
    """`[case, player, output]`."""
    errors: Errors | None
    """None if nothing was sampled."""
    fixed_terms: dict[str, Floats]
    """`[case, output]`: what the offset adds, and the index label, by their names in `BoundModel.fixed`."""


@dataclass(frozen=True)
class Explained:
    """A model's outputs on the scale that is explained, and the encoded columns of each player."""

    bound: BoundModel
    engine: Engine
    outputs_of: Callable[[Floats], Floats]
    """From the engine's margins."""
    extended: Callable[[Floats], Floats]
    """Adds any expected rank to the model's own predictions."""
    n_players: int
    columns: dict[int, Ints]
    """By each player's position. One that the pipeline drops has none, and keeps a value of 0."""

    def predict(self, cases: Floats) -> Floats:
        return self.outputs_of(self.engine.margins(cases))

    def predict_on_both_scales(self, cases: Floats) -> tuple[Floats, Floats]:
        """The explained outputs, and the model's own. They mostly come from the same margins."""
        margins = self.engine.margins(cases)
        own = self.bound.engine
        own_margins = margins if self.bound.link_engine is own else own.margins(cases)
        return self.outputs_of(margins), self.extended(own.link.respond(own_margins))

    def zeros(self, n_cases: int, n_outputs: int) -> Floats:
        return np.zeros((n_cases, self.n_players, n_outputs))


class AgainstSummary:
    """Exact values. `batches` are the background's encoded rows and their shares, which are not kept."""

    def __init__(
        self, explained: Explained, summary: BackgroundSummary, batches: Iterable[tuple[Floats, Floats]]
    ) -> None:
        self._explained = explained
        self._summary = summary
        self._largest = 0.0
        sums = []
        for rows, shares in batches:
            summary.add(rows, shares)
            predictions = explained.predict(rows)
            sums.append(shares @ predictions)
            self._largest = max(self._largest, np.abs(predictions).max())
        summary.finish()
        self._base_value: Floats = np.sum(sums, axis=0)
        self._margins_to_outputs = apply_linear_part(explained.outputs_of, np.eye(explained.engine.n_margins))

    def attribute(self, cases: Floats, shares: Floats) -> Attributions:
        explained = self._explained
        predictions, responses = explained.predict_on_both_scales(cases)
        values = explained.zeros(*predictions.shape)
        values[:, list(explained.columns)] = np.dot(self._summary.shapley_values(cases), self._margins_to_outputs)
        terms = {}
        if OFFSET in explained.bound.fixed:
            terms[OFFSET] = predictions - explained.predict(without_offsets(cases, explained.bound))
        return _checked(Attributions(self._base_value, predictions, responses, values, None, terms), self._largest)


class AgainstRows:
    """Values from each pair of a case and a background row. `rows` are the estimator's background, encoded."""

    def __init__(self, explained: Explained, estimator: Estimator, rows: Floats) -> None:
        self._explained = explained
        self._estimator = estimator
        predictions = explained.predict(rows)
        self._game = Game(
            predict=explained.predict,
            players=list(explained.columns.values()),
            cases=rows[:0],
            case_predictions=predictions[:0],
            background=rows,
            background_predictions=predictions,
            background_shares=estimator.background.shares,
        )

    def attribute(self, cases: Floats, shares: Floats) -> Attributions:
        """`shares` are the cases' weights in means."""
        explained = self._explained
        estimator = self._estimator
        predictions, responses = explained.predict_on_both_scales(cases)
        game = replace(self._game, cases=cases, case_predictions=predictions)

        values = explained.zeros(*predictions.shape)
        errors = Errors(
            np.zeros_like(values), np.zeros_like(values), explained.zeros(estimator.n_groups, game.n_outputs)
        )
        positions = list(explained.columns)
        block_size = max(1, BLOCK_CELLS // (estimator.n_groups_per_case * values[0].size))
        for start in range(0, len(cases), block_size):
            block = slice(start, start + block_size)
            estimate = estimator.estimate(game.of_cases(block))
            values[block, positions] = estimate.values
            errors.total[block, positions] = np.sqrt(estimate.variances)
            errors.from_permutations[block, positions] = np.sqrt(estimate.permutation_variances)
            errors.size_deviations[: len(estimate.deviations), positions] += estimate.size_deviations(shares[block])

        terms = fixed_terms(game, explained.bound, adds_offset=explained.engine.link.name == "identity")
        found = Attributions(
            game.base_value, predictions, responses, values, None if estimator.is_exact else errors, terms
        )
        return _checked(found, np.abs(game.background_predictions).max())


def _checked(found: Attributions, largest_in_background: float) -> Attributions:
    """The base value, a case's fixed terms and its SHAP values must add up to its prediction."""
    total = found.base_value + sum(found.fixed_terms.values()) + found.values.sum(axis=1)
    error = np.abs(found.predictions - total).max()
    largest = max(largest_in_background, np.abs(found.predictions).max(), np.abs(found.values).max())
    if not error <= ADDITIVITY_TOLERANCE * largest:  # written so that NaN fails too
        raise ArithmeticError(f"The SHAP values miss the prediction by {error:.3g}. Please report this fault.")
    return found
