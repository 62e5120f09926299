"""The option `groups`: named sets of features that a method treats as one."""

from collections.abc import Collection, Mapping, Sequence
from typing import Annotated

from pydantic import Field

from explain.core.references import ColumnName
from explain.core.study import Study
from explain.errors import InvalidRequest

Groups = dict[str, Annotated[list[ColumnName], Field(min_length=1)]]


def ungrouped(features: Sequence[str], groups: Mapping[str, Sequence[str]]) -> list[str]:
    grouped = {member for members in groups.values() for member in members}
    return [feature for feature in features if feature not in grouped]


def check_groups(study: Study, groups: Groups, single_features: Collection[str]) -> None:
    """`single_features` are those that the result lists beside the groups."""
    for name, members in groups.items():
        study.require_features(members, "analysis.groups")
        if name in single_features:
            message = f"The group {name!r} has the name of a feature that is listed too. Rename the group."
            raise InvalidRequest(message, "analysis.groups")
