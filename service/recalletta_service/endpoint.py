"""What every request goes through on its way to an operation.

Only reading a body runs on the event loop; the rest runs on worker threads.
"""

from inspect import iscoroutinefunction

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recalletta.text import storable
from recalletta_service import keys, wire
from recalletta_service.model import User
from recalletta_service.routing import Answer, Call, Operation, Relay
from recalletta_service.storage import Database
from recalletta_service.wire import Refusal


class Endpoint:
    def __init__(self, database: Database, operation: Operation) -> None:
        self._database = database
        self._operation = operation

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        user = await run_in_threadpool(_authenticate, self._database, request)
        body = await wire.read_body(request)
        path = {name: storable(value) for name, value in request.path_params.items()}
        call = Call(self._database, user, path, None)
        call = call._replace(asked=await call.run(self._parse, request, body))
        handle = self._operation.handle
        outcome = await (handle(call) if iscoroutinefunction(handle) else call.run(handle, call))
        if isinstance(outcome, Relay):
            sent = bytes(body) if call.asked is None else msgspec.json.encode(call.asked)
            await outcome.app(scope, _replaying(sent, receive), send)
        else:
            response = await call.run(_response, outcome)
            await response(scope, receive, send)

    def _parse(self, request: Request, body: bytearray) -> object:
        if (shape := self._operation.takes) is None:
            return None
        if self._operation.has_body:
            return wire.parse_body(body, shape)
        return wire.parse_query(request, shape)


def _authenticate(database: Database, request: Request) -> User:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        problem = f"Send a key as `Authorization: Bearer {keys.PREFIX}...`."
    elif user := keys.holder(database, secret.strip()):
        return user
    else:
        problem = "This key is unknown or has been revoked."
    raise Refusal(401, "unauthorized", problem, {"WWW-Authenticate": "Bearer"})


def _response(outcome: object) -> ASGIApp:
    status, body = outcome if isinstance(outcome, Answer) else (200, outcome)
    return wire.json_response(body, status)


def _replaying(body: bytes, receive: Receive) -> Receive:
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
