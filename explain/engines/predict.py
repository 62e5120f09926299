"""The engine for any model: ask it, in few large calls, and never ask what is already known."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from explain.engines.base import BLOCK_CELLS, Engine, Swap
from explain.engines.codec import codec_for
from explain.engines.links import IDENTITY
from explain.values import Floats, Ints

# A model may round a row differently in another batch. Smaller changes than this are that, and not an effect.
ROUNDING = 1e-14


class PredictEngine(Engine):
    """Its margins are the model's predictions themselves."""

    name = "predict"
    link = IDENTITY
    cost = 2000.0

    def __init__(self, predict: Callable[[Any], Floats], inputs: Any, n_outputs: int) -> None:
        self.predict = predict
        self.codec = codec_for(inputs)
        self.n_margins = n_outputs

    def encode(self, inputs: Any) -> Floats:
        return self.codec.encode(inputs)

    def margins(self, cases: Floats) -> Floats:
        return self.predict(self.codec.decode(cases.copy()))  # a step with copy=False would write into it

    def vary(self, cases: Floats, donors: Floats, swaps: Sequence[Swap]) -> list[Floats]:
        questions = [_distinct_questions(cases, donors, swap) for swap in swaps]
        batch_rows = max(1, 4 * BLOCK_CELLS // cases.shape[1])

        def variants() -> Iterator[Floats]:
            yield cases
            for swap, (rows, picks, _) in zip(swaps, questions, strict=True):
                for start in range(0, len(rows), batch_rows):
                    stack = cases[rows[start : start + batch_rows]]
                    stack[:, swap.columns] = donors[:, swap.columns][picks[start : start + batch_rows]]
                    yield stack

        answers = np.concatenate([self.predict(self.codec.decode(batch)) for batch in _batches(variants(), batch_rows)])
        own, *changed = np.split(answers, np.cumsum([len(cases), *(len(rows) for rows, _, _ in questions)])[:-1])
        varied = []
        for (rows, _, places), new in zip(questions, changed, strict=True):
            settled = np.where(np.abs(new - own[rows]) <= ROUNDING * np.abs(new), own[rows], new)
            varied.append(np.concatenate([own, settled])[places])
        return varied


def _distinct_questions(cases: Floats, donors: Floats, swap: Swap) -> tuple[Ints, Ints, Ints]:
    """The pairs of a row and a donor that need asking, and where each `[row, lane]` finds its answer.

    Answers are numbered from the rows' own predictions on, so a lane that changes nothing points at its row.
    """
    n_rows = len(cases)
    kinds, examples = distinct_rows(np.vstack([donors[:, swap.columns], cases[:, swap.columns]]))
    asked = np.broadcast_to(kinds[swap.picks], (n_rows, swap.n_lanes))
    is_new = asked != kinds[len(donors) :, None]
    rows = np.broadcast_to(np.arange(n_rows)[:, None], asked.shape)
    pairs, order = np.unique((rows * len(examples) + asked)[is_new], return_inverse=True)
    places = rows.copy()
    places[is_new] = n_rows + order
    return pairs // len(examples), examples[pairs % len(examples)], places


def distinct_rows(matrix: Floats) -> tuple[Ints, Ints]:
    """A code for each row, equal for equal rows (missing values included), and the first row with each code."""
    if not matrix.shape[1]:
        return np.zeros(len(matrix), dtype=np.int64), np.zeros(1, dtype=np.int64)
    as_bytes = np.int64 if matrix.shape[1] == 1 else np.dtype((np.void, matrix.itemsize * matrix.shape[1]))
    _, first, codes = np.unique(np.ascontiguousarray(matrix).view(as_bytes)[:, 0], True, True)
    return codes, first


def _batches(stacks: Iterable[Floats], n_rows: int) -> Iterator[Floats]:
    waiting: list[Floats] = []
    for stack in stacks:
        if waiting and sum(map(len, waiting)) + len(stack) > n_rows:
            yield np.concatenate(waiting)
            waiting = []
        waiting.append(stack)
    yield np.concatenate(waiting)
