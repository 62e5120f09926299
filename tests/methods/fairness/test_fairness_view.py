"""What findings and headlines say of planted differences, and of none."""

import json

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

from explain import Explainer, Fairness
from explain.feature_names import with_labels
from explain.plotting.headlines import Concern
from explain.plotting.view import view_of

FEATURES = ["income", "postcode", "height"]


def applicants(n_rows, shift):
    """`postcode` and `height` differ by sex, but `height` has no effect. `income` has most, and does not differ."""
    random = np.random.default_rng(0)
    is_female = random.random(n_rows) < 0.4
    table = pd.DataFrame(random.normal(size=(n_rows, 3)) + np.outer(is_female, [0, -shift, -2]), columns=FEATURES)
    margin = 2 * table["income"] + table["postcode"]
    return table.assign(sex=np.where(is_female, "f", "m"), repaid=random.binomial(1, expit(margin)), margin=margin)


TRAINING = applicants(20_000, shift=1)
MODEL = LogisticRegression().fit(TRAINING[FEATURES], TRAINING["repaid"])


def view(table, models=MODEL, target="repaid", **options):
    return view_of(Explainer(models, table, target=target, n_workers=1).run(Fairness(by="sex", **options)))


def test_each_column_with_a_difference_gets_a_headline():
    table = TRAINING[FEATURES].assign(sex=TRAINING["sex"], rich=TRAINING["income"] > 1)
    headlines = view_of(Explainer(MODEL, table).run(Fairness(by=["sex", "rich"]))).headlines()
    assert [("where rich is" in one.text, "where sex is" in one.text) for one in headlines] == [(1, 0), (0, 1)]


def test_a_planted_proxy_is_named_and_no_other_feature():
    shown = view(TRAINING)
    headline = shown.headlines()[0]
    rate = MODEL.predict(TRAINING[FEATURES])[TRAINING["sex"] == "f"].mean()
    assert headline.concern == Concern.NOTABLE
    assert f"repaid “1” for {rate:.0%} of the rows where sex is f" in headline.text
    assert headline.text.endswith("mostly through postcode.")
    text = " ".join(shown.findings())
    assert "carried by postcode" in text
    assert "proxies" in text
    assert "income" not in text
    assert "height" not in text


def test_only_enough_rows_reassure():
    [with_many], [with_few] = (view(applicants(n_rows, shift=0)).headlines() for n_rows in (40_000, 120))
    assert with_many.concern == Concern.REASSURING
    assert with_few.concern == Concern.NEUTRAL
    assert "too few" in with_few.text


def test_if_no_row_is_selected_the_probabilities_still_show_the_gap():
    assert "average probability that repaid is 1" in view(TRAINING, threshold=1).headlines()[0].text


def test_an_error_in_one_group_is_told_with_its_direction_and_its_model():
    table = applicants(2000, shift=0)
    table["margin"] += 1.5 * (table["sex"] == "f") + np.resize([0.1, -0.1], 2000)
    blind = LinearRegression().fit(TRAINING[FEATURES], TRAINING["margin"])
    [headline] = view(table, {"first": blind, "second": blind}, "margin").headlines()
    assert headline.text.startswith("On average, first predicts values of margin that are 1.50 too low where sex is f")


def test_an_error_rate_says_which_cases_it_is_a_share_of():
    table = applicants(4000, shift=0)
    # Women who would be refused do repay, so they are missed more often, and no other rate differs.
    table.loc[(table["sex"] == "f") & (table["margin"] < -1), "repaid"] = 1
    table.loc[table["margin"] > 0, "repaid"] = 1
    repaid = table[table["repaid"] == 1]
    rates = pd.Series(MODEL.predict(repaid[FEATURES]), repaid.index).groupby(repaid["sex"]).mean()
    [headline] = view(table).headlines()
    assert headline.text == (
        f"Of the cases where repaid is 1, the model correctly predicts 1 for {rates['f']:.0%} where sex is f, "
        f"against {rates['m']:.0%} where sex is m."
    )


def test_readable_names_reach_every_sentence_and_picture():
    shown = view_of(with_labels(view(TRAINING).result, {"sex": "Gender", "postcode": "Area"}))
    text = json.dumps([shown.findings(), shown.result.chart().spec, *map(str, shown.page_tables() + shown.headlines())])
    assert "Gender" in text
    assert "Area" in text
    assert "sex" not in text
    assert "postcode" not in text
