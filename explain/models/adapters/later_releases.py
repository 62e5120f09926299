"""The refusal of a file that holds something which the installed release of its library would misread."""

from collections.abc import Collection
from types import ModuleType

from explain.errors import UnusableModel, listed

_MAX_NAME_LENGTH = 120


def require_known(kind: str, unknown: Collection[str], library: ModuleType) -> None:
    """Refuse the file if anything is `unknown`. `kind` says what those names are, such as "objective"."""
    if unknown:
        raise not_known(kind, unknown, library)


def not_known(kind: str, unknown: Collection[str], library: ModuleType) -> UnusableModel:
    names = listed(sorted(name[:_MAX_NAME_LENGTH] for name in unknown), 5)
    installed = f"{library.__name__} {library.__version__}"
    return UnusableModel(
        f"The model holds the {kind} {names}, which {installed} does not know, so here it could predict something "
        f"else. Install the release that saved it, or fit the model under {installed}."
    )
