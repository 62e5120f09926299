from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.svm import LinearSVC

from explain import Explainer, Performance, WeakSpots
from explain.errors import InvalidRequest
from explain.feature_names import with_labels
from explain.plotting.headlines import Concern
from explain.plotting.view import view_of
from tests.support.slices import (
    Case,
    classification,
    features,
    meets,
    planted,
    regression,
    steep_chances,
    with_target,
)

PLANTED_TEXT = "x1 is at least 0.6, x2 is at most 0.25, and region is C"


@pytest.fixture
def random():
    return np.random.default_rng(0)


@cache
def noisy_slice():
    random = np.random.default_rng(1)
    table = features(50_000, random, n_numbers=11)
    case = regression(table, random.normal(size=len(table)) * np.where(planted(table), 2, 1))
    return case, case.run()


def shifted(table, is_shifted, random, **options):
    return regression(table, random.normal(size=len(table)) + 4 * np.asarray(is_shifted), **options)


def concerns(result):
    return [headline.concern for headline in view_of(result).headlines()]


def test_a_slice_of_three_conditions_and_two_percent_is_found_once_with_round_thresholds():
    case, result = noisy_slice()
    [spot] = result.models[0].spots
    assert spot.text == PLANTED_TEXT
    assert spot.features == ["x1", "x2", "region"]
    assert spot.where == {"x1": {"min": 0.6}, "x2": {"max": 0.25}, "region": ["C"]}
    assert spot.n_rows == planted(case.table).sum()
    assert spot.interval[0] < 2 < spot.interval[1]
    assert spot.rest_loss == pytest.approx(1, abs=0.02)
    assert (spot.diagnosis, spot.is_model_wrong) == ("imprecise", False)
    assert (result.n_search_rows, result.n_confirming_rows, result.n_measuring_rows) == (20_000, 15_000, 15_000)


def test_a_view_words_slices_with_the_labels_of_features():
    _, result = noisy_slice()
    view = view_of(with_labels(result, {"x1": "Age"}))
    texts = [view.findings()[0], view.headlines()[0].text, view.records()[0]["text"], view.page_tables()[0].rows[0][0]]
    assert all("Age is at least 0.6" in text for text in texts)


def test_max_conditions_and_features_limit_the_slices():
    case, _ = noisy_slice()
    spots = case.spots(max_conditions=2, features=["x1", "x3", "x2", "region"], n_rows=20_000)
    assert spots
    assert all(len(spot.conditions) <= 2 for spot in spots)
    assert {name for spot in case.spots(features=["x2", "x5"]) for name in spot.features} == {"x2"}


@pytest.mark.parametrize(
    ("loss", "metric"), [("rmse", metrics.root_mean_squared_error), ("mae", metrics.mean_absolute_error)]
)
def test_losses_of_all_rows_are_those_of_scikit_learn(random, loss, metric):
    table = features(2000, random)
    case = shifted(table, table["x1"] >= 0.8, random, weights=random.uniform(1, 3, 2000))
    [model] = case.run(loss=loss).models
    rows = case.table.assign(prediction=table["x0"] - 0.5)
    inside = rows[meets(rows, model.spots[0].conditions)]
    assert model.overall_loss == pytest.approx(metric(rows.y, rows.prediction, sample_weight=rows.w))
    assert model.spots[0].loss_of_all_rows == pytest.approx(metric(inside.y, inside.prediction, sample_weight=inside.w))
    assert model.spots[0].share == pytest.approx(inside.w.sum() / rows.w.sum())


def test_the_loss_is_measured_on_three_tenths_of_the_rows(random):
    """A row moves the reported loss only if it is a measuring row, and then as it moves their mean."""
    table = features(600, random)
    errors = np.where(table["region"] == "A", 3.0, random.normal(size=600) / 10)
    [before] = regression(table, errors).spots(loss="mae")
    changes = []
    for row in np.flatnonzero(table["region"] == "A")[:6]:
        [after] = regression(table, errors + 0.1 * (np.arange(600) == row)).spots(loss="mae")
        changes.append(round((after.loss - before.loss) * before.n_measuring_rows, 6))
    assert set(changes) == {0, 0.1}
    assert before.n_measuring_rows == pytest.approx(0.3 * before.n_rows, rel=0.3)


def dated(n_rows, random):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 100, n_rows), "D")


