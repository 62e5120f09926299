"""What trees can answer from their structure, with no grid of values: whole curves, and Shapley values."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from explain.engines.base import Engine, Steps
from explain.engines.trees.forest import Forest
from explain.engines.trees.shapley import tree_shapley
from explain.engines.trees.steps import tree_steps
from explain.values import Floats, Ints


class Shortcuts(Engine):
    forest: Forest

    @cached_property
    def _splits_on(self) -> Ints:
        """By column, up to the last that is used."""
        return np.bincount(np.maximum(self.forest.nodes["column"], -1) + 1)[1:]

    def _n_splits(self, columns: Ints) -> int:
        return int(self._splits_on[columns[columns < len(self._splits_on)]].sum())

    def steps(self, cases: Floats, columns: Ints, values: Floats) -> Iterator[Steps]:
        return tree_steps(self.forest, cases, columns, values) if self._n_splits(columns) else iter(())

    def steps_cost(self, columns: Ints, n_lanes: int) -> tuple[float, float]:
        if not (n_splits := self._n_splits(columns)):
            return 0.0, 0.0
        n_trees, n_all = len(self.forest.first_margin), int(self._splits_on.sum())
        depth = float(np.log2(1 + n_all / n_trees))
        # A row takes both branches at a split on the columns, and one at any other.
        n_leaves = min((1 + n_splits / n_all) ** depth, n_lanes)
        # With several columns, a leaf's lanes lie in many runs. That is not so for the columns of one category.
        n_runs = n_lanes ** (1 - 1 / len(columns)) if n_lanes > len(columns) + 2 else 1
        n_edges = n_trees * (n_leaves - 1) * n_runs
        return n_trees * (1.5 * depth + 10 * (n_leaves - 1)) + 5 * n_edges, min(n_edges, n_splits * n_runs, n_lanes) + 1

    def shapley_cost(self) -> float:
        n_trees = len(self.forest.first_margin)
        return n_trees * float(np.log2(1 + len(self.forest.nodes) / n_trees)) ** 2

    def shapley(self, cases: Floats, background: Floats, shares: Floats, players: Sequence[Ints]) -> Floats:
        return tree_shapley(self.forest, cases, background, shares, players)


def warm_up_shortcuts(engine: Shortcuts) -> None:
    """For an engine of one column. Compiles the kernels, or loads them from Numba's cache."""
    row, column = np.zeros((1, 1)), np.zeros(1, np.int64)
    list(tree_steps(engine.forest, row, column, row))
    engine.shapley(row, row, np.ones(1), [column])
