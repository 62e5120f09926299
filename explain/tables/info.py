"""What is known of a table without opening it."""

from typing import Literal

from explain.values import Value

ColumnType = Literal["number", "integer", "boolean", "date", "text"]


class ColumnInfo(Value):
    """One column, typed from its contents alone. A model may read it otherwise: codes as levels, say."""

    name: str
    type: ColumnType
    n_missing: int
    levels: list[str] | None = None
    """The distinct values that are present, as `str` writes them, if there are at most 100."""


class TableInfo(Value):
    n_rows: int
    columns: list[ColumnInfo]
    hash: str
    """Identifies the contents."""

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def column(self, name: str) -> ColumnInfo:
        return self.columns[self.names.index(name)]
