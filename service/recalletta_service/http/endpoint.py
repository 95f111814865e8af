"""The steps of every request: authenticate, read the body, run the handler and send the response."""

import time
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from inspect import iscoroutinefunction

import msgspec
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from recalletta.text import to_storable
from recalletta_service.http import metrics, requests
from recalletta_service.http.auth import Authenticator
from recalletta_service.http.concurrency import ConcurrencyLimiter
from recalletta_service.http.errors import json_response
from recalletta_service.http.operation import ApiCall, AsgiResponse, Operation, StatusResponse
from recalletta_service.http.rate_limits import RateLimiter
from recalletta_service.storage import Database
from recalletta_service.storage.model import User

_SEND_CHUNK_BYTES = 256 * 2**10
_RECHECK_KEY_SECONDS = 1.0  # or a slowly sent body would let a revoked key work for minutes


@dataclass
class Endpoint:
    """The ASGI application that serves one operation."""

    database: Database
    authenticator: Authenticator
    concurrency: ConcurrencyLimiter
    operation: Operation

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Serve one request: check its key and rate limits, run the handler and send the response.

        Bytes in both directions are charged to the key. Errors are raised for the application's
        error handler to answer.
        """
        async with self.authenticator.admit(Request(scope)) as (user, limiter):
            request = Request(scope, partial(_receive_and_count, receive, limiter))
            await self._respond(user, request, partial(self._send, send, user, limiter))

    async def _respond(self, user: User, request: Request, send: Send) -> None:
        """Read an authenticated request's body, run the operation's handler and send its result.

        The key is checked again after a slow body or an async handler, in case it was revoked.
        """
        operation = self.operation
        path = {name: to_storable(value) for name, value in request.path_params.items()}
        worker = partial(
            self.concurrency.reserve_worker, user, f"{operation.method} {operation.path}"
        )
        call = ApiCall(self.database, user, path, None, worker)
        async with AsyncExitStack() as stack:
            checked_at = time.monotonic()
            body = await requests.read_body(
                request,
                lambda size: stack.enter_async_context(self.concurrency.reserve_body(user, size)),
            )
            if time.monotonic() - checked_at > _RECHECK_KEY_SECONDS:
                await self.authenticator.authenticate(request)
            call, outcome = await call.run_in_thread(self._parse_and_handle, call, request, body)
            if iscoroutinefunction(operation.handler):
                outcome = await operation.handler(call)
                await self.authenticator.authenticate(
                    request
                )  # it may have been revoked during a long wait
            if isinstance(outcome, AsgiResponse):
                sent = bytes(body) if call.params is None else msgspec.json.encode(call.params)
                return await outcome.app(request.scope, _replay_body(sent, request.receive), send)
        status, answer = outcome if isinstance(outcome, StatusResponse) else (200, outcome)
        response = json_response(answer, status)
        del (
            body,
            call,
            outcome,
            answer,
        )  # a slow client must hold only the bytes that `_send` counts
        return await response(request.scope, request.receive, send)

    def _parse_and_handle(
        self, call: ApiCall, request: Request, body: bytearray
    ) -> tuple[ApiCall, object]:
        """Parse the body or query string, and run the handler unless it is async.

        Return the call with its `params` filled in, and the handler's result (None for an async
        handler). Both steps run on one thread: parsed JSON is many times the size of its text, so
        it must not wait for a second thread.
        """
        operation = self.operation
        if operation.request_type and operation.has_body:
            call = call._replace(params=requests.parse_body(body, operation.request_type))
        elif operation.request_type:
            call = call._replace(params=requests.parse_query(request, operation.request_type))
        if iscoroutinefunction(operation.handler):
            return call, None
        return call, operation.handler(call)

    async def _send(self, send: Send, user: User, limiter: RateLimiter, message: Message) -> None:
        """Send an ASGI message, charging its bytes to the key and splitting a large body into
        chunks.

        Until its last chunk is out, a large body counts against the user's limit on unsent bytes.
        Without chunks, the server would buffer the whole body and report it as sent.
        """
        body = message.get("body", b"")
        _count_bytes(limiter, "sent", message)
        if len(body) <= _SEND_CHUNK_BYTES:
            return await send(message)
        with self.concurrency.track_unsent(user, len(body)):
            for start in range(0, len(body), _SEND_CHUNK_BYTES):
                await send(
                    {**message, "body": body[start : start + _SEND_CHUNK_BYTES], "more_body": True}
                )
            return await send({**message, "body": b""})


async def _receive_and_count(receive: Receive, limiter: RateLimiter) -> Message:
    """Return the next ASGI message, after adding its bytes to the key's usage and the metrics."""
    message = await receive()
    _count_bytes(limiter, "received", message)
    return message


def _count_bytes(limiter: RateLimiter, direction: str, message: Message) -> None:
    """Charge an ASGI message's body to the key's byte limit, and add it to the metrics."""
    if size := len(message.get("body", b"")):
        limiter.count_bytes(size)
        metrics.BYTES.labels(direction).inc(size)


def _replay_body(body: bytes, receive: Receive) -> Receive:
    """Return an ASGI `receive` that gives `body` first, and then defers to the real `receive`."""
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
