"""Segments, paired differences, and what findings and headlines make of them."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge

from explain import Explainer, Performance, adapt
from explain.errors import InvalidRequest
from explain.feature_names import with_labels
from explain.methods.performance import PerformanceResult
from explain.plotting.headlines import Concern
from explain.plotting.view import view_of


def book(n_rows=2000, seed=0):
    """In the South, `blind` has nothing to do with the outcome."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(n_rows, 2)), columns=["x", "noise"])
    table["region"] = random.choice(["East", "North", "South"], n_rows)
    table["blind"] = np.where(table["region"] == "South", table["noise"], table["x"])
    table["y"] = (random.random(n_rows) < 1 / (1 + np.exp(1 - 1.5 * table["x"]))).astype(int)
    table["amount"] = 10 + 2 * table["x"] + random.normal(size=n_rows)
    table["weight"] = random.uniform(0.2, 2, n_rows)
    return table


def classifier(column, intercept=-1.0):
    def predict(rows):
        chance = 1 / (1 + np.exp(-intercept - 1.5 * rows[column].to_numpy()))
        return pd.DataFrame({0: 1 - chance, 1: chance})

    return predict


BOOK = book()


def run(models, table=BOOK, target="y", by=None, **roles):
    return Explainer(models, table, target=target, **roles).run(Performance(by=by))


def headlines(result):
    return [(headline.concern, headline.text) for headline in view_of(result).headlines()]


def test_each_segment_is_scored_on_its_own_rows_and_small_ones_are_kept():
    table = BOOK.copy()
    table.loc[:11, "region"] = None
    table.loc[12, "region"] = "Isle"
    result = run(classifier("x"), table, by="region", weights="weight")
    segments = {segment.label: segment for segment in result.models[0].segments}
    assert sum(segment.n_rows for segment in segments.values()) == len(table)
    assert [label for label, segment in segments.items() if segment.is_small] == ["Isle", "(missing)"]
    assert segments["Isle"].metrics["auc"] is None
    assert [note.code for note in result.notes] == ["small-segments"]
    for label in ("East", "South", "(missing)"):
        rows = table[table["region"].fillna("(missing)") == label]
        pair = (rows["y"], classifier("x")(rows)[1])
        found = segments[label].metrics
        assert found["auc"] == pytest.approx(metrics.roc_auc_score(*pair, sample_weight=rows["weight"]))
        assert found["log_loss"] == pytest.approx(metrics.log_loss(*pair, sample_weight=rows["weight"]))
    frame = result.to_frame().set_index("segment")
    assert tuple(frame.loc["East", ["auc_lower", "auc_upper"]]) == segments["East"].intervals["auc"]
    assert "Isle (small)" in result.to_html()


def test_an_unknown_column_is_refused():
    with pytest.raises(InvalidRequest, match="no column 'zone'"):
        run(classifier("x"), by="zone")


@pytest.mark.parametrize(
    ("model", "target"), [(classifier("blind"), "y"), (lambda rows: 10 + 2 * rows["blind"], "amount")]
)
def test_a_segment_that_is_served_worse_is_named_under_its_readable_name(model, target):
    result = run(model, target=target, by="region")
    assert [segment.label for segment in result.models[0].segments if segment.is_worse] == ["South"]
    (concern, text), _ = headlines(with_labels(result, {"region": "Sales area"}))
    assert concern == Concern.NOTABLE
    assert "clearly worse where Sales area is South" in text


def test_equally_served_segments_raise_no_concern():
    result = run(classifier("x"), by="region")
    [(concern, text)] = headlines(result)
    assert concern == Concern.NEUTRAL
    assert f"{metrics.roc_auc_score(BOOK['y'], BOOK['x']):.0%} of the time" in text
    assert "within sampling noise" in result.findings()[-1]


def test_differences_are_paired_whatever_the_order_of_a_models_classes():
    def nearly_the_same(rows):
        return classifier("x")(rows.eval("x = x + noise / 20"))[[1, 0]]

    result = run({"old": classifier("x"), "near": nearly_the_same, "blind": classifier("blind")})
    old, near, blind = result.models
    assert old.versus_first == {}
    for name, paired in blind.versus_first.items():
        assert paired.difference == pytest.approx(blind.metrics[name] - old.metrics[name])
    assert near.versus_first["auc"].difference == pytest.approx(near.metrics["auc"] - old.metrics["auc"])
    assert np.ptp(near.versus_first["auc"].interval) < np.ptp(old.intervals["auc"]) / 10
    text = " ".join(result.findings())
    assert "cannot tell near from old" in text
    assert "blind is worse than old beyond sampling noise" in text


def test_the_scale_of_the_weights_changes_no_interval():
    usual, tiny = (
        run(classifier("x"), BOOK.assign(weight=BOOK["weight"] * factor), weights="weight").models[0].intervals
        for factor in (1, 1e-9)
    )
    np.testing.assert_allclose(list(tiny.values()), list(usual.values()))


