"""Every value that each feature may be changed to, encoded once. A workspace keeps them for later cases."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from explain.core.sampling import Sample
from explain.core.workspace import Workspace
from explain.engines.base import BLOCK_CELLS
from explain.methods.counterfactual.round_numbers import round_numbers
from explain.models.binding.bind import Binding
from explain.stats.factorized import Factorized
from explain.stats.grids import cells
from explain.stats.quantiles import quantile_positions
from explain.values import Cell, Floats, Ints

# A feature with more levels, such as a text or a name, is never changed.
MAX_LEVELS = 1000
# The limits on one feature's values, on all features' together, and on the numbers that encoding them takes.
MAX_POINTS = 200_000
MAX_TOTAL_POINTS = 2_000_000
MAX_ENCODED_CELLS = 20_000_000
MIN_POINTS = 100
USUAL_PERCENTILES = (0.01, 0.99)


@dataclass(frozen=True)
class Candidates:
    """The values of one feature. A position among them is a point."""

    feature: str
    values: list[Cell]
    numbers: Floats | None
    """The same as ascending numbers. Levels have none."""
    scale: float = 1
    median: float = 0
    columns: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """The feature's encoded columns."""
    encoded: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """`[point, column]`, for those columns."""


@dataclass(frozen=True)
class AllCandidates:
    by_feature: dict[str, Candidates]
    """Without the features that the pipeline drops, or that have no other value."""
    with_too_many_levels: list[str]


def all_candidates(workspace: Workspace) -> AllCandidates:
    bound = workspace.without_offset
    binding = workspace.binding
    rows = workspace.sample(None, seed=0)
    features = [feature for feature in binding.features if len(bound.columns([feature]))]
    most = min(MAX_POINTS, MAX_TOTAL_POINTS // len(binding.features), MAX_ENCODED_CELLS // max(bound.n_columns, 1))
    found = []
    with_too_many_levels = []
    for feature in features:
        column = workspace.factorized(feature, rows)
        if column.is_ordered:
            found.append(_ordered(feature, column, max(most, MIN_POINTS), workspace.roles.weights is not None))
        elif len(column.levels) > MAX_LEVELS:
            with_too_many_levels.append(feature)
        else:
            found.append(_levels(feature, column, binding))
    usable = [candidates for candidates in found if candidates.values]
    return AllCandidates(_encoded(usable, workspace, rows), with_too_many_levels)


def as_numbers(binding: Binding, feature: str, values: Sequence[Cell]) -> Floats:
    """Values of an ordered feature in the units of `Candidates.numbers`. A missing one is NaN."""
    kind = binding.kind(feature)
    if kind in ("number", "integer") and all(type(value) in (int, float) for value in values):
        return np.array(values, dtype=np.float64)
    column = Factorized.of(binding.convert(feature, values), kind, np.ones(len(values)))
    numbers: Floats = column.by_row(column.numbers, np.nan)
    return numbers


def _levels(feature: str, column: Factorized, binding: Binding) -> Candidates:
    """The dataset's levels that the model knows."""
    levels = cells(column.levels)
    _, new_levels = binding.read(feature, levels)
    return Candidates(feature, [level for point, level in enumerate(levels) if point not in new_levels], None)


def _ordered(feature: str, column: Factorized, most: int, is_weighted: bool) -> Candidates:
    """Round numbers within the dataset's range. A time takes only the values that the dataset has."""
    finite = np.flatnonzero(np.isfinite(column.numbers))
    if len(finite) < 2:
        return Candidates(feature, column.cells(finite), column.numbers[finite])
    distinct = column.numbers[finite]
    weights = column.level_weights[finite]
    shares = np.array([*USUAL_PERCENTILES, 0.5])
    if is_weighted:
        low, high, median = distinct[quantile_positions(weights, shares)]
    else:
        low, high, median = np.quantile(distinct.repeat(weights.astype(np.int64)), shares)
    scale = float(high - low or distinct[-1] - distinct[0])
    if column.type not in ("number", "integer"):
        chosen = finite[np.unique(np.linspace(0, len(finite) - 1, min(most, len(finite))).astype(np.int64))]
        return Candidates(feature, column.cells(chosen), column.numbers[chosen], scale, median)
    numbers = round_numbers(distinct, (low, high), scale, most)
    is_whole = column.type == "integer" and np.abs(numbers).max(initial=0) < 2**63
    return Candidates(feature, (numbers.astype(np.int64) if is_whole else numbers).tolist(), numbers, scale, median)


def _encoded(found: list[Candidates], workspace: Workspace, rows: Sample) -> dict[str, Candidates]:
    """All features' values go through the pipeline side by side, since it treats each column alone."""
    bound = workspace.without_offset
    binding = workspace.binding
    like_row = rows.rows[:1]
    converted = {feature: binding.column(feature).take(like_row) for feature in binding.features}
    by_feature = {}
    for candidates in found:
        converted[candidates.feature] = binding.convert(candidates.feature, candidates.values)
        columns = bound.columns([candidates.feature])
        empty = np.empty((len(candidates.values), len(columns)))
        by_feature[candidates.feature] = replace(candidates, columns=columns, encoded=empty)

    n_points = max(map(len, converted.values()))
    block_size = max(4 * BLOCK_CELLS // max(bound.n_columns, 1), 1)
    for start in range(0, n_points, block_size):
        points = np.arange(start, min(start + block_size, n_points))
        block = {feature: _padded(values, points) for feature, values in converted.items()}
        encoded = bound.encode_features(binding.assemble(block, like_row.repeat(len(points))))
        for candidates in by_feature.values():
            own = candidates.encoded[start : start + block_size]
            own[:] = encoded[: len(own), candidates.columns]
    return by_feature


def _padded(values: pd.Series, points: Ints) -> pd.Series:
    """The values at these points. The last one stands in for those beyond the end."""
    return values.take(np.minimum(points, len(values) - 1))
