"""What charts hold, and how they are chosen, drawn and saved."""

import json
import re
import struct
import subprocess
import sys
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge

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
from explain.methods import METHODS
from explain.plotting.panels import text
from explain.plotting.panels.axes import ticks
from explain.plotting.panels.vega import span
from tests.plotting import awkward
from tests.support.generated import GRADES, fitted, mixed_table
from tests.support.requests import reference_for, request_of

TABLE = mixed_table()


def values_under(spec, key):
    """Every value under that key, at any depth."""
    if isinstance(spec, dict):
        yield from [spec[key]] if key in spec else []
        spec = list(spec.values())
    for inner in spec if isinstance(spec, list) else ():
        yield from values_under(inner, key)


def records(chart, mark):
    layers = [one for layers in values_under(chart.spec, "layer") for one in layers if one["mark"]["type"] == mark]
    return [row for one in layers for row in one["data"]["values"]]


def texts(chart):
    return [" ".join(one.itertext()) for one in ElementTree.fromstring(chart.to_svg()).findall(".//{*}text")]


@cache
def regression():
    models = {"ridge": fitted(Ridge(), "amount"), "shrunk": fitted(Ridge(500), "amount")}
    return Explainer(models, TABLE, target="amount")


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.__name__)
def test_every_method_has_a_chart_whose_fields_are_never_the_users(method):
    result = awkward.result(method, "amount")
    spec = json.loads(json.dumps(result.chart().spec, allow_nan=False))
    assert all(re.fullmatch("[a-z2]+", field) for field in values_under(spec, "field"))
    assert list(values_under(spec, "url")) == []
    assert result.findings()
    assert all(finding.endswith(".") for finding in result.findings())


def constant(frame):
    return np.zeros(len(frame))


@pytest.mark.parametrize("method", [method for method in METHODS if method is not Challenger], ids=lambda m: m.__name__)
def test_a_model_that_ignores_everything_can_be_shown(method):
    frame = pd.DataFrame({"same": 1.0, "incomplete": [np.nan, 2.0] * 10, "flag": [True, False] * 10, "y": 0.0})
    explainer = Explainer({"constant": constant}, frame, target="y", reference=reference_for(method, frame))
    result = explainer.run(request_of(method, groups_in="flag", goal={"min": 1}))
    assert not [
        word for word in texts(result.chart()) + result.findings() if re.search("(?i)\\bnan\\b|undefined", word)
    ]


def test_bars_hold_the_importances_and_their_intervals_in_order():
    result = regression().run(PermutationImportance())
    drawn = [(bar["label"], bar["value"], bar["low"], bar["high"]) for bar in records(result.chart(), "rect")]
    assert drawn == [(row.feature, row.difference, *row.interval) for m in result.models for row in m.importances]


def test_curves_hold_the_averages_and_a_missing_value_stands_apart():
    result = regression().run(PartialDependence(features=["gappy"], n_ice=0))
    chart, effect = result.chart(models="shrunk"), result.models[1].effects[0]
    expected = list(zip(effect.grid, effect.average["prediction"], strict=True))
    assert [(row["at"], row["value"]) for row in records(chart, "line")] == expected[:-1]
    assert [(row["at"], row["value"], row["series"]) for row in records(chart, "point")] == [(*expected[-1], 1)]
    assert {"gappy", "Predicted amount", "missing"} <= set(texts(chart))


def test_a_few_chosen_cases_are_named_beside_the_average():
    chart = regression().run(PartialDependence(features=["size"], ice_rows=[7, 3])).chart()
    assert {"Average", "Row at position 7", "Row at position 3", "ridge", "shrunk"} <= set(texts(chart))


def test_a_heat_map_puts_each_value_beside_its_own_labels():
    frame = pd.DataFrame({"n": [1, 2, 3] * 2, "level": ["a"] * 3 + ["b"] * 3})
    model = Explainer(lambda rows: rows["n"] + 10 * (rows["level"] == "b"), frame)
    chart = model.run(PartialDependence2D(pairs=[("n", "level")])).chart()
    at = {row["text"]: row for row in records(chart, "text")}
    for level, n, expected in [("a", "1", 1), ("a", "3", 3), ("b", "2", 12)]:
        cells = [
            c for c in records(chart, "rect") if c["x"] < at[n]["x"] < c["x2"] and c["y"] < at[level]["y"] < c["y2"]
        ]
        assert [cell["value"] for cell in cells] == [pytest.approx(expected)]


