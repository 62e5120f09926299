"""A pipeline with a large vocabulary encodes each distinct text once, and predicts what the model does."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from explain import Explainer, PartialDependence
from explain.models import sparse_split

N_ROWS = 60
GRID = [-1.0, 0.0, 0.5, 2.0]


@pytest.mark.parametrize("final", [LogisticRegression(), LGBMClassifier(min_child_samples=3, n_jobs=1, verbose=-1)])
def test_curves_are_the_models_own_and_each_text_is_encoded_once(final, monkeypatch):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size": random.normal(size=N_ROWS),
            "kind": pd.Series(np.resize(np.array(["a", "b", None], dtype=object), N_ROWS), dtype=object),
            "text": [" ".join(f"w{word}" for word in random.integers(20, size=row % 5)) for row in range(N_ROWS)],
        }
    )
    vectorizer = TfidfVectorizer(vocabulary=[f"w{word}" for word in range(5000)])
    columns = make_column_transformer((vectorizer, "text"), (OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = make_pipeline(columns, final).fit(X, X["size"] + X["text"].str.contains("w1") > 0.5)
    expected = np.array([model.predict_proba(X.assign(size=size))[:, 1] for size in GRID]).T

    explainer = Explainer(model, X)
    request = PartialDependence(features=["size"], grid={"size": GRID}, ice_rows=list(range(N_ROWS)))
    explainer.run(request)  # The engine's trial calls the whole model.
    n_texts = []
    transform = TfidfVectorizer.transform
    monkeypatch.setattr(
        TfidfVectorizer, "transform", lambda self, texts: n_texts.append(len(texts)) or transform(self, texts)
    )
    monkeypatch.setattr(sparse_split, "MAX_CALL_CELLS", 500)
    result = explainer.run(request)

    np.testing.assert_allclose(result.models[0].effects[0].ice["True"], expected, rtol=1e-12)
    assert max(n_texts) <= N_ROWS + len(GRID)
    assert "engine-fallback" not in [note.code for note in result.notes]
