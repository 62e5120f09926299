"""ONNX graphs of every usual kind, against a loop over onnxruntime's own session."""

import lightgbm as lgb
import numpy as np
import onnx
import pandas as pd
import pytest
import xgboost as xgb
from onnx import helper, numpy_helper
from scipy.special import expit, softmax
from sklearn import ensemble, linear_model, neighbors, neural_network, preprocessing, svm
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from explain import Explainer, PartialDependence, Performance, PermutationImportance, Shap, adapt
from explain.errors import Mismatch, PredictionFailed, UnusableModel
from explain.models.model import Model
from tests.support.onnx_graphs import answers, from_booster, from_sklearn, last_output, model_of, network, session_of
from tests.support.zoo import CASES, GRADES, INCOMPLETE, NUMBERS, houses, seeded, with_value

TABLE = houses().astype({"town": "str", "floor": int, "region": "str"})
TABLE["city"] = TABLE["city"].fillna("")
X = TABLE[NUMBERS]
FOREST = ensemble.RandomForestClassifier(5, max_depth=5)
XGB = {"n_estimators": 5, "max_depth": 3, "n_jobs": 1}
LGB = {"n_estimators": 5, "num_leaves": 6, "n_jobs": 1, "verbose": -1, "min_data_per_group": 5, "cat_smooth": 1}


def effects(model, rows, method, engine):
    result = Explainer(model, rows).run(method)
    assert result.models[0].engine == engine
    assert "engine-fallback" not in [note.code for note in result.notes]
    return result.models[0].effects


def assert_equals_the_loop(model, rows, engine, finish=np.asarray, **hints):
    """Returns what is known of the model."""
    session = session_of(model.SerializeToString())
    adapted = adapt(model, **hints)
    cases = rows.iloc[CASES]
    for effect in effects(adapted, rows, PartialDependence(ice_rows=CASES, grid_size=6), engine):
        loop = np.array([finish(last_output(session, with_value(cases, effect.feature, at))) for at in effect.grid]).T
        curves = [effect.ice[output] for output in adapted.info.outputs]
        np.testing.assert_allclose(curves, loop, rtol=0, atol=1e-5 * abs(loop).max(), err_msg=effect.feature)
    return adapted.info


def both_scores(score):
    return np.hstack([-score, score])


def both_probabilities(probability):
    return np.hstack([1 - probability, probability])


