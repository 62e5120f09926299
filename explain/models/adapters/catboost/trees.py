"""A CatBoost model as a flat forest. That takes splits on numbers and on one-hot levels, and none on CTRs or text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from explain.errors import PredictionFailed
from explain.models.adapters.catboost.cbm import Cbm
from explain.models.adapters.catboost.levels import Levels
from explain.models.links import LOGIT, Link
from explain.models.trees.encoding import Encoding, TreeModel
from explain.models.trees.forest import LEAF, Nodes, Unsupported, assemble, level_set, make_nodes
from explain.values import Floats, Ints

# A symmetric tree is written out in full, which doubles its nodes with each level. This bounds the memory for that.
MAX_NODES = 1 << 23
_NAN_IS_ABOVE = 2


@dataclass(frozen=True)
class CatBoostEncoding(Encoding):
    one_hot: Mapping[int, pd.Index] = field(default_factory=dict)
    """For each categorical column, the hashes that are split off. Any other level gets the code after theirs."""
    hashes: Callable[[Sequence[str]], list[int]] | None = None

    def __call__(self, inputs: Any) -> Floats:
        if not self.one_hot:
            return super().__call__(inputs)
        frame = pd.DataFrame(inputs).copy(deep=False)
        for column, split_off in self.one_hot.items():
            frame.isetitem(column, self._codes(frame.iloc[:, column], split_off))
        return super().__call__(frame)

    def _codes(self, values: "pd.Series[Any]", split_off: pd.Index) -> Floats:
        assert self.hashes is not None
        positions, distinct = pd.factorize(values, use_na_sentinel=False)
        levels = distinct.tolist()
        if not all(isinstance(level, str | int | np.integer | np.bool_) for level in levels):
            raise PredictionFailed("CatBoost takes only text and integers as categories.")
        codes = split_off.get_indexer(
            pd.Index(self.hashes([level if isinstance(level, str) else str(int(level)) for level in levels]))
        )
        return np.where(codes < 0, len(split_off), codes).astype(np.float64)[positions]


def read_trees(cbm: Cbm, levels: Levels, n_columns: int, link: Link) -> TreeModel:
    if cbm.ctrs or cbm.text or cbm.embeddings or cbm.unknown_fields or not len(cbm.sizes):
        raise Unsupported
    conditions = _conditions(cbm)
    if not len(conditions):
        raise Unsupported
    layout = _general_layout(cbm) if len(cbm.steps) else _symmetric_layout(cbm)

    is_leaf = layout.condition < 0
    nodes = conditions[layout.condition]
    nodes["column"][is_leaf] = LEAF
    nodes["is_categorical"][is_leaf] = False
    # CatBoost sends a one-hot level right, and the flat forest sends a set's members left.
    is_set = nodes["is_categorical"]
    nodes["left"] = np.where(is_set, layout.if_true, layout.if_false)
    nodes["right"] = np.where(is_set, layout.if_false, layout.if_true)
    codes = nodes["threshold"][is_set].astype(int).tolist()
    set_by_code = {code: level_set(np.bincount([code])) for code in set(codes)}

    leaf_values = cbm.scale * cbm.leaf_values.reshape(-1, cbm.n_margins)
    biases = np.broadcast_to(cbm.biases, cbm.n_margins)
    if link is LOGIT and cbm.n_margins == 2:  # The loss MultiClass gives each of two classes a margin.
        leaf_values = np.diff(leaf_values)
        biases = np.diff(biases)
    forest = assemble(
        nodes,
        leaf_values[np.where(is_leaf, layout.leaf, 0)],
        layout.sizes.tolist(),
        biases,
        n_columns=n_columns,
        level_sets=[set_by_code[code] for code in codes],
    )
    split_off = dict(cbm.one_hot)
    one_hot = {column: pd.Index(split_off.get(number, [])) for number, column, _ in cbm.categorical}
    return TreeModel(forest, CatBoostEncoding(n_columns, np.float32, one_hot=one_hot, hashes=levels.hashes), link)


def _conditions(cbm: Cbm) -> Nodes:
    """A node without children for each condition that a split can name. A one-hot level has its code as threshold."""
    by_feature = [make_nodes(column=[])]
    for feature in cbm.numeric:
        columns = np.full(len(feature.borders), feature.column)
        missing_left = feature.nan_treatment != _NAN_IS_ABOVE
        by_feature.append(make_nodes(column=columns, threshold=feature.borders, missing_left=missing_left))
    column_by_number = {feature.number: feature.column for feature in cbm.categorical}
    for number, hashes in cbm.one_hot:
        columns = np.full(len(hashes), column_by_number[number])
        by_feature.append(make_nodes(column=columns, threshold=np.arange(len(hashes)), is_categorical=True))
    return np.concatenate(by_feature)


@dataclass(frozen=True)
class _Layout:
    """The nodes of each tree in turn. Children are positions within their own tree."""

    sizes: Ints
    condition: Ints
    """Negative at a leaf."""
    if_false: Ints
    if_true: Ints
    leaf: Ints
    """At a leaf, its row of values."""


def _symmetric_layout(cbm: Cbm) -> _Layout:
    """Node n, counted from 1, has the children 2n and 2n + 1.

    Split d gives bit d of a leaf's number. So with the last split at the root, the leaves come in CatBoost's order.
    """
    n_leaves = 1 << cbm.sizes
    sizes = 2 * n_leaves - 1
    if sizes.sum() > MAX_NODES:
        raise Unsupported
    tree = np.repeat(np.arange(len(sizes)), sizes)
    node = np.arange(len(tree)) - (np.cumsum(sizes) - sizes)[tree] + 1
    _, n_bits = np.frexp(node)
    leaf = node - n_leaves[tree]
    split = np.where(leaf < 0, (cbm.starts + cbm.sizes)[tree] - n_bits, -1)
    return _Layout(
        sizes=sizes,
        condition=np.append(cbm.splits, -1)[split],
        if_false=2 * node - 1,
        if_true=2 * node,
        leaf=leaf + (np.cumsum(n_leaves) - n_leaves)[tree],
    )


def _general_layout(cbm: Cbm) -> _Layout:
    """One of CatBoost's nodes can be a split and the leaf on one side of it. So each becomes two: itself and a leaf."""
    own = np.arange(len(cbm.steps)) - np.repeat(cbm.starts, cbm.sizes)
    children = 2 * (own[:, None] + cbm.steps) + (cbm.steps == 0)
    condition = np.full(2 * len(own), -1)
    condition[::2] = np.where(cbm.steps.any(axis=1), cbm.splits, -1)
    return _Layout(
        sizes=2 * cbm.sizes,
        condition=condition,
        if_false=np.repeat(children[:, 0], 2),
        if_true=np.repeat(children[:, 1], 2),
        leaf=np.repeat(np.where(cbm.steps.all(axis=1), 0, cbm.leaf_of_node // cbm.n_margins), 2),
    )
