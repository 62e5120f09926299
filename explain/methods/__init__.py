"""A method is one file in this package, and one line here."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from explain.analysis.method import Method
from explain.analysis.result import Result

# isort: off
from explain.methods.performance import Performance as Performance
from explain.methods.permutation_importance import PermutationImportance as PermutationImportance
from explain.methods.partial_dependence import PartialDependence as PartialDependence
from explain.methods.partial_dependence_2d import PartialDependence2D as PartialDependence2D
from explain.methods.ale import Ale as Ale
from explain.methods.interactions import Interactions as Interactions
from explain.methods.shap import Shap as Shap
from explain.methods.surrogate_tree import SurrogateTree as SurrogateTree
from explain.methods.surrogate_linear import SurrogateLinear as SurrogateLinear
from explain.methods.challenger import Challenger as Challenger
from explain.methods.report import Report as Report

# isort: on
METHODS: tuple[type[Method[Any]], ...] = tuple(
    value for value in list(globals().values()) if isinstance(value, type) and Method in value.__mro__[1:]
)

if TYPE_CHECKING:
    AnyMethod = Method[Result]
    AnyResult = Result
else:
    AnyMethod = Annotated[reduce(or_, METHODS), Field(discriminator="method")]
    AnyResult = Annotated[reduce(or_, (method.result_type() for method in METHODS)), Field(discriminator="method")]
