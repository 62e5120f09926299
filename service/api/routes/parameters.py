"""The parameters that routes share. Dependencies are async, since FastAPI would run any other on a thread."""

from typing import Annotated

from fastapi import Depends, Header, Path, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from explain.resources import ID_PATTERN
from explain.tags import MAX_TAGS, TagFilter
from service.api.headers import preferred_wait
from service.instance import Service
from service.schemas import Name

MAX_WAIT_SECONDS = 60


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _wait_seconds(
    request: Request,
    prefer: Annotated[
        str,
        Header(
            description=f"`wait=N` answers as soon as the job ends, or after N seconds (at most {MAX_WAIT_SECONDS}).",
            openapi_examples={"Wait for the result": {"value": "wait=60"}},
        ),
    ] = "",
) -> float:
    """How long the client will wait for a job. `prefer` holds only one line, and is there for the OpenAPI document."""
    return min(preferred_wait(request.headers), MAX_WAIT_SECONDS)


RunningService = Annotated[Service, Depends(_service)]
WaitSeconds = Annotated[float, Depends(_wait_seconds)]
PathId = Annotated[str, Path(pattern=r"^[^\x00]*$")]  # PostgreSQL's text cannot hold a NUL
IdempotencyKey = Annotated[
    str | None,
    Header(
        min_length=1,
        max_length=255,
        description="Any unique text. Repeating the request with it returns what the first one made.",
    ),
]
IdFilter = Annotated[str | None, Field(pattern=ID_PATTERN)]


class Paging(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    limit: int = Field(50, ge=1, le=500)
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,18}$")
    """The `next_cursor` of the page before."""


class NamedPaging(Paging):
    name: Name | None = None
    """Only those of exactly this name."""
    tag: list[TagFilter] = Field([], max_length=MAX_TAGS)
    """Only those with this tag: `key=value`, or a key alone for any value. If it is repeated, all must hold."""


NamedPagingQuery = Annotated[NamedPaging, Query()]
