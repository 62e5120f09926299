"""The groups of rows that each get an average curve, when a request gives a column to average `by`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from explain.core.sampling import Sample
from explain.stats.grids import cells, commonest
from explain.stats.quantiles import quantile_positions
from explain.tables.table import Table
from explain.times import shortened_duration
from explain.values import Cell, Floats, Ints
from explain.wording import MISSING, OTHER

MAX_GROUPS = 12
QUARTILES = np.array([0.25, 0.5, 0.75, 1])


@dataclass(frozen=True)
class Subgroups:
    labels: list[str]
    values: list[Cell]
    """The value that a group's rows share; None for a range, the rarer levels together, or missing values."""
    group_of_row: Ints
    """For each sampled row, the position of its group."""


def make_subgroups(table: Table, by: str | None, sample: Sample) -> Subgroups:
    """A group for each value if there are few; else quartiles, or the commonest levels and the rest.

    Rows whose value is missing form a last group. Without `by`, one group holds all the rows.
    """
    if by is None:
        return Subgroups(["all"], [None], np.zeros(len(sample), dtype=np.int64))

    codes, levels = pd.factorize(table.column(by).take(sample.rows), sort=True)
    values = cells(levels)
    labels = [str(level if value is None else value) for level, value in zip(levels, values, strict=True)]
    groups = Subgroups(labels, values, codes)
    if len(levels) > MAX_GROUPS:
        # A missing value's code is -1, so its weight comes first.
        weights = np.bincount(codes + 1, sample.weights)[1:].astype(np.float64)
        is_text = table.info.column(by).type == "text"
        groups = _commonest_and_rest(groups, weights) if is_text else _quartiles(groups, weights)

    is_missing = codes < 0  # Merging gave these rows an arbitrary group.
    if not is_missing.any():
        return groups
    group_of_row = np.where(is_missing, len(groups.labels), groups.group_of_row)
    return Subgroups([*groups.labels, MISSING], [*groups.values, None], group_of_row)


def _commonest_and_rest(by_value: Subgroups, weights: Floats) -> Subgroups:
    """Merge all but the commonest groups into one. `weights` has each group's weight."""
    kept = commonest(weights, MAX_GROUPS - 1)
    merged = np.full(len(weights), len(kept))
    merged[kept] = np.arange(len(kept))
    labels = [by_value.labels[group] for group in kept]
    values = [by_value.values[group] for group in kept]
    return Subgroups([*labels, OTHER], [*values, None], merged[by_value.group_of_row])


def _quartiles(by_value: Subgroups, weights: Floats) -> Subgroups:
    """Merge groups in ascending order into at most four ranges. `weights` has each group's weight."""

    def bound(group: int) -> str:
        value = by_value.values[group]
        return f"{value:.6g}" if isinstance(value, float) else shortened_duration(by_value.labels[group], 3)

    lasts = np.unique(quantile_positions(weights, QUARTILES))
    firsts = [0, *(lasts[:-1] + 1)]
    labels = [f"{bound(first)} to {bound(last)}" for first, last in zip(firsts, lasts, strict=True)]
    return Subgroups(labels, [None] * len(labels), np.searchsorted(lasts, by_value.group_of_row))
