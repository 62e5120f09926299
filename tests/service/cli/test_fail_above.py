"""`--fail-above` turns a result's figure into an exit code."""

import json

import pandas as pd
import pytest

from service.cli import outputs

COMMAND = "compare linear.skops later.csv --reference flats.csv"


@pytest.fixture
def later(explain):
    """The flats, after the feed of their areas has stuck at one value."""
    pd.read_csv("flats.csv").assign(area=62).to_csv("later.csv", index=False)


@pytest.mark.usefixtures("later")
def test_only_a_figure_above_the_limit_fails_and_the_result_is_still_given(explain):
    change = json.loads(explain(f"{COMMAND} --json").out)["driver_change"]
    assert explain(f"{COMMAND} --fail-above {change!r}").code == 0

    failed = explain(f"{COMMAND} --fail-above 0.1 -o result.csv")
    assert failed.code == 3
    assert "The values of area changed greatly" in failed.out
    assert f"driver_change is {change:.6g}, which is above 0.1." in failed.err
    assert pd.read_csv("result.csv")["psi"].max() > 1


@pytest.mark.usefixtures("later")
def test_a_closed_pipe_does_not_hide_the_failure(explain, monkeypatch):
    def write_result(*arguments, **keywords):
        raise BrokenPipeError

    monkeypatch.setattr(outputs, "write_result", write_result)
    monkeypatch.setattr("service.cli.analysis.discard_output", lambda: None)
    assert explain(f"{COMMAND} --fail-above 0.1").code == 3


@pytest.mark.parametrize(
    "line",
    ["compare linear.skops forest.skops flats.csv --fail-above nan", "ale linear.skops flats.csv --fail-above 1"],
)
def test_a_limit_that_could_never_fail_is_refused(explain, line):
    outcome = explain(line)
    assert outcome.code == 2
    assert "--fail-above" in outcome.err
