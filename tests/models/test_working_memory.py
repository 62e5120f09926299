"""Steps and models that compute pairwise distances do so in small chunks."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.impute import KNNImputer
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from explain import Explainer, Performance
from explain.models.model import Model
from explain.models.single_thread import WORKING_MEMORY

N_ROWS = 4000
WHOLE_MATRIX_BYTES = 8 * N_ROWS**2


@pytest.mark.parametrize("final", [Ridge(), KNeighborsRegressor(metric="cosine")], ids=["ridge", "neighbours"])
def test_the_distances_of_all_rows_are_never_held_at_once(final):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(N_ROWS, 3)), columns=list("abc"))
    imputer = KNNImputer().fit(X)
    model = Model.of(make_pipeline(imputer, final.fit(X.to_numpy(), X["a"])))
    incomplete = X.assign(b=np.nan)

    tracemalloc.start()
    try:
        model.predict(incomplete)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < WHOLE_MATRIX_BYTES


@pytest.mark.parametrize("own", [2, 500])
def test_the_users_own_setting_is_never_raised_and_is_left_as_it_was(own):
    seen = set()

    def predict(frame):
        seen.add(sklearn.get_config()["working_memory"])
        return frame["a"]

    table = pd.DataFrame({"a": np.arange(50.0), "y": np.arange(50.0) + 1})
    with sklearn.config_context(working_memory=own):
        Explainer(predict, table, "y", n_workers=1).run(Performance())
        assert sklearn.get_config()["working_memory"] == own
    assert seen == {min(own, WORKING_MEMORY)}
