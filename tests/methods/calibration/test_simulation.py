"""On models that are exactly right: how often intervals cover, and how often a concern is raised."""

import numpy as np
import pytest

from explain import Calibration
from explain.plotting.headlines import Concern
from explain.plotting.view import view_of
from tests.methods.calibration.worlds import draw, explainer

N_RUNS = 150
N_ROWS = 4000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "is_weighted"),
    [("probability", False), ("rare", True), ("counts", False), ("lognormal", False), ("normal", True)],
)
def test_intervals_cover_and_false_alarms_are_rare(kind, is_weighted):
    covers = []
    alarms = []
    for seed in range(N_RUNS):
        result = explainer(kind, draw(kind, N_ROWS, seed), is_weighted).run(Calibration())
        table = result.to_frame()
        covers += table["predicted"].between(table["lower"], table["upper"]).tolist()
        alarms.append(view_of(result).headlines()[0].concern >= Concern.NOTABLE)
    assert 0.93 <= np.mean(covers) <= 0.97
    assert np.mean(alarms) <= 0.05
