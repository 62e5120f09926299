"""Splits into training and test rows, and cross-validation folds within a split's training rows.

Splits are either random and stratified, or ordered in time. Either way, a group of rows is never divided. Each split
follows from the seed and its own number, so any worker can draw any of them.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np

from explain.core.sampling import generator
from explain.errors import InvalidRequest
from explain.values import Bools, Floats, Ints

N_FOLDS = 3
# Once this many rows have been held out, further folds hardly change a choice.
ENOUGH_VALIDATION_ROWS = 2000
# Where each fit takes seconds, this many must do to choose among a few candidates.
FEWER_VALIDATION_ROWS = 400
MAX_DRAWS = 200

# A numeric target is stratified by its quantiles.
MAX_STRATA = 10
MIN_GROUPS_PER_STRATUM = 20

MIN_PERIODS = 3
MIN_ROWS_PER_PERIOD = 50
# The latest share of a split's training rows, which its folds in time hold out between them.
VALIDATION_SHARE = 0.5


class Split(NamedTuple):
    """Two masks over the rows. A row may be in neither."""

    train: Bools
    test: Bools


@dataclass(frozen=True, eq=False)
class Splitter:
    seed: int
    test_size: float
    max_splits: int
    groups: Ints
    """Each row's group, numbered from 0. The rows of a group stay on one side."""
    targets: Floats
    """Each row's number, or the position of its class."""
    n_classes: int
    """0 for regression."""
    times: Floats | None
    """Each row's time, if splits are ordered in time."""
    is_testable: Bools
    """Which rows may be test rows."""
    n_validation_rows: int = ENOUGH_VALIDATION_ROWS
    """No further fold is made once this many rows have been held out."""

    @property
    def all_rows(self) -> Bools:
        return np.ones(len(self.groups), dtype=bool)

    @property
    def n_splits(self) -> int:
        """In time there is one split for each test period, which may be fewer than `max_splits`."""
        return self.max_splits if self.times is None else len(self._test_period_edges) - 1

    def with_training_rows(self, train: Bools) -> Split:
        return Split(train, ~train & self.is_testable)

    def draw(self, number: int) -> Split:
        if self.times is not None:
            edges = self._test_period_edges
            return self._split_in_time(self.all_rows, edges[number], edges[number + 1])
        random = generator(self.seed, f"split {number}")
        for _ in range(MAX_DRAWS):
            split = self.with_training_rows(self._stratified_positions(self.all_rows, random) >= self.test_size)
            if self._can_be_fitted_and_scored(split):
                return split
        raise InvalidRequest(
            "No split leaves every class in the training rows and at least two in the test rows. Use a group_by with "
            "more groups, drop the rarest classes, or turn off complete_test_rows."
        )

    def folds(self, train: Bools, purpose: str) -> list[Split]:
        """Cross-validation folds within the training rows, for selection and tuning. `purpose` picks their seed."""
        folds = self._random_folds(train, purpose) if self.times is None else self._folds_in_time(train)
        return [fold for fold in folds if fold.train.any() and fold.test.any()]

    def _can_be_fitted_and_scored(self, split: Split) -> bool:
        if not self.n_classes:
            return bool(split.train.sum() >= 2 and split.test.sum() >= 2)
        return self._count_classes(split.train) == self.n_classes and self._count_classes(split.test) >= 2

    def _count_classes(self, rows: Bools) -> int:
        return int(np.count_nonzero(np.bincount(self.targets[rows].astype(np.int64))))

    def _random_folds(self, train: Bools, purpose: str) -> list[Split]:
        positions = self._stratified_positions(train, generator(self.seed, f"folds {purpose}"))
        fold_of_row = (positions * N_FOLDS).astype(np.int64)
        n_needed = ceil(self.n_validation_rows * N_FOLDS / int(train.sum()))
        folds = []
        for fold in range(min(n_needed, N_FOLDS)):
            is_held_out = fold_of_row == fold
            folds.append(Split(train & ~is_held_out, train & is_held_out & self.is_testable))
        return folds

    def _stratified_positions(self, rows: Bools, random: np.random.Generator) -> Floats:
        """A random position between 0 and 1 for each of `rows`. Any interval holds its share of every stratum.

        A stratum's groups are shuffled and laid end to end from 0 to 1, each as wide as its share of the stratum's
        rows. All rows of a group get one position within its width.
        """
        group_sizes = np.bincount(self.groups, rows).astype(np.float64)
        group_strata = self._strata(rows, group_sizes)
        stratum_sizes = np.bincount(group_strata, group_sizes)
        stratum_starts = np.cumsum(stratum_sizes) - stratum_sizes

        shuffled = random.permutation(len(group_sizes))
        order = shuffled[group_strata[shuffled].argsort(kind="stable")]
        sizes = group_sizes[order]
        strata = group_strata[order]
        starts = np.cumsum(sizes) - sizes - stratum_starts[strata]
        offsets = random.random(len(stratum_sizes))[strata]

        positions = np.empty(len(group_sizes))
        positions[order] = (starts + offsets * sizes) / stratum_sizes[strata].clip(1)
        return positions[self.groups]

    def _strata(self, rows: Bools, group_sizes: Floats) -> Ints:
        """Each group's stratum: its commonest class, or else the quantile bin of its mean target."""
        groups = self.groups[rows]
        targets = self.targets[rows]
        n_groups = len(group_sizes)
        if self.n_classes:
            cells = groups * self.n_classes + targets.astype(np.int64)
            counts = np.bincount(cells, minlength=n_groups * self.n_classes).reshape(n_groups, self.n_classes)
            commonest: Ints = counts.argmax(axis=1)
            return commonest

        means = np.bincount(groups, targets, minlength=n_groups) / group_sizes.clip(1)
        means[group_sizes == 0] = np.inf  # groups outside `rows` rank last, and so take no stratum's place
        ranks = means.argsort(kind="stable").argsort()
        n_present = int(np.count_nonzero(group_sizes))
        n_strata = min(MAX_STRATA, max(1, n_present // MIN_GROUPS_PER_STRATUM))
        strata: Ints = ranks * n_strata // n_present
        return strata

    @cached_property
    def _test_period_edges(self) -> Floats:
        n_test_rows = int(self.test_size * len(self.groups))
        n_periods = min(self.max_splits, max(MIN_PERIODS, n_test_rows // MIN_ROWS_PER_PERIOD))
        return self._period_edges(self.all_rows, self.test_size, n_periods)

    def _folds_in_time(self, train: Bools) -> list[Split]:
        """The latest period comes first."""
        periods = list(pairwise(self._period_edges(train, VALIDATION_SHARE, N_FOLDS)))
        return [self._split_in_time(train, start, stop) for start, stop in reversed(periods)]

    def _period_edges(self, rows: Bools, share: float, n_periods: int) -> Floats:
        """Cut the latest `share` of the rows into periods. Rows of one time stay together, so there may be fewer."""
        assert self.times is not None
        times = np.sort(self.times[rows])
        quantiles = 1 - share + share * np.arange(n_periods) / n_periods
        starts = times[(len(times) * quantiles).astype(np.int64)]
        starts = starts[starts > times[0]]  # a period needs earlier rows to train on
        return np.append(np.unique(starts), np.inf)

    def _split_in_time(self, rows: Bools, start: float, stop: float) -> Split:
        """Test on one period. Train on the rows before it, but for those whose group has a row in the period."""
        assert self.times is not None
        in_period = rows & (self.times >= start) & (self.times < stop)
        is_tested_group = np.bincount(self.groups, in_period) > 0
        train = rows & (self.times < start) & ~is_tested_group[self.groups]
        return Split(train, in_period & self.is_testable)
