"""Which features act together, and not one by one: Friedman's H statistic."""

from math import comb
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from explain.analysis.friedman import Statistic, interplay
from explain.analysis.method import Brief, FeatureMethod, RowLimit
from explain.analysis.parts import Stages
from explain.analysis.result import Result
from explain.analysis.scales import ScaledEntry, ScaleOption, scale_name, scaled_outputs
from explain.analysis.study import Study
from explain.analysis.ties import tie_notes
from explain.values import Value


class Interaction(Value):
    h2: dict[str, float]
    """For each output, the share of the variance that comes from the interaction."""
    strength: dict[str, float]
    """For each output, the interaction's root mean square, in the units of `scale`."""


class Overall(Interaction):
    feature: str


class Pair(Interaction):
    features: tuple[str, str]


class ModelInteractions(ScaledEntry):
    overall: list[Overall]
    """Each feature with all the others, strongest first. `h2` is a share of the predictions' variance."""
    pairs: list[Pair]
    """Strongest first. `h2` is a share of the variance of the pair's joint effect, however small that is."""


class InteractionsResult(Result):
    method: Literal["interactions"] = "interactions"
    models: list[ModelInteractions]

    def records(self) -> list[dict[str, Any]]:
        return [
            {"model": model.name, "feature": feature, "with": other, "output": output, "h2": h2, "strength": strength}
            for model in self.models
            for (feature, other), row in [
                *(((row.feature, None), row) for row in model.overall),
                *((row.features, row) for row in model.pairs),
            ]
            for (output, h2), strength in zip(row.h2.items(), row.strength.values(), strict=True)
        ]


class Interactions(FeatureMethod[InteractionsResult]):
    """Measure how much each feature's effect depends on other features, and on which (Friedman's H²)."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "interactions", "n_top": 4}]})

    method: Literal["interactions"] = "interactions"
    n_rows: RowLimit = 500
    n_top: Annotated[int, Field(ge=0, le=100)] = 5
    """How many features, those that interact most, are measured in pairs."""
    scale: ScaleOption = "link"

    mixes_rows = True

    def check(self, study: Study) -> None:
        super().check(study)
        n_features, n_rows = len(self.features or study.features), min(study.table.n_rows, self.n_rows or 2**63)
        self.check_size(study, n_rows * (n_features + comb(min(n_features, self.n_top), 2)), "n_rows or n_top")

    def stages(self, study: Study) -> Stages[InteractionsResult]:
        briefs = yield from self.briefs(study)
        sample, features = briefs[0].sample, self.features or study.features
        found = yield from interplay(briefs, features, sample, self.n_top, self.scale == "link")
        models = [
            ModelInteractions(
                **brief.entry | {"scale": scale_name(study.models[brief.index], self.scale == "link")},
                overall=[Overall(feature=row.features[0], **self._sizes(study, brief, row)) for row in one.overall],
                pairs=[Pair(features=row.features, **self._sizes(study, brief, row)) for row in one.pairs],
            )
            for brief, one in zip(briefs, found, strict=True)
        ]
        notes = tie_notes(briefs, ([name] for name in features))
        return InteractionsResult(**self.header(study, sample, briefs, notes), models=models)

    def _sizes(self, study: Study, brief: Brief, statistic: Statistic) -> dict[str, Any]:
        by_name = scaled_outputs(brief.outputs, study.models[brief.index], self.scale == "link").by_name
        return {"h2": by_name(statistic.h2), "strength": by_name(statistic.strength)}
