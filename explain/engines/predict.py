"""The engine for any model. It calls the model's own `predict` on large batches, and skips repeated rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np

from explain.engines.base import BLOCK_CELLS, Engine, EngineName, Swap, joined
from explain.engines.changed_rows import ChangedRows
from explain.engines.converters import converter_for
from explain.models.links import IDENTITY, LOGIT, SOFTMAX
from explain.values import Floats

# A call into an ensemble can cost milliseconds, however few rows it is given.
MIN_BATCH_ROWS = 4096
# Even so, neither a batch nor a kernel matrix made from it holds more numbers than this (32 MB).
MAX_BATCH_CELLS = 4 * BLOCK_CELLS


class PredictEngine(Engine):
    """Its margins are the model's predictions themselves.

    `inputs` is an example of what `predict` takes. A subclass with a faster way to predict overrides `predict_changes`.
    `kernel_width` is how many numbers the model holds for each row that it is given, if it has a kernel matrix.
    """

    name: ClassVar[EngineName] = "predict"
    link = IDENTITY
    cost = 2000.0
    worst_cost_factor = 25.0

    def __init__(self, predict: Callable[[Any], Floats], inputs: Any, n_outputs: int, kernel_width: int = 0) -> None:
        self.predict = predict
        self.converter = converter_for(inputs)
        self.n_margins = n_outputs
        self._kernel_width = kernel_width

    def in_log_odds(self, log_odds: Callable[[Any], Floats]) -> Self:
        """A copy of a classifier's engine that calls `log_odds`, so that its margins come before the link."""
        engine = copy(self)
        engine.predict = log_odds
        if self.n_margins == 2:
            engine.link = LOGIT
            engine.n_margins = 1
        else:
            engine.link = SOFTMAX
        return engine

    def encode(self, inputs: Any) -> Floats:
        return self.converter.to_matrix(inputs)

    def margins(self, cases: Floats) -> Floats:
        return self.predict_changes(cases, [])

    def vary(self, cases: Floats, donors: Floats, swaps: Sequence[Swap]) -> list[Floats]:
        changes_by_swap = [ChangedRows.of(swap, cases, donors) for swap in swaps]
        margins = self.predict_changes(cases, changes_by_swap)
        ends = np.cumsum([len(cases), *map(len, changes_by_swap)])
        own_margins, *margins_by_swap = np.split(margins, ends[:-1])
        return [
            changes.by_variant(own_margins, changed_margins)
            for changes, changed_margins in zip(changes_by_swap, margins_by_swap, strict=True)
        ]

    def predict_changes(self, cases: Floats, changes_by_swap: Sequence[ChangedRows]) -> Floats:
        """The margins of the cases, followed by those of each swap's changed rows: `[row, margin]`."""
        return self.call_model(self._rows_to_predict(cases, changes_by_swap))

    def call_model(self, matrices: Iterable[Floats]) -> Floats:
        """The model's own predictions for the rows of all the matrices."""
        return np.concatenate([self.predict(self.converter.from_matrix(batch)) for batch in self._batches(matrices)])

    def _rows_to_predict(self, cases: Floats, changes_by_swap: Sequence[ChangedRows]) -> Iterator[Floats]:
        size = self._batch_size(cases)
        for start in range(0, max(1, len(cases)), size):
            yield cases[start : start + size].copy()  # A pipeline's step with copy=False would write into the original.
        for changes in changes_by_swap:
            for start in range(0, len(changes), size):
                yield changes.whole_rows(cases, slice(start, start + size))

    def _batch_size(self, matrix: Floats) -> int:
        n_columns = int(matrix.shape[1])
        max_rows = max(1, MAX_BATCH_CELLS // max(n_columns, self._kernel_width))
        return min(max_rows, max(MIN_BATCH_ROWS, BLOCK_CELLS // n_columns))

    def _batches(self, matrices: Iterable[Floats]) -> Iterator[Floats]:
        """The same rows, with small matrices joined up to the size of a batch."""
        waiting: list[Floats] = []
        for matrix in matrices:
            if waiting and sum(map(len, waiting)) + len(matrix) > self._batch_size(matrix):
                yield joined(waiting)
                waiting = []
            waiting.append(matrix)
        yield joined(waiting)
