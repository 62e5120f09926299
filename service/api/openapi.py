"""What FastAPI cannot work out for the OpenAPI document: bodies that routes read themselves, errors and the key."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from explain.resources import JobRequest, KeyRequest
from service.api.problems import PROBLEM_MEDIA_TYPE
from service.schemas import NameForm, Records

Responses = dict[int | str, dict[str, Any]]

# The same class is described twice, since a default may be left out of a request but is always in a response.
INPUT_REFERENCE = "#/components/schemas/{model}Input"
JSON_BODIES: list[type[BaseModel]] = [JobRequest, KeyRequest, Records]


def problem_responses(*statuses: int) -> Responses:
    """For a route's `responses`: a problem document under each status."""
    content = {PROBLEM_MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}


def request_body(content: dict[str, Any]) -> dict[str, Any]:
    """For a route's `openapi_extra`. `content` comes from `json_body` or `form_body`, or is the union of both."""
    return {"requestBody": {"required": True, "content": content}}


def json_body(schema: type[BaseModel], examples: Mapping[str, Any] | None = None) -> dict[str, Any]:
    assert schema in JSON_BODIES
    body: dict[str, Any] = {"schema": {"$ref": INPUT_REFERENCE.format(model=schema.__name__)}}
    if examples:
        body["examples"] = {name: {"value": value} for name, value in examples.items()}
    return {"application/json": body}


def form_body(options: type[BaseModel]) -> dict[str, Any]:
    """An upload's form: `file`, `name`, and the fields of `options`."""
    fields = NameForm.model_json_schema()["properties"] | options.model_json_schema()["properties"]
    file = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}
    properties = {"file": file} | {name: _form_field(schema) for name, schema in fields.items()}
    schema = {"type": "object", "required": ["file"], "properties": properties, "additionalProperties": False}
    return {"multipart/form-data": {"schema": schema}}


def _form_field(schema: dict[str, Any]) -> dict[str, Any]:
    """An optional field as text, which is all that a form holds."""
    value = schema["anyOf"][0]
    description = schema.get("description", "")
    if value["type"] in ("array", "object"):
        description += f" A JSON {value['type']}."
    # The empty default stops Swagger UI from sending a made-up value.
    field = {"type": "string", "default": "", "description": description.strip()}
    if "enum" in value:
        field["enum"] = ["", *value["enum"]]
    return field


def openapi_document(app: FastAPI, *, needs_key: bool) -> dict[str, Any]:
    """FastAPI's own document, with the schemas of JSON bodies and the bearer key added. It is built once."""
    if app.openapi_schema is None:
        document = FastAPI.openapi(app)
        _, inputs = models_json_schema([(body, "validation") for body in JSON_BODIES], ref_template=INPUT_REFERENCE)
        document["components"]["schemas"] |= {f"{name}Input": schema for name, schema in inputs["$defs"].items()}
        if needs_key:
            document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
            document["security"] = [{"key": []}]
        app.openapi_schema = document
    return app.openapi_schema
