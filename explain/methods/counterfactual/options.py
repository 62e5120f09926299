"""What a counterfactual must achieve, and what it may change."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from explain.core.given_cells import GivenCell
from explain.core.roles import Label
from explain.values import Value


class Goal(Value):
    """What the model should predict. A class without `min` or `max` must become the predicted one."""

    output: Label | None = None
    """A class, or `expected_rank`. By default `positive_class`, or a regressor's `prediction`."""
    min: float | None = None
    """The least that it may be."""
    max: float | None = None
    """The most that it may be."""

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self

    @property
    def is_class(self) -> bool:
        return self.min is None and self.max is None


class Limit(Value):
    """The new values that one feature may take. It may always keep the value that it has."""

    min: GivenCell = None
    """The lowest number or time."""
    max: GivenCell = None
    """The highest number or time."""
    direction: Literal["up", "down"] | None = None
    """The only way in which it may move."""
    levels: Annotated[list[GivenCell], Field(min_length=1)] | None = None
    """The only values that it may take."""


class SearchSettings(NamedTuple):
    """The options of a request, for one part."""

    goal: Goal | None
    """With its `output` filled in. None for the class that is not predicted."""
    fixed: list[str]
    limits: dict[str, Limit]
    scales: dict[str, float]
    max_changes: int
    n_alternatives: int
