"""Numbers, cells and lists as a person would write them, for sentences, charts and pages alike."""

import re
from collections.abc import Iterable, Sequence
from math import floor, log10

from explain.values import Cell

MISSING = "(missing)"


def number(value: float | None, figures: int = 3, *, signed: bool = False) -> str:
    """Rounded to so many figures, but never within its whole part."""
    if value is None:
        return "–"
    size = abs(value)
    if size == 0:
        return "0"
    if 1e-4 <= size < 1e12:
        places = max(figures - 1 - floor(log10(size)), 0)
        text = f"{size:,.{places}f}"
    else:
        text = f"{size:.{figures - 1}e}".replace("e-", "e−")
    return ("−" if value < 0 else "+" * signed) + text


def column(values: Sequence[float], *, signed: bool = False, like: Sequence[float] = ()) -> list[str]:
    """Numbers that stand under one another, all to the places that the largest needs, or the largest of `like`."""
    largest = max(map(abs, like or values), default=0)
    if not 1e-4 <= largest < 1e12:
        return [number(value, signed=signed) for value in values]
    places = max(2 - floor(log10(largest)), 0)
    texts = (f"{value:{'+' * signed},.{places}f}" if round(value, places) else "0" for value in values)
    return [text.replace("-", "−") for text in texts]


def percent(share: float | None) -> str:
    """Never 0% or 100% by rounding alone."""
    if share is None:
        return "–"
    if 1e-9 < share < 0.001 or 0.999 < share < 1 - 1e-9:
        return "<0.1%" if share < 0.5 else ">99.9%"
    places = int(0.001 <= abs(share) < 0.0095 or 0.995 <= share <= 0.999)
    return f"{share:,.{places}%}".replace("-", "−")


def cell(value: Cell) -> str:
    """A level or a value, exactly."""
    if value is None:
        return MISSING
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return value if value.strip() else "(blank)"
    return str(value).removesuffix(".0")


def point(value: Cell, figures: int = 3) -> str:
    """A place along a feature."""
    return points([value], figures)[0]


def points(values: Sequence[Cell], figures: int = 3) -> list[str]:
    """With at least so many figures, and enough to tell them apart. What may be years gets no commas."""
    comma = "" if all(isinstance(v, int | float) and 1500 < v < 2200 for v in values if v is not None) else ","
    attempts = ([_place(value, more, comma) for value in values] for more in range(figures, 17))
    return next((texts for texts in attempts if len(set(texts)) == len(set(values))), list(map(cell, values)))


def _place(value: Cell, figures: int, comma: str) -> str:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return re.sub(r"^(\d{4}-\d\d-\d\d)T(?=\d\d:)", r"\1 ", cell(value))
    text = number(value, figures).replace(",", comma)
    return text.rstrip("0").removesuffix(".") if "." in text and "e" not in text else text


def milestones(grid: Sequence[Cell], most: int) -> list[int]:
    """The positions of a few evenly spread points of an ordered grid, and of its point for missing values."""
    present = [at for at, value in enumerate(grid) if value is not None]
    steps = {round(step * (len(present) - 1) / (most - 1)) for step in range(most)}
    return [at for step, at in enumerate(present) if step in steps] + [at for at, v in enumerate(grid) if v is None]


def joined(words: Iterable[str], most: int = 6) -> str:
    """Such as `a, b and c`."""
    items = list(words)
    if len(items) > most + 1:
        items[most:] = [f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def capitalized(text: str) -> str:
    """The rest keeps its case, since it may hold a name."""
    return text[:1].upper() + text[1:]
