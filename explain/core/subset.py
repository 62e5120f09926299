"""A study with `where` learns which rows are kept in a first stage, and its result says that it is about those."""

from explain.core.parts import Part
from explain.core.stages import Stages, run_part
from explain.core.study import DATASET, Study
from explain.core.where import where_text
from explain.core.workspace import Workspace
from explain.tables.info import TableInfo
from explain.values import Note
from explain.wording import counted


def with_subset(study: Study) -> Stages[Study]:
    """The study, in which `dataset` describes the rows that are kept."""
    subset = yield from run_part(Part(None, _subset))
    return study.model_copy(update={"subset": subset})


def subset_note(study: Study) -> Note:
    assert study.roles.where is not None
    n_rows = counted(study.tables[DATASET].n_rows, "row")
    message = f"The dataset was narrowed to {study.dataset.n_rows:,} of its {n_rows}: those where "
    return Note(code="subset", message=f"{message}{where_text(study.roles.where)}.")


def _subset(workspace: Workspace) -> TableInfo | None:
    return workspace.subset
