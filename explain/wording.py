"""Numbers, cells and lists as a person would write them, for sentences, charts and pages alike."""

import re
from collections.abc import Container, Iterable, Sequence
from math import floor, log10

from explain.times import shortened_duration
from explain.values import Cell

MISSING = "(missing)"
# The rarer levels, taken together.
OTHER = "(other)"
# A number below this share of those beside it is only a rounding error.
_ROUNDING = 1e-9


def number(value: float | None, figures: int = 3, *, signed: bool = False) -> str:
    """Rounded to significant figures, such as `0.0123` or `12.3`. A whole part keeps all its digits: `12,345`."""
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
    if value < 0:
        return "−" + text
    return "+" + text if signed else text


def column(values: Sequence[float], *, signed: bool = False, like: Sequence[float] = ()) -> list[str]:
    """A column of numbers, all with the decimal places that suit the largest of them, or the largest of `like`."""
    largest = max(map(abs, like or values), default=0)
    if not 1e-4 <= largest < 1e12:
        return [number(value, signed=signed) for value in values]
    places = max(2 - floor(log10(largest)), 0)
    sign = "+" if signed else ""
    texts = (f"{value:{sign},.{places}f}" if round(value, places) else "0" for value in values)
    return [text.replace("-", "−") for text in texts]


def apart(values: Sequence[float], difference: float, figures: int = 3) -> list[str]:
    """Each number with its own significant figures, and with more if it takes those to show this difference.

    So 0.99912 and 0.99945 do not both become `0.999`, and 0.0004 beside 0.5 does not become `0`.
    """
    texts = []
    for value in values:
        has_digits = abs(value) > _ROUNDING * abs(difference)
        extra = floor(log10(abs(value))) - floor(log10(abs(difference))) if has_digits and difference else 0
        texts.append(number(value, min(figures + max(extra, 0), 15)) if has_digits else "0")
    return texts


def percent(share: float | None) -> str:
    """A share as a percentage, which is never 0% or 100% by rounding alone."""
    if share is None:
        return "–"
    if 1e-9 < share < 0.001 or 0.999 < share < 1 - 1e-9:
        return "<0.1%" if share < 0.5 else ">99.9%"
    is_near_an_end = 0.001 <= abs(share) < 0.0095 or 0.995 <= share <= 0.999
    places = 1 if is_near_an_end else 0
    return f"{share:,.{places}%}".replace("-", "−")


def chance(probability: float) -> str:
    """A probability as a percentage, with two figures of its distance from 0 or 1: `0.032%`, `1.4%`, `37%`, `98.6%`."""
    distance = round(100 * min(probability, 1 - probability), 10)
    if distance <= 0:
        return f"{abs(probability):.0%}"
    if distance < 0.001:
        return "<0.001%" if probability < 0.5 else ">99.999%"
    places = max(1 - floor(log10(float(f"{distance:.2g}"))), 0)
    return f"{probability:.{places}%}"


def cell(value: Cell) -> str:
    """A level or a value, without rounding."""
    if value is None:
        return MISSING
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return value if value.strip() else "(blank)"
    return str(value).removesuffix(".0")


def typed(value: Cell, figures: int = 15) -> str:
    """A case's value as a person would type it: `1,200`, `0.35`, `1985`, `missing`. A whole part is never rounded."""
    if value is None:
        return "missing"
    if isinstance(value, bool | str):
        return cell(value)
    comma = "" if 1500 < value < 2200 and value % 1 == 0 else ","
    is_whole_part = min(10.0**figures, 1e14) <= abs(value) < 1e15
    if isinstance(value, int) or is_whole_part:
        return f"{round(value):{comma}}".replace("-", "−")
    return f"{value:{comma}.{figures}g}".replace("-", "−")


def case_name(position: int, id: Cell, is_record: bool) -> str:
    """Such as `case A17`, `record 0`, or `the row at position 3`, which cannot be taken for a label of the index."""
    if id is not None:
        return f"case {cell(id)}"
    return f"record {position}" if is_record else f"the row at position {position}"


def point(value: Cell, figures: int = 3) -> str:
    """One value of a feature, rounded as for an axis."""
    return points([value], figures)[0]


def points(values: Sequence[Cell], figures: int = 3) -> list[str]:
    """Values of a feature, with at least so many significant figures, and enough to tell them apart."""
    may_be_years = all(isinstance(value, int | float) and 1500 < value < 2200 for value in values if value is not None)
    comma = "" if may_be_years else ","
    for n_figures in range(figures, 17):
        texts = [_rounded_point(value, n_figures, comma) for value in values]
        if len(set(texts)) == len(set(values)):
            return texts
    return [cell(value) for value in values]


def _rounded_point(value: Cell, figures: int, comma: str) -> str:
    if isinstance(value, bool) or not isinstance(value, int | float):
        text = shortened_duration(cell(value), n_parts=max((figures + 1) // 2, 2))
        return re.sub(r"^(\d{4}-\d\d-\d\d)T(?=\d\d:)", r"\1 ", text)
    text = number(value, figures).replace(",", comma)
    return text.rstrip("0").removesuffix(".") if "." in text and "e" not in text else text


def milestones(grid: Sequence[Cell], most: int) -> list[int]:
    """The positions of a few evenly spread points of an ordered grid, and of its point for missing values."""
    present = [position for position, value in enumerate(grid) if value is not None]
    missing = [position for position, value in enumerate(grid) if value is None]
    spread = {round(index * (len(present) - 1) / (most - 1)) for index in range(most)}
    return [position for index, position in enumerate(present) if index in spread] + missing


def joined(words: Iterable[str], most: int = 6, conjunction: str = "and") -> str:
    """Such as `a, b and c`."""
    items = list(words)
    if len(items) > most + 1:
        items[most:] = [f"{len(items) - most:,} more"]
    all_but_last = ", ".join(items[:-1])
    return f" {conjunction} ".join(filter(None, [all_but_last, *items[-1:]]))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Such as `1 row` or `1,200 rows`."""
    plural = plural or f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def capitalized(text: str) -> str:
    """With a capital first letter. The rest keeps its case, since it may hold a name."""
    return text[:1].upper() + text[1:]


def unused_name(name: str, used: Container[str]) -> str:
    """A second `tree` becomes `tree (2)`."""
    numbered = name
    number = 1
    while numbered in used:
        number += 1
        numbered = f"{name} ({number})"
    return numbered
