"""Errors as RFC 9457 problem documents."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any
from urllib.parse import quote

from explain.errors import ExplainError, InvalidRequest
from explain.values import Value

TYPE_PREFIX = "urn:explain:problem:"
MOST_FAULTS = 20

# Any other code is a request that cannot be carried out as it stands: 422.
STATUSES = {
    "malformed-request": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not-found": 404,
    "method-not-allowed": 405,
    "conflict": 409,
    "too-large": 413,
    "unsupported-media-type": 415,
    "queue-full": 429,
    "internal-error": 500,
    "interrupted": 503,
    "unavailable": 503,
    "storage-full": 507,
}


class Fault(Value):
    """One thing that is wrong with a request."""

    pointer: str
    """A JSON Pointer into the body, such as `#/analysis/loss`; or a form field, parameter or header, as `#/limit`."""
    detail: str


class Problem(Value):
    """What went wrong, and the way out."""

    type: str
    """Stable, for programs, such as `urn:explain:problem:not-found`."""
    title: str
    status: int
    detail: str
    errors: list[Fault]
    """The fields at fault."""

    @classmethod
    def of_code(cls, code: str, detail: str, errors: Iterable[Fault] = ()) -> "Problem":
        title, status = code.replace("-", " ").capitalize(), STATUSES.get(code, 422)
        return cls(type=TYPE_PREFIX + code, title=title, status=status, detail=_text(detail), errors=list(errors))

    @classmethod
    def of(cls, error: ExplainError) -> "Problem":
        faults = [_fault(error.field.split("."), str(error))] if error.field else []
        return cls.of_code(error.code, str(error), error.faults if isinstance(error, Invalid) else faults)


class Invalid(InvalidRequest):
    """Input that does not fit its schema, in one field or in several."""

    faults: Sequence[Fault] = ()

    @classmethod
    def of(cls, errors: Iterable[Mapping[str, Any]], sent: Any) -> "Invalid":
        """From Pydantic's errors about the value `sent`."""
        messages: dict[tuple[str, ...], dict[str, None]] = {}
        for error in islice(errors, MOST_FAULTS):
            messages.setdefault(_path(error, sent), {})[_message(error)] = None
        found = {path: "; or: ".join(texts) + "." for path, texts in messages.items()}
        invalid = cls(" ".join(f"{'.'.join(path)}: {text}" if path else text for path, text in found.items()))
        invalid.faults = [_fault(path, text) for path, text in found.items()]
        return invalid


def _text(message: str) -> str:
    return message.encode(errors="backslashreplace").decode()


def _fault(path: Iterable[str], detail: str) -> Fault:
    steps = (quote(_text(step).replace("~", "~0").replace("/", "~1"), safe="") for step in path)
    return Fault(pointer="/".join(["#", *steps]), detail=_text(detail))


def _path(error: Mapping[str, Any], sent: Any) -> tuple[str, ...]:
    """Pydantic's location without the names of union members, which are no part of what was sent."""
    path = []
    for step in error["loc"]:
        in_list = isinstance(sent, list) and isinstance(step, int) and step < len(sent)
        if in_list or (isinstance(sent, dict) and step in sent):
            path.append(step)
            sent = sent[step]
    if error["type"] == "missing":
        path.append(error["loc"][-1])
    if error["type"].startswith("union_tag"):
        path.append(error["ctx"]["discriminator"].strip("'"))
    return tuple(map(str, path))


def _message(error: Mapping[str, Any]) -> str:
    match error["type"]:
        case "extra_forbidden":
            return "There is no such option; /docs lists those that there are"
        case "union_tag_invalid":
            return f"{error['ctx']['tag']!r} is not one of {error['ctx']['expected_tags']}"
        case "union_tag_not_found":
            return "Field required"
    return str(error["msg"]).removeprefix("Value error, ").rstrip(".")
