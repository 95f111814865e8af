"""The service as an ASGI application, made from each module's table of operations."""

import logging

from msgspec import Struct
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from recalletta_service import changes, sessions
from recalletta_service.endpoint import Endpoint
from recalletta_service.routing import Call, Operation
from recalletta_service.storage import Database
from recalletta_service.wire import Refusal

_log = logging.getLogger(__name__)


class Identity(Struct):
    service: str
    user: str
    epoch: str


def _whoami(call: Call) -> Identity:
    return Identity("recalletta", call.user.name, call.database.epoch())


# Each needs a key. Of two that match a request, the earlier answers.
OPERATIONS = [
    Operation("GET", "/v1/whoami", _whoami, "Say whose key this is", answers={200: Identity}),
    *changes.OPERATIONS,
    *sessions.OPERATIONS,
]


def create_app(database: Database) -> Starlette:
    def health(_: Request) -> Response:
        try:
            database.epoch()
        except Exception as error:
            _log.error("The database cannot be read: %s", error)
            cause = {"type": "internal", "message": "The database cannot be read."}
            return JSONResponse({"ok": False, "error": cause}, 503)
        return JSONResponse({"ok": True})

    app = Starlette(
        routes=[
            Route("/health", health),
            *(Route(op.path, Endpoint(database, op), methods=[op.method]) for op in OPERATIONS),
        ],
        exception_handlers=dict.fromkeys((Refusal, HTTPException, Exception), _explain),
    )
    app.router.redirect_slashes = False
    return app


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
