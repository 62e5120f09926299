"""What a part needs of its cases: their encoded rows, their own values and their ids."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from explain.core.cases import Cases, Record, require_features
from explain.core.offsets import record_offsets
from explain.core.workspace import Workspace
from explain.errors import ExplainError, InvalidRequest, PredictionFailed, listed
from explain.models.binding.columns import NewLevel
from explain.stats.grids import cell_array
from explain.values import Cell, Floats, Note
from explain.wording import counted

T = TypeVar("T")

# The shortcut for records knows the levels of so many of the table's rows.
N_SHORTCUT_ROWS = 10_000


@dataclass(frozen=True)
class CaseData:
    encoded: Floats
    """As the engine takes them."""
    values: list[NDArray[Any]]
    """For each of the model's features, the cases' own values. `tolist` gives cells."""
    new_levels: list[NewLevel]
    """Of records. Those of the table's rows have their note already."""


def read_cases(workspace: Workspace, cases: Cases) -> CaseData:
    if cases.records is not None:
        return _read_records(workspace, cases.records)
    binding = workspace.binding
    values = [cell_array(binding.column(feature).array.take(cases.rows)) for feature in binding.features]
    return CaseData(workspace.bound.passing_rows(cases.rows), values, [])


def _read_records(workspace: Workspace, records: Sequence[Record]) -> CaseData:
    from explain.engines.record_shortcut import record_shortcut
    from explain.engines.records import encode_records

    if workspace.binding.index is not None:
        message = "The model reads the frame's index, and a record has no label. Add the cases to the frame as rows."
        raise InvalidRequest(message, "analysis.records")
    for record in records:
        require_features(record, workspace.binding.features)
    bound = workspace.without_offset
    shortcut = workspace.keep("shortcut", lambda: record_shortcut(bound, workspace.sample(N_SHORTCUT_ROWS, 0).rows))
    encoded = (shortcut and shortcut.encode(records)) or encode_records(bound, records)
    rows = encoded.rows
    if workspace.roles.offset is not None:
        rows = np.column_stack([rows, record_offsets(records, workspace.roles.offset, workspace.dataset.info)])
    return CaseData(rows, list(np.array(encoded.values, dtype=object)), encoded.new_levels)


def case_ids(workspace: Workspace, cases: Cases) -> list[Cell] | None:
    """None without an `id_column`. A record need not have an id."""
    column = workspace.roles.id_column
    if column is None:
        return None
    if cases.records is None:
        return workspace.row_ids.of_rows(cases.rows)
    return [record.get(column) for record in cases.records]


def isolating_bad_records(work: Callable[[Cases], T], cases: Cases) -> Iterator[tuple[Cases, T | ExplainError]]:
    """The cases in order, in runs on which `work` succeeds, and as single records with their errors."""
    try:
        outcome: T | ExplainError = work(cases)
    except (InvalidRequest, PredictionFailed) as error:
        if cases.records is None:
            raise
        outcome = error
    if not isinstance(outcome, ExplainError) or len(cases) == 1:
        yield cases, outcome
        return
    middle = len(cases) // 2
    yield from isolating_bad_records(work, cases[:middle])
    yield from isolating_bad_records(work, cases[middle:])


def naming_bad_record(work: Callable[[Cases], T], cases: Cases) -> T:
    """`work(cases)`. If a record makes that fail, the error says which."""
    try:
        return work(cases)
    except (InvalidRequest, PredictionFailed):
        for bad, outcome in isolating_bad_records(work, cases):
            if isinstance(outcome, ExplainError):
                raise type(outcome)(f"Record {bad.positions[0]}: {outcome}", "analysis.records") from None
        raise


def new_level_notes(new_levels: Iterable[NewLevel]) -> list[Note]:
    """One for each feature."""
    by_feature: dict[str, Counter[NewLevel]] = {}
    for new in new_levels:
        by_feature.setdefault(new.feature, Counter())[new] += 1
    notes = []
    for feature, counts in by_feature.items():
        examples = listed([new.level for new, _ in counts.most_common()], 5)
        message = f"In {counted(counts.total(), 'record')}, {feature!r} has levels new to the model: {examples}."
        notes.append(Note(code="unseen-levels", message=f"{message} {next(iter(counts)).treatment}"))
    return notes
