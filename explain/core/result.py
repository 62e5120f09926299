"""What every result has in common."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from explain.core.page import page_of
from explain.core.provenance import Provenance
from explain.engines.base import EngineName
from explain.errors import InvalidRequest
from explain.models.info import Scale
from explain.plotting.chart import Chart
from explain.plotting.selection import ChartSelection
from explain.plotting.table_formats import TABLE_WRITERS, TableFormat, table_format_of
from explain.plotting.view import view_of
from explain.values import Note, Value


class ModelResult(Value):
    """What a result says of one model."""

    name: str
    engine: EngineName
    """How the predictions were made. Every engine gives the same answer."""
    scale: Scale
    """What the model predicts: a regressor's response, probabilities, or decision scores."""


class Result(Value):
    """What a method returns. Its fields are the keys of the JSON that the service sends."""

    method: str
    n_rows: int
    """How many rows were used."""
    notes: list[Note]
    provenance: Provenance
    if TYPE_CHECKING:  # Each subclass declares it, with its own kind of `ModelResult`.
        models: Sequence[ModelResult]

    def findings(self) -> list[str]:
        """What it shows, in a few plain sentences."""
        return view_of(self).findings()

    def to_frame(self) -> pd.DataFrame:
        """The result as one flat table."""
        return pd.DataFrame(view_of(self).records())

    def to_csv(self) -> str:
        """The table of `to_frame`. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
        return self._table("csv").decode()

    def to_parquet(self) -> bytes:
        """The table of `to_frame`, as a Parquet file. A column that mixes numbers with other values is text there."""
        return self._table("parquet")

    def save_table(self, path: str | os.PathLike[str]) -> None:
        """Write the table to a `.csv` or `.parquet` file. It is written in pieces, so it may be of any size."""
        write = TABLE_WRITERS[table_format_of(Path(path))]
        with Path(path).open("wb") as file:
            write(view_of(self).table_blocks, file)

    def chart(
        self,
        *,
        features: str | Sequence[str] | None = None,
        models: str | Sequence[str] | None = None,
        output: object = None,
    ) -> Chart:
        """Its picture, which a notebook shows and `save` writes to a file.

        By default it has every model and the leading features. `output` names the class to draw.
        """
        view = view_of(self)
        selection = ChartSelection.of(features, models, output)
        if selection != ChartSelection():
            selection.check(view.chart_options())
        figures = [figure for figure in view.figures(selection) if figure.panels]
        if not figures:
            raise InvalidRequest("There is nothing to draw for this choice of features, models and output.")
        return Chart(figures)

    def to_html(self) -> str:
        """A page with the findings, charts, notes and provenance. It needs no script and no network."""
        return self._html(whole=True)

    def estimator(self) -> Any | None:
        """The fitted model that the method made, if it makes one. This imports scikit-learn."""
        return None

    def _table(self, format: TableFormat) -> bytes:
        file = io.BytesIO()
        TABLE_WRITERS[format](view_of(self).table_blocks, file)
        return file.getvalue()

    def _repr_html_(self) -> str:
        return self._html(whole=False)

    def _html(self, *, whole: bool) -> str:
        names = [model.name for model in self.models]
        return page_of(view_of(self), names, self.n_rows, self.notes, self.provenance).html(whole=whole)
