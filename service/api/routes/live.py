"""The live route."""

from fastapi import APIRouter, Request, Response

from explain.methods import AnyResult
from explain.resources import JobRequest
from service.api.bodies import read_json
from service.api.openapi import json_body, problem_responses, request_body
from service.api.responses import json_response
from service.api.routes.parameters import RunningService
from service.demo import example_live_requests

router = APIRouter(tags=["Single cases"])

MAX_BODY_MB = 1


@router.post(
    "/v1/explain",
    response_model=AnyResult,
    responses=problem_responses(400, 408, 413),
    openapi_extra=request_body(json_body(JobRequest, example_live_requests())),
)
async def explain_records(request: Request, service: RunningService) -> Response:
    """Answers at once for up to 100 `records`, with `reasons`, `shap`, `partial_dependence` or `counterfactual`.

    The body is a job's, and the answer is that job's result. Nothing of it is stored or logged.
    """
    response = json_response(await service.live.answer(await read_json(request, MAX_BODY_MB)))
    response.headers["Cache-Control"] = "no-store"
    return response
