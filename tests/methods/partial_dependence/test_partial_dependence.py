import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeRegressor

from explain import Explainer, PartialDependence
from explain.errors import InvalidRequest, LimitExceeded
from explain.methods.partial_dependence import parts
from explain.methods.partial_dependence.curves import whole_curves
from tests.support import oracle
from tests.support.generated import FEATURES, GRADES, fitted, mixed_table

TABLE = mixed_table(600)
X = TABLE[FEATURES]
FOREST = fitted(RandomForestRegressor(5, random_state=0), "amount")


def effects(model=FOREST, table=TABLE, roles=None, **options):
    result = Explainer(model, table, **(roles or {})).run(PartialDependence(**options))
    return {effect.feature: effect for effect in result.models[0].effects}


def grid_of(values, **options):
    """The grid, having checked that the model was given those very values."""
    frame = pd.DataFrame({"x": values})

    def as_numbers(rows):
        x = rows["x"]
        return ((x - frame["x"].min()).dt.total_seconds() if x.dtype.kind == "M" else x.astype(float)).fillna(-1)

    effect = effects(as_numbers, frame, **options)["x"]
    used = as_numbers(pd.DataFrame({"x": pd.Series(effect.grid, dtype=frame["x"].dtype)}))
    assert effect.ice["prediction"][0] == used.tolist()
    assert len(set(effect.grid)) == len(effect.grid)
    assert sum(effect.distribution.counts) + effect.distribution.outside == len(frame)
    return effect.grid


def test_a_trees_curve_is_the_mean_over_rows_not_over_its_own_branches():
    cells = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0.3, 0.7, 0.9, 0.1]})
    table = cells.loc[cells.index.repeat([160, 40, 40, 160])]
    model = DecisionTreeRegressor().fit(table[["a", "b"]], table["y"])
    assert effects(model, table)["b"].average["prediction"] == pytest.approx([0.6, 0.4])


def test_histogram_boosting_with_a_category_after_a_number_equals_the_loop():
    frame = TABLE[["size", "colour"]].astype({"colour": "category"})
    model = HistGradientBoostingRegressor(max_iter=10, categorical_features="from_dtype").fit(frame, TABLE["amount"])
    for feature, effect in effects(model, frame, grid_size=6).items():
        oracle.assert_close(oracle.stacked(effect.average), oracle.ice(model, frame, feature, effect.grid).mean(axis=0))


@pytest.mark.parametrize("n_ice", [0, 5])
def test_a_boosted_classifier_gives_probabilities_with_or_without_ice(n_ice):
    model = fitted(GradientBoostingClassifier(n_estimators=10), "passed")
    effect = effects(model, features=["size"], grid_size=5, n_ice=n_ice)["size"]
    oracle.assert_close(oracle.stacked(effect.average), oracle.ice(model, X, "size", effect.grid).mean(axis=0))
    assert len(effect.ice["yes"]) == n_ice


def test_each_class_has_a_curve_by_name_and_an_order_adds_the_expected_rank():
    model = fitted(LogisticRegression(), "grade")
    effect = effects(model, roles={"class_order": GRADES}, grid_size=5)["size"]
    expected = dict(zip(model.classes_, oracle.ice(model, X, "size", effect.grid).mean(axis=0).T, strict=True))
    expected["expected_rank"] = expected["low"] + 2 * expected["mid"] + 3 * expected["high"]
    assert effect.average == {name: pytest.approx(curve) for name, curve in expected.items()}


def test_numbers_and_categories_each_get_ice_and_a_point_for_missing_values():
    found = effects(n_ice=7)
    assert list(found) == FEATURES
    assert all(np.shape(effect.ice["prediction"]) == (7, len(effect.grid)) for effect in found.values())
    assert found["colour"].grid == ["blue", "green", "grey", "red", None]
    assert found["colour"].distribution.counts == [*X["colour"].value_counts().sort_index(), X["colour"].isna().sum()]
    assert found["gappy"].grid[-1] is None
    assert np.isfinite(found["gappy"].grid[:-1]).all()
    assert None not in found["size"].grid


