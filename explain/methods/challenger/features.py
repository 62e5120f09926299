"""Which columns the candidates use. Empty columns and identifiers are left out, unless the request names them."""

from dataclasses import dataclass

import pandas as pd

from explain.core.sampling import at_rows
from explain.core.workspace import Workspace
from explain.errors import InvalidRequest, listed
from explain.methods.challenger.options import Setup
from explain.models.binding.columns import Kind
from explain.values import Ints, Note
from explain.whitebox.features import Feature, kind_of

# Text is an identifier if it has more levels than this, and more than one for every two values.
MAX_LEVELS_OF_A_CATEGORY = 20


@dataclass(frozen=True)
class FeatureColumns:
    features: list[Feature]
    columns: dict[str, pd.Series]
    """Each feature's values, by its name."""
    notes: list[Note]


def select_features(setup: Setup, workspace: Workspace, rows: Ints) -> FeatureColumns:
    requested = _requested_features(setup)
    features = []
    columns = {}
    left_out = []
    for name in setup.features:
        column, kind = _read_column(setup, workspace, name, rows)
        is_distinct_text = kind == "category" and column.nunique() > max(MAX_LEVELS_OF_A_CATEGORY, column.count() / 2)
        is_row_number = kind == "integer" and not setup.has_model and _numbers_the_rows(workspace, name)
        is_empty = not column.count()
        if name not in requested and (is_distinct_text or is_row_number or is_empty):
            left_out.append(name)
        else:
            features.append(Feature.of(name, column, kind))
            columns[name] = column

    reason = (
        f"{listed(left_out)} left out, being empty, row numbers or mostly distinct text. "
        "Name a column in features to keep it."
    )
    if not features:
        raise InvalidRequest(f"There is no feature to use, with {reason}", "analysis.features")
    notes = [Note(code="unused-columns", message=f"The candidates were fitted with {reason}")] if left_out else []
    return FeatureColumns(features, columns, notes)


def _requested_features(setup: Setup) -> set[str]:
    """The columns that the request names, in `features` or in a `recode`."""
    names = set(setup.options.features or [])
    for candidate in setup.candidates():
        for version in candidate.as_given_and_refined():
            names.update(version.recode)
    return names


def _read_column(setup: Setup, workspace: Workspace, name: str, rows: Ints) -> tuple[pd.Series, Kind]:
    """A model's own reading of the column comes first: it may know that numbers are codes, or `None` a level."""
    if setup.has_model:
        return at_rows(workspace.binding.column(name), rows), workspace.binding.kind(name)
    column = workspace.dataset.column(name).take(rows)
    return column, kind_of(column)


def _numbers_the_rows(workspace: Workspace, name: str) -> bool:
    """Whether the column counts all rows, or the kept ones. In a table sorted by its target, that leaks the target."""
    column = workspace.dataset.column(name)
    return _is_consecutive(column) or (workspace.is_kept is not None and _is_consecutive(column[workspace.is_kept]))


def _is_consecutive(column: pd.Series) -> bool:
    """Whether it holds consecutive integers, each once."""
    return not column.hasnans and column.is_unique and int(column.max()) - int(column.min()) + 1 == len(column)
