"""Single cases that a request names: rows of the table, by position or by id, or new records sent with it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from explain.core.given_cells import GivenCell
from explain.core.offsets import record_offsets
from explain.core.references import ArePositions, ColumnKey, KeysAreColumns, Position
from explain.core.row_ids import id_key
from explain.core.study import DATASET, Study
from explain.errors import InvalidRequest, listed
from explain.tables.frames import as_pandas
from explain.values import Cell, Ints
from explain.wording import joined

MAX_CASES = 10_000


def _as_records(given: Any) -> Any:
    records = as_pandas(given)
    return records.to_dict("records") if isinstance(records, pd.DataFrame) else records


Record = Annotated[dict[ColumnKey, GivenCell], KeysAreColumns]
Records = Annotated[list[Record], Field(min_length=1, max_length=MAX_CASES), BeforeValidator(_as_records)]
Rows = Annotated[list[Position], Field(max_length=MAX_CASES), ArePositions]
Ids = Annotated[list[GivenCell], Field(min_length=1, max_length=MAX_CASES), BeforeValidator(as_pandas)]


@dataclass(frozen=True)
class Cases:
    """Rows of the dataset, or records."""

    positions: Ints
    """In the dataset, or among the request's records."""
    records: Sequence[Record] | None = None

    @classmethod
    def of_records(cls, records: Sequence[Record]) -> "Cases":
        return cls(np.arange(len(records)), records)

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, block: slice) -> "Cases":
        return Cases(self.positions[block], None if self.records is None else self.records[block])

    @property
    def rows(self) -> Ints:
        """Their rows in the dataset. Records have none."""
        return self.positions if self.records is None else self.positions[:0]


def check_cases(
    study: Study, rows: Sequence[int] | None, ids: Sequence[Cell] | None, records: object, rows_field: str
) -> None:
    """Refuse two ways of naming cases at once, and rows that the dataset lacks. `rows_field` is the option's name."""
    given = [name for name, cases in [(rows_field, rows), ("ids", ids), ("records", records)] if cases is not None]
    if len(given) > 1:
        raise InvalidRequest(f"Give {joined(given[:2], conjunction='or')}, not both.", f"analysis.{given[1]}")
    n_rows = study.tables[DATASET].n_rows
    beyond = [row for row in rows or () if row >= n_rows]
    if beyond:
        message = f"The dataset has rows 0 to {n_rows - 1}, but {rows_field} names {listed(beyond)}."
        raise InvalidRequest(f"{message} Give positions, not labels of an index.", f"analysis.{rows_field}")
    if ids:
        _check_ids(study, ids)


def _check_ids(study: Study, ids: Sequence[Cell]) -> None:
    if study.roles.id_column is None:
        raise InvalidRequest("ids needs id_column: the column that names the dataset's rows.", "id_column")
    repeated = [key for key, count in Counter(map(id_key, ids)).items() if count > 1]
    if repeated:
        raise InvalidRequest(f"ids repeats {listed(repeated)}. Name each case once.", "analysis.ids")


def check_records(study: Study, records: Sequence[Record] | None) -> None:
    """Refuse all of the records if one lacks a feature or its offset."""
    if not records:
        return
    features = study.features
    for number, record in enumerate(records):
        try:
            require_features(record, features)
            record_offsets([record], study.roles.offset, study.dataset)
        except InvalidRequest as error:
            raise InvalidRequest(f"Record {number}: {error}", "analysis.records") from None


def require_features(record: Record, features: Sequence[str]) -> None:
    absent = [feature for feature in features if feature not in record]
    if absent:
        message = f"It lacks {listed(absent)}. Give every feature, with null for a missing value."
        raise InvalidRequest(message, "analysis.records")
