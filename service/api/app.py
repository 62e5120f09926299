"""The HTTP application."""

from functools import partial
from importlib.metadata import version

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from service.api.keyring import Keyring
from service.api.middleware import AccessMiddleware, ProblemMiddleware, RequestLogMiddleware
from service.api.openapi import openapi_document, problem_responses
from service.api.problems import invalid_parameters_response, no_route_response
from service.api.routes import jobs, keys, live, results, system, uploads
from service.api.scopes import check_route_scope
from service.instance import Service

DESCRIPTION = """
Upload a model and a dataset, then create a job that names both and an analysis.
With the header `Prefer: wait=60`, the answer holds the result. Every error is an RFC 9457 problem document.
"""
# A browser's tracing library sends these together, and one that is not allowed fails the whole request.
TRACE_HEADERS = ["traceparent", "tracestate", "baggage"]


def create_app(service: Service, keyring: Keyring) -> FastAPI:
    """The application of a running service."""
    settings = service.settings
    app = FastAPIOffline(
        title="explain-service",
        version=version("explain-service"),
        description=DESCRIPTION,
        redoc_url=None,
        redirect_slashes=False,
        dependencies=[Depends(check_route_scope)],
        responses=problem_responses(401, 403, 422, 503),
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
    )
    app.state.service = service
    app.state.keyring = keyring
    app.openapi = partial(openapi_document, app, needs_key=keyring.is_required)  # type: ignore[method-assign]
    for router in (
        live.router,
        jobs.router,
        results.router,
        uploads.model_router,
        uploads.dataset_router,
        keys.router,
        system.router,
    ):
        app.include_router(router)
    app.get("/", include_in_schema=False)(_redirect_to_docs)
    app.exception_handler(RequestValidationError)(invalid_parameters_response)
    app.exception_handler(HTTPException)(no_route_response)

    # A request passes through these from the last to the first.
    app.add_middleware(AccessMiddleware, settings=settings, keyring=keyring)
    app.add_middleware(ProblemMiddleware, body_timeout=settings.body_timeout)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["Authorization", "Prefer", "Idempotency-Key", "X-Request-ID", *TRACE_HEADERS],
            expose_headers=["Content-Disposition", "Location", "Retry-After", "X-Request-ID"],
        )
    app.add_middleware(RequestLogMiddleware, metrics=service.metrics, prefix=settings.root_path)
    return app


async def _redirect_to_docs(request: Request) -> Response:
    return RedirectResponse(f"{request.scope['root_path']}/docs")
