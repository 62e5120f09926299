"""An XGBoost Booster as a flat forest, read from its JSON form."""

import json
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explain.models import links
from explain.models.adapters.base import Inputs
from explain.models.adapters.xgboost import objectives
from explain.models.adapters.xgboost.file import Document, inner_model
from explain.models.info import Scale
from explain.models.links import Link
from explain.models.offsets import OffsetRule
from explain.models.trees.encoding import Encoding, TreeModel
from explain.models.trees.forest import LEAF, LevelSet, Nodes, Unsupported, assemble, level_set, make_nodes
from explain.values import Floats

HINGE = Link(lambda margins: (margins > 0).astype(np.float64))
# XGBoost keeps a logistic model's starting probability this far from 0 and 1.
_LEAST_PROBABILITY = np.float32(1e-6)
_CATEGORICAL_SPLIT = 1


@dataclass(frozen=True)
class XGBoostEncoding(Encoding):
    missing: float = np.nan
    """The number that the model takes as a missing value."""

    def __call__(self, inputs: Inputs) -> Floats:
        numbers = super().__call__(inputs)
        if not np.isnan(self.missing):
            numbers[numbers == np.float32(self.missing)] = np.nan
        return numbers


def read_trees(booster: Any, encoding: XGBoostEncoding, scale: Scale) -> TreeModel:
    learner = json.loads(booster.save_raw("json"))["learner"]
    shape = learner["learner_model_param"]
    objective = learner["objective"]["name"]
    model = inner_model(learner)
    if not model.get("trees") or int(shape["num_target"]) > 1:
        raise Unsupported

    trees = model["trees"]
    # An estimator that stopped early predicts with the rounds up to its best. `read_booster` removes this attribute.
    best_round = booster.attr("best_iteration")
    if best_round is not None:
        trees = trees[: model["iteration_indptr"][int(best_round) + 1]]
    dart_weights = learner["gradient_booster"].get("weight_drop", model.get("weight_drop"))
    weights = np.array(dart_weights or [1] * len(trees), np.float32)
    n_margins = max(1, int(shape["num_class"]))

    forest = assemble(
        _nodes(trees),
        np.concatenate([_leaf_values(tree) * weight for tree, weight in zip(trees, weights, strict=False)]),
        [len(tree["left_children"]) for tree in trees],
        np.broadcast_to(_base_margin(shape["base_score"], objective), n_margins),
        n_columns=encoding.n_columns,
        first_margin=model["tree_info"][: len(trees)],
        level_sets=[words for tree in trees for words in _level_sets(tree)],
    )
    return TreeModel(forest, encoding, _link(objective, scale), adds_in_float32=True)


def _nodes(trees: list[Document]) -> Nodes:
    def joined(field: str, dtype: type) -> NDArray[Any]:
        return np.fromiter(chain.from_iterable(tree[field] for tree in trees), dtype)

    left = joined("left_children", np.int64)
    right = joined("right_children", np.int64)
    is_split = left >= 0
    is_categorical = is_split & (joined("split_type", np.int64) == _CATEGORICAL_SPLIT)
    # XGBoost asks whether a value is less than its threshold, and the flat forest whether it is at most.
    thresholds = np.nextafter(joined("split_conditions", np.float32).astype(np.float64), -np.inf)
    # XGBoost sends a set's members right, and the flat forest left, so there the children change places.
    return make_nodes(
        column=np.where(is_split, joined("split_indices", np.int64), LEAF),
        threshold=thresholds,
        left=np.where(is_categorical, right, left),
        right=np.where(is_categorical, left, right),
        missing_left=joined("default_left", np.bool_) ^ is_categorical,
        is_categorical=is_categorical,
    )


def _leaf_values(tree: Document) -> Floats:
    """A value, or a row of values, for each node. Those of splits mean nothing."""
    width = int(tree["tree_param"]["size_leaf_vector"])
    if width <= 1:
        values = np.array(tree["split_conditions"], np.float32)
    elif "leaf_weights" in tree:
        # A leaf stores the position of its values in place of its right child.
        positions = np.where(np.array(tree["left_children"]) < 0, tree["right_children"], 0)
        values = np.array(tree["leaf_weights"], np.float32).reshape(-1, width)[positions]
    else:
        values = np.array(tree["base_weights"], np.float32).reshape(-1, width)
    return values.astype(np.float64)


def _level_sets(tree: Document) -> list[LevelSet]:
    stored = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
    level_sets = []
    for node, start, size in sorted(stored):
        is_split = tree["left_children"][node] >= 0
        if is_split:
            codes = tree["categories"][start : start + size]
            level_sets.append(level_set(np.bincount(codes)))
    return level_sets


def offset_rule(booster: Any) -> OffsetRule:
    """XGBoost's `base_margin` takes the place of `base_score`, which is otherwise its intercept."""
    learner = json.loads(booster.save_config())["learner"]
    intercept = _base_margin(learner["learner_model_param"]["base_score"], learner["objective"]["name"])
    return OffsetRule(replaced=intercept.item())


def _base_margin(base_score: str, objective: str) -> Floats:
    """The margin that the trees add to. The file has it on the scale of the predictions."""
    score = np.array(json.loads(base_score), np.float32).astype(np.float64)
    if objective in objectives.LOGISTIC:
        score = score.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        return np.log(score / (1 - score))
    if objective in objectives.EXPONENTIAL:
        with np.errstate(divide="ignore"):
            return np.log(score)
    return score


def _link(objective: str, scale: Scale) -> Link:
    is_classifier = scale != "response"
    if objective.startswith("multi:"):
        if not is_classifier:
            raise Unsupported
        return links.SOFTMAX
    if objective in objectives.LOGISTIC:
        return links.LOGIT if is_classifier else links.SHARE
    if scale == "score":
        return links.BINARY_SCORE
    if objective == "binary:logitraw" and is_classifier:
        return links.LOGIT
    if objective == "binary:hinge":
        link = HINGE
    elif objective in objectives.EXPONENTIAL:
        link = links.LOG
    else:
        link = links.IDENTITY
    return link.then(links.with_complement) if is_classifier else link
