"""What a method runs on, as metadata: the models, the tables and the roles of columns."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pydantic import ValidationInfo, field_validator

from explain.core.offsets import check_offset_column, check_offset_is_no_feature, check_takes_offset
from explain.core.roles import Roles
from explain.core.where import matched_where
from explain.core.where_rows import check_where
from explain.errors import InvalidRequest, Mismatch, listed, suggestion
from explain.models.binding.matching import feature_columns, matching_column
from explain.models.info import ModelInfo
from explain.stats.labels import positions
from explain.tables.info import TableInfo
from explain.values import Value
from explain.wording import unused_name

DATASET = "dataset"
"""The name of the table whose rows are explained. Every study has it."""
REFERENCE = "reference"
"""The name of a second table, which methods that compare cases with other rows take in place of the dataset."""


def matched_roles(roles: Roles, names: Sequence[str]) -> Roles:
    """The roles with each column spelled as in `names`, where it differs only in letter case or spaces."""
    matches = {role: matching_column(column, names, role) for role, column in roles.columns.items()}
    return roles.model_copy(update=matches | {"where": matched_where(roles.where, list(names))})


class Study(Value):
    """It holds no model and no cell, so a server can check a request against it without loading either."""

    models: list[ModelInfo]
    names: list[str]
    """What results call each model."""
    tables: dict[str, TableInfo]
    """By name, such as `DATASET`."""
    roles: Roles = Roles()
    """With the dataset's own spelling of each column."""
    subset: TableInfo | None = None
    """The dataset's rows that `where` keeps. It is None without `where`, and until the rows have been read."""

    @field_validator("names")
    @classmethod
    def numbered(cls, names: list[str]) -> list[str]:
        """Two models called `forest` become `forest` and `forest (2)`."""
        unique: list[str] = []
        for name in names:
            unique.append(unused_name(name, unique))
        return unique

    @field_validator("roles")
    @classmethod
    def _matched_to_dataset(cls, roles: Roles, info: ValidationInfo) -> Roles:
        return matched_roles(roles, info.data["tables"][DATASET].names)

    @property
    def dataset(self) -> TableInfo:
        """The rows that count: those that `where` keeps, once they are known. `tables[DATASET]` is the whole."""
        return self.subset or self.tables[DATASET]

    @property
    def awaits_subset(self) -> bool:
        """Whether `dataset` still includes rows that `where` drops. A fault in its rows may then lie in those."""
        return self.roles.where is not None and self.subset is None

    def features_of(self, model: int) -> list[str]:
        """The dataset's columns that the model at this position takes, in the model's order."""
        return feature_columns(self.models[model], self.dataset, self.roles.reserved)

    @property
    def features(self) -> list[str]:
        """The columns that any of the models takes."""
        taken = (name for model in range(len(self.models)) for name in self.features_of(model))
        return list(dict.fromkeys(taken))

    def require_columns(self, names: Iterable[str], field: str) -> None:
        known = dict.fromkeys(self.dataset.names)
        for name in names:
            if name not in known:
                raise InvalidRequest(f"The dataset has no column {name!r}. {suggestion(name, known)}", field)

    def require_features(self, names: Iterable[str], field: str) -> None:
        known = dict.fromkeys(self.features)
        for name, count in Counter(list(names)).items():
            if name not in known:
                raise InvalidRequest(f"No model takes a feature {name!r}. {suggestion(name, known)}", field)
            if count > 1:
                raise InvalidRequest(f"The feature {name!r} is named {count} times. Name it once.", field)

    def check(self) -> None:
        """Refuse what the metadata shows to be wrong, whatever the method."""
        for role, column in self.roles.columns.items():
            if role != "offset":  # It may be a word in place of a column.
                self.require_columns([column], role)
        if self.roles.where is not None and self.awaits_subset:
            check_where(self.roles.where, self.dataset)
        if self.roles.weights is not None:
            check_weights(self.dataset, self.roles.weights, allow_missing=self.awaits_subset)
        order = self.roles.class_order
        if order is not None and len(set(order)) < len(order):
            raise InvalidRequest(f"class_order repeats a class: {listed(order)}. Name each once.", "class_order")
        for name, model in zip(self.names, self.models, strict=True):
            check_takes_offset(name, model, self.roles)
        check_offset_column(self.roles, self.dataset, allow_missing=self.awaits_subset)
        features = self.features  # raises if the dataset lacks one
        check_offset_is_no_feature(self.roles, features)
        if self.roles.id_column in features:
            raise InvalidRequest(
                f"{self.roles.id_column!r} is a feature of the model, and an id is never varied. "
                "Give a copy of the column as id_column, or fit the model without it.",
                "id_column",
            )

    def check_target_is_no_feature(self) -> None:
        """Refuse a target that a model takes as an input: its error would say nothing of how well it predicts."""
        for model, name in enumerate(self.names):
            if self.roles.target in self.features_of(model):
                raise InvalidRequest(
                    f"The target {self.roles.target!r} is one of the inputs of {name!r}, so its error would mean "
                    "nothing. Name the column that the model predicts. If that is this one, the model was given the "
                    "answer in training: fit it again without that column.",
                    "target",
                )

    def check_class_order(self) -> None:
        """Refuse a `class_order` that gives no rank to one of a model's classes."""
        order = self.roles.class_order
        if order is None:
            return
        for name, model in zip(self.names, self.models, strict=True):
            if model.classes is not None and min(positions(model.classes, order)) < 0:
                raise Mismatch(
                    f"class_order has {listed(order)}, but the classes of {name!r} are {listed(model.classes)}. "
                    "List all of them, lowest first.",
                    "class_order",
                )


def check_weights(table: TableInfo, name: str, *, allow_missing: bool = False) -> None:
    column = table.column(name)
    if not column.holds_numbers:
        raise InvalidRequest(f"Weights must be numbers, but {name!r} holds {column.type}.", "weights")
    if column.n_missing and not allow_missing:
        message = f"The weights in {name!r} are missing in {column.n_missing:,} rows. Use 0 to leave a row out."
        raise InvalidRequest(message, "weights")
