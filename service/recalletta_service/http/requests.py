"""Reading and parsing a request's body and query string, within limits of size and time."""

import asyncio
import json
import math
import re
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgspec
from starlette.requests import ClientDisconnect, Request

from recalletta.text import to_storable
from recalletta_service.http.errors import HttpError

MAX_BODY = 16 * 2**20
MAX_DEPTH = 64
MAX_VALUES = 250_000  # `{},` is three bytes to send, but over a hundred in memory
IDLE_SECONDS = 30.0  # how long a client may send or read nothing
_MAX_BODY_SECONDS = 600.0
_SMALL_BODY = 64 * 2**10  # the server buffers this much in any case
_STRING = re.compile(rb'"(?>[^"\\]++|\\.)*+"?')

T = TypeVar("T")


async def read_body(request: Request, reserve: Callable[[int], Awaitable[None]]) -> bytearray:
    """Return the request's body. Raise 413 if it is too large, 408 if slow and 400 if cut short.

    Reading pauses after the first 64 KiB, until `reserve` has found memory for the whole body.
    """
    announced = int(request.headers.get("content-length", MAX_BODY))
    if "transfer-encoding" in request.headers:  # it overrides the length
        announced = MAX_BODY
    body = bytearray()
    chunks = request.stream()
    try:
        async with asyncio.timeout(_MAX_BODY_SECONDS):
            while announced <= MAX_BODY and len(body) <= MAX_BODY:
                async with asyncio.timeout(IDLE_SECONDS):
                    if not (chunk := await anext(chunks, b"")):
                        return body
                if len(body) <= _SMALL_BODY < len(body) + len(chunk):
                    await reserve(announced)
                body += chunk
    except ClientDisconnect:
        raise HttpError(400, "invalid_request", "The body was cut short.") from None
    except TimeoutError:
        message = "The body came too slowly."
        close = {"Connection": "close"}
        raise HttpError(408, "invalid_request", message, close, reason="slow_body") from None
    finally:
        await chunks.aclose()
    raise HttpError(413, "too_large", f"A body holds at most {MAX_BODY // 2**20} MiB.")


def parse_body(body: bytearray, shape: type[T]) -> T:
    """Parse a JSON body into `shape`, replacing NULs and lone surrogates in its strings.

    Raise 400 if the body is invalid or nests too deep, and 413 if it has too many values.
    """
    # The first count is quick, and the second leaves out the punctuation inside strings.
    if (
        _estimate_json_values(body) > MAX_VALUES
        and _estimate_json_values(_STRING.sub(b"", body, 2 * MAX_VALUES)) > MAX_VALUES
    ):
        raise HttpError(413, "too_large", f"A body holds at most {MAX_VALUES:,} JSON values.")
    try:
        # msgspec's parser would refuse a whole batch for one lone surrogate.
        value = _sanitize_json(json.loads(body.decode()), MAX_DEPTH)
    except RecursionError:
        raise HttpError(400, "invalid_json", f"JSON nests at most {MAX_DEPTH} deep.") from None
    except ValueError as error:
        raise HttpError(400, "invalid_json", f"The body is not JSON in UTF-8: {error}.") from None
    return _convert(value, shape, strict=True)


def parse_query(request: Request, shape: type[T]) -> T:
    """Parse the query string into `shape`, ignoring empty values. Raise 400 if it does not fit."""
    present = {name: to_storable(value) for name, value in request.query_params.items() if value}
    return _convert(present, shape, strict=False)


def _estimate_json_values(text: bytes | bytearray) -> int:
    """Return an upper bound on the number of values in JSON text, by counting commas and brackets."""
    return sum(map(text.count, b",[{"))


def _convert(value: object, shape: type[T], *, strict: bool) -> T:
    """Convert parsed data to `shape`, or raise 400. Unless `strict`, text may stand for a number."""
    try:
        return msgspec.convert(value, shape, strict=strict)
    except msgspec.ValidationError as error:
        raise HttpError(400, "invalid_request", str(error)) from None


def _sanitize_json(value: Any, depth: int) -> Any:
    """Return parsed JSON with NULs and lone surrogates replaced in all its strings.

    Raise ValueError for NaN or infinity, and RecursionError if it nests deeper than `depth`.
    """
    if isinstance(value, str):
        return to_storable(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("a number is not finite")
    if not isinstance(value, dict | list):
        return value
    if depth == 0:
        raise RecursionError
    if isinstance(value, list):
        return [_sanitize_json(item, depth - 1) for item in value]
    return {to_storable(name): _sanitize_json(item, depth - 1) for name, item in value.items()}
