"""What the first stage learns of each model, and the two sides that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass

from explain.core.plan import ModelPlan
from explain.core.reference import about_reference
from explain.core.sampling import Sample
from explain.core.workspace import Workspace
from explain.methods.compare.budget import ShapCosts
from explain.methods.compare.drivers import shap_costs
from explain.methods.compare.sides import Side
from explain.values import Note


@dataclass(frozen=True)
class CompareDetails:
    costs: ShapCosts
    reference_sample: Sample | None
    reference_notes: list[Note]


ComparePlan = ModelPlan[CompareDetails]


def plan_comparison(
    n_rows: int | None, seed: int, on_link: bool, workspace: Workspace, sample: Sample
) -> CompareDetails:
    reference = workspace.filtered_reference
    if reference is None:
        return CompareDetails(shap_costs(on_link, workspace), None, [])
    with about_reference():
        reference_sample = reference.sample(n_rows, seed)
        on_model = reference.binding.notes + reference.bound.notes
    known = workspace.binding.notes + workspace.bound.notes
    own_notes = reference_sample.notes + [note for note in on_model if note not in known]
    notes = [Note(code=note.code, message=f"In the reference table: {note.message}") for note in own_notes]
    return CompareDetails(shap_costs(on_link, workspace), reference_sample, notes)


def sides_of(plans: Sequence[ComparePlan]) -> tuple[Side, Side]:
    """Before and after."""
    after = Side(plans[-1].index, is_reference=False, sample=plans[-1].sample)
    reference_sample = plans[0].details.reference_sample
    if reference_sample is None:
        return Side(plans[0].index, is_reference=False, sample=plans[0].sample), after
    return Side(plans[0].index, is_reference=True, sample=reference_sample), after
