"""Why a slice's loss is high: because the model is wrong there, or because its rows are hard to predict.

The model is called wrong only if the rows outside the search show a gap that is both material and beyond chance.
"""

from dataclasses import dataclass

import numpy as np

from explain.methods.weak_spots.result import Diagnosis
from explain.methods.weak_spots.row_errors import RowErrors
from explain.methods.weak_spots.split import Split
from explain.stats.intervals import mean_intervals
from explain.values import Bools, Floats, Ints

# A gap must lie this many times as far from 0 as from the end of its 95% interval, which is about 3 standard errors.
MIN_GAP_IN_MARGINS = 1.5
MIN_GAP_Z = 2.5
# A material gap in a probability: this much, or this share of its distance from 0 or 1.
PROBABILITY_GAP = 0.05
RELATIVE_PROBABILITY_GAP = 0.25
# A material gap in a number: this share of the slice's RMSE, or of its mean if it is a count or an amount.
GAP_IN_ERRORS = 0.25
RELATIVE_GAP = 0.15
# A material excess, as the ratio of the loss to the expected loss.
EXCESS_RATIO = 1.3
# A classifier is not cleared of a fault while its probabilities could be off by this much.
MAX_DOUBT = 0.15

FAULTS: tuple[Diagnosis, ...] = ("too_high", "too_low", "overconfident")


@dataclass(frozen=True)
class _Gap:
    """The mean of some differences, with its 95% interval."""

    mean: float
    lower: float
    upper: float

    @classmethod
    def of(cls, differences: Floats, weights: Floats) -> "_Gap":
        estimates = mean_intervals(differences, weights)
        return cls(float(estimates.values[0]), float(estimates.lower[0]), float(estimates.upper[0]))

    @property
    def is_clear(self) -> bool:
        margin = self.mean - self.lower if self.mean > 0 else self.upper - self.mean
        return abs(self.mean) > MIN_GAP_IN_MARGINS * margin


def output_of_interest(errors: RowErrors, inside: Bools, split: Split) -> int:
    """A regressor's one output, the positive class of two, or the class that is furthest off in the search rows."""
    n_outputs = errors.predictions.shape[1]
    if n_outputs <= 2:
        positive = errors.truth.outputs.positive
        return n_outputs - 1 if positive is None else positive
    rows = np.flatnonzero(inside[split.search])
    weights = split.weights[rows]
    gaps = np.bincount(errors.truth.classes[rows], weights, n_outputs) - weights @ errors.predictions[rows]
    return int(np.abs(gaps).argmax())


def diagnose(errors: RowErrors, inside: Bools, output: int, split: Split) -> Diagnosis:
    """`inside` has an entry for each of the split's rows."""
    if errors.expected is None:
        return "unclear"
    rows = split.n_search + np.flatnonzero(inside[split.held_out])
    rest = split.n_search + np.flatnonzero(~inside[split.held_out])
    weights = split.weights[rows]
    bias = _Gap.of(errors.predictions[rows, output] - errors.targets(output)[rows], weights)
    if bias.is_clear and _is_fault(bias.mean, errors, rows, output, weights):
        return "too_high" if bias.mean > 0 else "too_low"

    def mean(values: Floats, chosen: Ints) -> float:
        return float(np.average(values[chosen], weights=split.weights[chosen]))

    expected = mean(errors.expected, rows)
    is_expected_higher = expected > mean(errors.expected, rest)
    excess = _Gap.of(errors.losses[rows] - errors.expected[rows], weights)
    has_excess = mean(errors.losses, rows) > EXCESS_RATIO * expected
    if errors.is_regression:
        if not is_expected_higher or (has_excess and excess.lower > 0):
            return "imprecise"
        return "unclear" if has_excess else "large_values"
    if has_excess:
        return "overconfident" if excess.is_clear else "unclear"
    # Far fewer errors than it expects mean that its doubt is misplaced, as on rows that it was trained on.
    is_doubt_right = EXCESS_RATIO * mean(errors.losses, rows) >= expected
    is_cleared = is_expected_higher and is_doubt_right and max(-bias.lower, bias.upper) <= MAX_DOUBT
    return "hard" if is_cleared else "unclear"


def _is_fault(bias: float, errors: RowErrors, rows: Ints, output: int, weights: Floats) -> bool:
    """Whether the bias is material, and also beyond the variation that the predictions lead one to expect.

    Rows that happen to hold no rare event vary too little for their own interval to show that.
    """
    shares = weights / weights.sum()
    predictions = errors.predictions[rows, output]
    mean_prediction = float(shares @ predictions)
    if errors.variances is None:
        variances = np.maximum(predictions * (1 - predictions), 0)
        material = min(PROBABILITY_GAP, RELATIVE_PROBABILITY_GAP * min(mean_prediction, 1 - mean_prediction))
    else:
        variances = errors.variances[rows]
        material = GAP_IN_ERRORS * float(shares @ np.square(predictions - errors.truth.observed[rows])) ** 0.5
        if errors.is_amount:
            material = min(material, RELATIVE_GAP * abs(mean_prediction))
    return abs(bias) >= max(material, MIN_GAP_Z * float(np.square(shares) @ variances) ** 0.5)
