"""Errors as RFC 9457 problem documents."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any
from urllib.parse import quote

from explain.errors import ExplainError, InvalidRequest
from explain.values import Value

TYPE_PREFIX = "urn:explain:problem:"
MAX_FAULTS = 20

# The HTTP status of each error code. Any other code is a request that cannot be carried out as it stands.
DEFAULT_STATUS = 422
STATUSES = {
    "malformed-request": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not-found": 404,
    "method-not-allowed": 405,
    "request-timeout": 408,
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
    """What went wrong, and what to do about it."""

    type: str
    """Stable, for programs, such as `urn:explain:problem:not-found`."""
    title: str
    status: int
    detail: str
    errors: list[Fault]
    """The fields at fault."""

    @classmethod
    def of_code(cls, code: str, detail: str, errors: Iterable[Fault] = ()) -> "Problem":
        return cls(
            type=TYPE_PREFIX + code,
            title=code.replace("-", " ").capitalize(),
            status=STATUSES.get(code, DEFAULT_STATUS),
            detail=_encodable(detail),
            errors=list(errors),
        )

    @classmethod
    def of(cls, error: ExplainError) -> "Problem":
        faults: Sequence[Fault] = ()
        if isinstance(error, InvalidFields):
            faults = error.faults
        elif error.field:
            faults = [_fault(error.field.split("."), str(error))]
        return cls.of_code(error.code, str(error), faults)


class InvalidFields(InvalidRequest):
    """Input that does not fit its schema, in one field or in several."""

    faults: Sequence[Fault] = ()

    @classmethod
    def of(cls, errors: Iterable[Mapping[str, Any]], sent: Any) -> "InvalidFields":
        """From Pydantic's errors about the value `sent`. A field that fits no member of a union gets one fault."""
        messages: dict[tuple[str, ...], list[str]] = {}
        for error in islice(errors, MAX_FAULTS):
            messages.setdefault(_path(error, sent), []).append(_message(error))

        faults = []
        sentences = []
        for path, alternatives in messages.items():
            detail = "; or: ".join(dict.fromkeys(alternatives)) + "."
            faults.append(_fault(path, detail))
            sentences.append(f"{'.'.join(path)}: {detail}" if path else detail)
        invalid = cls(" ".join(sentences))
        invalid.faults = faults
        return invalid


def _encodable(text: str) -> str:
    """The text with any lone surrogate escaped, since UTF-8 cannot hold one."""
    return text.encode(errors="backslashreplace").decode()


def _fault(path: Iterable[str], detail: str) -> Fault:
    """Its pointer is the path as a JSON Pointer, in the form for a URI fragment (RFC 6901)."""
    pointer = "#"
    for key in path:
        escaped = _encodable(key).replace("~", "~0").replace("/", "~1")
        pointer += "/" + quote(escaped, safe="")
    return Fault(pointer=pointer, detail=_encodable(detail))


def _path(error: Mapping[str, Any], sent: Any) -> tuple[str, ...]:
    """Pydantic's location without the names of union members, which are no part of what was sent."""
    path = []
    for key in error["loc"]:
        in_list = isinstance(sent, list) and isinstance(key, int) and key < len(sent)
        in_object = isinstance(sent, dict) and key in sent
        if in_list or in_object:
            path.append(key)
            sent = sent[key]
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
