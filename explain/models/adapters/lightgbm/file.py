"""LightGBM's text files. They are checked in Python first, because LightGBM aborts the process on a malformed tree.

A file has a header, a block of `key=value` lines for each tree, the training parameters, and the pandas categories.
"""

import re
from contextlib import suppress
from types import ModuleType

import numpy as np

from explain.models.adapters.booster import EXTRA
from explain.models.adapters.damage import require
from explain.models.adapters.index_checks import all_below, check_splits
from explain.models.adapters.later_releases import require_known
from explain.models.adapters.origin import import_library
from explain.values import Ints

Fields = dict[str, str]

# The bit of a split's `decision_type` that is set if it splits on a set of levels.
ON_SET = 0b1

_FIELDS_BY_SPLIT = ("left_child", "right_child", "split_feature", "threshold", "decision_type")
# A file does not say which release saved it. These are the contents that LightGBM 4 writes, by kind.
_KNOWN_CONTENTS = {
    "field": (
        "tree version num_class num_tree_per_iteration label_index max_feature_idx objective average_output "
        "feature_names monotone_constraints feature_infos Tree num_leaves num_cat split_feature split_gain threshold "
        "decision_type left_child right_child leaf_value leaf_weight leaf_count internal_value internal_weight "
        "internal_count cat_boundaries cat_threshold is_linear leaf_const num_features leaf_features leaf_coeff "
        "shrinkage"
    ),
    "objective": (
        "regression regression_l1 huber fair poisson quantile mape gamma tweedie binary multiclass multiclassova "
        "cross_entropy cross_entropy_lambda lambdarank rank_xendcg custom"
    ),
    "setting of its objective": "sigmoid num_class sqrt",
}
# The bits of `decision_type` that have a meaning.
_DECISION_TYPES = 0b1111
_CATEGORIES_LINE = re.compile(r"\s*(pandas_categorical:(null|\[.*\])\s*)?")
_PARAMETER_LINE = re.compile(r"\[\w+: .*\]")
_LINE_WITHOUT_VALUE = re.compile(r"\n[^=\n]+\n")


def import_lightgbm() -> ModuleType:
    return import_library("lightgbm", EXTRA)


def parse_fields(block: str) -> Fields:
    """The `key=value` lines of the header or of one tree."""
    return dict(line.split("=", 1) for line in block.split("\n") if "=" in line)


def node_positions(children: Ints, n_splits: Ints | int) -> Ints:
    """Children as positions among a tree's splits followed by its leaves. The file writes leaf i as ~i."""
    return np.where(children < 0, n_splits + ~children, children)


def checked_text(text: str) -> str:
    """Check a model's text, and return the text to give LightGBM."""
    text = re.sub(r"\r\n?", "\n", text)
    # LightGBM would look for its trees at these byte offsets, which need not be where the checked trees are.
    text = re.sub(r"\ntree_sizes=.*", "", text)

    body, _, after_trees = text.partition("\nend of trees\n")
    _check_ending(after_trees)
    header, *trees = map(parse_fields, body.split("\nTree="))
    _, _, trees_text = body.partition("\nTree=")
    require(not _LINE_WITHOUT_VALUE.search(trees_text), "a tree has a malformed line")

    n_features = int(header["max_feature_idx"]) + 1
    n_outputs = int(header["num_class"])
    objective_classes = re.search(r"num_class:([0-9]+)", header.get("objective", ""))
    require(
        n_outputs > 0
        and int(header["num_tree_per_iteration"]) == n_outputs
        and (objective_classes is None or int(objective_classes[1]) == n_outputs)
        and len(trees) % n_outputs == 0,
        "it has the wrong number of trees",
    )
    for tree in trees:
        _check_tree(tree, n_features)
    _require_known_contents(text)
    return text


def _require_known_contents(text: str) -> None:
    """LightGBM skips what it does not know. So anything new must still be there once LightGBM has saved it again."""
    lightgbm = import_lightgbm()
    for kind, names in _contents(text).items():
        unknown = names - set(_KNOWN_CONTENTS[kind].split())
        if unknown:
            with suppress(lightgbm.basic.LightGBMError):
                unknown -= _contents(lightgbm.Booster(model_str=text).model_to_string())[kind]
        require_known(kind, unknown, lightgbm)


def _contents(text: str) -> dict[str, set[str]]:
    body, _, _ = text.partition("\nend of trees\n")
    header, _, _ = body.partition("\nTree=")
    objective, *settings = parse_fields(header).get("objective", "custom").split()
    return {
        "field": {line.partition("=")[0] for line in body.split("\n") if line},
        "objective": {objective},
        "setting of its objective": {setting.partition(":")[0] for setting in settings},
    }


def _check_ending(after_trees: str) -> None:
    before, end_of_parameters, last_line = after_trees.rpartition("\nend of parameters\n")
    require(end_of_parameters and _CATEGORIES_LINE.fullmatch(last_line), "its end is missing")
    _, _, parameters = before.partition("\nparameters:\n")
    lines = [line for line in parameters.split("\n") if line]
    require(all(_PARAMETER_LINE.fullmatch(line) for line in lines), "a parameter is malformed")


def _integers(tree: Fields, key: str) -> Ints:
    return np.array(tree[key].split(), dtype=np.int64)


def _count(tree: Fields, key: str) -> int:
    return len(tree[key].split())


def _check_tree(tree: Fields, n_features: int) -> None:
    n_leaves = int(tree["num_leaves"])
    n_splits = n_leaves - 1
    require(n_leaves > 0 and _count(tree, "leaf_value") == n_leaves, "a tree has the wrong number of nodes")
    if tree.get("is_linear", "0") != "0":
        _check_linear_leaves(tree, n_leaves, n_features)
    if n_splits == 0:
        return

    require(all(_count(tree, key) == n_splits for key in _FIELDS_BY_SPLIT), "a tree has the wrong number of nodes")
    children = np.concatenate([_integers(tree, "left_child"), _integers(tree, "right_child")])
    require(children.max() < n_splits, "a tree has a node index out of range")
    check_splits(n_splits + n_leaves, node_positions(children, n_splits), _integers(tree, "split_feature"), n_features)

    decisions = _integers(tree, "decision_type")
    require_known("type of split", [str(kind) for kind in decisions[decisions > _DECISION_TYPES]], import_lightgbm())
    # The threshold of a split on a set is the position of that set.
    is_categorical = (decisions & ON_SET) != 0
    set_positions = np.array(tree["threshold"].split(), dtype=float)[is_categorical]
    if len(set_positions):
        n_sets = int(tree["num_cat"])
        boundaries = _integers(tree, "cat_boundaries")
        require(
            all_below(set_positions, n_sets)
            and len(boundaries) == n_sets + 1
            and all_below(boundaries, _count(tree, "cat_threshold") + 1),
            "a tree has a set of categories out of range",
        )


def _check_linear_leaves(tree: Fields, n_leaves: int, n_features: int) -> None:
    features = _integers(tree, "leaf_features")
    require(all_below(features, n_features), "a tree has a feature index out of range")
    terms_by_leaf = _integers(tree, "num_features")
    require(
        len(terms_by_leaf) == _count(tree, "leaf_const") == n_leaves
        and terms_by_leaf.min() >= 0
        and terms_by_leaf.sum() == len(features) == _count(tree, "leaf_coeff"),
        "a tree has the wrong number of terms",
    )