@pytest.mark.parametrize(
    ("make", "is_shifted", "text"),
    [
        (lambda n, r: np.where(r.random(n) < 0.1, np.nan, r.random(n)), lambda z: z.isna(), "z is missing"),
        (lambda n, r: np.where(r.random(n) < 0.8, np.nan, r.random(n)), lambda z: z.notna(), "z is not missing"),
        (lambda n, r: r.integers(18, 80, n), lambda z: z.between(31, 37), "z is from 31 to 37"),
        (lambda n, r: r.integers(0, 2, n) * r.integers(0, 2, n), lambda z: z == 1, "z is 1"),
        (lambda n, r: r.random(n) < 0.2, lambda z: z, "z is true"),
        (lambda n, r: r.choice(list("abcdefgh"), n), lambda z: z.isin(["b", "g"]), "z is b or g"),
        (lambda n, r: r.choice(["a", "b", "c", "d", None], n), lambda z: z.isna() | (z == "a"), "z is a (or missing)"),
        (lambda n, r: r.choice(list("abcd"), n, p=[0.7, 0.1, 0.1, 0.1]), lambda z: z != "a", "z is not a"),
        (lambda n, r: r.integers(100, 170, n).astype(str).astype(object) + "k", lambda z: z == "169k", "z is 169k"),
        (lambda n, r: r.random(n) * 1e40, lambda z: z >= 8e39, "z is at least 8e+39"),
        (dated, lambda z: z >= "2024-03-20", "z is on or after 2024-03-20"),
        (lambda n, r: pd.to_timedelta(r.integers(0, 30, n), "D"), lambda z: z <= "4D", "z is at most 4 days"),
    ],
)
def test_each_kind_of_condition_is_worded_and_selects_its_rows_as_a_filter(random, make, is_shifted, text):
    table = features(5000, random, n_numbers=1).assign(z=make(5000, random))
    case = shifted(table, is_shifted(table["z"]), random)
    [spot] = case.spots()
    assert (spot.text, spot.diagnosis) == (text, "too_low")
    filtered = Explainer(case.model, case.table, target="y", where=spot.where).run(Performance())
    assert filtered.n_rows == spot.n_rows == is_shifted(table["z"]).sum()


def test_a_range_joined_to_missing_values_has_no_filter(random):
    table = features(3000, random).assign(z=np.where(random.random(3000) < 0.1, np.nan, random.random(3000)))
    [spot] = shifted(table, ~(table["z"] > 0.2), random).spots()
    assert (spot.text, spot.where) == ("z is at most 0.2 (or missing)", None)


def test_separate_slices_are_listed_worst_first_and_a_twin_feature_adds_none(random):
    table = features(6000, random)
    table["twin"] = table["x1"] + random.normal(size=6000) / 30
    case = regression(table, random.normal(size=6000) + 3 * (table["x1"] >= 0.9) - 6 * (table["x1"] <= 0.05))
    spots = case.spots()
    assert [(spot.text, spot.diagnosis) for spot in spots] == [
        ("x1 is at most 0.05", "too_high"),
        ("x1 is at least 0.9", "too_low"),
    ]
    assert [note.code for note in case.run(max_spots=1).notes] == ["spots-left-out"]


def test_a_hard_slice_is_told_from_one_where_the_model_is_wrong(random):
    table = features(20_000, random)
    is_flipped = (table["region"] == "A") & (table["x1"] >= 0.8)
    case = classification(table, steep_chances, np.where(is_flipped, 0.5, steep_chances(table)), random)
    result = case.run()
    wrong, hard = result.models[0].spots
    assert (wrong.features, wrong.diagnosis) == (["x1", "region"], "overconfident")
    assert (hard.features, hard.diagnosis, hard.is_model_wrong) == (["x0"], "hard", False)
    assert hard.expected_loss == pytest.approx(hard.loss, rel=0.1)
    assert "too sure" in result.findings()[0]
    assert "hard to predict" in result.findings()[1]
    assert concerns(result) == [Concern.SERIOUS]


def test_a_wrong_slice_outranks_a_hard_one_with_a_higher_loss(random):
    table = features(20_000, random)

    def predict(rows):
        return np.where(rows["x0"] >= 0.8, 0.5, 0.02)

    chances = np.where((table["region"] == "A") & (table["x0"] <= 0.3), 0.2, predict(table))
    case = classification(table, predict, chances, random)
    assert [spot.diagnosis for spot in case.spots()] == ["hard", "too_low"]
    [spot] = case.spots(max_spots=1)
    assert (spot.output, spot.mean_prediction) == ("1", pytest.approx(0.02, abs=0.01))
    [of_zero] = Case(case.model, case.table, {"positive_class": 0}).spots(max_spots=1)
    assert (of_zero.output, of_zero.diagnosis) == ("0", "too_high")


