"""A table's columns, in the form that one model saw in training."""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from functools import cache
from typing import Protocol, Self

import pandas as pd

from explain.errors import InvalidRequest, listed, suggestion
from explain.models.binding.codes import require_codes
from explain.models.binding.columns import BoundColumn, Kind, NewLevel, NumberColumn, TextColumn, time_column
from explain.models.binding.expectations import DistinctValues, Expectation
from explain.models.binding.frame_rows import FrameRows
from explain.models.binding.hashed_column import HashedColumn
from explain.models.binding.level_column import LevelColumn
from explain.models.binding.markers import completed_by, marker_notes, require_nan_was_missing, with_own_markers
from explain.models.binding.matching import feature_columns, is_positional
from explain.models.binding.row_index import Predict, RowIndex
from explain.models.info import ModelInfo
from explain.tables.table import Table
from explain.values import Cell, Floats, Ints, Note


class BindableModel(Protocol):
    """What binding needs of a `Model`."""

    info: ModelInfo
    labels: pd.Index

    def expectations(self, distinct_values: DistinctValues) -> list[Expectation]: ...


class Binding:
    """One table's columns, converted for one model. Make one with `bind`. It never changes, so threads may share it."""

    def __init__(
        self, labels: pd.Index, columns: list[BoundColumn], expectations: list[Expectation], notes: list[Note]
    ) -> None:
        self.features = [column.name for column in columns]
        """The dataset's names for the model's features, in the model's order."""
        self.expectations = dict(zip(self.features, expectations, strict=True))
        """What the model expects of each feature."""
        self.n_rows = len(columns[0].values)
        self.notes = notes + [note for column in columns for note in column.notes]
        self.index: RowIndex | None = None
        """The user's index, if the model reads it. Otherwise every frame gets a fresh one."""
        self._labels = labels
        self._columns = {column.name: column for column in columns}
        self._rows = FrameRows(self.assemble({column.name: column.values for column in columns}))

    def with_index(self, index: RowIndex) -> Self:
        """A copy whose frames have the rows' own labels."""
        binding = copy(self)
        binding.index = index
        binding.notes = [*self.notes, index.note]
        return binding

    def frame(self, rows: Ints) -> pd.DataFrame:
        """These rows of the table, ready for the model."""
        frame = self._rows.take(rows)
        if self.index is not None:
            frame.index = self.index.labels.take(rows)
        return frame

    def call(self, predict: Predict, frame: pd.DataFrame) -> Floats:
        """`predict(frame)`, for rows of this binding's frames that may have been picked out or repeated."""
        if self.index is None:
            return predict(frame.set_axis(pd.RangeIndex(len(frame))))
        return self.index.call(predict, frame)

    def column(self, feature: str) -> pd.Series:
        """A feature's values in every row of the table, ready for the model. Callers must not change it."""
        return self._find(feature).values

    def kind(self, feature: str) -> Kind:
        return self._find(feature).kind

    def convert(self, feature: str, cells: Sequence[Cell]) -> pd.Series:
        """A request's JSON values, converted by the same rules as the table's own. None is a missing value."""
        return self._find(feature).convert(cells).rename(feature)

    def read(self, feature: str, cells: Sequence[Cell]) -> tuple[pd.Series, dict[int, NewLevel]]:
        """Records' values. Unlike `convert`, it takes levels that are new to the model, and gives those by position."""
        return self._find(feature).read(cells)

    def assemble(self, columns: Mapping[str, pd.Series], originals: Ints | None = None) -> pd.DataFrame:
        """A frame for the model, from a result of `column` or `convert` for each feature. Rows align by position.

        They are variants of the table's rows at `originals`, whose labels they get if the model reads those.
        """
        ordered = [column.for_model(columns[name].reset_index(drop=True)) for name, column in self._columns.items()]
        if len({len(column) for column in ordered}) > 1:
            raise ValueError("The columns differ in length.")
        frame = pd.DataFrame(dict(enumerate(ordered)), copy=False).set_axis(self._labels, axis=1)
        if self.index is not None and originals is not None:
            frame.index = self.index.labels.take(originals)
        return frame

    def _find(self, feature: str) -> BoundColumn:
        if feature not in self._columns:
            raise InvalidRequest(f"The model has no feature {feature!r}. {suggestion(feature, self.features)}")
        return self._columns[feature]


