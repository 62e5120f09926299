"""Dividing the rows into groups: by each column, and by all the columns together."""

from dataclasses import dataclass

import numpy as np

from explain.core.sampling import Sample
from explain.core.subgroups import MAX_GROUPS, Subgroups, make_subgroups
from explain.core.workspace import Workspace
from explain.methods.shap.gaps import Contrast
from explain.stats.grids import commonest
from explain.stats.intervals import effective_sizes
from explain.values import Bools, Floats, Ints, Note
from explain.wording import MISSING, OTHER, counted

# With fewer rows than this, a rate near a half is uncertain by 14 points or more.
MIN_ROWS = 50
# Two columns never have more intersections than this.
MAX_INTERSECTIONS = 200
RARER = "(rarer combinations)"


@dataclass(frozen=True)
class Grouping:
    """One way to divide the sample. Every group has rows."""

    columns: list[str]
    levels: list[tuple[str, ...]]
    """For each group, its level in each column."""
    group_of_row: Ints
    n_rows: Ints
    weights: Floats
    n_effective_rows: Floats
    largest: int
    """The group that the others are compared with."""
    notes: list[Note]

    def __len__(self) -> int:
        return len(self.levels)

    @property
    def is_small(self) -> Bools:
        return self.n_effective_rows < MIN_ROWS

    def label(self, group: int) -> str:
        return RARER if RARER in self.levels[group] else " & ".join(self.levels[group])

    def contrast(self, sample: Sample) -> Contrast:
        """The largest group's rows as the base, and those of the others in order."""
        positions = np.argsort(self.group_of_row.astype(np.uint8), kind="stable")
        by_group = [sample[own] for own in np.split(positions, self.n_rows.cumsum()[:-1])]
        base = by_group.pop(self.largest)
        return Contrast(base, by_group)


def make_groupings(by: list[str], sample: Sample, workspace: Workspace) -> list[Grouping]:
    by_column = {column: make_subgroups(workspace.dataset, column, sample) for column in by}
    groupings = []
    for column, groups in by_column.items():
        levels: list[tuple[str, ...]] = [(label,) for label in groups.labels]
        groupings.append(_grouping([column], levels, groups.group_of_row, sample, _merging_notes(column, groups)))
    if len(by) > 1:
        groupings.append(_intersections(by_column, sample))
    return groupings


def small_group_notes(groupings: list[Grouping]) -> list[Note]:
    n_small = sum(int(grouping.is_small.sum()) for grouping in groupings)
    if not n_small:
        return []
    message = (
        f"Groups with fewer than {MIN_ROWS} rows, allowing for any weights, are marked as small: {n_small:,} of "
        f"{sum(map(len, groupings)):,}. Their numbers may be far off, so read their intervals."
    )
    return [Note(code="small-groups", message=message)]


def _grouping(
    columns: list[str], levels: list[tuple[str, ...]], group_of_row: Ints, sample: Sample, notes: list[Note]
) -> Grouping:
    n_rows = np.bincount(group_of_row)
    weights = np.bincount(group_of_row, sample.weights).astype(np.float64)
    n_effective_rows = effective_sizes(sample.weights, group_of_row, len(levels)).round(3)
    # A pool of rare levels is no group that anyone belongs to, so it serves only if the largest real group is small.
    is_real = [not {OTHER, RARER} & set(own) for own in levels]
    largest = int((weights * is_real).argmax())
    if n_effective_rows[largest] < MIN_ROWS:
        largest = int(weights.argmax())
    return Grouping(columns, levels, group_of_row, n_rows, weights, n_effective_rows, largest, notes)


def _intersections(by_column: dict[str, Subgroups], sample: Sample) -> Grouping:
    """The combinations of the columns' groups that occur."""
    all_groups = list(by_column.values())
    shape = [len(groups.labels) for groups in all_groups]
    codes = np.ravel_multi_index([groups.group_of_row for groups in all_groups], shape)
    weights = np.bincount(codes, sample.weights).astype(np.float64)
    occurring = np.flatnonzero(weights)
    n_merged = 0 if len(occurring) <= MAX_INTERSECTIONS else len(occurring) - MAX_INTERSECTIONS + 1
    kept = np.sort(occurring[commonest(weights[occurring], len(occurring) - n_merged)])

    levels = [
        tuple(groups.labels[group] for groups, group in zip(all_groups, combination, strict=True))
        for combination in zip(*np.unravel_index(kept, shape), strict=True)
    ]
    notes = []
    if n_merged:
        levels.append((RARER,) * len(all_groups))
        message = f"The {n_merged:,} rarest intersections form one group, {RARER}. Use where to look into them."
        notes.append(Note(code="groups-merged", message=message))
    group_of_code = np.full(len(weights), len(kept))
    group_of_code[kept] = np.arange(len(kept))
    return _grouping(list(by_column), levels, group_of_code[codes], sample, notes)


def _merging_notes(column: str, groups: Subgroups) -> list[Note]:
    merged = [label for label, value in zip(groups.labels, groups.values, strict=True) if value is None]
    merged = [label for label in merged if label != MISSING]
    if not merged:
        return []
    has_levels = any(value is not None for value in groups.values)
    how = (
        f"its rarer ones form one group, {merged[0]}"
        if has_levels
        else f"it is cut into {counted(len(merged), 'range')}"
    )
    message = f"{column!r} has more than {MAX_GROUPS} values, so {how}. For other groups, add a column that names them."
    return [Note(code="groups-merged", message=message)]
