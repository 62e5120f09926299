"""`Prefer`, `traceparent` and the headers that proxies add."""

import json

import pytest
from starlette.datastructures import Headers

from service.api.headers import preferred_wait, trace_id_in
from tests.service.server import DEMO, eventually, problem

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
SPAN = "00f067aa0ba902b7"


def headers_of(name, lines):
    return Headers(raw=[(name.encode(), line.encode()) for line in lines])


@pytest.mark.parametrize(
    ("lines", "seconds"),
    [
        ([], 0),
        (["respond-async", "wait=10"], 10),
        (["wait=10", "wait=20"], 10),
        (["wait=soon, wait=20"], 0),
        (['handling=lenient,, WAIT = "0.5" ; unit=s'], 0.5),
        (['note="a, wait=1", wait=2'], 2),
        ([r'note="a\", wait=1", wait=2'], 2),
        (["respond-async; wait=3"], 0),
        (["await=3", "wait=-1"], 0),
    ],
)
def test_the_first_wait_of_any_prefer_line_counts(lines, seconds):
    assert preferred_wait(headers_of("prefer", lines)) == seconds


def test_a_job_waits_as_a_second_prefer_line_asks(server):
    body = DEMO | {"analysis": {"method": "permutation_importance"}}
    lines = [("Prefer", "handling=strict"), ("Prefer", "wait=60"), ("Prefer", "return=representation")]
    assert server.http.post("/v1/jobs", json=body, headers=lines).json()["status"] == "succeeded"


@pytest.mark.parametrize("line", [f"00-{TRACE}-{SPAN}-01", f"00-{TRACE}-{SPAN}-00", f"cc-{TRACE}-{SPAN}-09-more"])
def test_a_valid_traceparent_gives_its_id(line):
    assert trace_id_in(headers_of("traceparent", [line])) == TRACE


@pytest.mark.parametrize(
    "lines",
    [
        [f"ff-{TRACE}-{SPAN}-01"],
        [f"00-{TRACE}-{SPAN}-01-more"],
        [f"cc-{TRACE}-{SPAN}-01more"],
        [f"00-{TRACE.upper()}-{SPAN}-01"],
        [f"00-{'0' * 32}-{SPAN}-01"],
        [f"00-{TRACE}-{'0' * 16}-01"],
        [f"00-{TRACE}-{SPAN}-01"] * 2,
    ],
)
def test_an_invalid_traceparent_is_ignored(lines):
    assert trace_id_in(headers_of("traceparent", lines)) is None


def test_the_log_has_the_trace_of_a_request_and_not_of_the_one_before(server):
    server.http.get("/v1/jobs", headers={"X-Request-ID": "traced", "traceparent": f"00-{TRACE}-{SPAN}-01"})
    server.http.get("/v1/jobs", headers={"X-Request-ID": "untraced"})
    eventually(lambda: '"untraced"' in server.log)
    lines = [json.loads(line) for line in server.log.splitlines() if TRACE in line]
    assert [(line["request_id"], line["trace_id"]) for line in lines] == [("traced", TRACE)]


@pytest.mark.parametrize(
    "headers",
    [{"X-Forwarded-For": "192.0.2.7"}, {"Forwarded": "for=192.0.2.7"}, {"Via": "1.1 a"}, {"X-Real-IP": "::1"}],
)
def test_without_a_key_only_probes_may_come_through_a_proxy(server, headers):
    refusal = problem(server.http.get("/v1/jobs", headers=headers), 403, "forbidden")
    assert "EXPLAIN_ALLOWED_HOSTS" in refusal["detail"]
    assert server.http.get("/livez", headers=headers).status_code == 200
