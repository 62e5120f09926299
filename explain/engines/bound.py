"""`BoundModel` translates the user's rows, values and feature names into the matrices and columns of an engine."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd

from explain.engines.base import Engine
from explain.engines.offset import OFFSET, with_offset
from explain.errors import PredictionFailed
from explain.models.binding.bind import Binding
from explain.models.model import Model
from explain.models.split_pipeline import SplitPipeline
from explain.values import Cell, Floats, Ints, Note

# The encoded table is cached between parts and jobs if it has at most this many numbers (512 MB).
MAX_CACHED_CELLS = 1 << 26
# Encoding makes several copies of its rows, so the cache is filled this many numbers at a time.
MAX_ENCODED_CELLS = 1 << 21
# More rows than this are not cached if they are needed only once.
MAX_KEPT_PASSING_ROWS = 4096
# How many rows with a missing or infinite value are shown to the model, to see whether it accepts them.
N_PROBE_ROWS = 8


class _RowCache:
    """The table's rows that have been encoded so far."""

    def __init__(self, n_rows: int, n_columns: int) -> None:
        self._shape = (n_rows, n_columns)
        self.clear()

    def clear(self) -> None:
        self.rows = np.empty(self._shape)  # It takes no memory until rows are written to it.
        self.is_filled = np.zeros(len(self.rows), dtype=bool)


