"""A bare XGBoost Booster, from its native file."""

import json
from typing import Any

import numpy as np

from explain.models.adapters.base import Inputs, NativeFormat
from explain.models.adapters.booster import BoosterAdapter, BoosterFile, hinted_levels, several_targets
from explain.models.adapters.json_files import first_key
from explain.models.adapters.origin import package_of
from explain.models.adapters.xgboost import missing, objectives
from explain.models.adapters.xgboost.file import checked_file, import_xgboost, inner_model, n_outputs
from explain.models.adapters.xgboost.levels import levels_of_file
from explain.models.adapters.xgboost.trees import XGBoostEncoding, offset_rule, read_trees
from explain.models.hints import ModelHints, hinted_features
from explain.models.links import softmax
from explain.models.offsets import OffsetRule
from explain.models.trees.encoding import TreeModel
from explain.values import Floats


class XGBoostBoosterAdapter(BoosterAdapter):
    package = "xgboost"
    file_hints = BoosterAdapter.file_hints | {"missing"}
    needs_consecutive_labels = True

    def _call_booster(self, numbers: Floats, as_margins: bool) -> Any:
        matrix = import_xgboost().DMatrix(numbers, missing=self.missing, nthread=1)
        return self.model.predict(matrix, output_margin=as_margins, validate_features=False)

    def _call_given(self, booster: Any, inputs: Inputs, as_margins: bool) -> Any:
        # The `features` hint may give names that XGBoost refuses.
        names = [f"f{position}" for position in range(inputs.shape[1])]
        matrix = import_xgboost().DMatrix(
            inputs, missing=self.missing, feature_names=names, nthread=1, enable_categorical=True
        )
        return booster.predict(matrix, output_margin=as_margins, validate_features=False)

    def predict(self, inputs: Inputs) -> Floats:
        if self.file.objective == "multi:softmax":  # Its own output is only the winning class.
            return softmax(self.margins(inputs))
        return super().predict(inputs)

    def offset_rule(self) -> OffsetRule:
        return offset_rule(self.model)

    @property
    def possible_missing_markers(self) -> tuple[float, ...]:
        return (missing.SPARSE_MARKER, *missing.OTHER_MARKERS) if self.hints.missing is None else ()

    def require_no_missing_marker(self, inputs: Inputs) -> None:
        missing.require_no_marker(self.model, self._encode(inputs), self.possible_missing_markers)

    def read_trees(self, inputs: Inputs) -> TreeModel:
        encoding = XGBoostEncoding(self.n_features, np.float32, self.levels, missing=self.missing)
        return read_trees(self.model, encoding, self.scale)


def read_booster(data: bytes, hints: ModelHints) -> XGBoostBoosterAdapter:
    document, data = checked_file(data)
    learner = document["learner"]
    n_targets = int(learner["learner_model_param"].get("num_target", 1))
    if n_targets > 1:
        raise several_targets(n_targets)
    booster = import_xgboost().Booster({"nthread": 1}, model_file=bytearray(data))

    # An estimator's `save_model` leaves this attribute. An estimator stops at its best round; a bare Booster does not.
    estimator = json.loads(learner["attributes"].get("scikit_learn", "{}"))
    if estimator and booster.attr("best_iteration") and "trees" in inner_model(learner):
        booster = booster[: booster.best_iteration + 1]
    booster.set_attr(best_iteration=None, best_score=None)
    booster.set_param("nthread", 1)

    objective = learner["objective"]["name"]
    names = hinted_features(booster.feature_names or [], booster.num_features(), hints)
    file = BoosterFile(
        booster=booster,
        objective=objective,
        link=objectives.link_name(objective),
        n_features=booster.num_features(),
        features=names,
        levels=levels_of_file(document, names, hinted_levels(names, hints)),
        n_outputs=n_outputs(learner),
        is_classifier=objective.startswith(("binary:", "multi:")) or estimator.get("_estimator_type") == "classifier",
        gives_scores=objective in objectives.SCORING,
        deviance_power=objectives.deviance_power(learner["objective"]),
    )
    return XGBoostBoosterAdapter(file, hints)


def write_booster(booster: Any) -> bytes:
    return bytes(booster.save_raw("ubj"))


def _write_bare_booster(booster: Any) -> bytes:
    """A Booster uses every round, even if it was loaded from the file of an estimator that stopped early."""
    if booster.attr("scikit_learn") and booster.attr("best_iteration"):
        booster = booster.copy()
        booster.set_attr(best_iteration=None)
    return write_booster(booster)


NATIVE_FORMAT = NativeFormat(
    description="a native XGBoost file (JSON or UBJ)",
    how_to_save="Save an XGBoost model with `save_model`, to a name that ends in .json or .ubj.",
    matches_file=lambda opening: first_key(opening) in ("learner", "version", "Config"),
    matches_model=lambda model: type(model).__name__ == "Booster" and package_of(model) == "xgboost",
    read=read_booster,
    write=_write_bare_booster,
)