def test_an_integer_column_gets_whole_numbers():
    grid = grid_of(np.arange(60))
    assert (len(grid), {type(value) for value in grid}) == (50, {int})
    assert grid_of(pd.array([1, 2, None], dtype="Int64")) == [1, 2, None]


def test_booleans_dates_and_short_floats_keep_their_types():
    assert [repr(value) for value in grid_of([True, False, True])] == ["False", "True"]
    days = grid_of(pd.date_range("2024-01-01", periods=200))
    assert (len(days), days[0]) == (50, "2024-01-02")
    assert len(grid_of(np.linspace(0, 1, 99, dtype=np.float32))) == 50


def test_dates_keep_their_time_zone_across_a_change_of_the_clocks():
    days = pd.date_range("2024-03-01", periods=99, tz="Europe/Paris")
    grid = grid_of(days)
    assert (grid[0], grid[-1]) == ("2024-03-01T00:00:00+01:00", "2024-06-07T00:00:00+02:00")
    assert set(grid) <= {day.isoformat() for day in days}


def test_a_nearly_constant_column_gets_its_distinct_values():
    assert grid_of([0.0] * 194 + [1.5, 1.5, 2, 2, 7, 9]) == [0, 1.5, 2, 7, 9]
    assert grid_of([3.5] * 10) == [3.5]


@pytest.mark.parametrize("grid_type", ["uniform", "quantile"])
def test_a_grid_does_not_collapse_where_one_value_fills_the_percentiles(grid_type):
    grid = grid_of(np.r_[np.zeros(9930), np.linspace(1, 2, 70)], grid_type=grid_type)
    assert (grid[0], len(grid) > 40) == (0, True)


def test_an_outlier_does_not_stretch_the_grid():
    assert max(grid_of(np.r_[np.linspace(1, 40, 700), 42085])) < 40


def test_a_quantile_grid_follows_the_data():
    values = np.arange(1, 101) ** 2 / 7
    assert grid_of(values, grid_type="quantile", grid_size=3, percentiles=(0.1, 0.9)) == list(values[[9, 49, 89]])


def test_a_category_keeps_its_hundred_commonest_levels_and_says_so():
    frame = pd.DataFrame({"x": [f"common {i}" for i in range(100)] * 2 + [f"rare {i}" for i in range(30)]})
    result = Explainer(lambda rows: rows["x"].str.len(), frame).run(PartialDependence())
    assert set(result.models[0].effects[0].grid) == set(frame["x"][:100])
    assert [note.code for note in result.notes] == ["rare-levels"]


def test_a_given_grid_is_used_as_given():
    grid = {"count": [4, 0.5, 100], "colour": ["red", None]}
    for feature, effect in effects(features=list(grid), grid=grid, ice_rows=[7, 2]).items():
        assert effect.grid == grid[feature]
        oracle.assert_close(oracle.stacked(effect.ice), oracle.ice(FOREST, X.iloc[[7, 2]], feature, effect.grid))


def test_centred_curves_start_at_zero():
    plain, centred = (effects(centered=centered, by="shape")["size"] for centered in (False, True))
    for curves in (lambda e: e.ice, lambda e: e.average, lambda e: e.groups[1].average):
        values = np.array(curves(plain)["prediction"])
        np.testing.assert_allclose(curves(centred)["prediction"], values - values[..., :1], atol=1e-9)


def test_each_group_has_the_average_of_its_own_rows():
    effect = effects(by="colour", grid_size=4)["gappy"]
    curves = oracle.ice(FOREST, X, "gappy", effect.grid)
    labels = X["colour"].fillna("(missing)")
    assert [group.label for group in effect.groups] == ["blue", "green", "grey", "red", "(missing)"]
    for group in effect.groups:
        assert group.n_rows == (labels == group.label).sum()
        oracle.assert_close(oracle.stacked(group.average), curves[labels == group.label].mean(axis=0))


def test_a_numeric_column_groups_by_quartile():
    groups = effects(table=TABLE.assign(age=np.arange(600)), by="age")["size"].groups
    assert [(g.label, g.n_rows) for g in groups] == [(f"{i} to {i + 149}", 150) for i in range(0, 600, 150)]


