"""The engine for tree models of every library, which adapters convert to one flat form, a `Forest`.

`engine` is the entry. For `vary`, `schedule` cuts the work into blocks, for `bitset_walk` (small trees) or `row_walk`
(large ones). `symmetric` has a faster way for symmetric trees. `segments` and `shapley` are the kernels for those two
capabilities, and `summary` gives Shapley values against a whole table.
"""

from typing import Any

import numpy as np

from explain.engines.base import MAX_ADDED_COLUMNS, Swap
from explain.engines.trees.engine import TreeEngine, warm_up_capabilities
from explain.engines.trees.symmetric import SymmetricEngine, as_symmetric
from explain.models import links
from explain.models.adapters.base import Inputs
from explain.models.adapters.registry import adapter_for
from explain.models.trees.encoding import Encoding, TreeModel
from explain.models.trees.forest import LEAF, Unsupported, assemble, make_nodes
from explain.values import Ints

__all__ = ["TreeEngine", "build", "build_on_used_columns", "warm_up"]


def build(final: Any, inputs: Inputs) -> TreeEngine | None:
    """The engine for a model that takes inputs of this kind. None if its adapter cannot read it as trees."""
    model = _read_trees(final, inputs)
    # A model may hold its own one-hot encoders.
    if model is None or model.encoding.n_columns - inputs.shape[1] > MAX_ADDED_COLUMNS:
        return None
    return _engine_of(model)


def build_on_used_columns(final: Any, inputs: Inputs) -> tuple[TreeEngine, Ints] | None:
    """An engine that takes only those columns of a numeric input on which the trees split, and their positions."""
    model = _read_trees(final, inputs)
    if model is None or model.encoding.levels or model.encoding.n_columns != inputs.shape[1]:
        return None
    nodes = model.forest.nodes.copy()
    is_split = nodes["column"] >= 0
    if not is_split.any():
        return None
    columns, nodes["column"][is_split] = np.unique(nodes["column"][is_split], return_inverse=True)
    narrowed = model._replace(forest=model.forest._replace(nodes=nodes), encoding=model.encoding.of_columns(columns))
    return _engine_of(narrowed), columns.astype(np.int64)


def _read_trees(final: Any, inputs: Inputs) -> TreeModel | None:
    try:
        return adapter_for(final).read_trees(inputs)
    except Unsupported:
        return None


def _engine_of(model: TreeModel) -> TreeEngine:
    symmetric = as_symmetric(model.forest)
    return TreeEngine(model) if symmetric is None else SymmetricEngine(model, symmetric)


def _smallest_model() -> TreeModel:
    nodes = make_nodes(column=[0] * 3 + [LEAF] * 4, left=[1, 3, 5, 0, 0, 0, 0], right=[2, 4, 6, 0, 0, 0, 0])
    tree = assemble(nodes, values=np.zeros(7), sizes=[7], base=0, n_columns=1)
    return TreeModel(tree, Encoding(1), links.IDENTITY)


def smallest_engine() -> TreeEngine:
    """For one column and one small tree, with which kernels can be compiled."""
    return TreeEngine(_smallest_model())


def warm_up() -> None:
    """Compile the kernels, or load them from Numba's cache, so that no job has to."""
    engine = smallest_engine()
    for n_rows in (1, 100):  # A tree of this size takes the row walk for one row, and the bitset walk for many.
        engine.margins(np.zeros((n_rows, 1)))
    row = np.zeros((1, 1))
    swap = Swap(np.zeros(1, np.int64), np.zeros((1, 1), np.int64))
    engine.vary(row, row, [swap])
    _engine_of(_smallest_model()).vary(row, row, [swap])  # The tree is symmetric.
    warm_up_capabilities(engine)
