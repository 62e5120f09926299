"""Fast, exact explanations of tabular machine-learning models.

Give an `Explainer` your models and a DataFrame, and run a method on it, such as `PermutationImportance` or `Shap`.
`Client` runs the same methods on a server. `explain.demo` has two models and a table to try them on.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = [
    "Ale",
    "Calibration",
    "Challenger",
    "Client",
    "Compare",
    "Counterfactual",
    "ExplainError",
    "Explainer",
    "Fairness",
    "Interactions",
    "PartialDependence",
    "PartialDependence2D",
    "Performance",
    "PermutationImportance",
    "Reasons",
    "RemoteModel",
    "Report",
    "Shap",
    "SurrogateLinear",
    "SurrogateTree",
    "WeakSpots",
    "adapt",
    "dump_model",
    "read_table",
]

# Each name is imported on first use, since pandas and scikit-learn would make `explain --help` take seconds.
# Those that are not listed here are methods.
_MODULES = {
    "Client": "explain.client",
    "ExplainError": "explain.errors",
    "Explainer": "explain.explainer",
    "RemoteModel": "explain.models.adapters.remote.description",
    "adapt": "explain.models.live",
    "dump_model": "explain.models.files.save",
    "read_table": "explain.tables.read",
}

if TYPE_CHECKING:
    from explain.client import Client
    from explain.errors import ExplainError
    from explain.explainer import Explainer
    from explain.methods import (
        Ale,
        Calibration,
        Challenger,
        Compare,
        Counterfactual,
        Fairness,
        Interactions,
        PartialDependence,
        PartialDependence2D,
        Performance,
        PermutationImportance,
        Reasons,
        Report,
        Shap,
        SurrogateLinear,
        SurrogateTree,
        WeakSpots,
    )
    from explain.models.adapters.remote.description import RemoteModel
    from explain.models.files.save import dump_model
    from explain.models.live import adapt
    from explain.tables.read import read_table


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'explain' has no attribute {name!r}")
    return getattr(import_module(_MODULES.get(name, "explain.methods")), name)


def __dir__() -> list[str]:
    return list(__all__)
