"""From the client's arguments to the bodies of its requests."""

import json
from collections.abc import Mapping, Sequence, Sized
from typing import Any

from explain.client.local_predictions import known_rows
from explain.client.resources import Dataset, Resource, StoredModel
from explain.core.method import Method
from explain.core.references import Labels
from explain.core.reproduction import KnownRows
from explain.core.result import Result
from explain.core.roles import COLUMN_ROLES, Roles
from explain.core.study import matched_roles
from explain.errors import InvalidRequest
from explain.tables.frames import column_name

Models = StoredModel | str | Sequence[StoredModel | str] | None


def job_body(
    method: Method[Result],
    models: Models,
    dataset: Dataset | str,
    reference: Dataset | str | None,
    roles: Roles,
    verify: bool,
) -> dict[str, object]:
    """The JSON of a new job. Defaults are left to the server, which may be of another release."""
    if not isinstance(method, Method):
        raise InvalidRequest(f"Pass a method with its options, such as Report(), not {method!r}.", "method")
    index = dataset._local_index if isinstance(dataset, Dataset) else None
    method = method.matched(Labels(columns=[], index=index))  # The server matches the columns.
    model_list = _as_list(models)
    expected = _expected(model_list, dataset, roles) if verify else {}
    return {
        "model_ids": [id_of(model) for model in model_list],
        "dataset_id": id_of(dataset),
        **({} if reference is None else {"reference_dataset_id": id_of(reference)}),
        **roles.model_dump(mode="json", exclude_defaults=True),
        "analysis": {**method.model_dump(mode="json", exclude_unset=True), "method": method.method},
        "expected": {id: rows.model_dump() for id, rows in expected.items()},
    }


def named_roles(given: Mapping[str, Any]) -> Roles:
    """A job takes its columns from the uploaded dataset, so they must be given by name."""
    roles = dict(given)
    for role in COLUMN_ROLES:
        column = given.get(role)
        if isinstance(column, tuple):
            roles[role] = column_name(column)
        elif isinstance(column, Sized) and not isinstance(column, str):
            raise InvalidRequest(f"{role} must name a column. Add the values to the frame before you upload it.", role)
    return Roles(**roles)


def form_fields(values: Mapping[str, object]) -> dict[str, str]:
    """The fields beside an uploaded file. Whatever is not text is sent as JSON, and None is left out."""
    fields = {}
    for name, value in values.items():
        if value is not None:
            fields[name] = value if isinstance(value, str) else _to_json(value)
    return fields


def tag_filters(tags: Mapping[str, str | None] | None) -> list[str]:
    """The values of a list's parameter `tag`."""
    filters = []
    for key, value in (tags or {}).items():
        if "=" in key:
            raise InvalidRequest(f"A tag's key cannot hold '=', as {key!r} does.", "tags")
        filters.append(key if value is None else f"{key}={value}")
    return filters


def without_arrays(values: Mapping[str, object]) -> Any:
    """The values with lists in place of arrays and indexes, such as a model's `classes_`."""
    return json.loads(_to_json(values))


def id_of(resource: Resource | str) -> str:
    if isinstance(resource, str):
        return resource
    if isinstance(resource, Resource):
        return resource.id
    raise InvalidRequest(f"A {type(resource).__name__} is not on the server. Upload it, and pass what that returns.")


def _to_json(value: object) -> str:
    return json.dumps(value, default=lambda array: array.tolist())


def _as_list(models: Any) -> list[StoredModel | str]:
    if models is None:
        return []
    if isinstance(models, Mapping):
        raise InvalidRequest("Pass the models as a list. Each gets its name when it is uploaded.", "models")
    return list(models) if isinstance(models, list | tuple) else [models]


def _expected(models: Sequence[StoredModel | str], dataset: Dataset | str, roles: Roles) -> dict[str, KnownRows]:
    """By model id, the predictions that the server must reproduce. They need the model and the rows in memory."""
    if not isinstance(dataset, Dataset) or dataset._local_rows is None:
        return {}
    roles = matched_roles(roles, dataset.names)
    expected = {}
    for model in models:
        if isinstance(model, StoredModel) and model._local_model is not None:
            known = known_rows(model._local_model, dataset._local_rows, roles)
            if known:
                expected[model.id] = known
    return expected