@pytest.mark.parametrize(
    ("estimator", "target", "engine", "scale", "link"),
    [
        (FOREST, "sold", "trees", "probability", "identity"),
        (FOREST, "grade", "trees", "probability", "identity"),
        (ensemble.ExtraTreesRegressor(4, max_depth=5), "price", "trees", "response", "identity"),
        (ensemble.GradientBoostingClassifier(n_estimators=5), "sold", "trees", "probability", "logit"),
        (ensemble.GradientBoostingClassifier(n_estimators=3), "grade", "trees", "probability", "softmax"),
        (ensemble.HistGradientBoostingRegressor(max_iter=4), "price", "trees", "response", "identity"),
        (make_pipeline(PCA(2), FOREST), "sold", "predict", "probability", "identity"),
        (linear_model.LogisticRegression(), "sold", "predict", "probability", "logit"),
        (linear_model.LogisticRegression(), "grade", "predict", "probability", "softmax"),
        (linear_model.Ridge(), "price", "predict", "response", "identity"),
        (linear_model.PoissonRegressor(), "visits", "predict", "response", "log"),
        (neural_network.MLPClassifier((6,), max_iter=20), "sold", "predict", "probability", "logit"),
        (neural_network.MLPClassifier((6,), max_iter=20), "grade", "predict", "probability", "softmax"),
        (neural_network.MLPRegressor(hidden_layer_sizes=(6,), max_iter=20), "price", "predict", "response", "identity"),
        (neighbors.KNeighborsClassifier(), "grade", "predict", "probability", "identity"),
        (svm.SVR(), "price", "predict", "response", "identity"),
        (svm.SVC(), "grade", "predict", "score", "identity"),
        (svm.LinearSVC(), "grade", "predict", "score", "identity"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_a_converted_estimator_on_one_matrix(estimator, target, engine, scale, link):
    info = assert_equals_the_loop(from_sklearn(seeded(estimator), X, TABLE[target]), X, engine)
    assert (info.scale, info.link) == (scale, link)
    assert info.classes == (None if scale == "response" else sorted(set(TABLE[target])))


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (svm.SVC(), "sold"),
        (svm.SVC(kernel="linear"), "sold_code"),
        (svm.SVC(decision_function_shape="ovo"), "grade"),
        (svm.LinearSVC(), "sold"),
        (linear_model.RidgeClassifier(), "sold"),
        (linear_model.SGDClassifier(), "sold"),
    ],
)
def test_scores_are_those_of_the_classifier_that_was_converted(estimator, target):
    estimator = seeded(estimator)
    model = Model.of(from_sklearn(estimator, X, TABLE[target]))
    if target == "grade":
        estimator.decision_function_shape = "ovr"
    scores = estimator.decision_function(X.to_numpy())
    assert model.info.scale == "score"
    np.testing.assert_allclose(
        model.predict(X), scores if target == "grade" else both_scores(scores[:, None]), atol=1e-3
    )
    np.testing.assert_array_equal(estimator.classes_[model.predict_classes(X)], estimator.predict(X.to_numpy()))


@pytest.mark.parametrize(
    ("estimator", "target", "link"),
    [
        (xgb.XGBClassifier(**XGB), "sold_code", "logit"),
        (xgb.XGBClassifier(**XGB), "grade_code", "softmax"),
        (xgb.XGBRegressor(**XGB, objective="count:poisson"), "visits", "log"),
        (lgb.LGBMClassifier(**LGB), "sold", "logit"),
        (lgb.LGBMClassifier(**LGB), "grade", "softmax"),
        (lgb.LGBMRegressor(**LGB, objective="poisson"), "visits", "log"),
        (lgb.LGBMRegressor(**LGB, boosting_type="rf", subsample=0.7, subsample_freq=1), "price", "identity"),
    ],
)
def test_a_converted_booster_with_missing_values(estimator, target, link):
    rows = TABLE[INCOMPLETE]
    assert assert_equals_the_loop(from_booster(estimator, rows, TABLE[target]), rows, "trees").link == link


def test_lightgbms_sets_of_levels():
    codes = np.random.default_rng(0).integers(40, size=len(X)) // 4 * 5
    rows = X.assign(code=np.where(TABLE["income"].isna(), np.nan, codes))
    model = from_booster(lgb.LGBMRegressor(**LGB), rows, TABLE["price"] + 3 * (codes % 3), categorical_feature=[3])
    assert b"BRANCH_EQ" in model.SerializeToString()
    assert_equals_the_loop(model, rows, "trees")


@pytest.mark.parametrize(("first_level", "dtype"), [(1, "category"), (2020, "category"), (2020, "int64")])
def test_levels_are_not_taken_for_the_codes_of_a_boosters_categorical(first_level, dtype):
    codes = np.random.default_rng(0).integers(4, size=len(X))
    rows = X.assign(year=codes)
    model = from_booster(lgb.LGBMRegressor(**LGB), rows, TABLE["price"] + 30 * (codes % 3), categorical_feature=[3])
    with pytest.raises(Mismatch, match="takes 'year' as codes"):
        Explainer(model, X.assign(year=first_level + codes).astype({"year": dtype})).run(PartialDependence())
    assert_equals_the_loop(model, rows.astype({"year": dtype}), "trees")


def test_missing_text_that_the_graph_has_no_level_for_is_noted():
    rows = TABLE[["size", "town"]]
    steps = make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["town"]), ("passthrough", [0])
    )
    model = from_sklearn(make_pipeline(steps, linear_model.Ridge()), rows, TABLE["price"], by_column=True)
    request = PartialDependence(features=["size"])
    assert Explainer(model, rows).run(request).notes == []
    [note] = Explainer(model, rows.assign(town=rows["town"].where(rows.index >= 7))).run(request).notes
    assert note.code == "unseen-levels"
    assert "In 7 of 240 rows, 'town' is missing" in note.message


