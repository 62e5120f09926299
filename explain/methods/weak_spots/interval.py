"""The 95% interval for a slice's mean loss.

Losses are very skewed, and a slice may have few measuring rows. Those often lack the largest losses, and then show
both too low a mean and too little spread. So the mean is taken to follow a gamma distribution, whose spread relative to
its mean is estimated from all the slice's rows. The interval's level still comes from the measuring rows alone.
"""

import numpy as np
from scipy.special import gammaincinv

from explain.stats.intervals import Z_95, Interval, effective_sizes, t_quantiles
from explain.values import Floats

# One row can make up all of a mean but no more, so a smaller shape than this only makes the upper end overflow.
MIN_SHAPE = 0.5


def loss_interval(mean: float, measuring_weights: Floats, losses: Floats, weights: Floats) -> Interval:
    """`mean` is that of the measuring rows. `losses` and `weights` are of all the slice's rows."""
    shares = weights / weights.sum()
    relative = losses / (shares @ losses or 1)
    # A heavy row pulls the mean towards itself, and so hides some of its own deviation.
    terms = np.square(shares * (relative - 1)) / np.maximum(1 - shares, 1e-12)
    if mean == 0 or terms.sum() < 1e-24:
        return mean, mean
    relative_variance = terms.sum() * effective_sizes(weights)[0] / effective_sizes(measuring_weights)[0]

    # Heavy tails make that variance less certain, as in Satterthwaite's degrees of freedom.
    kurtosis = np.square(terms / terms.sum()).sum() - 1 / len(terms)
    degrees = np.clip(2 / max(kurtosis, 1e-12), 1, len(terms) - 1)
    widening = float(t_quantiles(degrees)) / Z_95
    shape = max(1 / (relative_variance * widening**2), MIN_SHAPE)
    lower, upper = mean * shape / gammaincinv(shape, [0.975, 0.025])
    return float(lower), float(upper)
