"""XGBoost's JSON and UBJ files. They are parsed and checked in Python before XGBoost's own parser sees them."""

import json
import re
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from explain.errors import UnusableModel
from explain.models.adapters.booster import EXTRA
from explain.models.adapters.damage import require
from explain.models.adapters.index_checks import all_below, check_splits
from explain.models.adapters.origin import import_library
from explain.models.adapters.xgboost import releases, ubjson

# A parsed file, or any object within it.
Document = dict[str, Any]

_NO_CHILD = -1
# The top bit of a parent's index says on which side the child is.
_PARENT_INDEX_BITS = 2**31 - 1
_MAX_LEVEL_CODE = 2**24
_FIELDS_BY_NODE = ("left_children", "right_children", "parents", "split_indices", "split_conditions", "default_left")
# UBJ also starts with a brace, but follows it with a type marker.
_JSON_OPENING = re.compile(rb'\s*\{\s*["}]')


def import_xgboost() -> ModuleType:
    return import_library("xgboost", EXTRA)


def running_release() -> list[int]:
    """The installed XGBoost's major and minor version."""
    return [int(number) for number in import_xgboost().__version__.split(".")[:2]]


def inner_model(learner: Document) -> Document:
    """The part of a file that holds the trees, or a linear booster's weights."""
    booster = learner["gradient_booster"]
    model: Document = booster.get("gbtree", booster)["model"]  # DART wraps an ordinary model.
    return model


def n_outputs(learner: Document) -> int:
    shape = learner["learner_model_param"]
    return max(int(shape["num_class"]), int(shape.get("num_target", 1)))


class CheckedFile(NamedTuple):
    document: Document
    data: bytes
    """What to give the installed XGBoost."""


def checked_file(data: bytes) -> CheckedFile:
    """Parse a native file, or the state of a pickled Booster, and check its trees."""
    is_text = _JSON_OPENING.match(data)
    whole: Document = json.loads(data) if is_text else ubjson.loads(data)
    # A pickled Booster holds its settings beside its model.
    document = whole["Model"] if "Config" in whole else whole
    learner = document.get("learner", {})
    if "gradient_booster" not in learner or "attributes" not in learner:
        raise UnusableModel(
            "This is JSON, but not an XGBoost model. Save a booster with `save_model`: "
            "what `dump_model` and `save_config` write cannot be loaded again."
        )
    if [int(number) for number in document["version"][:2]] > running_release():
        releases.require_known_contents(document, running_release(), import_xgboost())
        releases.restore_layout(document, running_release(), import_xgboost())
        data = json.dumps(whole, ensure_ascii=False).encode() if is_text else ubjson.dumps(whole)
    _check_model(learner)
    return CheckedFile(document, data)


def _check_model(learner: Document) -> None:
    model = inner_model(learner)
    n_features = int(learner["learner_model_param"]["num_feature"])
    n_margins = n_outputs(learner)
    dart_weights = model.get("weight_drop", learner["gradient_booster"].get("weight_drop", []))

    if "trees" not in model:
        require(len(model["weights"]) == (n_features + 1) * n_margins, "it has the wrong number of weights")
        return
    n_trees = len(model["trees"])
    round_starts = model.get("iteration_indptr", [])
    require(
        sorted(tree["id"] for tree in model["trees"]) == list(range(n_trees))
        and len(model["tree_info"]) == n_trees
        and len(dart_weights) in (0, n_trees)
        and all_below(model["tree_info"], n_margins)
        and all_below(round_starts, n_trees + 1)
        and list(round_starts) == sorted(round_starts),
        "its list of trees has an index out of range",
    )
    for tree in model["trees"]:
        _check_tree(tree, n_features, n_margins)


def _check_tree(tree: Document, n_features: int, n_margins: int) -> None:
    n_nodes = int(tree["tree_param"]["num_nodes"])
    leaf_width = max(int(tree["tree_param"].get("size_leaf_vector", 1)), 1)
    require(leaf_width in (1, n_margins), "a tree has the wrong number of outputs")
    require(all(len(tree[field]) == n_nodes for field in _FIELDS_BY_NODE), "a tree has the wrong number of nodes")

    left = np.asarray(tree["left_children"])
    right = np.asarray(tree["right_children"])
    is_split = left != _NO_CHILD
    check_splits(n_nodes, [left[is_split], right[is_split]], np.asarray(tree["split_indices"])[is_split], n_features)
    parents = np.asarray(tree["parents"][1:], np.int64) & _PARENT_INDEX_BITS
    require(all_below(parents, n_nodes), "a tree has a node index out of range")
    if "leaf_weights" in tree:
        # A leaf of several values stores their position in place of its right child.
        n_leaves = len(tree["leaf_weights"]) // leaf_width
        require(all_below(right[~is_split], n_leaves), "a tree has a leaf index out of range")
    else:
        require((right[~is_split] == _NO_CHILD).all(), "a tree has a node index out of range")
    _check_level_sets(tree, n_nodes)


def _check_level_sets(tree: Document, n_nodes: int) -> None:
    # 0 for a split on a threshold, and 1 for a split on a set.
    split_types = np.asarray(tree.get("split_type", [0] * n_nodes))
    starts = np.asarray(tree.get("categories_segments", []))
    sizes = np.asarray(tree.get("categories_sizes", []))
    set_nodes = tree.get("categories_nodes", [])
    codes = tree.get("categories", [])
    require(
        len(starts) == len(sizes) == len(set_nodes)
        and all_below([starts, sizes, starts + sizes], len(codes) + 1)
        and len(split_types) == n_nodes
        and all_below(split_types, 2)
        and np.array_equal(set_nodes, np.flatnonzero(split_types))
        and all_below(codes, _MAX_LEVEL_CODE),
        "a tree has a set of categories out of range",
    )
