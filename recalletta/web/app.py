"""The dashboard's routes: its static files, its API, and `/dispatch/wake` for scripts."""

import json
import logging
import sqlite3
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, get_type_hints

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from recalletta.agents import AGENTS
from recalletta.errors import EditConflict, RecallettaError
from recalletta.store import database
from recalletta.store.database import Store
from recalletta.text import to_storable
from recalletta.web import api
from recalletta.web.auth import AccessKeys, error_response, protect_app
from recalletta.web.request_context import RequestContext, SharedState

MAX_REQUEST_BYTES = 2**20
STATIC = Path(__file__).with_name("static")

# Named here, because the system's own table calls JavaScript plain text on some machines.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}

log = logging.getLogger(__name__)
Endpoint = Callable[[Request], Awaitable[Response]]


def create_app(keys: AccessKeys, port: int) -> ASGIApp:
    """Return the dashboard's ASGI application, with its static files and its token-protected API.

    It refuses requests that are not addressed to this local port, or that come from another site.
    """
    shared = SharedState()

    async def enter(request: Request) -> Response:
        if not keys.redeem_ticket(request.headers):
            return _unauthorized()
        return JSONResponse({"token": keys.token})

    async def wake(request: Request) -> Response:
        if not keys.has_token(request.headers):
            return _unauthorized()
        shared.dispatch_job.request_run()
        return JSONResponse({"woken": True}, 202)

    def make_endpoint(handler: api.Handler) -> Endpoint:
        request_type = get_type_hints(handler).get("request")

        async def answer(request: Request) -> Response:
            if not keys.has_token(request.headers):
                return _unauthorized()
            if (body := await _read_body(request)) is None:
                return error_response(413, "That is more than a megabyte. Nothing was changed.")
            try:
                arguments = [msgspec.json.decode(body, type=request_type)] if request_type else []
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                return error_response(400, to_storable(f"The request is not understood: {error}."))
            return await run_in_threadpool(_run_handler, shared, handler, arguments)

        return answer

    posts: dict[str, Endpoint] = {"/dispatch/wake": wake, "/api/enter": enter}
    posts |= {f"/api/{name}": make_endpoint(handler) for name, handler in api.HANDLERS.items()}
    routes = [Route(path, answer, methods=["POST"]) for path, answer in posts.items()]
    for file in (path for path in STATIC.rglob("*") if path.suffix in _MEDIA_TYPES):
        name = file.relative_to(STATIC).as_posix().removesuffix("index.html")
        routes.append(Route(f"/{name}", _make_file_endpoint(file)))
    return protect_app(Starlette(routes=routes), port)


def _make_file_endpoint(path: Path) -> Endpoint:
    """Return an endpoint that serves a static file.

    The file is read now, so that an upgrade cannot give this server another version's page.
    """
    content = path.read_bytes()
    if path.name == "base.css":
        content += _render_agent_colours().encode()

    async def answer(_: Request) -> Response:
        return Response(content, media_type=_MEDIA_TYPES[path.suffix])

    return answer


def _render_agent_colours() -> str:
    """Return CSS that defines `--agent-NAME` for each agent that has a colour in the registry."""
    lines = [
        f"  --agent-{agent.name}: var(--series-{agent.colour});\n"
        for agent in AGENTS.values()
        if agent.colour is not None
    ]
    return f"\n:root {{\n{''.join(lines)}}}\n"


def _unauthorized() -> Response:
    """Return the 401 response for a missing or wrong token."""
    return error_response(
        401, "The token is missing or wrong.", "use the one of this `recalletta ui`"
    )


async def _read_body(request: Request) -> bytes | None:
    """Return a request's body, None if it is too large, or no bytes if the client disconnects."""
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                return None
    except ClientDisconnect:
        return b""
    return bytes(body)


def _run_handler(shared: SharedState, handler: api.Handler, arguments: list[Any]) -> Response:
    """Run an API handler with a fresh store, and return its JSON or its error as a response."""
    try:
        with Store() as store:
            answer = handler(RequestContext(store, shared), *arguments)
        return Response(json.dumps(answer, separators=(",", ":")), media_type="application/json")
    except RecallettaError as error:
        status = 409 if isinstance(error, EditConflict) else 400
        return error_response(status, to_storable(str(error)), error.fix)
    except sqlite3.Error as error:
        explained = database.explain_error(error)
        return error_response(503, to_storable(str(explained)), explained.fix)
    except Exception as error:
        described = to_storable(database.describe_error(error))
        log.error("%s failed: %s", handler.__name__, described)
        return error_response(
            500, f"{described}. What was stored before is safe.", "recalletta doctor"
        )