def test_a_slice_is_not_hard_where_the_model_doubts_but_is_never_wrong(random):
    table = features(4000, random)
    is_positive = table["x0"] >= 0.5

    def predict(rows):
        doubt = np.where(rows["region"] == "A", 0.3, 0.01)
        return np.where(rows["x0"] >= 0.5, 1 - doubt, doubt)

    spots = classification(table, predict, is_positive.astype(float), random).spots(features=["region"])
    assert [(spot.text, spot.diagnosis) for spot in spots] == [("region is A", "unclear")]


def test_predictions_of_a_half_are_not_hard_where_the_outcome_is_nearly_sure(random):
    table = features(4000, random)

    def predict(rows):
        return np.where(rows["region"] == "A", 0.5, 0.05)

    [spot] = classification(table, predict, np.where(table["region"] == "A", 0.9, 0.05), random).spots()
    assert (spot.loss, spot.expected_loss, spot.diagnosis) == (pytest.approx(0.25), pytest.approx(0.25), "too_low")


@pytest.mark.parametrize("loss", [None, "log_loss", "error_rate", "rps", "mae"])
def test_of_several_classes_the_one_that_is_furthest_off_is_named(random, loss):
    table = features(4000, random)
    chances = np.array([0.8, 0.1, 0.1])
    y = np.where(table["region"] == "B", 2, random.choice(3, 4000, p=chances))
    case = with_target(lambda rows: np.tile(chances, (len(rows), 1)), table, y, classes=[0, 1, 2])
    [spot] = Case(case.model, case.table, {"class_order": [0, 1, 2]}).spots(loss=loss)
    assert (spot.text, spot.output, spot.diagnosis, spot.mean_target) == ("region is B", "2", "too_low", 1)
    expected = {None: 0.34, "log_loss": -chances @ np.log(chances), "error_rate": 0.2, "rps": 0.125, "mae": 0.48}
    assert spot.expected_loss == pytest.approx(expected[loss])


def test_decision_scores_get_the_error_rate_and_no_verdict(random):
    table = features(3000, random).drop(columns="region")
    y = (table["x0"] > 0.5) ^ ((table["x1"] >= 0.8) & (random.random(3000) < 0.5))
    case = Case(LinearSVC().fit(table, table["x0"] > 0.5), table.assign(y=y))
    [model] = case.run().models
    assert (model.loss, model.spots[0].diagnosis, model.spots[0].expected_loss) == ("error_rate", "unclear", None)
    assert model.overall_loss == pytest.approx(1 - case.model.score(table, y))
    with pytest.raises(InvalidRequest, match="decision scores"):
        case.run(loss="brier")
    with pytest.raises(InvalidRequest, match="not a mean over rows"):
        case.run(loss="one_minus_auc")


def claims(random, factor):
    """The model is right but in a tenth of the rows, whose rate is `factor` times its own. `x1` sets the exposure."""
    table = features(20_000, random).drop(columns="region")
    rates = np.exp(table["x0"] - 1)
    model = PoissonRegressor(alpha=0).fit(table, rates)
    offsets = 3 * table["x1"] - 3
    counts = random.poisson(rates * np.exp(offsets) * np.where(table["x2"] >= 0.9, factor, 1))
    return Case(model, table.assign(y=counts, offset=offsets), {"offset": "offset"}).run()


def test_long_exposures_are_no_fault(random):
    result = claims(random, factor=1)
    [model] = result.models
    assert model.loss == "poisson_deviance"
    assert {spot.diagnosis for spot in model.spots} == {"large_values"}
    assert concerns(result) == [Concern.NEUTRAL]


def test_too_few_predicted_claims_are_a_weak_spot_and_too_many_a_bias(random):
    [too_low] = [spot for spot in claims(random, factor=2.5).models[0].spots if spot.is_model_wrong]
    assert ("x2" in too_low.features, too_low.diagnosis) == (True, "too_low")
    [too_high] = claims(random, factor=0.4).models[0].biased_slices
    assert ("x2" in too_high.features, too_high.diagnosis) == (True, "too_high")


