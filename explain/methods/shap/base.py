"""The options and the stages that `Shap` and `Reasons` share."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar

from pydantic import Field

from explain.core.case_method import CaseMethod, DrawnRows
from explain.core.cases import Cases
from explain.core.dimensions import Dimensions
from explain.core.feature_groups import Groups, check_groups, ungrouped
from explain.core.forecast import Options, round_numbers_below
from explain.core.method import MIN_SUGGESTED_ROWS, Result_co
from explain.core.parts import Part, check_hours, divide
from explain.core.plan import ModelPlan, common_notes
from explain.core.sampling import Sample
from explain.core.scales import ScaleOption
from explain.core.stages import Stages, run_batches
from explain.core.study import REFERENCE, Study
from explain.core.workspace import Workspace
from explain.errors import InvalidRequest
from explain.methods.shap.algorithms import count_predictions
from explain.methods.shap.permutations import PERMUTATIONS_PER_ROUND, count_rounds
from explain.methods.shap.prepared import USUAL_N_BACKGROUND, ShapDetails, ShapSettings, prepared_shap
from explain.values import Floats, Note
from explain.wording import number

Block = TypeVar("Block")
ShapPlan = ModelPlan[ShapDetails]

MIN_PART_CASES = 4
USUAL_N_ROWS = 100
MIN_AUTO_N_ROWS = 10
# `auto` explains fewer rows if they would have more values than this, which is about 45 MB of JSON.
MAX_AUTO_VALUES = 1_000_000
# One part holds at most about so many values.
MAX_PART_VALUES = 4_000_000


class ShapleyMethod(CaseMethod[Result_co]):
    n_rows: DrawnRows = "auto"  # type: ignore[assignment]
    """How many rows, drawn at random, are explained; null for every row. `auto` is 100, or fewer with very many
    features times classes."""
    n_background: DrawnRows = "auto"
    """How many rows, drawn at random, make the background with which cases are compared; null for every row. `auto` is
    every row where that is cheap, as for boosters and linear models, and otherwise 100."""
    n_permutations: Annotated[int, Field(ge=4, le=1_000_000)] = 800
    """Where values are estimated, how many permutations of the features are sampled. It is rounded up to a multiple of
    4 for each background row."""
    scale: ScaleOption = "link"
    groups: Groups = Field(default_factory=dict)
    """Named sets of features, each of which gets one value in place of its members'. They must not overlap."""

    uses_reference = True
    prepared_from = ("n_background", "n_permutations", "scale", "groups", "seed")

    def check(self, study: Study) -> None:
        super().check(study)
        if not self.groups:
            return
        check_groups(study, self.groups, ungrouped(study.features, self.groups))
        [(member, count)] = Counter(member for members in self.groups.values() for member in members).most_common(1)
        if count > 1:
            message = f"{member!r} is in {count} groups, and the values would then not add up. Keep it in one."
            raise InvalidRequest(message, "analysis.groups")

    def n_predictions(self, dimensions: Dimensions) -> float:
        n_background = self._likely_n_background(dimensions.study)
        n_players = len(ungrouped(dimensions.features, self.groups)) + len(self.groups)
        per_pair = count_predictions(n_players, count_rounds(self.n_permutations, n_background))
        return self._n_cases(dimensions.study) * n_background * max(per_pair, 1)

    def smaller_options(self, study: Study) -> list[Options]:
        """Fewer cases, unless the request names them, and then a smaller background with fewer permutations."""
        smaller = super().smaller_options(study)
        fewest_cases = smaller[-1] if smaller else {}
        for n_background in round_numbers_below(self._likely_n_background(study), MIN_SUGGESTED_ROWS):
            n_permutations = min(self.n_permutations, PERMUTATIONS_PER_ROUND * n_background)
            smaller.append({**fewest_cases, "n_background": n_background, "n_permutations": n_permutations})
        return smaller

    def _likely_n_background(self, study: Study) -> int:
        """Where `auto` takes every row, a case costs no more than with the usual sample."""
        n_all = study.tables.get(REFERENCE, study.dataset).n_rows
        return min(USUAL_N_BACKGROUND if self.n_background == "auto" else self.n_background or n_all, n_all)

    def _resolve_n_rows(self, study: Study) -> int | None:
        if self.n_rows != "auto":
            return self.n_rows
        return max(MIN_AUTO_N_ROWS, min(MAX_AUTO_VALUES // values_per_case(study), USUAL_N_ROWS))

    @property
    def _settings(self) -> ShapSettings:
        groups = tuple((name, tuple(members)) for name, members in self.groups.items())
        return ShapSettings(self.n_background, self.n_permutations, self.scale == "link", groups, self.seed)

    def _plans(self, study: Study) -> Stages[list[ShapPlan]]:
        plans = yield from self.plan_models(study, partial(_details, self._settings))
        nanoseconds = sum(len(plan.sample) * plan.details.case_cost for plan in plans)
        check_hours(nanoseconds, "Reduce n_rows, n_background or n_permutations.", "analysis")
        return plans

    def _blocks(
        self, plans: list[ShapPlan], work_for: Callable[[ShapPlan], Callable[[Cases, Floats, Workspace], Block]]
    ) -> Stages[list[list[Block]]]:
        """For each model, what its work makes of each block of cases and their shares."""
        cases = self._cases(plans[0].sample)
        shares = plans[0].sample.shares
        batches = []
        for plan in plans:
            work = work_for(plan)
            most_cases = max(MAX_PART_VALUES // (len(plan.features) * len(plan.outputs.names)), MIN_PART_CASES)
            blocks = divide(len(cases), plan.details.case_cost, MIN_PART_CASES, most_cases)
            batches.append([Part(plan.index, partial(work, cases[block], shares[block])) for block in blocks])
        return run_batches(batches)


def _details(settings: ShapSettings, workspace: Workspace, sample: Sample) -> ShapDetails:
    return prepared_shap(settings, workspace).details


def values_per_case(study: Study) -> int:
    return len(study.features) * sum(len(model.outputs) for model in study.models)


def leading_notes(plans: list[ShapPlan]) -> list[Note]:
    """On the cases, the models and the backgrounds. A note on a background names its model unless it holds for all."""
    notes = common_notes(plans[0].sample, plans)
    for plan in plans:
        for note in plan.details.background_notes:
            holds_for_all = all(note in other.details.background_notes for other in plans)
            if note not in notes:
                notes.append(note if holds_for_all else plan.note(note.code, note.message))
    return notes


def permutation_notes(plan: ShapPlan, largest_error: float) -> list[Note]:
    if not plan.details.samples_permutations:
        return []
    options = "n_background and n_permutations" if plan.details.samples_background else "n_permutations"
    message = (
        "Permutations of the features were sampled. "
        f"The values have standard errors of up to {number(largest_error, 2)}. Raise {options} to reduce those."
    )
    return [plan.note("shap-sampled", message)]
