"""What is named as too high or too low, and how that is told and drawn."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from explain import Calibration, Explainer, adapt
from explain.feature_names import with_labels
from explain.plotting.headlines import Concern
from explain.plotting.view import view_of
from tests.methods.calibration.worlds import FEATURES, draw, explainer, true_mean


def run(kind, n_rows, factor=lambda rows: 1):
    return explainer(kind, draw(kind, n_rows, seed=1, factor=factor)).run(Calibration())


def named(result):
    effects = result.models[0].effects
    return [(effect.feature, found.direction) for effect in effects for found in effect.miscalibrations]


def concerns(result):
    return [headline.concern for headline in view_of(result).headlines()]


def for_the_young(factor):
    return lambda rows: np.where(rows["age"] < 36, factor, 1)


@pytest.mark.parametrize(
    ("kind", "factor", "direction", "verb"),
    [
        ("probability", 0.6, "too_high", "overestimates"),
        ("counts", 2, "too_low", "underestimates"),
        ("counts", 0.3, "too_high", "overestimates"),
        ("lognormal", 0.5, "too_high", "overestimates"),
    ],
)
def test_a_planted_bias_is_named_with_its_direction(kind, factor, direction, verb):
    result = run(kind, 10_000, for_the_young(factor))
    # Scaling a probability shifts its log-odds most where it is high, so the model is truly off along risk too.
    assert set(named(result)) - {("risk", direction)} == {("age", direction)}
    low, high = result.models[0].effects[1].miscalibrations[0].bounds
    assert low == 18
    assert 29 <= high <= 37
    assert any(verb in headline.text and "age is 18 to" in headline.text for headline in view_of(result).headlines())


def test_a_bias_among_missing_values_is_named():
    result = run("gamma", 5000, lambda rows: np.where(rows["income"].isna(), 2, 1))
    assert "underestimates y where income is missing" in " ".join(result.findings())


@pytest.mark.parametrize("kind", ["rare", "counts", "gamma"])
def test_a_bias_in_all_rows_is_blamed_on_no_feature(kind):
    result = run(kind, 20_000, lambda rows: 2)
    assert named(result) == []
    assert concerns(result) == [Concern.SERIOUS]
    assert "underestimates" in result.findings()[0]


def test_a_sure_but_slight_bias_is_no_concern():
    result = run("gamma", 100_000, for_the_young(1.06))
    young = result.models[0].effects[1].bins[0]
    assert young.interval[0] > young.predicted
    assert concerns(result) == [Concern.REASSURING]


@pytest.mark.parametrize(("kind", "factor"), [("rare", 1), ("rare", 0), ("counts", 0), ("gamma", 1.2)])
def test_few_rows_neither_reassure_nor_alarm(kind, factor):
    result = run(kind, 40, lambda rows: factor)
    assert concerns(result) == [Concern.NEUTRAL]
    assert "too few" in result.findings()[0]


def classifier(sharpness):
    def model(rows):
        chances = expit(sharpness * (1.5 * rows["risk"].to_numpy() - 0.5))
        return np.column_stack([1 - chances, chances])

    return adapt(model, features=FEATURES, classes=[0, 1])


def test_each_model_is_named_and_the_worst_news_comes_first():
    models = {"sound": classifier(1), "brash": classifier(2.5)}
    result = Explainer(models, draw("probability", 5000, seed=1), target="y").run(Calibration())
    assert "The predictions of brash are too extreme" in " ".join(result.findings())
    assert "sound" in result.findings()[0]
    assert all(headline.text.startswith("brash") for headline in view_of(result).headlines())


def test_a_reversed_model_is_called_backwards():
    result = Explainer(classifier(-1), draw("probability", 2000, seed=1), target="y").run(Calibration())
    assert "higher predictions go with lower outcomes" in view_of(result).headlines()[0].text
    assert "are backwards" in " ".join(result.findings())
    assert "too extreme" not in " ".join(result.findings())


def run_classes(counts_by_group, chances_by_group):
    """Each group has these counts of the classes 0, 1..., and is given these probabilities."""
    pairs = [(group, y) for group, counts in enumerate(counts_by_group) for y in np.repeat(range(len(counts)), counts)]
    chances = np.array(chances_by_group)
    model = adapt(lambda rows: chances[rows["group"].astype(int)], features=["group"], classes=[*range(len(chances.T))])
    return Explainer({"mine": model}, pd.DataFrame(pairs, columns=["group", "y"]), target="y").run(Calibration())


@pytest.mark.parametrize(
    ("counts", "chances", "doubt"), [([5, 95], [0.12, 0.88], "low"), ([95, 5], [0.88, 0.12], "high")]
)
def test_an_interval_that_excludes_the_prediction_is_not_called_unbiased(counts, chances, doubt):
    [headline] = view_of(run_classes([counts], [chances])).headlines()
    assert headline.text.startswith(f"The model may be too {doubt}")


def test_a_bias_on_average_has_the_topic_of_its_models_real_name():
    [headline] = view_of(run_classes([[500, 500]], [[0.8, 0.2]])).headlines()
    assert headline.text.startswith("The model underestimates")
    assert headline.topic == "mean of mine"


def test_the_miss_that_concerns_most_rows_leads_among_classes():
    counts = [[1200, 770, 30], [770, 1200, 30]]
    result = run_classes(counts, [[0.5, 0.499, 0.001], [0.499, 0.5, 0.001]])
    assert result.models[0].summaries[2].miscalibration.is_severe
    assert "y is 2" not in view_of(result).headlines()[0].text


@pytest.mark.parametrize(
    ("counts", "words"),
    [([1000, 990, 10], "about right for the classes that hold 99.5%"), ([60, 39, 1], "on average, and the truth")],
)
def test_doubt_about_a_rare_class_does_not_lead(counts, words):
    chances = np.array(counts) / sum(counts) + [-0.001, -0.001, 0.002]
    [headline] = view_of(run_classes([counts], [chances])).headlines()
    assert words in headline.text
    assert "probability that y is 2" not in headline.text


def test_sentences_and_charts_take_readable_names():
    result = with_labels(run("counts", 10_000, for_the_young(2)), {"age": "Driver's age"})
    assert "per unit of exposure where Driver's age is 18 to" in " ".join(result.findings())
    assert "Driver's age" in json.dumps(result.chart().spec)


def test_the_chart_has_each_decile_and_leads_with_the_worst_feature():
    rows = draw("probability", 5000, seed=1, factor=for_the_young(0.6))
    result = explainer("probability", rows).run(Calibration())
    diagram, by_feature = (figure["vconcat"][-1]["concat"] for figure in result.chart().spec["concat"])
    points = diagram[0]["layer"][-1]["data"]["values"]
    by_decile = rows["y"].to_numpy()[np.argsort(true_mean("probability", rows))].reshape(10, -1)
    assert [point["value"] for point in points] == pytest.approx(100 * by_decile.mean(axis=1))
    assert by_feature[0]["title"]["text"] == ["age"]
    assert "too high" in by_feature[0]["title"]["subtitle"][0]
    assert "Actual / expected" in result.to_html()
