"""What `Reasons` returns."""

from typing import Literal

from explain.core.by_case import ByCase
from explain.core.case_result import CaseResult
from explain.core.result import Result
from explain.core.scales import ScaledModelResult
from explain.models.info import Scale
from explain.values import Cell, Value


class Reason(Value):
    feature: str
    """Or a group's name."""
    value: Cell
    """The case's own. A group's is a text with its members' values."""
    contribution: float
    """The SHAP value, on the model's `scale`."""
    standard_error: float
    """0 if the model's values are `exact`."""
    text: str


class CaseReasons(CaseResult):
    reasons: list[Reason]
    """The largest in size first. A feature that moves nothing is no reason."""


class ModelReasons(ScaledModelResult):
    prediction_scale: Scale
    """The units of each case's `prediction`. `scale` is that of the contributions."""
    exact: bool
    """Whether the contributions rest on no sampling."""
    n_background: int
    """With how many rows each case is compared."""
    groups: dict[str, list[str]]
    """Each group's members."""
    base_value: dict[str, float]
    """For each output, the mean over those rows, on `scale` and at an offset of 0. Empty if no case could be used."""
    cases: ByCase[CaseReasons]


class ReasonsResult(Result):
    method: Literal["reasons"] = "reasons"
    models: list[ModelReasons]
