"""The options of `Counterfactual`, and its stages."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import ConfigDict, Field

from explain.core.case_data import new_level_notes
from explain.core.case_method import CaseMethod
from explain.core.cases import MAX_CASES, Cases
from explain.core.dimensions import Dimensions
from explain.core.method import RowLimit, no_details
from explain.core.parts import Part, divide
from explain.core.plan import ModelPlan, common_notes
from explain.core.references import ColumnKey, ColumnName, KeysAreColumns
from explain.core.stages import Stages, run_batches
from explain.core.study import Study
from explain.core.workspace import Workspace
from explain.errors import InvalidRequest, LimitExceeded, listed
from explain.methods.counterfactual.beam_search import BEAM_WIDTH, MAX_LATER_MOVES, N_FIRST_POINTS, N_GRID_POINTS
from explain.methods.counterfactual.candidates import MAX_LEVELS
from explain.methods.counterfactual.options import Goal, Limit, SearchSettings
from explain.methods.counterfactual.result import CounterfactualResult, ModelCounterfactuals
from explain.stats.labels import position_of
from explain.stats.outputs import Outputs
from explain.values import Note

if TYPE_CHECKING:
    from explain.methods.counterfactual.solver import SolvedBlock

# Roughly, the nanoseconds that one answer takes with a fast model.
ANSWER_COST = 20e6
MIN_PART_CASES = 4


class Counterfactual(CaseMethod[CounterfactualResult]):
    """What would have to change in a case for the model to predict something else.

    It finds the nearest changes to a few features that meet a goal. For tree ensembles and linear models it proves that
    none are nearer, or that there are none at all. The model's own `predict` confirms every answer. This describes the
    model, not causes.

    References
    ----------
    Wachter, Mittelstadt and Russell (2018). Counterfactual explanations without opening the black box. Harvard Journal
    of Law and Technology, 31(2).

    Examples
    --------
    >>> from explain import Counterfactual, Explainer, demo
    >>> explainer = Explainer(demo.models()["linear"], demo.flats(), target="rent")
    >>> case = explainer.run(Counterfactual(rows=[0], goal={"min": 1200})).models[0].cases[0]
    >>> case.status, [change.feature for change in case.alternatives[0].changes]
    ('optimal', ['area'])
    """

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"method": "counterfactual", "rows": [0], "goal": {"min": 1200}}]}
    )

    method: Literal["counterfactual"] = "counterfactual"
    n_rows: RowLimit = 5
    goal: Goal | None = None
    """What the model should predict, such as `{"output": "good", "min": 0.6}`. With two classes, by default the one
    that it does not predict."""
    fixed: list[ColumnName] = Field(default_factory=list)
    """Features that may not change."""
    limits: Annotated[dict[ColumnKey, Limit], KeysAreColumns] = Field(default_factory=dict)
    """For a feature, the `min`, `max`, `direction` or `levels` of its new values. They always stay within the
    dataset's, and whole numbers stay whole."""
    max_changes: Annotated[int, Field(ge=1, le=100)] = 3
    """The most features that may change together."""
    n_alternatives: Annotated[int, Field(ge=1, le=20)] = 1
    """The most answers for one case. They change different sets of features."""
    scales: Annotated[dict[ColumnKey, Annotated[float, Field(ge=1e-60, le=1e60)]], KeysAreColumns] = Field(
        default_factory=dict
    )
    """For a number or a time, the change that counts as a distance of 1, as a changed level does. By default its range
    from the 1st to the 99th percentile, or else its whole range. Times are in days."""

    def check(self, study: Study) -> None:
        super().check(study)
        study.require_features(self.fixed, "analysis.fixed")
        study.require_features(self.limits, "analysis.limits")
        study.require_features(self.scales, "analysis.scales")
        for feature in self.fixed:
            if feature in self.limits:
                raise InvalidRequest(f"{feature!r} is fixed, and has limits too. Keep one of them.", "analysis.limits")
        n_cases = self._n_cases(study)
        if n_cases > MAX_CASES:
            message = f"This has {n_cases:,} cases, and the limit is {MAX_CASES:,}. Reduce n_rows."
            raise LimitExceeded(message, "analysis.n_rows")
        for model in range(len(study.models)):
            self._goal_for(study, model)

    def n_predictions(self, dimensions: Dimensions) -> float:
        n_moves = 2 * len(set(dimensions.features) - set(self.fixed))
        n_later_moves = (min(self.max_changes, len(dimensions.features)) - 1) * min(n_moves, MAX_LATER_MOVES)
        per_answer = (max(N_FIRST_POINTS, N_GRID_POINTS * n_moves) + N_GRID_POINTS * BEAM_WIDTH * n_later_moves) // 2
        return self._n_cases(dimensions.study) * self.n_alternatives * per_answer

    def stages(self, study: Study) -> Stages[CounterfactualResult]:
        plans = yield from self.plan_models(study, no_details)
        cases = self._cases(plans[0].sample)
        by_model = yield from run_batches([self._parts(study, plan, cases) for plan in plans])
        models = []
        notes = common_notes(plans[0].sample, plans)
        for plan, blocks in zip(plans, by_model, strict=True):
            solved = [case for block in blocks for case in block.cases]
            models.append(
                ModelCounterfactuals(
                    name=plan.name, engine=plan.engine, scale=plan.outputs.scale, scales=blocks[0].scales, cases=solved
                )
            )
            notes += plan.named(_many_levels_notes(blocks[0].with_too_many_levels))
            notes += plan.named(new_level_notes(level for block in blocks for level in block.new_levels))
        return CounterfactualResult(n_rows=len(cases), notes=notes, provenance=self.provenance(study), models=models)

    def _parts(self, study: Study, plan: ModelPlan[None], cases: Cases) -> "list[Part[SolvedBlock]]":
        goal = self._goal_for(study, plan.index)
        settings = SearchSettings(goal, self.fixed, self.limits, self.scales, self.max_changes, self.n_alternatives)
        of_predictions = plan.cost * self.n_predictions(Dimensions.of(study, plan.index)) / len(cases)
        blocks = divide(len(cases), ANSWER_COST * self.n_alternatives + of_predictions, MIN_PART_CASES)
        return [Part(plan.index, partial(_solve, settings, cases[block])) for block in blocks]

    def _goal_for(self, study: Study, model: int) -> Goal | None:
        """The goal with this model's own name for its output. Refuses one that does not suit the model."""
        info = study.models[model]
        name = study.names[model]
        goal = self.goal or Goal()
        if not info.classes and goal.is_class:
            message = f'{name!r} predicts a number. Give the goal a min or a max, as in {{"min": 1000}}.'
            raise InvalidRequest(message, "analysis.goal")
        if goal == Goal() and len(info.outputs) == 2:
            return None
        names = Outputs(info.scale, info.classes, study.roles.class_order).names
        default = study.roles.positive_class if info.classes else None
        if default is None and len(info.outputs) <= 2:
            default = info.outputs[-1]  # Of two classes, the positive one is settled only after the check.
        position = position_of(goal.output or default, names)
        if position is None:
            raise InvalidRequest(f"Give the goal an output of {name!r}: one of {listed(names)}.", "analysis.goal")
        is_class = position < len(info.outputs)
        if goal.is_class and not is_class:
            raise InvalidRequest(f"Give the goal for {names[position]} a min or a max.", "analysis.goal")
        if is_class and info.scale == "probability" and not all(0 <= (end or 0) <= 1 for end in (goal.min, goal.max)):
            raise InvalidRequest("The goal is a probability, so its min and max must be from 0 to 1.", "analysis.goal")
        return goal.model_copy(update={"output": names[position]})


def _solve(settings: SearchSettings, cases: Cases, workspace: Workspace) -> "SolvedBlock":
    from explain.methods.counterfactual.solver import solve  # here, since the server's process must not load Numba

    return solve(settings, cases, workspace)


def _many_levels_notes(features: list[str]) -> list[Note]:
    message = f"Features with more than {MAX_LEVELS:,} levels were not changed: {listed(features)}."
    return [Note(code="too-many-levels", message=message)] if features else []
