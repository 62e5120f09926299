"""The inner loops of the RBF kernel.

Columns are scaled beforehand, so that the kernel is `2 ** -distance`, where a distance is a sum of squared differences.
Rows are `[row, column]` and points are `[column, point]`, so that each loop runs along the points in vector registers.

A variant's distance is its row's, with the terms of the changed columns exchanged. That is done in the exponent:
dividing a factor out of the kernel itself would fail wherever it has underflowed to 0.
"""

from math import factorial, log
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.polynomial import Chebyshev, Polynomial

from explain.compiled import inlined, kernel, operation
from explain.values import Floats, Ints

# From this distance on the kernel is 0. So the product of two values is never subnormal, which would be very slow.
MAX_DISTANCE = 450.0
# Taking a larger term than this out of a distance would cancel too many digits, so the distance is computed anew.
MAX_REMOVED_DISTANCE = 256.0

# Adding this rounds a number to an integer, and leaves that integer in the lowest bits.
_ROUNDER = 1.5 * 2**52
_MANTISSA_BITS = 52
# A polynomial that is within 3e-16 of 2 ** x from -0.5 to 0.5, with its highest power first.
_TAYLOR = Polynomial([log(2) ** power / factorial(power) for power in range(16)])
_POWER_OF_TWO = _TAYLOR.convert([-0.5, 0.5], Chebyshev).cutdeg(10).convert(kind=Polynomial).coef[::-1].tolist()


@operation
def _kernel_at(_typing_context: Any, _distance: Any) -> Any:
    """`2 ** -distance`. Numba would call the C library for each number, but this form is vectorised."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        [distance] = arguments
        double = ir.DoubleType()
        integer = ir.IntType(64)
        rounded = builder.fadd(distance, double(_ROUNDER))
        fraction = builder.fsub(builder.fsub(rounded, double(_ROUNDER)), distance)
        power = double(_POWER_OF_TWO[0])
        for coefficient in _POWER_OF_TWO[1:]:
            product = builder.fmul(power, fraction, flags=["contract"])
            power = builder.fadd(product, double(coefficient), flags=["contract"])
        # The distance's whole part is subtracted from the float's exponent.
        whole_part = builder.shl(builder.bitcast(rounded, integer), integer(_MANTISSA_BITS))
        value = builder.bitcast(builder.sub(builder.bitcast(power, integer), whole_part), double)
        return builder.select(builder.fcmp_ordered("<", distance, double(MAX_DISTANCE)), value, double(0))

    return types.float64(types.float64), generate


@operation
def _add_product(_typing_context: Any, _total: Any, _left: Any, _right: Any) -> Any:
    """`total + left * right`. A loop of these may add in any order, which lets it be vectorised."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        total, left, right = arguments
        return builder.fadd(total, builder.fmul(left, right, flags=["contract"]), flags=["contract", "reassoc"])

    return types.float64(types.float64, types.float64, types.float64), generate


@inlined
def _add_distances(totals: Floats, row: Floats, points: Floats, sign: float) -> None:
    for column in range(len(row)):
        value = row[column]
        for point in range(len(totals)):
            difference = value - points[column, point]
            totals[point] = _add_product(totals[point], sign * difference, difference)


@kernel
def distances(rows: Floats, points: Floats) -> Floats:
    """`[row, point]`."""
    totals = np.zeros((len(rows), points.shape[1]))
    for row in range(len(rows)):
        _add_distances(totals[row], rows[row], points, 1.0)
    return totals


@kernel
def kernel_values(distances: Floats) -> Floats:
    """`[row, point]`."""
    values = np.empty_like(distances)
    for row in range(len(distances)):
        for point in range(distances.shape[1]):
            values[row, point] = _kernel_at(distances[row, point])
    return values


@kernel
def kernel_values_without(distances: Floats, rows: Floats, points: Floats) -> Floats:
    """`[row, point]`: the kernel over the other columns. `rows` and `points` have only the columns to leave out."""
    values = np.empty_like(distances)
    for row in range(len(distances)):
        remaining = values[row]
        for point in range(len(remaining)):
            remaining[point] = distances[row, point]
        _add_distances(remaining, rows[row], points, -1.0)
        for point in range(len(remaining)):
            remaining[point] = _kernel_at(remaining[point])
    return values


@inlined
def _changed_distances(
    changed: Floats, own: Floats, row: Floats, columns: Ints, values: Floats, points: Floats, scratch_row: Floats
) -> None:
    """Fill `changed` with the distances of `row` once its `columns` have these `values`. `own` are those before."""
    moved = 0.0
    for index in range(len(columns)):
        moved += (values[index] - row[columns[index]]) ** 2
    if not moved <= MAX_REMOVED_DISTANCE:
        for column in range(len(row)):
            scratch_row[column] = row[column]
        for index in range(len(columns)):
            scratch_row[columns[index]] = values[index]
        changed[:] = 0.0
        _add_distances(changed, scratch_row, points, 1.0)
        return

    for point in range(len(changed)):
        changed[point] = own[point]
    for index in range(len(columns)):
        column = columns[index]
        # (new - p) ** 2 - (old - p) ** 2 = 2 * (new - old) * (middle - p)
        slope = 2 * (values[index] - row[column])
        middle = (values[index] + row[column]) / 2
        if slope != 0:  # Most columns of a one-hot encoding stay as they are.
            for point in range(len(changed)):
                changed[point] = _add_product(changed[point], slope, middle - points[column, point])


@inlined
def _weighted_sums(sums: Floats, distances: Floats, weights: Floats) -> None:
    """Fill `sums`, from `weights[score, point]`. The distances are overwritten."""
    for point in range(len(distances)):
        distances[point] = _kernel_at(distances[point])
    for score in range(len(sums)):
        total = 0.0
        for point in range(len(distances)):
            total = _add_product(total, weights[score, point], distances[point])
        sums[score] = total


@kernel
def sums_of_changes(
    rows: Floats, distances: Floats, changed_rows: Ints, columns: Ints, values: Floats, points: Floats, weights: Floats
) -> Floats:
    """`[change, score]`. In each change, the `columns` of row `changed_rows[change]` take `values[change]`."""
    sums = np.empty((len(changed_rows), len(weights)))
    changed = np.empty(points.shape[1])
    scratch_row = np.empty(rows.shape[1])
    for change, row in enumerate(changed_rows):
        _changed_distances(changed, distances[row], rows[row], columns, values[change], points, scratch_row)
        _weighted_sums(sums[change], changed, weights)
    return sums
