"""A LightGBM Booster as a flat forest, read from its text form."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from explain.models import links
from explain.models.adapters.base import Inputs
from explain.models.adapters.lightgbm import objectives
from explain.models.adapters.lightgbm.file import ON_SET, node_positions
from explain.models.links import Link
from explain.models.trees.encoding import Encoding, TreeModel
from explain.models.trees.forest import LEAF, LevelSet, Nodes, Unsupported, assemble, make_nodes
from explain.values import Floats, Ints

# The other bits of a split's `decision_type`.
DEFAULT_LEFT = 0b0010
MISSING_TYPE = 0b1100
# Two of the values of its MISSING_TYPE bits.
NOTHING_IS_MISSING = 0b0000
ZERO_IS_MISSING = 0b0100
# LightGBM takes any number up to this size as 0.
ALMOST_ZERO = float(np.float32(1e-35))

LINKS = {
    **dict.fromkeys(objectives.EXPONENTIAL, links.LOG),
    **dict.fromkeys([*objectives.LOGISTIC, "multiclassova"], links.SHARE),
    "multiclass": links.SOFTMAX,
    "cross_entropy_lambda": Link(lambda margins: np.logaddexp(0, margins)),
}
# For a regressor that was fitted on the square root of its target.
SIGNED_SQUARE = Link(lambda margins: margins * np.abs(margins))


@dataclass(frozen=True)
class LightGBMEncoding(Encoding):
    zero_is_missing: list[int] = field(default_factory=list)
    """The columns in which 0 is a missing value."""
    set_columns: list[int] = field(default_factory=list)
    """The columns whose values are cut to whole numbers, and looked up in sets."""
    rounds_integers: bool = True
    """Whether an array of integers is rounded to float32, as LightGBM does when it is given one."""

    def __call__(self, inputs: Inputs) -> Floats:
        is_integer_array = not isinstance(inputs, pd.DataFrame) and inputs.dtype.kind in "iu"
        if is_integer_array and self.rounds_integers:
            inputs = inputs.astype(np.float32)
        numbers = super().__call__(inputs)
        numbers[np.abs(numbers) <= ALMOST_ZERO] = 0
        numbers[:, self.set_columns] = np.trunc(numbers[:, self.set_columns])
        with_zeros = numbers[:, self.zero_is_missing]
        numbers[:, self.zero_is_missing] = np.where(with_zeros == 0, np.nan, with_zeros)
        return numbers

    def of_columns(self, columns: Ints) -> Self:
        return replace(
            super().of_columns(columns),
            zero_is_missing=np.flatnonzero(np.isin(columns, self.zero_is_missing)).tolist(),
            set_columns=np.flatnonzero(np.isin(columns, self.set_columns)).tolist(),
        )


def read_trees(booster: Any, levels: Mapping[int, pd.Index], is_classifier: bool, rounds_integers: bool) -> TreeModel:
    # The text ends with the best round, where `predict` stops too.
    body, _, _ = booster.model_to_string().partition("\nend of trees")
    header, _, text = body.partition("\nTree=")
    if not text or "\nis_linear=1" in text:
        raise Unsupported
    objective_line = re.search(r"^objective=(.*)", header, re.MULTILINE)
    objective, *settings = objective_line[1].split() if objective_line else [objectives.CUSTOM]

    n_leaves = _integers(text, "num_leaves")
    n_splits = n_leaves - 1
    decisions = _integers(text, "decision_type")
    splits = _splits(text, n_splits, decisions)

    # In each tree the splits come first, and then the leaves.
    n_trees = len(n_leaves)
    is_leaf = np.repeat(np.tile([False, True], n_trees), np.column_stack([n_splits, n_leaves]).ravel())
    nodes = make_nodes(column=np.full(len(is_leaf), LEAF))
    nodes[~is_leaf] = splits
    values = np.zeros(len(is_leaf))
    values[is_leaf] = sigmoid_slope(settings) * _numbers(text, "leaf_value")

    n_margins = booster.num_model_per_iteration()
    is_random_forest = "\naverage_output" in header
    forest = assemble(
        nodes,
        values,
        (n_splits + n_leaves).tolist(),
        np.zeros(n_margins),
        n_columns=booster.num_feature(),
        first_margin=np.arange(n_trees) % n_margins,
        level_sets=_level_sets(text, splits),
        divisor=n_trees // n_margins if is_random_forest else 1,
    )
    encoding = LightGBMEncoding(
        booster.num_feature(),
        levels=levels,
        zero_is_missing=_zero_is_missing(splits, decisions),
        set_columns=np.unique(splits["column"][splits["is_categorical"]]).tolist(),
        rounds_integers=rounds_integers,
    )
    return TreeModel(forest, encoding, _link(objective, settings, is_binary=is_classifier and n_margins == 1))


def _lines(text: str, key: str) -> list[str]:
    """One field of every tree that has it."""
    return re.findall(rf"\n{key}=(.*)", text)


def _numbers(text: str, key: str) -> Floats:
    """One field of every tree, joined in one array."""
    return np.array(" ".join(_lines(text, key)).split(), np.float64)


def _integers(text: str, key: str) -> Ints:
    return _numbers(text, key).astype(np.int64)


def sigmoid_slope(settings: list[str]) -> float:
    """What the objective multiplies a margin by before it takes the sigmoid."""
    for setting in settings:
        if setting.startswith("sigmoid:"):
            return float(setting.removeprefix("sigmoid:"))
    return 1.0


def _splits(text: str, n_splits: Ints, decisions: Ints) -> Nodes:
    n_splits_in_own_tree = np.repeat(n_splits, n_splits)
    thresholds = _numbers(text, "threshold")
    is_categorical = (decisions & ON_SET) != 0
    # A split that knows no missing value takes NaN as 0.
    takes_nan_as_zero = (decisions & MISSING_TYPE) == NOTHING_IS_MISSING
    missing_left = np.where(takes_nan_as_zero, thresholds >= 0, (decisions & DEFAULT_LEFT) != 0)
    return make_nodes(
        column=_integers(text, "split_feature"),
        threshold=thresholds,
        left=node_positions(_integers(text, "left_child"), n_splits_in_own_tree),
        right=node_positions(_integers(text, "right_child"), n_splits_in_own_tree),
        missing_left=missing_left & ~is_categorical,
        is_categorical=is_categorical,
    )


def _level_sets(text: str, splits: Nodes) -> list[LevelSet]:
    stored = []
    for boundaries, line in zip(_lines(text, "cat_boundaries"), _lines(text, "cat_threshold"), strict=True):
        words = np.array(line.split(), np.uint32)
        stored += [words[start:stop] for start, stop in pairwise(map(int, boundaries.split()))]
    # The threshold of a split on a set is the position of that set within its own tree.
    n_sets = _integers(text, "num_cat")
    first_of_tree = np.repeat(np.cumsum(n_sets) - n_sets, n_sets)
    positions = first_of_tree + splits["threshold"][splits["is_categorical"]].astype(int)
    return [stored[position] for position in positions]


def _zero_is_missing(splits: Nodes, decisions: Ints) -> list[int]:
    takes_zero_as_missing = (decisions & (MISSING_TYPE | ON_SET)) == ZERO_IS_MISSING
    columns: list[int] = np.unique(splits["column"][takes_zero_as_missing]).tolist()
    # A column's splits can disagree if training was continued under other settings.
    if np.isin(splits["column"][~takes_zero_as_missing], columns).any():
        raise Unsupported
    return columns


def _link(objective: str, settings: list[str], is_binary: bool) -> Link:
    link = SIGNED_SQUARE if "sqrt" in settings else LINKS.get(objective, links.IDENTITY)
    if not is_binary:
        return link
    if objective == objectives.CUSTOM:
        return links.BINARY_SCORE
    if objective in objectives.LOGISTIC:
        return links.LOGIT
    return link.then(links.with_complement)
