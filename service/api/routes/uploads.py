"""Uploading, reading and deleting models and datasets."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from explain.resources import Dataset, Page, StoredModel
from explain.tables.reading import Reading
from service.api.bodies import media_type, read_json, receive_body, receive_form
from service.api.middleware import add_to_log
from service.api.openapi import form_body, problem_responses, request_body
from service.api.responses import json_response, location_of
from service.api.routes.parameters import IdempotencyKey, NamedPagingQuery, PathId, RunningService
from service.instance import Service
from service.resources import ModelForm, RemoteUpload
from service.schemas import UploadForm, parse_form, parse_json
from service.uploads.intake import ReceivedFile

# Quick calls go through asyncio.to_thread. Those that wait for a worker go through run_in_threadpool, which has
# threads of its own, so that many uploads at once cannot hold up the other requests.

model_router = APIRouter(prefix="/v1/models", tags=["Models"])
dataset_router = APIRouter(prefix="/v1/datasets", tags=["Datasets"])

UPLOAD_PROBLEMS = problem_responses(400, 408, 413, 415, 507)


@asynccontextmanager
async def _staging_path(service: Service) -> AsyncIterator[Path]:
    """Where to write an upload. Whatever is still there at the end is removed."""
    stack = ExitStack()
    try:
        yield stack.enter_context(service.files.staging()) / "upload"
    finally:
        await asyncio.to_thread(stack.close)  # removing a large file takes a while


async def _receive_file(
    request: Request, service: Service, path: Path, idempotency_key: str | None
) -> tuple[ReceivedFile, dict[str, list[str]]]:
    """Write the form's file to `path`. Return it with the form's fields other than `name` and `tags`."""
    form = await receive_form(request, path, service.settings.max_upload_mb)
    fields = dict(form.fields)
    given = parse_form(UploadForm, {name: fields.pop(name, [""]) for name in UploadForm.model_fields})
    return ReceivedFile(path, form.sha256, given.name or form.stem, idempotency_key, tags=given.tags or {}), fields


async def _receive_description(
    request: Request, service: Service, path: Path, idempotency_key: str | None
) -> tuple[ReceivedFile, dict[str, list[str]]]:
    """Like `_receive_file`, for a JSON body that describes a model behind a URL."""
    remote = parse_json(RemoteUpload, await read_json(request))
    content = remote.model_dump_json(exclude={"tags"}, exclude_defaults=True).encode()
    await asyncio.to_thread(path.write_bytes, content)
    sha256 = hashlib.sha256(content).hexdigest()
    return ReceivedFile(path, sha256, remote.name or "RemoteModel", idempotency_key, tags=remote.tags), {}


@model_router.post(
    "",
    status_code=201,
    response_model=StoredModel,
    responses=UPLOAD_PROBLEMS,
    openapi_extra=request_body(form_body(ModelForm)),
)
async def upload_model(request: Request, service: RunningService, idempotency_key: IdempotencyKey = None) -> Response:
    """Takes a skops file, or a booster's native file (see docs/models.md). For a pickle, run `explain convert`.

    A model behind a URL is described in JSON (see docs/remote-models.md). That may be the form's file, or be sent with
    no form, as `application/json`: `{"url": "https://host/invocations", "protocol": "...", "features": ["area"]}`.
    """
    async with _staging_path(service) as path:
        receive = _receive_description if media_type(request) == "application/json" else _receive_file
        file, fields = await receive(request, service, path, idempotency_key)
        form = parse_form(ModelForm, fields)
        model = await run_in_threadpool(service.uploads.add_model, file, form.hints, form.cases)
    add_to_log(request, model_id=model.id)
    return json_response(model, 201, location_of(request, model.id))


@model_router.get("", response_model=Page[StoredModel])
async def list_models(service: RunningService, query: NamedPagingQuery) -> Response:
    page = await asyncio.to_thread(service.catalog.page, StoredModel, query.limit, query.cursor, query.name, query.tag)
    return json_response(page)


@model_router.get("/{model_id}", response_model=StoredModel, responses=problem_responses(404))
async def get_model(service: RunningService, model_id: PathId) -> Response:
    return json_response(await asyncio.to_thread(service.catalog.get, StoredModel, model_id))


@model_router.delete("/{model_id}", status_code=204, responses=problem_responses(404, 409))
async def delete_model(service: RunningService, model_id: PathId) -> None:
    """Finished jobs keep their results."""
    await asyncio.to_thread(service.catalog.delete, StoredModel, model_id)


@dataset_router.post(
    "",
    status_code=201,
    response_model=Dataset,
    responses=UPLOAD_PROBLEMS,
    openapi_extra=request_body(form_body(Reading)),
)
async def upload_dataset(request: Request, service: RunningService, idempotency_key: IdempotencyKey = None) -> Response:
    """Takes CSV or TSV (also compressed), Parquet or a zip of its parts, xlsx, ARFF or JSON records.

    `reading` says how it was read.
    Records may also be sent with no form, as `application/json`: `{"name": "flats", "records": [{"area": 54}]}`.
    """
    async with _staging_path(service) as path:
        if media_type(request) == "application/json":
            sha256 = await receive_body(request, path, service.settings.max_upload_mb)
            body = ReceivedFile(path, sha256, "", idempotency_key)  # its name and tags are inside the JSON
            dataset = await run_in_threadpool(service.uploads.add_records, body)
        else:
            file, fields = await _receive_file(request, service, path, idempotency_key)
            dataset = await run_in_threadpool(service.uploads.add_table, file, parse_form(Reading, fields))
    add_to_log(request, dataset_id=dataset.id)
    return json_response(dataset, 201, location_of(request, dataset.id))


@dataset_router.get("", response_model=Page[Dataset])
async def list_datasets(service: RunningService, query: NamedPagingQuery) -> Response:
    page = await asyncio.to_thread(service.catalog.page, Dataset, query.limit, query.cursor, query.name, query.tag)
    return json_response(page)


@dataset_router.get("/{dataset_id}", response_model=Dataset, responses=problem_responses(404))
async def get_dataset(service: RunningService, dataset_id: PathId) -> Response:
    return json_response(await asyncio.to_thread(service.catalog.get, Dataset, dataset_id))


@dataset_router.delete("/{dataset_id}", status_code=204, responses=problem_responses(404, 409))
async def delete_dataset(service: RunningService, dataset_id: PathId) -> None:
    """Finished jobs keep their results."""
    await asyncio.to_thread(service.catalog.delete, Dataset, dataset_id)
