"""Counterfactuals on generated problems, against every row that could have been proposed."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from sklearn import ensemble, linear_model
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, SVR
from xgboost import XGBClassifier

from explain import Counterfactual, Explainer
from explain.methods.counterfactual import exact_search
from tests.methods.counterfactual.brute_force import EVERY_ROW, SCALES, changed, encoded, nearest_distances, problem

N_CASES = 5
LIGHTGBM = LGBMClassifier(n_estimators=12, min_child_samples=5, n_jobs=1, verbose=-1)
CATBOOST = CatBoostClassifier(12, depth=3, silent=True, thread_count=1, allow_writing_files=False)
# Each estimator, with its number of classes, or 0 for a regressor.
PROVABLE = {
    "xgboost": (XGBClassifier(n_estimators=15, max_depth=4, n_jobs=1), 2),
    "lightgbm, three classes": (LIGHTGBM, 3),
    "catboost": (CATBOOST, 2),
    "deep forest": (ensemble.RandomForestClassifier(6, random_state=0), 2),
    "forest, three classes": (ensemble.ExtraTreesClassifier(5, max_depth=6, random_state=0), 3),
    "boosted regressor": (ensemble.GradientBoostingRegressor(n_estimators=15, learning_rate=0.3), 0),
    "logistic": (linear_model.LogisticRegression(), 2),
    "logistic, three classes": (linear_model.LogisticRegression(), 3),
    "ridge": (linear_model.Ridge(), 0),
}
OTHERS = {"svr": (SVR(), 0), "svc": (SVC(), 2), "neighbours": (KNeighborsClassifier(), 3)}
LIMITS = st.fixed_dictionaries(
    {},
    optional={
        "a": st.sampled_from([{"direction": "up"}, {"direction": "down", "min": 2}, {"levels": [1, 6]}]),
        "b": st.sampled_from([{"min": -1, "max": 1}, {"max": 0.5}]),
        "kind": st.just({"levels": ["p", "s"]}),
    },
)
OPTIONS = st.fixed_dictionaries(
    {"max_changes": st.integers(1, 4), "fixed": st.lists(st.sampled_from(["c", "flag"]), unique=True), "limits": LIMITS}
)


def fitted_with_goal(estimator, n_classes, seed):
    """The table, the model, a goal, and a function that says which rows meet it."""
    table, target = problem(seed)
    model = encoded(clone(estimator)).fit(table, pd.qcut(target, n_classes, labels=False) if n_classes else target)
    if n_classes and (seed % 2 or not hasattr(model, "predict_proba")):
        return table, model, {"output": 1}, lambda rows: model.predict(rows).ravel() == 1

    def predict(rows):
        return model.predict_proba(rows)[:, 1] if n_classes else model.predict(rows)

    low, high = np.quantile(predict(table), [0.7, 0.85]) * 0.9991
    bounds = [{"min": low}, {"max": low}, {"min": low, "max": high}][seed % 3]
    goal = bounds | ({"output": 1} if n_classes else {})
    return (
        table,
        model,
        goal,
        lambda rows: pd.Series(predict(rows)).between(goal.get("min", -np.inf), goal.get("max", np.inf)),
    )


def solved(model, table, **options):
    request = Counterfactual(rows=list(range(N_CASES)), scales=SCALES, **options)
    return Explainer(model, table).run(request).models[0].cases


@pytest.mark.parametrize("name", PROVABLE)
@settings(max_examples=6)
@given(seed=st.integers(0, 10_000), options=OPTIONS)
def test_trees_and_linear_models_get_the_nearest_answers_or_a_proof_of_none(name, seed, options):
    table, model, goal, meets_goal = fitted_with_goal(*PROVABLE[name], seed)
    meeting = meets_goal(EVERY_ROW)
    for case in solved(model, table, goal=goal, n_alternatives=2, **options):
        own = table.iloc[case.row]
        if meets_goal(table.iloc[[case.row]])[0]:
            assert (case.status, case.alternatives) == ("already", [])
            continue
        assert case.status == ("optimal" if len(nearest_distances(own, meeting, **options)) else "impossible")
        earlier = []
        for alternative in case.alternatives:
            assert meets_goal(changed(own, alternative))[0]
            assert alternative.distance == pytest.approx(nearest_distances(own, meeting, earlier=earlier, **options)[0])
            earlier.append({change.feature for change in alternative.changes})
        assert len(earlier) == 2 or not len(nearest_distances(own, meeting, earlier=earlier, **options))


@pytest.mark.parametrize("name", OTHERS)
def test_other_models_get_valid_answers_that_are_mostly_the_nearest_and_claim_no_proof(name):
    excesses = []
    for seed in range(8):
        table, model, goal, meets_goal = fitted_with_goal(*OTHERS[name], seed)
        meeting = meets_goal(EVERY_ROW)
        for case in solved(model, table, goal=goal):
            own = table.iloc[case.row]
            if case.status != "already":
                assert case.status == "found"
                assert meets_goal(changed(own, case.alternatives[0]))[0]
                excesses.append(case.alternatives[0].distance / nearest_distances(own, meeting)[0])
    assert min(excesses) == pytest.approx(1)
    assert np.mean(excesses) < 1.05


def test_a_search_that_runs_out_of_work_claims_no_proof(monkeypatch):
    monkeypatch.setattr(exact_search, "MAX_WORK", 100)
    table, model, goal, meets_goal = fitted_with_goal(*PROVABLE["xgboost"], seed=1)
    cases = [case for case in solved(model, table, goal=goal) if case.status != "already"]
    assert {case.status for case in cases} == {"found"}
    assert all(meets_goal(changed(table.iloc[case.row], case.alternatives[0]))[0] for case in cases)
    assert {case.status for case in solved(model, table, goal={"output": 1, "min": 1})} == {"not_found"}
