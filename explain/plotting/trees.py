"""The figure and the table of a decision tree, which the surrogate tree and the challenger share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from explain.plotting.chart import Figure
from explain.plotting.panels.tree import MAX_TOP_DOWN_LEAVES, Branch, cut_to_fit, outline, top_down
from explain.plotting.panels.vega import Series
from explain.plotting.selection import MAX_SERIES, ChartSelection, quantity
from explain.plotting.text_table import TextTable
from explain.whitebox.rules import Node, Rule, premise
from explain.wording import chance, counted, number, percent


@dataclass(frozen=True)
class TitledTree:
    """A tree, with the text above its panel."""

    title: str
    subtitle: str
    root: Node
    scale: str
    """What the nodes' values are: a response, probabilities or decision scores."""


def tree_figure(
    title: str,
    caption: str,
    trees: Sequence[TitledTree],
    selection: ChartSelection,
    target: str | None,
    positive_class: str | None,
) -> Figure:
    """Small trees are drawn from the top down. If any has too many leaves for that, all are indented outlines."""
    drawn = []
    for tree in trees:
        outputs = selection.outputs(tree.root.value, positive_class)
        if not outputs:
            continue
        whole = _branches(tree, outputs)
        shown = cut_to_fit(whole)
        subtitle = f"{tree.subtitle} Each leaf gives the {_leaf_meaning(outputs, tree.scale, target)}.".strip()
        if shown.depth < whole.depth:
            subtitle += f" Only {shown.depth} of its {whole.depth} levels are drawn."
        drawn.append((tree.title, subtitle, shown))

    outlines = [panel for name, subtitle, root in drawn for panel in outline(name, subtitle, root)]
    if any(root.n_leaves > MAX_TOP_DOWN_LEAVES for _, _, root in drawn):
        return Figure(title, caption, outlines)
    panels = [top_down(name, subtitle, root) for name, subtitle, root in drawn]
    return Figure(title, caption, panels, narrow=outlines)


def rules_table(title: str, rules: Sequence[Rule]) -> TextTable:
    rows = [[rule.text, f"{rule.n_rows:,}", percent(rule.share)] for rule in rules]
    return TextTable(title, ["Rule", "Rows", "Share"], rows)


def worded_like(root: Node, rules: Sequence[Rule]) -> list[Rule]:
    """The tree's rules, with the features called what its splits call them. A report may have relabelled those."""
    reworded = []
    for rule, values in zip(rules, _values_at_leaves(root, {}), strict=True):
        conditions = [f"{feature} is {text}" for feature, text in values.items()]
        conclusion = rule.text.removeprefix(premise(rule.conditions))
        reworded.append(rule.model_copy(update={"text": premise(conditions) + conclusion, "conditions": conditions}))
    return reworded


def _values_at_leaves(node: Node, values: dict[str, str]) -> Iterator[dict[str, str]]:
    """For each leaf, the values of each feature that reach it, in words."""
    if node.split is None:
        yield values
        return
    for child, label in zip(_children(node), node.split.labels, strict=True):
        yield from _values_at_leaves(child, values | {node.split.feature: label})


def _branches(tree: TitledTree, outputs: list[str]) -> Branch:
    """The tree as it is drawn. A node shows the largest of `outputs`, in that output's colour, shaded by its size."""
    leaf_values = [max(leaf.value[output] for output in outputs) for leaf in _leaves(tree.root)]
    lowest = min(leaf_values)
    value_range = max(leaf_values) - lowest or 1

    def branch(node: Node, edge_label: str) -> Branch:
        output = max(outputs, key=lambda name: node.value[name])
        value = node.value[output]
        text = chance(value) if tree.scale == "probability" and output != "expected_rank" else number(value)
        if len(outputs) > 1:
            text = f"{output} ({text})"
        shade = min(max((value - lowest) / value_range, 0), 1)
        series = Series(output, outputs.index(output) if len(outputs) <= MAX_SERIES else 0)
        size = counted(node.n_rows, "row")
        if node.split is None:
            return Branch(edge_label, text, size, shade, series)
        labels = _edge_labels(*node.split.labels)
        children = [branch(child, label) for child, label in zip(_children(node), labels, strict=True)]
        return Branch(edge_label, text, size, shade, series, node.split.feature, children)

    return branch(tree.root, "")


def _leaf_meaning(outputs: list[str], scale: str, target: str | None) -> str:
    if len(outputs) == 1:
        return quantity(outputs[0], scale, target)
    return f"likeliest class, with its {quantity(None, scale, target)}"


def _edge_labels(left: str, right: str) -> tuple[str, str]:
    """Where the left side lists several levels, the right says `anything else` and does not repeat the list."""
    levels = left.removesuffix(", or missing")
    if levels.startswith("one of "):
        right = right.replace(f"not {levels}", "anything else")
    return left, right


def _children(node: Node) -> list[Node]:
    return [child for child in (node.left, node.right) if child is not None]


def _leaves(node: Node) -> Iterator[Node]:
    if node.split is None:
        yield node
    for child in _children(node):
        yield from _leaves(child)
