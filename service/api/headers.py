"""Reading the request headers that have a grammar of their own."""

import re
from urllib.request import parse_http_list

from starlette.datastructures import Headers

TRACEPARENT = re.compile(
    r"""
    (?!ff)(?P<version>[0-9a-f]{2})
    -(?!0{32})(?P<trace_id>[0-9a-f]{32})
    -(?!0{16})[0-9a-f]{16}  # the caller's span
    -[0-9a-f]{2}            # flags
    (?P<later_fields>-.*)?
    """,
    re.VERBOSE,
)
SECONDS = re.compile(r"[0-9]+(\.[0-9]+)?")


def trace_id_in(headers: Headers) -> str | None:
    """The trace's id, if there is one valid `traceparent` (W3C Trace Context)."""
    lines = headers.getlist("traceparent")
    match = TRACEPARENT.fullmatch(lines[0].strip()) if len(lines) == 1 else None
    if match is None:
        return None
    if match["version"] == "00" and match["later_fields"]:  # only later versions may add fields
        return None
    return match["trace_id"]


def preferred_wait(headers: Headers) -> float:
    """The seconds of `Prefer: wait=N` (RFC 7240). Only the first `wait` counts, and an invalid one is ignored."""
    for line in headers.getlist("prefer"):
        for preference in parse_http_list(line):
            without_parameters = preference.partition(";")[0]
            name, _, value = without_parameters.partition("=")
            if name.strip().lower() == "wait":
                seconds = value.strip().strip('"')
                return float(seconds) if SECONDS.fullmatch(seconds) else 0
    return 0
