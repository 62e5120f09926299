"""Readable names for columns. They change what a report shows, and never its data."""

from collections.abc import Mapping
from typing import Any, TypeVar

from explain.core.result import Result
from explain.core.study import Study
from explain.errors import InvalidRequest
from explain.feature_names import with_labels

R = TypeVar("R", bound=Result)

# The options of sections that name columns, and that their views read.
OPTIONS_WITH_COLUMNS = ("features", "by")


def check_labels(labels: Mapping[str, str], study: Study) -> None:
    """Refuse labels under which two columns could not be told apart."""
    study.require_columns(labels, "analysis.labels")
    column_shown_as: dict[str, str] = {}
    for column in study.dataset.names:
        label = labels.get(column, column)
        if label in column_shown_as:
            message = f"Both {column_shown_as[label]!r} and {column!r} would be shown as {label!r}. Change one label."
            raise InvalidRequest(message, "analysis.labels")
        column_shown_as[label] = column


def labelled(section: R, labels: Mapping[str, str]) -> R:
    """A copy of the section for display, with labels in place of the columns' names."""
    if not labels:
        return section
    provenance = section.provenance
    options = dict(provenance.options)
    for option in OPTIONS_WITH_COLUMNS:
        if option in options:
            options[option] = _renamed(options[option], labels)
    roles = {role: _renamed(column, labels) for role, column in provenance.columns.items()}
    shown = provenance.model_copy(update={"options": options, **roles})
    return with_labels(section, labels).model_copy(update={"provenance": shown})


def _renamed(columns: str | list[str] | None, labels: Mapping[str, str]) -> Any:
    if isinstance(columns, list):
        return [labels.get(column, column) for column in columns]
    return None if columns is None else labels.get(columns, columns)
