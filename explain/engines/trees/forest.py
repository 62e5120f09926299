"""The one flat form into which every library's trees are brought."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from explain.errors import UnusableModel
from explain.values import Floats, Ints

# A leaf has a negative `column`. At a split, NaN goes left if `missing_left`. Any other value goes left
# - at a numeric split, whose `set_size` is 0, if it is at most `threshold`;
# - at a categorical split, if its bit is on in `Forest.level_sets[set_start : set_start + set_size]`.
NODE = np.dtype(
    [
        ("threshold", "f8"),
        ("column", "i4"),
        ("left", "i4"),
        ("right", "i4"),
        ("set_start", "i4"),
        ("set_size", "i4"),
        ("missing_left", "?"),
    ],
    align=True,
)
Nodes = NDArray[np.void]
LevelSet = NDArray[np.uint32]


class Unsupported(Exception):
    """The flat form cannot express this model, so another engine must take it."""


class Forest(NamedTuple):
    """Trees whose margins are `base + (the sum of the leaves that a row reaches) / divisor`."""

    nodes: Nodes
    """Tree after tree. `left` and `right` are positions in this array."""
    roots: Ints
    """Tree t has the nodes from `roots[t]`, its root, up to `roots[t + 1]`."""
    values: Floats
    """`[node, k]`: what a leaf adds to margin `first_margin[tree] + k`. Sums of these are exact, in any order."""
    first_margin: Ints
    level_sets: LevelSet
    base: Floats
    divisor: float
    depth: int
    """The most splits on any path."""


def make_nodes(**fields: ArrayLike) -> Nodes:
    nodes = np.zeros(np.size(fields["column"]), NODE)
    for name, values in fields.items():
        nodes[name] = values
    return nodes


def assemble(
    nodes: Nodes,
    values: Floats,
    sizes: Sequence[int],
    base: ArrayLike,
    *,
    n_columns: int,
    first_margin: ArrayLike = 0,
    level_sets: Sequence[LevelSet] = (),
    divisor: float = 1,
) -> Forest:
    """A forest from `nodes` whose children count from their own tree's root, which this changes in place.

    `sizes` are the trees' numbers of nodes. `level_sets` has a set for each node with a `set_size`, in order.
    """
    if not sizes or not np.isfinite(base).all():
        raise Unsupported
    roots = np.cumsum([0, *sizes])
    is_leaf = nodes["column"] < 0
    _check_splits(nodes, is_leaf, np.repeat(np.asarray(sizes, np.int32), sizes), n_columns)
    own_root = np.repeat(roots[:-1].astype(np.int32), sizes)
    nodes["left"] += own_root
    nodes["right"] += own_root
    if len(level_sets):
        categorical = np.flatnonzero(nodes["set_size"])
        bounds = np.cumsum([0, *map(len, level_sets)])
        nodes["set_start"][categorical], nodes["set_size"][categorical] = bounds[:-1], np.diff(bounds)
    return Forest(
        nodes,
        roots,
        _quantised(np.where(is_leaf[:, None], values.reshape(len(nodes), -1), 0.0), roots),
        np.broadcast_to(first_margin, len(sizes)).astype(np.int64),
        np.concatenate([np.empty(0, np.uint32), *level_sets]),
        np.array(base, np.float64).ravel(),
        float(divisor),
        _depth(nodes, is_leaf, roots),
    )


def level_set(is_member: NDArray[Any]) -> LevelSet:
    """One truth value for each level, packed as bits."""
    padded = np.zeros(len(is_member) // 32 * 32 + 32, bool)
    padded[: len(is_member)] = is_member
    return np.packbits(padded, bitorder="little").view(np.uint32)


def _quantised(values: Floats, roots: Ints) -> Floats:
    """Leaves rounded to multiples of one power of two: the finest at which no sum of theirs needs rounding."""
    if not np.isfinite(values).all():
        raise Unsupported
    # A tree adds at most the difference of two changes, each between two leaves, to a cell of a difference array.
    largest_sum = 4 * np.maximum.reduceat(np.abs(values), roots[:-1]).max(axis=1).sum()
    unit = np.spacing(largest_sum)
    return np.ascontiguousarray(np.rint(values / unit) * unit, np.float64)


def _check_splits(nodes: Nodes, is_leaf: NDArray[np.bool_], tree_size: NDArray[np.int32], n_columns: int) -> None:
    # The kernel checks no index.
    left, right = nodes["left"], nodes["right"]
    inside = (np.minimum(left, right) > 0) & (np.maximum(left, right) < tree_size) & (nodes["column"] < n_columns)
    if not (inside | is_leaf).all():
        raise _damaged()


def _depth(nodes: Nodes, is_leaf: NDArray[np.bool_], roots: Ints) -> int:
    level, depth, n_seen = roots[:-1], 0, 0
    while len(splits := nodes.take(level[~is_leaf[level]])):
        level, depth, n_seen = np.concatenate([splits["left"], splits["right"]]), depth + 1, n_seen + len(level)
        if n_seen > len(nodes):
            raise _damaged()
    return depth


def _damaged() -> UnusableModel:
    return UnusableModel("A tree of the model points to a node or a column that it cannot have. Save the model again.")