NAMED = ["size", "income", "rooms", "floor", "city", "town", "region", "age"]


def pipeline(final):
    one_hot = preprocessing.OneHotEncoder(handle_unknown="ignore")
    filled = SimpleImputer(missing_values="", strategy="constant", fill_value="unknown")
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(), preprocessing.StandardScaler()), ["size", "income"]),
        (preprocessing.MinMaxScaler(), ["rooms"]),
        (preprocessing.OneHotEncoder(drop="first"), ["floor"]),
        (make_pipeline(filled, preprocessing.OrdinalEncoder()), ["city"]),
        (one_hot, ["town", "region"]),
    )
    return seeded(make_pipeline(steps, final))


@pytest.mark.parametrize(
    ("final", "options", "engine"),
    [(FOREST, {}, "trees"), (FOREST, {"zipmap": False}, "trees"), (linear_model.LogisticRegression(), {}, "predict")],
)
def test_a_pipeline_with_named_inputs(final, options, engine):
    model = from_sklearn(pipeline(final), TABLE[NAMED], TABLE["sold"], by_column=True, **options)
    info = assert_equals_the_loop(model, TABLE[NAMED], engine)
    assert info.features == NAMED[:-1]  # The pipeline drops the last.


@pytest.mark.parametrize(
    ("final", "dtype", "engine"),
    [
        (ensemble.GradientBoostingRegressor(n_estimators=8), np.float32, "trees"),
        (linear_model.Ridge(), float, "predict"),
    ],
)
def test_levels_within_one_matrix(final, dtype, engine):
    rows = X.assign(floor=TABLE["floor"])
    steps = make_column_transformer((preprocessing.OneHotEncoder(), [3]), (preprocessing.RobustScaler(), [0, 1, 2]))
    model = from_sklearn(seeded(make_pipeline(steps, final)), rows, TABLE["price"], dtype=dtype)
    assert assert_equals_the_loop(model, rows, engine, features=list(rows)).features == list(rows)


def test_truth_values_as_the_classes():
    model = from_sklearn(seeded(FOREST), X, TABLE["is_sold"])
    assert Explainer(model, X, TABLE["is_sold"]).run(Performance()).models[0].metrics["auc"] > 0.8


@pytest.fixture(scope="module")
def named_forest():
    return from_sklearn(pipeline(FOREST), TABLE[NAMED], TABLE["sold"], by_column=True)


def test_levels_and_missing_text_are_read_from_the_graph(named_forest):
    expected = dict(zip(NAMED, Model.of(named_forest).expectations(lambda _: pd.Index([])), strict=False))
    assert list(expected["floor"].levels) == [10, 20, 30]
    assert list(expected["town"].levels) == ["Köln", "Lyon", "Århus"]
    assert expected["city"].missing_value == ""
    assert (expected["rooms"].uses, expected["floor"].uses) == ({"number"}, {"level"})


@pytest.mark.parametrize("value", [np.nan, 1.5])
def test_an_integer_input_is_never_truncated(named_forest, value):
    with pytest.raises(PredictionFailed, match="'rooms'"):
        Explainer(named_forest, TABLE[NAMED].assign(rooms=value)).run(PartialDependence())


