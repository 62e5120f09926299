"""Sends requests, retries them where that may help, and raises the server's problems as exceptions."""

import random
import time
import uuid
from collections.abc import Mapping
from http import HTTPStatus
from typing import IO, Any
from urllib.parse import unquote

import httpx

from explain.errors import ExplainError

RETRIED_STATUSES = (408, 429, 502, 503, 504)
FIRST_PAUSE_SECONDS = 0.25
MAX_PAUSE_SECONDS = 60.0
# Each pause is shortened by up to this share at random, so that many clients do not retry in step.
JITTER = 0.25
# A service that has never answered is more likely at another address than restarting, so it gets fewer tries.
FIRST_CONTACT_RETRIES = 3

_LIBRARY_ERRORS = {
    error.code: error for error in ExplainError.__subclasses__() if error.__module__ == ExplainError.__module__
}


class ServiceError(ExplainError):
    """A problem that only a service can have. `problem` is the ending of its type, such as `not-found`."""

    def __init__(self, message: str, field: str | None = None, problem: str = "error") -> None:
        super().__init__(message, field)
        self.problem = problem


def error_of(problem: Mapping[str, Any]) -> ExplainError:
    """A problem document as the library's error of the same code, or else as a `ServiceError`."""
    code = problem["type"].rpartition(":")[2]
    faults = problem.get("errors")
    field = _field_of(faults[0]["pointer"]) if faults else None
    if code in _LIBRARY_ERRORS:
        return _LIBRARY_ERRORS[code](problem["detail"], field)
    return ServiceError(problem["detail"], field, code)


def _field_of(pointer: str) -> str:
    """`#/analysis/loss` becomes `analysis.loss`."""
    return unquote(pointer).removeprefix("#").strip("/").replace("/", ".")


class Transport:
    def __init__(self, http: httpx.Client, retries: int) -> None:
        self._http = http
        self._retries = retries
        self._has_answered = False

    def send(
        self, verb: str, path: str, *, wait: float = 0, into: IO[bytes] | None = None, **request: Any
    ) -> httpx.Response:
        """The successful response. The server may take `wait` seconds for a job to end. Other keywords go to httpx.

        A download is written `into` a file as it arrives.
        """
        headers = {}
        if wait:
            headers["Prefer"] = f"wait={wait:.3f}"
        if verb == "POST":
            headers["Idempotency-Key"] = str(uuid.uuid4())  # the same on every try, so that nothing is made twice
        for attempt in range(self._retries + 1):
            pause = _backoff_seconds(attempt)
            try:
                with self._http.stream(verb, path, headers=headers, **request) as response:
                    _read_body(response, into)
            except httpx.TransportError as error:
                message = f"The service did not answer ({error!r}). Check that it runs at {self._address}."
                failure: ExplainError = ServiceError(message, problem="unreachable")
                if not self._has_answered and attempt >= FIRST_CONTACT_RETRIES:
                    break
            else:
                self._has_answered = True
                if _is_download(response) if into else _has_succeeded(response, is_retry=attempt > 0):
                    return response
                failure = self._error_from(response)
                if response.status_code not in RETRIED_STATUSES:
                    break
                retry_after = response.headers.get("Retry-After", "")
                if retry_after.isdecimal():
                    pause = min(int(retry_after), MAX_PAUSE_SECONDS)
            if attempt < self._retries:
                time.sleep(pause)
        raise failure

    @property
    def _address(self) -> httpx.URL:
        """For messages, so without any password."""
        return self._http.base_url.copy_with(userinfo=b"")

    def _error_from(self, response: httpx.Response) -> ExplainError:
        if _has_media_type(response, "application/problem+json"):
            return error_of(response.json())
        return ServiceError(
            f"{self._address} answered {response.status_code} {response.reason_phrase}, and not as the service does. "
            "Check the address, and any proxy before it.",
            problem="bad-response",
        )


def _backoff_seconds(attempt: int) -> float:
    longest = min(FIRST_PAUSE_SECONDS * 2.0**attempt, MAX_PAUSE_SECONDS)
    return longest * random.uniform(1 - JITTER, 1)


def _read_body(response: httpx.Response, into: IO[bytes] | None) -> None:
    if into is None or not _is_download(response):
        response.read()
        return
    into.seek(0)  # an earlier try may have broken off
    into.truncate()
    into.writelines(response.iter_bytes())


def _is_download(response: httpx.Response) -> bool:
    return response.is_success and "attachment" in response.headers.get("Content-Disposition", "")


def _has_succeeded(response: httpx.Response, *, is_retry: bool) -> bool:
    if response.request.method != "DELETE":
        return response.is_success and _has_media_type(response, "application/json")
    was_deleted_by_earlier_try = is_retry and response.status_code == HTTPStatus.NOT_FOUND
    return response.status_code == HTTPStatus.NO_CONTENT or was_deleted_by_earlier_try


def _has_media_type(response: httpx.Response, media_type: str) -> bool:
    content_type: str = response.headers.get("Content-Type", "")
    return content_type.startswith(media_type)
