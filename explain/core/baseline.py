"""What a model that has learnt nothing from the features would predict."""

import numpy as np

from explain.core.offsets import read_offsets
from explain.core.sampling import Sample
from explain.core.workspace import Workspace
from explain.models import links
from explain.models.offsets import offset_link
from explain.stats.constant import constant_prediction
from explain.values import Floats

_LOGISTIC = links.GlmLink(lambda mean: np.log(mean / (1 - mean)), links.sigmoid)


def baseline_predictions(workspace: Workspace, sample: Sample) -> Floats:
    """`[row, output]`: a constant, whose mean is the target's.

    Any offset is added to it, as in a GLM's null model. Otherwise a model would get the credit for the exposures.
    """
    truth = workspace.truth[sample.rows]
    constant = constant_prediction(truth, sample.weights)
    if workspace.roles.offset is None or np.ptp(truth.observed) == 0:
        return np.tile(constant, (len(sample), 1))

    model = workspace.model
    offsets = read_offsets(workspace.dataset, workspace.roles.offset)[sample.rows]
    shifts = model.offset_rule.shifts(offsets)[:, None]
    link = offset_link(model.info)
    if link is links.IDENTITY:
        predictions: Floats = constant + shifts - sample.shares @ shifts
    elif link is links.LOG:
        exposures = np.exp(shifts - shifts.max())
        predictions = constant * exposures / (sample.shares @ exposures)
    else:
        glm_link = links.GLM_LINKS.get(model.info.link, _LOGISTIC)
        probabilities = _probabilities_with_mean(constant[-1], shifts, sample.shares, glm_link)
        predictions = links.with_complement(probabilities) if model.info.classes else probabilities
    return predictions


def _probabilities_with_mean(mean: float, shifts: Floats, shares: Floats, link: links.GlmLink) -> Floats:
    """The inverse link of the shifts, plus the intercept that gives them this mean."""
    from scipy.optimize import brentq

    mean = float(np.clip(mean, 1e-12, 1 - 1e-12))

    def miss(intercept: float) -> float:
        return float(shares @ link.inverse(intercept + shifts[:, 0])) - mean

    centre = float(link.function(np.array(mean)))
    intercept = brentq(miss, centre - shifts.max() - 1, centre - shifts.min() + 1)
    return link.inverse(intercept + shifts)
