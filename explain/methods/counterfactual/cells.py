"""The tables of `branch_and_bound` for one model: for a forest, or for a model whose features' effects add up."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from explain.engines.base import BLOCK_CELLS, Engine, Swap
from explain.methods.counterfactual.branch_and_bound import Tables
from explain.methods.counterfactual.candidates import Candidates
from explain.methods.counterfactual.leaf_masks import (
    ALL_BITS,
    WORD_BITS,
    Layout,
    SortedLeaves,
    Splits,
    Words,
    rule_out,
    shares_nodes,
    sort_leaves,
)
from explain.models.trees.forest import Forest
from explain.values import Floats, Ints

# The most words or numbers in one model's tables for one goal (128 MB), and for how many goals those are kept.
MAX_TABLE_SIZE = 1 << 24
N_KEPT_TABLES = 3


class Own(NamedTuple):
    """The fields of a `Case` that say what its own values do."""

    masks: Words
    gains: Floats
    base: Floats


# Given a case's encoded row, its margins, and the features that may change.
OwnOf = Callable[[Floats, Floats, list[str]], Own]


class Cells(ABC):
    """All features' cells, numbered in one series."""

    def __init__(self, candidates: Mapping[str, Candidates], starts: Mapping[str, Ints]) -> None:
        self.candidates = candidates
        self.starts = starts
        """For each feature that the model reads, the first point of each of its cells."""
        counts = [len(of_feature) for of_feature in starts.values()]
        self.first_cell = dict(zip(starts, np.cumsum([0, *counts]).tolist(), strict=False))
        self.n_cells = sum(counts)
        self._kept_tables = lru_cache(N_KEPT_TABLES)(lambda weights: self._tables(np.array(weights)))

    def tables(self, weights: Floats) -> tuple[Tables, OwnOf] | None:
        """For the scores that have these `[score, margin]` weights. None if they would be too large."""
        return self._kept_tables(tuple(map(tuple, weights.tolist())))

    @abstractmethod
    def spread(self, row: Floats, margins: Floats) -> Floats:
        """For each of a case's margins, at least as much as any changes can move it."""

    @abstractmethod
    def _tables(self, weights: Floats) -> tuple[Tables, OwnOf] | None: ...


def cells_for(engine: Engine, candidates: Mapping[str, Candidates], like: Floats) -> Cells | None:
    """None if the engine shows too little of the model for a proof. `like` is any encoded row."""
    if engine.forest is not None and not shares_nodes(engine.forest):
        return _ForestCells(engine.forest, candidates, len(like))
    n_points = sum(len(each.values) for each in candidates.values())
    if engine.is_additive and n_points * engine.n_margins <= MAX_TABLE_SIZE:
        return _AdditiveCells(engine, candidates, like)
    return None


def _fill_segment_tree(lines: NDArray[Any], join: np.ufunc) -> None:
    stop = len(lines) // 2
    while stop > 1:
        start = (stop + 1) // 2
        join(lines[2 * start : 2 * stop : 2], lines[2 * start + 1 : 2 * stop : 2], out=lines[start:stop])
        stop = start


class _ForestCells(Cells):
    def __init__(self, forest: Forest, candidates: Mapping[str, Candidates], n_columns: int) -> None:
        self._forest = forest
        self._n_columns = n_columns
        splits = forest.nodes[forest.nodes["column"] >= 0]
        by_feature = {name: splits[np.isin(splits["column"], each.columns)] for name, each in candidates.items()}
        # The features with most splits are searched first.
        ordered = sorted(
            (name for name, own in by_feature.items() if len(own)), key=lambda name: -len(by_feature[name])
        )
        super().__init__(candidates, {name: _cell_starts(candidates[name], by_feature[name]) for name in ordered})

        by_tree = [extreme.reduceat(forest.values, forest.roots[:-1]) for extreme in (np.maximum, np.minimum)]
        self._spread = np.zeros(len(forest.base))
        margins = forest.first_margin[:, None] + np.arange(forest.values.shape[1])
        np.add.at(self._spread, margins, (by_tree[0] - by_tree[1]) / forest.divisor)

    def spread(self, row: Floats, margins: Floats) -> Floats:
        return self._spread

    def _tables(self, weights: Floats) -> tuple[Tables, OwnOf] | None:
        forest = self._forest
        layout = Layout.of(forest, weights)
        n_words = int(layout.n_words.sum())
        if (2 * self.n_cells + WORD_BITS) * n_words + 2 * layout.n_splits @ layout.n_words > MAX_TABLE_SIZE:
            return None
        leaves, splits = sort_leaves(forest, weights, layout)
        columns = forest.nodes["column"][splits.nodes]
        masks = np.full((2 * self.n_cells, n_words), ALL_BITS)
        for name, starts in self.starts.items():
            candidates = self.candidates[name]
            rows = np.zeros((len(starts), self._n_columns))
            rows[:, candidates.columns] = candidates.encoded[starts]
            own_splits = splits.at(np.flatnonzero(np.isin(columns, candidates.columns)))
            first_line = np.full(self._n_columns, self.n_cells + self.first_cell[name])
            rule_out(forest, leaves, own_splits, rows, first_line, masks)
        _fill_segment_tree(masks, np.bitwise_or)

        def own_of(row: Floats, margins: Floats, features: list[str]) -> Own:
            return self._own(leaves, splits, row, weights @ margins, features)

        return Tables(masks, np.empty((len(masks), 0)), leaves), own_of

    def _own(self, leaves: SortedLeaves, splits: Splits, row: Floats, scores: Floats, features: list[str]) -> Own:
        line_of = np.full(self._n_columns, len(features))
        for line, name in enumerate(features):
            line_of[self.candidates[name].columns] = line
        masks = np.full((len(features) + 1, leaves.first_word[-1]), ALL_BITS)
        rule_out(self._forest, leaves, splits, row[None].copy(), line_of, masks)
        bits = np.unpackbits(np.bitwise_and.reduce(masks).view(np.uint8), bitorder="little").view(bool)
        by_tree = leaves.values[bits & np.isfinite(leaves.values)]
        of_leaves = [
            by_tree[start:stop].sum() for start, stop in zip(leaves.first_tree, leaves.first_tree[1:], strict=False)
        ]
        return Own(masks, np.empty((len(features), 0)), scores - of_leaves)


