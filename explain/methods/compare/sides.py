"""The two sides of a comparison, "before" and "after". Each is one model on one table."""

from dataclasses import dataclass, replace

from explain.core.plan import ModelPlan
from explain.core.reference import reference_roles
from explain.core.sampling import Sample
from explain.core.study import REFERENCE, Study
from explain.core.workspace import Workspace
from explain.errors import InvalidRequest, Mismatch, listed
from explain.models.info import ModelInfo
from explain.stats.labels import positions
from explain.values import Note
from explain.wording import counted

WHAT_IS_PREDICTED = {"response": "a number", "probability": "probabilities", "score": "decision scores"}


@dataclass(frozen=True)
class Side:
    model: int
    """The model's position in the study."""
    is_reference: bool
    """Whether the rows are those of the reference table."""
    sample: Sample

    def rows_at(self, chosen: slice) -> "Side":
        return replace(self, sample=self.sample[chosen])

    def workspace(self, of_dataset: Workspace) -> Workspace:
        """The model on this side's table."""
        return reference_of(of_dataset) if self.is_reference else of_dataset


def reference_of(workspace: Workspace) -> Workspace:
    reference = workspace.filtered_reference
    assert reference is not None, "A comparison of tables is checked for its reference."
    return reference


def check_sides(study: Study) -> None:
    """Refuse all but two comparable models on one table, or one model on two tables."""
    n_models = len(study.models)
    has_reference = REFERENCE in study.tables
    if n_models == 1 and has_reference:
        return
    if n_models == 2 and not has_reference:
        _check_comparable(study)
        return
    given = f"{counted(n_models, 'model')} and {'a' if has_reference else 'no'} reference table"
    raise InvalidRequest(
        f"compare was given {given}. To compare two versions of a model, give just those two, the older first, and no "
        "reference. To compare two tables, give one model, and the older table as the reference.",
        "model_ids",
    )


def _check_comparable(study: Study) -> None:
    first, second = study.models
    first_name, second_name = study.names
    if first.scale != second.scale:
        raise Mismatch(
            f"{first_name!r} predicts {WHAT_IS_PREDICTED[first.scale]} and {second_name!r} "
            f"{WHAT_IS_PREDICTED[second.scale]}, which have no common scale. Give two models that predict the same.",
            "model_ids",
        )
    if sorted(positions(first.outputs, second.outputs)) != list(range(len(second.outputs))):
        raise Mismatch(
            f"The classes of {first_name!r} are {listed(first.outputs)}, but those of {second_name!r} are "
            f"{listed(second.outputs)}. Give two models with the same classes. If a model has only codes for them, "
            "name them with the hint `classes`.",
            "model_ids",
        )


def share_a_link(models: list[ModelInfo]) -> bool:
    return len({model.link for model in models}) == 1


def output_position(output: str, plan: ModelPlan[object]) -> int:
    """Two models may order and spell their classes differently."""
    [position] = positions([output], plan.outputs.names)
    return position


def scale_notes(study: Study, wants_link: bool) -> list[Note]:
    """On what keeps two models' numbers from being directly comparable."""
    notes = []
    if wants_link and not share_a_link(study.models):
        first, second = (model.link for model in study.models)
        message = f"The models' links differ ({first} and {second}), so their predictions are compared after the link."
        notes.append(Note(code="links-differ", message=message))
    if len(study.models) == 2 and study.models[0].scale == "score":
        message = (
            "Each model's decision scores have their own units, so the scores may move although the models agree. "
            "Rely on the changed decisions and on the features' shares."
        )
        notes.append(Note(code="scores-compared", message=message))
    return notes


def absent_role_notes(study: Study) -> list[Note]:
    """On weights or an offset that only the dataset has, which alone would make the tables differ."""
    in_reference = reference_roles(study.roles, study.tables[REFERENCE])
    notes = []
    if study.roles.weights is not None and in_reference.weights is None:
        message = (
            f"The reference table has no column {study.roles.weights!r}, so its rows weigh the same and the dataset's "
            "do not. That alone can make the tables differ."
        )
        notes.append(Note(code="reference-lacks-role", message=message))
    if study.roles.offset in study.dataset.names and in_reference.offset not in study.tables[REFERENCE].names:
        message = (
            f"The reference table has no column {study.roles.offset!r}, so its offset is 0 and the dataset's is not. "
            "That alone shifts the predictions."
        )
        notes.append(Note(code="reference-lacks-role", message=message))
    return notes
