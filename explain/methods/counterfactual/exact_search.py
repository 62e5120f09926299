"""One case's nearest changes in a forest or a linear model, proved within a bounded count of work."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from explain.engines.base import Engine
from explain.methods.counterfactual.branch_and_bound import MOVE, Case, Search, search_nearest
from explain.methods.counterfactual.cells import Cells, Own
from explain.methods.counterfactual.moves import Answer, Move
from explain.methods.counterfactual.target import Target
from explain.values import Floats, Ints

# For one answer. A unit is about one word of leaves, and this many take about half a second.
MAX_WORK = 2_000_000_000
# A search within a small distance is quick. So the distance starts at this share of the most that is needed, and grows.
FIRST_SHARE = 1 / 256
GROWTH = 2.0


class Outcome(NamedTuple):
    answer: Answer | None
    is_proved: bool
    """That the answer is the nearest, or that there is none."""


def exact_search(
    engine: Engine,
    cells: Cells,
    row: Floats,
    moves: Sequence[Move],
    target: Target,
    max_changes: int,
    earlier: Sequence[Answer],
) -> Outcome:
    """The nearest answer that does not change all the features of an earlier one."""
    order = {feature: position for position, feature in enumerate(cells.starts)}
    moves = sorted((move for move in moves if move.feature in order), key=lambda move: order[move.feature])
    if not moves:
        return Outcome(None, is_proved=True)
    [margins] = engine.margins(row[None])
    spread = cells.spread(row, margins)
    conditions = target.conditions(engine, margins - spread, margins + spread)
    found = conditions and cells.tables(conditions.weights)
    if not conditions or not found:
        return Outcome(None, is_proved=False)
    tables, own_of = found

    features = list(dict.fromkeys(move.feature for move in moves))
    case, points, move_of = _case(cells, moves, features, own_of(row, margins, features))
    max_changes = min(max_changes, len(features))
    excluded = np.array([[feature in answer.points for feature in features] for answer in earlier], dtype=bool)
    budget = np.array([np.inf])
    best = np.full(max_changes, -1)
    search = Search(1, excluded.reshape(-1, len(features)), budget, np.array([MAX_WORK]), best)
    search_nearest(tables, case, conditions, search)

    # The best single change bounds the rest. Without one, no answer is farther than the farthest moves together.
    bound = budget[0]
    farthest = min(bound, GROWTH * np.sort(case.distances[case.moves["stop"] - 1])[-max_changes:].sum())
    limit = farthest * FIRST_SHARE / GROWTH
    while max_changes > 1 and limit < farthest and search.work_left[0] > 0:
        budget[0] = limit = min(limit * GROWTH, farthest)
        search_nearest(tables, case, conditions, search._replace(max_changes=max_changes))
        if budget[0] < limit:
            break

    chosen = best[best >= 0]
    by_feature = {moves[move_of[position]].feature: int(points[position]) for position in chosen}
    answer = Answer(float(case.distances[chosen].sum()), by_feature) if by_feature else None
    return Outcome(answer, is_proved=bool(search.work_left[0] > 0))


def _case(cells: Cells, moves: Sequence[Move], features: list[str], own: Own) -> tuple[Case, Ints, Ints]:
    """The kernel's case; and for each of its `cells`, the point that stands for it and the position of its move."""
    by_move = [_nearest_of_cells(move, cells.starts[move.feature]) for move in moves]
    sizes = np.array([len(points) for points, _ in by_move])
    position_of = {feature: position for position, feature in enumerate(features)}
    listed = np.zeros(len(moves), MOVE)
    listed["feature"] = [position_of[move.feature] for move in moves]
    listed["stop"] = sizes.cumsum()
    listed["start"] = listed["stop"] - sizes
    pairs = list(zip(moves, by_move, strict=True))
    case = Case(
        moves=listed,
        first_move=np.searchsorted(listed["feature"], np.arange(len(features) + 1)),
        cells=np.concatenate([cells.first_cell[move.feature] + own_cells for move, (_, own_cells) in pairs]),
        distances=np.concatenate([move.distances(points) for move, (points, _) in pairs]),
        own_masks=own.masks,
        own_gains=own.gains,
        base=own.base,
    )
    return case, np.concatenate([points for points, _ in by_move]), np.arange(len(moves)).repeat(sizes)


def _nearest_of_cells(move: Move, starts: Ints) -> tuple[Ints, Ints]:
    """For each cell that a move reaches, the nearest first: the point to propose there, and the cell."""
    candidates = move.free.candidates
    if len(starts) == len(candidates.values):
        return move.points, move.points
    is_down = move.points[0] > move.points[-1]
    ascending = move.points[::-1] if is_down else move.points
    edges = np.append(np.searchsorted(ascending, starts), len(ascending))
    reached = np.flatnonzero(np.diff(edges))
    lowest = edges[reached]
    highest = edges[reached + 1] - 1
    if is_down:
        return ascending[highest][::-1], reached[::-1]
    if move.origin is not None or candidates.numbers is None:
        return ascending[lowest], reached
    # In place of a missing value, all are equally far, so the most usual one is proposed.
    usual = np.searchsorted(candidates.numbers[ascending], candidates.median)
    return ascending[np.clip(usual, lowest, highest)], reached
