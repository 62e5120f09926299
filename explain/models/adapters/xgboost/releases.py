"""Files from a later XGBoost than the installed one.

XGBoost skips any field that it does not know, and then predicts something else without a word. So such a file may hold
only the fields that are listed here. Those that a later release has moved or renamed are put back.

| Since | Change |
|---|---|
| 3.3 | DART is an ordinary `gbtree`, with its weights beside its trees. In 3.4 they move in among them |
| 3.5 | Levels that are text are stored under `utf8_bytes`, and objectives leave out settings that only training reads |
"""

import json
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np

from explain.models.adapters.damage import require
from explain.models.adapters.later_releases import not_known, require_known

Document = dict[str, Any]

_MODEL = "learner.gradient_booster.model"
# The fields of each object, by its path. The objects in a list have the list's path.
_FIELDS = {
    "": "learner version",
    "learner": "attributes feature_names feature_types gradient_booster learner_model_param objective",
    "learner.learner_model_param": "base_score boost_from_average num_class num_feature num_target",
    "learner.gradient_booster": "model name weight_drop",
    _MODEL: "boosted_rounds cats gbtree_model_param iteration_indptr tree_info trees weight_drop weights",
    f"{_MODEL}.gbtree_model_param": "num_parallel_tree num_trees",
    f"{_MODEL}.cats": "enc feature_segments sorted_idx",
    f"{_MODEL}.cats.enc": "offsets type utf8_bytes values",
    f"{_MODEL}.trees": (
        "base_weights categories categories_nodes categories_segments categories_sizes default_left id leaf_weights "
        "left_children loss_changes parents right_children split_conditions split_indices split_type sum_hessian "
        "tree_param"
    ),
    f"{_MODEL}.trees.tree_param": "num_deleted num_feature num_nodes size_leaf_vector",
    "learner.objective": (
        "aft_loss_param expectile_loss_param lambdarank_param name poisson_regression_param pseudo_huber_param "
        "quantile_loss_param reg_loss_param softmax_multiclass_param ti+ tj- tweedie_regression_param"
    ),
    "learner.objective.aft_loss_param": "aft_loss_distribution aft_loss_distribution_scale",
    "learner.objective.expectile_loss_param": "expectile_alpha",
    "learner.objective.lambdarank_param": (
        "lambdarank_bias_norm lambdarank_normalization lambdarank_num_pair_per_sample lambdarank_pair_method "
        "lambdarank_score_normalization lambdarank_unbiased ndcg_exp_gain"
    ),
    "learner.objective.poisson_regression_param": "max_delta_step",
    "learner.objective.pseudo_huber_param": "huber_slope",
    "learner.objective.quantile_loss_param": "quantile_alpha",
    "learner.objective.reg_loss_param": "scale_pos_weight",
    "learner.objective.softmax_multiclass_param": "num_class",
    "learner.objective.tweedie_regression_param": "tweedie_variance_power",
}
# XGBoost silently takes a default for these.
_REQUIRED_PARAMETERS = {"base_score", "num_class", "num_feature", "num_target"}
_BOOSTERS = {"gbtree", "gblinear"}
_FEATURE_TYPES = {"c", "float", "i", "int", "q"}
_SPLIT_TYPES = {0, 1}
_FIRST_WITH_WEIGHTS_BESIDE_TREES = [3, 3]
_FIRST_WITH_WEIGHTS_AMONG_TREES = [3, 4]
_FIRST_WITH_SETS_IN_VECTOR_TREES = [3, 3]
_FIRST_WITH_UTF8_BYTES = [3, 5]
# Before this, `predict_proba` gives raw scores under the objective `binary:logitraw`.
FIRST_WITH_LOGITRAW_PROBABILITIES = [3, 5]


