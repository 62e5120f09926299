"""How a `CalibrationResult` is shown."""

from typing import Any

from explain.methods.calibration.amounts import amount, prediction_range
from explain.methods.calibration.figures import feature_figures, reliability_figure
from explain.methods.calibration.findings import Subject, findings, headlines
from explain.methods.calibration.result import CalibrationBin, CalibrationResult, ModelCalibration
from explain.plotting.chart import Figure
from explain.plotting.headlines import Headline
from explain.plotting.selection import MAX_SERIES, ChartOptions, ChartSelection
from explain.plotting.text_table import TextTable
from explain.plotting.view import View, view_of
from explain.stats.intervals import Interval
from explain.wording import number


@view_of.register(CalibrationResult)
class CalibrationView(View[CalibrationResult]):
    heading = "Calibration"

    def records(self) -> list[dict[str, Any]]:
        """The bins of the prediction come first, and have no feature."""
        records = []
        for model in self.result.models:
            records += [_record(model, None, one) for one in model.bins]
            records += [_record(model, effect.feature, one) for effect in model.effects for one in effect.bins]
        return records

    def findings(self) -> list[str]:
        return findings(self.result)

    def headlines(self) -> list[Headline]:
        return headlines(self.result)

    def figures(self, selection: ChartSelection) -> list[Figure]:
        return [reliability_figure(self.result, selection), *feature_figures(self.result, selection)]

    def chart_options(self) -> ChartOptions:
        options = ChartOptions()
        for model in self.result.models:
            features = [effect.feature for effect in model.effects]
            options |= ChartOptions(features, [model.name], [summary.output for summary in model.summaries])
        return options

    def page_tables(self) -> list[TextTable]:
        tables = [self._summary_table()]
        for model in self.result.models:
            outputs = Subject(self.result, model).outputs
            if len(outputs) <= MAX_SERIES:
                tables += [_bins_table(model, output) for output in outputs]
        return tables

    def _summary_table(self) -> TextTable:
        rows = []
        for model in self.result.models:
            for summary in model.summaries:
                rows.append(
                    [
                        _name(model, summary.output),
                        amount(model, summary.predicted, summary.tolerance),
                        amount(model, summary.observed, summary.tolerance),
                        _near_one(summary.ratio, summary.ratio_interval),
                        amount(model, summary.calibration_error),
                        _near_one(summary.slope, summary.slope_interval),
                    ]
                )
        header = ["Model", "Predicted", "Actual", "Actual / expected", "Calibration error", "Slope"]
        return TextTable("Calibration over all rows, with 95% intervals", header, rows)


def _record(model: ModelCalibration, feature: str | None, one: CalibrationBin) -> dict[str, Any]:
    lower, upper = one.interval or (None, None)
    return {
        "model": model.name,
        "feature": feature,
        "output": one.output,
        "bin": one.label,
        "n_rows": one.n_rows,
        "weight": one.weight,
        "predicted": one.predicted,
        "observed": one.observed,
        "lower": lower,
        "upper": upper,
    }


def _name(model: ModelCalibration, output: str) -> str:
    return f"{model.name}, class {output}" if model.scale == "probability" else model.name


def _near_one(value: float | None, interval: Interval | None) -> str:
    """Such as `1.04 (0.98 to 1.10)`."""
    texts = [number(one) if one is None or abs(one) >= 100 else f"{one:.2f}" for one in (value, *(interval or ()))]
    text = f"{texts[0]} ({texts[1]} to {texts[2]})" if interval else texts[0]
    return text.replace("-", "−")


def _bins_table(model: ModelCalibration, output: str) -> TextTable:
    rows = []
    for one in model.bins:
        if one.output != output:
            continue
        width = one.interval[1] - one.interval[0] if one.interval else 0
        interval = " to ".join(amount(model, end, width) for end in one.interval or ()) or "–"
        means = [amount(model, mean, width) for mean in (one.predicted, one.observed)]
        rows.append([prediction_range(model, one), f"{one.n_rows:,}", *means, interval])
    unit = ", per unit of exposure" if model.is_per_exposure else ""
    header = ["Prediction", "Rows", "Predicted", "Actual", "95% interval"]
    return TextTable(f"Actual against predicted{unit}: {_name(model, output)}", header, rows)
