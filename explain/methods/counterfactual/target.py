"""One case's goal as inequalities: first on the model's predictions, and then on its margins."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from explain.engines.base import Engine
from explain.errors import ExplainError
from explain.methods.counterfactual.options import Goal
from explain.models.links import apply_linear_part
from explain.stats.outputs import Outputs
from explain.values import Floats, Ints

# Engines and models add in different orders. Predictions this close, as a share of their size, are equal.
ROUNDING = 1e-12
# The margin at which a prediction crosses a bound is found in so many rounds, each on a finer grid.
N_GRID_POINTS = 512
N_ROUNDS = 6


class Conditions(NamedTuple):
    """Scores are weighted sums of margins. In each group, the scores' terms must add up to at least its threshold.

    A score s has the term s if its curve is 0, exp(s) if that is 1, and -exp(-s) if it is -1. So more is always better.
    """

    weights: Floats
    """`[score, margin]`."""
    curves: Ints
    groups: Ints
    thresholds: Floats

    @classmethod
    def linear(cls, weights: Floats, thresholds: Floats) -> "Conditions":
        return cls(weights, np.zeros(len(weights), np.int64), np.arange(len(weights)), thresholds)


@dataclass(frozen=True)
class Target:
    outputs: Outputs
    goal: Goal
    """With its `output` filled in."""
    lead: float = 0
    """By how much a prediction must pass the goal, as a share of `size`."""
    size: float = 1
    """Of the predictions."""

    @property
    def output(self) -> int:
        return self.outputs.names.index(self.goal.output or "")

    def slacks(self, predictions: Floats) -> Floats:
        """`[..., inequality]`, from `[..., output]`: by how much each holds. They are linear in the predictions."""
        own = self.outputs.extended(predictions)[..., self.output, None]
        if not self.goal.is_class:
            bounds = [(1, self.goal.min), (-1, self.goal.max)]
            slacks = np.concatenate([sign * (own - bound) for sign, bound in bounds if bound is not None], axis=-1)
            wins_ties = np.array(True)
        elif self.outputs.threshold is not None:
            slacks = (predictions[..., 1:] - self.outputs.threshold) * (1 if self.output else -1)
            wins_ties = np.array(self.output == 1)
        else:
            slacks = own - np.delete(predictions, self.output, axis=-1)
            wins_ties = np.arange(slacks.shape[-1]) >= self.output  # As in scikit-learn, the first class wins a tie.
        return slacks + self.size * (np.where(wins_ties, ROUNDING, -ROUNDING) - self.lead)

    def value_of(self, predictions: Floats) -> float:
        """The goal's output, from one row's predictions."""
        return float(self.outputs.extended(predictions)[self.output])

    def is_met(self, predictions: Floats, label: int) -> bool:
        """By the model's own numbers for one row, and the position of its own label."""
        if self.goal.is_class:
            return bool(label == self.output)
        own = self.value_of(predictions)
        return bool((self.goal.min is None or own >= self.goal.min) and (self.goal.max is None or own <= self.goal.max))

    def conditions(self, engine: Engine, lowest: Floats, highest: Floats) -> Conditions | None:
        """For margins that stay within these ends. None if the engine's link allows no such conditions."""
        if engine.n_margins == 1:
            return self._crossings(engine, lowest[0], highest[0])
        if engine.link.name == "identity":
            return _linear_conditions(lambda margins: self.slacks(engine.link.respond(margins)), engine.n_margins)
        if engine.link.name != "softmax" or self.output >= engine.n_margins:
            return None
        if self.goal.is_class:  # The order of the margins is that of the probabilities.
            return _linear_conditions(self.slacks, engine.n_margins)
        return self._softmax_conditions(engine.n_margins)

    def _crossings(self, engine: Engine, lowest: float, highest: float) -> Conditions | None:
        """Each inequality holds on one side of some margin, if the link only rises or only falls."""

        def slacks_at(margins: Floats) -> Floats:
            return self.slacks(engine.link.respond(margins[:, None]))

        grid = np.linspace(lowest, highest, N_GRID_POINTS)
        try:
            by_inequality = slacks_at(grid).T
        except ExplainError:  # The link overflows at an end.
            return None
        signs = []
        thresholds = []
        for inequality, slacks in enumerate(by_inequality):
            sign = 1.0 if slacks[-1] >= slacks[0] else -1.0
            if not (sign * np.diff(slacks) >= -ROUNDING * self.size).all():
                return None
            margins = grid[:: int(sign)]
            holds = slacks[:: int(sign)] >= 0
            threshold = -np.inf if holds[0] else np.inf
            for _ in range(N_ROUNDS if holds[-1] and not holds[0] else 0):
                first = max(int(holds.argmax()), 1)
                threshold = sign * margins[first]
                margins = np.linspace(margins[first - 1], margins[first], N_GRID_POINTS)
                holds = slacks_at(margins)[:, inequality] >= 0
            signs.append([sign])
            thresholds.append(threshold)
        return Conditions.linear(np.array(signs), np.array(thresholds))

    def _softmax_conditions(self, n_margins: int) -> Conditions:
        """A class has the probability p where exp(each other margin - its own) adds up to 1 / p - 1."""
        identity = np.eye(n_margins)
        leads = identity[self.output] - np.delete(identity, self.output, axis=0)
        bounds = [(sign, bound) for sign, bound in [(1, self.goal.min), (-1, self.goal.max)] if bound is not None]
        probabilities = [max(bound + sign * (self.lead - ROUNDING), np.finfo(float).tiny) for sign, bound in bounds]
        signs = np.array([sign for sign, _ in bounds])
        return Conditions(
            weights=np.concatenate([sign * leads for sign in signs]),
            curves=-signs.repeat(len(leads)),
            groups=np.arange(len(signs)).repeat(len(leads)),
            thresholds=-signs * (1 / np.array(probabilities) - 1),
        )


def _linear_conditions(slacks_of: Callable[[Floats], Floats], n_margins: int) -> Conditions:
    # Rounding gives every case the very same weights, so that all of them share one set of tables.
    weights = apply_linear_part(slacks_of, np.eye(n_margins)).T.round(14)
    return Conditions.linear(np.ascontiguousarray(weights), -slacks_of(np.zeros((1, n_margins)))[0])
