"""Compiled code follows a model's indices without looking: a bad one reads stray memory, and a cycle never ends."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from explain.errors import UnusableModel
from explain.models.files.archive import damaged


def require(holds: object, cause: str) -> None:
    if not holds:
        raise damaged(cause)


def within(indices: ArrayLike, stop: int) -> bool:
    indices = np.asarray(indices)
    return indices.size == 0 or bool(indices.min() >= 0 and indices.max() < stop)


def check_splits(n_nodes: int, children: ArrayLike, features: ArrayLike, n_features: int) -> None:
    """`children` are those of all splits. If no node has two parents and the root has none, every path ends."""
    children = np.asarray(children, dtype=np.int64).ravel()
    require(n_nodes > 0 and within(children, n_nodes), "a tree has a node index out of range")
    require(children.all() and np.bincount(children, minlength=1).max() <= 1, "a tree has a cycle or a shared node")
    require(within(features, n_features), "a tree has a feature index out of range")


def check_parts(parts: Iterable[Any]) -> None:
    """Check each of the objects that a skops file holds, and drop settings that point outside it."""
    for part in parts:
        for base in type(part).__mro__:
            if check := _CHECKS.get(base.__name__):
                check(part)


def _tree(tree: Any) -> None:
    require(0 < tree.node_count <= tree.capacity, "a tree has the wrong number of nodes")
    left, right = tree.children_left, tree.children_right
    splits = left != -1
    require((right[~splits] == -1).all(), "a tree has a node index out of range")
    check_splits(tree.node_count, [left[splits], right[splits]], tree.feature[splits], tree.n_features)


def _tree_estimator(estimator: Any) -> None:
    if hasattr(estimator, "tree_"):
        require(estimator.tree_.n_features == estimator.n_features_in_, "a tree has the wrong number of features")


def _forest(forest: Any) -> None:
    """Ensembles check a table's width once, and their trees then skip that."""
    for member in np.ravel(np.array(getattr(forest, "estimators_", []), dtype=object)):
        require(member.tree_.n_features <= forest.n_features_in_, "a tree has the wrong number of features")


def _gradient_boosting(boosting: Any) -> None:
    _forest(boosting)
    if hasattr(boosting, "estimators_"):
        n_classes = len(getattr(boosting, "classes_", []))
        require(boosting.estimators_.shape[1] == (n_classes if n_classes > 2 else 1), "a round has the wrong size")


def _histogram_boosting(boosting: Any) -> None:
    for predictors in getattr(boosting, "_predictors", []):
        is_categorical = boosting._bin_mapper.is_categorical_
        require(len(is_categorical) == boosting.n_features_in_, "a tree has the wrong number of features")
        for predictor in predictors:
            splits = predictor.nodes[predictor.nodes["is_leaf"] == 0]
            children = [splits["left"], splits["right"]]
            check_splits(len(predictor.nodes), children, splits["feature_idx"], boosting.n_features_in_)
            on_sets, bitsets = splits[splits["is_categorical"] != 0], predictor.raw_left_cat_bitsets
            require(
                within(on_sets["bitset_idx"], len(bitsets))
                and bitsets.shape[1] == 8
                and is_categorical[on_sets["feature_idx"]].all(),
                "a tree has a set of categories out of range",
            )


def _neighbor_tree(tree: Any) -> None:
    """Node i's children are 2i + 1 and 2i + 2, so there are no cycles; each node holds a range of rows."""
    rows, order, nodes, bounds = tree.get_arrays()
    n_bounds = 2 if type(tree).__name__.startswith("KD") else 1
    require(
        len(nodes) > 0
        and len(order) == len(rows)
        and within(order, len(rows))
        and within([nodes["idx_start"], nodes["idx_end"]], len(rows) + 1)
        and within(2 * np.flatnonzero(nodes["is_leaf"] == 0) + 2, len(nodes))
        and bounds.shape == (n_bounds, len(nodes), rows.shape[1]),
        "a neighbour tree has an index out of range",
    )


def _support_vectors(machine: Any) -> None:
    if hasattr(machine, "support_"):
        n_vectors, n_classes = len(machine.support_), len(machine._n_support)
        require(
            within(machine.support_, machine.shape_fit_[0])
            and within(machine._n_support, n_vectors + 1)
            and machine._dual_coef_.shape == (n_classes - 1, n_vectors)
            and machine._intercept_.shape == (n_classes * (n_classes - 1) // 2,),
            "its support vectors do not match their coefficients",
        )


def _sparse_matrix(matrix: Any) -> None:
    matrix.check_format(full_check=True)


def _text_vectorizer(vectorizer: Any) -> None:
    if vectorizer.input != "content":
        raise UnusableModel(
            f"The model's {type(vectorizer).__name__} would open files that the table names. "
            "Fit it on the texts themselves, with `input='content'`."
        )


def _pipeline(pipeline: Any) -> None:
    pipeline.memory = None  # a folder on the user's machine, which fitting it again would write to here


def _lightgbm_estimator(estimator: Any) -> None:
    """Fitting it again must not open the files or reach the machines that its settings name."""
    from lightgbm.basic import _ConfigAliases

    outside = _ConfigAliases.get(*_LIGHTGBM_OUTSIDE)
    estimator._other_params = {key: value for key, value in estimator._other_params.items() if key not in outside}
    vars(estimator).setdefault("_fitted_with_feature_names", True)  # or LightGBM 4.7 hides an older model's names


_LIGHTGBM_OUTSIDE = (
    *("machines", "machine_list_filename", "num_machines", "local_listen_port", "tree_learner"),
    *("config", "forcedsplits_filename", "forcedbins_filename", "parser_config_file", "output_model", "snapshot_freq"),
)
_CHECKS: dict[str, Callable[[Any], None]] = {
    "Tree": _tree,
    "BaseDecisionTree": _tree_estimator,
    "BaseForest": _forest,
    "BaseGradientBoosting": _gradient_boosting,
    "BaseHistGradientBoosting": _histogram_boosting,
    "BinaryTree32": _neighbor_tree,
    "BinaryTree64": _neighbor_tree,
    "BaseLibSVM": _support_vectors,
    "_cs_matrix": _sparse_matrix,
    "_VectorizerMixin": _text_vectorizer,
    "Pipeline": _pipeline,
    "LGBMModel": _lightgbm_estimator,
}
