"""The `offset` role: checking it against the models and the table, and reading its values."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from explain.core.roles import Roles
from explain.errors import InvalidRequest, Mismatch, suggestion
from explain.models.info import ModelInfo
from explain.models.offsets import offset_link
from explain.tables.info import TableInfo
from explain.tables.table import Table
from explain.values import LARGEST, Bools, Cell, Floats

ZERO = "zero"
"""As the offset, it stands for 0 in every row, unless a column has that name."""


def is_zero_offset(offset: str | None, table: TableInfo) -> bool:
    return offset == ZERO and ZERO not in table.names


def check_takes_offset(name: str, model: ModelInfo, roles: Roles) -> None:
    """Refuse an offset that the model cannot take, and the lack of one that it needs."""
    if roles.offset is not None:
        offset_link(model)
    elif model.needs_offset:
        raise Mismatch(
            f"{name!r} was fitted with an offset or an exposure, and its predictions are wrong without one. "
            "Give `offset`: the column that was added on the link scale, which for an exposure is its logarithm. "
            f"For a rate per unit of exposure, give the offset {ZERO!r}.",
            "offset",
        )


def check_offset_column(roles: Roles, table: TableInfo, *, allow_missing: bool = False) -> None:
    """Refuse what the table's metadata shows to be no offset."""
    name = roles.offset
    if name is None or is_zero_offset(name, table):
        return
    if name not in table.names:
        raise InvalidRequest(f"The dataset has no column {name!r}. {suggestion(name, table.names)}", "offset")
    if name == roles.target:
        raise InvalidRequest(f"The target {name!r} cannot be the offset too.", "offset")
    column = table.column(name)
    if column.n_missing and not allow_missing:
        raise InvalidRequest(
            f"The offset is missing in {column.n_missing:,} rows. Fill it in, or drop those rows.", "offset"
        )
    if column.type not in ("number", "integer"):
        raise InvalidRequest(f"An offset must be a number, but {name!r} holds {column.type}.", "offset")


def check_offset_is_no_feature(roles: Roles, features: Collection[str]) -> None:
    if roles.offset in features:
        raise InvalidRequest(
            f"The offset {roles.offset!r} is also a feature of the model, and an offset is never varied. If the model "
            "was fitted with both, give a copy of the column as the offset. If not, leave out `offset`.",
            "offset",
        )


def read_offsets(table: Table, name: str) -> Floats:
    """The offset of each of the table's rows, unchecked. A workspace's `bound` has checked those that `where` keeps."""
    if is_zero_offset(name, table.info):
        return np.zeros(table.info.n_rows)
    offsets: Floats = table.column(name).to_numpy(np.float64, na_value=np.nan)
    return offsets


def checked_offsets(table: Table, name: str, is_kept: Bools | None = None) -> Floats:
    """The same, if all are finite. It is 0 in rows that are not kept, whatever they hold."""
    offsets = read_offsets(table, name)
    if is_kept is not None:
        offsets = np.where(is_kept, offsets, 0)
    is_invalid = ~(np.abs(offsets) <= LARGEST)
    if is_invalid.any():
        row = is_invalid.argmax()
        advice = "That is the logarithm of an exposure of 0: drop such rows." if offsets[row] == -np.inf else ""
        message = f"An offset must be finite, but {name!r} is {offsets[row]:g} in row {row}."
        raise InvalidRequest(f"{message} {advice or 'Correct it, or drop the row.'}", "offset")
    return offsets


def record_offsets(records: Sequence[Mapping[str, Cell]], name: str | None, table: TableInfo) -> Floats:
    """The offset of each record, which it holds under the column's name. All 0 if the offset is no column."""
    if name is None or is_zero_offset(name, table):
        return np.zeros(len(records))
    given = pd.Series([record.get(name) for record in records], dtype=object)
    offsets: Floats = pd.to_numeric(given, errors="coerce").to_numpy(np.float64)
    is_invalid = ~(np.abs(offsets) <= LARGEST)
    if is_invalid.any():
        raise InvalidRequest(
            f"It needs its offset: a finite number under {name!r}. For a rate per unit of exposure, that is 0.",
            "analysis.records",
        )
    return offsets
