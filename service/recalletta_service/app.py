"""The service as an ASGI application, made from each module's table of operations."""

import logging
from functools import cache

from msgspec import Struct
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match, Route

from recalletta.model import Json
from recalletta_service import sessions, sharing
from recalletta_service.http import metrics, openapi
from recalletta_service.http.auth import Gate
from recalletta_service.http.concurrency import Capacity, Room
from recalletta_service.http.endpoint import Endpoint
from recalletta_service.http.openapi import Health
from recalletta_service.http.rate_limits import Limits, unavailable
from recalletta_service.http.requests import Refusal, json_response
from recalletta_service.http.routes import Call, Operation
from recalletta_service.memory import routes as memory
from recalletta_service.storage import Database, Unavailable
from recalletta_service.sync import changes, feed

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
    *feed.OPERATIONS,
    *sharing.OPERATIONS,
    *sessions.OPERATIONS,
    *memory.OPERATIONS,
]


def create_app(database: Database, limits: Limits, metrics_token: str | None = None) -> Starlette:
    gate, capacity, checkups = Gate(database, limits), Capacity(), Room(1)

    async def health(_: Request) -> Response:
        try:
            await checkups.run(database.epoch)
        except Exception as error:
            _log.error("The database cannot be read: %s", error)
            refusal = unavailable("database", "The database cannot be read.")
            return json_response(Health(False, refusal.problem()), 503, refusal.headers)
        return json_response(Health(True))

    async def describe(_: Request) -> Response:
        return json_response(_description())

    routes = [Route("/health", health), Route("/openapi.json", describe)]
    if metrics_token:
        routes.append(metrics.route(metrics_token))
    for operation in OPERATIONS:
        endpoint = Endpoint(database, gate, capacity, operation)
        routes.append(Route(operation.path, endpoint, methods=[operation.method]))
    errors = (Refusal, Unavailable, HTTPException, Exception)
    app = Starlette(
        routes=routes,
        middleware=[Middleware(metrics.Measured)],
        exception_handlers=dict.fromkeys(errors, _explain),
    )
    app.router.redirect_slashes = False
    return app


@cache
def _description() -> Json:
    return openapi.describe(OPERATIONS)


async def _explain(request: Request, error: Exception) -> Response:
    match error:
        case Refusal():
            refusal = error
        case Unavailable():
            _log.error("%s", error.explain())
            refusal = unavailable("database", "The database is unavailable.")
        case HTTPException(status_code=405):
            allowed = _methods(request)
            refusal = Refusal(405, "invalid_request", f"Use {allowed}.", {"Allow": allowed})
        case HTTPException(status_code=404):
            refusal = Refusal(404, "not_found", "There is no such route.")
        case _:  # uvicorn logs the traceback, then closes the connection
            message = "The service failed, and its log says why. It is safe to send this again."
            refusal = Refusal(500, "internal", message, {"Connection": "close"})
    metrics.refused(refusal)
    return refusal.response()


def _methods(request: Request) -> str:
    """Starlette names only those of the first route with this path."""
    routes = [r for r in request.app.routes if r.matches(request.scope)[0] is not Match.NONE]
    return ", ".join(sorted({method for route in routes for method in route.methods}))
