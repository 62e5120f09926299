"""Whether single rows' curves tell another story than their mean.

A link bends the curves of a model that merely adds effects, so they are compared before it. Where that scale is out of
reach, as for a forest's probabilities, only curves that run against each other count: no link can cause that.
"""

from collections.abc import Sequence

import numpy as np

from explain.analysis.method import Brief
from explain.analysis.workspace import Workspace
from explain.engines.links import IDENTITY, before_link
from explain.errors import listed
from explain.values import Floats, Note

N_POINTS = 8
N_ROWS = 200
# The mean misses at least this share of the curves' movement,
MISSED_SHARE = 0.45
# and what it misses is at least this share of the variance of the predictions.
LEAST_SIZE = 0.04


def curves_disagree(margins: Floats, weights: Floats, workspace: Workspace) -> bool:
    """`margins` is `[row, grid point, margin]`, with the rows in random order."""
    points = np.linspace(0, margins.shape[1] - 1, min(N_POINTS, margins.shape[1])).round().astype(np.int64)
    margins, shares = margins[:N_ROWS, points], weights[:N_ROWS] / weights[:N_ROWS].sum()
    link, info = workspace.bound.engine.link, workspace.model.info
    if info.scale != "probability" or link.name == info.link != "identity":
        return _differ(before_link(link, info.link).respond(margins), shares)
    probabilities = link.respond(margins)
    # With several classes, adding effects can raise a class in some rows and lower it in others, but not its logarithm.
    logarithms = before_link(IDENTITY, "softmax").respond(probabilities)
    return _differ(probabilities, shares) and _cancel(probabilities, shares) and _differ(logarithms, shares, 0)


def _differ(curves: Floats, shares: Floats, missed_share: float = MISSED_SHARE) -> bool:
    def variance(values: Floats) -> float:
        return float(shares @ (values**2).sum(axis=(1, 2)))

    def less_mean(values: Floats) -> Floats:
        return values - (shares @ values.reshape(len(shares), -1)).reshape(values.shape[1:])

    moves = curves - curves.mean(axis=1, keepdims=True)
    missed = less_mean(moves)
    whole = variance(moves) + variance(less_mean(curves - moves)) * curves.shape[1]
    is_real = variance(missed) > 1e-20 * variance(curves)  # and not rounding
    return is_real and variance(missed) >= max(missed_share * variance(moves), LEAST_SIZE * whole)


def _cancel(curves: Floats, shares: Floats) -> bool:
    changes = (curves[:, :, None] - curves[:, None]).reshape(len(shares), -1)
    return bool(np.abs(shares @ changes).sum() <= (1 - MISSED_SHARE) * (shares @ np.abs(changes)).sum())


def disagreement_notes(brief: Brief, features: Sequence[str]) -> list[Note]:
    message = (
        f"Single rows respond to {listed(features)} in such different ways that the average curve describes few of "
        "them. Look at the ICE curves, split the average with by, or find the other feature with interactions."
    )
    return [brief.note("ice-disagree", message)] if features else []
