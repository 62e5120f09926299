"""A graph that ends in a tree ensemble, as a flat forest. The operators before the trees become its encoding."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from explain.models import links
from explain.models.adapters.base import Inputs
from explain.models.adapters.onnx.graph import KEEP_VALUES, Graph, Message, attribute, import_onnx
from explain.models.adapters.onnx.outputs import Meaning
from explain.models.adapters.onnx.tree_operators import TREE_OPERATORS, Ensemble, Mode, read_ensemble
from explain.models.links import Link
from explain.models.trees.encoding import Encoding, TreeModel
from explain.models.trees.forest import LEAF, Unsupported, assemble, level_set, make_nodes
from explain.values import Floats, Ints

# Copying the nodes that several parents share may make a forest this many times larger.
_MAX_GROWTH = 4
_ON_SETS = (Mode.BRANCH_EQ, Mode.BRANCH_NEQ, Mode.BRANCH_MEMBER)
_FUNCTIONS = {"Sigmoid": "LOGISTIC", "Softmax": "SOFTMAX", "Exp": "EXP"}


@dataclass(frozen=True, kw_only=True)
class GraphEncoding(Encoding):
    """The trees' own input, and then the codes of each column that they test for equality."""

    run_steps: Callable[[Inputs], NDArray[Any]]
    step_sources: Ints
    """For each column of the trees' input, the model's column that it comes from."""
    tested_values: dict[int, pd.Index] = field(default_factory=dict)
    """By column. A value is coded by its position here, and any other number is -1."""

    def __call__(self, inputs: Inputs) -> Floats:
        numbers = self.run_steps(inputs)
        if numbers.dtype != np.float64:  # onnxruntime compares integers as float32 too.
            numbers = numbers.astype(np.float32)
        encoded = np.empty((len(numbers), self.n_columns))
        encoded[:, : numbers.shape[1]] = numbers
        for position, (column, values) in enumerate(self.tested_values.items(), start=numbers.shape[1]):
            cells = encoded[:, column]
            encoded[:, position] = np.where(np.isnan(cells), np.nan, values.get_indexer(pd.Index(cells)))
        return encoded

    def sources(self, input_sources: Ints) -> Ints:
        tested = self.step_sources[list(self.tested_values)]
        return input_sources.take(np.concatenate([self.step_sources, tested]))


def path_from_trees(graph: Graph, tensor: str) -> list[Message]:
    """A tree operator, and the nodes that lead from it to this tensor. Empty if it is computed in any other way."""
    path: list[Message] = []
    while node := graph.producer(tensor):
        path.insert(0, node)
        if node.op_type in TREE_OPERATORS:
            return path
        varying = [name for name in node.input if graph.constant(name) is None]
        if len(varying) != 1:
            break
        tensor = varying[0]
    return []


