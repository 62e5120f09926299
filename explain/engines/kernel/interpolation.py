"""Chebyshev interpolation of a row's scores along one column, as exact as the kernel's own rounding.

Shuffles give each row its own values, and each of those would take an exponential for every training point. But a score
is a smooth function of the value. So it is found on a few dozen nodes, by one matrix product, and interpolated.

With n nodes on an interval of half-width h, Cramér's inequality bounds the error in a factor `2 ** -(x - point) ** 2`:

    error <= 2.2 * (h * sqrt(log(2) / 2)) ** n / sqrt(n!)
"""

from math import log, sqrt
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial import chebyshev

from explain.compiled import kernel
from explain.values import Floats, Ints

MAX_ERROR = 2.0**-53


class Interpolation(NamedTuple):
    """For values of a scaled column that lie within `half_width` of `middle`."""

    middle: float
    half_width: float
    n_nodes: int

    @classmethod
    def covering(cls, values: Floats, max_nodes: int) -> Self | None:
        """None if the values are all the same, or lie too far apart for so many nodes."""
        lowest = float(values.min())
        half_width = (float(values.max()) - lowest) / 2
        if not half_width > 0:
            return None
        error = 2.2
        for n_nodes in range(1, max_nodes + 1):
            error *= half_width * sqrt(log(2) / 2 / n_nodes)
            if error <= MAX_ERROR:
                return cls(lowest + half_width, half_width, n_nodes)
        return None

    @property
    def nodes(self) -> Floats:
        return np.asarray(self.middle + self.half_width * chebyshev.chebpts1(self.n_nodes))

    def scores_at(self, values: Floats, rows: Ints, at_nodes: Floats) -> Floats:
        """`[value, score]`, where each value is for one of the `rows`. `at_nodes` is `[row, node, score]`."""
        origins: Floats = at_nodes[:, :1]  # Without them, a large intercept would cost digits.
        # The polynomials are orthogonal on the nodes, so a product gives the coefficients.
        polynomials = chebyshev.chebvander(chebyshev.chebpts1(self.n_nodes), self.n_nodes - 1)
        coefficients = np.tensordot(at_nodes - origins, polynomials * (2 / self.n_nodes), axes=(1, 0))
        coefficients[..., 0] /= 2
        positions = (values - self.middle) / self.half_width
        return origins.take(rows, axis=0)[:, 0] + series_values(coefficients, rows, positions)


@kernel
def series_values(coefficients: Floats, rows: Ints, positions: Floats) -> Floats:
    """`[position, score]`, by Clenshaw's recurrence. `coefficients` is `[row, score, degree]`."""
    values = np.empty((len(rows), coefficients.shape[1]))
    for index, row in enumerate(rows):
        position = positions[index]
        for score in range(coefficients.shape[1]):
            series = coefficients[row, score]
            last = 0.0
            before_last = 0.0
            for degree in range(len(series) - 1, 0, -1):
                current = (series[degree] - before_last) + 2 * position * last
                before_last = last
                last = current
            values[index, score] = series[0] - before_last + position * last
    return values
