"""Which of the user's columns their own code is given: those that have no role, and any other that it reads by name."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import pandas as pd

from explain.core.user_data import UserData
from explain.errors import ExplainError, Mismatch, PredictionFailed
from explain.models.live import as_model
from explain.models.model import Model
from explain.models.single_thread import without_native_errors
from explain.models.snapshots import as_of, take_snapshot
from explain.tables.frames import column_name
from explain.wording import unused_name


def model_on(given: Any, user_data: UserData) -> Model:
    """The `Model` for an object that the user handed to the library."""
    reserved = user_data.roles.reserved
    columns = user_data.columns_except(reserved)
    try:
        model = as_model(given, columns, user_data.target, user_data.original)
    except (PredictionFailed, Mismatch):
        with_role_columns = _with_role_columns(given, user_data)
        if with_role_columns is None:
            raise
        return with_role_columns
    if model.info.url:
        return as_of(model, take_snapshot(model, user_data.table, reserved))
    if not reserved or _predicts(model, columns):
        return model
    return _with_role_columns(given, user_data) or model


def _with_role_columns(given: Any, user_data: UserData) -> Model | None:
    """The model with the fewest columns of roles that let it predict, if there are such."""
    reserved = [name for name in user_data.roles.reserved if name in user_data.table.info.names]
    for added in _subsets(reserved):
        columns = user_data.columns_except(set(reserved) - set(added))
        model = _working_model(given, columns, user_data)
        if model is None:
            continue
        # Code that only counts its columns would take the target in place of a feature that the data lacks.
        if not any(_working_model(given, _renamed(columns, name), user_data) for name in added):
            return model
    return None


def _subsets(names: Sequence[str]) -> Iterator[tuple[str, ...]]:
    for size in range(1, len(names) + 1):
        yield from combinations(names, size)


def _renamed(columns: pd.DataFrame, name: str) -> pd.DataFrame:
    names = [column_name(label) for label in columns.columns]
    other = unused_name(name, names)
    labels = [other if own == name else label for own, label in zip(names, columns.columns, strict=True)]
    return columns.set_axis(labels, axis=1)


def _working_model(given: Any, columns: pd.DataFrame, user_data: UserData) -> Model | None:
    with without_native_errors():
        try:
            model = as_model(given, columns, user_data.target, user_data.original)
        except ExplainError:
            return None
        return model if _predicts(model, columns) else None


def _predicts(model: Model, columns: pd.DataFrame) -> bool:
    """Making a `Model` calls a function, but not a first step that records no column names. This calls that step."""
    if not model.possibly_unread or model.column_names != list(columns):
        return True
    try:
        model.predict(columns.head())
    except PredictionFailed:
        return False
    return True
