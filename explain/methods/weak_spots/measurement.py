"""A confirmed slice's figures. The measuring rows had no part in choosing it, so they do not flatter it."""

import numpy as np

from explain.methods.weak_spots.columns import Slice, members
from explain.methods.weak_spots.diagnosis import FAULTS, diagnose, output_of_interest
from explain.methods.weak_spots.interval import loss_interval
from explain.methods.weak_spots.result import WeakSpot
from explain.methods.weak_spots.row_errors import RowErrors
from explain.methods.weak_spots.split import Split
from explain.methods.weak_spots.texts import slice_text, where_filter
from explain.stats.intervals import Interval, proportion_intervals
from explain.stats.losses import LOSSES
from explain.values import Bools, Floats, Ints

MIN_MEASURING_ROWS = 8


def measure(rules: Slice, errors: RowErrors, split: Split) -> WeakSpot | None:
    """None if too few of the measuring rows lie inside it, or outside."""
    inside = members(rules, slice(None), len(split.weights))
    rows = split.measuring.start + np.flatnonzero(inside[split.measuring])
    rest = split.measuring.start + np.flatnonzero(~inside[split.measuring])
    if min(len(rows), len(rest)) < MIN_MEASURING_ROWS:
        return None
    power = LOSSES[errors.loss].power

    def mean(values: Floats, chosen: Ints = rows) -> float:
        return float(np.average(values[chosen], weights=split.weights[chosen]))

    output = output_of_interest(errors, inside, split)
    diagnosis = diagnose(errors, inside, output, split)
    has_means = errors.expected is not None
    mean_prediction = mean(errors.predictions[:, output])
    mean_target = mean(errors.targets(output))
    # A sentence must not say one thing and its figures the opposite.
    if diagnosis == ("too_low" if mean_prediction > mean_target else "too_high"):
        diagnosis = "unclear"

    conditions = [rule.condition() for rule in rules]
    lower, upper = _interval(errors, rows, inside, split)
    return WeakSpot(
        text=slice_text(conditions),
        features=[condition.feature for condition in conditions],
        conditions=conditions,
        where=where_filter(conditions),
        n_rows=int(split.n_copies[inside].sum()),
        share=float(split.weights[inside].sum() / split.weights.sum()),
        n_measuring_rows=len(rows),
        loss=mean(errors.losses) ** power,
        interval=(lower**power, upper**power),
        rest_loss=mean(errors.losses, rest) ** power,
        expected_loss=None if errors.expected is None else mean(errors.expected) ** power,
        loss_of_all_rows=mean(errors.losses, np.flatnonzero(inside)) ** power,
        diagnosis=diagnosis,
        is_model_wrong=diagnosis in FAULTS,
        output=errors.truth.outputs.names[output] if has_means else None,
        mean_prediction=mean_prediction if has_means else None,
        mean_target=mean_target if has_means else None,
    )


def _interval(errors: RowErrors, rows: Ints, inside: Bools, split: Split) -> Interval:
    """For the mean loss of `rows`, which are the slice's measuring rows."""
    losses = errors.losses[rows]
    weights = split.weights[rows]
    # Besides the error rate, this is the Brier score of a model that gives only labels.
    if ((errors.losses == 0) | (errors.losses == 1)).all():
        estimates = proportion_intervals(losses > 0, weights)
        return float(estimates.lower[0]), float(estimates.upper[0])
    mean = float(np.average(losses, weights=weights))
    lower, upper = loss_interval(mean, weights, errors.losses[inside], split.weights[inside])
    return lower, max(min(upper, errors.largest_possible_loss), mean)
