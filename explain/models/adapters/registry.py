"""The list of adapters, and the ways to find the right one."""

import re
import sys
from collections.abc import Collection
from types import FunctionType
from typing import Any

from explain.errors import UnusableModel
from explain.models.adapters.base import ModelAdapter, NativeFormat
from explain.models.adapters.catboost.estimator import CatBoostAdapter
from explain.models.adapters.estimator import EstimatorAdapter
from explain.models.adapters.imblearn import ImblearnAdapter
from explain.models.adapters.interpret import EbmAdapter
from explain.models.adapters.lightgbm.estimator import LightGBMAdapter
from explain.models.adapters.mlflow.pyfunc import MlflowAdapter
from explain.models.adapters.onnx.adapter import ModelProtoAdapter, SessionAdapter
from explain.models.adapters.optbinning import OptBinningAdapter
from explain.models.adapters.origin import package_of
from explain.models.adapters.remote.adapter import RemoteAdapter
from explain.models.adapters.remote.description import RemoteModel
from explain.models.adapters.sklearn.estimator import SklearnAdapter
from explain.models.adapters.statsmodels.results import StatsmodelsAdapter
from explain.models.adapters.third_party.lookup import STEP_ADAPTERS
from explain.models.adapters.whitebox import WhiteBoxAdapter
from explain.models.adapters.xgboost.estimator import XGBoostAdapter
from explain.models.hints import NO_HINTS, ModelHints

# scikit-learn stays first, since the other libraries' classes inherit from its classes.
ADAPTERS: tuple[type[ModelAdapter], ...] = (
    SklearnAdapter,
    WhiteBoxAdapter,
    RemoteAdapter,
    XGBoostAdapter,
    LightGBMAdapter,
    CatBoostAdapter,
    ImblearnAdapter,
    *STEP_ADAPTERS,
    ModelProtoAdapter,
    SessionAdapter,
    EbmAdapter,
    OptBinningAdapter,
    StatsmodelsAdapter,
    MlflowAdapter,
)

BY_PACKAGE = {adapter.package: adapter for adapter in ADAPTERS if adapter.package}
NATIVE_FORMATS = [adapter.native_format for adapter in ADAPTERS if adapter.native_format]
FOLDER_FORMATS = [adapter.folder_format for adapter in ADAPTERS if adapter.folder_format]

_METHODS_THAT_DO_NOT_PREDICT = {"__init__", "__repr__", "fit", "get_params", "set_params", "score"}


def adapter_for(model: Any) -> ModelAdapter:
    """The adapter of the library that defines the model's class. An adapter is returned as it is.

    Any other class, even a subclass of a library's, is only assumed to have scikit-learn's interface.
    """
    if isinstance(model, ModelAdapter):
        return model
    if isinstance(model, RemoteModel):
        return RemoteAdapter(model)
    adapter = BY_PACKAGE.get(package_of(model), EstimatorAdapter)
    return adapter(model) if adapter.takes(model) else EstimatorAdapter(model)


def inherited_adapter_for(model: Any) -> ModelAdapter:
    """Like `adapter_for`, but a subclass gets the adapter of the library that it inherits from."""
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    for adapter in reversed(ADAPTERS):
        if adapter.package in packages and adapter.takes(model):
            return adapter(model)
    return EstimatorAdapter(model)


def parent_adapter_for(model: Any) -> ModelAdapter:
    """For a subclass that predicts with its parent's code alone, the parent's adapter. Otherwise `adapter_for`."""
    overridden: set[str] = set()
    for kind in type(model).__mro__:
        adapter = BY_PACKAGE.get(kind.__module__.partition(".")[0])
        if adapter is None or not hasattr(kind, "predict"):
            overridden |= {name for name, value in vars(kind).items() if isinstance(value, FunctionType | property)}
            continue
        changes_predictions = any(hasattr(kind, name) for name in overridden - _METHODS_THAT_DO_NOT_PREDICT)
        if kind is type(model) or changes_predictions:
            break
        as_parent: Any = object.__new__(kind)
        vars(as_parent).update(vars(model))
        return adapter_for(as_parent)
    return adapter_for(model)


def native_format_of(model: object) -> NativeFormat | None:
    """The format in which the model's own library saves it. None for an estimator, which is saved with skops."""
    for native in NATIVE_FORMATS:
        if native.matches_model(model):
            return native
    return None


def native_adapter(model: object, hints: ModelHints = NO_HINTS) -> ModelAdapter:
    """An adapter of a private copy of a model such as a Booster. It behaves exactly as the model's file would."""
    native = native_format_of(model)
    if native is None:
        raise UnusableModel(f"A {type(model).__name__} has no native file format.")
    return native.read(native.write(model), hints)


def require_uploadable(package: str) -> None:
    """Refuse a library whose models can be explained only as live objects."""
    adapter = BY_PACKAGE.get(package)
    if adapter and adapter.folder_format:
        raise UnusableModel(f"To upload {adapter.folder_format.description}, give the path of its folder.")
    if adapter and not adapter.can_be_uploaded:
        raise UnusableModel(
            f"The service and the command do not take models of {adapter.distribution}. "
            "Explain it in Python, with `explain.Explainer(model, data)`."
        )


def require_uploadable_file(mark: bytes) -> None:
    """The same for a file. `mark` is its first bytes, or the name of a member of an archive."""
    for package, adapter in BY_PACKAGE.items():
        if any(re.search(pattern, mark) for pattern in adapter.file_marks):
            require_uploadable(package)


def library_versions(packages: Collection[str | None]) -> dict[str, str]:
    """The running release of each of these packages, which must already be imported."""
    return {
        adapter.distribution: sys.modules[package].__version__
        for package, adapter in BY_PACKAGE.items()
        if adapter.distribution and package in packages
    }
