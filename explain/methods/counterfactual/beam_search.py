"""Near changes in any model, without proof.

A beam search adds one change at a time, from a coarse grid of each move. It goes on from the changed rows that have
come closest to the goal for their distance. The best answers are then drawn back towards the case, on finer grids.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from explain.engines.base import Engine, Swap
from explain.methods.counterfactual.moves import Answer, Move
from explain.methods.counterfactual.target import Target
from explain.values import Floats, Ints

N_GRID_POINTS = 24
# Single changes are tried on finer grids, with about so many points in all, since a narrow range may meet the goal.
N_FIRST_POINTS = 2048
MAX_GRID_LEVELS = 50
BEAM_WIDTH = 16
# After the first change, only the moves that did most on their own are tried.
MAX_LATER_MOVES = 24
N_REFINED = 2
N_REFINING_POINTS = 24
N_REFINING_ROUNDS = 4


class _State(NamedTuple):
    """A changed row."""

    row: Floats
    steps: dict[int, int]
    """For each move that it has made, by that move's number, the position among its points."""
    distance: float


class BeamSearch:
    def __init__(self, engine: Engine, row: Floats, moves: Sequence[Move], target: Target) -> None:
        self._engine = engine
        self._start = _State(row, {}, 0.0)
        self._moves = moves
        self._target = target

    def nearest(self, max_changes: int, earlier: Sequence[Answer]) -> Answer | None:
        """The nearest answer found that does not change all the features of an earlier one."""
        n_points = max(N_FIRST_POINTS // len(self._moves), N_GRID_POINTS)
        grids = {number: _grid(move, n_points) for number, move in enumerate(self._moves)}
        beam = [self._start]
        answers: list[_State] = []
        while beam and grids and len(beam[0].steps) < max_changes:
            numbers = np.concatenate([np.full(len(grid), number) for number, grid in grids.items()])
            positions = np.concatenate(list(grids.values()))
            slacks = self._slacks(beam, grids)
            steps = np.concatenate([self._distances(number, grid) for number, grid in grids.items()])
            distances = np.array([state.distance for state in beam])[:, None] + steps
            is_open = np.array([[self._may_add(state, number, earlier) for number in grids] for state in beam])
            distances[~is_open.repeat([len(grid) for grid in grids.values()], axis=1)] = np.inf

            def states_at(flat: Ints) -> list[_State]:
                pairs = zip(*np.unravel_index(flat, slacks.shape), strict=True)  # noqa: B023
                return [self._moved(beam[state], numbers[point], positions[point]) for state, point in pairs]  # noqa: B023

            meeting = np.flatnonzero((slacks >= 0) & np.isfinite(distances))
            nearest = meeting[np.argsort(distances.ravel()[meeting], kind="stable")[: 4 * BEAM_WIDTH]]
            answers += map(self._drawn_back, _first_of_each_set(states_at(nearest))[:N_REFINED])
            budget = min((answer.distance for answer in answers), default=np.inf)
            promising = _most_promising(slacks.ravel(), np.where(distances < budget, distances, np.inf).ravel())
            if not beam[0].steps:
                most_by_move = np.maximum.reduceat(slacks[0], np.searchsorted(numbers, list(grids)))
                kept = np.sort(np.argsort(-most_by_move, kind="stable")[:MAX_LATER_MOVES])
                grids = {number: _grid(self._moves[number], N_GRID_POINTS) for number in kept.tolist()}
            beam = states_at(promising)
        return self._answer(min(answers, key=lambda answer: answer.distance)) if answers else None

    def _may_add(self, state: _State, number: int, earlier: Sequence[Answer]) -> bool:
        features = {self._moves[made].feature for made in [*state.steps, number]}
        return len(features) > len(state.steps) and not any(features >= answer.points.keys() for answer in earlier)

    def _distances(self, number: int, positions: Ints) -> Floats:
        move = self._moves[number]
        return move.distances(move.points[positions])

    def _moved(self, state: _State, number: int, position: int | None) -> _State:
        """The state with one move made, or with a position of None, undone."""
        move = self._moves[number]
        candidates = move.free.candidates
        row = state.row.copy()
        steps = {made: at for made, at in state.steps.items() if made != number}
        if position is None:
            row[candidates.columns] = self._start.row[candidates.columns]
        else:
            row[candidates.columns] = candidates.encoded[move.points[position]]
            steps[int(number)] = int(position)
        return _State(row, steps, sum(self._distances(made, np.array([at]))[0] for made, at in steps.items()))

    def _slacks(self, states: Sequence[_State], grids: dict[int, Ints]) -> Floats:
        """`[state, point]`, for all the grids' points in turn: the least slack once that one move is made."""
        # A feature's two moves take different donors, and different features share them.
        first_donor: dict[str, int] = {}
        swaps = []
        donors = self._start.row[None].repeat(2 * max(map(len, grids.values())), axis=0)
        for number, grid in grids.items():
            move = self._moves[number]
            picks = first_donor.get(move.feature, 0) + np.arange(len(grid))
            first_donor[move.feature] = picks[-1] + 1
            donors[picks[:, None], move.free.candidates.columns] = move.free.candidates.encoded[move.points[grid]]
            swaps.append(Swap(move.free.candidates.columns, picks))
        margins = np.concatenate(self._engine.vary(np.array([state.row for state in states]), donors, swaps), axis=1)
        return self._least_slack(margins)

    def _least_slack(self, margins: Floats) -> Floats:
        least: Floats = self._target.slacks(self._engine.link.respond(margins)).min(axis=-1)
        return least

    def _drawn_back(self, state: _State) -> _State:
        """The answer with each change undone, or made as small as the others allow. The largest goes first."""
        by_size = sorted(state.steps, key=lambda made: -self._distances(made, np.array([state.steps[made]]))[0])
        for number in by_size:
            undone = self._moved(state, number, None)
            if undone.steps and self._least_slack(self._engine.margins(undone.row[None]))[0] >= 0:
                state = undone
            elif self._moves[number].origin is not None:
                state = self._moved(state, number, self._first_that_meets(state, number))
        return state

    def _first_that_meets(self, state: _State, number: int) -> int:
        """The nearest position of a move with which the state still meets the goal."""
        low = 0
        high = state.steps[number]
        for _ in range(N_REFINING_ROUNDS):
            if low >= high:
                break
            grid = np.unique(np.linspace(low, high - 1, N_REFINING_POINTS).astype(np.int64))
            meets = np.append(self._slacks([state], {number: grid})[0] >= 0, True)
            first = int(meets.argmax())
            low = int(grid[first - 1]) + 1 if first else high
            high = int(grid[first]) if first < len(grid) else high
        return high

    def _answer(self, state: _State) -> Answer:
        points = {self._moves[made].feature: int(self._moves[made].points[at]) for made, at in state.steps.items()}
        return Answer(float(state.distance), points)


def _grid(move: Move, most: int) -> Ints:
    """Positions among a move's points. They lie closer together near the case."""
    n_points = len(move.points)
    if n_points <= most:
        return np.arange(n_points)
    if move.free.candidates.numbers is None:
        return np.unique(np.linspace(0, n_points - 1, max(most, MAX_GRID_LEVELS)).astype(np.int64))
    shares = np.linspace(0, 1, most + 1)[1:] ** (1 if move.origin is None else 2)
    return np.unique(((n_points - 1) * shares).astype(np.int64))


def _first_of_each_set(states: Sequence[_State]) -> list[_State]:
    by_moves: dict[frozenset[int], _State] = {}
    for state in states:
        by_moves.setdefault(frozenset(state.steps), state)
    return list(by_moves.values())


def _most_promising(slacks: Floats, distances: Floats) -> Ints:
    """Of the rows that miss the goal, those that come closer to it than any nearer one; and then the closest of all."""
    open_rows = np.flatnonzero((slacks < 0) & np.isfinite(distances))
    by_distance = open_rows[np.lexsort((-slacks[open_rows], distances[open_rows]))]
    best_before = np.maximum.accumulate(np.append(-np.inf, slacks[by_distance]))[:-1]
    front = by_distance[slacks[by_distance] > best_before]
    spread = front[np.unique(np.linspace(0, len(front) - 1, min(len(front), BEAM_WIDTH)).astype(np.int64))]
    closest = open_rows[np.argsort(-slacks[open_rows], kind="stable")[: BEAM_WIDTH // 2]]
    return np.unique(np.append(spread, closest))
