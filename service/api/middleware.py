"""What every request passes through: `RequestLogMiddleware`, CORS, `ProblemMiddleware` and `AccessMiddleware`."""

import asyncio
import logging
import re
import secrets
import time

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from explain.resources import ApiKey
from service.api.access import authenticate
from service.api.headers import trace_id_in
from service.api.keyring import Keyring
from service.api.problems import error_response
from service.api.scopes import require_scope
from service.errors import RequestTimeout, Unavailable
from service.logs import request_id, trace_id
from service.metrics import Metrics
from service.settings import Settings

log = logging.getLogger(__name__)

PROBES = ("/livez", "/readyz")
POLLED_ROUTES = (*PROBES, "/metrics")  # asked for so often that they are logged only for debugging
API_PATHS = ("/v1/", "/metrics")
KNOWN_VERBS = ("GET", "HEAD", "POST", "DELETE", "OPTIONS")
CLIENT_CLOSED_REQUEST = 499  # nginx's status for a request whose client left before the response
REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
SHUTTING_DOWN = "The server is shutting down, and could not wait for this request. Send it again."


def add_to_log(request: Request, **fields: str) -> None:
    """Add fields to this request's line in the log, such as the id of what it made."""
    request.scope.setdefault("log", {}).update(fields)


class RequestLogMiddleware:
    """Gives a request its id and path prefix, sets the headers of every response, and logs and counts the request."""

    def __init__(self, app: ASGIApp, metrics: Metrics, prefix: str) -> None:
        self._app = app
        self._metrics = metrics
        self._prefix = prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        status = CLIENT_CLOSED_REQUEST
        sent_headers = Headers(scope=scope)
        id = _request_id(sent_headers)
        request_id.set(id)
        trace_id.set(trace_id_in(sent_headers))
        self._add_prefix(scope)

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers.update({"X-Request-ID": id, "X-Content-Type-Options": "nosniff"})
                # Another site could frame /docs, and trick its visitor into pressing the buttons there.
                headers.setdefault("Content-Security-Policy", "frame-ancestors 'self'")
            await send(message)

        await self._app(scope, receive, send_with_headers)
        self._record(scope, status, time.perf_counter() - started)

    def _add_prefix(self, scope: Scope) -> None:
        """Make the path begin with the prefix, which some proxies pass on and some strip."""
        scope["root_path"] = self._prefix
        if scope["path"] == self._prefix:
            scope["path"] += "/"
        elif not scope["path"].startswith(self._prefix + "/"):
            scope["path"] = self._prefix + scope["path"]

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "path", None)
        verb = scope["method"] if scope["method"] in KNOWN_VERBS else "other"
        self._metrics.request_answered(verb, route or "other", status, seconds)

        fields = {"method": verb, "route": route}
        if status < 400 or status == 409:  # the id exists; otherwise any text, even a secret, may stand in its place
            fields |= scope.get("path_params", {})
        fields |= {"status": status, "seconds": round(seconds, 4)}
        fields |= scope.get("log", {})
        level = logging.DEBUG if route in POLLED_ROUTES else logging.INFO
        log.log(level, "Request", extra=fields)


class ProblemMiddleware:
    """Answers any error with a problem document, and so too a body that stalls and a request cut off at shutdown."""

    def __init__(self, app: ASGIApp, body_timeout: float) -> None:
        self._app = app
        self._body_timeout = body_timeout

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        has_body_ended = False
        has_response_begun = False

        async def receive_in_time() -> Message:
            nonlocal has_body_ended
            if has_body_ended or has_response_begun:  # the caller only listens for the client to leave
                return await receive()
            message = await self._next_chunk(receive)
            has_body_ended = not message.get("more_body")
            return message

        async def send_and_remember(message: Message) -> None:
            nonlocal has_response_begun
            has_response_begun = True
            await send(message)

        try:
            await self._app(scope, receive_in_time, send_and_remember)
        except ClientDisconnect:
            pass
        except (Exception, asyncio.CancelledError) as error:
            if has_response_begun:
                raise  # uvicorn closes the connection, so the client can tell that the response is cut off
            # Only uvicorn cancels a request, when its time to shut down has run out.
            cause = error if isinstance(error, Exception) else Unavailable(SHUTTING_DOWN)
            await error_response(cause, Headers(scope=scope))(scope, receive, send)

    async def _next_chunk(self, receive: Receive) -> Message:
        """The limit is on each pause, so a slow upload may take any time."""
        try:
            async with asyncio.timeout(self._body_timeout):
                return await receive()
        except TimeoutError:
            raise RequestTimeout(
                f"No more of the request's body arrived for {self._body_timeout:g} s. "
                "Send it again, or raise EXPLAIN_BODY_TIMEOUT."
            ) from None


class AccessMiddleware:
    """Finds the key of every request but a probe. `check_route_scope` then compares its scope with the route's."""

    def __init__(self, app: ASGIApp, settings: Settings, keyring: Keyring) -> None:
        self._app = app
        self._settings = settings
        self._keyring = keyring

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["api_key"] = await self._key_of(Request(scope))
        await self._app(scope, receive, send)

    async def _key_of(self, request: Request) -> ApiKey | None:
        path = request.scope["path"].removeprefix(request.scope["root_path"])
        if path in PROBES:
            return None
        key = await authenticate(request.headers, path, self._settings, self._keyring)
        if key:
            add_to_log(request, key_name=key.name, key_id=key.id)
            if not path.startswith(API_PATHS):  # static files and the OpenAPI document run no dependencies
                require_scope(key, "read")
        return key


def _request_id(headers: Headers) -> str:
    """The client's own X-Request-ID if it is safe to log, or else a new one."""
    sent = headers.get("x-request-id", "")
    return sent if REQUEST_ID.fullmatch(sent) else secrets.token_hex(8)
