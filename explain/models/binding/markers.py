"""None and NaN. A table has one kind of missing value, but encoders and the user's own code can tell several apart.

Here, `own` is a column as the user's DataFrame holds it. A table from a file has none.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from explain.errors import Mismatch, listed
from explain.models.binding.columns import BoundColumn
from explain.models.binding.expectations import Expectation
from explain.models.binding.levels import is_missing
from explain.values import Bools, Note

_NAN_AS_INTEGER = np.iinfo(np.int64).min


def completed_by(expected: Expectation, own: pd.Series | None) -> Expectation:
    """What a model expects of a column. If it reveals too little, it expects Python objects as the user holds them."""
    if own is None or own.dtype != object or not _reveals_nothing(expected):
        return expected
    return replace(
        expected,
        missing_markers=own[own.isna()].tolist()[:1] or expected.missing_markers,
        needs_objects=pd.api.types.infer_dtype(own.dropna()) in ("integer", "boolean"),
    )


def with_own_markers(column: BoundColumn, expected: Expectation, own: pd.Series | None) -> pd.Series:
    """The column's values. Where the model may tell None from NaN, each missing cell is the one that the user has."""
    values = column.values
    if own is None:
        if expected.tells_none_from_nan and values.hasnans:
            raise Mismatch(
                f"In training, {column.name!r} held both None and NaN, and the model takes them for different levels. "
                "A file does not say which of them a missing value is. Give the library's `Explainer` the DataFrame, "
                "or fit the model again with one kind of missing value."
            )
        return values
    if values.dtype != object or own.dtype != object:
        return values
    is_missing = own.isna().to_numpy()
    markers = own.to_numpy()[is_missing]
    shares_none = expected.knows_none and any(marker is None for marker in markers)
    if not shares_none and not _reveals_nothing(expected):
        return values
    cells = values.to_numpy(copy=True)
    cells[is_missing] = markers
    return pd.Series(cells, dtype=object)


def require_nan_was_missing(column: BoundColumn, expected: Expectation) -> None:
    """Refuse a column with missing values if the model learnt those as a huge integer."""
    if _NAN_AS_INTEGER in expected.known_levels and column.values.hasnans:
        raise Mismatch(
            f"The model took the missing values of {column.name!r} for the level {_NAN_AS_INTEGER}, which is what "
            "pandas makes of NaN when it joins categoricals of integers. Fit it again with that column as floats."
        )


def changed_markers(own: pd.Series, values: pd.Series) -> Bools:
    """The rows in which the user has one marker, such as None or "?", and the bound `values` have another."""
    return np.array([_is_other_marker(cell, value) for cell, value in zip(own, values, strict=True)], dtype=bool)


def _is_other_marker(cell: object, value: object) -> bool:
    if not (pd.api.types.is_scalar(cell) and is_missing(cell) and is_missing(value)):
        return False
    if isinstance(cell, str) and isinstance(value, str):
        return cell.strip() != value.strip()
    return isinstance(cell, str) or isinstance(value, str) or (cell is None) != (value is None)


def marker_notes(column: BoundColumn, expected: Expectation, own: pd.Series | None) -> list[Note]:
    """How missing values were read, where no comparison with the user's own model can confirm it."""
    if own is None:
        if not (expected.knows_none and expected.may_hide_nan and column.values.hasnans):
            return []
        message = (
            f"The missing values of {column.name!r} count as None, a level that the model's imputer lets pass. "
            "If some were NaN, which it fills, give the library's `Explainer` the DataFrame."
        )
        return [Note(code="missing-markers", message=message)]

    if own.dtype.kind != "O" or expected.categories is not None or not column.values.hasnans:
        return []
    cells = own[column.values.isna().to_numpy()]
    markers = [cell for cell in cells.dropna().unique() if isinstance(cell, str)]
    if own.dtype == object and column.values.dtype == object and expected.levels and not expected.knows_none:
        markers += [None] if any(cell is None for cell in cells) else []  # type: ignore[list-item]
    if not markers:
        return []
    message = f"In {column.name!r}, these count as missing, though the model does not know them: {listed(markers, 5)}."
    return [Note(code="missing-markers", message=message)]


def _reveals_nothing(expected: Expectation) -> bool:
    """Whether no encoder or model is known to read the column, and no imputer takes some text for missing."""
    has_text_marker = any(isinstance(marker, str) for marker in expected.missing_markers)
    return expected.uses == {"unknown"} and expected.categories is None and not has_text_marker
