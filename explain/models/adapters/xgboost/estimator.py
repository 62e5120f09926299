"""The adapter of XGBoost's estimators, such as `XGBClassifier`."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from explain.errors import UnusableModel
from explain.models.adapters.base import Inputs, ModelAdapter
from explain.models.adapters.booster import levels_or_numbers, with_estimator_settings
from explain.models.adapters.estimator import EstimatorAdapter
from explain.models.adapters.xgboost import levels, missing, objectives, refit, releases
from explain.models.adapters.xgboost.booster import NATIVE_FORMAT, read_booster, write_booster
from explain.models.adapters.xgboost.file import Document, checked_file, import_xgboost, running_release
from explain.models.adapters.xgboost.trees import XGBoostEncoding, offset_rule, read_trees
from explain.models.binding.expectations import CategoryDtypes, DistinctValues, Expectation
from explain.models.hints import NAN, ModelHints
from explain.models.info import LinkName
from explain.models.offsets import OffsetRule
from explain.models.outputs import as_columns
from explain.models.trees.encoding import TreeModel
from explain.values import Floats


class XGBoostAdapter(EstimatorAdapter):
    package = "xgboost"
    distribution = "xgboost"
    is_user_code = False
    needs_consecutive_labels = True
    takes_missing_hint = True
    native_format = NATIVE_FORMAT
    skops_classes: ClassVar[Mapping[str, Sequence[str]]] = {
        "xgboost.callback": ("EarlyStopping", "EvaluationMonitor", "LearningRateScheduler"),
        "xgboost.core": ("Booster",),
        "xgboost.sklearn": ("XGBClassifier", "XGBRFClassifier", "XGBRFRegressor", "XGBRanker", "XGBRegressor"),
    }

    @cached_property
    def _config(self) -> Document:
        config: Document = json.loads(self.model.get_booster().save_config())["learner"]
        return config

    def _gives_scores(self) -> bool:
        is_raw = self.model.objective == "binary:logitraw"
        return (is_raw and running_release() < releases.FIRST_WITH_LOGITRAW_PROBABILITIES) or super()._gives_scores()

    @property
    def link(self) -> LinkName:
        objective = self._config["objective"]["name"]
        if objective == "binary:logitraw" and self.scale == "probability":
            return "logit"
        return objectives.link_name(objective)

    @property
    def deviance_power(self) -> float | None:
        return objectives.deviance_power(self._config["objective"])

    @property
    def n_targets(self) -> int:
        return int(self._config["learner_model_param"]["num_target"])

    @property
    def was_fitted_on_frame(self) -> bool:
        # Names may have been set afterwards.
        return super().was_fitted_on_frame and self.model.get_booster().feature_types is not None

    def expectations(self, n_columns: int) -> list[Expectation]:
        return levels_or_numbers(n_columns, self._recorded_levels.positions)

    def category_dtypes(self, distinct_values: DistinctValues) -> CategoryDtypes:
        return self._recorded_levels.dtypes(distinct_values)

    @cached_property
    def _recorded_levels(self) -> levels.RecordedLevels:
        return levels.RecordedLevels(self.model.get_booster())

    def margins(self, inputs: Inputs) -> Floats:
        return as_columns(self.model.predict(inputs, output_margin=True))

    def offset_rule(self) -> OffsetRule:
        return offset_rule(self.model.get_booster())

    def read_trees(self, inputs: Inputs) -> TreeModel:
        return read_trees(self.model.get_booster(), self._encoding(inputs), self.scale)

    def _encoding(self, inputs: Inputs) -> XGBoostEncoding:
        booster = self.model.get_booster()
        return XGBoostEncoding(
            booster.num_features(),
            np.float32,
            levels.levels_for_inputs(booster, inputs),
            absent=np.nan,
            missing=np.nan if self.model.missing is None else self.model.missing,
        )

    def _configure_copy(self, copy: Any) -> None:
        if vars(copy).get("_Booster") is not None:
            copy._Booster = copy._Booster.copy()
            copy._Booster.set_param({"nthread": 1, "device": "cpu"})
            vars(copy).update(verbosity=0, device="cpu")

    def require_hints(self, hints: ModelHints) -> None:
        booster = getattr(self.model, "_Booster", self.model)
        lost = getattr(booster, "lost_levels", [])  # `check_saved_state` sets it.
        still_lost = [name for name in lost if name not in (hints.levels or {})]
        if still_lost:
            raise levels.lost_levels_refusal(still_lost)

    def set_missing(self, marker: float) -> None:
        own = self.model.missing
        if not pd.isna(own) and own != marker:
            raise UnusableModel(f"The model knows its missing value: {own:g}. Leave out `missing`.", "missing")
        self.model.missing = marker
        self.model._was_told_missing = True

    @property
    def possible_missing_markers(self) -> tuple[float, ...]:
        is_known = self.was_fitted_on_frame or hasattr(self.model, "_was_told_missing") or self.model.missing == 0
        return () if is_known else (missing.SPARSE_MARKER,)

    def require_no_missing_marker(self, inputs: Inputs) -> None:
        from scipy.sparse import issparse

        if self.possible_missing_markers and not issparse(inputs):
            numbers = self._encoding(inputs)(inputs)
            missing.require_no_marker(self.model.get_booster(), numbers, self.possible_missing_markers)

    def with_levels(self, hints: ModelHints) -> ModelAdapter | None:
        if getattr(self.model, "_Booster", None) is None:
            return None
        # Marked as `save_model` marks an estimator's file, so that it stops at its best round as the estimator does.
        kind = "classifier" if hasattr(self.model, "predict_proba") else "regressor"
        booster = self.model.get_booster().copy()
        booster.set_attr(scikit_learn=json.dumps({"_estimator_type": kind}))
        if not self.possible_missing_markers:
            hints = hints.model_copy(update={"missing": NAN})
        adapter = read_booster(write_booster(booster), with_estimator_settings(self.model, hints))
        adapter.estimator = self.model
        return adapter

    @property
    def was_weighted(self) -> bool:
        return refit.was_weighted(self.model)

    def prepare_refit(self, seed: int, fitted: Any) -> None:
        super().prepare_refit(seed, fitted)
        if str(self.model.objective).startswith("multi:"):
            # The training rows may hold only two classes. With more, XGBoost changes the objective back by itself.
            self.model.set_params(objective="binary:logistic", num_class=None)
        if fitted is not None:
            refit.keep_training(self.model, fitted)

    @classmethod
    def new_estimator(cls, is_classifier: bool, settings: Mapping[str, object], seed: int) -> Any:
        xgboost = import_xgboost()
        kind = xgboost.XGBClassifier if is_classifier else xgboost.XGBRegressor
        return kind(**settings, n_jobs=1, random_state=seed)

    def state_to_save(self) -> dict[str, Any] | None:
        # A schedule is always held as a function. A refit of the loaded model is refused for the lack of it.
        return {"learning_rates": None} if self.name == "LearningRateScheduler" else None

    @classmethod
    def check_saved_state(cls, class_name: str, read_state: Callable[[], dict[str, Any]]) -> None:
        if class_name == "Booster":
            state = read_state()
            xgboost = import_xgboost()
            document, data = checked_file(bytes(memoryview(state["handle"])))
            releases.require_same_probabilities(document, running_release(), xgboost)
            state["handle"] = bytearray(data)
            # This must be found now, since a loaded Booster forgets which release saved it.
            state["lost_levels"] = levels.features_with_lost_levels(document)
