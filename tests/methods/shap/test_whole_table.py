"""SHAP values against a summary of the whole table, held to the definition on generated problems."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from explain import Explainer, Shap
from explain.engines.trees import summary
from explain.errors import InvalidRequest, Mismatch
from explain.methods.shap import prepared
from tests.support import oracle
from tests.support.generated import FEATURES, NUMBERS, TEXT, encoded, fitted, mixed_table
from tests.support.shapley import by_definition, on_scale

TABLE = mixed_table(130)
FOREST = fitted(RandomForestRegressor(4, max_depth=6, random_state=0), "amount")
LIGHTGBM = {"n_estimators": 4, "min_child_samples": 3, "min_data_per_group": 3, "n_jobs": 1, "verbose": -1}
WITH_CATEGORIES = {
    "lightgbm": (LGBMRegressor(**LIGHTGBM), "amount"),
    "lightgbm, three classes": (LGBMClassifier(**LIGHTGBM), "grade"),
    "xgboost": (XGBRegressor(n_estimators=4, max_cat_to_onehot=1, enable_categorical=True, n_jobs=1), "amount"),
    "histograms": (
        HistGradientBoostingRegressor(max_iter=4, min_samples_leaf=3, categorical_features="from_dtype"),
        "amount",
    ),
}
WITH_ONE_HOT = {
    "forest, three classes": (encoded(ExtraTreesClassifier(3, random_state=0)), "grade"),
    "logistic": (encoded(LogisticRegression()), "passed"),
}


def expected_values(model, entry, cases, background, weights=None, players=None):
    def predict(frame):
        return on_scale(oracle.predictions(model, frame), entry.scale)

    return by_definition(predict, cases[FEATURES], background[FEATURES], weights, players)


@pytest.mark.parametrize("name", [*WITH_CATEGORIES, *WITH_ONE_HOT])
@settings(max_examples=4)
@given(seed=st.integers(0, 10_000), n_rows=st.integers(101, 160), is_weighted=st.booleans())
def test_by_default_every_row_is_the_background_and_the_values_are_exact(name, seed, n_rows, is_weighted):
    model, target = (WITH_CATEGORIES | WITH_ONE_HOT)[name]
    table = mixed_table(n_rows, seed)
    if name in WITH_CATEGORIES:
        table = table.astype(dict.fromkeys(TEXT, "category"))
    model.fit(table[FEATURES], table[target])
    weights = np.random.default_rng(seed).uniform(0.1, 3, n_rows) if is_weighted else None
    rows = sorted({0, int(table["gappy"].isna().argmax()), int(table["colour"].isna().argmax())})

    entry = Explainer(model, table[FEATURES], weights=weights).run(Shap(rows=rows)).models[0]
    assert (entry.exact, entry.n_background) == (True, n_rows)
    expected = expected_values(model, entry, table.iloc[rows], table, weights)
    oracle.assert_close(oracle.stacked(entry.values), expected, 1e-5 if name == "xgboost" else 1e-9)


@pytest.mark.parametrize("max_table_players", [0, 4, 9, 16])
def test_long_paths_give_the_same_values_from_tables_and_from_lists(monkeypatch, max_table_players):
    monkeypatch.setattr(summary, "MAX_TABLE_PLAYERS", max_table_players)
    frame = pd.DataFrame(np.random.default_rng(0).random((1100, 10)) < 0.8, dtype=float).add_prefix("x")
    tree = DecisionTreeRegressor(random_state=0).fit(frame, np.sin(frame @ np.arange(1.0, 11)))
    entry = Explainer(tree, frame).run(Shap(rows=[3])).models[0]
    assert (tree.get_depth(), entry.exact, entry.n_background) == (10, True, 1100)
    oracle.assert_close(oracle.stacked(entry.values), by_definition(tree.predict, frame[3:4], frame))


def test_the_sizes_of_batches_change_no_value(monkeypatch):
    whole = Explainer(FOREST, TABLE).run(Shap(n_rows=None)).models[0]
    monkeypatch.setattr(summary, "BATCH_ROWS", 7)
    monkeypatch.setattr(summary, "MAX_TABLE_PLAYERS", 2)
    monkeypatch.setattr(prepared, "BATCH_CELLS", 200)
    in_batches = Explainer(FOREST, TABLE).run(Shap(n_rows=None)).models[0]
    oracle.assert_close(oracle.stacked(in_batches.values), oracle.stacked(whole.values))


def test_trees_whose_summary_would_not_fit_get_a_sample_and_say_so(monkeypatch):
    monkeypatch.setattr(prepared, "MAX_SUMMARY_BYTES", 1000)
    result = Explainer(FOREST, TABLE).run(Shap(rows=[0]))
    assert (result.models[0].exact, result.n_background) == (False, 100)
    assert [note.code for note in result.notes] == ["background-sampled"]


MODELS = {"trees": FOREST, "linear": fitted(Ridge(), "amount"), "predict": lambda rows: FOREST.predict(rows[FEATURES])}
each_engine = pytest.mark.parametrize("engine", MODELS)


@each_engine
def test_a_group_is_one_player(engine):
    groups = {"looks": TEXT, "amounts": ["size", "count"]}
    table = TABLE[FEATURES][:40]
    entry = Explainer(MODELS[engine], table).run(Shap(rows=[0, 9], groups=groups)).models[0]
    players = {"gappy": ["gappy"], "noise": ["noise"], **groups}
    assert (entry.engine, entry.features, entry.groups) == (engine, list(players), groups)
    expected = expected_values(MODELS[engine], entry, table.iloc[[0, 9]], table, players=players)
    oracle.assert_close(oracle.stacked(entry.values), expected)
    assert entry.feature_values[0][2] == "colour = {colour} and shape = {shape}".format(**table.iloc[0])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"groups": {"a": ["size"], "b": ["size", "count"]}}, "'size' is in 2 groups"),
        ({"groups": {"size": ["count"]}}, "Rename the group"),
        ({"groups": {"a": ["sise"]}}, "sise"),
        ({"groups": {"a": ["size"]}, "features": ["size"]}, "no value of its own"),
    ],
)
def test_groups_that_cannot_add_up_are_refused(options, words):
    with pytest.raises(InvalidRequest, match=words):
        Explainer(FOREST, TABLE).run(Shap(**options))


@each_engine
def test_a_reference_table_is_the_background_with_its_own_weights(engine):
    table = TABLE[FEATURES][:20].assign(weight=1.0)
    reference = mixed_table(60, seed=5)[FEATURES[::-1]].assign(weight=np.arange(60) % 4)
    result = Explainer(MODELS[engine], table, reference=reference, weights="weight").run(Shap(rows=[2]))
    entry = result.models[0]
    assert (entry.exact, entry.n_background) == (True, 45)
    assert result.provenance.reference_hash not in (None, result.provenance.dataset_hash)
    expected = expected_values(MODELS[engine], entry, table[2:3], reference, reference["weight"])
    oracle.assert_close(oracle.stacked(entry.values), expected)


def test_a_reference_may_have_other_levels_in_another_order():
    table = TABLE.astype(dict.fromkeys(TEXT, "category"))
    model = LGBMRegressor(**LIGHTGBM).fit(table[FEATURES], table["amount"])
    cases = table[table["colour"] == "red"]
    as_text = cases[FEATURES].astype(dict.fromkeys(TEXT, "str"))
    reference = table[FEATURES].assign(colour=table["colour"].cat.reorder_categories(["red", "grey", "green", "blue"]))
    entry = Explainer(model, as_text, reference=reference).run(Shap(rows=[0])).models[0]
    oracle.assert_close(oracle.stacked(entry.values), expected_values(model, entry, cases[:1], table))


def test_a_fault_in_the_reference_is_said_to_be_there():
    with pytest.raises(Mismatch, match=r"In the reference table: .*'shape'"):
        Explainer(FOREST, TABLE, reference=TABLE[[*NUMBERS, "colour"]]).run(Shap())


def test_the_chart_of_a_chosen_feature_has_its_values_against_its_shap_values():
    result = Explainer(FOREST, TABLE).run(Shap(n_rows=20))
    entry = result.models[0]
    drawn = str(result.chart(features=["size"]).spec)
    assert "relates to its effect" not in str(result.chart().spec)
    assert "relates to its effect" in drawn
    assert all(str(case[0]) in drawn for case in entry.feature_values)
