"""Reading JSON and forms into types. This is apart from `resources`, so that a child can use it cheaply."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from explain.errors import InvalidRequest
from explain.values import Cell, Value
from service.errors import MalformedRequest
from service.problems import Invalid

T = TypeVar("T", bound=BaseModel)

LONGEST_NAME = 200

Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME, pattern=r"^[^\x00-\x1f]*$")]


class Naming(Value):
    name: Name | None = None
    """What results call it. By default, the file's name without its ending."""


class Records(Value):
    """A table as JSON."""

    name: Name = "records"
    records: list[dict[str, Cell]] = Field(fail_fast=True, examples=[[{"area": 54, "district": "Harbour"}]])
    """One object for each row."""


def parse_json(kind: type[T], body: bytes) -> T:
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        errors = error.errors(include_input=False, include_url=False)
    if errors[0]["type"] == "json_invalid":
        raise MalformedRequest(f"The body must be JSON. {errors[0]['msg']}.")
    raise Invalid.of(errors, json.loads(body, parse_int=str))


def parse_form(kind: type[T], fields: Mapping[str, list[str]]) -> T:
    """A list is given as a repeated field or as JSON, and an object as JSON. An empty field is as good as none."""
    sent = {name: _form_value(name, texts, _shapes(kind).get(name)) for name, texts in fields.items() if texts != [""]}
    try:
        return kind.model_validate(sent)
    except ValidationError as error:
        raise Invalid.of(error.errors(), sent) from None


def _form_value(name: str, texts: list[str], shape: str | None) -> Any:
    if len(texts) == 1 and (shape == "object" or (shape == "array" and texts[0].lstrip().startswith("["))):
        try:
            return from_json(texts[0])
        except ValueError as error:
            raise InvalidRequest(f"The field {name!r} is not valid JSON: {error}.", name) from None
    if shape != "array" and len(texts) > 1:
        raise InvalidRequest(f"The field {name!r} is given {len(texts)} times. Give it once.", name)
    return texts if shape == "array" else texts[0]


@cache
def _shapes(kind: type[BaseModel]) -> dict[str, str | None]:
    properties = kind.model_json_schema()["properties"]
    return {name: schema.get("anyOf", [schema])[0].get("type") for name, schema in properties.items()}
