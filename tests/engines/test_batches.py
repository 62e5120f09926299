"""The `predict` engine bounds its batches, for wide rows and for models that hold a whole kernel matrix."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import KernelPCA
from sklearn.ensemble import VotingRegressor
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from explain import Explainer, PartialDependence
from explain.engines import predict
from explain.models.adapters.sklearn.kernel_width import kernel_width

N_ROWS = 60
X = pd.DataFrame(np.random.default_rng(0).normal(size=(N_ROWS, 3)), columns=list("abc"))
CLASSES = np.arange(N_ROWS) % 3


@pytest.mark.parametrize(
    ("model", "width"),
    [
        (Ridge(), 0),
        (KernelRidge(), N_ROWS),
        (GaussianProcessClassifier(), N_ROWS),
        (make_pipeline(KernelPCA(2), Ridge()), N_ROWS),
        (make_pipeline(make_column_transformer((Nystroem(n_components=20), ["a"]), (KernelPCA(), [])), Ridge()), 20),
    ],
)
def test_the_kernel_is_found_wherever_it_is(model, width):
    assert kernel_width(model.fit(X, CLASSES)) == width


@pytest.mark.parametrize("is_member", [False, True])
def test_a_kernel_matrix_stays_within_the_limit(monkeypatch, is_member):
    model = KernelRidge(kernel="laplacian")
    if is_member:
        model = VotingRegressor([("kernel", model), ("linear", Ridge())])
    explainer = Explainer(model.fit(X, X["a"] ** 2), X)
    expected = explainer.run(PartialDependence()).to_frame()
    sizes = []
    own_predict = KernelRidge.predict
    monkeypatch.setattr(KernelRidge, "predict", lambda self, rows: sizes.append(len(rows)) or own_predict(self, rows))
    monkeypatch.setattr(predict, "MAX_BATCH_CELLS", 50 * N_ROWS)

    pd.testing.assert_frame_equal(explainer.run(PartialDependence()).to_frame(), expected)
    assert max(sizes) == 50


def test_wide_rows_come_in_small_batches(monkeypatch):
    monkeypatch.setattr(predict, "MAX_BATCH_CELLS", 1000)
    sizes = []
    cases = np.arange(5000.0).reshape(25, 200)
    engine = predict.PredictEngine(lambda rows: sizes.append(len(rows)) or rows[:, :1], cases, 1)
    assert (engine.margins(cases) == cases[:, :1]).all()
    assert sizes == [5] * 5