def bind(
    model: BindableModel,
    table: Table,
    reserved: Collection[str] = (),
    own_column: Callable[[str], pd.Series] | None = None,
) -> Binding:
    """`reserved` names the columns that have a role, such as the target and the weights.

    If the table was made from a DataFrame, `own_column` gives a column as that holds it.
    """
    names = feature_columns(model.info, table.info, reserved)

    @cache
    def distinct_values(position: int) -> pd.Index:
        values: pd.Index = pd.Index(_as_written(table, names[position]).drop_duplicates().dropna())
        return values

    expectations = []
    columns = []
    for name, revealed in zip(names, model.expectations(distinct_values), strict=True):
        own = None if own_column is None else own_column(name)
        expected = completed_by(revealed, own)
        column = _bind_column(table, name, expected)
        column.values = with_own_markers(column, expected, own).rename(name)
        require_nan_was_missing(column, expected)
        column.notes = [*column.notes, *marker_notes(column, expected, own)]
        expectations.append(expected)
        columns.append(column)
    notes = []
    if is_positional(model.info, table.info):
        message = f"The model has no feature names, so it takes the columns by position: {listed(names)}."
        notes.append(Note(code="matched-by-position", message=message))
    if model.info.gives_only_labels:
        message = (
            "The model gives only labels, so each probability is 0 or 1, and an average is the share of rows that get "
            'the label. Give its probabilities if it has any, or the hint link="identity" if your code is a regressor.'
        )
        notes.append(Note(code="labels-only", message=message))
    return Binding(model.labels, columns, expectations, notes)


def _bind_column(table: Table, name: str, expected: Expectation) -> BoundColumn:
    """What the model expects decides first, and the column's own type second."""
    typed = table.column(name)
    require_codes(name, typed, expected)
    if expected.categories is not None or (expected.levels and "number" not in expected.uses):
        return LevelColumn(name, typed, table.written(name), expected)
    if expected.hashed is not None and expected.uses <= {"label", "unknown"}:
        return HashedColumn(name, typed, table.written(name), expected)
    if "text" in expected.uses:
        return TextColumn(name, _as_written(table, name).astype("str").fillna(""), missing_value="")
    written = table.written(name) if expected.holds_text and "number" not in expected.uses else None
    if written is not None:
        return TextColumn(name, written.astype("str").where(typed.notna()))
    times = time_column(name, typed)
    if times is not None:
        return times

    # A reader of levels that lists none takes their codes, which are numbers.
    is_read_as_number = bool(expected.uses & {"number", "level"})
    sample_is_numeric = expected.dtype is not None and expected.dtype.kind in NumberColumn.DTYPE_KINDS
    if is_read_as_number or sample_is_numeric or typed.dtype.kind in NumberColumn.DTYPE_KINDS:
        return NumberColumn(name, typed, expected)
    if isinstance(typed.dtype, pd.CategoricalDtype):
        return LevelColumn(name, typed, None, Expectation(categories=typed.dtype))
    text = typed if expected.dtype is None else typed.astype(expected.dtype)
    missing_value = expected.missing_value
    if not isinstance(missing_value, float):  # Only a column of objects can hold None.
        text = text.astype(object).where(text.notna(), missing_value)
    return TextColumn(name, text, missing_value)


def _as_written(table: Table, name: str) -> pd.Series:
    """The column's text as its file had it, if the table kept that. Otherwise its typed values."""
    written = table.written(name)
    return table.column(name) if written is None else written
