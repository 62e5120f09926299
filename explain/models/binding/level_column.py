"""A table's column, matched to the levels that a model knows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from explain.errors import InvalidRequest, Mismatch, listed, suggestion
from explain.models.binding.columns import PASSED_ON, BoundColumn, NewLevel
from explain.models.binding.expectations import Expectation
from explain.models.binding.garbled import check_not_garbled
from explain.models.binding.levels import Levels, is_missing, meaning
from explain.values import Cell, Note

# Among fewer rows than this, most may hold unseen levels by chance.
_MANY_ROWS = 10
# A column may hold identifiers if the model knows more than this many levels of it.
_IDENTIFIER_LEVELS = 20
# The same for a column in which many rows are present, and none matches.
_IDENTIFIER_LEVELS_WITHOUT_MATCH = 100


@dataclass(frozen=True, eq=False)
class _Unseen:
    """A value that matches none of the model's levels."""

    value: Any


class LevelColumn(BoundColumn):
    """`written` is the column's text as its file had it, if the table kept that."""

    def __init__(self, name: str, typed: pd.Series, written: pd.Series | None, expected: Expectation) -> None:
        self.name = name
        self._expected = expected
        self._known = expected.known_levels
        text_markers = [marker for marker in expected.missing_markers if isinstance(marker, str)]
        self._levels = Levels([*self._known, *text_markers])
        self._has_text_levels = any(isinstance(level, str) for level in self._known)
        is_boolean = bool(self._known) and all(isinstance(level, bool) for level in self._known)
        self.kind = "boolean" if is_boolean else "category"

        # Each distinct cell is matched once. A cell is as written, and its value is as the table typed it.
        codes, distinct = pd.factorize(typed if written is None else written, use_na_sentinel=False)
        cells = distinct.tolist()
        row_of_cell = np.empty(len(cells), dtype=np.int64)
        row_of_cell[codes] = np.arange(len(codes))
        values = typed.iloc[row_of_cell].tolist()
        if written is not None and "" in self._known and "" not in cells:
            # The model saw the file's empty cells as empty text.
            cells = [cell if isinstance(cell, str) else "" for cell in cells]
        # An imputer's constant, such as "None", may be how a text file spells a missing value. Then no cell is empty.
        spells_missing_values = written is not None and not written.hasnans
        self._missing_fills = [fill for fill in expected.fill_values if spells_missing_values and is_missing(fill)]

        self._matched_as_written = {self._levels.as_written(cell) for cell in cells if isinstance(cell, str)}
        matches = [self._match(cell, value) for cell, value in zip(cells, values, strict=True)]
        self._unseen = Levels(match.value for match in matches if isinstance(match, _Unseen))
        counts = np.bincount(codes).tolist()
        self.notes = self._check_unseen(cells, matches, counts) + self._unseen_missing_notes(matches, counts)
        self.values = self._series(_levels_of(matches)).take(codes).reset_index(drop=True)

    def convert(self, cells: Sequence[Cell]) -> pd.Series:
        matches = [self._requested_match(cell) for cell in cells]
        for cell, match in zip(cells, matches, strict=True):
            # A grid may name any of the dataset's levels, even one that the model does not know.
            if isinstance(match, _Unseen) and self._unseen.as_written(match.value) is None:
                hint = suggestion(str(cell), map(str, self._known))
                message = f"Neither the model nor the dataset has the level {cell!r} of {self.name!r}."
                raise InvalidRequest(f"{message} {hint}")
        return self._series(_levels_of(matches))

    def read(self, cells: Sequence[Cell]) -> tuple[pd.Series, dict[int, NewLevel]]:
        matches = [self._requested_match(cell) for cell in cells]
        new_levels = {}
        for position, match in enumerate(matches):
            is_new = isinstance(match, _Unseen) and not self._expected.has_unlisted_levels
            if is_new or (match is None and self._expected.lacks_missing_level):
                new_levels[position] = NewLevel(self.name, cells[position], self._treatment_of_unseen)
        return self._series(_levels_of(matches)), new_levels

    @property
    def _treatment_of_unseen(self) -> str:
        return PASSED_ON if self._expected.categories is None else "They count as missing."

    def for_model(self, values: pd.Series) -> pd.Series:
        # A categorical cannot hold None.
        can_be_cast = self._has_text_levels and values.dtype == object and not self._expected.knows_none
        if not (self._expected.needs_categorical and can_be_cast):
            return values
        dtype = self._dtype_of_all_levels
        only_in_records = pd.Index(values.dropna().unique()).difference(dtype.categories, sort=False)
        if len(only_in_records):
            dtype = pd.CategoricalDtype([*dtype.categories, *only_in_records])
        return values.astype(dtype)

    @cached_property
    def _dtype_of_all_levels(self) -> pd.CategoricalDtype:
        """Every batch gets the same categories, since engines join batches."""
        markers = [marker for marker in self._expected.missing_markers if isinstance(marker, str)]
        return pd.CategoricalDtype(list(dict.fromkeys([*self._known, *markers, *self.values.dropna().unique()])))

    def _match(self, cell: Any, value: Any) -> Any:
        """The cell's level, None if it is missing, or else `_Unseen`. The rules run from strict to loose."""
        if pd.isna(cell):
            return None
        level = self._levels.as_written(cell)
        if level is not None and cell not in self._missing_fills:
            return level
        if is_missing(cell) or pd.isna(value):
            return None
        level = self._levels.in_any_case(cell)
        may_be_unlisted = self._expected.has_unlisted_levels and level in self._matched_as_written
        if level is not None and not may_be_unlisted:
            return level
        level = self._levels.by_meaning(value)
        # If the column also holds that level as written, this is a different code, as 1.10 is beside 1.1.
        if level is not None and level not in self._matched_as_written:
            return level
        return _Unseen(str(cell) if self._has_text_levels else meaning(value))

    def _requested_match(self, cell: Cell) -> Any:
        """Like `_match`. An unseen level that the table has too is spelt as it is there."""
        match = self._match(cell, cell)
        if not isinstance(match, _Unseen):
            return match
        for look_up in (self._unseen.as_written, self._unseen.by_meaning):
            level = look_up(cell)
            if level is not None:
                return _Unseen(level)
        level = self._levels.by_meaning(cell)
        return match if level is None else level

    def _check_unseen(self, cells: list[Any], matches: list[Any], counts: list[int]) -> list[Note]:
        """Note any unseen levels. Refuse the column if there are so many that it must be written in another way."""
        unseen_counts = {}
        n_present = 0
        for cell, match, count in zip(cells, matches, counts, strict=True):
            if match is not None:
                n_present += count
            if isinstance(match, _Unseen):
                unseen_counts[cell] = count
        if not unseen_counts:
            return []
        check_not_garbled(self.name, cells, self._known)

        n_unseen = sum(unseen_counts.values())
        if self._expected.has_unlisted_levels and n_unseen < n_present:
            return []
        examples = listed(sorted(unseen_counts, key=lambda cell: -unseen_counts[cell]), 5)
        if is_mismatch(len(self._known), len(unseen_counts), n_unseen, n_present):
            raise Mismatch(
                f"In {n_unseen:,} of {n_present:,} rows, {self.name!r} holds values that the model does not know, "
                f"such as {examples}. It knows {listed(self._known, 5)}. Write the column as it was in training."
            )
        message = f"In {n_unseen:,} of {sum(counts):,} rows, {self.name!r} has levels new to the model: {examples}."
        return [Note(code="unseen-levels", message=f"{message} {self._treatment_of_unseen}")]

    def _unseen_missing_notes(self, matches: list[Any], counts: list[int]) -> list[Note]:
        n_missing = sum(count for match, count in zip(matches, counts, strict=True) if match is None)
        if not n_missing or not self._expected.lacks_missing_level:
            return []
        message = (
            f"In {n_missing:,} of {sum(counts):,} rows, {self.name!r} is missing, which is a level new to the model. "
            "If missing values were filled before training, fill them in the same way."
        )
        return [Note(code="unseen-levels", message=message)]

    def _series(self, levels: list[Any]) -> pd.Series:
        """Levels, with None for a missing value, in the dtype that the model takes."""
        dtype = self._expected.categories
        if dtype is not None:
            codes = dtype.categories.get_indexer(pd.Index(levels, dtype=object))
            return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype))
        missing_value = self._expected.missing_value
        series = pd.Series([missing_value if level is None else level for level in levels], dtype=object)
        if self._has_text_levels or self._expected.needs_objects or missing_value is None:
            return series
        return series.infer_objects()


def _levels_of(matches: list[Any]) -> list[Any]:
    return [match.value if isinstance(match, _Unseen) else match for match in matches]


def is_mismatch(n_known_levels: int, n_unseen_levels: int, n_unseen_rows: int, n_present_rows: int) -> bool:
    """Whether so many of a column's levels are unseen that it must be written in another way than in training."""
    are_many = n_unseen_rows >= _MANY_ROWS
    are_all = n_unseen_rows == n_present_rows
    are_most = 2 * n_unseen_rows > n_present_rows
    # Names and ticket numbers are mostly new in any new rows, and the model has met that in training.
    seldom_repeat = 2 * n_unseen_levels > n_unseen_rows
    identifier_levels = _IDENTIFIER_LEVELS_WITHOUT_MATCH if are_all and are_many else _IDENTIFIER_LEVELS
    are_identifiers = seldom_repeat and n_known_levels > identifier_levels
    return are_most and (are_many or are_all) and not are_identifiers
