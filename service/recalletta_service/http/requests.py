"""Reading requests within limits, and the one shape of an error."""

import asyncio
import json
import math
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from recalletta.text import storable
from recalletta_service import keys

MAX_BODY = 16 * 2**20
MAX_DEPTH = 64
MAX_VALUES = 250_000  # `{},` is three bytes to send and a hundred and more to hold
SILENCE = 30.0  # seconds
_SLOWEST_BODY = 600.0
_SMALL_BODY = 64 * 2**10  # the server buffers this much in any case
_STRING = re.compile(rb'"(?>[^"\\]++|\\.)*+"?')

T = TypeVar("T")


class Problem(Struct):
    type: str
    message: str


class Failure(Struct):
    error: Problem


class Refusal(Exception):
    """A request that is answered with an error, having changed nothing."""

    def __init__(
        self,
        status: int,
        type: str,
        message: str,
        headers: Mapping[str, str] | None = None,
        *,
        reason: str | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.type = type
        self.headers = headers
        self.reason = reason or type  # for the metrics

    def problem(self) -> Problem:
        return Problem(self.type, keys.masked(storable(str(self))))

    def response(self) -> Response:
        return json_response(Failure(self.problem()), self.status, self.headers)


def json_response(
    body: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(msgspec.json.encode(body), status, headers, "application/json")


async def read_body(request: Request, reserve: Callable[[int], Awaitable[None]]) -> bytearray:
    """A large body stays with its sender until `reserve` has found room for all of it."""
    announced = int(request.headers.get("content-length", MAX_BODY))
    if "transfer-encoding" in request.headers:  # it overrides the length
        announced = MAX_BODY
    body, chunks = bytearray(), request.stream()
    try:
        async with asyncio.timeout(_SLOWEST_BODY):
            while announced <= MAX_BODY and len(body) <= MAX_BODY:
                async with asyncio.timeout(SILENCE):
                    if not (chunk := await anext(chunks, b"")):
                        return body
                if len(body) <= _SMALL_BODY < len(body) + len(chunk):
                    await reserve(announced)
                body += chunk
    except ClientDisconnect:
        raise Refusal(400, "invalid_request", "The body was cut short.") from None
    except TimeoutError:
        message, close = "The body came too slowly.", {"Connection": "close"}
        raise Refusal(408, "invalid_request", message, close, reason="slow_body") from None
    finally:
        await chunks.aclose()
    raise Refusal(413, "too_large", f"A body holds at most {MAX_BODY // 2**20} MiB.")


def parse_body(body: bytearray, shape: type[T]) -> T:
    """msgspec's parser would refuse a whole batch for one lone surrogate, so `json` does it."""
    if _values(body) > MAX_VALUES and _values(_STRING.sub(b"", body, 2 * MAX_VALUES)) > MAX_VALUES:
        raise Refusal(413, "too_large", f"A body holds at most {MAX_VALUES:,} JSON values.")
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


def _values(text: bytes | bytearray) -> int:
    """An upper bound, and a close one once the strings are taken out."""
    return sum(map(text.count, b",[{"))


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
