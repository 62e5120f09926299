"""Parsing JSON bodies and forms into Pydantic classes.

This is apart from `resources`, which imports every method, so that a child process can import it cheaply.
"""

import json
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from explain.errors import InvalidRequest
from explain.tags import Tags
from explain.values import Cell, Value
from service.errors import MalformedRequest
from service.problems import InvalidFields

Parsed = TypeVar("Parsed", bound=BaseModel)
JsonSchema = dict[str, Any]

MAX_NAME_LENGTH = 200

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH, pattern=r"^[^\x00-\x1f]*$")]


class UploadForm(Value):
    """The form fields that every upload may have."""

    name: Name | None = None
    """What results call it. By default, the file's name without its ending."""
    tags: Tags | None = None
    """Your own texts, such as `{"team": "risk"}`, which lists can filter by. A key cannot hold `=`."""


class Records(Value):
    """A table as JSON."""

    name: Name = "records"
    tags: Tags = Field({})
    records: list[dict[str, Cell]] = Field(fail_fast=True)
    """One object for each row."""


def parse_json(schema: type[Parsed], body: bytes) -> Parsed:
    try:
        return schema.model_validate_json(body)
    except ValidationError as error:
        errors = error.errors(include_input=False, include_url=False)
    if errors[0]["type"] == "json_invalid":
        raise MalformedRequest(f"The body must be JSON. {errors[0]['msg']}.")
    sent = json.loads(body, parse_int=str)  # only its structure is needed, and `int` refuses very long numbers
    raise InvalidFields.of(errors, sent)


def parse_form(schema: type[Parsed], fields: Mapping[str, list[str]]) -> Parsed:
    """A list is given as a repeated field or as JSON, and an object as JSON. An empty field counts as left out."""
    properties = _properties(schema)
    sent = {name: _form_value(name, texts, properties.get(name, {})) for name, texts in fields.items() if texts != [""]}
    try:
        return schema.model_validate(sent)
    except ValidationError as error:
        raise InvalidFields.of(error.errors(), sent) from None


def _form_value(name: str, texts: list[str], field: JsonSchema) -> Any:
    first = _members(field)[0]
    if first.get("type") == "array":
        return _form_list(name, texts, first["items"])
    if len(texts) > 1:
        raise InvalidRequest(f"The field {name!r} is given {len(texts)} times. Give it once.", name)
    return _json_value(name, texts[0]) if first.get("type") == "object" else texts[0]


def _form_list(name: str, texts: list[str], item: JsonSchema) -> Any:
    """The whole list as JSON, or a field for each item. Items that cannot be text are JSON."""
    if len(texts) == 1 and texts[0].lstrip().startswith("["):
        return _json_value(name, texts[0])
    if any(member.get("type") == "string" for member in _members(item)):
        return texts
    return [_json_value(name, text) for text in texts]


def _json_value(name: str, text: str) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise InvalidRequest(f"The field {name!r} is not valid JSON: {error}.", name) from None


def _members(schema: JsonSchema) -> list[JsonSchema]:
    """The members of a union, or else the schema itself."""
    members: list[JsonSchema] = schema.get("anyOf", [schema])
    return members


@cache
def _properties(schema: type[BaseModel]) -> dict[str, JsonSchema]:
    properties: dict[str, JsonSchema] = schema.model_json_schema()["properties"]
    return properties
