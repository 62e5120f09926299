"""Checking that an uploaded model gives the predictions that its user got from it at home."""

from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from explain.core.offsets import checked_offsets
from explain.errors import InvalidRequest, Mismatch, listed
from explain.models.info import ModelInfo
from explain.models.offsets import add_offsets
from explain.tables.info import TableInfo
from explain.values import Cell, Floats, Value

if TYPE_CHECKING:
    from explain.core.workspace import Workspace
    from explain.models.model import Model

MAX_ROWS = 1000
TOLERANCE = 1e-5
"""As a share of the largest prediction. It leaves room for single precision on another processor."""

Predictions = Annotated[list[float | list[float]], Field(min_length=1, max_length=MAX_ROWS)]


class KnownCases(Value):
    """Cases and your own predictions for them, which come with a model."""

    records: Annotated[list[dict[str, Cell]], Field(min_length=1, max_length=MAX_ROWS)] | None = None
    """A few cases, as objects. The model is refused unless it gives `predictions` for them."""
    predictions: Predictions | None = None
    """Your own prediction for each of `records`: a number, or a list with one for each class."""

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if len(self.records or []) != len(self.predictions or []):
            raise ValueError("Give one of `predictions` for each of `records`.")
        return self

    def verify(self, model: "Model") -> None:
        from explain.models.binding.bind import bind
        from explain.tables.table import Table

        if self.records and self.predictions:
            expected = _as_matrix(self.predictions, model.info, "predictions")
            rows = np.arange(len(self.records))
            found = model.predict(bind(model, Table.from_records(self.records)).frame(rows))
            _compare(found, expected, [f"record {row}" for row in rows], "The model", "predictions")


class KnownRows(Value):
    """Rows of the dataset, and your own predictions for them."""

    rows: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1, max_length=MAX_ROWS)]
    """Counted from 0."""
    predictions: Predictions
    """For each row: a number, or a list with one for each class. If the job has an offset, they include it."""

    def check(self, model: ModelInfo, table: TableInfo) -> None:
        """Refuse what the metadata shows to be wrong."""
        if len(self.rows) != len(self.predictions):
            raise InvalidRequest("Give one of `predictions` for each of `rows`.", "expected")
        if max(self.rows) >= table.n_rows:
            raise InvalidRequest(
                f"The dataset has no row {max(self.rows)}: its last is {table.n_rows - 1}.", "expected"
            )
        _as_matrix(self.predictions, model, "expected")

    def verify(self, name: str, workspace: "Workspace") -> None:
        model = workspace.model
        found = model.predict(workspace.binding.frame(np.array(self.rows)))
        if workspace.roles.offset is not None:
            is_known = np.zeros(workspace.dataset.info.n_rows, dtype=bool)
            is_known[self.rows] = True  # Other rows may lack an offset, if `where` drops them.
            offsets = checked_offsets(workspace.dataset, workspace.roles.offset, is_known)[self.rows]
            found = add_offsets(found, offsets, model.info, model.offset_rule)
        expected = _as_matrix(self.predictions, model.info, "expected")
        _compare(found, expected, [f"row {row}" for row in self.rows], f"The model {name!r}", "expected")


def _as_matrix(predictions: list[float | list[float]], model: ModelInfo, field: str) -> Floats:
    rows = [np.atleast_1d(prediction) for prediction in predictions]
    if any(len(row) != len(model.outputs) for row in rows):
        raise InvalidRequest(f"Each prediction must have one number for each of {listed(model.outputs)}.", field)
    return np.array(rows, dtype=np.float64)


def _compare(found: Floats, expected: Floats, cases: list[str], subject: str, field: str) -> None:
    errors = np.abs(found - expected)
    is_wrong = errors > TOLERANCE * np.abs(expected).max()
    n_wrong = int(is_wrong.any(axis=1).sum())
    if n_wrong:
        case, output = np.unravel_index(errors.argmax(), errors.shape)
        raise Mismatch(
            f"{subject} does not reproduce {n_wrong} of your {len(cases)} predictions: for {cases[case]} it gives "
            f"{found[case, output]:.7g} here, and you had {expected[case, output]:.7g}. Check that it is the same "
            "model, and that the columns have the order, types and categories that it was trained on.",
            field,
        )
