"""One model between a reference table and the dataset, against closed forms and the untouched model."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression

from explain import Compare, Explainer
from explain.errors import InvalidRequest
from explain.feature_names import with_labels
from explain.plotting.headlines import Concern
from explain.plotting.view import view_of
from tests.support.generated import FEATURES, GRADES, fitted, mixed_table
from tests.support.offsets import policies, subject_named
from tests.support.shapley import by_definition, on_scale

SLOPES = pd.Series({"a": 2.0, "b": -1.0, "c": 0.5, "unused": 0.0})


def numbers(n_rows, seed):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, 4)), columns=SLOPES.index)


@cache
def linear():
    table = numbers(50, 99)
    return LinearRegression().fit(table, table @ SLOPES)


def compare(model, before, after, roles=None, **options):
    return Explainer(model, after, reference=before, n_workers=1, **roles or {}).run(Compare(**options))


def by_feature(result, field):
    return {feature.feature: getattr(feature, field) for feature in result.features}


def concerns(result):
    return [headline.concern for headline in view_of(result).headlines()]


def psi_of(before, after):
    before, after = np.maximum(before, 1e-4), np.maximum(after, 1e-4)
    return np.sum((after - before) * np.log(after / before))


def test_a_linear_model_has_closed_forms():
    before = numbers(500, 0)
    after = numbers(700, 1).assign(a=lambda table: table["a"] + 1, unused=5.0)
    result = compare(linear(), before, after)

    contributions = SLOPES * (after.mean() - before.mean())
    assert by_feature(result, "contribution") == pytest.approx(contributions.to_dict())
    assert result.prediction_shift == pytest.approx(contributions.sum())
    sizes = [(SLOPES * (table - before.mean())).abs().mean() for table in (before, after)]
    old, new = (size / size.sum() for size in sizes)
    assert by_feature(result, "share_before") == pytest.approx(old.to_dict())
    assert by_feature(result, "share_after") == pytest.approx(new.to_dict())
    assert result.driver_change == pytest.approx((new - old).abs().sum() / 2)
    error = np.hypot((before @ SLOPES).sem(), (after @ SLOPES).sem())
    assert np.subtract(result.prediction_shift_interval, contributions.sum()) / error == pytest.approx(
        [-1.96, 1.96], 0.02
    )

    first, second = view_of(with_labels(result, {"a": "Income"})).headlines()
    assert first.concern == Concern.SERIOUS
    assert first.text.endswith("mostly through a change in Income.")
    assert "unused and Income" in second.text


def test_psi_takes_its_bins_from_the_deciles_before():
    before = numbers(500, 0)
    after = numbers(300, 1) * 1.5
    result = compare(linear(), before, after)

    def expected(old, new):
        edges = np.quantile(old, np.arange(1, 10) / 10 - 1e-9, method="inverted_cdf")
        return psi_of(*(np.bincount(np.searchsorted(edges, own), minlength=10) / len(own) for own in (old, new)))

    assert by_feature(result, "psi") == pytest.approx({name: expected(before[name], after[name]) for name in before})
    assert result.prediction_psi == pytest.approx(expected(linear().predict(before), linear().predict(after)))


@pytest.mark.parametrize(
    ("old", "new", "before", "after"),
    [
        (["x", "x", "y", "y"], ["x", "y", "new", None], [0.5, 0.5, 0, 0], [0.25] * 4),
        (["x", "gone", "y", "y"], ["x", "y"], [0.25, 0.5, 0.25], [0.5, 0.5, 0]),
        ([5, 5], [3.5, 5, 5, np.inf], [0, 1, 0], [0.25, 0.5, 0.25]),
        ([np.nan, np.nan], [1.0, np.nan], [0, 1], [0.5, 0.5]),
        ([True, False], [True, True], [0.5, 0.5], [0, 1]),
        (
            pd.to_datetime(["2024-01-01", "2024-02-01"]),
            pd.to_datetime(["2024-02-01", "2025-01-01"]),
            [0.5, 0.5, 0],
            [0, 0.5, 0.5],
        ),
        ([f"id{row}" for row in range(60)], [f"id{row}" for row in range(60, 120)], [1], [1]),
    ],
    ids=["new and missing", "a level gone", "a constant", "all missing", "booleans", "dates", "ids"],
)
def test_psi_of_awkward_columns(old, new, before, after):
    def predict(rows):
        return rows["x"] + rows["value"].isna()

    tables = [pd.DataFrame({"value": values, "x": np.arange(len(values)) + 0.5}) for values in (old, new)]
    result = compare(predict, *tables)
    assert by_feature(result, "psi")["value"] == pytest.approx(psi_of(before, after))
    assert ("psi-rare-levels" in [note.code for note in result.notes]) == (len(before) == 1)
    assert result.findings()
    assert result.chart(features="value").spec


def test_trees_give_the_shapley_values_of_the_definition():
    model = fitted(GradientBoostingClassifier(n_estimators=8, random_state=0), "passed")
    before = mixed_table(12, 1)[FEATURES]
    after = mixed_table(9, 2)[FEATURES].assign(size=13.0, colour="red")
    result = compare(model, before, after, {"positive_class": "yes"})

    def log_odds(rows):
        return on_scale(model.predict_proba(rows), "log_odds")[:, 1]

    old, new = (by_definition(log_odds, cases, before)[..., 0] for cases in (before, after))
    assert (result.output, result.scale) == ("yes", "log_odds")
    assert by_feature(result, "contribution") == pytest.approx(dict(zip(FEATURES, new.mean(axis=0), strict=True)))
    for field, values in [("share_before", old), ("share_after", new)]:
        shares = np.abs(values).sum(axis=0) / np.abs(values).sum()
        assert by_feature(result, field) == pytest.approx(dict(zip(FEATURES, shares, strict=True)))
    assert result.after.mean_responses["yes"] == pytest.approx(model.predict_proba(after)[:, 1].mean())


def test_estimated_contributions_add_up_although_each_table_has_its_own_levels():
    before = mixed_table(300, 1)[["size", "colour", "count"]]
    after = mixed_table(300, 2)[["size", "colour", "count"]].replace({"colour": {"red": "pink"}})

    def predict(rows):
        return rows["size"] * (1 + 3 * (rows["colour"] == "red")) - rows["count"]

    result = compare(predict, before, after, n_explained=4, n_background=2, n_pairs=128)
    shift = predict(after).mean() - predict(before).mean()
    assert sum(by_feature(result, "contribution").values()) == pytest.approx(shift)
    assert result.features[0].feature == "colour"
    assert {"contributions-sampled", "shares-sampled"} <= {note.code for note in result.notes}


def test_a_row_of_weight_2_counts_as_two_rows():
    tables = [numbers(60, seed).assign(w=np.arange(60) % 4) for seed in (0, 1)]
    repeated = [table.loc[table.index.repeat(table["w"])].drop(columns="w") for table in tables]
    weighted = compare(linear(), *tables, {"weights": "w"})
    plain = compare(linear(), *repeated)
    for field in ("psi", "contribution", "share_before", "share_after"):
        assert by_feature(weighted, field) == pytest.approx(by_feature(plain, field))
    assert weighted.prediction_psi == pytest.approx(plain.prediction_psi)

    notes = compare(linear(), repeated[0], tables[1], {"weights": "w"}).notes
    assert "reference-lacks-role" in [note.code for note in notes]


def test_where_applies_to_both_tables():
    tables = [numbers(200, seed) for seed in (0, 1)]
    filtered = compare(linear(), *tables, {"where": {"a": {"min": 0}}})
    plain = compare(linear(), *(table[table["a"] >= 0] for table in tables))
    for field in ("psi", "contribution", "share_before", "share_after"):
        assert by_feature(filtered, field) == pytest.approx(by_feature(plain, field))


def test_the_offsets_part_is_stated_and_credited_to_no_feature():
    subject = subject_named("poisson glm")
    before = policies()
    after = before.assign(log_years=before["log_years"] + 0.5)
    result = compare(subject.model, before, after, {"offset": "log_years"})
    assert result.prediction_shift == pytest.approx(0.5)
    assert result.offset_contribution == pytest.approx(0.5)
    assert list(by_feature(result, "contribution").values()) == pytest.approx([0, 0, 0], abs=1e-12)
    assert result.driver_change == pytest.approx(0, abs=1e-12)
    assert result.after.mean_responses["prediction"] == pytest.approx(subject.predict(after).mean())
    assert view_of(result).headlines()[0].text.endswith("a change in the offset.")


def test_of_several_classes_one_is_stated_and_the_drivers_cover_all():
    model = fitted(LogisticRegression(), "grade")
    before = mixed_table(200, 1)[FEATURES]
    after = before.assign(size=before["size"] - 4)
    unnamed = compare(model, before, after)
    named = compare(model, before, after, {"positive_class": "high"})
    assert (unnamed.output, named.output) == ("low", "high")
    assert unnamed.driver_change == named.driver_change
    old, new = (on_scale(model.predict_proba(table), "log_odds").mean(axis=0) for table in (before, after))
    assert named.prediction_shift == pytest.approx((new - old)[list(model.classes_).index("high")])

    ordinal = compare(model, before, after, {"class_order": GRADES}, scale="response", n_explained=2, n_pairs=128)
    ranks = [GRADES.index(name) for name in model.classes_]
    assert ordinal.output == "expected_rank"
    assert ordinal.prediction_shift == pytest.approx(
        np.mean((model.predict_proba(after) - model.predict_proba(before)) @ ranks)
    )


def test_a_small_table_neither_alarms_nor_reassures():
    result = compare(linear(), numbers(2000, 0), numbers(25, 2))
    assert max(by_feature(result, "psi").values()) > 0.25
    assert concerns(result) == [Concern.NEUTRAL]
    assert concerns(compare(linear(), numbers(1, 0), numbers(1, 1))) == [Concern.NEUTRAL]


def test_two_large_samples_of_one_population_reassure():
    result = compare(linear(), numbers(5000, 0), numbers(5000, 1))
    assert 0 < result.driver_change < result.driver_change_noise < 0.02
    assert concerns(result) == [Concern.REASSURING] * 2


@pytest.mark.parametrize(("n_models", "has_reference"), [(1, False), (2, True), (3, False)])
def test_anything_but_two_sides_is_refused(n_models, has_reference):
    models = {f"model {index}": linear() for index in range(n_models)}
    table = numbers(10, 0)
    with pytest.raises(InvalidRequest, match="give one model, and the older table as the reference"):
        Explainer(models, table, reference=table if has_reference else None).run(Compare())
