"""Whether XGBoost took some number for a missing value in training, which it does not record.

In a sparse matrix every zero is missing, and a Booster forgets its `missing=`. The trees give three signs that a number
in the table was such a marker. Each can occur alone by chance, so it takes two.

1. The trees met missing values in a column where the table has the number, and no missing value.
2. No split sets the number apart from the next larger one.
3. With the number as missing, the table's rows spread over the leaves much more as the training rows did.

The first two together do not count if the rows spread more that way with the number as it is.

Two things outweigh those signs. Except under `tree_method="exact"`, thresholds are values from training, so a threshold
at the number proves that it was a value. And among whole numbers any split could have set it apart, so if none did, and
the trees met missing values somewhere, the better spread decides.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explain.errors import Mismatch
from explain.models.adapters.xgboost import ubjson
from explain.models.adapters.xgboost.file import Document, import_xgboost, inner_model
from explain.values import Bools, Floats, Ints

SPARSE_MARKER = 0.0
# What `missing=` is usually set to. These count only at one end of a column's values.
OTHER_MARKERS = (-1.0, -9.0, -99.0, -999.0, -9999.0, -99999.0, 999.0, 9999.0, 99999.0)

_N_ROUNDS_READ = 100
# A leaf records the sum of its rows' Hessians, which in late trees is little like their count.
_N_TREES_COMPARED = 100
# The misfit of the default reading must be this many times the other's, plus the second number.
_MISFIT_RATIO = 1.5
_MISFIT_MARGIN = 10
# A smaller difference in misfit favours neither reading.
_MISFIT_NOISE = 1
# Midpoints can be values by chance. If more than this share of the thresholds are values, they are not midpoints.
_MOST = 0.75
# A split of missing from present values lies 1e-5 beyond 0, or beyond twice the largest value.
_NEAR = 1e-4


def require_no_marker(booster: Any, numbers: Floats, markers: tuple[float, ...]) -> None:
    """Refuse the table's `numbers` if one of the markers in them may have stood for a missing value in training."""
    trees = _Trees(booster)
    for marker in markers:
        if not _was_missing(marker, trees, numbers):
            continue
        cause = "on a sparse matrix, where zeros are missing" if marker == SPARSE_MARKER else f"with missing={marker:g}"
        raise Mismatch(
            f"The model's trees suggest that it was fitted {cause}. XGBoost does not record that, and the predictions "
            f"depend on it. If so, give the hint `missing` with the model, as in `explain.adapt(model, "
            f'missing={marker:g})`. If {marker:g} was a number like any other, give `missing="nan"`.',
            "missing",
        )


def _was_missing(marker: float, trees: "_Trees", numbers: Floats) -> bool:
    columns = [column for column in _columns_with(marker, numbers) if trees.splits_on(column)]
    if not columns or _is_a_threshold_from_training(marker, trees, numbers, columns):
        return False
    met_missing_values = any(_met_only_in_training(trees, column, numbers[:, column]) for column in columns)
    never_split_off = not any(_is_split_off(marker, trees.thresholds(column), numbers[:, column]) for column in columns)
    if not (met_missing_values or never_split_off):
        return False

    as_number = trees.leaves(numbers, missing=np.nan)
    as_missing = trees.leaves(numbers, missing=marker)
    differing = np.flatnonzero((as_number != as_missing).any(axis=0))[:_N_TREES_COMPARED]
    if not len(differing):
        return False
    misfit_as_number = trees.misfit(as_number, differing)
    misfit_as_missing = trees.misfit(as_missing, differing)
    has_whole_numbers = any(_are_whole(numbers[:, column]) for column in columns)
    is_conspicuous = never_split_off and has_whole_numbers and trees.met_missing_values()
    if is_conspicuous and misfit_as_number > misfit_as_missing + _MISFIT_NOISE:
        return True
    if met_missing_values and never_split_off:
        return misfit_as_number > misfit_as_missing - _MISFIT_NOISE
    return misfit_as_number > _MISFIT_RATIO * misfit_as_missing + _MISFIT_MARGIN


def _columns_with(marker: float, numbers: Floats) -> Ints:
    has_marker = (numbers == marker).any(axis=0)
    if marker != SPARSE_MARKER:
        is_beyond = numbers < marker if marker < 0 else numbers > marker
        has_marker &= ~is_beyond.any(axis=0)
    return np.flatnonzero(has_marker)


