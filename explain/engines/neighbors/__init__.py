"""The engine for k nearest neighbours. Where two points tie for the last place, the model itself is asked."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from explain.engines.base import Engine, Swap
from explain.engines.codec import dense
from explain.engines.neighbors.search import WORD, distances, votes
from explain.engines.predict import PredictEngine
from explain.engines.questions import Questions
from explain.values import Bools, Floats, Ints

# Distances held at once: for a block of rows (to stay in the CPU's cache), and for a feature's distinct values.
MAX_BLOCK_DISTANCES = 1 << 17
MAX_KEPT_DISTANCES = 1 << 22
MAX_TRAINING_CELLS = 1 << 26


class NeighborsEngine(PredictEngine):
    name = "neighbors"
    cost_doubt = 1.0

    def __init__(self, final: Any, inputs: Any) -> None:
        if hasattr(final, "classes_"):
            predict, self.targets = final.predict_proba, np.eye(len(final.classes_))[np.ravel(final._y)]
        else:
            predict, self.targets = final.predict, dense(np.reshape(final._y, (-1, 1)))
        super().__init__(lambda rows: np.reshape(predict(rows), (rows.shape[0], -1)), inputs, self.targets.shape[1])
        training = dense(final._fit_X)
        self.n_points, self.k = len(training), final.n_neighbors
        self.points = np.ascontiguousarray(np.pad(training, ((0, -self.n_points % WORD), (0, 0))).T)
        self.is_squared = final.effective_metric_ == "euclidean"
        self.weight_power = 0.0 if final.weights != "distance" else 0.5 if self.is_squared else 1.0
        self.point_errors = self._errors(training)
        self.cost = 100 + self.n_points / 8

    def encode(self, inputs: Any) -> Floats:
        return dense(inputs)

    def margins(self, cases: Floats) -> Floats:
        return self.answer(cases, [])

    def answer(self, cases: Floats, questions: Sequence[Questions]) -> Floats:
        unchanged = Questions.of(Swap(np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64)), cases, cases[:0])
        own = replace(unchanged, rows=np.arange(len(cases)), kinds=unchanged.own_kinds)
        asked = [own, *questions]
        blocks = self._search(cases, asked)
        answers = np.concatenate([found[0] for by_block in blocks for found in by_block])
        is_doubtful = np.concatenate([found[1] for by_block in blocks for found in by_block])
        if is_doubtful.any():
            ends = np.cumsum([len(q.rows) for q in asked])[:-1]
            doubts = zip(asked, map(np.flatnonzero, np.split(is_doubtful, ends)), strict=True)
            answers[is_doubtful] = self.ask(q.variants(cases, chosen) for q, chosen in doubts)
        return answers

    def _search(self, cases: Floats, asked: Sequence[Questions]) -> list[list[tuple[Floats, Bools]]]:
        """The votes on each set of questions, a block of rows at a time."""
        points = [self.points[q.columns] for q in asked]
        shares = [self._shares(q.values, along) for q, along in zip(asked, points, strict=True)]
        found: list[list[tuple[Floats, Bools]]] = [[] for _ in asked]
        size = max(1, MAX_BLOCK_DISTANCES // self.n_points)
        for first in range(0, len(cases), size):
            block = cases[first : first + size]
            whole = distances(block, self.points, self.is_squared)
            whole[:, self.n_points :] = np.inf
            starts: Ints = np.tile(np.arange(self.k + 1), (len(block), 1))
            how = (self.is_squared, self.targets, self.weight_power, self._errors(block), self.point_errors)
            for index, q in enumerate(asked):
                chosen = slice(*np.searchsorted(q.rows, [first, first + size]))
                what = (q.rows[chosen] - first, q.kinds[chosen], q.own_kinds[first : first + size], q.values)
                arguments = (*what, points[index], shares[index], *how)
                found[index].append(votes(whole, starts, *arguments))
        return found

    def _errors(self, rows: Floats) -> Floats:
        """scikit-learn expands the squares, so its rounding grows with the distance from the origin."""
        errors: Floats = 1e-15 * (np.square(rows) if self.is_squared else np.abs(rows)).sum(axis=1)
        return errors

    def _shares(self, values: Floats, points: Floats) -> Floats:
        """A wide block's distances are worth keeping; a single column's are quicker to compute than to read."""
        is_kept = len(points) != 1 and (len(values) == 1 or len(values) * self.n_points <= MAX_KEPT_DISTANCES)
        shares: Floats = distances(values if is_kept else values[:0], points, self.is_squared)
        return shares


def build(final: Any, inputs: Any) -> Engine | None:
    if type(final) not in (KNeighborsRegressor, KNeighborsClassifier) or callable(final.weights):
        return None
    is_plain = final.effective_metric_ in ("euclidean", "manhattan") and final.effective_metric_params_.get("w") is None
    n_points, n_columns = final._fit_X.shape
    # In few dimensions the model's own search tree skips most points, which beats any scan of them all.
    is_worthwhile = final._fit_method == "brute" or n_points <= 1000 * 2 ** min(n_columns, 20)
    fits = final.n_neighbors < n_points and n_points * n_columns <= MAX_TRAINING_CELLS
    return NeighborsEngine(final, inputs) if is_plain and is_worthwhile and fits else None


def warm_up() -> None:
    points = np.arange(4.0)[:, None] ** 2
    NeighborsEngine(KNeighborsRegressor(1).fit(points, points[:, 0]), points).margins(points)
