"""The adapter of CatBoost's models, such as `CatBoostClassifier`, live or from any kind of file."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from explain.errors import UnusableModel
from explain.models import links
from explain.models.adapters.base import CannotRefit, Inputs, ModelAdapter, NativeFormat
from explain.models.adapters.catboost import json_file
from explain.models.adapters.catboost.cbm import SIGNATURE, read_cbm, training_options
from explain.models.adapters.catboost.file import check_cbm, import_catboost, serialised
from explain.models.adapters.catboost.levels import Levels
from explain.models.adapters.catboost.trees import read_trees
from explain.models.adapters.estimator import EstimatorAdapter
from explain.models.adapters.json_files import first_key
from explain.models.binding.expectations import Expectation, Use
from explain.models.hints import ModelHints
from explain.models.info import POISSON_POWER, LinkName
from explain.models.outputs import as_columns
from explain.models.trees.encoding import TreeModel
from explain.models.trees.forest import Unsupported
from explain.values import Floats

_EXPONENTIAL_LOSSES = ("Poisson", "Tweedie")
_MULTI_LABEL_LOSSES = ("MultiLogloss", "MultiCrossEntropy")
# Each of these settings has several names, and CatBoost refuses a model that has more than one of them set.
_ROUNDS = ("iterations", "n_estimators", "num_boost_round", "num_trees")
_LEARNING_RATE = ("learning_rate", "eta")
_EARLY_STOPPING = ("early_stopping_rounds", "od_type", "od_wait", "od_pval", "use_best_model")
_LOGGING = ("verbose", "verbose_eval", "silent", "logging_level")
# Settings with which fitting would open files, or use other machines or devices.
_EXTERNAL_SETTINGS = (
    "train_dir",
    "save_snapshot",
    "snapshot_file",
    "input_borders",
    "output_borders",
    "roc_file",
    "task_type",
    "devices",
    "node_type",
    "node_port",
    "file_with_hosts",
)
# What a saved model holds of its validation rows. No prediction needs it.
_TRAINING_RESULTS = ("_test_eval", "_test_evals")


def read_file(data: bytes, hints: ModelHints) -> ModelAdapter:
    """From a `.cbm` or JSON file. Neither says which class saved it."""
    catboost = import_catboost()
    cbm = data if data.startswith(SIGNATURE) else json_file.as_cbm(data)
    check_cbm(cbm)
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.cbm")
        path.write_bytes(cbm)
        model = catboost.CatBoost().load_model(str(path))  # Only from a path does it restore its settings too.
    adapter = CatBoostAdapter(model)
    # Only these two classes can be fitted again.
    if adapter.classes is not None:
        model.__class__ = catboost.CatBoostClassifier
    elif adapter.loss_name and catboost._catboost.is_regression_objective(adapter.loss_name):
        model.__class__ = catboost.CatBoostRegressor
    adapter.check_loaded()
    return adapter


NATIVE_FORMAT = NativeFormat(
    description="a native CatBoost file (.cbm or JSON)",
    how_to_save="Save a CatBoost model with `save_model`.",
    matches_file=lambda opening: opening.startswith(SIGNATURE) or first_key(opening) in json_file.TOP_FIELDS,
    matches_model=lambda model: False,  # A skops file also keeps the model's class, and every setting.
    read=read_file,
    write=serialised,
)


class CatBoostAdapter(EstimatorAdapter):
    package = "catboost"
    distribution = "catboost"
    is_user_code = False
    native_format = NATIVE_FORMAT
    skops_classes: ClassVar[Mapping[str, Sequence[str]]] = {
        "catboost.core": ("CatBoost", "CatBoostClassifier", "CatBoostRanker", "CatBoostRegressor"),
    }

    @property
    def has_sklearn_interface(self) -> bool:
        # The plain class's `predict` gives margins, even for a classifier or a Poisson model.
        return self.name != "CatBoost"

    @cached_property
    def _loss_function(self) -> dict[str, Any]:
        """Its `type` and its `params`, if it records them."""
        return training_options(self.model.get_metadata(), "loss_function")

    @property
    def loss_name(self) -> str:
        return str(self._loss_function.get("type", ""))

    def _gives_scores(self) -> bool:
        return False

    @property
    def gives_only_labels(self) -> bool:
        return False

    @property
    def threshold(self) -> float | None:
        threshold = self.model.get_metadata().get("binclass_probability_threshold")
        return None if threshold is None else float(threshold)

    @property
    def link(self) -> LinkName:
        if self.classes is None:
            return "log" if self.loss_name in _EXPONENTIAL_LOSSES else "identity"
        if self.loss_name == "MultiClassOneVsAll":
            return "identity"  # Each class has a sigmoid of its own.
        return "logit" if self.task == "binary" else "softmax"

    @property
    def deviance_power(self) -> float | None:
        if self.loss_name == "Tweedie":
            return float(self._loss_function["params"]["variance_power"])
        return POISSON_POWER if self.loss_name == "Poisson" else None

    @property
    def n_targets(self) -> int:
        if self.classes is not None and self.loss_name not in _MULTI_LABEL_LOSSES:
            return 1
        _, biases = self.model.get_scale_and_bias()
        return int(np.size(biases))

    def require_fitted_predictor(self, ends_pipeline: bool) -> None:
        if not self.model.is_fitted():
            raise UnusableModel(f"The model ({self.name}) has not been fitted. Call its fit method first.")

    @property
    def feature_names(self) -> list[str] | None:
        names: list[str] = self.model.feature_names_ or []  # A wrapper also holds it as it was before fitting.
        are_made_up = names == [str(position) for position in range(len(names))]
        return None if are_made_up else names

    @property
    def n_features(self) -> int:
        return len(self.model.feature_names_ or [])

    def expectations(self, n_columns: int) -> list[Expectation]:
        uses: dict[int, Use] = dict.fromkeys(self.model.get_cat_feature_indices(), "label")
        hashed = Levels(read_cbm(serialised(self.model))).by_column if uses else {}
        uses |= dict.fromkeys(self.model.get_text_feature_indices(), "text")
        uses |= dict.fromkeys(self.model.get_embedding_feature_indices(), "unknown")
        return [Expectation({uses.get(column, "number")}, hashed=hashed.get(column)) for column in range(n_columns)]

    def predict(self, inputs: Inputs) -> Floats:
        # The default type of prediction depends on the model's class, so it is never left to the default.
        if self.classes is not None:
            return as_columns(self._call(inputs, "Probability"))
        if self.link == "log":
            return as_columns(self._call(inputs, "Exponent"))
        return self.margins(inputs)

    def predict_labels(self, inputs: Inputs) -> ArrayLike:
        return np.ravel(self._call(inputs, "Class"))

    def margins(self, inputs: Inputs) -> Floats:
        if self.name == "CatBoostRanker":
            return as_columns(self.model.predict(inputs, thread_count=1))
        return as_columns(self._call(inputs, "RawFormulaVal"))

    def _call(self, inputs: Inputs, prediction_type: str) -> Any:
        return self.model.predict(inputs, prediction_type=prediction_type, thread_count=1)

    def read_trees(self, inputs: Inputs) -> TreeModel:
        cbm = read_cbm(serialised(self.model))
        return read_trees(cbm, Levels(cbm), self.n_features, self._link_from(cbm.n_margins))

    def _link_from(self, n_margins: int) -> links.Link:
        if self.classes is None:
            return links.LOG if self.link == "log" else links.IDENTITY
        if n_margins not in (1, len(self.classes)):  # It has classes that training did not hold.
            raise Unsupported
        if self.loss_name == "MultiClassOneVsAll":
            return links.SHARE
        return links.LOGIT if self.link == "logit" else links.SOFTMAX

    def single_threaded_copy(self, copy_part: Callable[[Any], Any]) -> Any:
        # The trees lie in a native object that fitting again would change. Threads are set in each call.
        copy = object.__new__(type(self.model))
        copy.__setstate__(self.model.__getstate__())
        for name, value in vars(self.model).items():
            vars(copy).setdefault(name, value)  # A subclass's own attributes.
        _restore_width(copy)
        # scikit-learn cannot clone it, as a refit of any wrapper does, while these settings are lists.
        for name in ("cat_features", "text_features", "embedding_features"):
            if isinstance(copy._init_params.get(name), list):
                copy._init_params = copy._init_params | {name: tuple(copy._init_params[name])}
        return copy

    @property
    def has_settings_by_position(self) -> bool:
        return super().has_settings_by_position or bool(self.model.get_cat_feature_indices())

    def unfitted_copy(self) -> Any:
        if not self.has_sklearn_interface:
            raise CannotRefit("it is a plain CatBoost, and no CatBoostClassifier or CatBoostRegressor")
        return type(self.model)(**self.model.get_params())

    def prepare_refit(self, seed: int, fitted: Any) -> None:
        if fitted is None:
            raise CannotRefit(f"its fitted {self.name} could not be found")
        settings = self.model._init_params  # `set_params` cannot remove a setting.
        for name in _LOGGING:
            settings.pop(name, None)
        settings.update(logging_level="Silent", allow_writing_files=False, thread_count=1)

        # `fit` may have been told these.
        positions = {
            "cat_features": fitted.get_cat_feature_indices(),
            "text_features": fitted.get_text_feature_indices(),
            "embedding_features": fitted.get_embedding_feature_indices(),
        }
        settings.update({name: tuple(columns) for name, columns in positions.items() if columns})
        if fitted.get_best_iteration() is not None:
            # There are no validation rows to stop on, so it runs as many rounds as the original did, at its rate.
            for name in (*_ROUNDS, *_LEARNING_RATE, *_EARLY_STOPPING):
                settings.pop(name, None)
            settings.update(iterations=fitted.tree_count_, learning_rate=fitted.learning_rate_)

    def state_to_save(self) -> dict[str, Any] | None:
        if not isinstance(self.model, import_catboost().CatBoost):
            return None
        state = {name: value for name, value in self.model.__getstate__().items() if name not in _TRAINING_RESULTS}
        if not isinstance(state.get("eval_metric", ""), str):  # An object of the user's own, for validation rows.
            del state["eval_metric"]
        return state

    @classmethod
    def check_saved_state(cls, class_name: str, read_state: Callable[[], dict[str, Any]]) -> None:
        import_catboost()
        state = read_state()
        for name in _TRAINING_RESULTS:
            state.pop(name, None)
        if "__model" in state:  # An ensemble also holds its members as they were before fitting.
            check_cbm(state["__model"])

    def check_loaded(self) -> None:
        for name in _EXTERNAL_SETTINGS:
            self.model._init_params.pop(name, None)
        _restore_width(self.model)


def _restore_width(model: Any) -> None:
    """Once CatBoost has loaded a model, its `n_features_in_` is 0. Pipelines and wrappers go by that number."""
    if model.is_fitted():
        model._n_features_in = len(model.feature_names_)
