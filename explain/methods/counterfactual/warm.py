"""Compiling the search's kernels, or loading them from Numba's cache, so that no request has to."""

import numpy as np

from explain.engines.trees import smallest_engine
from explain.methods.counterfactual.candidates import Candidates
from explain.methods.counterfactual.cells import cells_for
from explain.methods.counterfactual.exact_search import exact_search
from explain.methods.counterfactual.moves import FreeFeature, Move
from explain.methods.counterfactual.options import Goal
from explain.methods.counterfactual.target import Target
from explain.stats.outputs import Outputs


def warm_up() -> None:
    engine = smallest_engine()
    row = np.zeros(1)
    points = np.zeros(1, np.int64)
    candidates = Candidates("x", [1], np.ones(1), columns=points, encoded=np.ones((1, 1)))
    cells = cells_for(engine, {"x": candidates}, row)
    assert cells is not None
    move = Move(FreeFeature(candidates, 1, points, None), points, 0)
    exact_search(engine, cells, row, [move], Target(Outputs("response"), Goal(output="prediction", min=1)), 1, [])
