"""The options of `Reasons`, and its stages."""

from functools import partial
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from explain.core.by_case import Piece, joined_by_case
from explain.core.case_data import new_level_notes
from explain.core.scales import scale_name, scaled_outputs
from explain.core.stages import Stages
from explain.core.study import Study
from explain.errors import LimitExceeded
from explain.methods.reasons.blocks import Choice, Direction, Leading, Run, Wording, find_reasons
from explain.methods.reasons.result import ModelReasons, ReasonsResult
from explain.methods.shap.base import ShapleyMethod, ShapPlan, leading_notes, permutation_notes
from explain.plotting.selection import quantity

MAX_REASONS = 20_000_000
# A reason takes about as much memory and JSON as so many numbers.
CELLS_PER_REASON = 10


class Reasons(ShapleyMethod[ReasonsResult]):
    """The few features that most move each case's prediction, in words.

    A reason is one of the case's largest SHAP values, so it compares the case with the background rows. For a
    classifier it speaks of `positive_class`, or with more than two classes, of the case's own predicted class. A record
    that cannot be used gets an `error`, and spoils no other.

    Examples
    --------
    >>> from explain import Explainer, Reasons, demo
    >>> explainer = Explainer(demo.models()["linear"], demo.flats(), target="rent")
    >>> case = explainer.run(Reasons(rows=[0], top=1, direction="down")).models[0].cases[0]
    >>> [(reason.feature, reason.value, round(reason.contribution, -1)) for reason in case.reasons]
    [('area', 49, -170.0)]
    """

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "reasons", "rows": [0, 1, 2]}]})

    method: Literal["reasons"] = "reasons"
    top: Annotated[int, Field(ge=1, le=100)] = 4
    """The most reasons for one case."""
    direction: Direction = "both"
    """`up` keeps only the features that raise the prediction, and `down` those that lower it."""

    def check(self, study: Study) -> None:
        super().check(study)
        n_reasons = self._n_cases(study) * self.top * len(study.models)
        if n_reasons > MAX_REASONS:
            message = f"This needs {n_reasons:,} reasons, and the limit is {MAX_REASONS:,}. Reduce n_rows or top."
            raise LimitExceeded(message, "analysis.n_rows")

    def stages(self, study: Study) -> Stages[ReasonsResult]:
        return self._with_n_rows(study)._explain(study)

    def _explain(self, study: Study) -> Stages[ReasonsResult]:
        plans = yield from self._plans(study)
        by_model = yield from self._blocks(
            plans, lambda plan: partial(find_reasons, self._settings, self._choice(plan))
        )
        models = []
        notes = leading_notes(plans)
        for plan, blocks in zip(plans, by_model, strict=True):
            runs = [run for block in blocks for run in block]
            explained = [run.outcome for run in runs if isinstance(run.outcome, Leading)]
            models.append(self._model_result(plan, study, runs, explained))
            notes += plan.named(new_level_notes(level for found in explained for level in found.new_levels))
            notes += permutation_notes(plan, max((found.standard_errors.max() for found in explained), default=0))
        return ReasonsResult(n_rows=len(plans[0].sample), notes=notes, provenance=self.provenance(study), models=models)

    def _choice(self, plan: ShapPlan) -> Choice:
        return Choice(self.top, self.direction, plan.outputs.positive if plan.outputs.classes else 0)

    def _model_result(self, plan: ShapPlan, study: Study, runs: list[Run], explained: list[Leading]) -> ModelReasons:
        info = study.models[plan.index]
        scale = scale_name(info, self.scale == "link")
        quantities = [quantity(output, scale, study.roles.target, len(info.outputs)) for output in info.outputs]
        wording = Wording(plan.details.players, info.outputs, quantities)
        outputs = scaled_outputs(plan.outputs, info, self.scale == "link")
        pieces = [Piece(run.n_cases, partial(run.entries, wording)) for run in runs]
        return ModelReasons(
            name=plan.name,
            engine=plan.engine,
            scale=scale,
            prediction_scale=info.scale,
            exact=plan.details.is_exact,
            n_background=plan.details.n_background,
            groups=plan.details.players.groups,
            base_value=outputs.by_name(explained[0].base_value) if explained else {},
            cases=joined_by_case(pieces, CELLS_PER_REASON * self.top),
        )
