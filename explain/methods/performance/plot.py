"""How a `PerformanceResult` is shown."""

from collections.abc import Sequence
from typing import Any

from explain.methods.performance import tables
from explain.methods.performance.findings import findings
from explain.methods.performance.headlines import headlines
from explain.methods.performance.judging import common_metrics
from explain.methods.performance.plot_curves import curve_figures
from explain.methods.performance.plot_segments import segments_figure
from explain.methods.performance.result import ConfusionMatrix, ModelPerformance, PerformanceResult
from explain.plotting.chart import Figure
from explain.plotting.headlines import Headline
from explain.plotting.panels.heatmap import Side, Tile, heatmap
from explain.plotting.panels.lines import Line, curves
from explain.plotting.panels.rows import Mark, Row, bars, dots, extent
from explain.plotting.panels.vega import Series, Spec
from explain.plotting.scores import CONSTANT, GREY, PERCENTAGES, format_metric, metric_name, which_is_better
from explain.plotting.selection import ChartOptions, ChartSelection, of_many
from explain.plotting.text_table import TextTable
from explain.plotting.view import View, view_of
from explain.wording import capitalized, number

N_METRICS_IN_CHART = 3
MAX_CLASSES = 40

# Each model with its position in the result, which sets its colour.
SelectedModels = Sequence[tuple[int, ModelPerformance]]


@view_of.register(PerformanceResult)
class PerformanceView(View[PerformanceResult]):
    heading = "Performance"

    def records(self) -> list[dict[str, Any]]:
        return tables.records(self.result)

    def findings(self) -> list[str]:
        return findings(self.result)

    def headlines(self) -> list[Headline]:
        return headlines(self.result)

    def figures(self, selection: ChartSelection) -> list[Figure]:
        models = selection.among(self.result.models)
        target = self.result.provenance.target
        comparison = [_comparison_figure(models)] if len(models) > 1 else []
        return [
            *comparison,
            _residuals_figure(models, target),
            _confusion_figure(models, target, self.result.threshold),
            *curve_figures(models, selection.output, target),
            segments_figure(models, self.result.by, target),
        ]

    def page_tables(self) -> list[TextTable]:
        return tables.page_tables(self.result)

    def chart_options(self) -> ChartOptions:
        """A class can be chosen where each has its own curves."""
        models = self.result.models
        outputs = [curve.output for model in models if len(model.curves.roc) > 1 for curve in model.curves.roc]
        return ChartOptions(models=[model.name for model in models], outputs=list(dict.fromkeys(outputs)))


def _comparison_figure(models: SelectedModels) -> Figure:
    """A panel for each of the first few metrics, with a bar for each model."""
    metrics = common_metrics([model for _, model in models])
    constants = tables.constants([model for _, model in models])
    panels = []
    for metric in metrics[:N_METRICS_IN_CHART]:
        rows = []
        for position, model in models:
            value = model.metrics[metric] or 0
            mark = Mark(value, Series(model.name, position), model.intervals.get(metric))
            rows.append(Row(model.name, [mark], format_metric(metric, value)))
        for constant in constants[:1]:
            value = constant.metrics[metric] or 0
            rows.append(Row(CONSTANT, [Mark(value, Series(CONSTANT, GREY))], format_metric(metric, value)))
        title = capitalized(metric_name(metric, models[0][1].deviance_power))
        panels.append(bars(title, rows, "", extent(rows, 0), which_is_better(metric), metric in PERCENTAGES))
    caption = "Scores hold for new data only if the models were not trained on these rows."
    if any(model.intervals for _, model in models):
        caption += " Lines are 95% intervals. They can overlap even where one model is surely ahead on the same rows."
    return Figure("How the models compare", caption, panels)


def _residuals_figure(models: SelectedModels, target: str | None) -> Figure:
    """For regressors: box plots of the absolute and the signed residuals, and how many rows exceed each error."""
    absolute_boxes = []
    signed_boxes = []
    lines = []
    for position, model in models:
        residuals = model.residuals
        if residuals is None:
            continue
        series = Series(model.name, position)
        absolute_boxes.append(_box_plot(series, residuals.quantiles, residuals.absolute_values))
        signed_boxes.append(_box_plot(series, residuals.quantiles, residuals.values))
        percent_larger = [100 * (1 - quantile) for quantile in residuals.quantiles]
        # The maximum is left out, since it would squeeze the rest of the curve.
        lines.append(Line(residuals.absolute_values[:-1], percent_larger[:-1], series))

    panels = []
    if lines:
        absolute_axis = f"Absolute error in {target}"
        signed_axis = f"Actual minus predicted {target}"
        panels = [
            *dots("Size of the errors", absolute_boxes, absolute_axis, extent(absolute_boxes, 0), [0]),
            *dots("Direction of the errors", signed_boxes, signed_axis, extent(signed_boxes, 0), [0]),
            curves("How common large errors are", lines, (absolute_axis, "Rows with a larger error (%)"), (0, 100)),
        ]
    caption = "In a box plot, the mark is the median. The box covers half of the rows, and the line covers 90%."
    return Figure("How far predictions miss", caption, panels, [line.series for line in lines], "both")


def _box_plot(series: Series, quantiles: list[float], values: list[float]) -> Row:
    value_at = dict(zip(quantiles, values, strict=True))
    whiskers = (value_at[0.05], value_at[0.95])
    box = (value_at[0.25], value_at[0.75])
    return Row(series.label, [Mark(value_at[0.5], series, whiskers, box)])


def _confusion_figure(models: SelectedModels, target: str | None, threshold: float | None) -> Figure:
    """A heat map for each model that has a confusion matrix."""
    matrices = {model.name: model.confusion_matrix for _, model in models if model.confusion_matrix}
    panels = [_confusion_panel(name, matrix, target) for name, matrix in matrices.items()]
    caption = "Counts of rows. Those on the diagonal are predicted correctly."
    if threshold is not None:
        caption += f" The threshold is {threshold:g}."
    for matrix in matrices.values():
        if len(matrix.labels) > MAX_CLASSES:
            caption += of_many(MAX_CLASSES, len(matrix.labels), "classes, the commonest")
            break
    return Figure("Which classes are confused", caption, panels)


def _confusion_panel(title: str, matrix: ConfusionMatrix, target: str | None) -> Spec:
    """The commonest classes, in the matrix's order. A cell's shade is its share of the actual class."""
    totals = [sum(row) for row in matrix.counts]
    commonest_first = sorted(range(len(totals)), key=lambda index: -totals[index])
    shown = sorted(commonest_first[:MAX_CLASSES])
    tiles = [[_tile(matrix.counts[actual][predicted], totals[actual]) for predicted in shown] for actual in shown]
    labels = [matrix.labels[index] for index in shown]
    down = Side(f"Actual {target}", labels)
    across = Side(f"Predicted {target}", labels)
    return heatmap(title, down, across, tiles, "Share of the actual class", (0, 1), percent=True)


def _tile(count: float, class_total: float) -> Tile:
    if not count:
        return Tile(0.0)
    is_whole = count % 1 == 0  # With weights, a count may have a fraction.
    return Tile(count / class_total, number(count, 1 if is_whole else 2))
