"""The levels of XGBoost's categorical features.

XGBoost stores no levels before 3.1. Until 3.4 it garbles text that is not ASCII: it joins a feature's levels, measures
each in characters, and then cuts the joined text by that many bytes. So the cuts fall in the wrong places, and the end
of the text is lost.
"""

from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from explain.errors import Mismatch, UnusableModel, listed
from explain.models.adapters.base import Inputs
from explain.models.adapters.booster import HOW_TO_GIVE_LEVELS, LevelsByPosition, require_same_order
from explain.models.adapters.xgboost.file import Document, import_xgboost, inner_model, running_release
from explain.models.binding.expectations import CategoryDtypes, DistinctValues
from explain.models.binding.levels import is_missing
from explain.models.hints import Label
from explain.models.trees.encoding import categorical_columns
from explain.models.trees.forest import Unsupported

_FIRST_RELEASE_WITH_WHOLE_TEXT = [3, 4]
_CATEGORICAL = "c"
# By XGBoost's number for a type of levels. UBJ has no such types, so it writes their bits as signed integers.
_UNSIGNED_TYPES = {12: np.uint16, 14: np.uint32, 16: np.uint64}


# Levels in a file


def levels_of_file(document: Document, names: list[str], hinted: LevelsByPosition) -> LevelsByPosition:
    """The stored levels, completed by the hint. Refuses the file if a categorical feature still has none."""
    stored = _stored_levels(document)
    for position in stored.keys() & hinted.keys():
        require_same_order([stored[position]], hinted[position])
    merged = stored | hinted
    lost = [names[position] for position, levels in merged.items() if not levels]
    if lost:
        raise lost_levels_refusal(lost)
    return merged


def features_with_lost_levels(document: Document) -> list[str]:
    """The features whose levels an estimator from this file could not match under the installed release."""
    learner = document["learner"]
    older, newer = sorted([list(document["version"]), running_release()])
    if _encodings(learner) and newer < _FIRST_RELEASE_WITH_WHOLE_TEXT:
        # Two releases that both garble levels agree with each other.
        return []
    stored = _stored_levels(document | {"version": older})
    return [learner["feature_names"][position] for position, levels in stored.items() if not levels]


def lost_levels_refusal(names: list[str]) -> UnusableModel:
    return UnusableModel(
        f"The file does not say what the categories of {listed(names)} are: XGBoost stores none before 3.1, "
        f"and garbles those that are not ASCII before 3.4. {HOW_TO_GIVE_LEVELS}",
        "levels",
    )


def _encodings(learner: Document) -> list[Document]:
    return inner_model(learner).get("cats", {}).get("enc") or []


def _stored_levels(document: Document) -> LevelsByPosition:
    """Each categorical feature's levels. The list is empty where the file lacks them or has garbled them."""
    learner = document["learner"]
    if not learner.get("feature_names"):  # It was fitted on an array, so it takes the codes themselves.
        return {}
    encodings = _encodings(learner)
    has_whole_text = list(document["version"]) >= _FIRST_RELEASE_WITH_WHOLE_TEXT
    return {
        position: _decode(encodings[position], has_whole_text) if encodings else []
        for position in _categorical_positions(learner["feature_types"])
    }


def _categorical_positions(feature_types: list[str]) -> list[int]:
    return [position for position, kind in enumerate(feature_types) if kind == _CATEGORICAL]


def _decode(encoding: Document, has_whole_text: bool) -> list[Label]:
    values = np.asarray(encoding["utf8_bytes" if "utf8_bytes" in encoding else "values"])  # 3.5 renamed it.
    if "offsets" not in encoding:  # The levels are numbers.
        return list(values.astype(_UNSIGNED_TYPES.get(encoding.get("type", 0), values.dtype)).tolist())
    text = values.astype(np.uint8).tobytes()
    if not (has_whole_text or text.isascii()):
        return []
    return [text[start:stop].decode(errors="replace") for start, stop in pairwise(encoding["offsets"])]


# Levels in a live Booster


