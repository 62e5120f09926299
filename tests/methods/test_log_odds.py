"""On the link's scale, a classifier is explained in its own log-odds, even where its probabilities round to 0 or 1."""

import warnings

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.decomposition import PCA, KernelPCA
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

from explain import Explainer, Interactions, Shap
from explain.engines import selection
from tests.support import oracle

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 3)), columns=["a", "b", "c"])
FAR = 100 * FRAME
ROWS = list(range(9))

ADDITIVE = {
    "bayes": (GaussianNB(), lambda model: model.predict_joint_log_proba(FAR)),
    "components": (make_pipeline(PCA(), LogisticRegression()), lambda model: model.decision_function(FAR)),
    "mixing step": (make_pipeline(KernelPCA(3), LogisticRegression()), lambda model: model.decision_function(FAR)),
    "network": (
        MLPClassifier((), solver="lbfgs", random_state=0),
        lambda model: FAR.to_numpy() @ model.coefs_[0] + model.intercepts_[0],
    ),
}


def fit(model, n_classes):
    with warnings.catch_warnings(action="ignore"):
        return model.fit(FRAME, pd.qcut(FRAME.a + FRAME.b, n_classes, labels=False))


def by_class(scores):
    scores = scores.reshape(len(scores), -1)
    if scores.shape[1] > 2:
        return scores - scores.mean(axis=1, keepdims=True)
    return (np.diff(scores) if scores.shape[1] == 2 else scores) * [-1, 1]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", ADDITIVE)
def test_a_confident_additive_model_keeps_its_log_odds_and_has_no_interactions(name, n_classes):
    model, scores = ADDITIVE[name]
    explainer = Explainer(fit(model, n_classes), FAR)
    found = explainer.run(Shap(rows=ROWS)).models[0]
    oracle.assert_close(oracle.stacked(found.predictions), by_class(scores(model))[ROWS])
    oracle.assert_close(oracle.stacked(found.responses), model.predict_proba(FAR)[ROWS])
    assert max(max(one.h2.values()) for one in explainer.run(Interactions()).models[0].overall) < 1e-18


@pytest.mark.parametrize(
    ("booster", "raw"),
    [(XGBClassifier(n_jobs=1), "output_margin"), (LGBMClassifier(n_jobs=1, verbose=-1), "raw_score")],
)
def test_a_booster_behind_a_mixing_step_gives_its_own_margins(booster, raw):
    model = fit(make_pipeline(PCA(), booster), 2)
    found = Explainer(model, FRAME).run(Shap(rows=ROWS)).models[0]
    oracle.assert_close(found.predictions["1"], model.predict(FRAME, **{raw: True})[ROWS])


def test_so_does_a_model_too_wide_for_the_engines(monkeypatch):
    monkeypatch.setattr(selection, "MAX_ADDED_COLUMNS", -1)
    model = fit(LogisticRegression(), 2)
    found = Explainer(model, FAR).run(Shap(rows=ROWS)).models[0]
    assert found.engine == "predict"
    oracle.assert_close(found.predictions["1"], model.decision_function(FAR)[ROWS])


def test_scores_that_are_no_log_odds_are_not_taken_for_them():
    model = fit(AdaBoostClassifier(n_estimators=5), 3)
    found = Explainer(model, FRAME).run(Shap(rows=ROWS)).models[0]
    oracle.assert_close(oracle.stacked(found.predictions), by_class(model.predict_log_proba(FRAME))[ROWS])