def read_trees(
    graph: Graph, path: list[Message], function: str, meaning: Meaning, encoding: GraphEncoding
) -> TreeModel:
    """`path` is from `path_from_trees`, and `function` is the `post_transform` that onnxruntime applies."""
    ensemble = _with_chains_as_sets(read_ensemble(path[0]))
    if ensemble.aggregate not in ("SUM", "AVERAGE"):
        raise Unsupported
    if path[0].op_type == "TreeEnsembleClassifier" and ensemble.n_targets == 2:
        ensemble = _as_binary(ensemble)
    function, factor, shift = _after_trees(graph, path[1:], function)

    originals, trees, children = _unfolded(ensemble)
    is_split = ensemble.is_split[originals]
    modes = ensemble.modes[originals]
    is_categorical = np.isin(modes, _ON_SETS)
    columns = np.where(is_split, ensemble.columns[originals], LEAF)
    tested_values = _tested_values(ensemble)
    coded_columns = {column: encoding.n_columns + index for index, column in enumerate(tested_values)}
    set_nodes = originals[is_categorical].tolist()
    sets = [tested_values[ensemble.columns[node]].isin(ensemble.members[node]) for node in set_nodes]
    columns[is_categorical] = [coded_columns[ensemble.columns[node]] for node in set_nodes]
    encoding = replace(encoding, n_columns=encoding.n_columns + len(tested_values), tested_values=tested_values)

    # The flat forest sends a row left if its value is at most the threshold, or is in the set.
    thresholds = ensemble.thresholds[originals]
    excludes_threshold = np.isin(modes, (Mode.BRANCH_LT, Mode.BRANCH_GTE))
    true_is_right = np.isin(modes, (Mode.BRANCH_GT, Mode.BRANCH_GTE, Mode.BRANCH_NEQ))
    # NaN fails every test but "not equal", unless the node says otherwise.
    missing_is_true = ensemble.missing_is_true[originals] | (modes == Mode.BRANCH_NEQ)
    if np.isnan(thresholds[is_split & ~is_categorical]).any():
        raise Unsupported
    nodes = make_nodes(
        column=columns,
        threshold=np.where(excludes_threshold, np.nextafter(thresholds, -np.inf), thresholds),
        left=np.where(true_is_right, children[:, 1], children[:, 0]),
        right=np.where(true_is_right, children[:, 0], children[:, 1]),
        missing_left=missing_is_true ^ true_is_right,
        is_categorical=is_categorical,
    )
    values, first_margin = _leaf_values(ensemble, originals, trees)
    base = np.pad(ensemble.base, (0, ensemble.n_targets - len(ensemble.base)))
    forest = assemble(
        nodes,
        values * factor,
        np.bincount(trees).tolist(),
        base * factor + shift,
        n_columns=encoding.n_columns,
        first_margin=first_margin,
        level_sets=[level_set(is_member) for is_member in sets],
        divisor=len(ensemble.roots) if ensemble.aggregate == "AVERAGE" else 1,
    )
    return TreeModel(forest, encoding, _link(function, meaning, ensemble.n_targets), adds_in_float32=True)


def _as_binary(ensemble: Ensemble) -> Ensemble:
    """If all weights are for one of two classes, onnxruntime takes their sum for the second class's score."""
    has_one_score = len(np.unique(ensemble.weight_targets)) == 1
    if ensemble.base[1:].any() or (ensemble.base.any() and not has_one_score):
        raise Unsupported  # ONNX does not say what these base values mean.
    if not has_one_score:
        return ensemble
    return replace(ensemble, n_targets=1, weight_targets=np.zeros_like(ensemble.weight_targets), base=ensemble.base[:1])


def _after_trees(graph: Graph, nodes: list[Message], function: str) -> tuple[str, float, float]:
    """The trees' own `function` and the nodes after it, as one `function(factor * margins + shift)`."""
    factor = 1.0
    shift = 0.0
    types = import_onnx().TensorProto
    for node in nodes:
        operator = node.op_type
        stored = [value for name in node.input if (value := graph.constant(name)) is not None and value.size == 1]
        number = float(stored[0].item()) if stored else None
        if operator in KEEP_VALUES and attribute(node, "to", types.FLOAT) in (types.FLOAT, types.DOUBLE):
            continue
        if operator == "Div" and number and graph.constant(node.input[0]) is None:
            operator = "Mul"
            number = 1 / number
        if function == "NONE" and operator in _FUNCTIONS:
            function = _FUNCTIONS[operator]
        elif function == "NONE" and operator == "Add" and number is not None:
            shift += number
        elif function == "NONE" and operator == "Mul" and number is not None:
            factor *= number
            shift *= number
        elif function == "EXP" and operator == "Mul" and number is not None and number > 0:
            shift += np.log(number)
        else:
            raise Unsupported
    return function, factor, shift


def _link(function: str, meaning: Meaning, n_margins: int) -> Link:
    if meaning.kind == "logits" and function == "NONE":
        function = "LOGISTIC" if n_margins == 1 else "SOFTMAX"
    if meaning.scale == "response":
        by_function = {"NONE": links.IDENTITY, "EXP": links.LOG, "LOGISTIC": links.SHARE}
    elif n_margins > 1:
        by_function = {"NONE": links.IDENTITY, "LOGISTIC": Link(links.sigmoid), "SOFTMAX": links.SOFTMAX}
    elif meaning.scale == "score":
        by_function = {"NONE": links.BINARY_SCORE}
    else:
        by_function = {"NONE": links.SECOND_CLASS, "LOGISTIC": links.LOGIT}
    if function not in by_function:
        raise Unsupported
    return by_function[function]


