"""The ASGI application, built from every module's table of operations."""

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
from recalletta_service.http.auth import Authenticator
from recalletta_service.http.concurrency import ConcurrencyLimiter, WeightedSemaphore
from recalletta_service.http.endpoint import Endpoint
from recalletta_service.http.errors import HttpError, json_response, service_unavailable
from recalletta_service.http.openapi import Health
from recalletta_service.http.operation import ApiCall, Operation
from recalletta_service.http.rate_limits import RateLimits
from recalletta_service.memory import routes as memory_routes
from recalletta_service.storage import Database, Unavailable
from recalletta_service.sync import feed, upload

_log = logging.getLogger(__name__)


# The response of `GET /v1/whoami`.
class Identity(Struct):
    service: str
    user: str
    epoch: str


def _handle_whoami(call: ApiCall) -> Identity:
    """Handle `GET /v1/whoami`: return the caller's name and the database's epoch."""
    return Identity("recalletta", call.user.name, call.database.epoch())


# All of these need a key. If two match a request, the earlier one handles it.
OPERATIONS = [
    Operation(
        "GET", "/v1/whoami", _handle_whoami, "Say whose key this is", response_types={200: Identity}
    ),
    *upload.OPERATIONS,
    *feed.OPERATIONS,
    *sharing.OPERATIONS,
    *sessions.OPERATIONS,
    *memory_routes.OPERATIONS,
]


def create_app(
    database: Database, limits: RateLimits, metrics_token: str | None = None
) -> Starlette:
    """Build the application with all its routes. `/metrics` is served only with a `metrics_token`."""
    authenticator = Authenticator(database, limits)
    concurrency = ConcurrencyLimiter()
    health_checks = WeightedSemaphore(1)

    async def health(_: Request) -> Response:
        try:
            await health_checks.run_in_thread(database.epoch)
        except Exception as error:
            _log.error("The database cannot be read: %s", error)
            http_error = service_unavailable("database", "The database cannot be read.")
            return json_response(Health(False, http_error.to_problem()), 503, http_error.headers)
        return json_response(Health(True))

    async def describe(_: Request) -> Response:
        return json_response(_build_openapi())

    routes = [Route("/health", health), Route("/openapi.json", describe)]
    if metrics_token:
        routes.append(metrics.create_route(metrics_token))
    for operation in OPERATIONS:
        endpoint = Endpoint(database, authenticator, concurrency, operation)
        routes.append(Route(operation.path, endpoint, methods=[operation.method]))
    errors = (HttpError, Unavailable, HTTPException, Exception)
    app = Starlette(
        routes=routes,
        middleware=[Middleware(metrics.MetricsMiddleware)],
        exception_handlers=dict.fromkeys(errors, _handle_error),
    )
    app.router.redirect_slashes = False
    return app


@cache
def _build_openapi() -> Json:
    """Return the OpenAPI description, which is built on first use."""
    return openapi.describe(OPERATIONS)


async def _handle_error(request: Request, error: Exception) -> Response:
    """Turn any exception into a JSON error response, and count it in the metrics.

    A database outage is logged and becomes a 503. An unexpected error becomes a 500.
    """
    match error:
        case HttpError():
            http_error = error
        case Unavailable():
            _log.error("%s", error.explain())
            http_error = service_unavailable("database", "The database is unavailable.")
        case HTTPException(status_code=405):
            allowed = _list_allowed_methods(request)
            http_error = HttpError(405, "invalid_request", f"Use {allowed}.", {"Allow": allowed})
        case HTTPException(status_code=404):
            http_error = HttpError(404, "not_found", "There is no such route.")
        case _:  # uvicorn logs the traceback, then closes the connection
            message = "The service failed, and its log says why. It is safe to send this again."
            http_error = HttpError(500, "internal", message, {"Connection": "close"})
    metrics.count_error(http_error)
    return http_error.to_response()


def _list_allowed_methods(request: Request) -> str:
    """Return the `Allow` header for the request's path.

    Starlette names only the first route's methods.
    """
    routes = [r for r in request.app.routes if r.matches(request.scope)[0] is not Match.NONE]
    return ", ".join(sorted({method for route in routes for method in route.methods}))
