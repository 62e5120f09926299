"""How a `ReportResult` is shown: as its sections, one after another."""

from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import Any

from explain.methods.ale import AleResult
from explain.methods.partial_dependence_2d import PartialDependence2DResult
from explain.methods.report.result import ReportResult
from explain.plotting.chart import Figure
from explain.plotting.selection import ChartOptions, ChartSelection
from explain.plotting.table_blocks import Block
from explain.plotting.view import View, view_of

# These sections take a closer look at what another one shows, so their findings would repeat it.
WITHOUT_FINDINGS = (AleResult, PartialDependence2DResult)


@view_of.register(ReportResult)
class ReportView(View[ReportResult]):
    heading = "Model report"

    def sections(self) -> list[View[Any]]:
        return [view_of(section) for section in self.result.sections]

    def records(self) -> list[dict[str, Any]]:
        return [{"section": view.result.method, **record} for view in self.sections() for record in view.records()]

    def table_blocks(self) -> Iterator[Block]:
        for view in self.sections():
            yield from ({"section": view.result.method, **block} for block in view.table_blocks() if block)

    def findings(self) -> list[str]:
        views = [view for view in self.sections() if not isinstance(view.result, WITHOUT_FINDINGS)]
        return [finding for view in views for finding in view.findings()]

    def figures(self, selection: ChartSelection) -> list[Figure]:
        return [figure for view in self.sections() for figure in view.figures(selection)]

    def chart_options(self) -> ChartOptions:
        return reduce(or_, (view.chart_options() for view in self.sections()))
