"""How a `PartialDependenceResult` is shown."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from explain.methods.partial_dependence.result import Effect, ModelEffects, PartialDependenceResult
from explain.plotting.chart import Figure
from explain.plotting.effects import Curve, CurveSet, effect_figure, effect_findings, effect_headlines, effect_tables
from explain.plotting.effects.figures import draw_panels
from explain.plotting.effects.traces import make_traces
from explain.plotting.headlines import Headline
from explain.plotting.selection import MAX_SERIES, ChartOptions, ChartSelection, if_screened
from explain.plotting.table_blocks import Block, case_blocks, cells, records_of
from explain.plotting.text_table import TextTable
from explain.plotting.view import View, view_of
from explain.wording import capitalized, case_name

# It draws no conclusion from lines that are not parallel, since a link alone makes them so, as in an additive GLM.
ICE_CAPTION = "Each faint line is one case, with only this feature changed; the bold line is the average."


@view_of.register(PartialDependenceResult)
class PartialDependenceView(View[PartialDependenceResult]):
    heading = "Effects"

    def records(self) -> list[dict[str, Any]]:
        return records_of(self.table_blocks())

    def table_blocks(self) -> Iterator[Block]:
        for model in self.result.models:
            for effect in model.effects:
                for output in effect.average:
                    yield from _blocks(model, effect, output)

    def findings(self) -> list[str]:
        return effect_findings(self._curve_set())

    def headlines(self) -> list[Headline]:
        return effect_headlines(self._curve_set())

    def figures(self, selection: ChartSelection) -> list[Figure]:
        options = self.result.provenance.options
        title = "How predictions change with each feature"
        if options["by"] is not None:
            title += f", by {options['by']}"
        caption = "The average prediction if every row had that value of the feature (partial dependence)."
        curve_set = self._curve_set()
        if options["by"] is not None:
            caption += " Each colour is one group of rows; the findings are about all rows together."
        elif any(curve.groups for curve in curve_set.curves):
            caption += " Beside it is each chosen case's own prediction."
        if options["centered"]:
            caption += " Every curve starts at 0."
        caption += if_screened(self.result.notes)
        return [effect_figure(curve_set, selection, title, caption), *_ice_figures(curve_set, selection)]

    def terminal_tables(self) -> list[TextTable]:
        return effect_tables(self._curve_set(), "partial dependence")

    def chart_options(self) -> ChartOptions:
        return self._curve_set().chart_options()

    def _curve_set(self) -> CurveSet:
        curves = [
            self._curve(place, model, effect, output)
            for place, model in enumerate(self.result.models)
            for effect in model.effects
            for output in effect.average
        ]
        provenance = self.result.provenance
        options = provenance.options
        return CurveSet(
            curves,
            provenance.target,
            provenance.positive_class,
            is_relative=options["centered"],
            order=options["features"],
        )

    def _curve(self, place: int, model: ModelEffects, effect: Effect, output: str) -> Curve:
        groups = [(group.label, group.average[output]) for group in effect.groups]
        return Curve(
            model=model.name,
            place=place,
            scale=model.scale,
            output=output,
            feature=effect.feature,
            type=effect.type,
            grid=effect.grid,
            values=effect.average[output],
            weights=effect.distribution.counts,
            band=effect.interval[output],
            cases=effect.ice[output],
            groups=groups or self._labelled_cases(model, effect, output),
        )

    def _labelled_cases(self, model: ModelEffects, effect: Effect, output: str) -> list[tuple[str, list[float]]]:
        """If the request chose a few cases, each gets a labelled line, and so does the average."""
        options = self.result.provenance.options
        cases = effect.ice[output]
        if not (options["ice_rows"] or options.get("ids") or options["records"]) or len(cases) >= MAX_SERIES:
            return []
        positions = model.ice_rows or range(len(cases))
        ids = model.ice_ids or [None] * len(cases)
        names = [case_name(*case, is_record=not model.ice_rows) for case in zip(positions, ids, strict=True)]
        labels = [capitalized(name.removeprefix("the ")) for name in names]
        return [("Average", effect.average[output]), *zip(labels, cases, strict=True)]


def _ice_figures(curve_set: CurveSet, selection: ChartSelection) -> list[Figure]:
    """A panel that several models share omits their ICE curves. This figure has them, for the top numeric feature."""
    with_ice = [
        curve for curve in curve_set.selected(selection) if curve.cases and not curve.has_levels and not curve.groups
    ]
    curves = [curve for curve in with_ice if curve.feature == with_ice[0].feature]
    n_models = len({curve.model for curve in curves})
    if n_models < 2 or len(curves) > n_models:
        return []
    by_panel = [[replace(trace, subtitle=trace.curve.model)] for trace in make_traces(curve_set, curves)]
    return [Figure(f"Single cases along {curves[0].feature}", ICE_CAPTION, draw_panels(curve_set, by_panel))]


def _blocks(model: ModelEffects, effect: Effect, output: str) -> Iterator[Block]:
    """One row for each point of the average, of each group's average, and of each ICE curve."""
    grid = cells(effect.grid)

    def block(kind: str, labels: Sequence[str | None], curves: Sequence[list[float]]) -> Block:
        lower, upper = np.transpose(effect.interval[output]) if kind == "average" else (None, None)
        return {
            "model": model.name,
            "feature": effect.feature,
            "output": output,
            "curve": kind,
            "label": cells(labels)[:, None],
            "value": grid,
            "prediction": np.array(curves),
            "lower": lower,
            "upper": upper,
        }

    yield block("average", [None], [effect.average[output]])
    for group in effect.groups:
        yield block("group", [group.label], [group.average[output]])
    ice = effect.ice[output]
    for cases in case_blocks(len(ice), len(grid)):
        labels = (model.ice_rows or range(len(ice)))[cases]
        ids = {"id": cells(model.ice_ids[cases])[:, None]} if model.ice_ids else {}
        yield {**block("ice", [str(label) for label in labels], ice[cases]), **ids}
