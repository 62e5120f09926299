"""Linear and tree models behind a large vocabulary give the results of `predict`, from few calls to the model."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

from explain import Explainer, Interactions, PartialDependence, PermutationImportance, Shap
from explain.engines import sparse
from explain.errors import PredictionFailed
from explain.models.model import Model

N_ROWS = 40
BOOSTING = {"n_estimators": 5, "min_child_samples": 3, "n_jobs": 1, "verbose": -1}
# Each final model, and its number of classes.
FINALS = {
    "ridge": (Ridge(), 0),
    "logistic": (LogisticRegression(), 2),
    "multinomial": (LogisticRegression(), 3),
    "lightgbm": (LGBMClassifier(**BOOSTING), 2),
    "zero is missing": (LGBMRegressor(zero_as_missing=True, **BOOSTING), 0),
    "xgboost": (XGBRegressor(n_estimators=5, n_jobs=1), 0),
    "forest": (RandomForestClassifier(3, random_state=0), 3),
}
# The background has more groups of rows than the tree engine takes at once.
REQUESTS = [Interactions(n_top=2), PermutationImportance(n_repeats=2), Shap(n_rows=8, n_background=20)]


def fitted(final, n_classes):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"size": random.normal(size=N_ROWS), "kind": np.resize(["a", "b", "c"], N_ROWS), "same": 1.0})
    X["text"] = [" ".join(f"w{word}" for word in random.integers(8, size=row % 5) * 500) for row in range(N_ROWS)]
    y = X["size"] * (X["kind"] == "a") + X["text"].str.contains("w500") + random.normal(size=N_ROWS) / 4
    if n_classes:
        y = pd.qcut(y, n_classes, labels=False)
    vectorizer = TfidfVectorizer(vocabulary=[f"w{word}" for word in range(4200)])
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), (vectorizer, "text"), remainder="passthrough")
    return make_pipeline(columns, final).fit(X, y), X, y


def numbers(value, path=""):
    """Each number in a result, by its path. Entries that name features go by those, since ties may swap them."""
    if isinstance(value, float):
        return {path: value}
    if isinstance(value, list):
        names = [item.get("feature", index) if isinstance(item, dict) else index for index, item in enumerate(value)]
        value = dict(zip(names, value, strict=True))
    found = {}
    if isinstance(value, dict):
        for key, item in value.items():
            found |= numbers(item, f"{path}/{key}")
    return found


def results(model, X, y, requests=REQUESTS):
    explainer = Explainer(model, X, y, n_workers=1)
    found = [explainer.run(request) for request in requests]
    assert "engine-fallback" not in [note.code for note in found[0].notes]
    # The standard error of a mean absolute SHAP value uses the values' signs, and rounding may give 0 a sign.
    left_out = {"importances": {"__all__": {"standard_error"}}}
    return numbers([result.models[0].model_dump(exclude=left_out) for result in found])


def assert_same_without_the_shortcut(model, X, y, monkeypatch, requests=REQUESTS):
    engines = []
    build = sparse.build
    monkeypatch.setattr(sparse, "build", lambda *arguments: engines.append(build(*arguments)) or engines[-1])
    found = results(model, X, y, requests)
    monkeypatch.setattr(sparse, "build", lambda *arguments: None)
    assert found == pytest.approx(results(model, X, y, requests), abs=max(engines[0].tolerance, 1e-8))


@pytest.mark.parametrize(
    "name",
    [name if name in ("multinomial", "lightgbm") else pytest.param(name, marks=pytest.mark.slow) for name in FINALS],
)
def test_results_are_those_of_the_models_own_predict(name, monkeypatch):
    assert_same_without_the_shortcut(*fitted(*FINALS[name]), monkeypatch)


@pytest.mark.slow
def test_a_transformed_target_is_undone(monkeypatch):
    model, X, y = fitted(Ridge(), 0)
    model = TransformedTargetRegressor(model, func=np.arcsinh, inverse_func=np.sinh).fit(X, y)
    assert_same_without_the_shortcut(model, X, y, monkeypatch)


def test_rows_in_several_blocks_give_the_same(monkeypatch):
    monkeypatch.setattr(sparse, "MAX_DENSE_CELLS", 4 * 15)
    requests = [PartialDependence(features=["size"], grid_size=3), REQUESTS[-1].model_copy(update={"n_rows": 20})]
    assert_same_without_the_shortcut(*fitted(Ridge(), 0), monkeypatch, requests)


@pytest.mark.parametrize("name", ["ridge", "lightgbm"])
def test_variants_and_coalitions_are_not_predicted_one_by_one(name, monkeypatch):
    explainer = Explainer(*fitted(*FINALS[name]), n_workers=1)
    explainer.run(Shap(n_rows=1, n_background=2))  # The engine's trial calls the whole model.
    n_rows = []
    encode = sparse.SparseEngine._encode_output
    monkeypatch.setattr(
        sparse.SparseEngine, "_encode_output", lambda self, rows: n_rows.append(rows.shape[0]) or encode(self, rows)
    )
    monkeypatch.delattr(Model, "predict_from")
    monkeypatch.delattr(Model, "log_odds_from")
    explainer.run(Interactions(n_top=2))
    explainer.run(Shap(n_rows=8, n_background=20))
    assert max(n_rows) <= N_ROWS


def test_a_missing_value_that_the_model_refuses_is_refused():
    explainer = Explainer(*fitted(Ridge(), 0))
    with pytest.raises(PredictionFailed, match=r"NaN|missing"):
        explainer.run(PartialDependence(features=["size"], grid={"size": [0, None]}))
