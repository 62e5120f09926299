"""A request finds columns as a model does, and never takes the labels of an index for positions."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pydantic import ValidationError
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error

from explain import (
    Challenger,
    Explainer,
    PartialDependence,
    PartialDependence2D,
    Performance,
    PermutationImportance,
    Shap,
)
from explain.errors import InvalidRequest
from tests.support import oracle

RANDOM = np.random.default_rng(0)
FEATURES = ["floor area", "Age"]
TABLE = pd.DataFrame(RANDOM.random((60, 4)), columns=[*FEATURES, "Net Rent", "Weight"]).assign(Block=np.arange(60) % 10)
MODEL = Ridge().fit(TABLE[FEATURES], TABLE["Net Rent"])
SHUFFLED = TABLE.sample(frac=1, random_state=0)
FILTERED = TABLE[TABLE["Block"] > 0]
EXPLAINER = Explainer(MODEL, TABLE, "Net Rent")


def test_roles_match_in_any_case_and_with_underscores():
    result = Explainer(MODEL, TABLE, "net_rent", weights=" WEIGHT").run(Performance())
    expected = mean_absolute_error(TABLE["Net Rent"], MODEL.predict(TABLE[FEATURES]), sample_weight=TABLE["Weight"])
    assert result.models[0].metrics["mae"] == pytest.approx(expected)
    assert (result.provenance.target, result.provenance.weights) == ("Net Rent", "Weight")


@pytest.mark.parametrize(
    "make",
    [
        lambda area, age, block: PartialDependence(features=[area], grid={area: [0]}, by=block),
        lambda area, age, block: Shap(records=[{area: 1, age: 2}]),
        lambda area, age, block: PartialDependence2D(pairs=[(area, age)], grid_size=2),
        lambda area, age, block: PermutationImportance(groups={"both": [area, age]}),
        lambda area, age, block: Challenger(
            n_splits=2, group_by=block, candidates=[{"learner": "linear", "exclude": [age]}]
        ),
        lambda area, age, block: Challenger(
            n_splits=2, order_by=block, features=[age], candidates=[{"learner": "linear"}]
        ),
    ],
)
def test_options_match_by_the_same_rules(make):
    loose = EXPLAINER.run(make("FLOOR_AREA", "age", "block "))
    assert loose == EXPLAINER.run(make("floor area", "Age", "Block"))


def test_a_name_that_fits_two_columns_is_refused_unless_it_is_exact():
    table = TABLE.assign(BLOCK=1)
    with pytest.raises(InvalidRequest, match="'block' could be any of the columns 'Block', 'BLOCK'") as refusal:
        Explainer(MODEL, table, weights="block")
    assert refusal.value.field == "weights"
    with pytest.raises(InvalidRequest, match="could be any of") as refusal:
        Explainer(MODEL, table).run(PartialDependence(by="block"))
    assert refusal.value.field == "analysis.by"
    assert len(Explainer(MODEL, table).run(PartialDependence(by="BLOCK")).models[0].effects[0].groups) == 1


def test_one_column_may_not_be_given_under_two_spellings():
    with pytest.raises(InvalidRequest, match="names the column 'Age' twice"):
        EXPLAINER.run(Shap(records=[{"floor area": 1, "Age": 2, "age": 3}]))


def test_accents_match_however_they_are_composed():
    table = pd.DataFrame({"re\u0301gion": [1.0, 2, 4], "y": [1, 2, 3]})
    model = Ridge().fit(table.iloc[:, :1].set_axis(["région"], axis=1), table["y"])
    assert Explainer(model, table, "y").run(Performance()).n_rows == 3


@pytest.mark.parametrize(
    "make",
    [
        lambda rows: Shap(rows=rows),
        lambda rows: PartialDependence(ice_rows=rows),
        lambda rows: Challenger(splits=[rows]),
    ],
)
@pytest.mark.parametrize("data", [SHUFFLED, FILTERED], ids=["shuffled", "filtered"])
def test_labels_and_masks_are_refused_wherever_rows_are_named(make, data):
    labels = data.index[:20]
    for given in (labels, labels.to_series()):
        with pytest.raises(InvalidRequest, match=r"takes positions.*get_indexer"):
            Explainer(MODEL, data, "Net Rent").run(make(given))
    with pytest.raises(InvalidRequest, match="takes positions"):
        Explainer(MODEL, pl.from_pandas(data), "Net Rent").run(make(labels))
    with pytest.raises(ValidationError, match="by position"):
        make(labels.astype(str))
    for mask in (data["Age"] > 0.5, (data["Age"] > 0.5).tolist(), pl.Series(data["Age"] > 0.5)):
        with pytest.raises(ValidationError, match="not a mask"):
            make(mask)


def test_labels_that_equal_their_positions_are_taken_and_the_advice_finds_the_others():
    labels = TABLE.index[TABLE["Block"] == 2]
    expected = MODEL.predict(TABLE.loc[labels, FEATURES])
    for data, rows in [(TABLE, labels), (SHUFFLED, SHUFFLED.index.get_indexer(labels))]:
        oracle.assert_close(Explainer(MODEL, data).run(Shap(rows=rows)).models[0].predictions["prediction"], expected)


def test_a_finding_says_that_it_names_a_position():
    assert "for the row at position 3 is" in Explainer(MODEL, SHUFFLED).run(Shap(rows=[3])).findings()[0]


@pytest.mark.parametrize("role", ["target", "weights"])
@pytest.mark.parametrize(
    ("data", "values", "cause"),
    [
        (TABLE, SHUFFLED["Weight"], "another order"),
        (SHUFFLED, TABLE["Weight"], "another order"),
        (SHUFFLED[:30], SHUFFLED["Weight"][30:], "rows that the data lacks"),
    ],
)
def test_values_of_other_rows_are_refused(role, data, values, cause):
    with pytest.raises(InvalidRequest, match=cause):
        Explainer(MODEL, data[FEATURES], **{role: values})


@pytest.mark.parametrize(
    ("data", "target"),
    [
        (FILTERED.reset_index(drop=True), FILTERED["Net Rent"]),
        (FILTERED, FILTERED["Net Rent"].reset_index(drop=True)),
        (pl.from_pandas(SHUFFLED), SHUFFLED["Net Rent"]),
        (SHUFFLED, pl.Series(SHUFFLED["Net Rent"])),
    ],
)
def test_values_go_by_position_where_one_side_has_no_labels(data, target):
    expected = mean_absolute_error(target, MODEL.predict(pd.DataFrame({name: data[name] for name in FEATURES})))
    assert Explainer(MODEL, data[FEATURES], target).run(Performance()).models[0].metrics["mae"] == pytest.approx(
        expected
    )
