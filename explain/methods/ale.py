"""How predictions follow one feature, judged only from rows near the data: accumulated local effects."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import ConfigDict, Field

from explain.analysis.axes import MAX_GRID_SIZE, rare_levels_note, shared_axes
from explain.analysis.display.choice import Choice
from explain.analysis.display.effects import Curve, Effects
from explain.analysis.grids import FeatureType
from explain.analysis.local_effects import Bins, Likeness, accumulate, make_bins, summed_steps
from explain.analysis.method import Brief, FeatureMethod, together
from explain.analysis.parts import Part, Stages, divide
from explain.analysis.result import Entry, Result
from explain.analysis.sampling import Sample
from explain.analysis.study import Study
from explain.analysis.workspace import Workspace
from explain.errors import InvalidRequest
from explain.values import Cell, Floats, Note, Value

if TYPE_CHECKING:
    from explain.views.chart import Figure
    from explain.views.page import Listing

# A row is predicted at up to three points of each feature's grid, and without the value.
N_STOPS = 4


class LocalEffect(Value):
    feature: str
    type: FeatureType
    grid: list[Cell]
    """The edges of the bins, or the levels with similar ones side by side; then null, if values are missing."""
    effect: dict[str, list[float]]
    """For each output, how far the prediction at each grid point lies from the average."""
    counts: list[float]
    """The weight of the rows at each grid point, or between it and the edge before."""
    outside: float
    """The weight of the rows that were left out, for a wild value or a rare level."""


class ModelLocalEffects(Entry):
    effects: list[LocalEffect]


class AleResult(Result):
    method: Literal["ale"] = "ale"
    models: list[ModelLocalEffects]

    heading = "Local effects"

    def records(self) -> list[dict[str, Any]]:
        return [
            {"model": model.name, "feature": one.feature, "output": output, "value": x, "effect": y, "count": count}
            for model in self.models
            for one in model.effects
            for output, curve in one.effect.items()
            for x, y, count in zip(one.grid, curve, one.counts, strict=True)
        ]

    def findings(self) -> list[str]:
        return self._shown().findings()

    def figures(self, choice: Choice) -> "list[Figure]":
        caption = (
            "How far the prediction lies from its average, judged only from rows near each value (accumulated local "
            "effects). Trust this over partial dependence where features are closely tied."
        )
        return self._shown().figures(choice, "How predictions change, near the data", caption)

    def digest(self) -> "list[Listing]":
        return self._shown().digest("local effects")

    def _shown(self) -> Effects:
        curves = [
            Curve(model.name, place, model.scale, output, one.feature, one.type, one.grid, effect, one.counts)
            for place, model in enumerate(self.models)
            for one in model.effects
            for output, effect in one.effect.items()
        ]
        return Effects(curves, self.provenance.target, True, self.provenance.options["features"], are_bins=True)


class Ale(FeatureMethod[AleResult]):
    """Show how predictions change with each feature, even where features are correlated (accumulated local effects)."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "ale", "features": ["area", "district"]}]})

    method: Literal["ale"] = "ale"
    n_bins: Annotated[int, Field(ge=1, le=MAX_GRID_SIZE)] = 20
    """How many bins, with about as many rows in each, divide a numeric feature."""

    def check(self, study: Study) -> None:
        super().check(study)
        self.check_size(study, N_STOPS * len(self.features or study.features), "n_rows or features")

    def plan(self, workspace: Workspace, sample: Sample) -> dict[str, Bins]:
        taken, likeness = workspace.binding.features, Likeness(workspace, sample)
        names = [name for name in self.features or taken if name in taken]
        return {name: make_bins(workspace, name, sample, self.n_bins, likeness) for name in names}

    def stages(self, study: Study) -> Stages[AleResult]:
        briefs = yield from self.briefs(study)
        sample, bins = briefs[0].sample, shared_axes(brief.plan for brief in briefs)
        if bare := [name for name in bins if not bins[name].grid]:
            raise InvalidRequest(f"{bare[0]!r} has no finite value. Leave it out of features.", "analysis.features")

        def parts(brief: Brief) -> list[Part]:
            blocks = divide(len(sample), (brief.cost + 15) * N_STOPS * len(brief.plan)) if brief.plan else []
            works = (partial(summed_steps, {name: bins[name][b] for name in brief.plan}, sample[b]) for b in blocks)
            return [Part(brief.index, work) for work in works]

        answers = yield from together([parts(brief) for brief in briefs])
        models = [
            ModelLocalEffects(**brief.entry, effects=list(_effects(brief, bins, blocks)))
            for brief, blocks in zip(briefs, answers, strict=True)
        ]
        notes = [_left_out(name, one) for name, one in bins.items() if one.outside]
        return AleResult(**self.header(study, sample, briefs, notes), models=models)


def _effects(brief: Brief, shared: dict[str, Bins], blocks: list[list[Floats]]) -> Iterator[LocalEffect]:
    for index, feature in enumerate(brief.plan):
        bins = shared[feature]
        yield LocalEffect(
            feature=feature,
            type=bins.type,
            grid=bins.grid,
            effect=brief.outputs.by_name(accumulate(bins, sum((b[index] for b in blocks[1:]), blocks[0][index]))),
            counts=bins.counts.tolist() + [bins.missing] * (bins.missing > 0),
            outside=bins.outside,
        )


def _left_out(feature: str, bins: Bins) -> Note:
    if bins.type == "category":
        return rare_levels_note(feature)
    message = f"Values of {feature!r} far beyond all the others were left out of its curve. Check them for errors."
    return Note(code="wild-values", message=message)
