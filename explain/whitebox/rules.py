"""A tree as its reader meets it: nested nodes, rules in words, and the share of each feature."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from explain.values import Cell, Floats, Value
from explain.whitebox.features import Feature
from explain.whitebox.tree import ANY_DATE, ANY_NUMBER, Tree

MAX_NAMED_LEVELS = 30


class Split(Value):
    feature: str
    threshold: float | str | None
    """A row goes left if its value is at most this. For a date, it is ISO 8601 text."""
    categories: list[Cell] | None
    """Or else a row goes left if its value is among these."""
    missing: Literal["left", "right"]
    labels: tuple[str, str]
    """In words, the values that go left and right."""


class Node(Value):
    n_rows: int
    """Of those that the tree was fitted on."""
    value: dict[str, float]
    split: Split | None
    left: "Node | None"
    right: "Node | None"


class Rule(Value):
    """One leaf, and the way to it."""

    text: str
    conditions: list[str]
    """One for each feature on the way. All must hold."""
    value: dict[str, float]
    n_rows: int
    share: float
    """Of the weight of the rows that the tree was fitted on."""


class Share(Value):
    feature: str
    importance: float
    """Those of one model add up to 1, unless it uses no feature at all."""


def shares(names: Sequence[str], amounts: Floats) -> list[Share]:
    """Largest first."""
    total = float(amounts.sum()) or 1.0
    return [Share(feature=names[at], importance=amounts[at] / total) for at in np.argsort(-amounts, kind="stable")]


@dataclass(frozen=True)
class Region:
    """The values of one feature that have come this far down a tree."""

    feature: Feature
    codes: frozenset[int]
    above: float = -np.inf
    at_most: float = np.inf
    has_missing: bool = True

    @classmethod
    def whole(cls, feature: Feature) -> "Region":
        return cls(feature, frozenset(range(feature.n_codes)))

    def narrowed(self, tree: Tree, node: int, is_left: bool) -> "Region":
        region = replace(self, has_missing=self.has_missing and tree.goes_left[node, -1] == is_left)
        if self.feature.n_codes:
            return replace(region, codes=frozenset(c for c in self.codes if tree.goes_left[node, c] == is_left))
        threshold = float(tree.threshold[node])
        if is_left:
            return replace(region, at_most=min(self.at_most, threshold))
        return replace(region, above=max(self.above, threshold))

    @property
    def words(self) -> str:
        """What follows `<feature> is`."""
        present = self._levels() if self.feature.n_codes else self._range()
        if present is None:
            return "missing"
        if not present:
            return "anything" if self.has_missing else "not missing"
        return present + (", or missing" if self.has_missing and self.feature.has_gaps else "")

    def _range(self) -> str | None:
        """None for no value, and empty for any."""
        is_date = self.feature.type == "date"
        end = ANY_DATE if is_date else ANY_NUMBER
        if self.above >= min(self.at_most, end):
            return None
        lower, upper = ("after", "on or before") if is_date else ("above", "at most")
        limits = [(lower, self.above)] * (self.above > -np.inf) + [(upper, self.at_most)] * (self.at_most < end)
        return " and ".join(f"{word} {_written(self.feature.cell(limit))}" for word, limit in limits)

    def _levels(self) -> str | None:
        levels = self.feature.levels or []
        inside = [level for code, level in enumerate(levels) if code in self.codes]
        outside = [level for code, level in enumerate(levels) if code not in self.codes]
        takes_others = len(levels) in self.codes
        if not outside and takes_others:
            return ""
        if takes_others and (self.feature.has_others or len(outside) < len(inside)):
            return f"not {_either(outside)}"
        return _either(inside) if inside else None


def _written(cell: Cell) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    return f"{cell:,}".removesuffix(".0") if isinstance(cell, float) and abs(cell) >= 10_000 else _plain(cell)


def _plain(cell: Cell) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) or '""'


def _either(levels: list[Cell]) -> str:
    names = [_written(level) if isinstance(level, bool) else _plain(level) for level in levels]
    if len(names) > MAX_NAMED_LEVELS + 1:
        names[MAX_NAMED_LEVELS:] = [f"{len(names) - MAX_NAMED_LEVELS} more"]
    return names[0] if len(names) == 1 else f"one of {', '.join(names)}"


def rounded(number: float) -> str:
    """To four figures, or to a whole number if that has more."""
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"


@dataclass(frozen=True)
class Reading:
    tree: Tree
    features: list[Feature]
    name_values: Callable[[Floats], dict[str, float]]
    """Keys a node's value by output."""
    conclude: Callable[[Floats], str]
    """Says a leaf's value in words."""

    def root(self) -> Node:
        return self._node(0, {})

    def rules(self) -> list[Rule]:
        """From the leftmost leaf to the rightmost."""
        return list(self._rules(0, {}))

    def _sides(self, node: int, regions: dict[int, Region]) -> list[tuple[int, dict[int, Region]]]:
        feature, left = int(self.tree.feature[node]), int(self.tree.left[node])
        region = regions.get(feature) or Region.whole(self.features[feature])
        return [(at, regions | {feature: region.narrowed(self.tree, node, at == left)}) for at in (left, left + 1)]

    def _node(self, node: int, regions: dict[int, Region]) -> Node:
        n_rows, value = int(self.tree.n_rows[node]), self.name_values(self.tree.value[node])
        if self.tree.left[node] < 0:
            return Node(n_rows=n_rows, value=value, split=None, left=None, right=None)
        position, goes_left = int(self.tree.feature[node]), self.tree.goes_left[node]
        feature, (left, right) = self.features[position], self._sides(node, regions)
        chosen = [level for code, level in enumerate(feature.levels or []) if feature.n_codes and goes_left[code]]
        split = Split(
            feature=feature.name,
            threshold=None if feature.n_codes else feature.cell(float(self.tree.threshold[node])),
            categories=chosen if feature.n_codes else None,
            missing="left" if goes_left[-1] else "right",
            labels=(left[1][position].words, right[1][position].words),
        )
        return Node(n_rows=n_rows, value=value, split=split, left=self._node(*left), right=self._node(*right))

    def _rules(self, node: int, regions: dict[int, Region]) -> Iterator[Rule]:
        if self.tree.left[node] >= 0:
            for side in self._sides(node, regions):
                yield from self._rules(*side)
            return
        conditions = [f"{region.feature.name} is {region.words}" for region in regions.values()]
        conclusion = self.conclude(self.tree.value[node])
        yield Rule(
            text=f"If {'; and '.join(conditions)}: {conclusion}." if conditions else f"Always: {conclusion}.",
            conditions=conditions,
            value=self.name_values(self.tree.value[node]),
            n_rows=int(self.tree.n_rows[node]),
            share=self.tree.weight[node] / self.tree.weight[0],
        )
