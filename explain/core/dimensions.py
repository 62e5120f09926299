"""The sizes from which a method counts the predictions that it will ask of one model."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from explain.core.study import Study
from explain.core.workspace import Workspace
from explain.stats.grids import GridType, ValueCounts
from explain.values import Floats

N_SAMPLED_ROWS = 2000
N_RANKING_DRAWS = 100

# Which features a method is taken to choose, where that depends on what it finds.
Choice = Literal["cheapest", "likely", "dearest"]


@dataclass
class Dimensions:
    """What the metadata shows. It takes all of a feature's values to differ, so counts from it are upper bounds."""

    study: Study
    n_rows: int
    features: list[str]
    """The model's."""
    choice: Choice = "likely"

    @classmethod
    def of(cls, study: Study, model: int) -> "Dimensions":
        return Dimensions(study, study.dataset.n_rows, study.features_of(model))

    def rows_up_to(self, limit: int | None) -> int:
        return min(self.n_rows, limit or self.n_rows)

    def assuming(self, choice: Choice) -> Self:
        other = copy(self)
        other.choice = choice
        return other

    def features_among(self, wanted: Sequence[str] | None, at_most: int | None = None) -> list[str]:
        """Those of the wanted features that the model takes, or by default all that it does.

        If a method is yet to choose `at_most` of them, `choice` stands in for that.
        """
        taken = set(self.features)
        features = [feature for feature in wanted or self.features if feature in taken]
        if at_most is None or len(features) <= at_most:
            return features
        features.sort(key=lambda feature: self.n_distinct([feature], N_RANKING_DRAWS))
        if self.choice == "cheapest":
            return features[:at_most]
        if self.choice == "dearest":
            return features[len(features) - at_most :]
        # Features with many values are the likelier to matter, so these come from the upper two thirds.
        likely = features[min(len(features) // 3, len(features) - at_most) :]
        return [likely[(2 * index + 1) * len(likely) // (2 * at_most)] for index in range(at_most)]

    def n_distinct(self, features: Sequence[str], n_draws: int) -> float:
        """How many combinations of these features' values to expect among so many random rows."""
        return n_draws

    def n_grid_points(self, feature: str, size: int, spacing: GridType, percentiles: tuple[float, float]) -> int:
        return size


class SampledDimensions(Dimensions):
    """Knows from a sample how often values repeat. That matters, since no engine predicts the same row twice."""

    def __init__(self, study: Study, workspace: Workspace, *, labelled: bool) -> None:
        n_rows = len(workspace.sample(None, seed=0, labelled=labelled))
        super().__init__(study, n_rows, workspace.binding.features)
        self._workspace = workspace
        self._sample = workspace.sample(N_SAMPLED_ROWS, seed=0, labelled=labelled)
        self._repeated: dict[tuple[str, ...], Floats] = {}
        self._grid_sizes: dict[tuple[object, ...], int] = {}

    def n_distinct(self, features: Sequence[str], n_draws: int) -> float:
        key = tuple(features)
        if key not in self._repeated:
            self._repeated[key] = self._shares_of_repeated_values(features)
        shares = self._repeated[key]
        # A value that the sample holds once stands for values so rare that each draw brings a new one.
        return float(np.sum(1 - (1 - shares) ** n_draws) + (1 - shares.sum()) * n_draws)

    def n_grid_points(self, feature: str, size: int, spacing: GridType, percentiles: tuple[float, float]) -> int:
        key = (feature, size, spacing, percentiles)
        if key not in self._grid_sizes:
            binding = self._workspace.binding
            sample = self._sample
            counts = ValueCounts.of(binding.column(feature), binding.kind(feature), sample.rows, sample.weights)
            self._grid_sizes[key] = len(counts.grid(size, spacing, percentiles))
        return self._grid_sizes[key]

    def _shares_of_repeated_values(self, features: Sequence[str]) -> Floats:
        combinations = np.zeros(len(self._sample), dtype=np.int64)
        for feature in features:
            codes = self._workspace.factorized(feature, self._sample).codes + 1  # A missing value's code is -1.
            _, combinations = np.unique(combinations * (codes.max() + 1) + codes, return_inverse=True)
        counts = np.bincount(combinations)
        return counts[counts > 1] / len(self._sample)
