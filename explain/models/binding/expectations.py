"""What a model reveals about one of the columns that it was fitted on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

# How a step or a model reads a column. A `label` is a category of any type, of which the reader keeps no list.
Use = Literal["number", "level", "label", "text", "unknown"]
# From a column's position to the dataset's distinct values in that column. Those of a categorical keep its dtype.
DistinctValues = Callable[[int], pd.Index]
# By a column's position.
CategoryDtypes = dict[int, pd.CategoricalDtype]

# What `read_csv(keep_default_na=False)` and `map(str)` make of a missing value.
_MISSING_AS_TEXT = ("", "nan")


@dataclass(frozen=True)
class HashedLevels:
    """What a model shows of its levels, if it keeps only the hashes of their texts."""

    hash_texts: Callable[[Sequence[str]], list[int]]
    hashes: frozenset[int]
    is_complete: bool
    """Whether those are the hashes of all the levels in training."""

    def known(self, texts: Sequence[str]) -> set[str]:
        """Those of the texts that were levels."""
        return {text for text, hash in zip(texts, self.hash_texts(texts), strict=True) if hash in self.hashes}

    def joined(self, other: "HashedLevels | None") -> "HashedLevels":
        """With those of another model, such as a second member of an ensemble."""
        if other is None:
            return self
        return HashedLevels(self.hash_texts, self.hashes | other.hashes, self.is_complete or other.is_complete)


@dataclass
class Expectation:
    """Several steps or models may read one column. This holds what all of them expect of it."""

    uses: set[Use] = field(default_factory=set)
    """Empty if the column is dropped."""
    levels: dict[Any, None] = field(default_factory=dict)
    """The values that its readers know, as an ordered set. Empty if they take codes as they come."""
    has_unlisted_levels: bool = False
    """Whether training held further levels, which a reader merges and does not list."""
    added_levels: list[Any] = field(default_factory=list)
    """The levels that a step adds to a categorical, which must not have them yet."""
    holds_text: bool = False
    """Whether a reader depends on how its text is spelt, so that a file's `007` must not become a number."""
    hashed: HashedLevels | None = None
    """The levels of a reader that keeps only their hashes."""
    categories: pd.CategoricalDtype | None = None
    """The categorical dtype that it must have, if any."""
    missing_markers: list[Any] = field(default_factory=list)
    """The values that its readers take as missing, such as NaN, None or "?"."""
    fill_values: list[Any] = field(default_factory=list)
    """The constants that replace missing values, in imputers that also add an indicator of those."""
    nan_levels: list[Any] = field(default_factory=list)
    """What NaN becomes on its way to an encoder. If one of these is a known level, training held NaN."""
    saw_nan: bool = False
    """Whether a reader has recorded that training held NaN."""
    may_hide_nan: bool = False
    """Whether an imputer would have filled NaN in training, and kept no record of it."""
    lacks_missing_level: bool = False
    """Whether a missing value can reach the model only as a level that it does not know."""
    tested_codes: frozenset[int] = frozenset()
    """The codes that its trees compare the column with, if it keeps no record of the levels that they stand for."""
    dtype: Any = None
    """The exact dtype, if a sample showed it."""
    stated_dtype: np.dtype[Any] | None = None
    """The dtype of its numbers in the whole model's signature, if it has one."""
    needs_objects: bool = False
    """Whether even numbers must be Python objects. An encoder that was fitted on those fails on any others."""
    needs_categorical: bool = False
    """Whether levels that are text must come as a categorical, with any categories."""
    refuses_booleans: bool = False
    float_dtype: np.dtype[Any] | None = None
    """What integers and booleans must be cast to, for an imputer that was fitted on floats and does not cast."""

    @classmethod
    def of_dtype(cls, dtype: Any) -> Self:
        """For code that reveals nothing, but was shown to take a column of this dtype."""
        categories = dtype if isinstance(dtype, pd.CategoricalDtype) else None
        return cls({"unknown"}, categories=categories, dtype=dtype)

    def add(self, other: "Expectation") -> None:
        """Add what a further reader of the column expects."""
        self.uses |= other.uses
        self.levels.update(other.levels)
        self.has_unlisted_levels |= other.has_unlisted_levels
        self.added_levels += other.added_levels
        self.holds_text |= other.holds_text
        self.missing_markers += other.missing_markers
        self.fill_values += other.fill_values
        self.nan_levels += other.nan_levels
        self.saw_nan |= other.saw_nan
        self.may_hide_nan |= other.may_hide_nan
        self.lacks_missing_level |= other.lacks_missing_level
        self.tested_codes |= other.tested_codes
        self.needs_objects |= other.needs_objects
        self.needs_categorical |= other.needs_categorical
        self.refuses_booleans |= other.refuses_booleans
        if other.float_dtype is not None:
            self.float_dtype = other.float_dtype
        if other.hashed is not None:
            self.hashed = other.hashed.joined(self.hashed)
        if other.categories is not None:
            self.categories = other.categories
        if other.dtype is not None:
            self.dtype = other.dtype

    @property
    def known_levels(self) -> dict[Any, None]:
        if self.categories is None:
            return self.levels
        return dict.fromkeys(self.categories.categories.tolist())

    @property
    def knows_none(self) -> bool:
        return any(marker is None for marker in self.missing_markers)

    @property
    def tells_none_from_nan(self) -> bool:
        """Whether training held both, and they became different levels."""
        return self.knows_none and (self.saw_nan or any(level in self.levels for level in self.nan_levels))

    @property
    def missing_value(self) -> Any:
        """What to give the model for a missing value."""
        # NaN is every imputer's default, whatever training held. None is known only if it occurred, or was asked for.
        if self.knows_none and not self.tells_none_from_nan:
            return None
        if any(isinstance(marker, float) and np.isnan(marker) for marker in self.missing_markers):
            return np.nan
        if self.missing_markers:
            return self.missing_markers[0]
        return next((text for text in _MISSING_AS_TEXT if text in self.levels), np.nan)
