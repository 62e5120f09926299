"""Choosing the algorithm for a model, and running it on a whole background.

Tree and linear engines compute the values from the model's structure. For any other model, all coalitions are
predicted if there are few features, and permutations are sampled if there are many.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from explain.engines.base import Engine
from explain.engines.capabilities.shapley import MAX_GROUPS, HasCoalitionShortcut, HasShapleyValues
from explain.methods.shap.background import Background
from explain.methods.shap.coalitions import Game
from explain.methods.shap.exact import count_exact_predictions, exact_values
from explain.methods.shap.permutations import count_sampled_predictions, sampled_values
from explain.methods.shap.standard_errors import Stratum, certain_stratum, drawn_stratum
from explain.models.links import apply_linear_part
from explain.values import Floats, Ints

Algorithm = Literal["structure", "coalitions", "permutations"]

# Up to this many players, all coalitions are predicted, even if sampling would take fewer predictions.
FEW_PLAYERS = 8
# Up to this many, they are if sampling would take at least as many.
MAX_EXACT_PLAYERS = 16
# The most groups of background rows, where more of them cost little.
MANY_GROUPS = 128
# Roughly, in nanoseconds: what a mixed row costs beyond the engine's own time, and to copy one of its cells.
MIXED_ROW_COST = 300
CELL_COST = 3


@dataclass(frozen=True)
class Estimate:
    values: Floats
    """`[case, player, output]`."""
    deviations: Floats
    """`[group, case, player, output]`. Their squares add up to the variance that the background's sampling causes.
    If they are the same for all cases, they are given for one."""
    permutation_variances: Floats
    """`[case, player, output]`: the variance from sampled permutations, as far as `deviations` leave it out."""

    @property
    def variances(self) -> Floats:
        from_background: Floats = np.einsum("gcpo,gcpo->cpo", self.deviations, self.deviations)
        return from_background + self.permutation_variances

    def size_deviations(self, shares: Floats) -> Floats:
        """`[group, player, output]`: the `deviations` of the cases' weighted sum of absolute values, to first order."""
        slopes = np.sign(self.values) * shares[:, None, None]
        if self.deviations.shape[1] == 1:
            slopes = slopes.sum(axis=0, keepdims=True)
        deviations: Floats = np.einsum("cpo,gcpo->gpo", slopes, self.deviations)
        return deviations


def choose_algorithm(engine: Engine, n_players: int, n_rounds: int) -> Algorithm:
    # An engine's own algorithm explains margins, so it serves only where no link comes after those.
    if isinstance(engine, HasShapleyValues) and engine.link.name == "identity":
        return "structure"
    return _choose_by_predicting(n_players, n_rounds)


def count_predictions(n_players: int, n_rounds: int) -> int:
    """For one case and one background row, where the engine has no algorithm of its own."""
    if _choose_by_predicting(n_players, n_rounds) == "coalitions":
        return count_exact_predictions(n_players)
    return count_sampled_predictions(n_players, n_rounds)


def _choose_by_predicting(n_players: int, n_rounds: int) -> Algorithm:
    if n_players <= FEW_PLAYERS:
        return "coalitions"
    if n_players > MAX_EXACT_PLAYERS:
        return "permutations"
    is_no_slower = count_exact_predictions(n_players) <= count_sampled_predictions(n_players, n_rounds)
    return "coalitions" if is_no_slower else "permutations"


@dataclass(frozen=True)
class Estimator:
    """One algorithm, with all that it needs besides the game."""

    algorithm: Algorithm
    engine: Engine
    outputs_of: Callable[[Floats], Floats]
    """From the engine's margins to the outputs that are explained."""
    background: Background
    n_rounds: int
    seed: int

    @property
    def n_groups(self) -> int:
        """At most how many groups the drawn rows are dealt into."""
        if not self.background.is_sampled:
            return 1
        is_limited = self.algorithm == "structure" and not self.engine.is_additive
        return MAX_GROUPS if is_limited else MANY_GROUPS

    @property
    def n_groups_per_case(self) -> int:
        """How many groups' terms are held for each case."""
        return 1 if self._is_additive else self.n_groups

    @property
    def _is_additive(self) -> bool:
        return self.algorithm == "structure" and self.engine.is_additive

    @property
    def is_exact(self) -> bool:
        return self.algorithm != "permutations" and not self.background.is_sampled

    def case_cost(self, n_players: int, n_columns: int) -> float:
        """Roughly, nanoseconds for one case."""
        if self.algorithm == "structure":
            assert isinstance(self.engine, HasShapleyValues)
            return self.engine.shapley_cost() * len(self.background)
        prediction_cost = self.engine.margins_cost() + MIXED_ROW_COST + CELL_COST * n_columns
        return prediction_cost * count_predictions(n_players, self.n_rounds) * len(self.background)

    def estimate(self, game: Game) -> Estimate:
        """`game` holds the whole background. Its certain and its drawn rows each add their terms to the values."""
        certain = certain_stratum(self.background)
        if not self.background.is_sampled:
            return self._of_certain_rows(game, certain, self.seed)
        of_drawn = self._of_drawn_rows(game, drawn_stratum(self.background, self.n_groups, self.seed))
        if not len(certain.positions):
            return of_drawn
        # With another seed, so that the two strata's permutations err independently.
        of_certain = self._of_certain_rows(game, certain, self.seed + 1)
        return Estimate(
            values=of_drawn.values + of_certain.values,
            deviations=of_drawn.deviations,
            permutation_variances=of_drawn.permutation_variances + of_certain.permutation_variances,
        )

    def _of_certain_rows(self, game: Game, stratum: Stratum, seed: int) -> Estimate:
        sums, permutation_variances = self._sums(game.among(stratum.positions), stratum.group_of_row, seed)
        return Estimate(sums[0], np.zeros((0, *sums[0].shape)), permutation_variances)

    def _of_drawn_rows(self, game: Game, stratum: Stratum) -> Estimate:
        game = game.among(stratum.positions)
        if self._is_additive:
            # Where effects only add up, the background shifts all cases' values alike, so one case shows by how much.
            [values], no_variances = self._sums(game, np.zeros_like(stratum.group_of_row), self.seed)
            sums, _ = self._sums(game.of_cases(slice(1)), stratum.group_of_row, self.seed)
            return Estimate(values, stratum.deviations(sums), no_variances)
        sums, permutation_variances = self._sums(game, stratum.group_of_row, self.seed)
        # The groups differ by their permutations too. But the finite-population correction does not apply to that part.
        return Estimate(sums.sum(axis=0), stratum.deviations(sums), permutation_variances * stratum.chances.mean())

    def _sums(self, game: Game, group_of_row: Ints, seed: int) -> tuple[Floats, Floats]:
        """Each group's terms, as `[group, case, player, output]`; and the variance that permutations give their sum."""
        if self.algorithm == "permutations":
            return sampled_values(game, group_of_row, self.n_rounds, seed)
        arguments = (game.cases, game.background, game.background_shares, game.players, group_of_row)
        if self.algorithm == "structure":
            assert isinstance(self.engine, HasShapleyValues)
            sums = apply_linear_part(self.outputs_of, self.engine.shapley_values(*arguments))
        elif isinstance(self.engine, HasCoalitionShortcut) and self.engine.link.name == "identity":
            sums = apply_linear_part(self.outputs_of, self.engine.values_of_all_coalitions(*arguments))
        else:
            sums = exact_values(game, group_of_row)
        return sums, np.zeros(sums.shape[1:])
