"""A table's column of levels, for a model that keeps only the hashes of their texts.

To such a model `7`, `7.0` and `007` are unrelated, and a file may not spell a level as training did. So each spelling
is tried, and the model is given the one whose hash it holds.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from explain.errors import InvalidRequest, Mismatch, listed
from explain.models.binding.columns import PASSED_ON, BoundColumn, NewLevel
from explain.models.binding.expectations import Expectation, HashedLevels
from explain.models.binding.level_column import is_mismatch
from explain.models.binding.levels import Levels, meaning
from explain.values import Cell, Note

# What `astype(str)`, and the usual readers and writers of files, make of a missing value.
_MISSING_SPELLINGS = ("nan", "None", "", "<NA>", "NaN", "NA", "N/A", "null", "NULL")


class HashedColumn(BoundColumn):
    """Its `values` are the table's own, and `for_model` spells them. `written` is the text that its file had."""

    def __init__(self, name: str, typed: pd.Series, written: pd.Series | None, expected: Expectation) -> None:
        assert expected.hashed is not None
        self.name = name
        self.kind = "boolean" if typed.dtype.kind == "b" else "category"
        self._hashed: HashedLevels = expected.hashed
        self._has_imputer = bool(expected.missing_markers)
        self._missing_value = expected.missing_value

        cells = typed if written is None else written
        # Typed numbers show best, unless typing has merged two levels, such as 1.1 and 1.10.
        keeps_levels = typed.dtype.kind in "biuf" and typed.nunique(dropna=False) == cells.nunique(dropna=False)
        self.values = typed if keeps_levels else cells
        codes, distinct = pd.factorize(self.values, use_na_sentinel=False)
        _, first_rows = np.unique(codes, return_index=True)
        levels = [_level(value) for value in distinct.tolist()]
        texts = [_text(cell) for cell in cells.iloc[first_rows].tolist()]

        self._texts_in_table = set(texts)
        self._spellings: dict[Any, Any] = dict(zip(levels, self._spell(texts), strict=True))
        self._levels = Levels(level for level in levels if level is not None)
        if self._spellings.get(None) is None:
            self._spellings[None] = self._spelling_of_missing()
            if None in levels and not self._takes_missing:
                raise Mismatch(self._about_missing())
        self._are_integers = all(isinstance(level, int) and self._spellings[level] == _text(level) for level in levels)
        self.notes = self._check_unseen(levels, np.bincount(codes).tolist())

    @property
    def _takes_missing(self) -> bool:
        return self._has_imputer or self._spellings[None] is not None

    def convert(self, cells: Sequence[Cell]) -> pd.Series:
        values, new_levels = self.read(cells)
        for position, new in new_levels.items():
            if values.iloc[position] not in self._spellings:
                raise InvalidRequest(f"Neither the model nor the dataset has the level {new.level!r} of {self.name!r}.")
        return values

    def read(self, cells: Sequence[Cell]) -> tuple[pd.Series, dict[int, NewLevel]]:
        levels = [self._requested_level(cell) for cell in cells]
        unseen = {level for level in set(levels) - {None} if self._is_unseen(self._spelling(level))}
        new_levels = {
            position: NewLevel(self.name, cells[position], PASSED_ON)
            for position, level in enumerate(levels)
            if level in unseen
        }
        is_in_table = all(level is not None and level in self._spellings for level in levels)
        return pd.Series(levels, dtype=self.values.dtype if is_in_table else object), new_levels

    def for_model(self, values: pd.Series) -> pd.Series:
        if self._are_integers:  # A step before the model may need them as they were in training.
            return values if values.dtype == bool else values.astype(np.int64)
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        spellings = [self._spelling(_level(value)) for value in distinct.tolist()]
        return pd.Series(np.array(spellings, dtype=object)[codes], dtype=object)

    def _spelling(self, level: Any) -> Any:
        return self._spellings[level] if level in self._spellings else self._spell([_text(level)])[0]

    def _spell(self, texts: list[str | None]) -> list[Any]:
        """Each text as training had it, or as it is if the model shows no such level. None if it is missing."""
        known_as_written = self._hashed.known([text for text in texts if text is not None])
        others = {text: _other_spellings(text) for text in texts if text is not None and text not in known_as_written}
        known = self._hashed.known([spelling for spellings in others.values() for spelling in spellings])
        spelt: dict[str | None, Any] = {}
        for text, spellings in others.items():
            # If the table also holds that spelling, this is a different level, as 1.10 is beside 1.1.
            matches = [spelling for spelling in spellings if spelling in known and spelling not in self._texts_in_table]
            if text in _MISSING_SPELLINGS and self._has_imputer:
                spelt[text] = self._missing_value
            elif matches:
                spelt[text] = matches[0]
        return [spelt.get(text, text) for text in texts]

    def _spelling_of_missing(self) -> Any:
        """What stood for a missing value in training. None if that could be any of several levels."""
        if self._has_imputer:
            return self._missing_value
        known = self._hashed.known(_MISSING_SPELLINGS)
        # Beside empty cells, a table's `NA` may be a level of its own, such as Namibia.
        candidates = {spelling for spelling in known if spelling == "nan" or spelling not in self._texts_in_table}
        if len(candidates) == 1:
            return candidates.pop()
        # If the table holds every level that the model tells apart, it is none of them.
        in_table = [spelling for spelling in self._spellings.values() if spelling is not None]
        has_all_levels = self._hashed.hashes.issubset(self._hashed.hash_texts(in_table))
        return _MISSING_SPELLINGS[0] if has_all_levels and not known else None

    def _about_missing(self) -> str:
        return (
            f"The model takes no missing values in the categorical feature {self.name!r}, and does not show which "
            'level stood for them in training. Fill them as in training, such as with "missing".'
        )

    def _requested_level(self, cell: Cell) -> Any:
        if cell is not None:
            for look_up in (self._levels.as_written, self._levels.by_meaning):
                level = look_up(cell)
                if level is not None:
                    return level
        level = _level(meaning(cell) if self.values.dtype.kind in "biuf" else cell)
        if self._are_integers and not (isinstance(level, int) and abs(level) <= np.iinfo(np.int64).max):
            raise self._refusal(cell, "a whole number")
        if level is None and not self._takes_missing:
            raise InvalidRequest(self._about_missing())
        return level

    def _is_unseen(self, spelling: Any) -> bool:
        if not isinstance(spelling, str) or (self._has_imputer and spelling == self._missing_value):
            return False
        return self._hashed.is_complete and not self._hashed.known([spelling])

    def _check_unseen(self, levels: list[Any], counts: list[int]) -> list[Note]:
        """Note any unseen levels. Refuse the column if there are so many that it must be written in another way."""
        unseen: Counter[Any] = Counter()
        for level, count in zip(levels, counts, strict=True):
            if self._is_unseen(self._spellings[level]):
                unseen[level] = count
        if not unseen:
            return []
        share = f"In {unseen.total():,} of {sum(counts):,} rows"
        examples = listed([level for level, _ in unseen.most_common()], 5)
        if is_mismatch(len(self._hashed.hashes), len(unseen), unseen.total(), sum(counts)):
            raise Mismatch(
                f"{share}, {self.name!r} holds values that the model does not know, such as {examples}. "
                "Write the column as it was in training."
            )
        message = f"{share}, {self.name!r} has levels new to the model: {examples}. {PASSED_ON}"
        return [Note(code="unseen-levels", message=message)]


def _level(value: Any) -> Any:
    """None for any kind of null, and an integer for a whole float, as pandas holds integers when some are missing."""
    if pd.isna(value):
        return None
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _text(value: Any) -> str | None:
    """What the model hashes when it is given this value. It takes a truth value for an integer."""
    level = _level(value)
    if level is None:
        return None
    return str(int(level) if isinstance(level, bool) else level)


def _other_spellings(text: str) -> list[str]:
    """The other texts that training may have held for the same value, the likeliest first."""
    if text in _MISSING_SPELLINGS:
        # A reader that leaves an empty cell as empty text also leaves `NA` as it is.
        return [spelling for spelling in _MISSING_SPELLINGS if spelling]
    spellings = [text.strip()]
    value = meaning(text)
    if isinstance(value, int | float) and abs(value) < np.iinfo(np.int64).max:
        spellings += [str(_text(value)), str(float(value))]
        if value in (0, 1):
            truth = str(bool(value))
            spellings += [truth, truth.lower(), truth.upper()]
    return spellings
