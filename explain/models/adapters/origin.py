"""Which library an object's class comes from, found without importing that library."""

from importlib import import_module
from types import ModuleType

from explain.errors import UnusableModel

# Other libraries' subclasses that change only how their parent is fitted, and leave predicting to its code.
_PARENTS = {
    ("feature_engine.pipeline.pipeline", "Pipeline"): "Pipeline",
    ("imblearn.pipeline", "Pipeline"): "Pipeline",
    ("imblearn.ensemble._bagging", "BalancedBaggingClassifier"): "BaggingClassifier",
    ("imblearn.ensemble._easy_ensemble", "EasyEnsembleClassifier"): "BaggingClassifier",
    ("imblearn.ensemble._forest", "BalancedRandomForestClassifier"): "RandomForestClassifier",
    ("imblearn.ensemble._weight_boosting", "RUSBoostClassifier"): "AdaBoostClassifier",
}


def package_of(value: object) -> str:
    """The top-level package that defines the object's class, such as `sklearn`."""
    return type(value).__module__.partition(".")[0]


def sklearn_type(value: object) -> str | None:
    """The name of the object's class if scikit-learn defines it, and else None.

    A user's subclass gives None, since it need not behave like its parent. One in `_PARENTS` gives its parent's name.
    """
    kind = type(value)
    return kind.__name__ if kind.__module__.startswith("sklearn.") else _PARENTS.get((kind.__module__, kind.__name__))


def import_library(package: str, extra: str) -> ModuleType:
    """Import an optional library. If it is not installed, refuse the model and name the extra that installs it."""
    try:
        return import_module(package)
    except ImportError as error:
        if (error.name or "").partition(".")[0] == "sklearn":
            release = import_module("sklearn").__version__
            raise UnusableModel(
                f"The model needs {package}, and the release that is installed here does not run on scikit-learn "
                f"{release}, which saved the model. Fit the model again under the releases that are installed here."
            ) from error
        raise UnusableModel(
            f"The model needs {package}, which is not installed here. Install `explain-service[{extra}]`."
        ) from error