def _is_a_threshold_from_training(marker: float, trees: "_Trees", numbers: Floats, columns: list[int]) -> bool:
    """Whether the marker is a threshold, in trees whose thresholds are values and not midpoints between them."""
    if not any(marker in trees.thresholds(column) for column in columns):
        return False
    are_values = []
    for column in columns:
        thresholds = trees.thresholds(column)
        others = thresholds[thresholds != marker]
        are_values += np.isin(others, numbers[:, column].astype(np.float32)).tolist()
    return sum(are_values) > _MOST * len(are_values)


def _are_whole(values: Floats) -> bool:
    return np.array_equal(values, values.round(), equal_nan=True)


def _met_only_in_training(trees: "_Trees", column: int, values: Floats) -> bool:
    """Whether the trees met missing values in a column, and the table has none."""
    if np.isnan(values).any():
        return False
    thresholds = trees.thresholds(column)
    # Where it met none, XGBoost sends missing values the same way at every split.
    sends_both_ways = len(np.unique(trees.missing_left(column))) > 1
    splits_off_missing = _is_just_beyond(0, thresholds) | _is_just_beyond(2 * values.max(), thresholds)
    return sends_both_ways or bool(splits_off_missing.any())


def _is_just_beyond(number: float, thresholds: Floats) -> Bools:
    return np.asarray((thresholds != number) & (np.abs(thresholds - number) < _NEAR))


def _is_split_off(marker: float, thresholds: Floats, values: Floats) -> bool:
    """Whether a threshold shows that the marker was a value in training."""
    thresholds = thresholds[~_is_just_beyond(0, thresholds)]
    if marker > 0:
        return bool((thresholds > values[values < marker].max(initial=-np.inf)).any())
    next_value = values[values > marker].min(initial=np.inf)
    if marker == SPARSE_MARKER:
        # Training may have held values between 0 and the table's next one, unless they are all counts.
        next_value = 1 if next_value >= 1 and np.nanmin(values) == 0 else 0
    return bool(((marker < thresholds) & (thresholds <= next_value)).any())


class _Trees:
    """A Booster's first trees. They are read only when they are needed."""

    def __init__(self, booster: Any) -> None:
        self._whole_booster = booster

    @cached_property
    def _booster(self) -> Any:
        is_long = self._whole_booster.num_boosted_rounds() > _N_ROUNDS_READ
        return self._whole_booster[:_N_ROUNDS_READ] if is_long else self._whole_booster

    @cached_property
    def _trees(self) -> list[Document]:
        learner = ubjson.loads(bytes(self._booster.save_raw("ubj")))["learner"]
        return list(inner_model(learner).get("trees", []))

    @cached_property
    def _splits(self) -> dict[str, NDArray[Any]]:
        """Some fields of every split on a threshold."""
        fields = ("left_children", "split_type", "split_indices", "split_conditions", "default_left")
        nodes = {field: np.concatenate([np.empty(0), *(tree[field] for tree in self._trees)]) for field in fields}
        is_wanted = (nodes["left_children"] >= 0) & (nodes["split_type"] == 0)
        return {field: values[is_wanted] for field, values in nodes.items()}

    def splits_on(self, column: int) -> bool:
        return bool((self._splits["split_indices"] == column).any())

    def met_missing_values(self) -> bool:
        """Where it met none, XGBoost sends missing values the same way at every split."""
        return len(np.unique(self._splits["default_left"])) > 1

    def thresholds(self, column: int) -> Floats:
        return np.asarray(self._splits["split_conditions"][self._splits["split_indices"] == column])

    def missing_left(self, column: int) -> Bools:
        return np.asarray(self._splits["default_left"][self._splits["split_indices"] == column], dtype=bool)

    def leaves(self, numbers: Floats, missing: float) -> Ints:
        """`[row, tree]`: the node at which each row ends."""
        matrix = import_xgboost().DMatrix(numbers, missing=missing, nthread=1)
        leaves = self._booster.predict(matrix, pred_leaf=True, validate_features=False)
        return np.asarray(leaves, dtype=np.int64).reshape(len(numbers), -1)

    def misfit(self, leaves: Ints, tree_numbers: Ints) -> float:
        """The mean over these trees of sum(O log(O / E)), for the rows observed in each leaf and those expected."""
        misfits = []
        for number in tree_numbers:
            covers = np.asarray(self._trees[number]["sum_hessian"], dtype=np.float64).clip(np.finfo(np.float32).tiny)
            reached, observed = np.unique(leaves[:, number], return_counts=True)
            expected = len(leaves) * covers[reached] / covers[0]
            misfits.append(np.sum(observed * np.log(observed / expected)))
        return float(np.mean(misfits))
