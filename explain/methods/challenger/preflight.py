"""The first stage: refusing what would fail on every split, and sizing the work of the next stage."""

from dataclasses import dataclass

import numpy as np

from explain.core.sampling import Sample
from explain.core.workspace import Workspace
from explain.errors import InvalidRequest
from explain.methods.challenger.data import ChallengerData, prepared_data
from explain.methods.challenger.evaluation import SplitSpec, make_split
from explain.methods.challenger.likeness import unlike_refit_notes
from explain.methods.challenger.options import USUAL_SPLITS, Setup
from explain.methods.challenger.refit import fresh_copy
from explain.methods.challenger.screening import check_room, screening_notes
from explain.values import Note

MIN_GROUPS = 8


@dataclass(frozen=True)
class DataSummary:
    sample: Sample
    notes: list[Note]
    n_splits: int
    n_features: int
    n_one_hot_columns: int
    """The count of features, with each level of a categorical one counted apart."""


def summarize_data(setup: Setup, given_splits: list[SplitSpec], workspace: Workspace) -> DataSummary:
    """`given_splits` are those of the request, if it has any."""
    if setup.has_model and workspace.binding.index is not None:
        raise InvalidRequest(
            "The model reads the frame's index, which the candidates cannot see, so the comparison would be unfair. "
            "Have the model take what it reads from a column.",
            "model_ids",
        )
    data = prepared_data(setup, workspace)
    notes = list(data.notes)
    if setup.has_model:
        notes += _model_notes(data, workspace)
    for candidate in setup.candidates():
        for version in candidate.as_given_and_refined():
            data.design_for(version)  # raises if a recoding lacks a level, or if no feature is left
        check_room(data, candidate)

    if given_splits:
        n_splits = len(given_splits)
        # Given splits are used as they are, so the notes on how duplicates were kept together do not apply.
        notes = [note for note in notes if note.code not in ("duplicate-rows", "alike-rows")]
        notes += _leakage_notes(data, given_splits[0])
    else:
        _check_can_be_split(data)
        n_splits = data.splitter.n_splits
        notes += _fewer_splits_notes(setup, n_splits)
    first_split = make_split(data, given_splits[0] if given_splits else SplitSpec(0))
    notes += screening_notes(data, setup.candidates(), first_split.train)
    if setup.has_model:
        notes += unlike_refit_notes(data, workspace, first_split)
    if setup.options.order_by is not None:
        message = f"The latest rows were cut into {n_splits} periods, each predicted from the rows before it."
        notes.append(Note(code="splits-in-time", message=message))

    return DataSummary(
        sample=data.sample,
        notes=notes,
        n_splits=n_splits,
        n_features=len(data.design.features),
        n_one_hot_columns=int(data.design.n_codes.clip(1).sum()),
    )


def _check_can_be_split(data: ChallengerData) -> None:
    n_groups = int(data.splitter.groups.max()) + 1
    if n_groups < MIN_GROUPS:
        raise InvalidRequest(
            f"The rows form {n_groups} groups that must stay together, and splitting needs {MIN_GROUPS}. Use a "
            "group_by with more groups. If rows have identical features by chance, set group_duplicates to false."
        )
    if not data.splitter.n_splits:
        message = "Most rows share the first time, so none can be held out after it. Lower test_size."
        raise InvalidRequest(message, "analysis.order_by")


def _fewer_splits_notes(setup: Setup, n_splits: int) -> list[Note]:
    if setup.options.n_splits != "auto" or not n_splits == setup.n_splits < USUAL_SPLITS:
        return []
    message = (
        f"With so many features or classes, {n_splits} splits were made, not {USUAL_SPLITS}. That widens the "
        "intervals a little. Set n_splits for more."
    )
    return [Note(code="fewer-splits", message=message)]


def _leakage_notes(data: ChallengerData, first_split: SplitSpec) -> list[Note]:
    split = make_split(data, first_split)
    groups = data.splitter.groups
    n_leaked = int(np.isin(groups[split.test], groups[split.train]).sum())
    if not n_leaked:
        return []
    message = f"In the first split, {n_leaked:,} test rows are copies of training rows. That favours black boxes."
    return [Note(code="duplicate-rows", message=message)]


def _model_notes(data: ChallengerData, workspace: Workspace) -> list[Note]:
    notes = list(workspace.binding.notes)
    refit = fresh_copy(workspace, 0)  # raises if the model cannot be refitted
    if workspace.roles.weights and not refit.weight_keywords:
        message = "The model takes no row weights, so it was refitted without them. Its scores are weighted."
        notes.append(Note(code="unweighted-refit", message=message))
    if data.target.class_order and workspace.model.info.scale == "score":
        message = "The model gives no probabilities, so its AUC rests on labels. Compare the AUC of labels instead."
        notes.append(Note(code="auc-from-labels", message=message))
    return notes
