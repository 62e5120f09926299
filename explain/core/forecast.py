"""How long a method will take, found before it starts: its count of predictions, times the model's speed.

A forecast serves progress, the order of jobs and the time limit. Nothing in a result depends on it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

import numpy as np

from explain.core.dimensions import N_SAMPLED_ROWS, Dimensions, SampledDimensions
from explain.core.workspace import Workspace
from explain.engines.base import Swap
from explain.engines.changed_rows import ChangedRows

Clock = Callable[[], float]
Options = Mapping[str, int]
# What the request alone shows of a job. Most are "unknown" until their models have been timed.
JobSize = Literal["small", "unknown", "large"]

MAX_SMALL_PREDICTIONS = 10_000
# An engine whose cost may be off by more than this calls the model itself, and so it is timed.
MAX_TRUSTED_COST_FACTOR = 2
# Timed calls grow until one takes about this long, or has this many predictions.
TRIAL_SECONDS = 0.05
MAX_TRIAL_PREDICTIONS = 8192
N_TRIAL_DONORS = 16
N_RETIMINGS = 2
# Work that is surely shorter than this is not worth timing more closely.
BRIEF_SECONDS = 1.0
# A forecast for several models counts as timed if this share of it is.
MIN_TIMED_SHARE = 0.9


class Reduction(NamedTuple):
    options: Options
    share: float
    """The share of the request's work that is left with these options."""


@dataclass(frozen=True)
class Forecast:
    seconds: float = 0
    """On one core."""
    is_timed: bool = False
    """False if it rests on an engine's nominal cost, which is often off several times over."""
    reductions: list[Reduction] = field(default_factory=list)
    """Smaller requests, the largest first."""
    least_share: float = 1
    """The share of `seconds` that it takes if the features that it chooses turn out the cheapest."""


class CountsPredictions(Protocol):
    """What a forecast needs of a method."""

    @property
    def needs_engine(self) -> bool: ...

    @property
    def needs_target(self) -> bool: ...

    @property
    def n_rows(self) -> int | None: ...

    def n_predictions(self, dimensions: Dimensions) -> float: ...


def round_numbers_below(limit: int, smallest: int) -> list[int]:
    """Such as 500, 200, 100, 50: descending, and none less than `smallest`."""
    numbers = [digit * 10**power for power in range(len(str(limit))) for digit in (1, 2, 5)]
    return [number for number in reversed(numbers) if smallest <= number < limit]


def combine(by_model: Sequence[Forecast]) -> Forecast:
    """One forecast from those of the models, which list the same reductions or none."""
    known = [forecast for forecast in by_model if forecast.seconds]
    if not known:
        return Forecast()
    seconds = sum(forecast.seconds for forecast in known)
    timed_seconds = sum(forecast.seconds for forecast in known if forecast.is_timed)
    reductions = []
    for index, (options, _) in enumerate(known[0].reductions):
        reduced_seconds = sum(forecast.seconds * forecast.reductions[index].share for forecast in known)
        reductions.append(Reduction(options, reduced_seconds / seconds))
    least_seconds = sum(forecast.seconds * forecast.least_share for forecast in known if forecast.is_timed)
    return Forecast(seconds, timed_seconds > MIN_TIMED_SHARE * seconds, reductions, least_seconds / seconds)