def test_new_cases_get_curves_and_their_own_predictions():
    cases = mixed_table(3, seed=5)[FEATURES].assign(gappy=[np.nan, 1, 2])
    records = cases.astype(object).where(cases.notna(), None).to_dict("records")
    found = Explainer(FOREST, TABLE).run(PartialDependence(records=records, grid_size=4)).models[0]
    assert found.predictions["prediction"] == pytest.approx(FOREST.predict(cases))
    for effect in found.effects:
        assert effect.ice_values == [record[effect.feature] for record in records]
        oracle.assert_close(oracle.stacked(effect.ice), oracle.ice(FOREST, cases, effect.feature, effect.grid))


@pytest.mark.parametrize("model", [FOREST, fitted(Ridge(), "amount")])
def test_a_weight_of_two_is_a_doubled_row(model):
    weighted = effects(model, TABLE.assign(w=np.where(X["size"] > 12, 2, 1)), {"weights": "w"})
    for feature, effect in effects(model, pd.concat([TABLE, TABLE[X["size"] > 12]])).items():
        assert (weighted[feature].grid, weighted[feature].distribution) == (effect.grid, effect.distribution)
        oracle.assert_close(oracle.stacked(weighted[feature].average), oracle.stacked(effect.average))


def test_the_interval_covers_the_populations_curve():
    random = np.random.default_rng(0)
    covered = []
    for _ in range(150):
        frame = pd.DataFrame({"a": 1.0, "b": random.normal(2, 1, 700)})
        interval = effects(lambda rows: rows["a"] * rows["b"], frame, features=["a"], grid={"a": [3]})["a"].interval
        covered.append(interval["prediction"][0][0] <= 6 <= interval["prediction"][0][1])
    assert 0.91 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"ice_rows": [600]}, InvalidRequest, "rows 0 to 599"),
        ({"by": "color"}, InvalidRequest, "Did you mean 'colour'"),
        ({"grid": {"size": ["big"]}}, InvalidRequest, "'big'"),
        ({"records": [{"size": 1}]}, InvalidRequest, "Record 0: It lacks 'colour'"),
    ],
)
def test_options_that_do_not_fit_are_refused_with_the_cause(options, error, words):
    with pytest.raises(error, match=words):
        effects(**options)


def test_ice_curves_beyond_the_limit_are_refused():
    explainer = Explainer({"first": FOREST, "second": FOREST}, TABLE)
    with pytest.raises(LimitExceeded, match=r"limit is 50,000,000\. Reduce"):
        explainer.run(PartialDependence(ice_rows=[0] * 10_000, grid_size=1000))


def test_dividing_the_features_for_memory_changes_no_number(monkeypatch):
    explainer = Explainer(FOREST, TABLE)
    whole = explainer.run(PartialDependence())
    blocks = []

    def recorded(grids, *others):
        blocks.append(list(grids))
        return whole_curves(grids, *others)

    monkeypatch.setattr(parts, "MAX_PART_POINTS", 1)
    monkeypatch.setattr(parts, "whole_curves", recorded)
    assert explainer.run(PartialDependence()) == whole
    assert sorted(blocks) == sorted([feature] for feature in FEATURES)


def test_a_reused_explainer_does_not_take_one_grid_for_another():
    frame = pd.DataFrame({"x": [0.0, 1.0, 2.0], "z": [5.0, 6.0, 7.0]})
    explainer = Explainer(lambda rows: rows["x"] + 10 * rows["z"], frame)
    for feature, grid, expected in [
        ("x", [0, 1], [60, 61]),
        ("x", [0, 1], [60, 61]),
        ("z", [0, 1], [1, 11]),
        ("z", [0, 1 + 1e-9], [1, 11 + 1e-8]),
    ]:
        [effect] = explainer.run(PartialDependence(features=[feature], grid={feature: grid})).models[0].effects
        np.testing.assert_allclose(effect.average["prediction"], expected, rtol=1e-12)