def _with_chains_as_sets(ensemble: Ensemble) -> Ensemble:
    """Give every test for equality its `members`. A chain of them that all lead to one node becomes one test."""
    members = dict(ensemble.members)
    children = ensemble.children.copy()
    missing_is_true = ensemble.missing_is_true.copy()
    is_equality = ensemble.modes == Mode.BRANCH_EQ
    for node in np.flatnonzero(is_equality | (ensemble.modes == Mode.BRANCH_NEQ)).tolist():
        chain = [node]
        if_true, following = ensemble.children[node]
        while (
            is_equality[node]
            and is_equality[following]
            and ensemble.columns[following] == ensemble.columns[node]
            and ensemble.children[following, 0] == if_true
        ):
            chain.append(following)
            following = ensemble.children[following, 1]
        members[node] = ensemble.thresholds[chain]
        children[node, 1] = following
        missing_is_true[node] = ensemble.missing_is_true[chain].any()
    return replace(ensemble, members=members, children=children, missing_is_true=missing_is_true)


def _tested_values(ensemble: Ensemble) -> dict[int, pd.Index]:
    by_column: dict[int, set[float]] = {}
    for node, values in ensemble.members.items():
        by_column.setdefault(int(ensemble.columns[node]), set()).update(values[~np.isnan(values)].tolist())
    return {column: pd.Index(sorted(values), np.float64) for column, values in by_column.items()}


def _unfolded(ensemble: Ensemble) -> tuple[Ints, Ints, Ints]:
    """Each tree in turn, root first, with a copy of a shared node for each of its parents.

    Returns for each node its position in the ensemble, its tree, and its children's positions within that tree.
    """
    is_split = ensemble.is_split
    n_trees = len(ensemble.roots)
    nodes_by_depth = [ensemble.roots]
    trees_by_depth = [np.arange(n_trees)]
    n_nodes = n_trees
    while (splits := is_split[nodes_by_depth[-1]]).any():
        nodes_by_depth.append(ensemble.children[nodes_by_depth[-1][splits]].ravel())
        trees_by_depth.append(np.repeat(trees_by_depth[-1][splits], 2))
        n_nodes += len(nodes_by_depth[-1])
        if n_nodes > _MAX_GROWTH * len(is_split):
            raise Unsupported
    trees = np.concatenate(trees_by_depth)
    order = np.argsort(trees, kind="stable")
    originals = np.concatenate(nodes_by_depth)[order]
    trees = trees[order]

    # In this breadth-first order, a tree's split k has the children 2k + 1 and 2k + 2.
    n_splits_before: Ints = np.cumsum(is_split[originals]) - is_split[originals]
    within_tree: Ints = n_splits_before - n_splits_before[np.searchsorted(trees, trees)]
    return originals, trees, 2 * within_tree[:, None] + np.array([1, 2])


def _leaf_values(ensemble: Ensemble, originals: Ints, trees: Ints) -> tuple[Floats, Ints]:
    """`[node, k]`, and each tree's first margin. A booster's tree adds to one margin, and a forest's to all."""
    n_nodes = len(ensemble.modes)
    target_of_node = np.full(n_nodes, -1)
    target_of_node[ensemble.weight_nodes] = ensemble.weight_targets
    targets = target_of_node[originals]
    target_of_tree = np.zeros(len(ensemble.roots), np.int64)
    np.maximum.at(target_of_tree, trees, targets)
    leaves_have_one = (target_of_node[ensemble.weight_nodes] == ensemble.weight_targets).all()
    if leaves_have_one and ((targets == target_of_tree[trees]) | (targets < 0)).all():
        sums = np.bincount(ensemble.weight_nodes, ensemble.weights, n_nodes)
        return np.asarray(sums[originals], np.float64), target_of_tree
    values = np.zeros((n_nodes, ensemble.n_targets))
    np.add.at(values, (ensemble.weight_nodes, ensemble.weight_targets), ensemble.weights)
    return values[originals], np.zeros_like(target_of_tree)