def forecast_model(
    method: CountsPredictions,
    reduced: Sequence[tuple[Options, CountsPredictions]],
    upper_bounds: Dimensions,
    clock: Clock,
    workspace: Workspace,
) -> Forecast:
    """One part: the forecast for one model. `reduced` holds the method with each set of smaller options."""
    try:
        engine = workspace.bound.engine if method.needs_engine else None
        if engine and engine.worst_cost_factor <= MAX_TRUSTED_COST_FACTOR:
            dimensions = upper_bounds
            is_timed = False
            n_predictions = max(method.n_predictions(dimensions), 1)
            seconds_each = engine.cost / engine.grid_speedup / 1e9
        else:
            dimensions = SampledDimensions(upper_bounds.study, workspace, labelled=method.needs_target)
            is_timed = True
            n_predictions = max(method.n_predictions(dimensions), 1)
            trial = _varying(workspace, dimensions) if engine else _predicting(workspace)
            seconds_each = _seconds_per_prediction(trial, n_predictions, clock)
    except Exception:
        # The trial's rows are not the method's. If the fault concerns the method too, its own stages will report it.
        return Forecast()
    seconds = n_predictions * seconds_each
    reductions = []
    for options, smaller in reduced:
        share = smaller.n_predictions(dimensions.assuming("dearest")) / n_predictions
        if not is_timed and "n_rows" in options:
            # A fast engine's time can fall more slowly than the count, though hardly more slowly than the rows.
            share = max(share, options["n_rows"] / dimensions.rows_up_to(method.n_rows))
        reductions.append(Reduction(options, share))
    least_share = method.n_predictions(dimensions.assuming("cheapest")) / n_predictions if is_timed else 0
    return Forecast(seconds, is_timed, reductions, least_share)


# Given about how many predictions to make, returns how many it will, and the call that makes them.
Trial = Callable[[int], tuple[int, Callable[[], object]]]


def _varying(workspace: Workspace, dimensions: Dimensions) -> Trial:
    """Rows with one feature changed. Some models predict such similar rows faster than unrelated ones."""
    bound = workspace.bound
    rows = workspace.sample(N_SAMPLED_ROWS, seed=0).rows
    feature = max(dimensions.features[:100], key=lambda name: dimensions.n_distinct([name], N_TRIAL_DONORS))
    donors = bound.rows(rows[:: max(len(rows) // N_TRIAL_DONORS, 1)][:N_TRIAL_DONORS])

    def trial(size: int) -> tuple[int, Callable[[], object]]:
        cases = bound.rows(np.resize(rows, max(size // N_TRIAL_DONORS, 1)))
        swap = Swap(bound.columns([feature]), np.arange(min(size, len(donors))))
        count = len(cases) + len(ChangedRows.of(swap, cases, donors))
        return count, lambda: bound.engine.vary(cases, donors, [swap])

    return trial


def _predicting(workspace: Workspace) -> Trial:
    """The model's own predictions, and a classifier's own labels."""
    model = workspace.model
    rows = workspace.sample(N_SAMPLED_ROWS, seed=0).rows

    def trial(size: int) -> tuple[int, Callable[[], object]]:
        frame = workspace.binding.frame(np.resize(rows, size))
        return size, lambda: (model.predict(frame), model.info.classes and model.predict_classes(frame))

    return trial


class _Timing(NamedTuple):
    n_predictions: int
    seconds: float
    call: Callable[[], object]


def _seconds_per_prediction(trial: Trial, n_predictions: float, clock: Clock) -> float:
    """The slope between a smaller and a larger call, which leaves out what any call costs."""

    def timed(count: int, call: Callable[[], object]) -> _Timing:
        start = clock()
        call()
        return _Timing(count, max(clock() - start, 1e-9), call)

    size = 4
    larger = timed(*trial(size))
    while True:
        smaller = larger
        size = min(int(size * np.clip(TRIAL_SECONDS / smaller.seconds, 3, 16)), MAX_TRIAL_PREDICTIONS)
        larger = timed(*trial(size))
        at_most = larger.seconds / larger.n_predictions
        if at_most * n_predictions < BRIEF_SECONDS:
            return at_most
        if larger.seconds - smaller.seconds > TRIAL_SECONDS / 2 or size == MAX_TRIAL_PREDICTIONS:
            break

    # A disturbance only ever adds time, so the least of a few timings is the truest.
    for _ in range(N_RETIMINGS):
        smaller = min(smaller, timed(smaller.n_predictions, smaller.call), key=lambda timing: timing.seconds)
        larger = min(larger, timed(larger.n_predictions, larger.call), key=lambda timing: timing.seconds)
    return max(larger.seconds - smaller.seconds, 0) / max(larger.n_predictions - smaller.n_predictions, 1)
