"""Making, listing and revoking API keys."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from explain.resources import ApiKey, KeyRequest, NewApiKey, Page
from service.api.bodies import read_json
from service.api.keyring import Keyring
from service.api.middleware import add_to_log
from service.api.openapi import json_body, problem_responses, request_body
from service.api.responses import json_response
from service.api.routes.parameters import Paging, PathId, RunningService
from service.schemas import parse_json

router = APIRouter(prefix="/v1/keys", tags=["Keys"])


async def _keyring(request: Request) -> Keyring:
    keyring: Keyring = request.app.state.keyring
    return keyring


ServerKeyring = Annotated[Keyring, Depends(_keyring)]


@router.post(
    "",
    status_code=201,
    response_model=NewApiKey,
    responses=problem_responses(400, 408, 409, 413, 507),
    openapi_extra=request_body(json_body(KeyRequest)),
)
async def create_key(request: Request, keyring: ServerKeyring) -> Response:
    """The key works at once, on every replica. It is shown only in this answer."""
    key = await keyring.create(parse_json(KeyRequest, await read_json(request)))
    add_to_log(request, id=key.id)
    response = json_response(key, 201)
    response.headers["Cache-Control"] = "no-store"
    return response


@router.get("", response_model=Page[ApiKey])
async def list_keys(service: RunningService, query: Annotated[Paging, Query()]) -> Response:
    """The valid keys, other than `EXPLAIN_API_KEY`."""
    return json_response(await asyncio.to_thread(service.keys.page, query.limit, query.cursor))


@router.delete("/{id}", status_code=204, responses=problem_responses(404, 409))
async def revoke_key(keyring: ServerKeyring, id: PathId) -> None:
    """Answers after a second, when no replica accepts the key any more."""
    await keyring.revoke(id)
