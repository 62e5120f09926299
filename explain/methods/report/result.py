"""What `Report` returns."""

from typing import Annotated, Literal

from pydantic import Field

from explain.core.result import ModelResult, Result
from explain.methods.ale import AleResult
from explain.methods.calibration import CalibrationResult
from explain.methods.compare import CompareResult
from explain.methods.fairness import FairnessResult
from explain.methods.interactions import InteractionsResult
from explain.methods.partial_dependence import PartialDependenceResult
from explain.methods.partial_dependence_2d import PartialDependence2DResult
from explain.methods.performance import PerformanceResult
from explain.methods.permutation_importance import PermutationImportanceResult
from explain.methods.surrogates import SurrogateTreeResult
from explain.methods.weak_spots import WeakSpotsResult

SectionResult = (
    PerformanceResult
    | CalibrationResult
    | WeakSpotsResult
    | FairnessResult
    | CompareResult
    | PermutationImportanceResult
    | PartialDependenceResult
    | AleResult
    | InteractionsResult
    | PartialDependence2DResult
    | SurrogateTreeResult
)


class ReportResult(Result):
    method: Literal["report"] = "report"
    models: list[ModelResult]
    summary: list[str] = Field(default_factory=list)
    """At most eight sentences for a reviewer, worst news first."""
    sections: list[Annotated[SectionResult, Field(discriminator="method")]]
    """The results of the methods that it ran, in the order of the page. A note names any that failed."""
