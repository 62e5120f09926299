"""What a job is about, as metadata: its models, its table and the roles of columns."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, field_validator

from explain.analysis.labels import positions
from explain.errors import InvalidRequest, Mismatch, listed, suggestion
from explain.models.info import ModelInfo
from explain.models.matching import feature_columns
from explain.tables.info import TableInfo
from explain.values import Value


def _as_text(label: Any) -> Any:
    return label if label is None or isinstance(label, list | dict) else str(label)


Label = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)]


class Roles(Value):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # A DataFrame's columns may be numbered.

    target: str | None = None
    """The column of true outcomes. Only methods that measure error need it."""
    weights: str | None = None
    """A column of row weights. A row of weight 2 counts as two rows."""
    class_order: Annotated[list[Label], Field(min_length=2)] | None = None
    """The classes of an ordinal target, lowest first."""

    @property
    def reserved(self) -> list[str]:
        return [name for name in (self.target, self.weights) if name is not None]


class Study(Value):
    models: list[ModelInfo]
    names: list[str]
    table: TableInfo
    roles: Roles = Roles()

    @field_validator("names")
    @classmethod
    def numbered(cls, names: list[str]) -> list[str]:
        """With a number after each repeat."""
        unique: list[str] = []
        for name in names:
            numbered = (f"{name} ({number})" if number > 1 else name for number in range(1, len(names) + 2))
            unique.append(next(candidate for candidate in numbered if candidate not in unique))
        return unique

    def features_of(self, model: int) -> list[str]:
        return feature_columns(self.models[model], self.table, self.roles.reserved)

    @property
    def features(self) -> list[str]:
        """The columns that any of the models takes."""
        return list(dict.fromkeys(name for model in range(len(self.models)) for name in self.features_of(model)))

    def require_columns(self, names: Iterable[str], field: str) -> None:
        known = self.table.names
        for name in names:
            if name not in known:
                raise InvalidRequest(f"The dataset has no column {name!r}. {suggestion(name, known)}", field)

    def require_features(self, names: Iterable[str], field: str) -> None:
        known = self.features
        for name, count in Counter(list(names)).items():
            if name not in known:
                raise InvalidRequest(f"No model takes a feature {name!r}. {suggestion(name, known)}", field)
            if count > 1:
                raise InvalidRequest(f"The feature {name!r} is named {count} times. Name it once.", field)

    def check(self) -> None:
        """Refuse what the metadata shows to be wrong, whatever the method."""
        target, weights, order = self.roles.target, self.roles.weights, self.roles.class_order
        if target is not None:
            self.require_columns([target], "target")
        if weights is not None:
            self.require_columns([weights], "weights")
            self._check_weights(weights)
        if order is not None and len(set(order)) < len(order):
            raise InvalidRequest(f"class_order repeats a class: {listed(order)}. Name each once.", "class_order")
        for index in range(len(self.models)):
            self.features_of(index)

    def check_class_order(self) -> None:
        """For methods that use the models as they are, and so need a rank for each of their classes."""
        order = self.roles.class_order
        for name, model in zip(self.names, self.models, strict=True):
            if order is not None and model.classes is not None and min(positions(model.classes, order)) < 0:
                raise Mismatch(
                    f"class_order has {listed(order)}, but the classes of {name!r} are {listed(model.classes)}. "
                    "List all of them, lowest first.",
                    "class_order",
                )

    def _check_weights(self, name: str) -> None:
        column = self.table.column(name)
        if column.type not in ("number", "integer", "boolean"):
            raise InvalidRequest(f"Weights must be numbers, but {name!r} holds {column.type}.", "weights")
        if column.n_missing:
            raise InvalidRequest(
                f"The weights in {name!r} are missing in {column.n_missing:,} rows. Use 0 to leave a row out.",
                "weights",
            )
