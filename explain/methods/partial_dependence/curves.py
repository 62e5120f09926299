"""ICE curves and their mean, the partial dependence. With `f` the prediction:

    ICE_i(v) = f(row i with the feature set to v)
    PD(v)    = the weighted mean, over the rows i, of ICE_i(v)

An engine gives the sum of many curves faster than the curves themselves. So most rows are only summed (`sum_curves`),
and a few get their whole curves (`whole_curves`), from which come the ICE curves and the interval around the mean.
"""

from dataclasses import dataclass

import numpy as np

from explain.core.case_data import read_cases
from explain.core.cases import Cases
from explain.core.grids import GridsByFeature, encode_grids, vary_each
from explain.core.sampling import Sample
from explain.core.workspace import Workspace
from explain.engines.capabilities.row_sums import row_sums
from explain.methods.partial_dependence.disagreement import curves_disagree
from explain.stats.grids import cells
from explain.stats.intervals import Z_95
from explain.values import Cell, Floats, Ints

# The curves' variance is estimated from this many rows, which gives the interval's width to within a few percent.
N_VARIANCE_ROWS = 400


@dataclass(frozen=True)
class GroupedSample:
    """Rows that each belong to one group."""

    sample: Sample
    group_of_row: Ints
    n_groups: int

    def __getitem__(self, chosen: Ints) -> "GroupedSample":
        return GroupedSample(self.sample[chosen], self.group_of_row[chosen], self.n_groups)

    @property
    def weights(self) -> Floats:
        """`[row, group]`: a row's weight in its own group, and 0 in the others."""
        return np.eye(self.n_groups)[self.group_of_row] * self.sample.weights[:, None]


@dataclass(frozen=True)
class CurveSummary:
    """What the whole curves of some rows, and of the ICE cases, show about one feature."""

    ice: Floats
    """`[case, grid point, output]`."""
    ice_values: list[Cell]
    """Each case's own value of the feature."""
    ice_predictions: Floats
    """`[case, output]`: each case's own prediction, which is the same for every feature."""
    sums: Floats
    """`[group, grid point, output]`: the weighted sums of the rows' curves."""
    variance_of_mean: Floats
    """`[grid point, output]`: the variance of the weighted mean of the first `N_VARIANCE_ROWS` rows' curves."""
    disagree: bool
    """Whether the rows' curves differ so much that their mean hides the effect."""

    def half_width(self, n_rows: int) -> Floats:
        """`[grid point, output]`: half the width of a 95% interval around the mean of `n_rows` such curves."""
        return Z_95 * np.sqrt(self.variance_of_mean * min(1, N_VARIANCE_ROWS / n_rows))


def start_at_zero(curves: Floats) -> Floats:
    """Subtract from each of the curves `[curve, grid point, output]` its value at the first point."""
    return curves - curves[:, :1]


def sum_curves(grids: GridsByFeature, rows: GroupedSample, workspace: Workspace) -> list[Floats]:
    """For each feature, the weighted sums of the rows' curves, as `[group, grid point, output]`."""
    bound = workspace.bound
    donors, swaps = encode_grids(grids, rows.sample, workspace)
    totals = row_sums(bound.engine, bound.rows(rows.sample.rows), rows.weights, donors, swaps)
    return [workspace.outputs.extended(total) for total in totals]


def whole_curves(
    grids: GridsByFeature, rows: GroupedSample, ice: Cases, centered: bool, workspace: Workspace
) -> list[CurveSummary]:
    """For each feature, predict the curves of the rows, which are in random order, and of the ICE cases."""
    engine = workspace.bound.engine
    donors, swaps = encode_grids(grids, rows.sample, workspace)
    cases, ice_positions, ice_values = _with_ice_cases(rows.sample.rows, ice, grids, workspace)
    ice_predictions = _predict(cases[ice_positions], workspace)
    weights = rows.weights
    shares = rows.sample[:N_VARIANCE_ROWS].shares

    by_feature = []
    for feature, margins in zip(grids, vary_each(engine, cases, donors, swaps), strict=True):
        curves = workspace.outputs.extended(engine.link.respond(margins))
        if centered:
            curves = start_at_zero(curves)
        summary = CurveSummary(
            ice=curves[ice_positions],
            ice_values=ice_values[feature],
            ice_predictions=ice_predictions,
            sums=np.tensordot(weights.T, curves[: len(weights)], axes=1),
            variance_of_mean=_variance_of_mean(curves[: len(shares)], shares),
            disagree=curves_disagree(margins[: len(shares)], rows.sample[:N_VARIANCE_ROWS], workspace),
        )
        by_feature.append(summary)
    return by_feature


def _with_ice_cases(
    rows: Ints, ice: Cases, grids: GridsByFeature, workspace: Workspace
) -> tuple[Floats, Ints, dict[str, list[Cell]]]:
    """The encoded rows and the ICE cases that are not among them; each ICE case's position in those; and its values."""
    bound = workspace.bound
    binding = workspace.binding
    if ice.records:
        data = read_cases(workspace, ice)
        cases = np.vstack([bound.rows(rows), data.encoded])
        values = {feature: column.tolist() for feature, column in zip(binding.features, data.values, strict=True)}
        return cases, np.arange(len(rows), len(cases)), values
    distinct = list(dict.fromkeys([*rows.tolist(), *ice.rows.tolist()]))
    position_of = {row: position for position, row in enumerate(distinct)}
    positions = np.array([position_of[row] for row in ice.rows.tolist()], np.int64)
    values = {feature: cells(binding.column(feature).array.take(ice.rows)) for feature in grids}
    return bound.rows(np.array(distinct)), positions, values


def _predict(cases: Floats, workspace: Workspace) -> Floats:
    """`[case, output]`. Many models refuse to predict no rows."""
    if not len(cases):
        return np.empty((0, len(workspace.outputs.names)))
    return workspace.outputs.extended(workspace.bound.predict(cases))


def _variance_of_mean(curves: Floats, shares: Floats) -> Floats:
    """n / (n - 1) times the sum, over the n rows, of share² (curve - mean curve)²."""
    n_rows = len(shares)
    deviations = curves - np.tensordot(shares, curves, axes=1)
    return np.tensordot(shares**2, deviations**2, axes=1) * n_rows / max(1, n_rows - 1)