class BoundModel:
    """A model, joined to a table of `n_rows` rows and to an engine.

    `transform` runs the pipeline's steps that come before the engine. `sources` has, for each column that those steps
    put out, the position in `binding.features` of the feature that it comes from.

    After the features' columns, an encoded row has its `fixed` values, which no swap changes.
    """

    def __init__(
        self,
        model: Model,
        binding: Binding,
        n_rows: int,
        engine: Engine,
        transform: Callable[[pd.DataFrame], Any],
        sources: Ints,
    ) -> None:
        self.model = model
        self.binding = binding
        self.engine = engine
        self.link_engine = engine
        """The engine to use for values before the model's link, such as log-odds. Usually it is `engine`."""
        self.notes: list[Note] = []
        self.split: SplitPipeline | None = None
        """Whose leading steps `transform` runs. None if the engine calls the whole model."""
        self.n_columns = len(sources)
        self.fixed: dict[str, Floats] = {}
        """What stays with a row as its features are varied, such as its offset: by name, a value for each row."""
        self._transform = transform
        self._encode = engine.encode
        self._columns = {name: np.flatnonzero(sources == index) for index, name in enumerate(binding.features)}
        # Holds `np.isnan` once the model has accepted a missing value, and `np.isinf` once an infinite one.
        self._accepted: set[np.ufunc] = set()
        self._cache = _RowCache(n_rows, self.n_columns) if n_rows * self.n_columns <= MAX_CACHED_CELLS else None
        self._grid_cache: dict[str, Floats] = {}

    def with_offsets(self, offsets: Floats) -> Self:
        """A copy whose predictions include an offset for each of the table's rows. It shares the encoded rows."""
        bound = self.with_fixed(OFFSET, offsets)
        # An offset can bring back a probability that has rounded to 0 or 1, so it is added to the log-odds themselves.
        bound.engine = bound.link_engine = with_offset(self.link_engine, self.model.info, self.model.offset_rule)
        return bound

    def with_fixed(self, name: str, values: Floats) -> Self:
        """A copy with these among its `fixed` values."""
        bound = copy(self)
        bound.fixed = self.fixed | {name: values}
        return bound

    def fixed_column(self, name: str) -> int:
        """The encoded column that holds one of the `fixed` values."""
        return self.n_columns + list(self.fixed).index(name)

    def columns(self, features: Iterable[str]) -> Ints:
        """The encoded columns that come from the features. A feature that the model does not take has none."""
        by_feature = [self._columns[feature] for feature in features if feature in self._columns]
        return np.concatenate([np.empty(0, dtype=np.int64), *by_feature])

    def rows(self, rows: Ints) -> Floats:
        """The table's rows at these positions, encoded."""
        return self._append_fixed(self._cached_features(rows), rows)

    def passing_rows(self, rows: Ints) -> Floats:
        """Like `rows`, for one pass over what may be a very large table."""
        return self.rows(rows) if len(rows) <= MAX_KEPT_PASSING_ROWS else self.encode(self.binding.frame(rows), rows)

    def release_rows(self) -> None:
        """Free the encoded rows, for its copies too. No other thread may be using them."""
        self._grid_cache.clear()
        if self._cache is not None:
            self._cache.clear()

    def _cached_features(self, rows: Ints) -> Floats:
        if self._cache is None:
            return self.encode_features(self.binding.frame(rows))
        new_rows = np.unique(rows[~self._cache.is_filled[rows]])
        block_size = max(1, MAX_ENCODED_CELLS // max(1, self.n_columns))
        for start in range(0, len(new_rows), block_size):
            block = new_rows[start : start + block_size]
            self._cache.rows[block] = self.encode_features(self.binding.frame(block))
            self._cache.is_filled[block] = True
        return self._cache.rows.take(rows, axis=0)

    def grid_cases(self, grids: Mapping[str, Sequence[Cell]], like_row: int) -> Floats:
        """`cases`, kept for the next call. All the parts of a job ask for the same grids, and steps may be slow."""
        # Unlike the values themselves, their text tells 1 from 1.0 and True.
        key = repr([like_row, *([feature, *grid] for feature, grid in grids.items())])
        features = self._grid_cache.get(key)
        if features is None:
            features = self.cases(grids, like_row)[:, : self.n_columns]
            self._grid_cache.clear()
            self._grid_cache[key] = features
        return self._append_fixed(features.copy(), np.full(len(features), like_row))

    def cases(self, values: Mapping[str, Sequence[Cell]], like_row: int) -> Floats:
        """Rows made from a list of values for each feature, encoded.

        A list that is shorter than the others repeats its last value. A feature with no values takes the one in the
        table's row `like_row`, which gives the `fixed` values too.
        """
        n_cases = max(map(len, values.values()))
        columns = {}
        for feature in self.binding.features:
            cells = list(values.get(feature, ()))
            if cells:
                padding = [cells[-1]] * (n_cases - len(cells))
                columns[feature] = self.binding.convert(feature, cells + padding)
            else:
                repeated = self.binding.column(feature).take(np.full(n_cases, like_row))
                columns[feature] = repeated.reset_index(drop=True)
        originals = np.full(n_cases, like_row)
        return self.encode(self.binding.assemble(columns, originals), originals)

    def encode(self, frame: pd.DataFrame, originals: Ints) -> Floats:
        """A frame of variants of the table's rows at `originals`, as the matrix that the engine takes."""
        return self._append_fixed(self.encode_features(frame), originals)

    def encode_transformed(self, inputs: Any) -> Floats | None:
        """Like `encode_features`, from the output of `transform`. None if the model may refuse the values."""
        cases = self._encode(inputs)
        is_doubtful = any(test(cases).any() for test in {np.isnan, np.isinf} - self._accepted)
        return None if is_doubtful else cases

    def encode_features(self, frame: pd.DataFrame) -> Floats:
        """The same as `encode`, without the `fixed` values."""
        try:
            cases = self._encode(self._transform(frame))
        except PredictionFailed:
            # This fails too, with a message that names the column at fault.
            self.binding.call(self.model.predict, frame)
            raise
        self._check_non_finite(frame, cases)
        return cases

    def predict(self, cases: Floats) -> Floats:
        """The predictions for encoded rows: `[row, output]`."""
        return self.engine.link.respond(self.engine.margins(cases))

    def _append_fixed(self, features: Floats, rows: Ints) -> Floats:
        if not self.fixed:
            return features
        return np.column_stack([features, *(values[rows] for values in self.fixed.values())])

    def _check_non_finite(self, frame: pd.DataFrame, cases: Floats) -> None:
        """Raise the model's own error if it refuses the missing or infinite values, which an engine would accept."""
        for test in {np.isnan, np.isinf} - self._accepted:
            rows = np.flatnonzero(test(cases).any(axis=1))
            if len(rows):
                self.binding.call(self.model.predict, frame.iloc[rows[:N_PROBE_ROWS]])
                self._accepted.add(test)
