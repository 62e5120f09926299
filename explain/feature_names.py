"""Showing features under readable names, such as "Monthly income" for `inc_m`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, TypeVar

from pydantic import AfterValidator, ValidationInfo

from explain.values import Value

V = TypeVar("V", bound=Value)


@dataclass(frozen=True)
class _Renaming:
    labels: Mapping[str, str]


def _renamed(name: str, info: ValidationInfo) -> str:
    return info.context.labels.get(name, name) if isinstance(info.context, _Renaming) else name


FeatureName = Annotated[str, AfterValidator(_renamed)]
"""In a result, the name of a feature or another column. `with_labels` replaces it."""


def with_labels(result: V, labels: Mapping[str, str]) -> V:
    """A copy for display, in which each `FeatureName` that has a label is replaced by it."""
    if not labels:
        return result
    return result.model_validate(result.model_dump(), context=_Renaming(labels))
