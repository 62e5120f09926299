"""How a `ReportResult` is shown: as its sections, one after another."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, reduce
from operator import or_
from typing import Any

from explain.methods.ale import AleResult
from explain.methods.partial_dependence_2d import PartialDependence2DResult
from explain.methods.report.labels import labelled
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

    def title(self) -> str | None:
        title: str | None = self.result.provenance.options.get("title")
        return title

    def labels(self) -> Mapping[str, str]:
        labels: Mapping[str, str] = self.result.provenance.options.get("labels", {})
        return labels

    def summary(self) -> list[str]:
        return self.result.summary

    def sections(self) -> list[View[Any]]:
        return self._labelled_views

    def records(self) -> list[dict[str, Any]]:
        return [{"section": view.result.method, **record} for view in self._views for record in view.records()]

    def table_blocks(self) -> Iterator[Block]:
        for view in self._views:
            yield from ({"section": view.result.method, **block} for block in view.table_blocks() if block)

    def findings(self) -> list[str]:
        views = [view for view in self.sections() if not isinstance(view.result, WITHOUT_FINDINGS)]
        return [finding for view in views for finding in view.findings()]

    def figures(self, selection: ChartSelection) -> list[Figure]:
        if selection.features:
            selection = replace(selection, features=[self.labels().get(name, name) for name in selection.features])
        return [figure for view in self.sections() for figure in view.figures(selection)]

    def chart_options(self) -> ChartOptions:
        return reduce(or_, (view.chart_options() for view in self._views))

    @cached_property
    def _views(self) -> list[View[Any]]:
        """With the columns' own names, for what programs read."""
        return [view_of(section) for section in self.result.sections]

    @cached_property
    def _labelled_views(self) -> list[View[Any]]:
        return [view_of(labelled(section, self.labels())) for section in self.result.sections]
