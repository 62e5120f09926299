"""Creating, reading, canceling and deleting jobs."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool

from explain.resources import JobRequest, Page, Status
from service.api.bodies import read_json
from service.api.middleware import add_to_log
from service.api.openapi import json_body, problem_responses, request_body
from service.api.responses import OpenFileResponse, json_response, location_of
from service.api.routes.parameters import IdempotencyKey, IdFilter, Paging, PathId, RunningService, WaitSeconds
from service.demo import example_requests
from service.execution.result_files import ResultFiles
from service.instance import Service
from service.problems import Problem
from service.resources import Job, JobState, JobSummary
from service.storage.queue import JobRecord

router = APIRouter(prefix="/v1/jobs", tags=["Jobs"])

IncludeResult = Annotated[
    bool, Query(description="If false, `result` is null. That spares a large one, when only its table is wanted.")
]


class JobPaging(Paging):
    status: Status | None = None
    method: str | None = Field(None, pattern=r"^[a-z0-9_]{1,64}$")
    model_id: IdFilter = None
    dataset_id: IdFilter = None


@router.post(
    "",
    status_code=202,
    response_model=Job,
    response_description="Accepted, and not ended yet",
    responses={
        200: {"model": Job, "description": "It ended within the wait"},
        **problem_responses(400, 408, 413, 429, 507),
    },
    openapi_extra=request_body(json_body(JobRequest, example_requests())),
)
async def create_job(
    request: Request,
    service: RunningService,
    wait: WaitSeconds,
    idempotency_key: IdempotencyKey = None,
    include_result: IncludeResult = True,
) -> Response:
    """Queues an analysis. With the header `Prefer: wait=60`, the answer holds the result."""
    job = await service.jobs.submit(await read_json(request), idempotency_key, wait)
    add_to_log(request, job_id=job.id)
    status = 200 if job.ended else 202
    return await _job_response(service, job, include_result, status, location_of(request, job.id))


@router.get("", response_model=Page[JobSummary])
async def list_jobs(service: RunningService, query: Annotated[JobPaging, Query()]) -> Response:
    input_ids = [id for id in (query.model_id, query.dataset_id) if id is not None]
    jobs, cursor = await asyncio.to_thread(
        service.queue.page, query.limit, query.cursor, query.status, query.method, input_ids
    )
    items = b",".join(b"{%b}" % _summary_members(job) for job in jobs)
    return json_response(b'{"items":[%b],"next_cursor":%b}' % (items, to_json(cursor)))


@router.get("/{job_id}", response_model=Job, responses=problem_responses(404))
async def get_job(
    service: RunningService, job_id: PathId, wait: WaitSeconds, include_result: IncludeResult = True
) -> Response:
    job = await service.jobs.wait(job_id, wait)
    return await _job_response(service, job, include_result)


@router.post("/{job_id}/cancel", response_model=Job, responses=problem_responses(404))
async def cancel_job(service: RunningService, job_id: PathId, include_result: IncludeResult = True) -> Response:
    """Safe to repeat. A job that has ended stays as it is."""
    job = await asyncio.to_thread(service.jobs.cancel, job_id)
    return await _job_response(service, job, include_result)


@router.delete("/{job_id}", status_code=204, responses=problem_responses(404, 409))
async def delete_job(service: RunningService, job_id: PathId) -> None:
    await asyncio.to_thread(service.results.delete_job, job_id)


async def _job_response(
    service: Service, job: JobRecord, include_result: bool, status: int = 200, location: str | None = None
) -> Response:
    """A `Job` as JSON. The stored request and result are JSON already, and are spliced in without being parsed."""
    before = b'{%b,"result":' % _summary_members(job)
    result = job.result if include_result else None
    if not isinstance(result, ResultFiles):
        return json_response(b"%b%b}" % (before, result or b"null"), status, location)
    # Fetching and checking the file takes seconds, so it stays off the threads that every other request needs.
    file = await run_in_threadpool(service.results.open_json, job, result)
    return OpenFileResponse(file, "application/json", {"Location": location} if location else {}, before, b"}")


def _summary_members(job: JobRecord) -> bytes:
    """A `JobSummary` as JSON, without its outer braces."""
    state = JobState.model_validate(
        {
            "id": job.id,
            "status": job.status,
            "progress": job.progress,
            "created_at": job.created_at,
            "started_at": job.started_at,
            "finished_at": job.finished_at,
            "error": Problem.model_validate_json(job.error) if job.error else None,
        }
    )
    return b"%b,%b" % (_without_braces(to_json(state)), _without_braces(job.request.encode()))


def _without_braces(json_object: bytes) -> bytes:
    return json_object[1:-1]
