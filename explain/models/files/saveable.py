"""A copy of a model in which everything that skops cannot save, or would change, has something else in its place."""

import io
import pickle
from enum import Enum
from types import FunctionType
from typing import Any

from explain.errors import UnusableModel
from explain.models.adapters.origin import package_of
from explain.models.adapters.registry import BY_PACKAGE, adapter_for, inherited_adapter_for, require_uploadable
from explain.models.files.exact_values import SavedValue, parts_of, parts_of_dictionary
from explain.models.files.repairs import DISTRIBUTION_MODULES
from explain.models.files.schema import is_own_module, not_importable

# The classes of these modules hold nothing that was learnt, so their subclasses suit any release of scikit-learn.
_INTERFACE_MODULES = ("sklearn.base", "sklearn.utils")


def saveable_copy(model: Any) -> tuple[Any, set[str]]:
    """The copy, and the modules of the user's own code that it names."""
    buffer = io.BytesIO()
    pickler = _ReplacingPickler(buffer)
    pickler.dump(model)
    buffer.seek(0)
    return _Unpickler(buffer).load(), pickler.own_modules  # It loads only the bytes that were made just above.


class _ReplacingPickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.own_modules: set[str] = set()

    def persistent_id(self, value: Any) -> Any:
        """A plain dictionary never reaches `reducer_override`."""
        return parts_of_dictionary(value) if isinstance(value, dict) else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            self._note_name(value)
            return NotImplemented
        require_uploadable(package_of(value))
        module = type(value).__module__
        parts = parts_of(value) if is_own_module(module) or not isinstance(value, Enum) else None
        if parts is not None:
            return SavedValue, parts
        if module == "joblib.memory":  # a pipeline's cache
            return type(None), ()
        if module in DISTRIBUTION_MODULES:  # only its class is ever loaded
            return type(value).__new__, (type(value),)
        state = None
        if is_own_module(module):
            _require_no_lost_attributes(value)
            state = inherited_adapter_for(value).state_to_save()
        elif package_of(value) in BY_PACKAGE:
            state = adapter_for(value).state_to_save()
        if _needs_stamp(value):
            state = _stamped(value.__getstate__() if state is None else state)
        return NotImplemented if state is None else (type(value).__new__, (type(value),), state)

    def _note_name(self, code: type | FunctionType) -> None:
        module = code.__module__
        is_own = is_own_module(module)
        # skops looks only at the top level of a module.
        is_nested = "." in code.__qualname__ and is_own
        if module == "__main__" or "<" in code.__qualname__ or is_nested:
            raise not_importable([f"{module}.{code.__qualname__}"])
        if is_own:
            self.own_modules.add(module)


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, parts: Any) -> SavedValue:
        return SavedValue(*parts)


def _require_no_lost_attributes(value: Any) -> None:
    """skops saves only the items of a container, and saves a subclass of text or of a number as its parent."""
    is_plain = isinstance(value, str | int | float)
    has_attributes = isinstance(value, dict | list | set | tuple) and getattr(value, "__dict__", None)
    if is_plain or has_attributes:
        raise UnusableModel(
            f"The model holds a {type(value).__name__}, which extends a built-in type with things that a file would "
            "lose. Use the built-in type itself, or a class that holds it as an attribute."
        )


def _needs_stamp(value: Any) -> bool:
    """scikit-learn stamps only its own classes with its release, although a subclass depends on that just as much."""
    kind = type(value)
    if package_of(value) == "sklearn":
        return False
    modules = [parent.__module__ for parent in kind.__mro__]
    return any(module.startswith("sklearn.") and not module.startswith(_INTERFACE_MODULES) for module in modules)


def _stamped(state: Any) -> dict[str, Any] | None:
    import sklearn

    return state | {"_sklearn_version": sklearn.__version__} if isinstance(state, dict) else None
