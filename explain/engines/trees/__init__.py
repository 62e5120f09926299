"""Tree models of every library, brought into one flat form (`forest`) that one kernel walks (`walk`, `sums`)."""

from typing import Any

import numpy as np

from explain.engines import links
from explain.engines.trees import from_lightgbm, from_xgboost
from explain.engines.trees.encoding import Encoding, Imported, is_adapter
from explain.engines.trees.engine import TreeEngine
from explain.engines.trees.forest import Unsupported, assemble, make_nodes
from explain.engines.trees.shortcuts import warm_up_shortcuts

__all__ = ["TreeEngine", "build", "warm_up"]


def build(final: Any, inputs: Any) -> TreeEngine | None:
    """The engine for a bare estimator that takes the likes of `inputs`; None if it is not made of plain trees."""
    try:
        return TreeEngine(_read(final, inputs))
    except Unsupported:
        return None


def warm_up() -> None:
    """Compiles the kernel, or loads it from Numba's cache, so that no job has to."""
    one_leaf = assemble(make_nodes(column=[-1]), np.zeros(1), [1], 0, n_columns=1)
    TreeEngine(Imported(one_leaf, Encoding(1), links.IDENTITY)).margins(np.zeros((1, 1)))
    warm_up_shortcuts(TreeEngine(Imported(one_leaf, Encoding(1), links.IDENTITY)))


def _read(final: Any, inputs: Any) -> Imported:
    library = type(final.booster if is_adapter(final) else final).__module__.partition(".")[0]
    if library == "xgboost":
        return from_xgboost.read(final, inputs)
    if library == "lightgbm":
        return from_lightgbm.read(final, inputs)
    # Imported late, so that `warm_up` does not wait for scikit-learn.
    from explain.engines.trees import from_sklearn

    return from_sklearn.read(final)
