"""SHAP values against the definition: a loop over all subsets of the features."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from explain import Explainer, Shap
from explain.engines.linear import LinearEngine, LinearSummary
from explain.errors import InvalidRequest, LimitExceeded
from explain.methods.shap import coalitions
from explain.models import links
from explain.models.hints import ModelHints
from tests.support import oracle
from tests.support.generated import FEATURES, GRADES, fitted, mixed_table
from tests.support.shapley import by_definition, on_scale
from tests.support.zoo import ZOO

TABLE = mixed_table(150).assign(weight=np.random.default_rng(1).uniform(0.1, 3, 150))
TREES_AND_LINEAR = [entry for entry in ZOO if entry.engine in ("trees", "linear") and entry.hints == ModelHints()]
FOREST = RandomForestRegressor(4, random_state=0)
FOREST_CLASSIFIER = RandomForestClassifier(4, random_state=0)
BOOSTED = HistGradientBoostingClassifier(max_iter=5)


def shap(model, table=TABLE, roles=None, **options):
    return Explainer(model, table, **(roles or {})).run(Shap(**options))


def assert_adds_up(entry):
    total = oracle.stacked(entry.base_value) + oracle.stacked(entry.values).sum(axis=1) + oracle.stacked(entry.rest)
    oracle.assert_close(total, oracle.stacked(entry.predictions))


@pytest.mark.parametrize(
    ("estimator", "target", "option", "engine", "scale"),
    [
        (FOREST, "amount", "link", "trees", "response"),
        (FOREST_CLASSIFIER, "passed", "link", "trees", "probability"),
        (FOREST_CLASSIFIER, "grade", "link", "trees", "probability"),
        (BOOSTED, "passed", "link", "trees", "log_odds"),
        (BOOSTED, "grade", "link", "trees", "log_odds"),
        (BOOSTED, "passed", "response", "trees", "probability"),
        (Ridge(), "amount", "link", "linear", "response"),
        (LogisticRegression(), "grade", "response", "linear", "probability"),
        (KernelRidge(kernel="poly"), "amount", "link", "predict", "response"),
    ],
)
def test_values_on_the_users_columns_are_those_of_the_definition(estimator, target, option, engine, scale):
    model = fitted(estimator, target)
    rows = [7, 0, 31]
    entry = shap(model, roles={"weights": "weight"}, rows=rows, n_background=None, scale=option).models[0]
    assert (entry.engine, entry.scale, entry.exact, entry.rows, entry.features) == (engine, scale, True, rows, FEATURES)

    def predict(frame):
        return on_scale(oracle.predictions(model, frame), scale)

    frame = TABLE[FEATURES]
    oracle.assert_close(oracle.stacked(entry.values), by_definition(predict, frame.iloc[rows], frame, TABLE["weight"]))
    oracle.assert_close(oracle.stacked(entry.predictions), predict(frame.iloc[rows]))
    oracle.assert_close(oracle.stacked(entry.responses), oracle.predictions(model, frame.iloc[rows]))
    assert not oracle.stacked(entry.standard_errors).any()
    assert_adds_up(entry)


def test_a_predicted_share_has_the_same_log_odds_from_margins_as_from_predictions():
    margins = np.array([[-3.0], [0.5]])
    oracle.assert_close(links.before_link(links.SHARE, "logit").respond(margins), margins)
    oracle.assert_close(links.before_link(links.IDENTITY, "logit").respond(links.sigmoid(margins)), margins)


@pytest.mark.parametrize("zoo", TREES_AND_LINEAR, ids=lambda entry: entry.name)
def test_every_kind_of_tree_or_linear_model_equals_the_definition(zoo):
    model, table, target = zoo.build()
    frame = table.drop(columns=target)[:12]
    entry = shap(model, frame, rows=[0, 5, 9]).models[0]
    expected = by_definition(lambda rows: on_scale(zoo.predict(model, rows), entry.scale), frame.iloc[[0, 5, 9]], frame)
    assert (entry.engine, entry.exact) == (zoo.engine, True)
    oracle.assert_close(oracle.stacked(entry.values), expected, 100 * zoo.tolerance)


def numbers(n_rows, n_features):
    return pd.DataFrame(np.random.default_rng(3).normal(size=(n_rows, n_features))).add_prefix("x")


def with_interactions(frame):
    x = frame.to_numpy()
    return np.tanh(x[:, :-1].sum(axis=1)) + x[:, 0] * x[:, 1] * x[:, 2]


@pytest.mark.parametrize("n_features", [1, 2, 8])
def test_deep_trees_and_any_function_are_exact_on_up_to_eight_features(n_features):
    frame = numbers(600, n_features)
    forest = RandomForestRegressor(3, random_state=0).fit(frame, np.sin(frame.sum(axis=1)))
    result = shap({"trees": forest, "any": lambda rows: forest.predict(rows)}, frame[:70], rows=[1, 2])
    expected = by_definition(forest.predict, frame[1:3], frame[:70])
    for entry in result.models:
        assert entry.exact
        oracle.assert_close(oracle.stacked(entry.values), expected)


def test_a_tree_may_have_more_than_a_hundred_features_on_one_path():
    frame = pd.DataFrame(np.eye(120)).add_prefix("x")
    tree = DecisionTreeRegressor(random_state=0).fit(frame, 1.3 ** np.arange(120))
    entry = shap(tree, frame, rows=[0], n_background=None).models[0]
    # Row 0 and any other differ in two features, so each pair is a game of two players.
    none = tree.predict(frame[:1] * 0)
    both = tree.predict(frame.assign(x0=1.0))
    expected = (none - tree.predict(frame) + tree.predict(frame[:1]) - both) / 2 / 120
    assert (tree.get_depth() > 64, entry.engine) == (True, "trees")
    np.testing.assert_allclose(entry.values["prediction"][0][1:], expected[1:], atol=1e-12 * 1.3**120)


def test_sampled_values_add_up_and_err_as_much_as_their_standard_errors_say():
    table = numbers(20, 10).assign(weight=np.arange(1, 21))
    roles = {"weights": "weight"}
    exact = shap(with_interactions, table, roles, rows=[0, 1], n_permutations=10_000).models[0]
    frame = table.drop(columns="weight")
    oracle.assert_close(
        oracle.stacked(exact.values), by_definition(with_interactions, frame[:2], frame, table["weight"])
    )
    z_scores = []
    explainer = Explainer(with_interactions, table, **roles)
    for seed in range(30):
        result = explainer.run(Shap(rows=[0, 1], seed=seed))
        entry = result.models[0]
        assert (exact.exact, entry.exact, [note.code for note in result.notes]) == (True, False, ["shap-sampled"])
        assert_adds_up(entry)
        values = oracle.stacked(entry.values)
        errors = oracle.stacked(entry.standard_errors)
        assert not values[:, -1].any()
        z_scores.append((values - oracle.stacked(exact.values))[:, :-1] / errors[:, :-1])
    assert np.mean(z_scores) == pytest.approx(0, abs=0.1)
    assert np.std(z_scores) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("n_features", [4, 10])
def test_a_cases_values_depend_neither_on_other_cases_nor_on_the_size_of_calls(monkeypatch, n_features):
    frame = numbers(10, n_features)
    among = shap(with_interactions, frame, n_permutations=80).models[0]
    monkeypatch.setattr(coalitions, "BLOCK_CELLS", 60)
    alone = shap(with_interactions, frame, rows=[6, 3], n_permutations=80).models[0]
    for field in ("values", "standard_errors"):
        np.testing.assert_allclose(
            oracle.stacked(getattr(alone, field)), oracle.stacked(getattr(among, field))[[6, 3]], atol=1e-12
        )


@pytest.mark.parametrize("kind", ["linear", "trees", "predict"])
def test_the_whole_background_is_used_when_asked_for_and_any_sampling_is_stated(kind):
    frame = pd.DataFrame({"x": np.arange(101.0)})
    fits = {"linear": LinearRegression(), "trees": DecisionTreeRegressor()}
    model = fits[kind].fit(frame, frame["x"]) if kind in fits else lambda rows: rows["x"]
    for n_background in (None, 101):
        whole = shap(model, frame, rows=[80], n_background=n_background)
        assert (whole.models[0].engine, whole.n_background, whole.notes) == (kind, 101, [])
        assert whole.models[0].base_value["prediction"] == pytest.approx(50)
        assert whole.models[0].values["prediction"] == [[pytest.approx(30)]]
    assert shap(model, frame, rows=[80]).n_background == (100 if kind == "predict" else 101)
    sampled = shap(model, frame, rows=[80], n_background=100)
    assert (sampled.n_background, [note.code for note in sampled.notes]) == (100, ["background-sampled"])
    assert "100 of the 101 rows" in sampled.notes[0].message


def test_a_sampled_background_follows_the_weights():
    table = pd.DataFrame({"x": np.arange(5000.0) < 5, "weight": np.where(np.arange(5000) < 5, 999, 1)})
    entry = shap(lambda rows: rows["x"] * 1.0, table, {"weights": "weight"}, rows=[0]).models[0]
    assert entry.base_value["prediction"] == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("estimator", [FOREST, Ridge()])
def test_a_weight_of_two_is_a_doubled_row_in_the_values_and_their_means(estimator):
    model = fitted(estimator, "amount")
    table = TABLE[:40]
    options = {"n_rows": None, "n_background": None}
    weighted = shap(model, table.assign(weight=[2] * 10 + [1] * 30), {"weights": "weight"}, **options).models[0]
    doubled = shap(model, pd.concat([table, table[:10]]), **options).models[0]
    values = oracle.stacked(doubled.values)[..., 0]
    oracle.assert_close(weighted.values["prediction"], values[:40])
    expected = pd.Series(np.abs(values).mean(axis=0), FEATURES).sort_values(ascending=False)
    assert [row.feature for row in weighted.importances] == list(expected.index)
    oracle.assert_close([row.mean_absolute["prediction"] for row in weighted.importances], expected)


def test_a_record_is_explained_as_the_same_row_would_be():
    model = fitted(FOREST, "amount")
    rows = [int(TABLE["gappy"].isna().argmax()), int(TABLE["colour"].isna().argmax())]
    records = TABLE[FEATURES].astype(object).where(TABLE.notna(), None).iloc[rows].to_dict("records")
    by_row = shap(model, rows=rows).models[0]
    inline = shap(model, records=records).models[0]
    assert inline == by_row.model_copy(update={"rows": []})
    assert inline.feature_values == [list(record.values()) for record in records]


def test_features_left_out_go_into_the_rest():
    model = fitted(FOREST, "amount")
    whole = shap(model).models[0]
    some = shap(model, features=["count", "size"]).models[0]
    assert (len(whole.rows), some.features) == (100, ["count", "size"])
    assert some.values["prediction"] == [[case[3], case[0]] for case in whole.values["prediction"]]
    assert_adds_up(some)


def test_a_column_that_the_pipeline_drops_gets_nothing_and_does_not_count_as_a_player():
    frame = numbers(30, 12)
    model = make_pipeline(make_column_transformer(("passthrough", ["x9", "x2"])), KernelRidge(kernel="rbf"))
    entry = shap(model.fit(frame, with_interactions(frame)), frame).models[0]
    moved = np.abs(entry.values["prediction"]).max(axis=0) > 0
    assert (entry.exact, np.array(entry.features)[moved].tolist()) == (True, ["x2", "x9"])


def test_an_expected_rank_is_explained_on_the_scale_of_probabilities():
    entry = shap(fitted(FOREST_CLASSIFIER, "grade"), roles={"class_order": GRADES}).models[0]
    expected = sum(rank * np.array(entry.values[grade]) for rank, grade in enumerate(GRADES, 1))
    oracle.assert_close(entry.values["expected_rank"], expected)


@pytest.mark.parametrize(("source", "n_background"), [(LinearEngine, 100), (LinearSummary, None)])
def test_values_that_do_not_add_up_are_never_returned(monkeypatch, source, n_background):
    right = source.shapley_values
    monkeypatch.setattr(source, "shapley_values", lambda *arguments: right(*arguments) * 1.001)
    with pytest.raises(ArithmeticError, match="miss the prediction"):
        shap(fitted(Ridge(), "amount"), n_background=n_background)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rows": [150]}, "rows 0 to 149"),
        ({"rows": []}, "leave it out"),
        ({"records": [{"size": 1}]}, "Give every feature"),
        ({"rows": [0], "records": [{"size": 1}]}, "not both"),
    ],
)
def test_cases_that_do_not_fit_are_refused_with_the_cause(options, words):
    with pytest.raises(InvalidRequest, match=words):
        shap(fitted(Ridge(), "amount"), **options)


def test_work_of_many_hours_is_refused():
    with pytest.raises(LimitExceeded, match="hours"):
        shap(with_interactions, numbers(20_000, 12), n_rows=None, n_background=None)


@pytest.mark.parametrize("regressor", [Ridge(), RandomForestRegressor(5, random_state=0)])
def test_a_rescaled_target_still_gets_exact_values_from_the_engine(regressor):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 20))).add_prefix("x")
    target = 1000 + 50 * frame.sum(axis=1)
    model = TransformedTargetRegressor(regressor, transformer=StandardScaler()).fit(frame, target)
    found, inner = (Explainer(each, frame).run(Shap(n_rows=5)).models[0] for each in (model, model.regressor_))
    assert found.exact
    oracle.assert_close(oracle.stacked(found.values), oracle.stacked(inner.values) * target.std(ddof=0))
    assert found.base_value["prediction"] == pytest.approx(model.predict(frame).mean())
