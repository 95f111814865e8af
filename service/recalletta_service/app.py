"""The HTTP routes. Only reading a body runs on the event loop; the rest runs on worker threads."""

import logging
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from recalletta.model import Json
from recalletta_service import changes, keys, sessions, wire
from recalletta_service.model import User
from recalletta_service.storage import Database
from recalletta_service.wire import Refusal

MAX_CHANGES = 5000

_log = logging.getLogger(__name__)


class _Call(Struct):
    """A request that came with a valid key."""

    database: Database
    user: User
    request: Request
    body: bytearray


class _Batch(Struct):
    changes: list[Any]


def create_app(database: Database) -> Starlette:
    def health(_: Request) -> Response:
        try:
            database.epoch()
        except Exception as error:
            _log.error("The database cannot be read: %s", error)
            cause = {"type": "internal", "message": "The database cannot be read."}
            return JSONResponse({"ok": False, "error": cause}, 503)
        return JSONResponse({"ok": True})

    def guarded(method: str, path: str, handle: Callable[[_Call], Json]) -> Route:
        async def endpoint(request: Request) -> Response:
            user = await run_in_threadpool(_authenticate, database, request)
            body = await wire.read_body(request)
            call = _Call(database, user, request, body)
            return await run_in_threadpool(lambda: JSONResponse(handle(call)))

        return Route(path, endpoint, methods=[method])

    app = Starlette(
        routes=[
            Route("/health", health),
            guarded("GET", "/v1/whoami", _whoami),
            guarded("POST", "/v1/changes", _receive),
            guarded("GET", "/v1/sessions", _list),
            guarded("POST", "/v1/sessions/search", _search),
            guarded("GET", "/v1/sessions/{id:path}", _read),
        ],
        exception_handlers=dict.fromkeys((Refusal, HTTPException, Exception), _explain),
    )
    app.router.redirect_slashes = False
    return app


def _authenticate(database: Database, request: Request) -> User:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        problem = f"Send a key as `Authorization: Bearer {keys.PREFIX}...`."
    elif user := keys.holder(database, secret.strip()):
        return user
    else:
        problem = "This key is unknown or has been revoked."
    raise Refusal(401, "unauthorized", problem, {"WWW-Authenticate": "Bearer"})


def _whoami(call: _Call) -> Json:
    return {"service": "recalletta", "user": call.user.name, "epoch": call.database.epoch()}


def _receive(call: _Call) -> Json:
    items = wire.parse_body(call.body, _Batch).changes
    if len(items) > MAX_CHANGES:
        raise Refusal(413, "too_large", f"A batch holds at most {MAX_CHANGES:,} changes.")
    results = changes.receive(call.database, call.user, items)
    return {"epoch": call.database.epoch(), "results": results}


def _list(call: _Call) -> Json:
    asked = wire.parse_query(call.request, sessions.Listing)
    with call.database.reading(call.user) as records:
        return {"sessions": sessions.newest(records, asked)}


def _read(call: _Call) -> Json:
    page = wire.parse_query(call.request, sessions.Page)
    with call.database.reading(call.user) as records:
        if session := sessions.read(records, call.request.path_params["id"], page):
            return session
    raise Refusal(404, "not_found", "No session has this id.")


def _search(call: _Call) -> Json:
    asked = wire.parse_body(call.body, sessions.Search)
    with call.database.reading(call.user) as records:
        return {"hits": sessions.search(records, asked)}


async def _explain(_: Request, error: Exception) -> Response:
    match error:
        case Refusal():
            refusal = error
        case HTTPException(status_code=404):
            refusal = Refusal(404, "not_found", "There is no such route.")
        case HTTPException():
            refusal = Refusal(error.status_code, "invalid_request", error.detail, error.headers)
        case _:  # uvicorn logs the traceback, then closes the connection
            message = "The service failed, and its log says why. It is safe to send this again."
            refusal = Refusal(500, "internal", message, {"Connection": "close"})
    return refusal.response()
