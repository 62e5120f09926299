"""Values that may be estimates, in words: with their margins of error, and in no finer order than those support."""

from collections.abc import Sequence

from explain.plotting.rankings import Bar
from explain.plotting.text_table import TextTable
from explain.stats.intervals import Z_95
from explain.wording import column, joined, number

N_FEATURES_IN_FINDING = 3


def estimated_bar(label: str, value: float, standard_error: float) -> Bar:
    """With its 95% interval, unless the value is exact."""
    margin = Z_95 * standard_error
    return Bar(label, value, (value - margin, value + margin) if margin else None)


def margin_of(bar: Bar) -> float:
    """Half the width of its interval."""
    return bar.interval[1] - bar.value if bar.interval else 0.0


def with_margin(bar: Bar, *, signed: bool = False) -> str:
    """Such as `+1.20 ± 0.21`."""
    text = number(bar.value, signed=signed)
    return f"{text} ± {number(margin_of(bar), 2)}" if bar.interval else text


def moved_most_by(bars: Sequence[Bar], texts: Sequence[str], verb: str = "moved") -> str:
    """Such as `moved most by a and b`. The largest bar comes first, and `texts` has the words for each bar.

    A feature is ranked only if its interval overlaps that of no smaller one. The list ends where that fails.
    """
    highest = [abs(bar.value) + margin_of(bar) for bar in bars]
    for rank, bar in enumerate(bars[:N_FEATURES_IN_FINDING]):
        lowest = abs(bar.value) - margin_of(bar)
        rivals = [index for index in range(rank + 1, len(bars)) if highest[index] > lowest]
        if rivals:
            unranked = joined((texts[index] for index in [rank, *rivals]), N_FEATURES_IN_FINDING, "or")
            ranked = f"{joined(texts[:rank])}, and next by " if rank else ""
            return f"{verb} most by {ranked}{unranked}, which sampling leaves too close to rank"
    return f"{verb} most by {joined(texts[:N_FEATURES_IN_FINDING])}"


def bars_table(title: str, heading: str, bars: Sequence[Bar], *, signed: bool = False) -> TextTable:
    columns = {"Feature": [bar.label for bar in bars], heading: column([bar.value for bar in bars], signed=signed)}
    if any(bar.interval for bar in bars):
        columns["± (95%)"] = [number(margin_of(bar), 2) for bar in bars]
    return TextTable(title, list(columns), list(zip(*columns.values(), strict=True)))
