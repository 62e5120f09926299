"""The reference table: other rows than the dataset's, with which cases are compared."""

from collections.abc import Iterator
from contextlib import contextmanager

from explain.core.offsets import ZERO
from explain.core.roles import Roles
from explain.core.study import REFERENCE, Study, check_weights, matched_roles
from explain.errors import ExplainError
from explain.models.binding.matching import feature_columns
from explain.tables.info import TableInfo


def reference_roles(roles: Roles, table: TableInfo) -> Roles:
    """The roles whose columns the reference table has. It needs none of them, and `where` is not among them."""
    matched = matched_roles(roles.model_copy(update={"where": None}), table.names)
    absent = [role for role, column in matched.columns.items() if column not in table.names]
    return matched.model_copy(update={role: ZERO if role == "offset" else None for role in absent})


def check_reference(study: Study) -> None:
    """Refuse a reference table that lacks a feature, or whose weights are not numbers."""
    table = study.tables.get(REFERENCE)
    if table is None:
        return
    roles = reference_roles(study.roles, table)
    with about_reference():
        for model in study.models:
            feature_columns(model, table, roles.reserved)
        if roles.weights is not None:
            check_weights(table, roles.weights)


@contextmanager
def about_reference() -> Iterator[None]:
    """Errors speak of the dataset. Those from within this block say which table that is."""
    try:
        yield
    except ExplainError as error:
        error.args = (f"In the reference table: {error}",)
        raise