def test_a_waterfall_leads_from_the_average_to_the_prediction_whatever_is_left_out():
    result = regression().run(Shap(rows=[5]))
    steps, model = records(result.chart(models="ridge", features="size"), "rect"), result.models[0]
    assert [step["label"].split(" =")[0] for step in steps] == ["size", "all other features"]
    assert (steps[0]["start"], steps[1]["start"]) == (model.base_value["prediction"], steps[0]["value"])
    assert steps[1]["value"] == pytest.approx(model.predictions["prediction"][0])


@pytest.mark.parametrize(
    ("target", "order", "choice", "axis"),
    [
        ("passed", None, None, "Probability that passed is no"),  # which the model finds rarer
        ("passed", None, "yes", "Probability that passed is yes"),
        ("grade", GRADES, None, "Expected rank of grade"),
        ("grade", None, None, "Probability"),
    ],
)
def test_a_chart_shows_the_output_that_says_most_unless_told(target, order, choice, axis):
    explainer = Explainer(fitted(LogisticRegression(), target), TABLE, target=target, class_order=order)
    assert axis in texts(explainer.run(PartialDependence(features=["size"], n_ice=0)).chart(output=choice))


def test_of_many_features_the_leading_ones_are_drawn_and_any_can_be_asked_for():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 80))).add_prefix("x")
    explainer = Explainer(lambda rows: rows.to_numpy() @ 1.2 ** np.arange(80), frame)
    result = explainer.run(PartialDependence(n_ice=0, grid_size=3))
    drawn = {word for word in texts(result.chart()) if re.fullmatch("x[0-9]+", word)}
    assert len(drawn) == 12
    assert drawn > {f"x{n}" for n in range(72, 80)}
    assert "Shown: 12 of 80 features." in " ".join(next(values_under(result.chart().spec, "subtitle")))
    assert "x0" in texts(result.chart(features=["x0"]))


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"features": "sise"}, "no feature 'sise'. Did you mean 'size'"),
        ({"models": ["other"]}, "no model 'other'. Choose from 'ridge', 'shrunk'"),
        ({"output": "yes"}, "no output 'yes'. Leave out output"),
    ],
)
def test_an_unknown_name_is_refused_with_advice(choice, message):
    with pytest.raises(InvalidRequest, match=message):
        regression().run(PermutationImportance()).chart(**choice)


def test_a_chart_is_saved_by_its_suffix_and_shows_itself_in_a_notebook(tmp_path):
    chart = regression().run(Performance()).chart()
    for suffix in ("svg", "PNG", "json"):
        chart.save(tmp_path / f"chart.{suffix}")
    svg = ElementTree.parse(tmp_path / "chart.svg").getroot()
    size = struct.unpack(">II", (tmp_path / "chart.PNG").read_bytes()[16:24])
    assert size == (2 * int(svg.get("width")), 2 * int(svg.get("height")))
    assert json.loads((tmp_path / "chart.json").read_text()) == chart.spec
    assert chart._repr_mimebundle_(include=None, exclude=None) == {"image/svg+xml": chart.to_svg()}
    with pytest.raises(InvalidRequest, match=r"Use \.svg, \.png or \.json"):
        chart.save(tmp_path / "chart.gif")


def test_the_renderer_is_not_imported_until_something_is_drawn():
    code = """if True:
        import sys, pandas, explain, service.api.app
        frame = pandas.DataFrame({"x": [1.0, 2, 3], "y": [1.0, 2, 4]})
        result = explain.Explainer(lambda rows: rows["x"], frame, target="y").run(explain.Performance())
        result.findings(), result.to_csv()
        print(*{"vl_convert"} & set(sys.modules))
    """
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(categories=["L", "N", "P", "S"]) | st.just(" "), max_size=120), st.integers(30, 300))
def test_wrapped_text_fits_and_loses_nothing(name, width):
    lines = text.wrap(name, width)
    assert text.width(lines) <= width
    assert "".join(lines.split()) == "".join(name.split())


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e30, 1e30).filter(lambda x: x == 0 or abs(x) > 1e-30), max_size=4), st.integers(80, 300))
def test_any_axis_has_a_few_distinct_ticks_within_its_domain(values, width):
    low, high = span(values)
    marks = ticks((low, high), width)["values"]
    assert all(low <= value <= high for value in values)
    assert 2 <= len(set(marks)) == len(marks) <= 10
    assert all(low - (high - low) / 1e3 <= mark <= high + (high - low) / 1e3 for mark in marks)
