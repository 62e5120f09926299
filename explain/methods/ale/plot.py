"""How an `AleResult` is shown."""

from typing import Any

from explain.methods.ale.result import AleResult
from explain.plotting.chart import Figure
from explain.plotting.effects import Curve, CurveSet, effect_figure, effect_findings, effect_tables
from explain.plotting.selection import ChartSelection, if_screened
from explain.plotting.text_table import TextTable
from explain.plotting.view import View, view_of

TITLE = "How predictions change, near the data"
CAPTION = (
    "How far the prediction lies from its average, judged only from rows near each value (accumulated local "
    "effects). Trust this over partial dependence where features are strongly correlated."
)


@view_of.register(AleResult)
class AleView(View[AleResult]):
    heading = "Local effects"

    def records(self) -> list[dict[str, Any]]:
        return [
            {"model": model.name, "feature": effect.feature, "output": output, "value": x, "effect": y, "count": count}
            for model in self.result.models
            for effect in model.effects
            for output, curve in effect.effect.items()
            for x, y, count in zip(effect.grid, curve, effect.counts, strict=True)
        ]

    def findings(self) -> list[str]:
        return effect_findings(self._curve_set())

    def figures(self, selection: ChartSelection) -> list[Figure]:
        return [effect_figure(self._curve_set(), selection, TITLE, CAPTION + if_screened(self.result.notes))]

    def terminal_tables(self) -> list[TextTable]:
        return effect_tables(self._curve_set(), "local effects")

    def _curve_set(self) -> CurveSet:
        curves = [
            Curve(
                model=model.name,
                place=place,
                scale=model.scale,
                output=output,
                feature=effect.feature,
                type=effect.type,
                grid=effect.grid,
                values=values,
                weights=effect.counts,
                spread_weights=effect.centring_weights,
            )
            for place, model in enumerate(self.result.models)
            for effect in model.effects
            for output, values in effect.effect.items()
        ]
        provenance = self.result.provenance
        order = provenance.options["features"]
        return CurveSet(
            curves, provenance.target, provenance.positive_class, is_relative=True, order=order, are_bins=True
        )
