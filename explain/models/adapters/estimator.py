"""Any object with scikit-learn's interface. The adapters of libraries that follow that interface extend this one."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from explain.errors import UnusableModel
from explain.models.adapters.base import CannotRefit, Inputs, ModelAdapter
from explain.models.adapters.origin import sklearn_type
from explain.models.info import GAMMA_POWER, POISSON_POWER, LinkName, Scale
from explain.models.links import BINARY_SCORE
from explain.models.outputs import as_columns
from explain.values import Floats

# By scikit-learn's estimator type.
_UNSUPERVISED = {
    "clusterer": "a clusterer",
    "outlier_detector": "an outlier detector",
    "density_estimator": "a density estimator",
    "DensityEstimator": "a density estimator",
}
# None of these may change a prediction.
_COPY_SETTINGS = {"n_jobs": 1, "verbose": False}
# The settings of scikit-learn and of the boosters that have a value for each column, or list columns.
_BY_POSITION = re.compile(r"monoton|interaction_c|categorical_feature|cat_features|feature_(weights|types|contri)")
_SHARED_WITH_COPY = (int, float, str, type(None), np.ndarray)


class EstimatorAdapter(ModelAdapter):
    """Uses only what scikit-learn's conventions promise, so it also suits a class of the user's own."""

    @property
    def has_sklearn_interface(self) -> bool:
        return True

    @property
    def classes(self) -> Any:
        classes = getattr(self.model, "classes_", None)
        return None if classes is None or not len(classes) else classes  # Some regressors have an empty list.

    @cached_property
    def scale(self) -> Scale:
        if self.classes is None:
            return "response"
        return "score" if self._gives_scores() else "probability"

    @property
    def gives_only_labels(self) -> bool:
        return self.scale == "probability" and not hasattr(self.model, "predict_proba")

    def _gives_scores(self) -> bool:
        return hasattr(self.model, "decision_function") and not hasattr(self.model, "predict_proba")

    @property
    def _loss(self) -> Any:
        """The loss object of scikit-learn's GLMs and gradient boosting. None for other models."""
        return getattr(self.model, "_base_loss", None) or getattr(self.model, "_loss", None)

    @property
    def link(self) -> LinkName:
        has_log_link = sklearn_type(getattr(self._loss, "link", None)) == "LogLink"
        ends_in_exponential = getattr(self.model, "out_activation_", "") == "exp"
        return "log" if has_log_link or ends_in_exponential else "identity"

    @property
    def deviance_power(self) -> float | None:
        loss_class = sklearn_type(self._loss) or ""
        if loss_class.startswith("HalfTweedieLoss"):
            return float(self._loss.closs.power) or None  # A power of 0 is the squared error.
        if loss_class == "HalfGammaLoss":
            return GAMMA_POWER
        # Trees and networks have no loss object.
        settings = [str(getattr(self.model, name, "")) for name in ("criterion", "loss")]
        return POISSON_POWER if loss_class == "HalfPoissonLoss" or "poisson" in settings else None

    @property
    def n_targets(self) -> int:
        for attribute in ("_label_binarizer", "label_binarizer_"):
            if hasattr(self.model, attribute):
                is_multilabel = getattr(self.model, attribute).y_type_.startswith("multilabel")
                return len(self.classes) if is_multilabel else 1
        if self.classes is not None:
            # A classifier of several targets has a list of labels for each.
            return len(self.classes) if np.ndim(self.classes[0]) else 1
        return int(getattr(self.model, "n_outputs_", 1))

    def require_fitted_predictor(self, ends_pipeline: bool) -> None:
        model = self.model
        if getattr(model, "refit", True) is False and hasattr(model, "cv_results_"):
            raise UnusableModel(
                f"This {self.name} kept no model, since it ran with refit=False. Fit it with refit=True."
            )
        fault = _UNSUPERVISED.get(estimator_type(model))
        if fault is None and not hasattr(model, "predict"):
            is_transformer = hasattr(model, "transform") or ends_pipeline
            fault = "a transformer" if is_transformer else "missing a predict method"
        if fault:
            raise UnusableModel(
                f"The model ({self.name}) is {fault}. Give a classifier or a regressor, or a pipeline of one."
            )
        if not looks_fitted(model):
            raise UnusableModel(f"The model ({self.name}) has not been fitted. Call its fit method first.")

    @property
    def feature_names(self) -> list[str] | None:
        return real_names(getattr(self.model, "feature_names_in_", None))

    @property
    def n_features(self) -> int | None:
        return getattr(self.model, "n_features_in_", None)

    def predict(self, inputs: Inputs) -> Floats:
        return estimator_outputs(self.model, self.scale, inputs)

    def predict_labels(self, inputs: Inputs) -> ArrayLike:
        return np.asarray(self.model.predict(inputs))

    def margins(self, inputs: Inputs) -> Floats:
        method = getattr(self.model, "predict_joint_log_proba", None) or self.model.decision_function
        return as_columns(method(inputs))

    def single_threaded_copy(self, copy_part: Callable[[Any], Any]) -> Any:
        if not self._is_estimator() or not hasattr(self.model, "__dict__"):
            return self.model
        copy: Any = object.__new__(type(self.model))
        attributes = vars(copy)
        for name, value in vars(self.model).items():
            attributes[name] = value if isinstance(value, _SHARED_WITH_COPY) else copy_part(value)
        for name, setting in _COPY_SETTINGS.items():
            if name in attributes:
                attributes[name] = setting
        self._configure_copy(copy)
        return copy

    def _is_estimator(self) -> bool:
        return hasattr(type(self.model), "get_params") and not isinstance(self.model, type)

    def _configure_copy(self, copy: Any) -> None:
        """Change the library's own settings on a single-threaded copy."""

    @property
    def has_settings_by_position(self) -> bool:
        settings = self.model.get_params(deep=False)
        return any(_BY_POSITION.search(name) and _lists_something(value) for name, value in settings.items())

    def unfitted_copy(self) -> Any:
        from sklearn.base import clone

        try:
            return clone(self.model)
        except (AttributeError, TypeError, RuntimeError):
            return super().unfitted_copy()

    def prepare_refit(self, seed: int, fitted: Any) -> None:
        if self._is_frozen():
            raise CannotRefit("a part of it is frozen, and may have seen the test rows")
        if self.model.get_params(deep=False).get("random_state", seed) is None:
            self.model.set_params(random_state=seed)

    def _is_frozen(self) -> bool:
        return bool(getattr(self.model, "cv", None) == "prefit")

    def weights_parameter(self) -> str | None:
        from sklearn.utils.validation import has_fit_parameter

        return "sample_weight" if has_fit_parameter(self.model, "sample_weight") else None


