"""Every method. Each has a folder in this package, and one line here."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from explain.core.method import Method
from explain.core.result import Result

# In the order in which the service and the command list them. `explain --help` reads these lines without running them.
# isort: off
from explain.methods.performance.method import Performance as Performance
from explain.methods.calibration.method import Calibration as Calibration
from explain.methods.weak_spots.method import WeakSpots as WeakSpots
from explain.methods.fairness.method import Fairness as Fairness
from explain.methods.compare.method import Compare as Compare
from explain.methods.permutation_importance.method import PermutationImportance as PermutationImportance
from explain.methods.partial_dependence.method import PartialDependence as PartialDependence
from explain.methods.partial_dependence_2d.method import PartialDependence2D as PartialDependence2D
from explain.methods.ale.method import Ale as Ale
from explain.methods.interactions.method import Interactions as Interactions
from explain.methods.shap.method import Shap as Shap
from explain.methods.reasons.method import Reasons as Reasons
from explain.methods.counterfactual.method import Counterfactual as Counterfactual
from explain.methods.surrogates.tree import SurrogateTree as SurrogateTree
from explain.methods.surrogates.linear import SurrogateLinear as SurrogateLinear
from explain.methods.challenger.method import Challenger as Challenger
from explain.methods.report.method import Report as Report

# isort: on
METHODS: tuple[type[Method[Any]], ...] = tuple(
    value for value in list(globals().values()) if isinstance(value, type) and Method in value.__mro__[1:]
)

# Any one method or result, told apart by its `method` key.
if TYPE_CHECKING:
    AnyMethod = Method[Result]
    AnyResult = Result
else:
    AnyMethod = Annotated[reduce(or_, METHODS), Field(discriminator="method")]
    AnyResult = Annotated[reduce(or_, (method.result_type() for method in METHODS)), Field(discriminator="method")]
