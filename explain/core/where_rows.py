"""Which of a table's rows `where` keeps."""

import re

import numpy as np
import pandas as pd

from explain.core.where import Bounds, Condition, Where, values_of, where_text
from explain.core.where_values import Distinct, Levels, distinct_of, with_order
from explain.errors import InvalidRequest, suggestion
from explain.tables.info import ColumnInfo, TableInfo
from explain.tables.table import Table
from explain.values import Bools, Cell
from explain.wording import counted

# Such as 007, which a file may hold beside 7. Both are read as the same number.
LEADING_ZERO = re.compile(r"0\d")


def check_where(where: Where, table: TableInfo) -> None:
    """Refuse what the table's metadata shows to be wrong."""
    require_where_columns(where, table)
    for name, condition in where.items():
        column = table.column(name)
        if isinstance(condition, dict):
            _check_bounds(column, condition)
        # With missing values, the levels may lack one that is spelled like those, such as `NA`.
        elif column.type == "text" and column.levels and not column.n_missing:
            levels = Levels(name, pd.Index(column.levels))
            for value in values_of(condition):
                if value is not None and not levels.equal_to(value):
                    raise _absent(levels, value)


def require_where_columns(where: Where, table: TableInfo) -> None:
    names = table.names
    for name in where:
        if name not in names:
            raise InvalidRequest(
                f"where names {name!r}, but no column has that name. {suggestion(name, names)}", "where"
            )


def kept_rows(table: Table, where: Where, *, allow_absent: bool = False) -> Bools:
    """Whether each row meets every condition. A value that no row has is taken for a slip, unless `allow_absent`."""
    require_where_columns(where, table.info)
    by_column = {name: _meets(table, name, condition, allow_absent) for name, condition in where.items()}
    is_kept: Bools = np.logical_and.reduce(list(by_column.values()))
    if not is_kept.any():
        counts = [
            f"{where_text({name: where[name]})} in {counted(int(meets.sum()), 'row')}"
            for name, meets in by_column.items()
        ]
        raise InvalidRequest(f"where keeps no row: {'; '.join(counts)}. Loosen a condition.", "where")
    return is_kept


def _check_bounds(column: ColumnInfo, bounds: Bounds) -> None:
    """Bounds that are text must wait for the rows, which show whether the levels have an order."""
    numbers = [bound for bound in bounds.values() if isinstance(bound, int | float)]
    if column.type == "text" and column.levels and numbers:
        with_order(Levels(column.name, pd.Index(column.levels))).span(numbers[0])
    if len(numbers) == 2 and column.holds_numbers:
        _require_ascending(column.name, bounds, bounds["min"], bounds["max"])


def _meets(table: Table, name: str, condition: Condition, allow_absent: bool) -> Bools:
    column = table.column(name)
    codes, values = column.factorize()
    distinct = distinct_of(name, pd.Index(values))
    # A missing value's code is -1, which takes the last item.
    is_chosen = np.zeros(len(values) + 1, dtype=bool)
    if isinstance(condition, dict):
        if len(values):
            is_chosen[:-1] = _within(distinct, condition, column)
        return is_chosen.take(codes)

    written = table.written(name)
    spellings = set() if written is None else set(written.dropna().unique())
    chosen: list[int] = []
    as_written = []
    for value in values_of(condition):
        if value is None:
            is_chosen[-1] = True
            continue
        is_code = value in spellings and LEADING_ZERO.match(str(value))
        positions = [] if is_code else distinct.equal_to(value)
        chosen += positions
        if not positions and value in spellings:
            as_written.append(value)  # such as `NA` for North America, which was read as missing
        elif not positions and not allow_absent:
            raise _absent(distinct, value)
    is_chosen[chosen] = True
    meets: Bools = is_chosen[codes]
    return meets if written is None or not as_written else meets | written.isin(as_written).to_numpy(bool)


def _within(distinct: Distinct, bounds: Bounds, column: pd.Series) -> Bools:
    if isinstance(distinct, Levels) and isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return _within_categories(distinct, bounds, Levels(distinct.name, column.dtype.categories))
    distinct = with_order(distinct)
    is_within = np.ones(len(distinct.values), dtype=bool)
    lowest = highest = None
    if "min" in bounds:
        lowest, _ = distinct.span(bounds["min"])
        is_within &= distinct.at_least(lowest)
    if "max" in bounds:
        _, highest = distinct.span(bounds["max"])
        is_within &= distinct.at_most(highest)
    _require_ascending(distinct.name, bounds, lowest, highest)
    return is_within


def _within_categories(present: Levels, bounds: Bounds, categories: Levels) -> Bools:
    """By the order of an ordered categorical."""

    def rank(bound: Cell) -> int:
        positions = categories.equal_to(bound)
        if not positions:
            raise _absent(categories, bound)
        return positions[0]

    lowest = rank(bounds["min"]) if "min" in bounds else 0
    highest = rank(bounds["max"]) if "max" in bounds else len(categories.values)
    _require_ascending(present.name, bounds, lowest, highest)
    ranks = categories.values.get_indexer(present.values)
    return (lowest <= ranks) & (ranks <= highest)


def _require_ascending(name: str, bounds: Bounds, lowest: object, highest: object) -> None:
    try:
        is_reversed = lowest > highest  # type: ignore[operator]
    except TypeError:
        return  # One end is open, or only one has a time zone.
    if is_reversed:
        message = f"In where, the min of {name!r} is above its max: {bounds['min']!r} and {bounds['max']!r}. Swap them."
        raise InvalidRequest(message, "where")


def _absent(distinct: Distinct, value: Cell) -> InvalidRequest:
    advice = distinct.advice(value) if len(distinct.values) else "It is missing in every row."
    return InvalidRequest(f"where asks for {value!r} in {distinct.name!r}, but no row has that. {advice}", "where")
