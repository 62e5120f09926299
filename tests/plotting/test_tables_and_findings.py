"""Results as CSV and as sentences."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from explain import Explainer, Interactions, PartialDependence, Performance, PermutationImportance, Shap
from explain.methods import METHODS
from explain.plotting.spreadsheet import write_csv
from explain.plotting.table_blocks import block_of
from explain.wording import column, number, percent, points
from tests.plotting import awkward
from tests.support.generated import fitted, mixed_table

GRID = pd.DataFrame([(x, level) for x in range(11) for level in "abc"], columns=["x", "level"])


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.__name__)
def test_csv_holds_the_frame_exactly_and_no_formula(method):
    result = awkward.result(method, "amount")
    header, *rows = csv.reader(io.StringIO(result.to_csv(), newline=""))
    frame = result.to_frame()
    assert header == list(frame.columns)
    for row, values in zip(rows, frame.itertuples(index=False), strict=True):
        for written, value in zip(row, values, strict=True):
            if isinstance(value, str):
                assert written == "'" * (value[0] in "=+-@") + value
            elif isinstance(value, bool):
                assert written == str(value)
            else:
                assert written == "" if pd.isna(value) else float(written) == value


def test_text_that_a_spreadsheet_would_run_is_marked_and_numbers_are_not():
    cells = ["=1+1", " =1", "\t1", "-a", "a\rb", "a.b", "</script>", -1.5, 7, None]
    file = io.BytesIO()
    write_csv(lambda: [block_of([dict(zip("@bcdefghij", cells, strict=True))])], file)
    header, row = csv.reader(io.StringIO(file.getvalue().decode(), newline=""))
    assert header[0] == "'@"
    assert row == ["'=1+1", "' =1", "'\t1", "'-a", "a\rb", "a.b", "</script>", "-1.5", "7", ""]


def test_numbers_are_written_as_a_person_would():
    assert list(map(number, [16055.4, -0.012345, 2.5, 3e-7, 0, None])) == [
        "16,055",
        "−0.0123",
        "2.50",
        "3.00e−07",
        "0",
        "–",
    ]
    assert list(map(percent, [0.727, 0.9996, 0.0004, 0.004, 1])) == ["73%", ">99.9%", "<0.1%", "0.4%", "100%"]
    assert column([52.81, -3.04, -0.01]) == ["52.8", "−3.0", "0"]
    assert points([1990, 2005, None]) == ["1990", "2005", "(missing)"]
    assert points([1.0001, 1.0002, 9715]) == ["1.0001", "1.0002", "9,715"]


@pytest.mark.parametrize(
    ("model", "finding"),
    [
        (lambda f: 3 * f["x"], "As x goes from 0 to 10, the prediction rises by 30.0."),
        (lambda f: -f["x"], "As x goes from 0 to 10, the prediction falls by 10.0."),
        (
            lambda f: (f["x"] - 4) ** 2,
            "As x goes from 0 to 10, the prediction falls by 16.0 between 0 and 4, "
            "then rises by 36.0 between 4 and 10.",
        ),
        (
            lambda f: 2 * (f["level"] == "b") - (f["level"] == "c"),
            "Depending on level, the prediction varies by 3.00 (highest for b, lowest for c).",
        ),
    ],
)
def test_an_effect_is_told_by_its_shape_and_the_largest_comes_first(model, finding):
    reading_both = Explainer(lambda f: model(f[["x", "level"]]), GRID)
    first, second = reading_both.run(PartialDependence()).findings()
    assert first == finding
    assert second.endswith("does not move the average prediction.")


def test_a_sentence_never_mixes_probabilities_with_decision_scores():
    models = {"logistic": fitted(LogisticRegression(), "passed"), "machine": fitted(LinearSVC(), "passed")}
    [finding] = Explainer(models, mixed_table()).run(PartialDependence(features=["size"])).findings()
    assert "decision score" in finding
    assert "logistic" not in finding


def test_findings_say_when_metrics_disagree_on_the_better_model():
    models = {"steady": lambda f: f["x"] + 1, "erratic": lambda f: f["x"] + 5.5 * (f["x"] == 0)}
    first, second, *_ = Explainer(models, GRID.assign(y=GRID["x"]), target="y").run(Performance()).findings()
    assert first.startswith("steady predicts y with RMSE 1.000")
    assert second == "But erratic leads with MAE 0.500."


def test_findings_name_the_better_model_what_it_relies_on_and_what_interacts():
    models = {"off": lambda f: f["x"] + 2, "near": lambda f: f["x"] * (1 + (f["level"] == "a") / 10)}
    explainer = Explainer(models, GRID.assign(y=GRID["x"]), target="y")
    rmse = np.sqrt(np.mean(np.arange(11) ** 2) / 300)
    performance = explainer.run(Performance()).findings()[0]
    assert performance.startswith(f"near predicts y with RMSE {rmse:.3f}")
    assert performance.endswith("ahead of off (RMSE 2.000).")
    rise = np.sqrt(2**2 + 2 * np.var(np.arange(11))) / 2 - 1
    importance = explainer.run(PermutationImportance()).findings()
    assert importance[0] == f"off relies most on x; shuffling x raises its RMSE by {rise:.0%}."
    interactions = explainer.run(Interactions()).findings()
    assert interactions[0] == "In off, the features' effects simply add up, on the response scale."
    assert interactions[1].startswith("In near, ")
    assert "the strongest pair is" in interactions[1]
    one_case = explainer.run(Shap(rows=[32])).findings()[0]
    assert (
        one_case == "In off, the predicted y for the row at position 32 is 12.00, against 7.00 on average; "
        "it is moved most by x = 10 (+5.00)."
    )


def test_a_finding_covers_models_that_spell_the_class_differently():
    is_high = GRID["x"] > 5
    models = {
        "flags": LogisticRegression().fit(GRID[["x"]], is_high),
        "codes": LogisticRegression(class_weight={1: 3}).fit(GRID[["x"]], is_high.astype(int)),
    }
    [finding] = Explainer(models, GRID).run(PartialDependence()).findings()
    assert "in flags" in finding
    assert "in codes" in finding


@pytest.mark.parametrize(("n_classes", "words"), [(2, "the log-odds"), (3, "the relative log-odds")])
def test_only_two_classes_have_plain_log_odds(n_classes, words):
    model = LogisticRegression().fit(GRID[["x"]], GRID["x"] * n_classes // 11)
    assert words in Explainer(model, GRID).run(Shap(rows=[0])).findings()[0]


def test_constants_that_differ_by_rounding_share_a_row():
    result = Explainer({"a": lambda rows: rows["x"] / 3, "b": lambda rows: rows["x"] / 7}, GRID, GRID["x"] / 2).run(
        Performance()
    )
    baseline = result.models[1].baseline
    baseline["rmse"] = np.nextafter(baseline["rmse"], 0)
    assert "as for" not in result.to_html()
    baseline["rmse"] *= 2
    assert "as for" in result.to_html()


def test_the_link_that_is_advised_for_several_classes_is_named():
    def chances(rows):
        both = rows["x"] / 20 * (rows["level"] == "a")
        return np.column_stack([both, both, 1 - 2 * both])

    assert "If it is a softmax" in Explainer(chances, GRID).run(Interactions()).findings()[0]
