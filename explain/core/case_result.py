"""What a result says of any single case, whatever the method."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from explain.values import Cell, Value
from explain.wording import case_name

Case = TypeVar("Case", bound="CaseResult")


class CaseResult(Value):
    row: int | None
    """Its position in the dataset, counted from 0; null for a record."""
    id: Cell
    """Null without an `id_column`."""
    output: str | None
    """The class that is spoken of, or `prediction` for a regressor."""
    prediction: float | None
    """The model's own number for `output`, such as a probability."""
    error: str | None
    """Why this record cannot be used, if it cannot. It then has no `output` or `prediction`."""


def named_cases(kind: type[Case], cases: Sequence[Any], most: int) -> Iterator[tuple[str, Case]]:
    """The first few cases, each with what sentences call it. Those of a large result are dicts until here."""
    for position, entry in enumerate(cases[:most]):
        case = kind.model_validate(entry)
        yield case_name(position if case.row is None else case.row, case.id, case.row is None), case


def as_dicts(cases: Sequence[Any]) -> list[dict[str, Any]]:
    """Some of a result's cases, in the form that a large result has them in."""
    return [case if isinstance(case, dict) else case.model_dump() for case in cases]
