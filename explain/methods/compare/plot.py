"""How a `CompareResult` is shown."""

from typing import Any

from explain.methods.compare import words
from explain.methods.compare.figures import figures
from explain.methods.compare.findings import findings
from explain.methods.compare.headlines import headlines
from explain.methods.compare.result import CompareResult
from explain.plotting.chart import Figure
from explain.plotting.headlines import Headline
from explain.plotting.selection import ChartOptions, ChartSelection
from explain.plotting.text_table import TextTable
from explain.plotting.view import View, view_of
from explain.wording import column, number

MAX_TABLE_ROWS = 100


@view_of.register(CompareResult)
class CompareView(View[CompareResult]):
    heading = "What changed"

    def records(self) -> list[dict[str, Any]]:
        return [feature.model_dump(exclude={"bins"}) for feature in self.result.features]

    def findings(self) -> list[str]:
        return findings(self.result)

    def headlines(self) -> list[Headline]:
        return headlines(self.result)

    def figures(self, selection: ChartSelection) -> list[Figure]:
        is_other_output = selection.output not in (None, self.result.output)
        return [] if is_other_output or not selection.among(self.result.models) else figures(self.result, selection)

    def chart_options(self) -> ChartOptions:
        features = [feature.feature for feature in self.result.features]
        return ChartOptions(features, [model.name for model in self.result.models], [self.result.output])

    def page_tables(self) -> list[TextTable]:
        return [self._overview(), self._feature_table(MAX_TABLE_ROWS)]

    def terminal_tables(self) -> list[TextTable]:
        return [self._overview(), self._feature_table(len(self.result.features))]

    def _overview(self) -> TextTable:
        result = self.result
        ends = result.prediction_shift_interval
        interval = "" if ends is None else "95% interval: " + " to ".join(number(end, signed=True) for end in ends)
        noise = result.driver_change_noise
        rows = [
            [f"Shift in the mean {words.scaled_name(result)}", number(result.prediction_shift, signed=True), interval],
            ["PSI of the prediction", f"{result.prediction_psi:.3f}", _verdict(result.prediction_psi_is_beyond_noise)],
            [
                "Driver change",
                f"{result.driver_change:.3f}",
                "" if noise is None else f"chance gives up to {noise:.3f}",
            ],
        ]
        if result.offset_contribution is not None:
            rows.insert(1, ["The offset's part of it", number(result.offset_contribution, signed=True), ""])
        old, new = words.side_names(result)
        return TextTable(f"From {old} to {new}", ["Measure", "Value", "Uncertainty"], rows, is_folded=False)

    def _feature_table(self, most: int) -> TextTable:
        features = self.result.features[:most]
        columns = {"feature": [feature.feature for feature in features]}
        if self.result.compared == "tables":
            columns["PSI"] = [f"{feature.psi:.3f}" for feature in features]
            columns["beyond chance"] = ["yes" if feature.psi_is_beyond_noise else "no" for feature in features]
            columns["part of the shift"] = column([feature.contribution or 0 for feature in features], signed=True)
        columns["share before"] = [f"{feature.share_before:.1%}" for feature in features]
        columns["share after"] = [f"{feature.share_after:.1%}" for feature in features]
        n_all = len(self.result.features)
        title = "By feature" if len(features) == n_all else f"By feature: the first {most} of {n_all:,}"
        return TextTable(title, list(columns), list(zip(*columns.values(), strict=True)))


def _verdict(is_beyond_noise: bool) -> str:
    return "beyond chance" if is_beyond_noise else "within chance"