def require_known_contents(document: Document, running: list[int], xgboost: ModuleType) -> None:
    """Refuse any field or value that is not known to mean the same to the installed release."""
    learner = document["learner"]
    booster = learner["gradient_booster"]
    require_known("booster", {booster["name"]} - _BOOSTERS, xgboost)
    require_known("field", set(_unknown_fields(document, "")), xgboost)
    require(_REQUIRED_PARAMETERS.issubset(learner["learner_model_param"]), "one of its parameters is missing")
    require_known("type of feature", set(learner["feature_types"]) - _FEATURE_TYPES, xgboost)
    for tree in booster["model"].get("trees", []):
        split_types = set(np.unique(tree["split_type"]).tolist())
        require_known("type of split", [str(kind) for kind in split_types - _SPLIT_TYPES], xgboost)
        has_vector_leaves = int(tree["tree_param"]["size_leaf_vector"]) > 1
        # An earlier release reads these splits, but loses them whenever it copies or saves the model.
        if has_vector_leaves and any(split_types) and running < _FIRST_WITH_SETS_IN_VECTOR_TREES:
            raise not_known("type of split", ["categorical, in a multi_output_tree"], xgboost)


def require_same_probabilities(document: Document, running: list[int], xgboost: ModuleType) -> None:
    """For a saved estimator, whose `predict_proba` a pipeline or an ensemble relies on."""
    is_raw = document["learner"]["objective"]["name"] == "binary:logitraw"
    if is_raw and running < FIRST_WITH_LOGITRAW_PROBABILITIES <= list(document["version"]):
        raise not_known("probabilities of the objective", ["binary:logitraw"], xgboost)


def _unknown_fields(value: object, path: str) -> Iterator[str]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        for item in value:
            yield from _unknown_fields(item, path)
    if not isinstance(value, dict) or path == "learner.attributes":  # Users may set any attribute.
        return
    known = _FIELDS.get(path, "").split()
    for name, member in value.items():
        member_path = f"{path}.{name}".removeprefix(".")
        if name in known:
            yield from _unknown_fields(member, member_path)
        else:
            yield member_path


def restore_layout(document: Document, running: list[int], xgboost: ModuleType) -> None:
    """Change the document to what the `running` release would have written for the same model."""
    learner = document["learner"]
    learner["objective"] = _default_objective(learner["objective"]["name"], xgboost) | learner["objective"]
    booster = learner["gradient_booster"]
    if running < _FIRST_WITH_UTF8_BYTES:
        for encoding in booster["model"].get("cats", {}).get("enc") or []:
            _restore_text(encoding)
    if running < _FIRST_WITH_WEIGHTS_AMONG_TREES and "weight_drop" in booster["model"]:
        booster["weight_drop"] = booster["model"].pop("weight_drop")
    if running < _FIRST_WITH_WEIGHTS_BESIDE_TREES and "weight_drop" in booster:
        weights = booster.pop("weight_drop")
        if len(weights):
            learner["gradient_booster"] = {"name": "dart", "gbtree": booster, "weight_drop": weights}


def _default_objective(name: str, xgboost: ModuleType) -> Document:
    """The objective with its default settings, from the installed release. Refuses one that this does not have."""
    settings = {"objective": name, "num_feature": 1, "nthread": 1, "verbosity": 0}
    if name.startswith("multi:"):
        settings["num_class"] = 2
    if name in ("reg:quantileerror", "reg:expectileerror"):
        settings |= {"quantile_alpha": 0.5, "expectile_alpha": 0.5}
    try:
        with xgboost.config_context(verbosity=0):
            objective: Document = json.loads(xgboost.Booster(settings).save_config())["learner"]["objective"]
    except xgboost.core.XGBoostError as error:
        raise not_known("objective", [name], xgboost) from error
    return objective


def _restore_text(encoding: Document) -> None:
    if "utf8_bytes" in encoding:
        stored = encoding.pop("utf8_bytes")
        signed = np.asarray(stored).astype(np.int8)
        encoding["values"] = signed.tolist() if isinstance(stored, list) else signed
