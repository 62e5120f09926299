"""Which way one value goes at a split, for the kernels that follow values one by one."""

from typing import Any

import numpy as np
from numba import uint64

from explain.compiled import inlined
from explain.engines.trees.forest import Forest


@inlined
def goes_left(forest: Forest, split: Any, value: float) -> Any:
    if not split.set_size:
        return (value <= split.threshold) | (np.isnan(value) & split.missing_left)
    if not 0 <= value < 32 * split.set_size:
        return np.isnan(value) & split.missing_left
    level = int(value)
    return (forest.level_sets[uint64(split.set_start + (level >> 5))] >> (level & 31)) & 1 == 1
