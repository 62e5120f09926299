"""Linear steps before a linear model run on the `linear` engine, and equal a plain loop."""

import warnings

import numpy as np
import pytest
from sklearn import cross_decomposition, decomposition, preprocessing, random_projection
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingRegressor, VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from explain import Explainer, PartialDependence
from explain.engines.predict import PredictEngine
from explain.errors import PredictionFailed
from tests.engines.test_against_the_loop import assert_curves_equal_the_loop
from tests.support.generated import FEATURES, encoded, mixed_table

TABLE = mixed_table(120).assign(amount=lambda table: table["amount"] + 20)
FRAME = TABLE[FEATURES]
NUMBERS = ["size", "count", "gappy"]

STEPS = [
    [PCA(4)],
    [PCA(4, whiten=True), preprocessing.MinMaxScaler(), decomposition.TruncatedSVD(2), StandardScaler()],
    [decomposition.IncrementalPCA(4), preprocessing.RobustScaler(), SelectKBest(k=2), StandardScaler(with_std=False)],
    [decomposition.FastICA(3), preprocessing.MaxAbsScaler()],
    [decomposition.FactorAnalysis(2)],
    [decomposition.SparsePCA(2, max_iter=3)],
    [LinearDiscriminantAnalysis(n_components=1)],
    [NeighborhoodComponentsAnalysis(2, max_iter=2)],
    [random_projection.GaussianRandomProjection(3)],
    [random_projection.SparseRandomProjection(3)],
    [make_union(PCA(2), SelectKBest(k=3)), StandardScaler()],
]


def fit(model, frame=FRAME):
    model = clone(model)
    model.set_params(**{key: 0 for key in model.get_params() if key.endswith("random_state")})
    grades, _ = TABLE["grade"].factorize()  # In scikit-learn 1.10, one of the steps takes no text as its target.
    with warnings.catch_warnings(action="ignore"):
        return model.fit(frame, grades if is_classifier(model) else TABLE["amount"])


@pytest.mark.parametrize("steps", STEPS, ids=lambda steps: type(steps[0]).__name__)
def test_each_linear_step_is_folded(steps):
    model = fit(encoded(make_pipeline(*steps, LogisticRegression())))
    assert_curves_equal_the_loop(model, FRAME[:15], "linear")


@pytest.mark.parametrize("kind", [cross_decomposition.PLSRegression, cross_decomposition.PLSSVD])
def test_partial_least_squares_is_folded(kind):
    frame = FRAME[NUMBERS].fillna(0)
    step = kind(1).fit(frame, TABLE["amount"])  # In a pipeline's `fit`, it would put out the target's scores too.
    model = make_pipeline(step, Ridge().fit(step.transform(frame), TABLE["amount"]))
    assert_curves_equal_the_loop(model, frame[:15], "linear")


@pytest.mark.parametrize("container", ["default", "pandas"])
@pytest.mark.parametrize(
    "final", [PoissonRegressor(), TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp)]
)
def test_a_branch_is_folded_beside_an_encoder_and_a_dropped_column(final, container):
    numbers = make_pipeline(SimpleImputer(), StandardScaler(), PCA(2))
    branches = [("levels", OneHotEncoder(sparse_output=False), ["colour"]), ("numbers", numbers, NUMBERS)]
    columns = ColumnTransformer(branches, transformer_weights={"numbers": 3})
    model = fit(make_pipeline(columns, PCA(3), final).set_output(transform=container))
    assert_curves_equal_the_loop(model, FRAME[:15], "linear")


def test_sparse_and_float32_columns_are_folded():
    levels = FRAME[["colour", "count"]]
    sparse_model = fit(make_pipeline(OneHotEncoder(), decomposition.TruncatedSVD(3), Ridge()), levels)
    assert_curves_equal_the_loop(sparse_model, levels[:15], "linear")
    numbers = FRAME[NUMBERS].fillna(0).astype("float32")
    assert_curves_equal_the_loop(fit(make_pipeline(PCA(2), Ridge()), numbers), numbers[:15], "linear", 1e-5)


@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(encoded(make_pipeline(PCA(3), LogisticRegression())), cv=2),
        encoded(
            VotingClassifier([(str(n), make_pipeline(PCA(n), LogisticRegression())) for n in (2, 4)], voting="soft")
        ),
        encoded(BaggingRegressor(make_pipeline(PCA(2), Ridge()), 3, max_features=4)),
    ],
    ids=["calibration", "vote", "bagging"],
)
def test_members_are_folded(model, monkeypatch):
    monkeypatch.setattr(PredictEngine, "call_model", None)
    assert_curves_equal_the_loop(fit(model), FRAME.dropna()[:15], "ensemble")


@pytest.mark.parametrize(
    "steps",
    [
        [PCA(3), preprocessing.MinMaxScaler(clip=True)],
        [PCA(3), preprocessing.SplineTransformer()],
        [preprocessing.Normalizer(), PCA(3)],
        [decomposition.KernelPCA(3, kernel="rbf")],
    ],
    ids=["clipping", "splines", "normalizer", "kernel"],
)
def test_a_step_that_is_not_linear_is_not_folded(steps):
    assert_curves_equal_the_loop(fit(encoded(make_pipeline(*steps, Ridge()))), FRAME[:15], "predict")


def test_a_missing_value_that_a_folded_step_refuses_is_refused():
    frame = FRAME[NUMBERS].fillna(0)
    model = fit(make_pipeline(PCA(2), Ridge()), frame)
    with pytest.raises(PredictionFailed, match="'size'"):
        Explainer(model, frame).run(PartialDependence(grid={"size": [1, None]}))