def test_a_useless_model_is_a_serious_concern_only_on_enough_rows():
    assert (Concern.SERIOUS, "The model predicts y no better than guessing.") in headlines(run(classifier("noise")))
    [(concern, text)] = headlines(run(classifier("noise"), BOOK[:20]))
    assert concern == Concern.NEUTRAL
    assert "cannot be judged on 20 rows" in text


def test_a_mean_that_is_far_off_is_a_serious_concern_that_names_its_model():
    far_off, _ = view_of(run({"sound": classifier("x"), "high": classifier("x", intercept=1)})).headlines()
    assert far_off.concern == Concern.SERIOUS
    assert far_off.text.startswith("The model high is far off on average")
    assert far_off.topic == "mean of high"


def essential(result):
    [text] = [headline.text for headline in view_of(result).headlines() if headline.is_essential]
    return text


def test_a_leaking_model_is_not_praised_however_many_problems_there_are():
    models = {"high": classifier("x", 1), "low": classifier("x", -3), "leaky": classifier("leak")}
    result = run(models, BOOK.assign(leak=10 * BOOK["y"] - 5))
    assert essential(result).startswith("The model leaky is so near perfect that it has probably seen")
    text = " ".join(text for _, text in headlines(result))
    assert text.count("far off on average") == 2
    assert "worse than" not in text


def test_being_no_better_than_guessing_is_essential():
    assert "no better than guessing" in essential(run(classifier("noise")))


def test_a_reversed_model_is_said_to_rank_backwards():
    result = run(classifier("minus"), BOOK.assign(minus=-BOOK["x"]))
    assert f"backwards: it puts only {metrics.roc_auc_score(BOOK['y'], -BOOK['x']):.0%} of pairs" in essential(result)
    assert "ranks rows backwards" in " ".join(result.findings())


@pytest.mark.parametrize("order", [("x", "blind", "near"), ("blind", "x", "near"), ("near", "blind", "x")])
def test_only_a_model_that_is_clearly_behind_the_best_is_called_worse(order):
    table = BOOK.eval("near = x + noise / 4")
    result = run({column: classifier(column) for column in order}, table)
    [worse] = [text for _, text in headlines(result) if "worse" in text]
    assert worse.startswith("The model blind is clearly worse than x:")


@pytest.mark.parametrize(("southern_noise", "worse"), [(0.1, []), (0.2, ["South"])])
def test_errors_in_proportion_to_larger_amounts_are_not_worse(southern_noise, worse):
    is_south = BOOK["region"] == "South"
    table = BOOK.assign(usual=np.where(is_south, 200.0, 100.0))
    table["amount"] = table["usual"] * (1 + np.where(is_south, southern_noise, 0.1) * table["noise"])
    result = run(lambda rows: rows["usual"], table, "amount", by="region")
    assert [segment.label for segment in result.models[0].segments if segment.is_worse] == worse
    assert ("2.0 times as large there" in result.findings()[-1]) == (not worse)


@pytest.mark.parametrize("offset", [None, "log_exposure"])
def test_segments_of_counts_under_a_log_link_are_not_compared_by_rmse(offset):
    table = BOOK.assign(log_exposure=np.where(BOOK["region"] == "South", 1.2, 0) if offset else 0.0)
    table["claims"] = np.random.default_rng(0).poisson(np.exp(table["log_exposure"] + 0.4 * table["x"]))
    model = adapt(lambda rows: np.exp(0.4 * rows["x"]), features=["x"], link="log")
    result = run(model, table, "claims", by="region", offset=offset)
    assert not any(segment.versus_others or segment.is_worse for segment in result.models[0].segments)


def test_rows_in_perfect_order_still_leave_doubt():
    table = pd.DataFrame({"x": np.linspace(-1, 1, 8), "y": [0] * 4 + [1] * 4})
    intervals = run(classifier("x"), table).models[0].intervals
    for metric in ("auc", "average_precision", "ks"):
        assert intervals[metric][0] < 0.7
        assert intervals[metric][1] == pytest.approx(1)


@pytest.mark.parametrize("n_rows", [1, 2, 3])
@pytest.mark.parametrize(("model", "target"), [(LogisticRegression(), "y"), (Ridge(), "amount")])
def test_tiny_tables_are_not_judged(model, target, n_rows):
    model.fit(BOOK[["x"]], BOOK[target])
    result = run([model, model], BOOK[:n_rows], target, by="region")
    assert PerformanceResult.model_validate_json(result.model_dump_json()) == result
    assert "cannot be judged" in headlines(result)[-1][1]
    assert result.findings()


def test_a_result_from_before_intervals_still_shows():
    stored = run({"old": classifier("x"), "blind": classifier("blind")}).model_dump(exclude={"by", "threshold"})
    for model in stored["models"]:
        for field in ("intervals", "is_small", "versus_first", "positive_class", "segments", "curves"):
            del model[field]
        for metric in ("average_precision", "ks", "precision", "recall"):
            del model["metrics"][metric], model["baseline"][metric]
    page = PerformanceResult.model_validate(stored).to_html()
    assert "ahead of blind" in page
