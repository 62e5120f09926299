"""The parts of a job that move features along grids: for single cases, and summed over rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from explain.analysis.cases import Record, case_values, encode_cases
from explain.analysis.disagreement import curves_disagree
from explain.analysis.sampling import Sample
from explain.analysis.workspace import Workspace
from explain.engines.base import Swap
from explain.values import Cell, Floats, Ints


@dataclass(frozen=True)
class Grids:
    """Each feature's grid as an engine takes it. One call encodes them all, since features are treated alone."""

    donors: Floats
    swaps: list[Swap]

    @classmethod
    def encode(cls, grids: Mapping[str, Sequence[Cell]], sample: Sample, workspace: Workspace) -> "Grids":
        bound = workspace.bound
        swaps = [Swap(bound.columns([feature]), np.arange(len(grid))) for feature, grid in grids.items()]
        return cls(bound.cases(grids, like_row=int(sample.rows[0])), swaps)


@dataclass(frozen=True)
class Grouped:
    sample: Sample
    members: Ints
    n_groups: int

    def __getitem__(self, chosen: slice | Ints) -> "Grouped":
        return Grouped(self.sample[chosen], self.members[chosen], self.n_groups)

    @property
    def weights(self) -> Floats:
        """`[row, group]`."""
        return np.eye(self.n_groups)[self.members] * self.sample.weights[:, None]


def summed_curves(grids: Mapping[str, Sequence[Cell]], rows: Grouped, workspace: Workspace) -> list[Floats]:
    """For each feature, `[group, grid point, output]`."""
    bound, encoded = workspace.bound, Grids.encode(grids, rows.sample, workspace)
    totals = bound.engine.total(bound.rows(rows.sample.rows), rows.weights, encoded.donors, encoded.swaps)
    return [workspace.outputs.extended(total) for total in totals]


@dataclass(frozen=True)
class CloseUp:
    """Whole curves of a few rows. Lists have an item for each feature."""

    predictions: Floats
    """`[case, output]`."""
    values: list[list[Cell]]
    """The cases' own values."""
    ice: list[Floats]
    """`[case, grid point, output]`."""
    totals: list[Floats]
    """As from `summed_curves`, for the sampled rows."""
    spreads: list[Floats]
    """`[grid point, output]`: the variance of the weighted mean of the sampled rows' curves."""
    disagreeing: list[str]
    """The features along which the sampled rows' curves are unlike their mean."""


def close_up(
    grids: Mapping[str, Sequence[Cell]],
    rows: Grouped,
    ice_rows: Sequence[int],
    records: Sequence[Record] | None,
    centered: bool,
    workspace: Workspace,
) -> CloseUp:
    bound, extended, encoded = workspace.bound, workspace.outputs.extended, Grids.encode(grids, rows.sample, workspace)
    shown = encode_cases(workspace, ice_rows, records)
    blocks = list(bound.engine.blocks(np.vstack([shown, bound.rows(rows.sample.rows)]), encoded.donors, encoded.swaps))
    shares, weights, n_rows = rows.sample.shares, rows.weights, len(rows.sample)
    ice, totals, spreads, disagreeing = [], [], [], []
    for index, feature in enumerate(grids):
        margins = np.concatenate([margins[index] for _, margins in blocks])
        if curves_disagree(margins[len(shown) :], shares, workspace):
            disagreeing.append(feature)
        curves = extended(bound.engine.link.respond(margins))
        curves = curves - curves[:, :1] if centered else curves
        sampled = curves[len(shown) :]
        ice.append(curves[: len(shown)].copy())
        totals.append(np.tensordot(weights.T, sampled, axes=1))
        deviations = sampled - np.tensordot(shares, sampled, axes=1)
        spreads.append(np.tensordot(shares**2, deviations**2, axes=1) * n_rows / max(1, n_rows - 1))
    predictions = extended(bound.predict(shown)) if len(shown) else np.empty((0, len(workspace.outputs.names)))
    values = [case_values(workspace, feature, ice_rows, records) for feature in grids]
    return CloseUp(predictions, values, ice, totals, spreads, disagreeing)
