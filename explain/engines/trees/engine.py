"""The engine for decision trees, forests and boosted trees. It has every capability."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from explain.engines.base import FLOAT32_TOLERANCE, Engine, Swap, joined
from explain.engines.capabilities.row_sums import HasRowSums, binary_row_sums, generic_row_sums
from explain.engines.capabilities.segments import HasSegments, Segments, SegmentsCost, generic_segments
from explain.engines.capabilities.shapley import BackgroundSummary, HasShapleyValues
from explain.engines.trees import costs
from explain.engines.trees.schedule import Schedule
from explain.engines.trees.segments import tree_segments
from explain.engines.trees.shapley import tree_shapley
from explain.engines.trees.summary import tree_summary
from explain.models import links
from explain.models.trees.encoding import TreeModel
from explain.models.trees.forest import Forest
from explain.values import Floats, Ints

# A walk takes about as long however many variants there are. `cost` assumes that each feature has this many.
TYPICAL_VARIANTS = 10


class TreeEngine(Engine, HasRowSums, HasSegments, HasShapleyValues):
    name = "trees"
    grid_speedup = 5.0
    forest: Forest

    def __init__(self, model: TreeModel) -> None:
        self.forest = model.forest
        self.encoding = model.encoding
        self.link = model.link
        self.n_margins = len(self.forest.base)
        if model.adds_in_float32:
            self.tolerance = FLOAT32_TOLERANCE
        columns = self.forest.nodes["column"]
        self._splits_by_column = np.bincount(columns[columns >= 0], minlength=self.encoding.n_columns)
        self._is_split_on = self._splits_by_column > 0
        self._without_swaps = self._schedule(np.empty((0, self.encoding.n_columns)), [])
        self.expect_features(self.encoding.n_columns)

    def expect_features(self, count: int) -> None:
        # One walk serves all the variants of all features.
        self.cost = costs.walk_cost(self.forest) / (TYPICAL_VARIANTS * count)

    def margins_cost(self) -> float:
        return costs.margins_cost(self.forest)

    def sources(self, input_sources: Ints) -> Ints:
        return self.encoding.sources(input_sources)

    def encode(self, inputs: Any) -> Floats:
        return self.encoding(inputs)

    def margins(self, cases: Floats) -> Floats:
        return self._without_swaps.own_margins(cases)

    def vary(self, cases: Floats, donors: Floats, swaps: Sequence[Swap]) -> list[Floats]:
        by_block = [margins for _, margins in self.vary_in_blocks(cases, donors, swaps)]
        if not by_block:
            return [np.empty((0, swap.n_variants, self.n_margins)) for swap in swaps]
        return [joined(blocks) for blocks in zip(*by_block, strict=True)]

    def vary_in_blocks(
        self, cases: Floats, donors: Floats, swaps: Sequence[Swap]
    ) -> Iterator[tuple[slice, list[Floats]]]:
        schedule = self._schedule(donors, swaps)
        return ((rows, schedule.variant_margins(cases, rows)) for rows in schedule.row_blocks(len(cases)))

    def row_sums(self, cases: Floats, weights: Floats, donors: Floats, swaps: Sequence[Swap]) -> list[Floats]:
        """Without a link, and with equal weights within each group, it is enough to count the rows at each leaf."""
        group_weights = weights.max(axis=0, initial=0)
        has_equal_weights = ((weights == 0) | (weights == group_weights)).all()
        if self.link.name == "identity" and has_equal_weights and all(swap.is_grid for swap in swaps):
            schedule = self._schedule(donors, swaps)
            by_group = []
            for group, weight in enumerate(group_weights):
                members = cases[weights[:, group] != 0]
                by_group.append(self._sums_by_counting(schedule, members, weight, swaps))
            return [np.concatenate(groups) for groups in zip(*by_group, strict=True)]
        if self.link is links.LOGIT:
            return binary_row_sums(self, cases, weights, donors, swaps)
        return generic_row_sums(self, cases, weights, donors, swaps)

    def segments(self, cases: Floats, columns: Ints, values: Floats) -> Iterator[Segments]:
        if not self._is_split_on[columns].any():
            return iter(())
        if _has_short_segments(columns, len(values)):
            return generic_segments(self, cases, columns, values)
        return tree_segments(self.forest, cases, columns, values)

    def segments_cost(self, columns: Ints, n_variants: int, n_rows: int) -> SegmentsCost:
        n_varied_splits = int(self._splits_by_column[columns].sum())
        if not n_varied_splits:
            return SegmentsCost(0.0, 0.0)
        if _has_short_segments(columns, n_variants):
            return costs.generic_segments_cost(self.forest, n_variants)
        n_splits = int(self._splits_by_column.sum())
        return costs.segments_cost(self.forest, n_splits, n_varied_splits, len(columns), n_variants, n_rows)

    def shapley_values(
        self, cases: Floats, background: Floats, shares: Floats, players: Sequence[Ints], group_of_row: Ints
    ) -> Floats:
        return tree_shapley(self.forest, cases, background, shares, players, group_of_row)

    def shapley_cost(self) -> float:
        return costs.shapley_cost(self.forest)

    def background_summary(self, players: Sequence[Ints], n_rows: int, max_bytes: int) -> BackgroundSummary | None:
        return tree_summary(self.forest, players, n_rows, max_bytes)

    def _schedule(self, donors: Floats, swaps: Sequence[Swap]) -> Schedule:
        return Schedule(self.forest, self._is_split_on, donors, swaps)

    def _sums_by_counting(
        self, schedule: Schedule, cases: Floats, weight: float, swaps: Sequence[Swap]
    ) -> list[Floats]:
        """`row_sums` for one group of rows that all have the same weight. The link must be affine."""
        margin_sums = [np.zeros((1, swap.n_variants, self.n_margins)) for swap in swaps]
        for rows in schedule.row_blocks(len(cases), is_mean=True):
            means = schedule.variant_margins(cases, rows, is_mean=True)
            for total, mean in zip(margin_sums, means, strict=True):
                total += mean * (rows.stop - rows.start)
        mean_predictions = [self.link.respond(total / max(1, len(cases))) for total in margin_sums]
        return [mean * (weight * len(cases)) for mean in mean_predictions]


def _has_short_segments(columns: Ints, n_variants: int) -> bool:
    """Whether so few consecutive variants reach the same leaf that predicting each variant is quicker.

    That is so from three columns on, unless they are one feature's one-hot columns. Those have at most one variant for
    each column, one with no column set, and one for a missing value.
    """
    return len(columns) > 2 and n_variants > len(columns) + 2


def warm_up_capabilities(engine: TreeEngine) -> None:
    """Compile the kernels for segments and Shapley values, or load them from the cache. The engine has one column."""
    rows = np.zeros((1, 1))
    columns = np.zeros(1, np.int64)
    list(tree_segments(engine.forest, rows, columns, rows))
    engine.shapley_values(rows, rows, np.ones(1), [columns], np.zeros(1, np.int64))
    summary = engine.background_summary([columns], len(rows), max_bytes=1 << 20)
    assert summary is not None
    summary.add(rows, np.ones(1))
    summary.finish()
    summary.shapley_values(rows)
