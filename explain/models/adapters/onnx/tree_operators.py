"""ONNX's three operators for tree ensembles, read into one form, with every index checked."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from explain.errors import LimitExceeded
from explain.models.adapters.damage import require
from explain.models.adapters.index_checks import all_below
from explain.models.adapters.onnx.graph import Message, attribute, first_attribute
from explain.values import Bools, Floats, Ints

TREE_OPERATORS = ("TreeEnsembleClassifier", "TreeEnsembleRegressor", "TreeEnsemble")
# onnxruntime reads a tree by recursion, and makes a copy of a `TreeEnsemble`'s node for each path to it.
MAX_DEPTH = 2_000
MAX_PATHS = 100_000_000
MAX_TARGETS = 100_000
# `TreeEnsemble` stores positions in these lists, and the older operators store the names.
_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
_POST_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
_WRONG_LENGTH = "a tree's lists differ in length"
_WRONG_NODE = "a tree has a node index out of range"


class Mode(IntEnum):
    """How a node compares a value with its threshold. The numbers are those of `TreeEnsemble`."""

    BRANCH_LEQ = 0
    BRANCH_LT = 1
    BRANCH_GTE = 2
    BRANCH_GT = 3
    BRANCH_EQ = 4
    BRANCH_NEQ = 5
    BRANCH_MEMBER = 6
    LEAF = 7


@dataclass(frozen=True)
class Ensemble:
    """The nodes of all trees. A node may have several parents: converters write a set of levels as a chain of tests."""

    roots: Ints
    modes: Ints
    columns: Ints
    thresholds: Floats
    members: dict[int, Floats]
    """The set of each `BRANCH_MEMBER` node."""
    children: Ints
    """`[node, 2]`: where a row goes if the test is true, and if it is false."""
    missing_is_true: Bools
    weight_nodes: Ints
    """Weight i is what the leaf `weight_nodes[i]` adds to the output `weight_targets[i]`."""
    weight_targets: Ints
    weights: Floats
    n_targets: int
    base: Floats
    """Empty if there is none."""
    aggregate: str

    @property
    def is_split(self) -> Bools:
        return np.asarray(self.modes != Mode.LEAF)


def post_transform(node: Message) -> str:
    """The function that an operator of the domain ai.onnx.ml is told to apply to its scores."""
    value = attribute(node, "post_transform", "NONE")
    return value if isinstance(value, str) else _POST_TRANSFORMS[value]


def read_ensemble(node: Message) -> Ensemble:
    is_newer = node.op_type == "TreeEnsemble"
    ensemble = _read_by_position(node) if is_newer else _read_by_id(node)
    lengths = {len(ensemble.columns), len(ensemble.thresholds), len(ensemble.missing_is_true), len(ensemble.children)}
    require(lengths == {len(ensemble.modes)}, _WRONG_LENGTH)
    require(len(ensemble.weights) == len(ensemble.weight_nodes) == len(ensemble.weight_targets), _WRONG_LENGTH)
    require(0 < ensemble.n_targets <= MAX_TARGETS, "its trees have a wrong number of outputs")
    require(len(ensemble.base) in (0, 1, ensemble.n_targets), "its trees have a wrong number of base values")
    require(all_below(ensemble.weight_targets, ensemble.n_targets), "a tree has an output index out of range")
    require(all_below(ensemble.children[ensemble.is_split], len(ensemble.modes)), _WRONG_NODE)
    require(all_below(ensemble.weight_nodes, len(ensemble.modes)), _WRONG_NODE)
    require_columns(ensemble, np.iinfo(np.int32).max)
    n_paths = _count_paths(ensemble)
    if is_newer and n_paths > MAX_PATHS:
        raise LimitExceeded(f"The ONNX model's trees have over {MAX_PATHS:,} paths. Save a smaller one.")
    return ensemble


def require_columns(ensemble: Ensemble, n_columns: int) -> None:
    require(all_below(ensemble.columns[ensemble.is_split], n_columns), "a tree has a feature index out of range")


def _read_by_id(node: Message) -> Ensemble:
    """The classifier and the regressor name a node by its tree's id and its own. Each tree starts with its root."""
    trees = first_attribute(node, "nodes_treeids")
    roots = np.flatnonzero(np.diff(trees, prepend=-1))
    require(len(roots) == len(np.unique(trees)) > 0, "the nodes of a tree are not together")

    def keys(tree_ids: Ints, node_attribute: str) -> Ints:
        node_ids = first_attribute(node, node_attribute)
        require(len(node_ids) == len(tree_ids), _WRONG_LENGTH)
        # Some converters give a leaf the children -1.
        require(all_below(tree_ids, 1 << 31) and all_below(node_ids + 1, 1 << 31), _WRONG_NODE)
        return np.asarray((tree_ids << 32) + node_ids)

    nodes = pd.Index(keys(trees, "nodes_nodeids"))
    require(nodes.is_unique, "a tree has one node twice")
    children = [nodes.get_indexer(pd.Index(keys(trees, f"nodes_{side}nodeids"))) for side in ("true", "false")]
    mode_codes, mode_names = pd.factorize(first_attribute(node, "nodes_modes"))
    require(set(mode_names) <= set(Mode.__members__) - {"BRANCH_MEMBER"}, "a tree has an unknown kind of node")

    if node.op_type == "TreeEnsembleClassifier":
        prefix = "class"
        n_targets = len(first_attribute(node, "classlabels_strings", "classlabels_int64s"))
    else:
        prefix = "target"
        n_targets = attribute(node, "n_targets", 0)
    weight_keys = keys(first_attribute(node, f"{prefix}_treeids"), f"{prefix}_nodeids")
    return Ensemble(
        roots=roots,
        modes=np.array([Mode[name] for name in mode_names], np.int64)[mode_codes],
        columns=first_attribute(node, "nodes_featureids"),
        thresholds=_floats(node, "nodes_values"),
        members={},
        children=np.column_stack(children),
        missing_is_true=_missing_is_true(node, len(trees)),
        weight_nodes=np.asarray(nodes.get_indexer(pd.Index(weight_keys))),
        weight_targets=first_attribute(node, f"{prefix}_ids"),
        weights=_floats(node, f"{prefix}_weights"),
        n_targets=n_targets,
        base=_floats(node, "base_values"),
        aggregate=attribute(node, "aggregate_function", "SUM"),
    )


