"""A job's result as a chart, a table, a page or a model file."""

import asyncio
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from explain.plotting.selection import ChartSelection
from explain.values import Value
from service.api.openapi import Responses, problem_responses
from service.api.routes.parameters import PathId, RunningService
from service.instance import Service
from service.jobs import result_formats
from service.jobs.renderer import Render
from service.resources import Chart

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["Results"], default_response_class=Response)

# Pages and pictures hold users' text. Should any ever get past the escaping, it can neither run nor fetch.
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; sandbox"
)
CHART_MEDIA_TYPES = {"vega-lite": "application/json", "svg": "image/svg+xml", "png": "image/png"}


class ChartQuery(Value):
    format: result_formats.ChartFormat = "vega-lite"
    features: list[str] = Field([])
    """Draw only these; repeat the parameter for each. By default, the leading ones."""
    models: list[str] = Field([])
    """Draw only these, by name; repeat the parameter for each."""
    output: str | None = None
    """The class to draw, or `expected_rank`."""


def _responses(*media_types: str, model: type[BaseModel] | None = None) -> Responses:
    """`model` describes the answer that is JSON."""
    content: dict[str, object] = {media_type: {} for media_type in media_types}
    return {200: {"content": content, "model": model}, **problem_responses(404, 409)}


@router.get("/chart", responses=_responses(*CHART_MEDIA_TYPES.values(), model=Chart))
async def get_chart(service: RunningService, job_id: PathId, query: Annotated[ChartQuery, Query()]) -> Response:
    """The result's chart."""
    selection = ChartSelection(features=query.features or None, models=query.models or None, output=query.output)
    render = partial(result_formats.to_chart, query.format, selection)
    return await _rendered(service, job_id, render, CHART_MEDIA_TYPES[query.format])


@router.get("/table", responses=_responses("text/csv"))
async def get_table(service: RunningService, job_id: PathId) -> Response:
    """The result as CSV."""
    return await _rendered(service, job_id, result_formats.to_csv, "text/csv", download_suffix=".csv")


@router.get("/report", responses=_responses("text/html"))
async def get_report(service: RunningService, job_id: PathId) -> Response:
    """The result as one page that needs no network."""
    return await _rendered(service, job_id, result_formats.to_html, "text/html")


@router.get("/model", responses=_responses("application/octet-stream"))
async def get_best_model(service: RunningService, job_id: PathId) -> Response:
    """The best model that the job fitted, as a skops file. It is a 404 if the job's method returns no model."""
    return await _rendered(
        service, job_id, result_formats.to_model_file, "application/octet-stream", download_suffix=".skops"
    )


async def _rendered(
    service: Service, job_id: str, render: Render, media_type: str, download_suffix: str = ""
) -> Response:
    """Have a worker render the job's result. With `download_suffix`, a browser saves the response as a file."""
    content = await asyncio.wrap_future(service.renderer.submit(job_id, render))
    headers = {"Content-Security-Policy": CONTENT_SECURITY_POLICY}
    if download_suffix:
        headers["Content-Disposition"] = f'attachment; filename="{job_id}{download_suffix}"'
    return Response(content, headers=headers, media_type=media_type)
