"""Answering with a resource as JSON, or with the content of a file."""

import os
from collections.abc import Iterator, Mapping
from typing import IO

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

CHUNK_BYTES = 2**20


def json_response(body: BaseModel | bytes, status: int = 200, location: str | None = None) -> Response:
    """Routes return this, and not the value itself, which FastAPI would validate a second time."""
    content = body if isinstance(body, bytes) else body.model_dump_json()
    headers = {"Location": location} if location else None
    return Response(content, status, headers, media_type="application/json")


class OpenFileResponse(StreamingResponse):
    """Sends an open file between two short texts, as fast as the client reads, and then closes it."""

    def __init__(
        self, file: IO[bytes], media_type: str, headers: Mapping[str, str], before: bytes = b"", after: bytes = b""
    ) -> None:
        self._file = file
        length = len(before) + os.fstat(file.fileno()).st_size + len(after)
        super().__init__(self._chunks(before, after), 200, {**headers, "Content-Length": str(length)}, media_type)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._file:
            await super().__call__(scope, receive, send)

    def _chunks(self, before: bytes, after: bytes) -> Iterator[bytes]:
        yield before
        while chunk := self._file.read(CHUNK_BYTES):
            yield chunk
        yield after


def location_of(request: Request, id: str) -> str:
    """The path of what a POST to a collection made, with any proxy's prefix."""
    return f"{request.scope['path']}/{id}"
