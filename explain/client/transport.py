"""Requests that are safe to repeat, and the server's problems as exceptions."""

import random
import time
import uuid
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

import httpx

from explain.errors import ExplainError

PASSING = (429, 502, 503, 504)
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 60.0
FIRST_CONTACT_RETRIES = 3
"""A service that has never answered is more likely at another address than restarting."""

_KINDS = {kind.code: kind for kind in ExplainError.__subclasses__() if kind.__module__ == ExplainError.__module__}


class ServiceError(ExplainError):
    """A problem that only a service can have. `problem` is the ending of its type, such as `not-found`."""

    def __init__(self, message: str, field: str | None = None, problem: str = "error") -> None:
        super().__init__(message, field)
        self.problem = problem


def error_of(problem: Mapping[str, Any]) -> ExplainError:
    code, faults = problem["type"].rpartition(":")[2], problem.get("errors")
    field = unquote(faults[0]["pointer"]).removeprefix("#").strip("/").replace("/", ".") if faults else None
    return _KINDS[code](problem["detail"], field) if code in _KINDS else ServiceError(problem["detail"], field, code)


def _is_answer(response: httpx.Response, *, is_repeat: bool) -> bool:
    if response.request.method == "DELETE":  # An earlier try may have deleted it, and only its answer was lost.
        return response.status_code == 204 or (is_repeat and response.status_code == 404)
    return response.is_success and response.headers.get("Content-Type", "").startswith("application/json")


class Transport:
    def __init__(self, http: httpx.Client, retries: int) -> None:
        self._http, self._retries = http, retries
        self._has_answered = False

    def send(self, verb: str, path: str, *, wait: float = 0, **request: Any) -> httpx.Response:
        """The successful response. Every try carries the same key, so that nothing is made twice."""
        headers = {"Prefer": f"wait={wait:.3f}"} if wait else {}
        if verb == "POST":
            headers["Idempotency-Key"] = str(uuid.uuid4())
        for attempt in range(self._retries + 1):
            pause = min(FIRST_PAUSE * 2**attempt, LONGEST_PAUSE) * random.uniform(0.75, 1)
            try:
                response = self._http.request(verb, path, headers=headers, **request)
            except httpx.TransportError as error:
                message = f"The service did not answer ({error!r}). Check that it runs at {self._address}."
                failure: ExplainError = ServiceError(message, problem="unreachable")
                if not self._has_answered and attempt >= FIRST_CONTACT_RETRIES:
                    break
            else:
                self._has_answered = True
                if _is_answer(response, is_repeat=attempt > 0):
                    return response
                failure = self._refusal(response)
                if response.status_code not in PASSING:
                    break
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    pause = min(int(asked), LONGEST_PAUSE)
            if attempt < self._retries:
                time.sleep(pause)
        raise failure

    @property
    def _address(self) -> httpx.URL:
        return self._http.base_url.copy_with(userinfo=b"")

    def _refusal(self, response: httpx.Response) -> ExplainError:
        if response.headers.get("Content-Type", "").startswith("application/problem+json"):
            return error_of(response.json())
        return ServiceError(
            f"{self._address} answered {response.status_code} {response.reason_phrase}, and not as the service does. "
            "Check the address, and any proxy before it.",
            problem="bad-response",
        )
