"""What counts as a large difference for skewed amounts, for counts, and under offsets."""

import json

import numpy as np
import pandas as pd
import pytest

from explain import Explainer, Fairness, adapt
from explain.plotting.headlines import Concern
from explain.plotting.view import view_of

RANDOM = np.random.default_rng(0)
N_ROWS = 30_000
TABLE = pd.DataFrame({"x": RANDOM.normal(size=N_ROWS), "female": (RANDOM.random(N_ROWS) < 0.45).astype(int)})
NOISE = RANDOM.normal(size=N_ROWS)


def view(predict, link=None, target=None, offset=None):
    model = adapt(predict, features=["x", "female"], link=link)
    columns = {name: values for name, values in (("y", target), ("start", offset)) if values is not None}
    roles = {"target": None if target is None else "y", "offset": None if offset is None else "start"}
    return view_of(Explainer(model, TABLE.assign(**columns), n_workers=1, **roles).run(Fairness(by="female")))


def concerns(shown):
    return [headline.concern for headline in shown.headlines()]


def skewed(factor):
    return lambda rows: 1000 * np.exp(1.6 * rows["x"]) * factor ** rows["female"]


def test_a_long_tail_does_not_hide_a_gap_of_a_half():
    shown = view(skewed(1.5))
    [model] = shown.result.models
    assert model.groups[1].differences["mean_prediction"] < 0.2 * model.prediction_spread
    assert concerns(shown) == [Concern.NOTABLE]


def test_a_long_tail_does_not_hide_a_mean_error_of_a_third():
    target = skewed(1.5)(TABLE) * (1 + 0.6 * np.sign(NOISE))
    shown = view(skewed(1), target=target)
    assert concerns(shown) == [Concern.NOTABLE]
    assert "too low where female is 1" in shown.headlines()[0].text


def test_means_around_zero_have_no_ratio_to_judge():
    centre = TABLE["x"].mean()
    assert concerns(view(lambda rows: rows["x"] - centre + 0.008)) == [Concern.REASSURING]


@pytest.mark.parametrize(("noise_factor", "is_told"), [(1, False), (2, True)])
def test_the_errors_of_an_amount_are_told_only_beyond_its_mean(noise_factor, is_told):
    def predict(rows):
        return (100 + rows["x"]) * 2 ** rows["female"]

    target = predict(TABLE) * (1 + 0.05 * NOISE * noise_factor ** TABLE["female"])
    assert ("off by" in " ".join(view(predict, target=target).findings())) == is_told


@pytest.mark.parametrize("rate_ratio", [1, 3.33])
def test_counts_are_compared_per_unit_of_exposure(rate_ratio):
    def rate(rows):
        return np.exp(1 + 0.4 * rows["x"]) * rate_ratio ** rows["female"]

    exposure = 0.3 ** TABLE["female"]
    counts = np.random.default_rng(1).poisson(rate(TABLE) * exposure)
    shown = view(rate, "log", counts, np.log(exposure))
    [model] = shown.result.models
    assert model.is_per_exposure
    assert model.groups[1].ratios["mean_prediction"] == pytest.approx(rate_ratio, rel=0.02)
    assert model.groups[1].ratios["mean_target"] == pytest.approx(rate_ratio, rel=0.04)
    assert concerns(shown) == [Concern.REASSURING if rate_ratio == 1 else Concern.NOTABLE]
    for text in (shown.headlines()[0].text, *shown.findings(), json.dumps(shown.result.chart().spec)):
        assert "per unit of exposure" in text
        assert "the offset" not in text


@pytest.mark.parametrize(
    ("own", "offset", "concern"), [(0, 1, Concern.NEUTRAL), (1, -1, Concern.NEUTRAL), (1, 2, Concern.NOTABLE)]
)
def test_another_offset_neither_blames_nor_clears_the_model(own, offset, concern):
    shown = view(lambda rows: rows["x"] + own * rows["female"], "identity", offset=offset * TABLE["female"])
    [headline] = shown.headlines()
    group = shown.result.models[0].groups[1]
    assert group.contributions["(offset)"] == pytest.approx(offset)
    assert sum(group.contributions.values()) == pytest.approx(group.gap)
    assert headline.concern == concern
    assert "starting values" in headline.text
    assert "offset" not in headline.text
