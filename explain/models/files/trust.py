"""The packages whose classes and functions a skops file may name, besides the fixed list: a team's own code.

The operator names them in an environment variable, which child processes inherit.
"""

import os
import sys
from collections.abc import Collection, Iterable
from importlib import import_module
from importlib.util import find_spec
from types import FunctionType

from explain.errors import InvalidRequest, UnusableModel, listed

VARIABLE = "EXPLAIN_TRUSTED_MODULES"
# Each of these defines functions that open files or run code, so only the names in the fixed list are taken from them.
_NEVER_TRUSTED = {"explain", "service", "joblib", "numpy", "pandas", "scipy", "sklearn", "skops"}
_MAX_NAME_LENGTH = 120

# For each of skops's loaders that may build a trusted name, the class that the named class must extend.
_BASE_CLASSES: dict[str, type] = {
    "ObjectNode": object,
    "ConstructorFromReduceNode": object,
    "TypeNode": object,
    "DictNode": dict,
    "ListNode": list,
    "SetNode": set,
    "TupleNode": tuple,
}


def trusted_modules() -> list[str]:
    """The packages, or modules within them, that the operator has named."""
    names = [name.strip() for name in os.environ.get(VARIABLE, "").split(",") if name.strip()]
    for name in names:
        if not can_be_trusted(name):
            raise InvalidRequest(
                f"{VARIABLE}: {name!r} cannot be trusted as a whole. Name your own packages as you import them, "
                "with commas between, such as acme_features,acme_models."
            )
    return names


def require_installed() -> None:
    """Refuse a setting that names a package which is not there. Nothing is imported."""
    for name in trusted_modules():
        package, _, _ = name.partition(".")
        if find_spec(package) is None:
            raise InvalidRequest(f"{VARIABLE}: no package {package!r} is installed. Name it as you import it.")


def can_be_trusted(module: str) -> bool:
    """Whether this may be the module of a team's own code. Importing any `__main__` would run a program."""
    parts = module.split(".")
    is_reserved = parts[0] in sys.stdlib_module_names or parts[0] in _NEVER_TRUSTED
    return not is_reserved and all(part.isidentifier() and not part.startswith("__") for part in parts)


def is_within(module: str, packages: Collection[str]) -> bool:
    return can_be_trusted(module) and any(f"{module}.".startswith(f"{package}.") for package in packages)


def require_trusted(modules: Iterable[str]) -> None:
    """Refuse a stored model that names these modules, unless they are still trusted."""
    trusted = trusted_modules()
    others = sorted(module for module in modules if not is_within(module, trusted))
    if others:
        raise not_trusted([f"code from {module}" for module in others], others)


def not_trusted(names: list[str], modules: Iterable[str]) -> UnusableModel:
    """The refusal of classes or functions that the operator could allow."""
    packages = {module.partition(".")[0][:_MAX_NAME_LENGTH] for module in modules}
    value = ",".join(sorted({*trusted_modules(), *sorted(packages)[:5]}))
    return UnusableModel(
        f"The model holds {listed([name[:_MAX_NAME_LENGTH] for name in names])}, which is not trusted here. If you "
        f"trust that code, install its package where the model runs, and set {VARIABLE}={value} there, or give the "
        f"command --trusted-modules {value}. The Python library's `Explainer` takes any model as it is."
    )


def require_defined(loader: str, module: str, name: str, trusted: Collection[str]) -> None:
    """Import a trusted module, and refuse the name unless trusted code defines it, and it suits its loader."""
    full_name = f"{module}.{name}"[:_MAX_NAME_LENGTH]
    try:
        value = vars(import_module(module)).get(name)
    except Exception as error:
        cause = f"no module {error.name!r}" if isinstance(error, ModuleNotFoundError) else type(error).__name__
        raise UnusableModel(
            f"The model holds {full_name}, whose module could not be imported here ({cause}). Install the release of "
            "its package that saved the model, with its dependencies, on every machine that runs models."
        ) from error
    if value is None:
        raise UnusableModel(
            f"The model holds {full_name}, which the installed package does not define. "
            "Install the release of that package that saved the model."
        )
    if loader == "FunctionNode":
        suits_loader = isinstance(value, FunctionType)
    else:
        suits_loader = loader in _BASE_CLASSES and isinstance(value, type) and issubclass(value, _BASE_CLASSES[loader])
    if not suits_loader or not is_within(str(value.__module__), trusted):
        raise UnusableModel(
            f"The model holds {full_name}, which is not a class or a function that a trusted package defines itself. "
            "What a package only imports is not trusted. Call it from a function of your own."
        )
