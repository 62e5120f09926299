"""The calibration slope: b in a regression of the target on the prediction, on the link scale (Cox, 1958).

    link(mean target) = a + b link(prediction)

It is a logistic regression for probabilities, a Poisson one under a log link, and least squares otherwise.
"""

import numpy as np

from explain.methods.calibration.outcomes import Link, Outcomes
from explain.models.links import sigmoid
from explain.stats.intervals import Interval, mean_intervals
from explain.values import Floats

MAX_STEPS = 40
# The steps are in standard deviations of the linked prediction, or for least squares of the target.
LEAST_STEP = 1e-8
MAX_STEP = 2
# Predictions whose spread is below this share of their size are equal but for rounding.
LEAST_SPREAD = 1e-7
MIN_ROWS = 3


def calibration_slope(outcomes: Outcomes) -> tuple[float | None, Interval | None]:
    """The slope and its 95% interval. There is none if either variable is constant, or if the classes are separated."""
    linked = _linked(outcomes.predicted, outcomes.link)
    # Probabilities of exactly 0 and 1 have no log-odds.
    is_used = np.isfinite(linked)
    linked = linked[is_used]
    observed = outcomes.observed[is_used]
    if len(linked) < MIN_ROWS or np.ptp(observed) == 0:
        return None, None
    shares = outcomes.weights[is_used] / outcomes.weights[is_used].sum()
    centred = linked - shares @ linked
    spread = np.sqrt(shares @ np.square(centred))
    if spread <= LEAST_SPREAD * np.abs(linked).max():
        return None, None

    unit = outcomes.deviation if outcomes.link == "identity" else 1.0
    if outcomes.link == "identity":
        observed = (observed - outcomes.mean_observed) / unit
    fit = _fit(centred / spread, observed, shares, outcomes.link)
    if fit is None:
        return None, None
    coefficient, influences = fit
    errors = mean_intervals(influences, shares)
    slope, lower, upper = (coefficient + np.array([0, errors.lower[0], errors.upper[0]])) * unit / spread
    return float(slope), (float(lower), float(upper))


def _linked(means: Floats, link: Link) -> Floats:
    with np.errstate(divide="ignore"):
        if link == "logit":
            return np.log(means) - np.log1p(-means)
        return np.log(means) if link == "log" else means


def _means_and_variances(margins: Floats, link: Link) -> tuple[Floats, Floats]:
    if link == "logit":
        probabilities = sigmoid(margins)
        return probabilities, probabilities * (1 - probabilities)
    if link == "log":
        rates = np.exp(np.minimum(margins, 300))
        return rates, rates
    return margins, np.ones_like(margins)


def _fit(x: Floats, observed: Floats, shares: Floats, link: Link) -> tuple[float, Floats] | None:
    """By Newton's method: the coefficient of x, and how far each row moves it. None if that does not converge."""
    intercept = _linked(np.array([shares @ observed]), link)[0]
    coefficient = 0.0
    for _ in range(MAX_STEPS):
        if not np.isfinite(intercept):
            return None
        means, variances = _means_and_variances(intercept + coefficient * x, link)
        curvatures = shares * variances
        total = curvatures.sum()
        if total <= 0:
            return None
        centre = curvatures @ x / total
        information = curvatures @ np.square(x - centre)
        if information <= LEAST_SPREAD**2 * total:
            return None
        influences = (x - centre) * (observed - means) / information
        step = shares @ influences
        intercept_step = shares @ (observed - means) / total - centre * step
        size = max(abs(step), abs(intercept_step))
        if size < LEAST_STEP:
            # A row with much leverage pulls the fit towards itself, and so hides some of its own residual.
            leverages = curvatures * (1 / total + np.square(x - centre) / information)
            influences /= np.maximum(1 - leverages, 1e-3)
            return float(coefficient + step), influences - shares @ influences
        damping = min(1, MAX_STEP / size)
        coefficient += damping * step
        intercept += damping * intercept_step
    return None
