"""Metrics against scikit-learn's."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from explain import Explainer, Performance
from explain.errors import InvalidRequest, Mismatch
from tests.support.generated import FEATURES, GRADES, encoded, fitted, mixed_table

TABLE = mixed_table().assign(weight=np.random.default_rng(1).uniform(0.1, 3, 200))
X = TABLE[FEATURES]


def score(model, table=TABLE, **roles):
    return Explainer(model, table, **roles).run(Performance())


def without_class_metrics(model):
    of_one_class = ("average_precision", "ks", "precision", "recall")
    return {name: value for name, value in model.metrics.items() if name not in of_one_class}


def pairwise_auc(ranks, scores):
    pairs = [np.isin(ranks, pair) for pair in combinations(np.unique(ranks), 2)]
    return np.mean([metrics.roc_auc_score(ranks[both], scores[both]) for both in pairs])


@pytest.mark.parametrize("weights", [None, "weight"])
def test_a_regressor_gets_scikit_learns_metrics(weights):
    model = fitted(Ridge(), "amount")
    pair = (TABLE["amount"], model.predict(X))
    weighted = {"sample_weight": TABLE.get(weights)}
    found = score(model, target="amount", weights=weights).models[0]
    assert found.metrics == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(*pair, **weighted),
            "mae": metrics.mean_absolute_error(*pair, **weighted),
            "r2": metrics.r2_score(*pair, **weighted),
            "mean_prediction": np.average(pair[1], weights=TABLE.get(weights)),
            "mean_target": np.average(pair[0], weights=TABLE.get(weights)),
        }
    )
    assert found.residuals.values[-1] == pytest.approx((pair[0] - pair[1]).max())


@pytest.mark.parametrize("target", ["passed", "grade"])
@pytest.mark.parametrize("estimator", [RandomForestClassifier(5, random_state=0), GaussianNB()])
def test_a_classifier_gets_scikit_learns_metrics(target, estimator):
    model = fitted(estimator, target)
    truth = TABLE[target]
    weighted = {"sample_weight": TABLE["weight"]}
    probabilities = model.predict_proba(X)
    scores = probabilities[:, 1] if target == "passed" else probabilities
    squares = np.square(probabilities - pd.get_dummies(truth).to_numpy()).sum(axis=1) / (2 if target == "passed" else 1)
    shares = TABLE.groupby(target)["weight"].sum() / TABLE["weight"].sum()
    rarest = shares.argmin()
    found = score(model, target=target, weights="weight").models[0]
    assert without_class_metrics(found) == pytest.approx(
        {
            "log_loss": metrics.log_loss(truth, probabilities, **weighted),
            "brier": np.average(squares, weights=TABLE["weight"]),
            "accuracy": metrics.accuracy_score(truth, model.predict(X), **weighted),
            "auc": metrics.roc_auc_score(truth, scores, multi_class="ovr", **weighted),
            "mean_prediction": np.average(probabilities[:, rarest], weights=TABLE["weight"]),
            "mean_target": shares.min(),
        }
    )
    np.testing.assert_allclose(
        found.confusion_matrix.counts, metrics.confusion_matrix(truth, model.predict(X), **weighted)
    )


def test_auc_tells_tiny_probabilities_apart():
    frame = pd.DataFrame({"p": [1e-40, 1e-30, 1e-20, 1e-15], "y": [0, 0, 1, 1]})
    assert score(lambda rows: np.c_[1 - rows["p"], rows["p"]], frame, target="y").models[0].metrics["auc"] == 1


def test_a_classifier_without_probabilities_is_scored_on_its_decisions():
    model = fitted(LinearSVC(), "passed")
    found = score(model, target="passed").models[0]
    assert found.scale == "score"
    assert without_class_metrics(found) == pytest.approx(
        {
            "accuracy": model.score(X, TABLE["passed"]),
            "auc": metrics.roc_auc_score(TABLE["passed"], model.decision_function(X)),
        }
    )


def test_accuracy_follows_the_models_own_threshold():
    model = fitted(FixedThresholdClassifier(LogisticRegression(), threshold=0.95), "passed")
    expected = metrics.accuracy_score(TABLE["passed"], model.predict(X))
    assert score(model, target="passed").models[0].metrics["accuracy"] == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["classifier", "regressor on ranks", "regressor on labels"])
def test_ordinal_metrics_use_ranks_in_the_order_given(kind):
    ranks = TABLE["grade"].map({grade: rank for rank, grade in enumerate(GRADES, 1)}).to_numpy()
    table = TABLE
    order = GRADES
    if kind == "classifier":
        model = fitted(LogisticRegression(), "grade")
        scores = model.predict_proba(X) @ [GRADES.index(label) + 1 for label in model.classes_]
        predicted = np.array([GRADES.index(label) + 1 for label in model.predict(X)])
    else:
        shift = 4 if kind == "regressor on labels" else 0
        model = encoded(Ridge()).fit(X, ranks + shift)
        scores = model.predict(X)
        predicted = np.clip(np.round(scores - shift), 1, 3)
        if shift:
            table = TABLE.assign(grade=ranks + shift)
            order = [5, 6, 7]
    found = score(model, table, target="grade", class_order=order).models[0]
    expected = {
        "auc": pairwise_auc(ranks, scores),
        "auc_labels": pairwise_auc(ranks, predicted),
        "mse": metrics.mean_squared_error(ranks, predicted),
        "accuracy": metrics.accuracy_score(ranks, predicted),
        "accuracy_within_1": np.mean(np.abs(ranks - predicted) <= 1),
        "kappa": metrics.cohen_kappa_score(ranks, predicted, weights="quadratic"),
    }
    assert {name: found.metrics[name] for name in expected} == pytest.approx(expected)
    assert found.confusion_matrix.counts == metrics.confusion_matrix(ranks, predicted).tolist()


def test_perfectly_predicted_text_classes_have_no_log_loss():
    frame = pd.DataFrame({"x": [0, 1, 2, 3], "y": ["low", "low", "high", "high"]})
    model = DecisionTreeClassifier().fit(frame[["x"]], frame["y"])
    of_one_class = {"average_precision": 1, "ks": 1, "precision": 1, "recall": 1}
    perfect = {"log_loss": 0, "brier": 0, "accuracy": 1, "auc": 1, "mean_prediction": 0.5, "mean_target": 0.5}
    assert score(model, frame, target="y").models[0].metrics == perfect | of_one_class


def test_rows_that_lack_a_class_are_scored_against_all_of_the_models_classes():
    model = fitted(LogisticRegression(), "grade")
    table = TABLE[TABLE["grade"] != "mid"]
    found = score(model, table, target="grade", class_order=GRADES).models[0]
    predicted = [GRADES.index(label) for label in model.predict(table[FEATURES])]
    log_loss = metrics.log_loss(table["grade"], model.predict_proba(table[FEATURES]), labels=model.classes_)
    assert found.metrics["log_loss"] == pytest.approx(log_loss)
    assert found.metrics["mse"] == pytest.approx(
        metrics.mean_squared_error(table["grade"].map(GRADES.index), predicted)
    )
    assert found.confusion_matrix.labels == GRADES


def test_a_single_class_has_no_auc_and_says_so():
    result = score(fitted(LogisticRegression(), "passed"), TABLE[TABLE["passed"] == "yes"], target="passed")
    assert result.models[0].metrics["auc"] is None
    assert [note.code for note in result.notes] == ["undefined-metric"]


def test_auc_of_tied_scores_does_not_depend_on_the_order_of_rows():
    model = fitted(DecisionTreeClassifier(max_depth=2), "passed")
    expected = metrics.roc_auc_score(TABLE["passed"], model.predict_proba(X)[:, 1])
    for table in (TABLE.sort_values("passed"), TABLE.sort_values("passed", ascending=False)):
        assert score(model, table, target="passed").models[0].metrics["auc"] == pytest.approx(expected, abs=1e-14)


def test_rows_without_a_target_are_left_out_and_counted():
    model = fitted(Ridge(), "amount")
    result = score(model, TABLE.assign(amount=TABLE["amount"].mask(TABLE.index < 30)), target="amount")
    assert result.n_rows == 170
    assert "30 rows" in result.notes[0].message
    assert result.models[0].metrics == score(model, TABLE[30:], target="amount").models[0].metrics


def test_labels_match_by_value():
    model = encoded(LogisticRegression()).fit(X, (TABLE["passed"] == "yes").astype(int))
    as_floats = TABLE.assign(passed=(TABLE["passed"] == "yes").astype(float))
    accuracy = score(model, as_floats, target="passed").models[0].metrics["accuracy"]
    assert accuracy == pytest.approx(model.score(X, as_floats["passed"]))


@pytest.mark.parametrize(
    ("target", "roles", "error", "words"),
    [
        ("passed", {"target": "grade"}, Mismatch, r"'high'.*'no', 'yes'"),
        ("amount", {"target": "grade"}, Mismatch, "predicts numbers"),
        ("grade", {"target": "grade", "class_order": ["low", "high"]}, Mismatch, "List all of them"),
        ("amount", {}, InvalidRequest, "needs a target"),
        ("amount", {"target": "amont"}, InvalidRequest, "Did you mean 'amount'"),
        ("amount", {"target": "amount", "weights": "noise"}, InvalidRequest, "not negative"),
        ("amount", {"target": "amount", "weights": "gappy"}, InvalidRequest, "missing in"),
    ],
)
def test_roles_that_do_not_fit_are_refused_with_the_cause(target, roles, error, words):
    with pytest.raises(error, match=words):
        score(fitted(Ridge() if target == "amount" else LogisticRegression(), target), **roles)
