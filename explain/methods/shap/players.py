"""The players among which a prediction is shared out: each feature alone, or a group of features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explain.core.feature_groups import ungrouped
from explain.values import Cell
from explain.wording import joined, typed

# The significant figures of a feature's value in a label.
LABEL_FIGURES = 5


@dataclass(frozen=True)
class Players:
    features: list[str]
    """The model's."""
    groups: dict[str, list[str]]
    """Those with a member that the model takes, each with only those members."""
    names: list[str]
    """The features that are in no group, and then the groups."""

    @classmethod
    def of(cls, features: list[str], groups: Sequence[tuple[str, Sequence[str]]]) -> "Players":
        taken = {name: [member for member in members if member in features] for name, members in groups}
        own_groups = {name: members for name, members in taken.items() if members}
        return cls(features, own_groups, [*ungrouped(features, own_groups), *own_groups])

    def members(self, name: str) -> list[str]:
        return self.groups.get(name, [name])

    def own_values(self, by_feature: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        """The cases' values for each player. A group's is a text, such as `area = 49 and rooms = 2`."""
        values = dict(zip(self.features, by_feature, strict=True))
        of_groups = {}
        for name, members in self.groups.items():
            by_case = zip(*(values[member].tolist() for member in members), strict=True)
            of_groups[name] = np.array([joined(map(label, members, case)) for case in by_case], dtype=object)
        return [of_groups[name] if name in of_groups else values[name] for name in self.names]


def label(name: str, value: Cell, is_group: bool = False) -> str:
    """Such as `area = 49`, or `size (area = 49 and rooms = 2)`."""
    return f"{name} ({value})" if is_group else f"{name} = {typed(value, LABEL_FIGURES)}"