def _read_by_position(node: Message) -> Ensemble:
    """`TreeEnsemble` lists its splits and its leaves apart. Here the leaves follow the splits."""
    modes = first_attribute(node, "nodes_modes").astype(np.int64)
    require(all_below(modes, Mode.LEAF), "a tree has an unknown kind of node")
    weights = _floats(node, "leaf_weights")
    n_splits = len(modes)
    n_leaves = len(weights)
    roots = first_attribute(node, "tree_roots")
    require(len(roots) and all_below(roots, n_splits), _WRONG_NODE)

    children = []
    for side in ("true", "false"):
        positions = first_attribute(node, f"nodes_{side}nodeids")
        is_leaf = first_attribute(node, f"nodes_{side}leafs") != 0
        require(len(positions) == len(is_leaf), _WRONG_LENGTH)
        require(all_below(positions[is_leaf], n_leaves) and all_below(positions[~is_leaf], n_splits), _WRONG_NODE)
        children.append(np.pad(positions + n_splits * is_leaf, (0, n_leaves)))

    # NaN ends each set.
    values = _floats(node, "membership_values")
    sets = [part[:-1] for part in np.split(values, np.flatnonzero(np.isnan(values)) + 1)[:-1]]
    tests_of_sets = np.flatnonzero(modes == Mode.BRANCH_MEMBER).tolist()
    require(len(sets) == len(tests_of_sets), "a tree has the wrong number of sets")
    return Ensemble(
        roots=roots,
        modes=np.pad(modes, (0, n_leaves), constant_values=Mode.LEAF),
        columns=np.pad(first_attribute(node, "nodes_featureids"), (0, n_leaves)),
        thresholds=np.pad(_floats(node, "nodes_splits"), (0, n_leaves)),
        members=dict(zip(tests_of_sets, sets, strict=True)),
        children=np.column_stack(children),
        missing_is_true=np.pad(_missing_is_true(node, n_splits), (0, n_leaves)),
        weight_nodes=n_splits + np.arange(n_leaves),
        weight_targets=first_attribute(node, "leaf_targetids"),
        weights=weights,
        n_targets=attribute(node, "n_targets", 0),
        base=np.empty(0),
        aggregate=_AGGREGATES[attribute(node, "aggregate_function", 1)],
    )


def _floats(node: Message, name: str) -> Floats:
    with np.errstate(invalid="ignore"):  # for a signalling NaN
        return first_attribute(node, f"{name}_as_tensor", name).astype(np.float64)


def _missing_is_true(node: Message, n_nodes: int) -> Bools:
    flags = first_attribute(node, "nodes_missing_value_tracks_true")
    return np.asarray(flags == 1) if len(flags) else np.zeros(n_nodes, bool)


def _count_paths(ensemble: Ensemble) -> float:
    """The number of paths from a root to any node. Kahn's algorithm visits a node after all its parents."""
    is_split = ensemble.is_split
    n_parents = np.bincount(ensemble.children[is_split].ravel(), minlength=len(is_split))
    n_paths = np.bincount(ensemble.roots, minlength=len(is_split)).astype(np.float64)
    ready = np.flatnonzero(n_parents == 0)
    for _ in range(MAX_DEPTH):
        splits = ready[is_split[ready]]
        if not len(splits):
            require(not n_parents.any(), "a tree has a cycle")
            return float(n_paths.sum())
        children = ensemble.children[splits].ravel()
        np.subtract.at(n_parents, children, 1)
        np.add.at(n_paths, children, np.repeat(n_paths[splits], 2).clip(max=MAX_PATHS))
        ready = np.unique(children[n_parents[children] == 0])
    raise LimitExceeded(f"The ONNX model has a tree of over {MAX_DEPTH:,} levels. Save one with shallower trees.")
