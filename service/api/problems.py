"""Answering an error with a problem document.

The document itself is in `service.problems`, since a failed job stores one too.
"""

import logging

from fastapi.exceptions import RequestValidationError
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from service.errors import InternalError, RequestTimeout, Unauthorized, as_explain_error
from service.problems import STATUSES, InvalidFields, Problem

log = logging.getLogger(__name__)

PROBLEM_MEDIA_TYPE = "application/problem+json"
RETRY_SECONDS = 2


def error_response(error: Exception, request_headers: Headers) -> Response:
    """The answer to any error that a route or the access check raised."""
    cause = as_explain_error(error)
    if isinstance(cause, InternalError):
        log.error("A request met an unexpected error", extra={"trace": cause.trace})
    response = _problem_response(Problem.of(cause))
    if isinstance(cause, Unauthorized):
        from_browser = "text/html" in request_headers.get("accept", "")
        response.headers["WWW-Authenticate"] = 'Basic realm="explain"' if from_browser else "Bearer"
    if isinstance(cause, RequestTimeout):
        response.headers["Connection"] = "close"
    return response


async def invalid_parameters_response(request: Request, error: RequestValidationError) -> Response:
    """The answer when FastAPI refuses a header, or a parameter of the path or the query."""
    sent = {**request.headers, **request.query_params, **request.path_params}
    errors = [{**fault, "loc": fault["loc"][1:]} for fault in error.errors()]  # without "header", "path" or "query"
    return _problem_response(Problem.of(InvalidFields.of(errors, sent)))


async def no_route_response(request: Request, error: HTTPException) -> Response:
    """The answer when no route has this path and verb."""
    codes = (code for code, status in STATUSES.items() if status == error.status_code)
    detail = f"There is no route {request.method} {request.scope['path']}. /docs lists those that there are."
    response = _problem_response(Problem.of_code(next(codes, "malformed-request"), detail))
    if error.status_code == 405:  # FastAPI would name only the first of the path's verbs
        path = getattr(request.scope.get("route"), "path", None)
        verbs = request.app.openapi()["paths"].get(path, ["get"])
        response.headers["Allow"] = ", ".join(verbs).upper()
    return response


def _problem_response(problem: Problem) -> Response:
    headers = {"Retry-After": str(RETRY_SECONDS)} if problem.status in (429, 503) else None
    return Response(problem.model_dump_json(), problem.status, headers, media_type=PROBLEM_MEDIA_TYPE)