def test_a_session_is_explained_as_its_file(named_forest, tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(named_forest, path)
    sessions = [session_of(path), session_of(path.read_bytes())]
    method = PermutationImportance()
    results = [Explainer(model, TABLE, "sold").run(method).models[0] for model in [named_forest, *sessions]]
    assert results[0] == results[1] == results[2]

    onnx.save(from_sklearn(pipeline(FOREST), TABLE[NAMED], TABLE["sold"][::-1], by_column=True), path)
    with pytest.raises(UnusableModel, match="your model predicts"):
        Explainer(sessions[0], TABLE, "sold").run(method)
    path.unlink()
    with pytest.raises(UnusableModel, match="no longer there"):
        Explainer(sessions[0], TABLE, "sold")


def test_accuracy_is_that_of_the_graphs_labels(named_forest):
    labels, _ = answers(session_of(named_forest.SerializeToString()), TABLE[NAMED])
    result = Explainer(named_forest, TABLE, "sold").run(Performance()).models[0]
    assert result.metrics["accuracy"] == pytest.approx((labels == TABLE["sold"]).mean())


def test_shap_values_equal_those_of_the_booster_that_was_converted():
    booster = xgb.XGBClassifier(**XGB)
    model = from_booster(booster, X, TABLE["sold_code"])
    found, expected = (Explainer(each, X).run(Shap(rows=CASES)).to_frame() for each in (model, booster))
    pd.testing.assert_frame_equal(found.select_dtypes("number"), expected.select_dtypes("number"), atol=1e-5)


TWO = ["no", "yes"]


@pytest.mark.parametrize(
    ("model", "hints", "finish", "facts"),
    [
        (network(1), {}, np.asarray, ("response", "identity", "unknown")),
        (network(1, batch_size=7), {"features": NUMBERS}, np.asarray, ("response", "identity", "unknown")),
        (network(1, batch_size=7, view=(7, 3)), {}, np.asarray, ("response", "identity", "unknown")),
        (network(1, "Softplus"), {"link": "log"}, np.asarray, ("response", "log", "hint")),
        (network(1, "Sigmoid", view=(1, -1)), {}, np.asarray, ("response", "logit", "model")),
        (network(1, "Sigmoid"), {"classes": TWO}, both_probabilities, ("probability", "logit", "model")),
        (network(1), {"classes": TWO}, both_scores, ("score", "identity", "model")),
        (
            network(1),
            {"classes": TWO, "link": "logit"},
            lambda y: expit(both_scores(y)),
            ("probability", "logit", "model"),
        ),
        (
            network(3),
            {"classes": GRADES, "link": "logit"},
            lambda y: softmax(y, 1),
            ("probability", "softmax", "model"),
        ),
        (network(3, "Softmax"), {}, np.asarray, ("probability", "softmax", "model")),
        (network(2, "LogSoftmax"), {}, np.exp, ("probability", "logit", "model")),
    ],
)
def test_a_network(model, hints, finish, facts):
    info = assert_equals_the_loop(model, X, "predict", finish, **hints)
    assert (info.scale, info.link, info.link_source) == facts
    assert info.knows_classes == (info.classes is None or "classes" in hints)


@pytest.mark.parametrize(
    ("model", "hints", "message"),
    [
        (network(3), {}, "does not say what they are"),
        (network(3, "Sigmoid"), {}, "does not say what they are"),
        (network(3), {"classes": TWO}, "has 3 classes"),
        (network(1, "HardSigmoid"), {"classes": TWO}, "probability or a score"),
        (network(1), {"features": ["size"]}, "takes 3 features"),
        (network(1, "Exp"), {"link": "logit"}, "knows its link"),
        (model_of([helper.make_node("Softmax", ["x"], ["y"], axis=0)]), {}, "depends on the other rows"),
        (model_of([helper.make_node("Softmax", ["x"], ["y"])], n_columns="width"), {}, "how many columns"),
    ],
)
def test_what_a_graph_does_not_show_is_not_guessed(model, hints, message):
    with pytest.raises(UnusableModel, match=message):
        adapt(model, **hints)


# Values on, and one step of either precision from, the thresholds.
TENTH = np.float32(0.1)
EDGES = [0.1, float(TENTH), float(np.nextafter(TENTH, 1)), float(np.nextafter(TENTH, 0)), 2, 2.5, 3, -1, np.nan]
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]


def assert_trees_equal_the_session(node, engine="trees", classes=None, **options):
    model = model_of([node], n_columns=2, **options)
    rows = pd.DataFrame([(first, second) for first in EDGES for second in EDGES], columns=["a", "b"])
    session = session_of(model.SerializeToString())
    method = PartialDependence(features=["a"], ice_rows=list(range(len(EDGES))))
    (effect,) = effects(adapt(model, classes=classes), rows, method, engine)
    loop = np.array([last_output(session, rows[: len(EDGES)].assign(a=at).astype(float)) for at in effect.grid]).T
    np.testing.assert_allclose(list(effect.ice.values()), loop, atol=1e-5)