def _cell_starts(candidates: Candidates, splits: NDArray[np.void]) -> Ints:
    """The points at which a feature goes another way at some split than at the point before. Each level is one."""
    is_start = np.full(len(candidates.values), candidates.numbers is None)
    is_start[0] = True
    for column, values in zip(candidates.columns, candidates.encoded.T, strict=True):
        own = splits[splits["column"] == column]
        sides = values if own["is_categorical"].any() else np.searchsorted(np.sort(own["threshold"]), values)
        sides = np.where(np.isnan(values), -np.inf, sides)
        is_start[1:] |= sides[1:] != sides[:-1]
    return np.flatnonzero(is_start)


class _AdditiveCells(Cells):
    """Each point is a cell. Its gain is what it adds to the margins, less what the feature's first point does."""

    def __init__(self, engine: Engine, candidates: Mapping[str, Candidates], like: Floats) -> None:
        self._engine = engine
        self._first_points = like[None].copy()
        for each in candidates.values():
            self._first_points[0, each.columns] = each.encoded[0]
        gains = {name: self._gains(each) for name, each in candidates.items()}
        spreads = {name: np.ptp(of_feature, axis=0) for name, of_feature in gains.items()}
        ordered = sorted(candidates, key=lambda name: -spreads[name].max())
        super().__init__(candidates, {name: np.arange(len(gains[name])) for name in ordered})
        self._all_gains = np.concatenate([np.empty((0, engine.n_margins)), *(gains[name] for name in ordered)])
        self._spread = sum(spreads.values(), np.zeros(engine.n_margins))

    def _gains(self, candidates: Candidates) -> Floats:
        block_size = max(BLOCK_CELLS // self._first_points.size, 1)
        donors = self._first_points.repeat(min(block_size, len(candidates.values)), axis=0)
        blocks = []
        for start in range(0, len(candidates.values), block_size):
            encoded = candidates.encoded[start : start + block_size]
            donors[: len(encoded), candidates.columns] = encoded
            swap = Swap(candidates.columns, np.arange(len(encoded)))
            blocks.append(self._engine.vary(self._first_points, donors, [swap])[0][0])
        margins = np.concatenate(blocks)
        gains: Floats = margins - margins[0]
        return gains

    def spread(self, row: Floats, margins: Floats) -> Floats:
        to_first_points: Floats = np.abs(self._own_gains(row, margins, list(self.starts))).sum(axis=0)
        return to_first_points + self._spread

    def _own_gains(self, row: Floats, margins: Floats, features: list[str]) -> Floats:
        swaps = [Swap(self.candidates[name].columns, np.zeros(1, np.int64)) for name in features]
        return np.array([margins - varied[0, 0] for varied in self._engine.vary(row[None], self._first_points, swaps)])

    def _tables(self, weights: Floats) -> tuple[Tables, OwnOf] | None:
        if 2 * self.n_cells * len(weights) > MAX_TABLE_SIZE:
            return None
        gains = np.zeros((2 * self.n_cells, len(weights)))
        gains[self.n_cells :] = self._all_gains @ weights.T
        _fill_segment_tree(gains, np.maximum)
        no_leaves = SortedLeaves(np.zeros(len(weights) + 1, np.int64), np.zeros(1, np.int64), np.empty(0))

        def own_of(row: Floats, margins: Floats, features: list[str]) -> Own:
            own_gains = self._own_gains(row, margins, features) @ weights.T
            return Own(np.empty((len(features) + 1, 0), np.uint64), own_gains, weights @ margins)

        return Tables(np.empty((len(gains), 0), np.uint64), gains, no_leaves), own_of
