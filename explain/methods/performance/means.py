"""The mean prediction against the mean target, and whether the two are far apart."""

import numpy as np

from explain.methods.performance.result import Mean
from explain.models.info import POISSON_POWER
from explain.stats.estimates import Estimate, MeanEstimate
from explain.stats.intervals import standard_error
from explain.stats.metrics import MetricEstimates, proportion
from explain.stats.truth import Truth
from explain.values import Floats

# Means are far apart if they differ by this many standard errors. It is strict, since every class is tested.
N_STANDARD_ERRORS = 3.5
# They must also differ by this share of the target's mean, or else by this share of its standard deviation.
SHARE_OF_MEAN = 0.1
SHARE_OF_DEVIATION = 0.25
# A smaller difference between shares may be the rounding of float32.
ROUNDING = 1e-6


def compare_means(predictions: Floats, truth: Truth, weights: Floats) -> list[Mean]:
    """One for each output. Decision scores are not in the target's units, so they have none."""
    outputs = truth.outputs
    if outputs.scale == "score":
        return []
    shares = weights / weights.sum()
    if outputs.classes is None:
        return [_of_numbers(predictions[:, 0], truth.observed, shares, outputs.deviance_power == POISSON_POWER)]
    classes = truth.classes
    return [
        _of_class(name, predictions[:, position], (classes == position).astype(np.float64), shares)
        for position, name in enumerate(outputs.classes)
    ]


def _of_numbers(predicted: Floats, observed: Floats, shares: Floats, are_counts: bool) -> Mean:
    prediction = float(shares @ predicted)
    target = float(shares @ observed)
    noise = standard_error(predicted - observed, shares)
    tolerance = SHARE_OF_DEVIATION * float(np.sqrt(shares @ np.square(observed - target)))
    if observed.min() >= 0 and target > 0:
        tolerance = min(tolerance, SHARE_OF_MEAN * target)
        if prediction > target:
            # Rows that happen to lack large targets understate the noise, so it is scaled up to the predicted mean.
            # That of counts grows with the root of the mean, and that of amounts with the mean itself.
            ratio = prediction / target
            noise = standard_error(predicted / ratio - observed, shares) * (ratio**0.5 if are_counts else ratio)
    # A target that never varies shows nothing of its noise.
    is_far_off = np.ptp(observed) > 0 and abs(prediction - target) > max(N_STANDARD_ERRORS * noise, tolerance)
    return Mean(output="prediction", prediction=prediction, target=target, is_far_off=bool(is_far_off))


def _of_class(name: str, probabilities: Floats, is_class: Floats, shares: Floats) -> Mean:
    prediction = float(shares @ probabilities)
    target = float(shares @ is_class)
    # With few rows of the class, the residuals understate the noise that the probabilities themselves imply.
    implied_variance = np.square(shares) @ np.abs(probabilities * (1 - probabilities))
    noise = max(standard_error(probabilities - is_class, shares), float(np.sqrt(implied_variance)))
    tolerance = SHARE_OF_MEAN * min(target, 1 - target)
    is_far_off = abs(prediction - target) > max(N_STANDARD_ERRORS * noise, tolerance, ROUNDING)
    return Mean(output=name, prediction=prediction, target=target, is_far_off=is_far_off)


def headline_mean(means: list[Mean], positive: int | None) -> Mean | None:
    """That of the positive class. Without one, that of the rarest class in the rows, which class weights move most."""
    if positive is not None and means:
        return means[positive]
    return min(means, key=lambda mean: (mean.target == 0, mean.target), default=None)


def estimate_means(predictions: Floats, output: int, truth: Truth, weights: Floats) -> MetricEstimates:
    """The metrics `mean_prediction` and `mean_target`, for the output at this position."""

    def mean_of(values: Floats, limits: tuple[float, float]) -> Estimate:
        return MeanEstimate(float((weights / weights.sum()) @ values), weights, values, limits=limits)

    def limits_of(values: Floats) -> tuple[float, float]:
        return (0 if values.min() >= 0 else -np.inf, np.inf)

    predicted = predictions[:, output]
    if truth.outputs.classes is None:
        return {
            "mean_prediction": mean_of(predicted, limits_of(predicted)),
            "mean_target": mean_of(truth.observed, limits_of(truth.observed)),
        }
    return {"mean_prediction": mean_of(predicted, (0, 1)), "mean_target": proportion(truth.classes == output, weights)}
