"""A job's result as a chart, a table, a page or a model file."""

import asyncio
from collections.abc import Coroutine
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field
from starlette.requests import ClientDisconnect

from explain.plotting.selection import ChartSelection
from explain.plotting.table_formats import TableFormat
from explain.values import Value
from service.api.openapi import Responses, problem_responses
from service.api.responses import OpenFileResponse
from service.api.routes.parameters import PathId, RunningService
from service.instance import Service
from service.jobs import result_formats
from service.jobs.renderer import Render, Rendered
from service.resources import Chart

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["Results"], default_response_class=Response)

# Pages and pictures hold users' text. Should any ever get past the escaping, it can neither run nor fetch.
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; sandbox"
)
CHART_MEDIA_TYPES = {"vega-lite": "application/json", "svg": "image/svg+xml", "png": "image/png"}
TABLE_MEDIA_TYPES = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}


class _Query(Value):
    # Built later, FastAPI's check of each field would put a warning of Pydantic's in the log.
    model_config = ConfigDict(defer_build=False)


class ChartQuery(_Query):
    format: result_formats.ChartFormat = "vega-lite"
    features: list[str] = Field([])
    """Draw only these; repeat the parameter for each. By default, the leading ones."""
    models: list[str] = Field([])
    """Draw only these, by name; repeat the parameter for each."""
    output: str | None = None
    """The class to draw, or `expected_rank`."""


class TableQuery(_Query):
    format: TableFormat = "csv"


def _responses(*media_types: str, model: type[BaseModel] | None = None) -> Responses:
    """`model` describes the answer that is JSON."""
    content: dict[str, object] = {media_type: {} for media_type in media_types}
    return {200: {"content": content, "model": model}, **problem_responses(404, 409)}


@router.get("/chart", responses=_responses(*CHART_MEDIA_TYPES.values(), model=Chart))
async def get_chart(
    request: Request, service: RunningService, job_id: PathId, query: Annotated[ChartQuery, Query()]
) -> Response:
    """The result's chart."""
    selection = ChartSelection(features=query.features or None, models=query.models or None, output=query.output)
    render = partial(result_formats.write_chart, query.format, selection)
    return await _rendered(request, service, job_id, render, CHART_MEDIA_TYPES[query.format])


@router.get("/table", responses=_responses(*TABLE_MEDIA_TYPES.values()))
async def get_table(
    request: Request, service: RunningService, job_id: PathId, query: Annotated[TableQuery, Query()]
) -> Response:
    """The result as one flat table, of any size."""
    render = partial(result_formats.write_table, query.format)
    return await _rendered(request, service, job_id, render, TABLE_MEDIA_TYPES[query.format], f".{query.format}")


@router.get("/report", responses=_responses("text/html"))
async def get_report(request: Request, service: RunningService, job_id: PathId) -> Response:
    """The result as one page that needs no network."""
    return await _rendered(request, service, job_id, result_formats.write_page, "text/html")


@router.get("/model", responses=_responses("application/octet-stream"))
async def get_best_model(request: Request, service: RunningService, job_id: PathId) -> Response:
    """The best model that the job fitted, as a skops file. It is a 404 if the job's method returns no model."""
    return await _rendered(request, service, job_id, result_formats.write_model, "application/octet-stream", ".skops")


async def _rendered(
    request: Request, service: Service, job_id: str, render: Render, media_type: str, download_suffix: str = ""
) -> Response:
    """Have a worker render the job's result. With `download_suffix`, a browser saves the response as a file."""
    content = await _unless_abandoned(request, service.renderer.render(job_id, render))
    headers = {"Content-Security-Policy": CONTENT_SECURITY_POLICY}
    if download_suffix:
        headers["Content-Disposition"] = f'attachment; filename="{job_id}{download_suffix}"'
    if isinstance(content, bytes):
        return Response(content, headers=headers, media_type=media_type)
    return OpenFileResponse(content, media_type, headers)


async def _unless_abandoned(request: Request, rendering: Coroutine[None, None, Rendered]) -> Rendered:
    """What is rendered. If the client leaves first, the rendering is canceled."""
    work = asyncio.create_task(rendering)
    leaving = asyncio.create_task(_client_left(request))
    try:
        await asyncio.wait([work, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise ClientDisconnect
        return work.result()
    finally:
        work.cancel()
        leaving.cancel()


async def _client_left(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
