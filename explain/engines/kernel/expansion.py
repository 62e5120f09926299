"""A kernel expansion: weighted sums of an RBF kernel over training points, for rows and for their variants.

The kernel is a product over columns. So on a grid, the sums for all rows and values are one matrix product:

    sums[row, value] = (kernel over the other columns)[row, point] @ (weight * kernel of the value)[point, value]

Where each row has its own donors, a single column is interpolated from such a grid, if that takes few enough points.
Otherwise only the row's distances are shared among its variants.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from explain.engines.converters import dense
from explain.engines.kernel import rbf
from explain.engines.kernel.interpolation import Interpolation
from explain.values import Floats, Ints

# Rows meet points in blocks of at most this many of each, so memory does not grow with the model.
BLOCK_POINTS = 512
BLOCK_ROWS = 256
# One value of the kernel takes as long as applying this many weights in a grid's matrix product.
WEIGHTS_PER_KERNEL_VALUE = 10
# With fewer points than this, interpolating a score takes longer than adding it up.
MIN_POINTS_PER_SCORE = 100
# More nodes than this would take much memory, and gain little.
MAX_NODES = 100
# How many times its typical size a rounding error may be.
ERROR_HEADROOM = 16


class Term(NamedTuple):
    """Some training points, and the scores to which they add."""

    points: Floats
    """`[point, column]`."""
    weights: Floats
    """`[score, point]`."""
    scores: Ints


class Grid(NamedTuple):
    """Every row takes each of `values[variant, column]`."""

    columns: Ints
    values: Floats


class Changes(NamedTuple):
    """Row `rows[change]` takes `values[change, column]`. The rows are in ascending order."""

    columns: Ints
    values: Floats
    rows: Ints


class Scaling:
    """Moves and scales columns, so that the kernel is `2 ** -distance`."""

    def __init__(self, points: Floats, gammas: Floats | float) -> None:
        self.centres = np.median(points, axis=0)
        self.factors = np.broadcast_to(np.sqrt(gammas / np.log(2)), self.centres.shape)

    def apply(self, values: Floats, columns: Ints | slice = slice(None)) -> Floats:
        return np.ascontiguousarray((values - self.centres[columns]) * self.factors[columns])


@dataclass(frozen=True)
class _Block:
    """Part of a `Term`. Its points, and the rows and values that it is given, are scaled."""

    points: Floats
    """`[column, point]`."""
    weights: Floats
    scores: Ints

    def grid_sums(self, rows: Floats, distances: Floats, grid: Grid) -> Floats:
        """`[row, variant, score]`."""
        points = self.points[grid.columns]
        own_values = rows.take(grid.columns, axis=1)
        of_rows = rbf.kernel_values_without(distances, own_values, points)
        farthest = np.abs(own_values) + np.abs(points).max(axis=1)
        loses_digits = np.einsum("rc,rc->r", farthest, farthest) > rbf.MAX_REMOVED_DISTANCE
        if loses_digits.any():
            others = np.delete(np.arange(rows.shape[1]), grid.columns)
            other_values = rows[loses_digits].take(others, axis=1)
            of_rows[loses_digits] = rbf.kernel_values(rbf.distances(other_values, self.points[others]))
        of_values = rbf.kernel_values(rbf.distances(grid.values, points))
        weighted = (of_values[:, None] * self.weights).reshape(-1, points.shape[1])
        return (of_rows @ weighted.T).reshape(len(rows), len(grid.values), len(self.scores))

    def add_to(self, totals: Floats, sums: Floats) -> None:
        """Add `sums[..., own score]` to `totals[..., score]`."""
        for index, score in enumerate(self.scores):
            totals[..., score] += sums[..., index]


class Expansion:
    """`gammas` is one number, or one for each column."""

    def __init__(self, terms: Sequence[Term], gammas: Floats | float, intercepts: Floats) -> None:
        self.intercepts = intercepts
        self.n_points = sum(len(term.points) for term in terms)
        self.n_weights = sum(term.weights.size for term in terms)
        self.scaling = Scaling(max((term.points for term in terms), key=len), gammas)
        self.n_columns = len(self.scaling.centres)
        self._blocks = []
        for term in terms:
            for block in _slices(len(term.points), BLOCK_POINTS):
                points = self.scaling.apply(term.points[block])
                self._blocks.append(_Block(dense(points.T), dense(term.weights[:, block]), term.scores))

    @classmethod
    def of(cls, points: Any, gammas: Floats | float, weights: Any, intercept: Any) -> Self:
        """An expansion with a single score."""
        return cls([Term(dense(points), dense(weights).reshape(1, -1), np.arange(1))], gammas, np.ravel(intercept))

    def scores(self, rows: Floats) -> Floats:
        """`[row, score]`."""
        return self.vary(rows, [])[0]

    def vary(self, rows: Floats, variants: Sequence[Grid | Changes]) -> list[Floats]:
        """The rows' own scores, and then `[row, variant, score]` for a grid or `[change, score]` for changes."""
        scaled = [each._replace(values=self.scaling.apply(each.values, each.columns)) for each in variants]
        interpolations = [self._interpolation(each, len(rows)) for each in scaled]
        computed = [
            each if interpolation is None else Grid(each.columns, interpolation.nodes[:, None])
            for each, interpolation in zip(scaled, interpolations, strict=True)
        ]
        own_totals, *all_totals = self._totals(rows, computed)
        for index, (each, interpolation) in enumerate(zip(scaled, interpolations, strict=True)):
            if interpolation is not None and isinstance(each, Changes):
                all_totals[index] = interpolation.scores_at(each.values[:, 0], each.rows, all_totals[index])
        return [own_totals, *all_totals]

    def _interpolation(self, variants: Grid | Changes, n_rows: int) -> Interpolation | None:
        """None unless that is faster than computing each change."""
        if isinstance(variants, Grid) or len(variants.columns) != 1 or len(variants.rows) <= n_rows:
            return None
        if self.n_points < MIN_POINTS_PER_SCORE * len(self.intercepts):
            return None
        # A grid too needs one value of the kernel for each row and point.
        saved_values = (len(variants.rows) / n_rows - 1) * self.n_points
        max_nodes = int(saved_values * WEIGHTS_PER_KERNEL_VALUE / self.n_weights)
        return Interpolation.covering(variants.values, min(max_nodes, MAX_NODES))

    def _totals(self, rows: Floats, variants: Sequence[Grid | Changes]) -> list[Floats]:
        """`vary`, for values that are scaled, and without interpolation."""
        own_totals = self._intercepts_for(len(rows))
        all_totals = [
            self._intercepts_for(len(rows), len(each.values))
            if isinstance(each, Grid)
            else self._intercepts_for(len(each.rows))
            for each in variants
        ]
        for at, some_rows, block, distances in self._distances(rows):
            # Unlike a matrix product, einsum rounds a row the same wherever it stands.
            block.add_to(own_totals[at], np.einsum("rp,sp->rs", rbf.kernel_values(distances), block.weights))
            for each, totals in zip(variants, all_totals, strict=True):
                if isinstance(each, Grid):
                    block.add_to(totals[at], block.grid_sums(some_rows, distances, each))
                    continue
                changes = slice(*np.searchsorted(each.rows, [at.start, at.stop]))
                changed_rows = each.rows[changes] - at.start
                sums = rbf.sums_of_changes(
                    some_rows, distances, changed_rows, each.columns, each.values[changes], block.points, block.weights
                )
                block.add_to(totals[changes], sums)
        return [own_totals, *all_totals]

    def error_growth(self, rows: Floats) -> float:
        """At most, what a relative error of 1 in each kernel value does to these rows' scores, as a share of them."""
        squares = np.zeros((len(rows), len(self.intercepts)))
        for at, _, block, distances in self._distances(rows):
            block.add_to(squares[at], np.square(rbf.kernel_values(distances)) @ np.square(block.weights.T))
        scale = np.abs(self.scores(rows)).max()
        return float(ERROR_HEADROOM * np.sqrt(squares.max()) / scale) if scale else np.inf

    def _distances(self, rows: Floats) -> Iterator[tuple[slice, Floats, _Block, Floats]]:
        """For each block of rows and of points: where the rows are, the scaled rows, the points and the distances."""
        for at in _slices(len(rows), BLOCK_ROWS):
            scaled = self.scaling.apply(rows[at])
            for block in self._blocks:
                yield at, scaled, block, rbf.distances(scaled, block.points)

    def _intercepts_for(self, *shape: int) -> Floats:
        return np.full((*shape, len(self.intercepts)), self.intercepts, np.float64)


def _slices(length: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, length, size)]
