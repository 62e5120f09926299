"""A decision tree: from the top down where it is small and there is room, and else as an indented outline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from explain.views import text
from explain.views.pieces import (
    BETWEEN,
    COLOUR,
    INK,
    MUTED,
    PANEL_WIDTH,
    RULE,
    Series,
    Spec,
    box,
    label,
    labels,
    layer,
    panel,
)

WIDE = 1040
MOST_SIDE_BY_SIDE = 8
MOST_LEAVES = 64
MOST_LEVELS = 8
INDENT = 12
CHIP = 84


@dataclass(frozen=True)
class Branch:
    answer: str
    """The values of its parent's feature that lead here."""
    outcome: str
    size: str
    strength: float
    """From 0 to 1: how deeply it is shaded."""
    series: Series = Series()  # noqa: RUF009 - it is frozen
    feature: str = ""
    children: Sequence["Branch"] = ()

    @property
    def n_leaves(self) -> int:
        return sum(child.n_leaves for child in self.children) or 1

    @property
    def depth(self) -> int:
        return max((child.depth + 1 for child in self.children), default=0)

    def cut(self, depth: int) -> "Branch":
        return replace(self, children=[child.cut(depth - 1) for child in self.children] if depth else ())

    @property
    def shading(self) -> Spec:
        return {"opacity": round(0.08 + 0.47 * self.strength, 3), **self.series.fields}


def readable(root: Branch) -> Branch:
    """As many levels as a person can follow."""
    cuts = (root.cut(depth) for depth in range(MOST_LEVELS, 0, -1))
    return next(tree for tree in cuts if tree.n_leaves <= MOST_LEAVES)


def outline(title: str, subtitle: str, root: Branch) -> Spec:
    words, sizes, outcomes, chips, links = [], [], [], [], []
    bottom = 0.0

    def add(branch: Branch, condition: str, depth: int, parent: float) -> None:
        nonlocal bottom
        left = depth * INDENT
        asked = text.wrapped(condition, PANEL_WIDTH - CHIP - left - 8)
        outcome = text.name(branch.outcome, CHIP - 10)
        top, tall = bottom, max(text.height(asked) + 12, text.height(outcome) + 6)
        words.append({"text": asked, "x": left, "y": top + 7})
        sizes.append({"text": branch.size, "x": left, "y": top + text.height(asked) + 6})
        if depth:
            links.append(box(left - INDENT + 3, parent, left - INDENT + 3, top + 7))
            links.append(box(left - INDENT + 3, top + 7, left - 3, top + 7))
        if not branch.children:
            chips.append(box(PANEL_WIDTH - CHIP, top, PANEL_WIDTH, top + text.height(outcome) + 6, **branch.shading))
        outcomes.append({"text": outcome, "x": PANEL_WIDTH - 5, "y": top + 10, "leaf": not branch.children})
        bottom += tall + 6
        for child in branch.children:
            add(child, f"{branch.feature} is {child.answer}", depth + 1, top + text.height(asked) + 13)

    add(root, "All rows", 0, 0)
    layers = [
        layer("rule", links, BETWEEN, color=RULE),
        _shaded(chips),
        labels(words),
        labels(sizes, color=MUTED, fontSize=10),
        labels((row for row in outcomes if row["leaf"]), "right"),
        labels((row for row in outcomes if not row["leaf"]), "right", color=MUTED),
    ]
    return panel(layers, PANEL_WIDTH, bottom, title, subtitle)


@dataclass(frozen=True)
class _Placed:
    branch: Branch
    depth: int
    x: float
    room: float
    parent: float

    @property
    def answer(self) -> str:
        return text.wrapped(self.branch.answer, self.room, 11)

    @property
    def heading(self) -> str:
        return text.name(self.branch.feature if self.branch.children else self.branch.outcome, self.room - 10, 13)

    @property
    def detail(self) -> str:
        return text.wrapped(self.branch.size, self.room - 10, 11)


def top_down(title: str, subtitle: str, root: Branch) -> Spec:
    column = min(WIDE / root.n_leaves, 190)
    nodes = list(_place(root, 0, 0, column, 0))
    links, answers, headings, details = [], [], [], []
    questions: list[Spec] = []
    leaves: list[Spec] = []
    bottom = 0.0
    for depth in range(root.depth + 1):
        level = [node for node in nodes if node.depth == depth]
        fork = bottom + 10
        top = fork + max(text.height(node.answer) for node in level) + 22 if depth else 0
        tall = max(text.height(node.heading) + text.height(node.detail) for node in level) + 12
        for node in level:
            x, half = node.x, max(text.width(node.heading, 13), text.width(node.detail, 11), 70) / 2 + 6
            if depth:
                links += [box(node.parent, bottom, node.parent, fork), box(node.parent, fork, x, fork)]
                links += [box(x, fork, x, fork + 8), box(x, fork + text.height(node.answer) + 12, x, top)]
                answers.append({"text": node.answer, "x": x, "y": fork + 17})
            frame = box(x - half, top, x + half, top + tall, **node.branch.shading)
            (questions if node.branch.children else leaves).append(frame)
            headings.append(label(node.heading, x, top + (tall - text.height(node.detail)) / 2))
            details.append(label(node.detail, x, top + (tall + text.height(node.heading)) / 2))
        bottom = top + tall
    layers = [
        layer("rule", links, BETWEEN, color=RULE),
        layer("rect", questions, BETWEEN, fill="white", stroke=RULE, cornerRadius=4),
        _shaded(leaves),
        labels(answers, "center", fontSize=11),
        labels(headings, "center", fontWeight="bold"),
        labels(details, "center", color=INK, fontSize=11),
    ]
    return panel(layers, max(column * root.n_leaves, PANEL_WIDTH), bottom, title, subtitle)


def _place(branch: Branch, depth: int, left: float, column: float, parent: float) -> Iterator[_Placed]:
    """Each branch stands in the middle of its leaves' columns, and keeps within them, so none can touch another."""
    room = branch.n_leaves * column
    yield _Placed(branch, depth, left + room / 2, min(room - 10, 380), parent)
    middle = left + room / 2
    for child in branch.children:
        yield from _place(child, depth + 1, left, column, middle)
        left += child.n_leaves * column


def _shaded(boxes: list[Spec]) -> Spec:
    opacity = {"field": "opacity", "type": "quantitative", "scale": None}
    return layer("rect", boxes, BETWEEN | {"color": COLOUR, "opacity": opacity}, cornerRadius=4)
