"""Encoding records: new cases, with a JSON value for each feature."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from explain.engines.bound import BoundModel
from explain.errors import InvalidRequest
from explain.models.agreement import differing_rows
from explain.models.binding.columns import NewLevel
from explain.stats.grids import cells
from explain.values import Cell, Floats


class EncodedRecords(NamedTuple):
    rows: Floats
    """As the engine takes them."""
    values: Sequence[Sequence[Cell]]
    """By feature and record, each value as it was understood."""
    new_levels: list[NewLevel]


def encode_records(bound: BoundModel, records: Sequence[Mapping[str, Cell]]) -> EncodedRecords:
    """By the rules that hold for the table's rows. `bound` must have no `fixed` values."""
    binding = bound.binding
    columns = {}
    values = []
    new_levels: list[NewLevel] = []
    for feature in binding.features:
        given = [record[feature] for record in records]
        columns[feature], new = binding.read(feature, given)
        understood = cells(columns[feature].array)
        for position, level in new.items():
            understood[position] = given[position]  # A categorical would show it as missing.
            new_levels.append(level)
        values.append(understood)
    frame = binding.assemble(columns)
    rows = bound.encode_features(frame)
    if new_levels:
        _require_own_predictions(bound, frame, rows, new_levels[0])
    return EncodedRecords(rows, values, new_levels)


def _require_own_predictions(bound: BoundModel, frame: pd.DataFrame, rows: Floats, new: NewLevel) -> None:
    """The engine was checked on the table's rows, of which none may have had a new level."""
    if differing_rows(bound.predict(rows), bound.model.predict(frame)).any():
        raise InvalidRequest(
            f"The level {new.level!r} of {new.feature!r} is new to the model, and cannot be passed on as it is. "
            "Add a row with that level to the dataset."
        )
