"""A stored result in other formats. These run in a child, since drawing blocks every thread of its process."""

import json
from typing import IO, Literal

from explain.core.result import Result
from explain.plotting.selection import ChartSelection
from explain.plotting.table_formats import TABLE_WRITERS, TableFormat
from explain.plotting.view import view_of
from service.errors import NotFound

ChartFormat = Literal["vega-lite", "svg", "png"]


def write_chart(format: ChartFormat, selection: ChartSelection, result: Result, file: IO[bytes]) -> None:
    chart = result.chart(features=selection.features, models=selection.models, output=selection.output)
    if format == "png":
        file.write(chart.to_png())
    elif format == "svg":
        file.write(chart.to_svg().encode())
    else:
        file.write(json.dumps(chart.spec).encode())


def write_table(format: TableFormat, result: Result, file: IO[bytes]) -> None:
    TABLE_WRITERS[format](view_of(result).table_blocks, file)


def write_page(result: Result, file: IO[bytes]) -> None:
    file.write(result.to_html().encode())


def write_model(result: Result, file: IO[bytes]) -> None:
    """The model that the method fitted, as a skops file."""
    from explain.models.files.save import dump_model  # here, since the server's process imports this module too

    estimator = result.estimator()
    if estimator is None:
        raise NotFound(f"A {result.method} job makes no model. A challenger job does.")
    file.write(dump_model(estimator))
