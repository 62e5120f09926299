"""Compiled code follows a tree's indices without looking: a bad one reads stray memory, and a cycle never ends."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from explain.models.files.archive import damaged


def require(holds: object, cause: str) -> None:
    if not holds:
        raise damaged(cause)


def within(indices: ArrayLike, stop: ArrayLike) -> bool:
    indices = np.asarray(indices)
    return bool(((indices >= 0) & (indices < stop)).all())


def check_splits(n_nodes: int, children: ArrayLike, features: ArrayLike, n_features: int) -> None:
    """`children` are those of all splits. If no node has two parents and the root has none, every path ends."""
    children = np.asarray(children, dtype=np.int64)
    require(n_nodes > 0 and within(children, n_nodes), "a tree has a node index out of range")
    require(np.bincount(np.append(children, 0)).max() == 1, "a tree has a cycle, or a node with two parents")
    require(within(features, n_features), "a tree has a feature index out of range")


def check_parts(parts: Iterable[Any]) -> None:
    for part in parts:
        if hasattr(part, "tree_"):
            tree = part.tree_
            splits = tree.children_left != -1
            check_splits(
                tree.node_count,
                [tree.children_left[splits], tree.children_right[splits]],
                tree.feature[splits],
                part.n_features_in_,
            )
