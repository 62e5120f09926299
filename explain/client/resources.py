"""What the client returns: the classes of `explain.resources`, with what only the client knows or needs."""

from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import pandas as pd
from pydantic import PrivateAttr

from explain import resources
from explain.core.result import Result
from explain.methods import AnyResult
from explain.models.model import Model
from explain.values import Value

Result_co = TypeVar("Result_co", bound=Result, covariant=True)
V = TypeVar("V", bound=Value)


def parse(kind: type[V], content: bytes) -> V:
    """Read a response's JSON. Unknown keys are ignored at any depth, since a newer server may have added them."""
    return kind.model_validate_json(content, extra="ignore")


class Resource(Value):
    """Something on the server. It is compared by what the server said of it, and printed briefly."""

    id: str

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return False
        return all(getattr(self, field) == getattr(other, field) for field in type(self).model_fields)

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr_args__(self) -> Iterator[tuple[str, object]]:
        return ((field, value) for field, value in self if field in ("id", "name", "status", "scope"))


class StoredModel(Resource, resources.StoredModel):
    """An uploaded model."""

    _local_model: Model | None = PrivateAttr(None)
    """A copy of the user's model, if this came from uploading one from memory."""


class Dataset(Resource, resources.Dataset):
    """An uploaded table."""

    _local_rows: pd.DataFrame | None = PrivateAttr(None)
    """A few of the user's rows, indexed by position, if this came from uploading a frame."""
    _local_index: pd.Index | None = PrivateAttr(None)
    """That frame's index, if it was one of pandas."""


class ApiKey(Resource, resources.ApiKey):
    """A named key, without its secret text."""


class NewApiKey(ApiKey, resources.NewApiKey):
    """A key that has just been made. `key` is its secret text, which cannot be fetched again."""


class Job(Resource, resources.JobRequest, resources.JobLifecycle, Generic[Result_co]):
    """A request, and what came of it. Its type argument is the class of its result."""

    error: dict[str, Any] | None
    """Why it failed, as a problem document."""
    result: AnyResult | None = None
    """Once it has succeeded. A list of jobs leaves it out."""
