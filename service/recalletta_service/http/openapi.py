"""The OpenAPI description, made from the same operations and structs that serve the requests.

A struct's class name and docstring are published in it. So a request or response struct is not
renamed, and a note about one that is meant for us goes in a comment above the class.
"""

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
from recalletta_service.http.errors import Failure, Problem
from recalletta_service.http.operation import Operation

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


# The response of `GET /health`.
class Health(Struct, omit_defaults=True):
    ok: bool
    error: Problem | None = None


def describe(operations: Sequence[Operation]) -> Json:
    """Return the OpenAPI 3.1 document for these operations and `/health`."""
    shapes: list[Any] = [Failure, Health, Change]
    for operation in operations:
        shapes += filter(None, [operation.request_type, *operation.response_types.values()])
    found, components = msgspec.json.schema_components(shapes, ref_template=_SCHEMAS + "{name}")
    schemas = dict(zip(shapes, found, strict=True))
    paths: dict[str, Json] = {"/health": {"get": _describe_health(schemas[Health])}}
    for operation in operations:
        described = _describe_operation(operation, schemas, components)
        paths.setdefault(compile_path(operation.path)[1], {})[operation.method.lower()] = described
    # The items of a batch are checked one by one, so its struct cannot say what they are.
    other = {"description": "Kept if it has an unknown `kind` and an `id`, else rejected alone"}
    batch = paths["/v1/changes"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    items = {"anyOf": [*schemas[Change]["anyOf"], other]}
    _resolve_reference(batch, components)["properties"]["changes"]["items"] = items
    return {
        "openapi": "3.1.0",
        "info": {"title": "recalletta", "version": __version__},
        "security": [{"key": []}],
        "paths": _translate_patterns(paths),
        "components": {
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
            "responses": {
                _name_error_response(status): _describe_error(status, schemas[Failure])
                for status in _ERRORS
            },
            "schemas": _translate_patterns(components),
        },
    }


def _describe_health(schema: Json) -> Json:
    """Return the OpenAPI operation object for `GET /health`."""
    return {
        "operationId": "get_health",
        "summary": "Say whether the database can be read",
        "security": [],
        "responses": {str(status): _describe_response(status, schema) for status in (200, 503)},
    }


def _describe_operation(operation: Operation, schemas: dict[Any, Json], components: Json) -> Json:
    """Return the OpenAPI operation object for one route: its parameters, body and responses."""
    _, path, in_path = compile_path(operation.path)
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string", "minLength": 1}}
        for name in in_path
    ]
    responses = {
        status: {"$ref": f"#/components/responses/{_name_error_response(status)}"}
        for status in _ERRORS
    }
    for status, shape in operation.response_types.items():
        schema = schemas[shape]
        if status in _ERRORS:
            schema = {"anyOf": [schema, schemas[Failure]]}
        responses[status] = _describe_response(status, None if shape is NoneType else schema)
    described: Json = {
        "operationId": "_".join(re.findall(r"\w+", operation.method.lower() + path)),
        "summary": operation.summary,
        "parameters": parameters,
        "responses": {str(status): responses[status] for status in sorted(responses)},
    }
    if operation.request_type and operation.has_body:
        described["requestBody"] = {
            "required": True,
            **_describe_json_content(schemas[operation.request_type]),
        }
    elif operation.request_type:
        query = _resolve_reference(schemas[operation.request_type], components)
        parameters += [
            {
                "name": name,
                "in": "query",
                "required": name in query["required"],
                "schema": _without_null(s),
            }
            for name, s in query["properties"].items()
        ]
    return described


def _without_null(schema: Json) -> Json:
    """Return a query parameter's schema without its null choice: a query string just omits the name."""
    if choices := [choice for choice in schema.get("anyOf", []) if choice != {"type": "null"}]:
        return choices[0] if len(choices) == 1 else {"anyOf": choices}
    return schema


def _resolve_reference(reference: Json, components: dict[str, Json]) -> Json:
    """Return the schema that a `$ref` points to."""
    return components[reference["$ref"].removeprefix(_SCHEMAS)]


def _name_error_response(status: int) -> str:
    """Return the name of the shared response for an error status, such as `Error404`."""
    return f"Error{status}"


def _describe_error(status: int, schema: Json) -> Json:
    """Return the OpenAPI response object for an error status, with `Retry-After` for 429 and 503."""
    headers = {"headers": {"Retry-After": _RETRY_AFTER}} if status in (429, 503) else {}
    return {"description": _ERRORS[status], **headers, **_describe_json_content(schema)}


def _describe_response(status: int, schema: Json | None) -> Json:
    """Return the OpenAPI response object for a status. With no schema, the response has no body."""
    return {
        "description": HTTPStatus(status).phrase,
        **(_describe_json_content(schema) if schema else {}),
    }


def _describe_json_content(schema: Json) -> Json:
    """Return the `content` field of a request or response whose body is JSON of this schema."""
    return {"content": {"application/json": {"schema": schema}}}


def _translate_patterns(value: Any, parent_key: str = "") -> Any:
    r"""Return a copy of a schema with `$` for Python's `\Z` in each pattern, as JavaScript needs."""
    match value:
        case dict():
            return {key: _translate_patterns(item, key) for key, item in value.items()}
        case list():
            return [*map(_translate_patterns, value)]
        case str() if parent_key == "pattern":
            return value.replace(r"\Z", "$")
    return value