class RecordedLevels:
    """The levels that a Booster holds, copied out of XGBoost's memory."""

    def __init__(self, booster: Any) -> None:
        self.positions = _categorical_positions(booster.feature_types or [])
        """The features that it splits as sets of codes."""
        self._whole: dict[int, pd.Index | list[str]] = {}
        self._garbled: dict[int, list[bytes]] = {}
        if not self.positions:
            return
        for position, (_, array) in enumerate(booster.get_categories(export_to_arrow=True).to_arrow()):
            if array is not None:
                self._record(position, array)

    def _record(self, position: int, array: Any) -> None:
        if "string" not in str(array.type):
            # This keeps the width of the integers, which XGBoost insists on.
            self._whole[position] = pd.Index(array.to_numpy().copy())
            return
        pieces = array.cast("binary").to_pylist()
        if not b"".join(pieces).isascii() and _running_release_garbles():
            self._garbled[position] = pieces
        else:
            self._whole[position] = [piece.decode(errors="replace") for piece in pieces]

    def dtypes(self, distinct_values: DistinctValues) -> CategoryDtypes:
        levels = dict(self._whole)
        for position, pieces in self._garbled.items():
            levels[position] = _restore(pieces, distinct_values(position))
        for position in set(self.positions) - set(levels):
            # It holds no levels for this feature, so it takes a categorical by the codes that this has.
            values = distinct_values(position)
            if isinstance(values, pd.CategoricalIndex):
                levels[position] = values.categories
        return {position: pd.CategoricalDtype(categories) for position, categories in levels.items()}


@cache
def _running_release_garbles() -> bool:
    frame = pd.DataFrame({"a": pd.Categorical(["é"])})
    matrix = import_xgboost().DMatrix(frame, enable_categorical=True, nthread=1)
    _, stored = matrix.get_categories(export_to_arrow=True).to_arrow()[0]
    return bool(stored.cast("binary").to_pylist() != ["é".encode()])


def _restore(pieces: list[bytes], dataset_values: pd.Index) -> list[str]:
    """The true levels, from their garbled pieces. The dataset's values supply the levels that were cut off."""
    if isinstance(dataset_values, pd.CategoricalIndex) and _garbles_to(dataset_values.categories, pieces):
        return list(dataset_values.categories)
    stored = b"".join(pieces)
    text = stored.decode(errors="ignore")
    # Each piece has as many bytes as its level has characters.
    spans = _spans([len(piece) for piece in pieces])
    intact = [text[start:stop] for start, stop in spans if stop <= len(text)]
    unplaced = {value for value in dataset_values if isinstance(value, str) and not is_missing(value)} - set(intact)

    levels = list(intact)
    for start, stop in spans[len(intact) :]:
        candidates = [value for value in unplaced if len(value) == stop - start and value.startswith(text[start:stop])]
        if len(candidates) != 1:
            break
        levels += candidates
        unplaced.remove(candidates[0])

    if not _garbles_to(pd.Index(levels), pieces):
        raise Mismatch(
            "This release of XGBoost cuts off levels that are not ASCII, and the dataset does not show which come "
            f"after {listed(intact[-3:]) or 'the start'}, or in what order. {HOW_TO_GIVE_LEVELS} Or give the dataset "
            "with the dtypes of training, as a DataFrame or a Parquet file, or fit it with XGBoost 3.4 or later.",
            "levels",
        )
    return levels


def _garbles_to(levels: pd.Index, pieces: list[bytes]) -> bool:
    """Whether a release that garbles text would store these levels as these pieces."""
    if not pd.api.types.is_string_dtype(levels):
        return False
    text = "".join(levels).encode()
    return pieces == [text[start:stop] for start, stop in _spans([len(level) for level in levels])]


def _spans(lengths: list[int]) -> list[tuple[int, int]]:
    """The start and the stop of each of several texts, once they are joined."""
    return list(pairwise(np.cumsum([0, *lengths]).tolist()))


def levels_for_inputs(booster: Any, inputs: Inputs) -> dict[int, pd.Index]:
    """For each categorical column of the inputs, the levels by whose positions an estimator codes it."""
    columns = categorical_columns(inputs)
    stored = booster.get_categories(export_to_arrow=True).to_arrow() if columns else []
    levels = {}
    for column in columns:
        given = inputs.dtypes.iloc[column].categories
        array = stored[column][1] if stored else None
        levels[column] = given if array is None else _training_levels(array, given)
    return levels


def _training_levels(stored: Any, given: pd.Index) -> pd.Index:
    pieces = stored.cast("binary").to_pylist() if pd.api.types.is_string_dtype(given) else []
    if pieces and _garbles_to(given, pieces):
        # The given levels are those of training. But XGBoost confuses two that are alike once garbled.
        if len(set(pieces)) < len(pieces):
            raise Unsupported
        return given
    try:
        levels: pd.Index = pd.Index(stored.to_pylist())
    except UnicodeDecodeError:
        raise Unsupported from None
    return levels
