"""What a table's columns are for, other than as features, and which of its rows count.

A role is declared here and nowhere else. Each field is at once a keyword of `Explainer` and of the client, a key of a
job, a flag of the command, and an entry in a result's provenance.
"""

from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field

from explain.core.where import GivenWhere
from explain.values import Value


class NamesColumn:
    """Marks a role whose value is a column's name. That column must exist, and is never taken for a feature."""


def _as_text(label: Any) -> Any:
    if label is None or isinstance(label, list | dict):
        return label  # no label at all, which validation then reports
    return str(label)


Label = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)]


class Roles(Value):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # A DataFrame's columns may be numbered.

    target: Annotated[str | None, NamesColumn] = None
    """The column of true outcomes. Only methods that measure error need it."""
    weights: Annotated[str | None, NamesColumn] = None
    """A column of row weights. A row of weight 2 counts as two rows."""
    offset: Annotated[str | None, NamesColumn] = None
    """A column that is added to the model on its link scale, as in training: log(exposure), say. `zero` adds 0."""
    id_column: Annotated[str | None, NamesColumn] = None
    """A column that names the rows. Requests may then give `ids`, and results have each case's id."""
    class_order: Annotated[list[Label], Field(min_length=2)] | None = None
    """The classes of an ordinal target, lowest first."""
    positive_class: Label | None = None
    """The class that findings and charts speak of. Of two classes it is by default 1 or true, or else the rarer."""
    where: GivenWhere = None
    """Keeps the rows that meet a condition on each of these columns: a value, a list of values, or a range with `min`
    and `max`, which are included. null means missing. Row numbers stay positions in the whole dataset."""

    @property
    def given(self) -> dict[str, Any]:
        """The roles that have a value, by name. The further fields of a subclass are left out."""
        values = {role: getattr(self, role) for role in Roles.model_fields}
        return {role: value for role, value in values.items() if value is not None}

    @property
    def columns(self) -> dict[str, str]:
        """The column of each role that names one."""
        return {role: column for role, column in self.given.items() if role in COLUMN_ROLES}

    @property
    def reserved(self) -> list[str]:
        """The columns that have a role, and so are no features."""
        return list(self.columns.values())


COLUMN_ROLES = [role for role, field in Roles.model_fields.items() if NamesColumn in field.metadata]
