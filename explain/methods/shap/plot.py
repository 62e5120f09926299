"""How a `ShapResult` is shown: a few cases one by one, and many cases summarized by feature."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from explain.methods.shap.plot_cases import case_finding, case_table, waterfall_figure
from explain.methods.shap.plot_dependence import dependence_figure
from explain.methods.shap.plot_summary import beeswarm_figure, importance_figure, summary_finding, summary_table
from explain.methods.shap.result import ModelShap, ShapResult
from explain.plotting.chart import Figure
from explain.plotting.selection import ChartOptions, ChartSelection
from explain.plotting.table_blocks import Block, case_blocks, cells, records_of
from explain.plotting.text_table import TextTable
from explain.plotting.view import View, view_of

# Up to this many cases each get their own panel or table.
FEW_CASES = 6


@view_of.register(ShapResult)
class ShapView(View[ShapResult]):
    heading = "SHAP values"

    def records(self) -> list[dict[str, Any]]:
        return records_of(self.table_blocks())

    def table_blocks(self) -> Iterator[Block]:
        for model in self.result.models:
            for output, by_case in model.values.items():
                for cases in case_blocks(len(by_case), len(model.features)):
                    yield _block(model, output, cases)

    def findings(self) -> list[str]:
        roles = self.result.provenance
        if self.result.n_rows == 1:
            return [case_finding(model, 0, roles) for model in self.result.models]
        return [summary_finding(model, roles) for model in self.result.models]

    def figures(self, selection: ChartSelection) -> list[Figure]:
        roles = self.result.provenance
        by_position: dict[int, ModelShap] = {}
        for position, model in selection.among(self.result.models):
            if selection.outputs(model.values, roles.positive_class):
                by_position[position] = model
        models = list(by_position.values())
        if self.result.n_rows <= FEW_CASES:
            return [waterfall_figure(models, selection, roles)]
        return [
            importance_figure(by_position, selection, roles),
            beeswarm_figure(models, selection, roles),
            dependence_figure(by_position, selection, roles),
        ]

    def terminal_tables(self) -> list[TextTable]:
        roles = self.result.provenance
        n_cases = self.result.n_rows
        if n_cases <= FEW_CASES:
            return [case_table(model, case, roles) for model in self.result.models for case in range(n_cases)]
        return [summary_table(model, roles) for model in self.result.models]

    def chart_options(self) -> ChartOptions:
        """Found without `records`, of which there may be millions."""
        options = ChartOptions()
        for model in self.result.models:
            options |= ChartOptions(model.features, [model.name], list(model.values))
        return options


def _block(model: ModelShap, output: str, cases: slice) -> Block:
    """A row for each of these cases and each feature."""
    positions = range(len(model.feature_values))[cases]
    terms = {"index": model.index_values, "offset": model.offsets}
    return {
        "model": model.name,
        "row": cells(model.rows[cases] if model.rows else positions)[:, None],
        **({"id": cells(model.ids[cases])[:, None]} if model.ids else {}),
        "output": output,
        "feature": cells(model.features),
        "feature_value": np.array(model.feature_values[cases], object),
        "shap_value": np.array(model.values[output][cases]),
        "standard_error": np.array(model.standard_errors[output][cases]),
        "base_value": model.base_value[output],
        "prediction": np.array(model.predictions[output][cases])[:, None],
        "scale": model.scale,
        **{name: np.array(term[output][cases])[:, None] for name, term in terms.items() if term},
    }
