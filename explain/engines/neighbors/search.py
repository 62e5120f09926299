"""The nearest training points of rows in which a few columns change.

Distances are kept as sums over columns (of squares, or of sizes), so a swap only takes away its columns' share and adds
the new one. Each search starts from the last one's neighbours, whose farthest already rules out nearly every point:
the rest are tested 64 at a time, and few need a closer look.
"""

import numpy as np
from numba import uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from explain.compiled import inlined, kernel
from explain.values import Bools, Floats, Ints

WORD = 64


@inlined
def _gap(difference: float, is_squared: bool) -> float:
    return difference * difference if is_squared else abs(difference)


@inlined
def _add_share(sums: Floats, start: Floats, value: Floats, points: Floats, is_squared: bool, sign: float) -> None:
    """Set `sums` to `start`, plus or minus the distances over some columns."""
    if len(points):
        x, along = value[0], points[0]
        for point in range(len(sums)):
            sums[point] = start[point] + sign * _gap(x - along[point], is_squared)
    for column in range(1, len(points)):  # apart, since a loop that may read what it writes is not vectorised
        x, along = value[column], points[column]
        for point in range(len(sums)):
            sums[point] += sign * _gap(x - along[point], is_squared)


@kernel
def distances(values: Floats, points: Floats, is_squared: bool) -> Floats:
    """`[value, point]`, from `values[value, column]` and `points[column, point]`."""
    sums, zeros = np.zeros((len(values), points.shape[1])), np.zeros(points.shape[1])
    for index in range(len(values)):
        _add_share(sums[index], zeros, values[index], points, is_squared, 1.0)
    return sums


@inlined
def _insert(nearest: Ints, reach: Floats, last: int, point: int, distance: float) -> None:
    while last > 0 and reach[last - 1] > distance:
        nearest[last], reach[last] = nearest[last - 1], reach[last - 1]
        last -= 1
    nearest[last], reach[last] = point, distance


@inlined
def _search(sums: Floats, nearest: Ints, reach: Floats) -> None:
    """Turn `nearest` from any distinct points into the nearest ones, in order. This spoils `sums`."""
    last = len(nearest) - 1
    for place in range(len(nearest)):
        point = nearest[place]
        _insert(nearest, reach, place, point, sums[point])
        sums[point] = np.inf
    for first in range(0, len(sums), WORD):
        closer, limit = uint64(0), reach[last]
        for bit in range(WORD):
            closer |= uint64(sums[uint64(first + bit)] < limit) << uint64(bit)
        while closer:
            point = first + np.int64(trailing_zeros(closer))  # type: ignore[call-arg]
            if sums[point] < reach[last]:
                _insert(nearest, reach, last, point, sums[point])
            closer &= closer - uint64(1)


@inlined
def _vote(nearest: Ints, reach: Floats, targets: Floats, weight_power: float, answer: Floats) -> None:
    total = 0.0
    for place in range(len(nearest) - 1):
        weight = 1.0 if weight_power == 0 else 1 / (reach[place] if weight_power == 1 else np.sqrt(reach[place]))
        total += weight
        for output in range(len(answer)):
            answer[output] += weight * targets[nearest[place], output]
    for output in range(len(answer)):
        answer[output] /= total


@kernel
def votes(
    whole: Floats,
    starts: Ints,
    rows: Ints,
    kinds: Ints,
    own_kinds: Ints,
    values: Floats,
    points: Floats,
    shares: Floats,
    is_squared: bool,
    targets: Floats,
    weight_power: float,
    row_errors: Floats,
    point_errors: Floats,
) -> tuple[Floats, Bools]:
    """Each question's prediction, and whether rounding could have decided it.

    `whole[row, point]` holds the rows' own distances, padded to whole words with infinity. `starts[row]` holds one more
    point than there are neighbours; with no columns to swap, it is set to the row's nearest. `shares[kind, point]`, if
    not empty, holds `distances(values, points)`. The errors bound what rounding may do to a distance.
    """
    answers, is_doubtful = np.zeros((len(rows), targets.shape[1])), np.zeros(len(rows), dtype=np.bool_)
    rest, sums = np.empty(whole.shape[1]), np.empty(whole.shape[1])
    nearest, reach, k = np.empty_like(starts[0]), np.empty(starts.shape[1]), starts.shape[1] - 1
    for question in range(len(rows)):
        row, kind = rows[question], kinds[question]
        if question == 0 or row != rows[question - 1]:
            for place in range(k + 1):
                nearest[place] = starts[row, place]
            _shift(rest, whole[row], own_kinds[row], values, points, shares, is_squared, -1.0)
        _shift(sums, rest, kind, values, points, shares, is_squared, 1.0)
        _search(sums, nearest, reach)
        _vote(nearest, reach, targets, weight_power, answers[question])
        error = row_errors[row] + point_errors[nearest[k]] + 1e-15 * reach[k]
        is_doubtful[question] = reach[k] - reach[k - 1] <= 100 * error or (weight_power > 0 and reach[0] <= 1e9 * error)
        if not len(points):
            for place in range(k + 1):
                starts[row, place] = nearest[place]
    return answers, is_doubtful


@inlined
def _shift(
    sums: Floats,
    start: Floats,
    kind: int,
    values: Floats,
    points: Floats,
    shares: Floats,
    is_squared: bool,
    sign: float,
) -> None:
    if len(shares):
        share = shares[kind]
        for point in range(len(sums)):
            sums[point] = start[point] + sign * share[point]
    else:
        _add_share(sums, start, values[kind], points, is_squared, sign)
