import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from explain import Ale, Explainer, Interactions, PartialDependence, PartialDependence2D, Shap, WeakSpots
from explain.methods import METHODS
from service.cli import terminal
from tests.support.requests import reference_for, request_of

TABLE = pd.DataFrame({"a": [0, 1, 2, 3] * 6, "kind": ["x", "y", "z"] * 8})


def adding(rows):
    return 100 * rows["a"] + rows["kind"].map({"x": 10, "y": 310, "z": 160})


@pytest.fixture
def shown(capsys, monkeypatch):
    monkeypatch.setattr(terminal, "PIPE_WIDTH", 80)

    def show(result):
        terminal.print_result(result, with_tables=True)
        lines = capsys.readouterr().out.splitlines()
        assert max(map(len, lines)) <= 80
        return [re.split(" {2,}", line) for line in lines]

    return show


@pytest.mark.parametrize(
    ("method", "rows"),
    [
        (PartialDependence(), [["a", "sum"], ["0", "160"], ["3", "460"], ["y", "460"], ["x", "160"]]),
        (PartialDependence(features=["a"], by="kind"), [["a", "x", "y", "z"], ["2", "210", "510", "360"]]),
        (Ale(), [["y", "150"], ["z", "0"], ["x", "−150"]]),
        (PartialDependence2D(pairs=[("a", "kind")]), [["kind", *"0123"], ["y", "310", "410", "510", "610"]]),
        (Shap(rows=[1]), [["kind = y", "+150"], ["a = 1", "−50"]]),
        (Shap(), [["a", "100"], ["kind", "100"]]),
    ],
)
def test_tables_hold_the_numbers_of_a_known_function(shown, method, rows):
    lines = shown(Explainer({"sum": adding}, TABLE).run(method))
    assert [row for row in rows if row not in lines] == []


def test_a_pure_interaction_is_all_of_the_variance(shown):
    table = pd.DataFrame({"a": [-1, -1, 1, 1], "b": [-1, 1, -1, 1]})
    assert ["a × b", "100%", "2.00"] in shown(Explainer(lambda rows: 2 * rows.a * rows.b, table).run(Interactions()))


def test_a_long_grid_is_thinned_to_its_ends_and_its_missing_point(shown):
    table = pd.DataFrame({"a": [*range(40), np.nan]})
    lines = shown(Explainer(lambda rows: 10 * rows["a"].fillna(-1), table).run(PartialDependence()))
    rows = [line for line in lines if len(line) == 2][2:]
    assert (len(rows), rows[0], rows[-2:]) == (11, ["0", "0"], [["39", "390"], ["(missing)", "−10"]])


def test_a_wide_table_comes_in_groups_of_columns_with_no_number_cut(shown):
    models = {f"model {n}": lambda rows, n=n: n * 1_000_000 + 1000 * rows["a"] for n in range(1, 21)}
    lines = shown(Explainer(models, TABLE).run(PartialDependence(features=["a"])))
    assert [cell for line in lines if line[0] == "3" for cell in line[1:]] == [f"{n},003,000" for n in range(1, 21)]


def test_names_are_neither_markup_nor_commands_to_the_terminal(shown):
    table = pd.DataFrame({"[bold]a\x1b[2J": [0.0, 1, 2]})
    lines = shown(Explainer(LinearRegression().fit(table, [0, 1, 2]), table).run(PartialDependence()))
    assert r"[bold]a\x1b[2J" in [line[0] for line in lines]
    assert not any("\x1b" in cell for line in lines for cell in line)


@pytest.mark.parametrize("kind", METHODS)
def test_every_method_has_a_table_for_a_model_of_many_classes(shown, kind):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(90, 2)), columns=["a name that is rather too long for a column", "b"])
    table = rows.assign(y=pd.qcut(rows.sum(axis=1), 3, labels=["the lowest class", "middle", "top"]).astype(str))
    options = {"scale": "response", "n_splits": 2, "candidates": [{"learner": "tree"}]}
    method = request_of(kind, groups_in="b", goal={"output": "top"}, **options)
    model = LogisticRegression().fit(rows, table["y"])
    lines = shown(Explainer(model, table, target="y", reference=reference_for(kind, table)).run(method))
    has_table = any(set(line[0]) == {"─"} for line in lines)
    assert has_table or kind is WeakSpots  # This model has none to list.
    assert ["Findings"] in lines
