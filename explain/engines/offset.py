"""An engine that adds each row's offset to the margins of any other engine.

The offset is the last column of an encoded row. No feature owns that column, so no swap changes it, and every variant
of a row keeps the row's own offset.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np

from explain.engines.base import Engine, Swap
from explain.engines.capabilities.row_sums import HasRowSums, binary_row_sums, generic_row_sums, row_sums
from explain.engines.capabilities.segments import HasSegments, Segments, SegmentsCost, segments, segments_cost
from explain.engines.capabilities.shapley import BackgroundSummary, HasShapleyValues
from explain.models.info import ModelInfo
from explain.models.links import LOGIT
from explain.models.offsets import OffsetRule, margin_of, offset_link
from explain.values import Floats, Ints

OFFSET = "offset"
"""The name of that column in `BoundModel.fixed`."""


class OffsetEngine(Engine, HasRowSums, HasSegments):
    """Make one with `with_offset`. It goes by the name of the `inner` engine, which does the work."""

    n_margins = 1

    def __init__(self, inner: Engine, model: ModelInfo, rule: OffsetRule) -> None:
        self.inner = inner
        self.model = model
        self.rule = rule
        self.link = offset_link(model)
        self.name = inner.name  # type: ignore[misc]
        self.tolerance = inner.tolerance
        self.cost = inner.cost
        self.grid_speedup = inner.grid_speedup
        self.worst_cost_factor = inner.worst_cost_factor
        self._has_same_margins = inner.link is self.link
        self.is_additive = inner.is_additive and self._has_same_margins
        self.forest = inner.forest if self._has_same_margins else None

    def margins_cost(self) -> float:
        return self.inner.margins_cost()

    def encode(self, inputs: Any) -> Floats:
        """The features' columns. `BoundModel` adds the offsets."""
        return self.inner.encode(inputs)

    def margins(self, cases: Floats) -> Floats:
        return self._before_offset(self.inner.margins(_features(cases))) + self._shifts(cases)[:, None]

    def vary(self, cases: Floats, donors: Floats, swaps: Sequence[Swap]) -> list[Floats]:
        shifts = self._shifts(cases)[:, None, None]
        by_swap = self.inner.vary(_features(cases), _features(donors), swaps)
        return [self._before_offset(margins) + shifts for margins in by_swap]

    def vary_in_blocks(
        self, cases: Floats, donors: Floats, swaps: Sequence[Swap]
    ) -> Iterator[tuple[slice, list[Floats]]]:
        shifts = self._shifts(cases)[:, None, None]
        for rows, by_swap in self.inner.vary_in_blocks(_features(cases), _features(donors), swaps):
            yield rows, [self._before_offset(margins) + shifts[rows] for margins in by_swap]

    def row_sums(self, cases: Floats, weights: Floats, donors: Floats, swaps: Sequence[Swap]) -> list[Floats]:
        """Without a link, the offsets can be summed apart from the rest, which keeps the inner engine's shortcuts."""
        if self.link is LOGIT:
            return binary_row_sums(self, cases, weights, donors, swaps)
        if self.link.name != "identity" or not self._has_same_margins:
            return generic_row_sums(self, cases, weights, donors, swaps)
        inner = copy(self.inner)
        inner.link = self.link
        shift_sums = weights.T @ self.link.respond(self._shifts(cases)[:, None])
        by_swap = row_sums(inner, _features(cases), weights, _features(donors), swaps)
        return [sums + shift_sums[:, None] for sums in by_swap]

    def segments(self, cases: Floats, columns: Ints, values: Floats) -> Iterator[Segments]:
        shifts = self._shifts(cases)[:, None, None]
        for batch in segments(self.inner, _features(cases), columns, values):
            yield batch._replace(margins=self._before_offset(batch.margins) + shifts[batch.rows])

    def segments_cost(self, columns: Ints, n_variants: int, n_rows: int) -> SegmentsCost:
        return segments_cost(self.inner, columns, n_variants, n_rows)

    def _before_offset(self, inner_margins: Floats) -> Floats:
        if self._has_same_margins:
            return inner_margins
        return margin_of(inner_margins, self.inner.link, self.model)

    def _shifts(self, cases: Floats) -> Floats:
        return self.rule.shifts(cases[:, -1])


class _ShapleyOffsetEngine(OffsetEngine, HasShapleyValues):
    """What is added to a margin changes no feature's share of it."""

    def shapley_values(
        self, cases: Floats, background: Floats, shares: Floats, players: Sequence[Ints], group_of_row: Ints
    ) -> Floats:
        assert isinstance(self.inner, HasShapleyValues)
        return self.inner.shapley_values(_features(cases), _features(background), shares, players, group_of_row)

    def shapley_cost(self) -> float:
        assert isinstance(self.inner, HasShapleyValues)
        return self.inner.shapley_cost()

    def background_summary(self, players: Sequence[Ints], n_rows: int, max_bytes: int) -> BackgroundSummary | None:
        assert isinstance(self.inner, HasShapleyValues)
        summary = self.inner.background_summary(players, n_rows, max_bytes)
        return summary and _SummaryOfFeatures(summary)


class _SummaryOfFeatures:
    """Takes rows that end in an offset."""

    def __init__(self, inner: BackgroundSummary) -> None:
        self._inner = inner
        self.row_cost = inner.row_cost
        self.case_cost = inner.case_cost

    def add(self, rows: Floats, shares: Floats) -> None:
        self._inner.add(_features(rows), shares)

    def finish(self) -> None:
        self._inner.finish()

    def shapley_values(self, cases: Floats) -> Floats:
        return self._inner.shapley_values(_features(cases))


def with_offset(inner: Engine, model: ModelInfo, rule: OffsetRule) -> OffsetEngine:
    """An engine with the capabilities of `inner`, whose rows end in an offset."""
    if isinstance(inner, HasShapleyValues) and inner.link is offset_link(model):
        return _ShapleyOffsetEngine(inner, model, rule)
    return OffsetEngine(inner, model, rule)


def _features(cases: Floats) -> Floats:
    return np.ascontiguousarray(cases[:, :-1])