def estimator_outputs(estimator: Any, scale: Scale, inputs: Inputs) -> Floats:
    """`[row, output]`, from whichever of the estimator's methods gives that scale."""
    if scale == "response":
        return as_columns(estimator.predict(inputs))
    if hasattr(estimator, "predict_proba"):
        outputs = as_columns(estimator.predict_proba(inputs))
    elif scale == "score":
        outputs = as_columns(estimator.decision_function(inputs))
    else:
        # A classifier that gives only labels, such as a hard vote, gives its label a probability of 1.
        labels = np.asarray(estimator.predict(inputs)).reshape(-1, 1)
        return as_columns(labels == np.asarray(estimator.classes_))
    if scale == "score" and len(estimator.classes_) == 2:
        return BINARY_SCORE.respond(outputs[:, -1:])
    return outputs


def _lists_something(setting: object) -> bool:
    """Whether a setting is a list, or text that spells one. A word such as `from_dtype` is not."""
    return setting is not None and not (isinstance(setting, str) and setting.isidentifier())


def real_names(names: Iterable[object] | None) -> list[str] | None:
    """Feature names as text. None if there are none, or only those that LightGBM makes up for a bare array.

    This applies to any model, since ensembles copy the names of their members, and pipelines those of their first step.
    """
    if isinstance(names, list) and names == list(range(len(names))):  # The labels that pandas gives an array's columns.
        return None
    texts = [] if names is None else [str(name) for name in names]
    if all(text == f"Column_{position}" for position, text in enumerate(texts)):
        return None
    return texts


def estimator_type(estimator: Any) -> str:
    try:
        return str(estimator.__sklearn_tags__().estimator_type)
    except AttributeError:
        return str(getattr(estimator, "_estimator_type", None))


def looks_fitted(estimator: Any) -> bool:
    if hasattr(estimator, "__sklearn_is_fitted__"):
        return bool(estimator.__sklearn_is_fitted__())
    attributes = getattr(estimator, "__dict__", ())
    has_learnt = any(name.endswith("_") and not name.startswith("__") for name in attributes)
    return has_learnt or hasattr(estimator, "n_features_in_")
