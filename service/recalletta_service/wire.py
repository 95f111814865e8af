"""Reading requests within limits, and the one shape of an error."""

import json
import math
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from recalletta.text import storable
from recalletta_service import keys

MAX_BODY = 16 * 2**20
MAX_DEPTH = 64

T = TypeVar("T")


class Refusal(Exception):
    """A request that is answered with an error, having changed nothing."""

    def __init__(
        self, status: int, type: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.type = type
        self.headers = headers

    def response(self) -> Response:
        error = {"type": self.type, "message": keys.masked(storable(str(self)))}
        return json_response({"error": error}, self.status, self.headers)


def json_response(
    body: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(msgspec.json.encode(body), status, headers, "application/json")


async def read_body(request: Request) -> bytearray:
    too_large = Refusal(413, "too_large", f"A body holds at most {MAX_BODY // 2**20} MiB.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY:
                raise too_large
    except ClientDisconnect:
        raise Refusal(400, "invalid_request", "The body was cut short.") from None
    return body


def parse_body(body: bytearray, shape: type[T]) -> T:
    """msgspec's parser would refuse a whole batch for one lone surrogate, so `json` does it."""
    try:
        value = _storable(json.loads(body.decode()), MAX_DEPTH)
    except RecursionError:
        raise Refusal(400, "invalid_json", f"JSON nests at most {MAX_DEPTH} deep.") from None
    except ValueError as error:
        raise Refusal(400, "invalid_json", f"The body is not JSON in UTF-8: {error}.") from None
    return _convert(value, shape, strict=True)


def parse_query(request: Request, shape: type[T]) -> T:
    given = {name: storable(value) for name, value in request.query_params.items() if value}
    return _convert(given, shape, strict=False)


def _convert(value: object, shape: type[T], *, strict: bool) -> T:
    try:
        return msgspec.convert(value, shape, strict=strict)
    except msgspec.ValidationError as error:
        raise Refusal(400, "invalid_request", str(error)) from None


def _storable(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("a number is not finite")
    if not isinstance(value, dict | list):
        return value
    if depth == 0:
        raise RecursionError
    if isinstance(value, list):
        return [_storable(item, depth - 1) for item in value]
    return {storable(name): _storable(item, depth - 1) for name, item in value.items()}
