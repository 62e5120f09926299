"""From the data and the roles that a user hands to the library, to a table and the names of its columns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from explain.core.roles import COLUMN_ROLES, Roles
from explain.core.row_ids import INDEX_AS_ID
from explain.core.study import matched_roles
from explain.errors import InvalidRequest
from explain.tables.frames import as_frame, as_pandas, column_name, in_memory
from explain.tables.table import Table, check_names


@dataclass(frozen=True)
class UserData:
    table: Table
    """The user's columns, and one for each role that was given as values."""
    roles: Roles
    """With the table's own names for the columns."""
    frame: pd.DataFrame | None = None
    """The user's frame in pandas, with its own labels and index. None if they gave a `Table`."""
    original: Any = None
    """That frame or array in the library that it came in."""

    @classmethod
    def of(cls, data: Any, given_roles: Mapping[str, Any]) -> Self:
        """A role that takes a column may be its name, or a value for each row."""
        if isinstance(data, Table):
            return cls(data, matched_roles(Roles(**given_roles), data.info.names))
        original = in_memory(data)
        frame = as_frame(original)
        names = [column_name(label) for label in frame.columns]
        check_names(names)

        columns = frame.set_axis(names, axis=1)
        named = dict(given_roles)
        for role in COLUMN_ROLES:
            given = as_pandas(given_roles.get(role))
            if isinstance(given, tuple) and given in frame.columns:
                named[role] = column_name(given)
            elif pd.api.types.is_list_like(given):
                values = _value_for_each_row(given, len(frame), role)
                if isinstance(original, pd.DataFrame) and isinstance(given_roles[role], pd.Series | pd.DataFrame):
                    _require_same_rows(values.index, frame.index, role)
                named[role] = _add_column(columns, values, role)
        if named.get("id_column") == INDEX_AS_ID and INDEX_AS_ID not in columns:
            columns[INDEX_AS_ID] = _labels_of(frame.index)
        table = Table.from_frame(columns)
        return cls(table, matched_roles(Roles(**named), table.info.names), frame, original)

    @property
    def index(self) -> pd.Index | None:
        """The labels of the rows, if they came as a pandas frame."""
        return self.original.index if isinstance(self.original, pd.DataFrame) else None

    @property
    def has_own_nulls(self) -> bool:
        """Whether the data came in a form that tells None from NaN among levels."""
        return isinstance(self.original, pd.DataFrame | np.ndarray)

    @property
    def target(self) -> pd.Series | None:
        """None too if the role names no column, which the study then refuses."""
        name = self.roles.target
        return self.table.column(name) if name is not None and name in self.table.info.names else None

    def columns_except(self, reserved: Collection[str]) -> pd.DataFrame:
        """The user's other columns, under their own labels."""
        if self.frame is None:
            names = [name for name in self.table.info.names if name not in reserved]
            return pd.DataFrame({name: self.table.column(name) for name in names}, copy=False)
        return self.frame.loc[:, [column_name(label) not in reserved for label in self.frame.columns]]


def _labels_of(index: pd.Index) -> pd.Index:
    """One value for each row. The label `("a", 1)` of a MultiIndex becomes `a_1`, as that of a column does."""
    return pd.Index(map(column_name, index)) if isinstance(index, pd.MultiIndex) else index


def _value_for_each_row(given: Any, n_rows: int, role: str) -> pd.Series:
    values = pd.DataFrame(given)
    if values.shape != (n_rows, 1):
        raise InvalidRequest(
            f"{role} must name a column, or hold one value for each of the {n_rows:,} rows. "
            f"It has the shape {values.shape}.",
            role,
        )
    return values.iloc[:, 0]


def _require_same_rows(index: pd.Index, data_index: pd.Index, role: str) -> None:
    """Refuse values whose index shows that they may belong to other rows than those at their positions.

    An index that merely counts the rows says nothing of which rows they are, as after `reset_index`.
    """
    if index.equals(data_index):
        return
    by_position = f"If they are in the data's order already, pass {role}.to_numpy()."
    if index.isin(data_index).all():
        message = f"The index of {role} has the data's rows in another order. Pass {role}.loc[data.index]."
        raise InvalidRequest(f"{message} {by_position}", role)
    row_numbers = pd.RangeIndex(len(index))
    if not index.equals(row_numbers) and not data_index.equals(row_numbers):
        [label] = index[~index.isin(data_index)][:1].tolist()
        message = f"The index of {role} names rows that the data lacks, such as {label!r}. Give the same rows' values."
        raise InvalidRequest(f"{message} {by_position}", role)


def _add_column(frame: pd.DataFrame, values: pd.Series, role: str) -> str:
    """Add the values to the frame, unless it has them already, and return their column's name."""
    column = values.set_axis(frame.index)
    name = column_name(column.name) if isinstance(column.name, str | tuple) else role
    if role == "offset" and not (name in frame.columns and frame[name].equals(column)):
        name = role  # The logarithm of a Series keeps its name, such as `exposure`, which no longer describes it.
    while name in frame.columns and not frame[name].equals(column):
        name += "_"
    frame[name] = column
    return name
