"""Compiling the search's kernels, or loading them from Numba's cache, so that no request has to."""

import numpy as np
import pandas as pd

from explain.methods.weak_spots.beam import Beam
from explain.methods.weak_spots.columns import make_bins


def warm_up() -> None:
    values = np.array([-1.0, 1.0])
    bins = make_bins("x", pd.Series(values), "number", np.arange(2), n_search=2)
    Beam(bins * 2, np.ones(2), min_rows=1).best_slice(values, max_conditions=2)
