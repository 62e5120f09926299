"""The options that one-way and two-way partial dependence share, and the grids that follow from them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, field_validator

from explain.core.dimensions import Dimensions
from explain.core.given_cells import GivenCell
from explain.core.grids import MAX_GRID_SIZE, rare_levels_note
from explain.core.method import FeatureMethod, Result_co
from explain.core.references import ColumnKey, KeysAreColumns
from explain.core.sampling import Sample
from explain.core.study import Study
from explain.core.workspace import Workspace
from explain.errors import InvalidRequest
from explain.stats.grids import MAX_LEVELS, Distribution, FeatureType, GridType, ValueCounts, cells
from explain.values import Cell, Note

Share = Annotated[float, Field(ge=0, le=1)]
GivenGrid = Annotated[list[GivenCell], Field(min_length=1, max_length=MAX_GRID_SIZE)]


@dataclass(frozen=True)
class FeatureAxis:
    """The horizontal axis of a feature's curve: its grid, and how the sampled rows are distributed along it."""

    type: FeatureType
    grid: list[Cell]
    distribution: Distribution


class GridMethod(FeatureMethod[Result_co]):
    """A method that predicts with features set to each point of a grid."""

    grid_size: int
    grid_type: GridType = "uniform"
    """`uniform` spaces a numeric feature's grid evenly, and `quantile` puts its points at quantiles of the data."""
    percentiles: tuple[Share, Share] = (0.01, 0.99)
    """The quantiles of the data, from 0 to 1, at which a numeric feature's grid starts and ends."""
    grid: Annotated[dict[ColumnKey, GivenGrid], KeysAreColumns] = Field(default_factory=dict)
    """For any feature, the values to use as its grid; null stands for a missing value."""

    breaks_correlations = True

    @field_validator("percentiles")
    @classmethod
    def _check_ascending(cls, percentiles: tuple[float, float]) -> tuple[float, float]:
        if percentiles[0] >= percentiles[1]:
            raise ValueError("the first percentile must be below the second")
        return percentiles

    def check(self, study: Study) -> None:
        super().check(study)
        study.require_features(self.grid, "analysis.grid")

    def _max_points(self, study: Study) -> dict[str, int]:
        """For each of the dataset's columns, about the most points that its grid can have."""
        n_points = {}
        for column in study.dataset.columns:
            n_levels = len(column.levels) if column.levels else None
            if column.name in self.grid:
                n_points[column.name] = len(self.grid[column.name])
            elif column.type in ("text", "boolean"):
                n_points[column.name] = n_levels or MAX_LEVELS
            else:
                n_points[column.name] = min(n_levels or self.grid_size, self.grid_size)
        return n_points

    def _n_grid_points(self, feature: str, dimensions: Dimensions) -> int:
        if feature in self.grid:
            return len(self.grid[feature])
        return dimensions.n_grid_points(feature, self.grid_size, self.grid_type, self.percentiles)

    def _make_axes(self, features: Iterable[str], sample: Sample, workspace: Workspace) -> dict[str, FeatureAxis]:
        return {feature: self._make_axis(feature, sample, workspace) for feature in features}

    def _make_axis(self, feature: str, sample: Sample, workspace: Workspace) -> FeatureAxis:
        binding = workspace.binding
        counts = ValueCounts.of(binding.column(feature), binding.kind(feature), sample.rows, sample.weights)
        if feature in self.grid:
            converted = cells(binding.convert(feature, self.grid[feature]).array)
            return FeatureAxis(counts.type, self.grid[feature], counts.distribution(converted))
        grid = counts.grid(self.grid_size, self.grid_type, self.percentiles)
        if not grid:
            raise InvalidRequest(f"{feature!r} has no finite value. Give it a grid.", "analysis.grid")
        return FeatureAxis(counts.type, grid, counts.distribution(grid))

    def _rare_levels_notes(self, axes: Mapping[str, FeatureAxis]) -> list[Note]:
        """A note for each feature whose grid leaves out levels, unless the user gave that grid."""
        return [
            rare_levels_note(feature)
            for feature, axis in axes.items()
            if axis.type == "category" and axis.distribution.outside and feature not in self.grid
        ]
