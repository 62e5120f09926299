"""One request to a model's server: allowed, retried, bounded in time and size, and with no credential in any error."""

import atexit
import ssl
import time
from base64 import b64decode
from contextlib import closing, suppress
from functools import cache
from typing import Any, NamedTuple

import httpx
from pydantic_core import from_json, to_json

from explain.errors import ExplainError, ModelUnavailable, PredictionFailed
from explain.models.adapters.remote.access import current_access

# The pause before each further try.
RETRY_SECONDS = (0.25, 1.0, 4.0)
MAX_RETRY_AFTER_SECONDS = 30
MAX_RESPONSE_BYTES = 32 * 2**20

# 500 is not among these, since it is how MLServer and KServe report a row that the model refuses.
_TEMPORARY_STATUSES = (408, 429, 502, 503, 504)
_CHECK_CREDENTIALS = "Check its entry in EXPLAIN_MODEL_CREDENTIALS."
_CHECK_URL = "Check `url` and `protocol`."
_ADVICE_BY_STATUS = {
    401: _CHECK_CREDENTIALS,
    403: _CHECK_CREDENTIALS,
    404: _CHECK_URL,
    405: _CHECK_URL,
    413: "Lower `max_batch_rows`.",
}
_MAX_QUOTED_LENGTH = 600
# A server may cut or escape a secret that it echoes, so a piece of this length counts as the secret.
_SECRET_PIECE_LENGTH = 8


class _Reply(NamedTuple):
    status: int
    body: bytes
    retry_after: float


def post_json(url: str, document: object, timeout: float) -> Any:
    """The server's answer, parsed."""
    authorization = _authorization(url)
    reply = _with_retries(_request("POST", url, to_json(document), authorization, timeout), timeout)
    if reply.status != httpx.codes.OK:
        raise _refusal(url, reply, authorization)
    return _parsed(url, reply, authorization)


def get_json(url: str, timeout: float) -> Any:
    """The document at the URL, or None if the server does not give it."""
    authorization = _authorization(url)
    reply = _with_retries(_request("GET", url, None, authorization, timeout), timeout)
    return _parsed(url, reply, authorization) if reply.status == httpx.codes.OK else None


def _authorization(url: str) -> str | None:
    access = current_access()
    access.require(url)
    return access.authorization(url)


def _request(method: str, url: str, body: bytes | None, authorization: str | None, timeout: float) -> httpx.Request:
    # A compressed answer could grow past any bound as it is unpacked.
    headers = {"Accept": "application/json", "Accept-Encoding": "identity", "Content-Type": "application/json"}
    if authorization:
        headers["Authorization"] = authorization
    extensions = {"timeout": httpx.Timeout(timeout).as_dict()}
    try:
        return httpx.Request(method, url, headers=headers, content=body, extensions=extensions)
    except httpx.InvalidURL as error:
        raise ModelUnavailable(f"{url} cannot be called ({error}). {_CHECK_URL}") from None


@cache
def _connections() -> httpx.HTTPTransport:
    """Unlike a client, a bare transport follows no redirect, keeps no cookie, and reads no proxy or `.netrc`."""
    transport = httpx.HTTPTransport(verify=ssl.create_default_context())
    atexit.register(transport.close)
    return transport


def _with_retries(request: httpx.Request, timeout: float) -> _Reply:
    for pause in (*RETRY_SECONDS, None):
        retry_after = 0.0
        try:
            reply = _send(request, timeout)
        except httpx.TimeoutException:
            failure = f"it took over {timeout:g} s. Lower `max_batch_rows`, or raise `timeout`"
        except httpx.TransportError as error:
            failure = f"{type(error).__name__}: {_quotable(str(error), request.headers.get('Authorization'))}"
        else:
            if reply.status not in _TEMPORARY_STATUSES:
                return reply
            failure = f"it answered with status {reply.status}"
            retry_after = reply.retry_after
        if pause is not None:
            time.sleep(max(pause, retry_after))
    n_tries = len(RETRY_SECONDS) + 1
    raise ModelUnavailable(f"{request.url} failed {n_tries} times. The last time, {failure.rstrip('.')}.")


def _send(request: httpx.Request, timeout: float) -> _Reply:
    deadline = time.monotonic() + timeout
    body = bytearray()
    with closing(_connections().handle_request(request)) as response:
        for chunk in response.iter_raw():
            body += chunk
            if len(body) > MAX_RESPONSE_BYTES:
                limit = f"{MAX_RESPONSE_BYTES >> 20} MB"
                raise ModelUnavailable(f"{request.url} answered with more than {limit}. Lower `max_batch_rows`.")
            if time.monotonic() > deadline:  # httpx limits only the wait for each chunk.
                raise httpx.ReadTimeout("")
    asked = response.headers.get("Retry-After", "")
    retry_after = min(float(asked), MAX_RETRY_AFTER_SECONDS) if asked.isdecimal() else 0
    return _Reply(response.status_code, bytes(body), retry_after)


def _parsed(url: str, reply: _Reply, authorization: str | None) -> Any:
    # Labels and names from an answer go into messages and results.
    secrets = [secret for secret in _secrets(authorization) if len(secret) >= _SECRET_PIECE_LENGTH]
    if any(secret.encode() in reply.body for secret in secrets):
        raise ModelUnavailable(f"The answer of {url} repeats the credentials, so it is not used. {_CHECK_URL}")
    try:
        return from_json(reply.body)
    except ValueError:
        raise ModelUnavailable(f"The answer of {url} is not JSON. {_CHECK_URL}") from None


def _refusal(url: str, reply: _Reply, authorization: str | None) -> ExplainError:
    answered = f"{url} answered with status {reply.status}"
    if httpx.codes.is_redirect(reply.status):
        return ModelUnavailable(f"{answered}, and redirects are not followed. Give the final address as `url`.")
    if reply.status in _ADVICE_BY_STATUS:
        return ModelUnavailable(f"{answered}. {_ADVICE_BY_STATUS[reply.status]}")
    return PredictionFailed(f"The model could not predict. {answered}: {_quotable(_message(reply), authorization)}")


def _message(reply: _Reply) -> str:
    """The text of an error. The Open Inference Protocol has it under `error`, and MLflow under `message`."""
    with suppress(ValueError, AttributeError):
        document = from_json(reply.body)
        texts = [str(document[key]) for key in ("error", "message", "stack_trace") if document.get(key)]
        if texts:
            return " ".join(texts)
    return reply.body.decode(errors="replace")


def _quotable(text: str, authorization: str | None) -> str:
    """A server's words on one short line, unless they hold a piece of the credentials."""
    for secret in _secrets(authorization):
        n_pieces = max(len(secret) - _SECRET_PIECE_LENGTH, 0) + 1
        if any(secret[start : start + _SECRET_PIECE_LENGTH] in text for start in range(n_pieces)):
            return "(its message is left out, since it repeats the credentials)"
    if len(text) > _MAX_QUOTED_LENGTH:  # The cause is usually at the end, after the rows or a traceback.
        text = f"{text[: _MAX_QUOTED_LENGTH // 4]} ... {text[-_MAX_QUOTED_LENGTH * 3 // 4 :]}"
    printable = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(printable.split())


def _secrets(authorization: str | None) -> list[str]:
    """The header without its scheme, and for `Basic` also the password within it."""
    if not authorization:
        return []
    scheme, _, token = authorization.partition(" ")
    secrets = [token or scheme]
    if scheme.lower() == "basic":
        with suppress(ValueError):
            secrets.append(b64decode(token).decode().partition(":")[2])
    return [secret for secret in secrets if secret]
