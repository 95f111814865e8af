"""The OpenAPI description, made from the same table and structs that serve the requests."""

import re
from collections.abc import Sequence
from http import HTTPStatus
from types import NoneType
from typing import Any

import msgspec
from msgspec import Struct
from starlette.routing import compile_path

from recalletta import __version__
from recalletta.model import Change, Json
from recalletta_service.http.requests import Failure, Problem
from recalletta_service.http.routes import Operation

_SCHEMAS = "#/components/schemas/"
_ERRORS = {
    400: "The request is malformed",
    401: "The key is missing, unknown or revoked",
    404: "There is no such thing, or this key may not read it",
    408: "The body came too slowly",
    413: "The request is too large",
    429: "The key is over a limit",
    500: "The service failed",
    503: "The database is unavailable, or the service is too busy",
}
_RETRY_AFTER = {"description": "Seconds", "required": True, "schema": {"type": "integer"}}


class Health(Struct, omit_defaults=True):
    ok: bool
    error: Problem | None = None


def describe(operations: Sequence[Operation]) -> Json:
    shapes: list[Any] = [Failure, Health, Change]
    for operation in operations:
        shapes += filter(None, [operation.takes, *operation.answers.values()])
    found, components = msgspec.json.schema_components(shapes, ref_template=_SCHEMAS + "{name}")
    schemas = dict(zip(shapes, found, strict=True))
    paths: dict[str, Json] = {"/health": {"get": _health(schemas[Health])}}
    for operation in operations:
        described = _operation(operation, schemas, components)
        paths.setdefault(compile_path(operation.path)[1], {})[operation.method.lower()] = described
    # The items of a batch are checked one by one, so its struct cannot say what they are.
    other = {"description": "Kept if it has an unknown `kind` and an `id`, else rejected alone"}
    batch = paths["/v1/changes"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    items = {"anyOf": [*schemas[Change]["anyOf"], other]}
    _resolved(batch, components)["properties"]["changes"]["items"] = items
    return {
        "openapi": "3.1.0",
        "info": {"title": "recalletta", "version": __version__},
        "security": [{"key": []}],
        "paths": _portable(paths),
        "components": {
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
            "responses": {_name(status): _error(status, schemas[Failure]) for status in _ERRORS},
            "schemas": _portable(components),
        },
    }


def _health(schema: Json) -> Json:
    return {
        "operationId": "get_health",
        "summary": "Say whether the database can be read",
        "security": [],
        "responses": {str(status): _response(status, schema) for status in (200, 503)},
    }


def _operation(operation: Operation, schemas: dict[Any, Json], components: Json) -> Json:
    _, path, in_path = compile_path(operation.path)
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string", "minLength": 1}}
        for name in in_path
    ]
    responses = {status: {"$ref": f"#/components/responses/{_name(status)}"} for status in _ERRORS}
    for status, shape in operation.answers.items():
        schema = (
            {"anyOf": [schemas[shape], schemas[Failure]]} if status in _ERRORS else schemas[shape]
        )
        responses[status] = _response(status, None if shape is NoneType else schema)
    described: Json = {
        "operationId": "_".join(re.findall(r"\w+", operation.method.lower() + path)),
        "summary": operation.summary,
        "parameters": parameters,
        "responses": {str(status): responses[status] for status in sorted(responses)},
    }
    if operation.takes and operation.has_body:
        described["requestBody"] = {"required": True, **_content(schemas[operation.takes])}
    elif operation.takes:
        query = _resolved(schemas[operation.takes], components)
        parameters += [
            {
                "name": name,
                "in": "query",
                "required": name in query["required"],
                "schema": _given(s),
            }
            for name, s in query["properties"].items()
        ]
    return described


def _given(schema: Json) -> Json:
    """A query string cannot say null; it leaves the parameter out."""
    if choices := [choice for choice in schema.get("anyOf", []) if choice != {"type": "null"}]:
        return choices[0] if len(choices) == 1 else {"anyOf": choices}
    return schema


def _resolved(reference: Json, components: dict[str, Json]) -> Json:
    return components[reference["$ref"].removeprefix(_SCHEMAS)]


def _name(status: int) -> str:
    return f"Error{status}"


def _error(status: int, schema: Json) -> Json:
    headers = {"headers": {"Retry-After": _RETRY_AFTER}} if status in (429, 503) else {}
    return {"description": _ERRORS[status], **headers, **_content(schema)}


def _response(status: int, schema: Json | None) -> Json:
    return {"description": HTTPStatus(status).phrase, **(_content(schema) if schema else {})}


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


def _portable(value: Any, name: str = "") -> Any:
    r"""JSON Schema's patterns are JavaScript's, where `$` means what Python's `\Z` does."""
    match value:
        case dict():
            return {key: _portable(item, key) for key, item in value.items()}
        case list():
            return [*map(_portable, value)]
        case str() if name == "pattern":
            return value.replace(r"\Z", "$")
    return value
