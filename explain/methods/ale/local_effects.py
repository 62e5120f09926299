"""Apley and Zhu's estimator. With `f` the prediction and `z_0 < ... < z_K` the edges of the bins:

    local effect k = the weighted mean, over the rows in (z_k-1, z_k], of f(row at z_k) - f(row at z_k-1)
    ALE(z_k)       = local effect 1 + ... + local effect k - c

The constant `c` gives the curve a mean of 0 over the rows. A local effect between two levels uses the rows of both.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from explain.core.grids import encode_grids, vary_each
from explain.core.sampling import Sample
from explain.core.workspace import Workspace
from explain.engines.base import Swap
from explain.methods.ale.bins import Bins
from explain.values import Floats, Ints


@dataclass(frozen=True)
class ChangeSums:
    """Weighted sums of the changes in prediction as rows move away from each grid point.

    Each array is `[point, output + 1]`, and its last column holds the sum of the weights.
    """

    to_next: Floats
    """On moving to the next point."""
    to_missing: Floats
    """On making the value missing. It means nothing unless the grid has a point for missing values."""

    def __add__(self, other: "ChangeSums") -> "ChangeSums":
        return ChangeSums(self.to_next + other.to_next, self.to_missing + other.to_missing)


def sum_changes(bins: Mapping[str, Bins], sample: Sample, workspace: Workspace) -> list[ChangeSums]:
    """For each feature, the sums over the sample's rows."""
    engine = workspace.bound.engine
    grids = {feature: feature_bins.grid for feature, feature_bins in bins.items()}
    donors, grid_swaps = encode_grids(grids, sample, workspace)
    swaps = (
        Swap(swap.columns, _points_to_predict(feature_bins))
        for swap, feature_bins in zip(grid_swaps, bins.values(), strict=True)
    )
    cases = workspace.bound.rows(sample.rows)

    sums = []
    for feature_bins, margins in zip(bins.values(), vary_each(engine, cases, donors, swaps), strict=True):
        predictions = workspace.outputs.extended(engine.link.respond(margins))
        sums.append(_change_sums(feature_bins, sample.weights, predictions))
    return sums


def accumulate(bins: Bins, sums: ChangeSums) -> Floats:
    """`[grid point, output]`: the accumulated local effects, with a mean of 0 over the rows."""
    n_points = len(bins.points)
    n_outputs = sums.to_next.shape[1] - 1
    if not n_points:
        return np.zeros((len(bins.grid), n_outputs))

    to_next = sums.to_next[: n_points - 1]
    local_effects = to_next[:, :-1] / to_next[:, -1:]
    effects = np.vstack([np.zeros(n_outputs), np.cumsum(local_effects, axis=0)])
    weights = bins.centring_weights
    if bins.has_missing:
        effects = np.vstack([effects, _effect_of_missing(effects, sums.to_missing[:n_points])])
        weights = np.append(weights, bins.missing)
    centred: Floats = effects - weights @ effects / weights.sum()
    return centred


def _effect_of_missing(effects: Floats, to_missing: Floats) -> Floats:
    """The mean, over the rows that have a value, of the effect at their point plus the change on making it missing."""
    changes = to_missing[:, :-1]
    weights = to_missing[:, -1]
    effect: Floats = (weights @ effects + changes.sum(axis=0)) / weights.sum()
    return effect


def _points_to_predict(bins: Bins) -> Ints:
    """`[row, variant]`: each row's adjacent points, and then the point for missing values if there is one."""
    adjacent = bins.adjacent_points()
    if not bins.has_missing:
        return adjacent
    return np.hstack([adjacent, np.full((len(adjacent), 1), len(bins.points))])


def _change_sums(bins: Bins, row_weights: Floats, predictions: Floats) -> ChangeSums:
    """`predictions` is `[row, variant, output]`, at `_points_to_predict`."""
    adjacent = bins.adjacent_points()
    weights = np.where(bins.positions >= 0, row_weights, 0)[:, None]
    at_adjacent = predictions[:, : adjacent.shape[1]]

    # The first and the last level have a neighbour on one side only.
    move_weights = np.where(np.diff(adjacent, axis=1) > 0, weights, 0)
    to_next = _sum_by_point(adjacent[:, :-1], np.diff(at_adjacent, axis=1), move_weights, len(bins.grid))

    own = slice(1, 2)  # A row's second point is its own level, or the upper edge of its bin.
    to_missing = _sum_by_point(adjacent[:, own], predictions[:, -1:] - at_adjacent[:, own], weights, len(bins.grid))
    return ChangeSums(to_next, to_missing)


def _sum_by_point(points: Ints, changes: Floats, weights: Floats, n_points: int) -> Floats:
    """`points` and `weights` are `[row, move]`, and `changes` is `[row, move, output]`."""
    weighted = [changes[:, :, output] * weights for output in range(changes.shape[2])]
    sums = [np.bincount(points.ravel(), terms.ravel(), n_points) for terms in [*weighted, weights]]
    return np.stack(sums, axis=1)
