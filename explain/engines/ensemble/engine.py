"""Ask each member's engine the same `vary`, and combine the answers.

Members encode the input in their own ways. So an encoded row holds the ensemble's input itself, and then the columns of
each member. A swap of a feature changes its columns in all of those.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from explain.engines.base import BLOCK_CELLS, Engine, Swap, joined
from explain.engines.capabilities.row_sums import HasRowSums, generic_row_sums, row_sums
from explain.engines.ensemble.members import Member
from explain.engines.predict import PredictEngine
from explain.models import links
from explain.models.adapters.base import Inputs
from explain.models.links import Link
from explain.values import Floats, Ints

# Roughly, the nanoseconds to put one output of a member through its link, and to combine it with the others.
OUTPUT_COST = 6.0
# The most outputs of members that are held at once. The tree walks are slow on blocks of very few rows.
MAX_HELD_CELLS = 4 * BLOCK_CELLS


@dataclass(frozen=True)
class Combination:
    """The ensemble's outputs are `finish` of the members' outputs, which are added up or else put side by side."""

    members: Sequence[Member]
    finish: Link
    is_sum: bool = True
    finish_cost: float = 0.0
    """Roughly, nanoseconds for one row."""
    finish_tolerance: float = 0.0

    @property
    def is_affine(self) -> bool:
        return self.is_sum and self.finish.name == "identity"


class PlacedMember(NamedTuple):
    """A member's engine, and where its columns are among the ensemble's."""

    engine: Engine
    positions: Ints

    def rows(self, rows: Floats) -> Floats:
        return rows.take(self.positions, axis=1)

    def columns(self, columns: Ints) -> Ints:
        """Those of the member's columns that are among these of the ensemble's."""
        return np.flatnonzero((self.positions[:, None] == columns).any(axis=1))

    def swaps(self, swaps: Sequence[Swap]) -> list[Swap]:
        return [Swap(self.columns(swap.columns), swap.picks) for swap in swaps]


class EnsembleEngine(Engine, HasRowSums):
    """Make one with `engine_of`. Its margins are the ensemble's outputs, in the form that `members` describes.

    `own` calls the ensemble itself, on inputs of `n_inputs` columns. It answers where the members' engines give NaN.
    """

    name = "ensemble"
    link = links.IDENTITY

    def __init__(self, combination: Combination, own: PredictEngine, n_inputs: int) -> None:
        self.combination = combination
        self.own = own
        self.n_inputs = n_inputs
        self.n_margins = own.n_margins
        self.lay_out: Callable[[Inputs], Inputs] = lambda inputs: inputs
        """From what `encode` is given to the ensemble's input."""
        self.input_of_column = np.arange(n_inputs)
        self.members: list[PlacedMember] = []
        self._encoders: list[tuple[Member, Ints]] = []
        self._place_members()
        # The columns in which the model has accepted a missing value, and those in which an infinite one.
        self._accepted = {test: np.zeros(len(self.input_of_column), bool) for test in (np.isnan, np.isinf)}

        engines = [member.engine for member in self.members]
        self.tolerance = max(own.tolerance, combination.finish_tolerance, *(each.tolerance for each in engines))
        self.is_additive = combination.is_affine and all(
            each.is_additive and each.link.name == "identity" for each in engines
        )
        widths = [max(member.n_outputs, member.engine.n_margins) for member in combination.members]
        self._n_held_outputs = max(widths) if combination.is_sum else sum(widths)
        self._combining_cost = OUTPUT_COST * sum(widths) + combination.finish_cost
        self.expect_features(n_inputs)

    def _place_members(self) -> None:
        """Give each member its columns. Members that encode an input column alike share one."""
        position_of: dict[Hashable, int] = {}
        for index, member in enumerate(self.combination.members):
            if member.encoding is None:
                keys: list[Hashable] = [(index, column) for column in range(len(member.sources))]
            else:
                keys = [(member.encoding, source) for source in member.sources.tolist()]
            new_columns = []
            for column, key in enumerate(keys):
                if key not in position_of:
                    position_of[key] = self.n_inputs + len(position_of)
                    new_columns.append(column)
            if new_columns:
                self._encoders.append((member, np.array(new_columns)))
                self.input_of_column = np.append(self.input_of_column, member.sources[new_columns])
            self.members.append(PlacedMember(member.engine, np.array([position_of[key] for key in keys], np.int64)))

    def sources(self, input_sources: Ints) -> Ints:
        return input_sources[self.input_of_column]

    def expect_features(self, count: int) -> None:
        engines = [member.engine for member in self.members]
        for engine in engines:
            engine.expect_features(count)
        self.cost = self._combining_cost + sum(each.cost for each in engines)
        grid_cost = self._combining_cost + sum(each.cost / each.grid_speedup for each in engines)
        worst_cost = self._combining_cost + sum(each.cost * each.worst_cost_factor for each in engines)
        self.grid_speedup = self.cost / grid_cost
        self.worst_cost_factor = worst_cost / self.cost

    def margins_cost(self) -> float:
        return self._combining_cost + sum(member.engine.margins_cost() for member in self.members)

    def encode(self, inputs: Inputs) -> Floats:
        inputs = self.lay_out(inputs)
        by_member = [member.encode(inputs)[:, columns] for member, columns in self._encoders]
        cases = np.ascontiguousarray(np.hstack([self.own.encode(inputs), *by_member]))
        self._check_non_finite(cases)
        return cases

    def _check_non_finite(self, cases: Floats) -> None:
        """Raise the model's own error if it refuses a missing or infinite value. It may impute only some columns."""
        for test, is_accepted in self._accepted.items():
            is_found = test(cases) & ~is_accepted
            columns = np.flatnonzero(is_found.any(axis=0))
            if len(columns):
                self._own_margins(cases[np.unique(is_found[:, columns].argmax(axis=0))])
                is_accepted[columns] = True

    def margins(self, cases: Floats) -> Floats:
        by_member = ([each.engine.link.respond(each.engine.margins(each.rows(cases)))] for each in self.members)
        [margins] = self._combine(by_member)
        is_uncertain = np.isnan(margins).any(axis=1)
        if is_uncertain.any():
            margins[is_uncertain] = self._own_margins(cases[is_uncertain])
        return margins

    def vary(self, cases: Floats, donors: Floats, swaps: Sequence[Swap]) -> list[Floats]:
        def outputs_of(member: PlacedMember) -> Iterator[Floats]:
            by_swap = member.engine.vary(member.rows(cases), member.rows(donors), member.swaps(swaps))
            return map(member.engine.link.respond, by_swap)

        margins_by_swap = self._combine(map(outputs_of, self.members))
        self._settle_uncertain(margins_by_swap, cases, donors, swaps)
        return margins_by_swap

    def cells_per_variant(self) -> int:
        return max(self.n_margins, self._n_held_outputs * BLOCK_CELLS // MAX_HELD_CELLS)

    def row_sums(self, cases: Floats, weights: Floats, donors: Floats, swaps: Sequence[Swap]) -> list[Floats]:
        """Under an affine link, it is enough to sum the margins. The members may have faster ways to do that."""
        if self.link.name != "identity":
            return generic_row_sums(self, cases, weights, donors, swaps)
        group_weights = weights.sum(axis=0)[:, None, None]
        divisors = np.where(group_weights > 0, group_weights, 1)
        if self.combination.is_affine and any(member.engine.link.name == "identity" for member in self.members):
            sums_by_member = (
                row_sums(each.engine, each.rows(cases), weights, each.rows(donors), each.swaps(swaps))
                for each in self.members
            )
            means = self._combine([sums / divisors for sums in by_swap] for by_swap in sums_by_member)
            if not any(np.isnan(mean).any() for mean in means):
                return [self.link.respond(mean) * group_weights for mean in means]
        totals = [np.zeros((weights.shape[1], swap.n_variants, self.n_margins)) for swap in swaps]
        for rows, margins_by_swap in self.vary_in_blocks(cases, donors, swaps):
            for total, margins in zip(totals, margins_by_swap, strict=True):
                total += np.tensordot(weights[rows].T, margins, axes=1)
        return [self.link.respond(total / divisors) * group_weights for total in totals]

    def _combine(self, by_member: Iterable[Iterable[Floats]]) -> list[Floats]:
        """From each member's outputs for each swap to the ensemble's margins for each swap."""
        finish = self.combination.finish.respond
        if not self.combination.is_sum:
            return [finish(joined(outputs, axis=-1)) for outputs in zip(*by_member, strict=True)]
        remaining = iter(by_member)
        totals = list(next(remaining))
        for by_swap in remaining:
            for total, outputs in zip(totals, by_swap, strict=True):
                total += outputs
        return [finish(total) for total in totals]

    def _settle_uncertain(
        self, margins_by_swap: Sequence[Floats], cases: Floats, donors: Floats, swaps: Sequence[Swap]
    ) -> None:
        """Replace each NaN by the model's own answer for that variant, in place."""
        uncertain = []
        for margins, swap in zip(margins_by_swap, swaps, strict=True):
            is_nan = np.isnan(margins)
            if is_nan.any():
                rows, variants = np.nonzero(is_nan.any(axis=2))
                uncertain.append((margins, swap, rows, variants))
        if not uncertain:
            return

        def whole_rows(swap: Swap, rows: Ints, variants: Ints) -> Floats:
            columns = swap.columns[swap.columns < self.n_inputs]
            picks = swap.picks[variants] if swap.is_grid else swap.picks[rows, variants]
            varied: Floats = cases[rows, : self.n_inputs]
            varied[:, columns] = donors[picks[:, None], columns]
            return varied

        answers = self.own.call_model(whole_rows(swap, rows, variants) for _, swap, rows, variants in uncertain)
        start = 0
        for margins, _, rows, variants in uncertain:
            margins[rows, variants] = answers[start : start + len(rows)]
            start += len(rows)

    def _own_margins(self, cases: Floats) -> Floats:
        return self.own.margins(cases[:, : self.n_inputs])