def test_large_amounts_are_no_fault_but_a_wider_scatter_is_imprecise(random):
    table = features(20_000, random)

    def predict(rows):
        return 100 * np.exp(3 * rows["x0"])

    spreads = np.where(table["region"] == "D", 0.6, 0.2)
    spots = with_target(predict, table, predict(table) * random.normal(1, spreads).clip(0), link="identity").spots()
    assert [spot.diagnosis for spot in spots if spot.text == "region is D"] == ["imprecise"]
    even = with_target(predict, table, predict(table) * random.normal(1, 0.2, 20_000), link="identity").spots()
    assert {spot.diagnosis for spot in even} == {"large_values"}


def test_copies_of_rows_confirm_nothing(random):
    case = regression(features(300, random), random.normal(size=300))
    result = Case(case.model, pd.concat([case.table] * 30, ignore_index=True)).run()
    assert not result.models[0].spots
    assert result.n_search_rows == 120
    assert [note.code for note in result.notes] == ["copied-rows"]


def test_a_row_of_weight_two_counts_as_two_copies(random):
    table = features(1000, random)
    case = shifted(table, table["x1"] >= 0.7, random, weights=random.integers(1, 3, 1000))
    copies = pd.concat([case.table, case.table[case.table["w"] == 2]], ignore_index=True)
    [weighted] = case.spots()
    [copied] = Case(case.model, copies).spots()
    assert (weighted.loss, *weighted.interval) == pytest.approx((copied.loss, *copied.interval))


def test_rows_that_are_equal_by_chance_are_separate_evidence_unless_the_table_was_stacked(random):
    table = features(3000, random)[["region"]].assign(flag=random.random(3000) < 0.5)
    case = classification(
        table, lambda rows: 0.1 + 0 * rows["flag"], np.where(table["region"] == "A", 0.4, 0.1), random
    )
    result = case.run()
    assert (result.n_search_rows, result.models[0].spots[0].text) == (1200, "region is A")
    assert Case(case.model, pd.concat([case.table] * 3, ignore_index=True)).run().n_search_rows == 1200


@pytest.mark.parametrize("n_rows", [1, 2, 60])
def test_a_tiny_table_is_not_searched_and_does_not_reassure(random, n_rows):
    table = features(n_rows, random).drop(columns="region")
    result = Case(LinearRegression().fit(table, table["x0"]), table.assign(y=random.random(n_rows))).run()
    assert "not-searched" in [note.code for note in result.notes]
    assert concerns(result) == [Concern.NEUTRAL]


def test_ids_and_constants_give_no_conditions(random):
    table = pd.DataFrame({"x0": 1.0, "id": [f"row {index}" for index in range(3000)], "empty": np.nan})
    assert [note.code for note in regression(table, random.normal(size=3000)).run().notes] == ["not-searched"]


def test_only_many_rows_without_a_weak_spot_reassure(random):
    assert concerns(regression(features(5000, random), random.normal(size=5000)).run()) == [Concern.REASSURING]
    assert concerns(regression(features(300, random), random.normal(size=300)).run()) == [Concern.NEUTRAL]
    rare = classification(features(5000, random), lambda rows: expit(0 * rows["x0"] - 5), expit(-5), random)
    assert concerns(rare.run()) == [Concern.NEUTRAL]


def test_a_perfect_model_has_no_weak_spot(random):
    assert not regression(features(1000, random), 0).spots()


def test_a_wide_table_is_searched_in_every_feature(random):
    table = features(1000, random, n_numbers=100)
    result = shifted(table, (table["x97"] >= 0.6) & (table["x99"] <= 0.4), random).run()
    assert result.models[0].spots[0].features == ["x97", "x99"]
    assert [note.code for note in result.notes] == ["search-narrowed"]


def test_each_model_has_its_own_spots_even_on_a_feature_that_it_lacks(random):
    table = features(2000, random).drop(columns="region")
    table["flag"] = (table.pop("x3") > 0.8).astype(int)
    y = table["x0"] + 4 * table["flag"] + random.normal(size=2000)
    models = {"full": LinearRegression().fit(table, y), "short": LinearRegression().fit(table[["x0"]], y)}
    result = Explainer(models, table, y).run(WeakSpots())
    assert [[spot.text for spot in model.spots] for model in result.models] == [[], ["flag is 1"]]
    assert view_of(result).headlines()[0].text.startswith("For short, where flag is 1")
