"""How long a challenge will take: one split is timed on ever larger samples, and the growth is carried forward."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from math import log2

from explain.core.forecast import Clock, Forecast, Reduction, round_numbers_below
from explain.core.workspace import Workspace
from explain.methods.challenger.data import prepared_data
from explain.methods.challenger.evaluation import ContenderSpec, SplitSpec, evaluate
from explain.methods.challenger.options import Setup

# With fewer rows, the first splits end about as soon as the trials would.
MIN_TIMED_ROWS = 4000
FIRST_TRIAL_ROWS = 250
# The trials stop once one takes this long, or has this share of the rows.
TRIAL_SECONDS = 1.0
MAX_TRIAL_SHARE = 0.25
# Time grows as a power of the rows: the square at most, for a kernel method.
MAX_EXPONENT = 2.0
# Fixed costs hide some growth in small trials. Options that must fit allow for this much more.
EXPONENT_MARGIN = 0.5
FEW_SPLITS = 10


def untimed_forecast(n_splits: int) -> Forecast:
    return Forecast(reductions=[Reduction({"n_splits": n}, n / n_splits) for n in round_numbers_below(n_splits, 2)])


def timed_forecast(
    setup: Setup, contenders: Sequence[ContenderSpec], n_rows: int, n_splits: int, clock: Clock, workspace: Workspace
) -> Forecast:
    """One part. `n_rows` is the most rows that the challenge may use."""
    trials: dict[int, list[float]] = {}
    size = FIRST_TRIAL_ROWS
    # A small sample may lack a class or a group. A fault that concerns all rows is reported by the real stages.
    with suppress(Exception):
        n_rows = len(prepared_data(setup, workspace).sample)
    while size <= MAX_TRIAL_SHARE * n_rows:
        with suppress(Exception):
            trials[size] = _time_one_split(setup, contenders, size, clock, workspace)
        if len(trials) > 1 and sum(trials[max(trials)]) > TRIAL_SECONDS:
            break
        size *= 2
    if len(trials) < 2:
        return untimed_forecast(n_splits)

    smaller, larger = sorted(trials)[-2:]
    exponents = [
        min(max(log2(after / before) / log2(larger / smaller), 0), MAX_EXPONENT)
        for before, after in zip(trials[smaller], trials[larger], strict=True)
    ]

    def split_seconds(rows: int, margin: float = 0) -> float:
        if rows <= larger:
            return sum(trials[min(size for size in trials if size >= rows)])
        by_contender = zip(trials[larger], exponents, strict=True)
        return float(sum(seconds * (rows / larger) ** (exponent + margin) for seconds, exponent in by_contender))

    seconds = n_splits * split_seconds(n_rows)
    few_splits = min(n_splits, FEW_SPLITS)
    reductions = []
    for rows in [n_rows, *round_numbers_below(n_rows, FIRST_TRIAL_ROWS)]:
        options = {"n_rows": rows} if rows < n_rows else {}
        if few_splits < n_splits:
            options["n_splits"] = few_splits
        if options:
            # Comparing the contenders and fitting the winner take about as long as one more split.
            reductions.append(Reduction(options, (few_splits + 1) * split_seconds(rows, EXPONENT_MARGIN) / seconds))
    return Forecast(seconds, True, reductions)


def _time_one_split(
    setup: Setup, contenders: Sequence[ContenderSpec], n_rows: int, clock: Clock, workspace: Workspace
) -> list[float]:
    """Each contender's seconds."""
    on_sample = replace(setup, options=setup.options.model_copy(update={"n_rows": n_rows}))
    prepared_data(on_sample, workspace)
    seconds = []
    for contender in contenders:
        start = clock()
        evaluate(on_sample, contender, [SplitSpec(0)], workspace)
        seconds.append(max(clock() - start, 1e-9))
    return seconds
