"""Shapley values are linear in the model. So those of a weighted sum of members are that sum of their values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from explain.engines.capabilities.shapley import BackgroundSummary, HasShapleyValues
from explain.engines.ensemble.engine import Combination, EnsembleEngine, PlacedMember
from explain.engines.predict import PredictEngine
from explain.models.links import apply_linear_part
from explain.values import Floats, Ints


class _MemberGame(NamedTuple):
    """A member, and the players that have any of its columns."""

    member: PlacedMember
    engine: HasShapleyValues
    positions: list[int]
    """Among the ensemble's players."""
    players: list[Ints]
    """In the member's own columns."""

    @classmethod
    def of(cls, member: PlacedMember, players: Sequence[Ints]) -> "_MemberGame":
        assert isinstance(member.engine, HasShapleyValues)
        own_players = [member.columns(columns) for columns in players]
        positions = [position for position, columns in enumerate(own_players) if len(columns)]
        return cls(member, member.engine, positions, [own_players[position] for position in positions])


def _combined(combination: Combination, n_players: int, by_member: Sequence[tuple[_MemberGame, Floats]]) -> Floats:
    """`[..., player, margin]` for the ensemble, from the same for each member."""
    shape = by_member[0][1].shape[:-2]
    total = np.zeros((*shape, n_players, combination.members[0].n_outputs))
    for game, values in by_member:
        total[..., game.positions, :] += apply_linear_part(game.member.engine.link.respond, values)
    return apply_linear_part(combination.finish.respond, total)


class _MemberSummaries:
    def __init__(
        self, combination: Combination, n_players: int, summaries: list[tuple[_MemberGame, BackgroundSummary]]
    ) -> None:
        self._combination = combination
        self._n_players = n_players
        self._summaries = summaries
        self.row_cost = sum(summary.row_cost for _, summary in summaries)
        self.case_cost = sum(summary.case_cost for _, summary in summaries)

    def add(self, rows: Floats, shares: Floats) -> None:
        for game, summary in self._summaries:
            summary.add(game.member.rows(rows), shares)

    def finish(self) -> None:
        for _, summary in self._summaries:
            summary.finish()

    def shapley_values(self, cases: Floats) -> Floats:
        by_member = [(game, summary.shapley_values(game.member.rows(cases))) for game, summary in self._summaries]
        return _combined(self._combination, self._n_players, by_member)


class _ShapleyEnsembleEngine(EnsembleEngine, HasShapleyValues):
    def shapley_values(
        self, cases: Floats, background: Floats, shares: Floats, players: Sequence[Ints], group_of_row: Ints
    ) -> Floats:
        by_member = []
        for member in self.members:
            game = _MemberGame.of(member, players)
            own_rows = (member.rows(cases), member.rows(background))
            by_member.append((game, game.engine.shapley_values(*own_rows, shares, game.players, group_of_row)))
        return _combined(self.combination, len(players), by_member)

    def shapley_cost(self) -> float:
        engines = [member.engine for member in self.members]
        return sum(engine.shapley_cost() for engine in engines if isinstance(engine, HasShapleyValues))

    def background_summary(self, players: Sequence[Ints], n_rows: int, max_bytes: int) -> BackgroundSummary | None:
        summaries = []
        for member in self.members:
            game = _MemberGame.of(member, players)
            summary = game.engine.background_summary(game.players, n_rows, max_bytes // len(self.members))
            if summary is None:
                return None
            summaries.append((game, summary))
        return _MemberSummaries(self.combination, len(players), summaries)


def engine_of(combination: Combination, own: PredictEngine, n_inputs: int) -> EnsembleEngine:
    """An engine with the capabilities that hold for this combination."""
    engines = [member.engine for member in combination.members]
    have_values = all(isinstance(each, HasShapleyValues) and each.link.name == "identity" for each in engines)
    kind = _ShapleyEnsembleEngine if combination.is_affine and have_values else EnsembleEngine
    return kind(combination, own, n_inputs)
