"""Fast, exact explanations of tabular machine-learning models.

Names load on first use, so that the command and the service's light modules start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from explain.errors import ExplainError as ExplainError
    from explain.explainer import Explainer as Explainer
    from explain.methods import *  # noqa: F403

_HOMES = {"Explainer": "explain.explainer", "ExplainError": "explain.errors"}


def __dir__() -> list[str]:
    return [*_HOMES, *(method.__name__ for method in import_module("explain.methods").METHODS)]


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if name[0].isupper() and name in __dir__():
        return getattr(import_module(_HOMES.get(name, "explain.methods")), name)
    raise AttributeError(f"module 'explain' has no attribute {name!r}")
