"""Bars in order of size, in one panel for each model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from explain.analysis.display.choice import Choice, of_many

if TYPE_CHECKING:
    from explain.views.chart import Figure
    from explain.views.rows import Row

MOST_BARS = 20


@dataclass(frozen=True)
class Ranking:
    title: str
    axis: str
    rows: "Sequence[Row]"
    """Largest first."""
    subtitle: str = ""
    percent: bool = False


def ranked_bars(
    title: str,
    caption: str,
    rankings: Sequence[Ranking],
    choice: Choice,
    things: str = "features",
    most: int = MOST_BARS,
) -> "Figure":
    """Panels that measure the same thing share a scale."""
    from explain.views.chart import Figure
    from explain.views.rows import bars, extent

    shown = [(one, [row for row in one.rows if choice.takes(row.label)]) for one in rankings]
    shown = [(one, rows if choice.features else rows[:most]) for one, rows in shown if rows or not choice.features]
    domains = {
        axis: extent([row for one, rows in shown if one.axis == axis for row in rows], 0)
        for axis in {one.axis for one in rankings}
    }
    n_shown, n_all = max(((len(rows), len(one.rows)) for one, rows in shown), default=(0, 0))
    panels = [bars(one.title, rows, one.axis, domains[one.axis], one.subtitle, one.percent) for one, rows in shown]
    return Figure(title, caption + of_many(n_shown, n_all, things), panels)
