"""How a `WeakSpotsResult` is shown."""

from typing import Any

from explain.methods.weak_spots.findings import findings, headlines
from explain.methods.weak_spots.result import Diagnosis, ModelWeakSpots, WeakSpot, WeakSpotsResult
from explain.methods.weak_spots.texts import slice_text
from explain.plotting.chart import Figure
from explain.plotting.headlines import Headline
from explain.plotting.panels.rows import Mark, Row, bars, dots, extent
from explain.plotting.panels.vega import Series, Spec
from explain.plotting.scores import GREY, metric_name
from explain.plotting.selection import ChartOptions, ChartSelection
from explain.plotting.text_table import TextTable
from explain.plotting.view import View, view_of
from explain.wording import capitalized, counted, number

DIAGNOSES: dict[Diagnosis, str] = {
    "too_high": "predicts high",
    "too_low": "predicts low",
    "overconfident": "too sure",
    "imprecise": "less precise",
    "hard": "hard cases",
    "large_values": "large values",
    "unclear": "unclear",
}
WRONG = Series("The model is wrong", 1)
OTHER = Series("No fault shown", 0)
ELSEWHERE = Series("All other rows", GREY)
PREDICTED = Series("Predicted", 0)
ACTUAL = Series("Actual", 1)
NOT_IN_TABLE = {"text", "features", "conditions", "where", "interval"}


@view_of.register(WeakSpotsResult)
class WeakSpotsView(View[WeakSpotsResult]):
    heading = "Weak spots"

    def records(self) -> list[dict[str, Any]]:
        """A model without any slice gets one row, for all its rows."""
        records = []
        for model in self.result.models:
            start = {"model": model.name, "metric": model.loss}
            for kind, spots in [("weak_spot", model.spots), ("biased_slice", model.biased_slices)]:
                for spot in spots:
                    ends = {"lower": spot.interval[0], "upper": spot.interval[1]}
                    figures = spot.model_dump(exclude=NOT_IN_TABLE)
                    records.append({**start, "kind": kind, "text": slice_text(spot.conditions), **figures, **ends})
            if not model.spots and not model.biased_slices:
                whole = {"n_rows": self.result.n_rows, "share": 1.0, "loss": model.overall_loss}
                records.append({**start, "kind": "all_rows", "text": "all rows", **whole})
        return records

    def findings(self) -> list[str]:
        return findings(self.result)

    def headlines(self) -> list[Headline]:
        return headlines(self.result)

    def chart_options(self) -> ChartOptions:
        models = self.result.models
        features = [name for model in models for spot in model.spots + model.biased_slices for name in spot.features]
        return ChartOptions(list(dict.fromkeys(features)), [model.name for model in models])

    def figures(self, selection: ChartSelection) -> list[Figure]:
        models = [model for _, model in selection.among(self.result.models)]
        return [self._loss_figure(models, selection), self._bias_figure(models, selection)]

    def page_tables(self) -> list[TextTable]:
        tables = []
        for model in self.result.models:
            suffix = f" of {model.name}" if len(self.result.models) > 1 else ""
            for title, spots in [("Weak spots", model.spots), ("Other slices with a bias", model.biased_slices)]:
                if spots:
                    tables.append(_table(title + suffix, model, spots))
        return tables

    def _loss_figure(self, models: list[ModelWeakSpots], selection: ChartSelection) -> Figure:
        panels = []
        series = []
        for model in models:
            spots = [spot for spot in model.spots if selection.includes(*spot.features)]
            if model.spots and not spots:
                continue
            panels += _loss_panels(model, spots)
            series += [WRONG if spot.is_model_wrong else OTHER for spot in spots]
        if not series:
            return Figure("Where the model errs most", "No weak spot was confirmed.", panels)
        caption = (
            f"Each slice was found on some rows, confirmed on others, and measured on a further "
            f"{self.result.n_measuring_rows:,}. Lines are 95% intervals."
        )
        shown = [entry for entry in (WRONG, OTHER) if entry in series]
        return Figure("Where the model errs most", caption, panels, [*shown, ELSEWHERE], "point")

    def _bias_figure(self, models: list[ModelWeakSpots], selection: ChartSelection) -> Figure:
        panels = []
        for model in models:
            rows = []
            for spot in model.spots + model.biased_slices:
                if spot.diagnosis in ("too_high", "too_low") and selection.includes(*spot.features):
                    marks = [Mark(spot.mean_prediction or 0, PREDICTED), Mark(spot.mean_target or 0, ACTUAL)]
                    of_class = "" if model.scale == "response" else f"class {spot.output}"
                    rows.append(Row(slice_text(spot.conditions), marks, of_class))
            if rows:
                axis = f"Mean {self.result.provenance.target}" if model.scale == "response" else "Share of the class"
                panels += dots(model.name, rows, axis, extent(rows))
        caption = "The mean prediction beside what happened, in the slices where the two clearly differ."
        return Figure("Where predictions are biased", caption, panels, [PREDICTED, ACTUAL], "point")


def _loss_panels(model: ModelWeakSpots, spots: list[WeakSpot]) -> list[Spec]:
    axis = capitalized(metric_name(model.loss, model.deviance_power))
    if not spots:
        whole = [Row("All rows", [Mark(model.overall_loss, ELSEWHERE)], number(model.overall_loss))]
        return [bars(model.name, whole, axis, extent(whole, 0), "No weak spot")]
    rows = []
    for spot in spots:
        marks = [
            Mark(spot.rest_loss, ELSEWHERE),
            Mark(spot.loss, WRONG if spot.is_model_wrong else OTHER, spot.interval),
        ]
        label = f"{slice_text(spot.conditions)} ({counted(spot.n_rows, 'row')})"
        rows.append(Row(label, marks, DIAGNOSES[spot.diagnosis]))
    return dots(model.name, rows, axis, extent(rows, 0))


def _table(title: str, model: ModelWeakSpots, spots: list[WeakSpot]) -> TextTable:
    name = capitalized(metric_name(model.loss, model.deviance_power))
    rows = []
    for spot in spots:
        interval = " to ".join(map(number, spot.interval))
        losses = [number(spot.loss), interval, number(spot.rest_loss)]
        rows.append([slice_text(spot.conditions), f"{spot.n_rows:,}", *losses, DIAGNOSES[spot.diagnosis]])
    return TextTable(title, ["Slice", "Rows", name, "95% interval", "Elsewhere", "Diagnosis"], rows)
