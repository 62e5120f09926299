"""Forecasts and early failures, on a model whose only cost is a made-up time for each row that it predicts."""

import re
from functools import partial

import pytest

import explain
from explain import Explainer
from explain.core.forecast import Forecast
from explain.core.meter import TOTAL, Meter, Timed
from explain.core.parts import Part
from explain.core.stages import run_stages
from service.execution.control import TimeLimit
from service.execution.time_limit import too_slow
from tests.core.slow_models import FEATURES, table

SECONDS_PER_ROW = 1e-3
SECONDS_PER_CALL = 0.02
METHODS = [
    explain.Performance(),
    explain.Calibration(),
    explain.WeakSpots(),
    explain.Fairness(by="level"),
    explain.PermutationImportance(),
    explain.PermutationImportance(n_repeats="exact", n_rows=300),
    explain.PermutationImportance(n_repeats=30, groups={"both": ["flag", "level"]}),
    explain.PartialDependence(),
    explain.PartialDependence(features=["flag", "level"]),
    explain.PartialDependence2D(n_rows=500),
    explain.PartialDependence2D(pairs=[("a", "level")]),
    explain.Ale(),
    explain.Interactions(n_rows=300),
    explain.Shap(),
    explain.Shap(rows=list(range(20))),
    explain.Reasons(),
    explain.SurrogateTree(),
    explain.Report(),
]


class Stopwatch:
    """A model, and the clock that its predictions move."""

    def __init__(self):
        self.seconds = 0.0
        self.explainer = Explainer(self.predict, table(3000), target="y", n_workers=1)

    def predict(self, rows):
        self.seconds += SECONDS_PER_CALL + SECONDS_PER_ROW * len(rows)
        return rows["a"] * rows["b"] + rows[FEATURES].sum(axis=1)

    def forecast(self, method):
        stages = method.forecast(self.explainer.study, lambda: self.seconds)
        return run_stages(stages, lambda parts: list(map(self.explainer._setup.run_part, parts)))

    def time(self, method):
        start = self.seconds
        self.explainer.run(method)
        return self.seconds - start


@pytest.fixture(scope="module")
def stopwatch():
    watch = Stopwatch()
    watch.time(explain.Ale(n_rows=10))  # checks the engine
    return watch


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.method)
def test_the_forecast_is_near_and_the_options_that_are_named_fit(stopwatch, method):
    forecast = stopwatch.forecast(method)
    seconds = stopwatch.time(method)
    assert forecast.is_timed
    # Where the method has yet to choose its features, the forecast cannot know how long their grids are.
    assert 0.6 < forecast.seconds / seconds < (1.15 if forecast.least_share == 1 else 2)
    assert forecast.least_share * forecast.seconds < 1.15 * seconds

    limit = TimeLimit(seconds / 3, "the limit")
    error = too_slow(method, stopwatch.explainer.study, forecast.reductions, forecast.seconds, limit)
    options = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", str(error))}
    assert options
    assert limit.seconds / 20 < stopwatch.time(method.model_copy(update=options)) < limit.seconds


@pytest.mark.parametrize("n_workers", [1, 2])
def test_progress_never_falls_and_changes_no_number(stopwatch, n_workers):
    explainer = Explainer(stopwatch.predict, table(3000), target="y", n_workers=n_workers)
    report = explain.Report(n_rows=600, n_top=3)
    seen = []
    watched = explainer.run(
        report, lambda completed, total, seconds_left: seen.append((completed / total, seconds_left))
    )
    shares = [share for share, _ in seen]
    assert shares == sorted(shares)
    assert 0 < shares[-2] < 1
    assert seen[-1] == (1, 0)
    assert watched.sections == explainer.run(report).sections


def test_a_callback_need_not_take_the_time_left(stopwatch):
    seen = []
    stopwatch.explainer.run(explain.Performance(), lambda completed, total: seen.append((completed, total)))
    assert seen[-1] == (TOTAL, TOTAL)


class Run:
    """A stage of 100 like parts on two workers, on a clock of its own."""

    def __init__(self, forecast):
        self.now = 0.0
        self.n_ended = 0
        self.meter = Meter(lambda: self.now)
        self.meter.set_forecast(forecast, has_several_long_stages=False)
        self.meter.begin_stage([Part(0, partial(print))] * 100, n_workers=2)

    def end_two_parts(self, seconds, waited=0):
        self.now += seconds + waited
        for _ in range(2):
            self.meter.end_part(self.n_ended, Timed(None, seconds, elapsed=seconds + waited))
            self.n_ended += 1
        return self.meter.read()


def test_the_estimate_counts_down_before_any_part_has_ended_and_then_follows_the_parts():
    run = Run(Forecast(seconds=4000, is_timed=True))
    run.now = 10
    assert run.meter.read() == (5, 1990)
    run.now = 0
    assert run.end_two_parts(60).seconds_left == 49 * 60


def test_waiting_lengthens_the_estimate_but_is_no_reason_to_fail():
    run = Run(Forecast())
    readings = [run.end_two_parts(1, waited=9) for _ in range(25)]
    assert readings[-1].seconds_left == pytest.approx(250, rel=0.05)
    assert readings[-1].completed == pytest.approx(TOTAL / 2, rel=0.1)
    assert 10 < run.meter.least_seconds_left() < 25


def test_a_slow_first_part_on_each_worker_is_no_reason_to_fail():
    run = Run(Forecast())
    run.end_two_parts(30)
    assert run.meter.least_seconds_left() == 0
    run.end_two_parts(0.1)
    assert run.meter.least_seconds_left() < 48 * 0.1
