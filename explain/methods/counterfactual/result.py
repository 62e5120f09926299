"""What `Counterfactual` returns."""

from typing import Literal

from explain.core.case_result import CaseResult
from explain.core.result import ModelResult, Result
from explain.values import Cell, Value

Status = Literal["optimal", "found", "impossible", "not_found", "already"]


class Change(Value):
    feature: str
    value: Cell
    new_value: Cell
    distance: float
    """What it adds to the alternative's."""


class Alternative(Value):
    changes: list[Change]
    """The largest first."""
    prediction: float
    """The model's own number for the case's `output`, after these changes."""
    distance: float
    """The sum of each change's size over its feature's scale, and 1 for each changed level."""
    text: str


class CaseCounterfactuals(CaseResult):
    status: Status | None
    """`optimal` if the first alternative is proved the nearest, and `found` if it is only the nearest that was found.
    `impossible` if it is proved that there is none, and else `not_found`. `already` if the case meets the goal."""
    alternatives: list[Alternative]
    """The nearest first. None changes all the features that an earlier one does."""


class ModelCounterfactuals(ModelResult):
    scales: dict[str, float]
    """Of each number or time that was free to change. Times are in days."""
    cases: list[CaseCounterfactuals]


class CounterfactualResult(Result):
    method: Literal["counterfactual"] = "counterfactual"
    models: list[ModelCounterfactuals]
