"""What every request goes through on its way to an operation."""

import time
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from inspect import iscoroutinefunction

import msgspec
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from recalletta.text import storable
from recalletta_service.http import metrics, requests
from recalletta_service.http.auth import Gate
from recalletta_service.http.concurrency import Capacity
from recalletta_service.http.rate_limits import Allowance
from recalletta_service.http.routes import Answer, Call, Operation, Relay
from recalletta_service.model import User
from recalletta_service.storage import Database

_PIECE = 256 * 2**10
_KEY_SECONDS = 1.0  # or holding back a body would keep a revoked key good for minutes


@dataclass
class Endpoint:
    database: Database
    gate: Gate
    capacity: Capacity
    operation: Operation

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self.gate.admitted(Request(scope)) as (user, allowance):
            request = Request(scope, partial(_receive, receive, allowance))
            await self._answer(user, request, partial(self._send, send, user, allowance))

    async def _answer(self, user: User, request: Request, send: Send) -> None:
        operation = self.operation
        path = {name: storable(value) for name, value in request.path_params.items()}
        worker = partial(self.capacity.worker, user, f"{operation.method} {operation.path}")
        call = Call(self.database, user, path, None, worker)
        async with AsyncExitStack() as held:
            checked_at = time.monotonic()
            body = await requests.read_body(
                request, lambda size: held.enter_async_context(self.capacity.body(user, size))
            )
            if time.monotonic() - checked_at > _KEY_SECONDS:
                await self.gate.holder(request)
            call, outcome = await call.run(self._begin, call, request, body)
            if iscoroutinefunction(operation.handle):
                outcome = await operation.handle(call)
                await self.gate.holder(request)  # it may have been revoked during a long wait
            if isinstance(outcome, Relay):
                sent = bytes(body) if call.asked is None else msgspec.json.encode(call.asked)
                return await outcome.app(request.scope, _replaying(sent, request.receive), send)
        status, answer = outcome if isinstance(outcome, Answer) else (200, outcome)
        response = requests.json_response(answer, status)
        del body, call, outcome, answer  # a slow reader holds only what `_send` counts
        return await response(request.scope, request.receive, send)

    def _begin(self, call: Call, request: Request, body: bytearray) -> tuple[Call, object]:
        """Parsed JSON is many times its text's size, so it does not wait for a second thread."""
        operation = self.operation
        if operation.takes and operation.has_body:
            call = call._replace(asked=requests.parse_body(body, operation.takes))
        elif operation.takes:
            call = call._replace(asked=requests.parse_query(request, operation.takes))
        return call, None if iscoroutinefunction(operation.handle) else operation.handle(call)

    async def _send(self, send: Send, user: User, allowance: Allowance, message: Message) -> None:
        """In pieces, since the server would buffer a whole answer and call it sent."""
        body = message.get("body", b"")
        _count(allowance, "sent", message)
        if len(body) <= _PIECE:
            return await send(message)
        with self.capacity.unsent(user, len(body)):
            for start in range(0, len(body), _PIECE):
                await send({**message, "body": body[start : start + _PIECE], "more_body": True})
            return await send({**message, "body": b""})


async def _receive(receive: Receive, allowance: Allowance) -> Message:
    message = await receive()
    _count(allowance, "received", message)
    return message


def _count(allowance: Allowance, direction: str, message: Message) -> None:
    if size := len(message.get("body", b"")):
        allowance.transferred(size)
        metrics.BYTES.labels(direction).inc(size)


def _replaying(body: bytes, receive: Receive) -> Receive:
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
