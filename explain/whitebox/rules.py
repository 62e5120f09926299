"""Describes a fitted tree for a result: as nested nodes, as rules in words, and by each feature's importance."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from explain.feature_names import FeatureName
from explain.stats.outputs import Outputs
from explain.values import Cell, Floats, Value
from explain.whitebox.conditions import Condition
from explain.whitebox.features import MISSING_CODE, Feature
from explain.whitebox.tree import Tree
from explain.wording import chance

# The conditions on the path to a node, by the position of their feature.
Conditions = dict[int, Condition]


class Split(Value):
    """How a node divides its rows."""

    feature: FeatureName
    threshold: float | str | None
    """For a number or a date, a row goes left if its value is at most this. A date is ISO 8601 text."""
    categories: list[Cell] | None
    """For a categorical feature, a row goes left if its level is among these."""
    missing: Literal["left", "right"]
    """Where a row goes if its value is missing."""
    labels: tuple[str, str]
    """In words, the values that go left and right."""


class Node(Value):
    """A node of a tree. A leaf has no split and no children."""

    n_rows: int
    """How many of the rows that the tree was fitted on reach it."""
    value: dict[str, float]
    """Its prediction, by output."""
    split: Split | None
    left: "Node | None"
    right: "Node | None"


class Rule(Value):
    """One leaf, and the conditions that lead to it."""

    text: str
    conditions: list[str]
    """One for each feature on the path to the leaf. All must hold."""
    value: dict[str, float]
    """The leaf's prediction, by output."""
    n_rows: int
    share: float
    """The leaf's share of the weight of the rows that the tree was fitted on."""


class Share(Value):
    """One feature's share of a white box's total importance."""

    feature: FeatureName
    importance: float
    """The importances of one model add up to 1, unless it uses no feature at all."""


def shares(names: Sequence[str], importances: Floats) -> list[Share]:
    """Scale the features' importances to add up to 1, and put the largest first."""
    total = float(importances.sum()) or 1.0
    descending = np.argsort(-importances, kind="stable")
    return [Share(feature=names[feature], importance=importances[feature] / total) for feature in descending]


def premise(conditions: Sequence[str]) -> str:
    """The start of a rule's text."""
    return f"If {'; and '.join(conditions)}" if conditions else "Always"


def rounded(number: float) -> str:
    """Write a number in a rule or a term: to four figures without trailing zeros, or as a whole number if longer."""
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"


@dataclass(frozen=True)
class TreeDescription:
    """A tree, with what it takes to name its features and predictions."""

    tree: Tree
    features: list[Feature]
    name_values: Callable[[Floats], dict[str, float]]
    """Keys a node's value by the names of the outputs."""
    conclude: Callable[[Floats], str]
    """Writes a leaf's value as the end of a rule, such as "predict 12.5"."""

    def root(self) -> Node:
        """The whole tree, as nested nodes."""
        return self._node(0, {})

    def rules(self) -> list[Rule]:
        """A rule for each leaf, from the leftmost to the rightmost."""
        return list(self._rules(0, {}))

    def _child_conditions(self, node: int, conditions: Conditions) -> tuple[Conditions, Conditions]:
        """The conditions in a node's left and right child, given its own."""
        position = int(self.tree.feature[node])
        condition = conditions.get(position) or Condition.at_root(self.features[position])
        left = conditions | {position: condition.after_split(self.tree, node, is_left=True)}
        right = conditions | {position: condition.after_split(self.tree, node, is_left=False)}
        return left, right

    def _node(self, node: int, conditions: Conditions) -> Node:
        n_rows = int(self.tree.n_rows[node])
        value = self.name_values(self.tree.value[node])
        left = int(self.tree.left[node])
        if left < 0:
            return Node(n_rows=n_rows, value=value, split=None, left=None, right=None)
        left_conditions, right_conditions = self._child_conditions(node, conditions)
        return Node(
            n_rows=n_rows,
            value=value,
            split=self._split(node, left_conditions, right_conditions),
            left=self._node(left, left_conditions),
            right=self._node(left + 1, right_conditions),
        )

    def _split(self, node: int, left_conditions: Conditions, right_conditions: Conditions) -> Split:
        position = int(self.tree.feature[node])
        feature = self.features[position]
        goes_left = self.tree.goes_left[node]
        threshold = None
        categories = None
        if feature.n_codes:
            categories = [level for code, level in enumerate(feature.levels or []) if goes_left[code]]
        else:
            threshold = feature.decode(float(self.tree.threshold[node]))
        return Split(
            feature=feature.name,
            threshold=threshold,
            categories=categories,
            missing="left" if goes_left[MISSING_CODE] else "right",
            labels=(left_conditions[position].text, right_conditions[position].text),
        )

    def _rules(self, node: int, conditions: Conditions) -> Iterator[Rule]:
        left = int(self.tree.left[node])
        if left < 0:
            yield self._rule(node, conditions)
            return
        left_conditions, right_conditions = self._child_conditions(node, conditions)
        yield from self._rules(left, left_conditions)
        yield from self._rules(left + 1, right_conditions)

    def _rule(self, leaf: int, conditions: Conditions) -> Rule:
        texts = [f"{condition.feature.name} is {condition.text}" for condition in conditions.values()]
        return Rule(
            text=f"{premise(texts)}: {self.conclude(self.tree.value[leaf])}.",
            conditions=texts,
            value=self.name_values(self.tree.value[leaf]),
            n_rows=int(self.tree.n_rows[leaf]),
            share=self.tree.weight[leaf] / self.tree.weight[0],
        )


def describe_tree(tree: Tree, features: list[Feature], outputs: Outputs) -> TreeDescription:
    """Describe a tree whose values are predictions of these outputs."""

    def name_values(value: Floats) -> dict[str, float]:
        return outputs.by_name(outputs.extended(value))

    return TreeDescription(tree, features, name_values, partial(_prediction_text, outputs))


def _prediction_text(outputs: Outputs, value: Floats) -> str:
    if outputs.classes is not None:
        chosen = int(outputs.choices(value))
        measured = chosen if outputs.positive is None else outputs.positive
        size = chance(value[measured]) if outputs.scale == "probability" else rounded(value[measured])
        if measured != chosen:
            size += f" of {outputs.classes[measured]}"
        return f"predict {outputs.classes[chosen]} ({outputs.scale} {size})"
    if outputs.class_order:
        nearest = outputs.class_order[int(outputs.nearest_ranks(value)) - 1]
        return f"predict {rounded(value[0])} (nearest to {nearest})"
    return f"predict {rounded(value[0])}"
