"""Ridge penalties that suit the rows, found without holding any out.

A penalty is the precision of a prior on the coefficients, and the best one makes the targets likeliest. By MacKay's
rule, it equals the degrees of freedom that its coefficients use, over their sum of squares in units of the noise. A
few rounds of fitting and applying the rule settle it.
"""

from typing import NamedTuple

import numpy as np

from explain.values import Floats, Ints

FIRST = 3.0
LEAST, MOST = 1e-5, 1e6
# Penalties have settled once a change would move the degrees of freedom by less than this share.
SETTLED = 0.04


class Fit(NamedTuple):
    coefficients: Floats
    """`[column, score]`."""
    intercepts: Floats
    information: Floats
    """The loss's second derivatives along one score's coefficients, with the intercepts free to follow."""
    squared_error: float | None = None
    """Of a regression, whose noise must be estimated too."""


def information(columns: Floats, curvatures: Floats) -> Floats:
    """From each row's second derivative along the score."""
    scaled, sums = columns * np.sqrt(curvatures), columns @ curvatures
    gram: Floats = scaled @ scaled.T - np.outer(sums / curvatures.sum(), sums)
    return gram


def solve(matrix: Floats, vector: Floats) -> Floats:
    """For a positive definite matrix."""
    from scipy.linalg.lapack import dposv

    return np.asarray(dposv(matrix.T, vector)[1]) if len(vector) else vector


def retuned(fit: Fit, penalties: Floats, kinds: Ints, n_rows: int) -> Floats | None:
    """Better penalties than those that gave `fit`, equal for columns of one kind; or None if they have settled."""
    from scipy.linalg.lapack import dpotrf, dtrtri

    root = dtrtri(dpotrf((fit.information + np.diag(penalties)).T, overwrite_a=True)[0], overwrite_c=True)[0]
    freedoms = (1 - penalties * np.einsum("ij,ij->i", root, root)).clip(1e-9, 1)
    noise = 1.0 if fit.squared_error is None else fit.squared_error / max(1, n_rows - 1 - freedoms.sum())
    # The scores of several classes add up to 0, so one of them is not free.
    squares = np.square(fit.coefficients).sum(axis=1) / max(1, fit.coefficients.shape[1] - 1)
    better = (noise * np.bincount(kinds, freedoms) / np.bincount(kinds, squares).clip(1e-200)).clip(LEAST, MOST)[kinds]
    moved = freedoms * penalties / (freedoms * penalties + (1 - freedoms) * better) - freedoms
    # With next to no noise, even a penalty that costs no freedom is the larger part of the error.
    is_open = np.abs(moved).sum() > SETTLED * (freedoms.sum() + 1) or (better < penalties / 100).any()
    return better if is_open else None
