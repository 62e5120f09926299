"""The OpenAPI document: what FastAPI cannot work out, and what the generators of clients need."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from service.api.problems import PROBLEM_MEDIA_TYPE
from service.schemas import UploadForm

Responses = dict[int | str, dict[str, Any]]

# The same class is described twice, since a default may be left out of a request but is always in a response.
INPUT_REFERENCE = "#/components/schemas/{model}Input"

# OpenAPI 3.1 gives raw bytes no `type`. With `string`, openapi-typescript would refuse a Blob.
UPLOADED_FILE = {"format": "binary", "contentMediaType": "application/octet-stream"}

# The classes that routes have passed to `json_body`.
_json_bodies: list[type[BaseModel]] = []


def problem_responses(*statuses: int) -> Responses:
    """For a route's `responses`: a problem document under each status."""
    content = {PROBLEM_MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}


def request_body(content: dict[str, Any]) -> dict[str, Any]:
    """For a route's `openapi_extra`. `content` comes from `json_body` or `form_body`."""
    assert len(content) == 1, "Given a choice, @hey-api/openapi-ts can send only JSON."
    return {"requestBody": {"required": True, "content": content}}


def json_body(schema: type[BaseModel], examples: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A JSON body that the route reads itself."""
    _json_bodies.append(schema)
    body: dict[str, Any] = {"schema": {"$ref": INPUT_REFERENCE.format(model=schema.__name__)}}
    if examples:
        body["examples"] = {name: {"value": value} for name, value in examples.items()}
    return {"application/json": body}


def form_body(options: type[BaseModel]) -> dict[str, Any]:
    """An upload's form: `file`, `name`, `tags`, and the fields of `options`."""
    fields = UploadForm.model_json_schema()["properties"] | options.model_json_schema()["properties"]
    properties = {"file": UPLOADED_FILE} | {name: _form_field(schema) for name, schema in fields.items()}
    schema = {"type": "object", "required": ["file"], "properties": properties, "additionalProperties": False}
    # Otherwise Swagger UI would join a list's items with commas.
    encoding = {name: {"contentType": "application/json"} for name, field in fields.items() if _is_json(field)}
    return {"multipart/form-data": {"schema": schema, "encoding": encoding}}


def _is_json(field: dict[str, Any]) -> bool:
    """Whether an optional field is a list or an object, and so is JSON when it is written as text."""
    return field["anyOf"][0]["type"] in ("array", "object")


def _form_field(schema: dict[str, Any]) -> dict[str, Any]:
    """An optional field. It takes a value of its own type, or that value as text."""
    members = [member for member in schema["anyOf"] if member["type"] != "null"]
    # The empty default stops Swagger UI from sending a made-up value.
    field = {"default": "", "description": schema.get("description", "")}
    if all("enum" in member for member in members):
        choices = [choice for member in members for choice in member["enum"]]
        return field | {"type": "string", "enum": ["", *choices]}
    if _is_json(schema):
        field["description"] = f"{field['description']} As text, a JSON {members[0]['type']}.".strip()
    # Text comes first, so that Swagger UI shows a box for text.
    others = [member for member in members if member["type"] != "string"]
    return field | {"anyOf": [{"type": "string"}, *others]}


def openapi_document(app: FastAPI, *, needs_key: bool) -> dict[str, Any]:
    """FastAPI's own document, completed. It is built once."""
    if app.openapi_schema is None:
        document = FastAPI.openapi(app)
        schemas = document["components"]["schemas"]
        _, inputs = models_json_schema([(body, "validation") for body in _json_bodies], ref_template=INPUT_REFERENCE)
        schemas |= {f"{name}Input": schema for name, schema in inputs["$defs"].items()}
        for schema in schemas.values():
            _require_constants(schema)
            _describe_defaults(schema)
        _separate_key_patterns(document)
        for operations in document["paths"].values():
            for operation in operations.values():
                _describe_downloads(operation)
        if needs_key:
            document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
            document["security"] = [{"key": []}]
        app.openapi_schema = document
    return app.openapi_schema


def _require_constants(schema: dict[str, Any]) -> None:
    """A constant such as `method` has a default in Python. In JSON it tells the members of a union apart."""
    for name, field in schema.get("properties", {}).items():
        if "const" in field and name not in schema.get("required", []):
            schema.setdefault("required", []).append(name)


def _describe_defaults(schema: dict[str, Any]) -> None:
    """Move each optional field's default into its description, or openapi-typescript would require the field."""
    for name, field in schema.get("properties", {}).items():
        if name in schema.get("required", []):
            continue
        default = field.pop("default", None)
        if default is not None:
            field["description"] = f"{field.get('description', '')} Default: `{json.dumps(default)}`.".strip()


def _separate_key_patterns(node: object) -> None:
    """State a dictionary's keys and values apart, at any depth. @hey-api/openapi-ts ignores `patternProperties`."""
    if isinstance(node, list):
        for child in node:
            _separate_key_patterns(child)
    elif isinstance(node, dict):
        for pattern, values in node.pop("patternProperties", {}).items():
            node["propertyNames"] = node.get("propertyNames", {}) | {"type": "string", "pattern": pattern}
            node["additionalProperties"] = values
        _separate_key_patterns(list(node.values()))


def _describe_downloads(operation: dict[str, Any]) -> None:
    """Give each response that has no schema that of text or of a file. One without makes the others `unknown` too."""
    for response in operation["responses"].values():
        for media_type, content in response.get("content", {}).items():
            is_text = media_type.startswith("text/")
            content.setdefault("schema", {"type": "string"} if is_text else {"type": "string", "format": "binary"})