def stumps(operator, modes, tracks, weights, **attributes):
    """One for each mode, on the second column."""
    prefix = "class" if operator == "Classifier" else "target"
    trees = np.arange(len(modes))
    lists = {
        "nodes_treeids": trees.repeat(3),
        "nodes_nodeids": np.tile([0, 2, 1], len(trees)),
        "nodes_truenodeids": np.tile([1, 0, 0], len(trees)),
        "nodes_falsenodeids": np.tile([2, 0, 0], len(trees)),
        "nodes_featureids": np.tile([1, 0, 0], len(trees)),
        "nodes_values": np.tile([0.1, 0, 0], len(trees)),
        "nodes_missing_value_tracks_true": np.tile([tracks, 0, 0], len(trees)),
        "nodes_modes": np.array([[mode, "LEAF", "LEAF"] for mode in modes]).ravel(),
        f"{prefix}_treeids": trees.repeat(2),
        f"{prefix}_nodeids": np.tile([1, 2], len(trees)),
        f"{prefix}_ids": np.tile([0, 0], len(trees)),
        f"{prefix}_weights": np.outer(0.5**trees, weights).ravel(),
    }
    outputs = ["label", "y"] if operator == "Classifier" else ["y"]
    attributes = {name: values.tolist() for name, values in lists.items()} | attributes
    return helper.make_node(f"TreeEnsemble{operator}", ["x"], outputs, domain="ai.onnx.ml", **attributes)


@pytest.mark.parametrize("tracks", [0, 1])
@pytest.mark.parametrize(
    ("attributes", "engine"),
    [
        ({"base_values": [0.5]}, "trees"),
        ({"aggregate_function": "AVERAGE", "base_values": [0.5]}, "trees"),
        ({"post_transform": "LOGISTIC"}, "trees"),
        ({"post_transform": "PROBIT"}, "predict"),
        ({"aggregate_function": "MAX"}, "predict"),
    ],
)
def test_every_kind_of_split_in_a_regressor(tracks, attributes, engine):
    assert_trees_equal_the_session(stumps("Regressor", MODES, tracks, [0.4, 0.1], n_targets=1, **attributes), engine)


@pytest.mark.parametrize("post_transform", ["NONE", "LOGISTIC"])
@pytest.mark.parametrize("weights", [[0.4, 0.1], [0.4, -0.3]])
def test_a_binary_classifier_with_one_score(post_transform, weights):
    node = stumps("Classifier", MODES, 0, weights, classlabels_int64s=[0, 1], post_transform=post_transform)
    assert_trees_equal_the_session(node)


@pytest.mark.parametrize("tracks", [0, 1])
@pytest.mark.parametrize(("n_targets", "post_transform"), [(1, 0), (1, 2), (3, 0), (3, 1), (3, 2)])
def test_the_newer_operator(tracks, n_targets, post_transform):
    # Seven trees of one split, and then one in which a split leads to the first tree's root.
    node = helper.make_node(
        "TreeEnsemble",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=n_targets,
        post_transform=post_transform,
        tree_roots=list(range(8)),
        nodes_modes=numpy_helper.from_array(np.array([0, 1, 2, 3, 4, 5, 6, 3], np.uint8)),
        nodes_featureids=[1] * 7 + [0],
        nodes_splits=numpy_helper.from_array(np.full(8, 0.1, np.float32)),
        membership_values=numpy_helper.from_array(np.array([2, 3, 0.1, np.nan], np.float32)),
        nodes_missing_value_tracks_true=[tracks] * 8,
        nodes_truenodeids=[0, 2, 4, 6, 8, 10, 12, 0],
        nodes_trueleafs=[1] * 7 + [0],
        nodes_falsenodeids=[1, 3, 5, 7, 9, 11, 13, 14],
        nodes_falseleafs=[1] * 8,
        leaf_targetids=[leaf % n_targets for leaf in range(15)],
        leaf_weights=numpy_helper.from_array(np.random.default_rng(0).normal(size=15).astype(np.float32)),
    )
    assert_trees_equal_the_session(node, classes=GRADES if n_targets > 1 else None, ml_version=5)
