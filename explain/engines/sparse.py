"""A faster form of the `predict` engine, for a linear or tree model behind steps that put out very many sparse columns.

Rows are held as their features, since a large vocabulary does not fit in dense rows. But the final model needs only a
few dense columns. For a linear model, those are what each feature adds to each margin. For trees, they are the columns
that the trees split on. So rows and donors are encoded as those once, and the model's own engine makes the variants.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from explain.engines import linear, trees
from explain.engines.base import BLOCK_CELLS, MAX_ADDED_COLUMNS, Swap, joined
from explain.engines.capabilities.shapley import MAX_GROUPS, HasCoalitionShortcut
from explain.engines.linear import LinearEngine
from explain.engines.predict import PredictEngine
from explain.engines.trees import TreeEngine
from explain.models.sparse_split import SparseSplit
from explain.values import Floats, Ints

# The most numbers in the dense columns of a block of rows, or of the donors (32 MB).
MAX_DENSE_CELLS = 4 * BLOCK_CELLS
# How many rows with a missing or infinite value are shown to the model, to see whether it accepts them.
N_PROBE_ROWS = 8


class DenseForm(NamedTuple):
    """The final model, on few columns."""

    engine: LinearEngine | TreeEngine
    reduce: Callable[[Any], Any]
    """From the steps' sparse output to that engine's input."""
    sources: Ints
    """For each of its columns, the position of the feature that it comes from."""


class SparseEngine(PredictEngine, HasCoalitionShortcut):
    """Unlike those of other `predict` engines, its margins come before the model's link."""

    def __init__(self, split: SparseSplit, frame: pd.DataFrame, form: DenseForm) -> None:
        super().__init__(self._margins_of_frame, frame, form.engine.n_margins)
        self.link = form.engine.link
        self.tolerance = form.engine.tolerance
        self._split = split
        self._form = form
        self._max_rows = max(1, MAX_DENSE_CELLS // len(form.sources))

    def in_log_odds(self, log_odds: Callable[[Any], Floats]) -> Self:
        return self

    def vary(self, cases: Floats, donors: Floats, swaps: Sequence[Swap]) -> list[Floats]:
        # Where each row has donors of its own, its variants are few, and predicting them is quicker.
        are_grids = all(swap.is_grid for swap in swaps)
        if not are_grids or not len(cases) or not 0 < len(donors) <= self._max_rows:
            return super().vary(cases, donors, swaps)

        engine = self._form.engine
        dense_donors = self._dense_rows(donors)
        dense_swaps = [Swap(self._dense_columns(swap.columns), swap.picks) for swap in swaps]
        dense_blocks = (self._dense_rows(cases[rows]) for rows in self._blocks(len(cases)))
        by_block = [engine.vary(block, dense_donors, dense_swaps) for block in dense_blocks]
        return [joined(blocks) for blocks in zip(*by_block, strict=True)]

    def values_of_all_coalitions(
        self, cases: Floats, background: Floats, shares: Floats, players: Sequence[Ints], group_of_row: Ints
    ) -> Floats:
        engine = self._form.engine
        dense_players = [self._dense_columns(columns) for columns in players]
        values = np.zeros((group_of_row.max() + 1, len(cases), len(players), self.n_margins))
        for rows in self._blocks(len(background)):
            dense_background = self._dense_rows(background[rows])
            # The final model's engine takes only so many groups at once.
            batch_of_row, group_in_batch = np.divmod(group_of_row[rows], MAX_GROUPS)
            for block in self._blocks(len(cases)):
                dense_cases = self._dense_rows(cases[block])
                for batch in np.unique(batch_of_row):
                    own = batch_of_row == batch
                    by_group = engine.shapley_values(
                        dense_cases, dense_background[own], shares[rows][own], dense_players, group_in_batch[own]
                    )
                    first = batch * MAX_GROUPS
                    values[first : first + len(by_group), block] += by_group
        return values

    def _blocks(self, n_rows: int) -> list[slice]:
        return [slice(start, start + self._max_rows) for start in range(0, n_rows, self._max_rows)]

    def _dense_columns(self, features: Ints) -> Ints:
        return np.flatnonzero(np.isin(self._form.sources, features))

    def _dense_rows(self, cases: Floats) -> Floats:
        return self._split.after_steps(self._encode_output, self.converter.from_matrix(cases.copy()))

    def _margins_of_frame(self, frame: pd.DataFrame) -> Floats:
        def margins(output: Any) -> Floats:
            encoded = (self._encode_output(output[rows]) for rows in self._blocks(output.shape[0]))
            return joined([self._form.engine.margins(rows) for rows in encoded])

        return self._split.after_steps(margins, frame)

    def _encode_output(self, output: Any) -> Floats:
        """Raises the model's own error if it refuses missing or infinite values, which an engine would accept."""
        output = sparse.csr_matrix(output)
        for test in (np.isnan, np.isinf):
            cells = np.flatnonzero(test(output.data))[:N_PROBE_ROWS]
            if len(cells):
                self._split.inner.predict(output[np.searchsorted(output.indptr, cells, side="right") - 1])
        return self._form.engine.encode(self._form.reduce(output))


def build(split: SparseSplit, frame: pd.DataFrame) -> SparseEngine | None:
    """None unless the steps' sparse output goes straight to a linear model, or to trees that use few of its columns."""
    final = split.inner.final
    output = split.inner.transform(frame)
    if final is None or not sparse.issparse(output):
        return None
    sources = split.inner.sources
    form = _linear_form(final, output, sources) or _tree_form(final, output, sources)
    if form is None or len(form.sources) - frame.shape[1] > MAX_ADDED_COLUMNS:
        return None
    return SparseEngine(split, frame, form)


def _linear_form(final: Any, output: Any, sources: Ints) -> DenseForm | None:
    """A feature with more columns than there are margins gets one for each margin. The others keep their own."""
    whole = linear.build(final, output)
    if whole is None:
        return None
    n_margins = whole.n_margins
    widths = np.bincount(sources)
    kept = np.flatnonzero(widths[sources] <= n_margins)
    summed_features = np.flatnonzero(widths > n_margins)

    identity = sparse.identity(len(sources), format="csc")
    weights = [identity[:, kept]]
    for feature in summed_features:
        own = sources == feature
        weights.append(identity[:, own] @ sparse.csc_matrix(whole.coefficients[own]))
    projection = sparse.hstack(weights, format="csr")

    coefficients = np.vstack([whole.coefficients[kept], np.tile(np.eye(n_margins), (len(summed_features), 1))])
    engine = LinearEngine(coefficients, whole.intercepts, whole.link)
    engine.tolerance = whole.tolerance
    dense_sources = np.concatenate([sources[kept], summed_features.repeat(n_margins)])
    return DenseForm(engine, lambda rows: rows @ projection, dense_sources)


def _tree_form(final: Any, output: Any, sources: Ints) -> DenseForm | None:
    found = trees.build_on_used_columns(final, output)
    if found is None:
        return None
    engine, columns = found
    return DenseForm(engine, lambda rows: rows[:, columns], sources[columns])
