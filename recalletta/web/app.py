"""The page's files, its calls, and the one route for scripts."""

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
from recalletta.errors import Conflict, RecallettaError
from recalletta.store import database
from recalletta.store.database import Store
from recalletta.text import storable
from recalletta.web import api
from recalletta.web.auth import Keys, guarded, refusal
from recalletta.web.request_context import Desk, Shared

MOST_BYTES = 2**20
STATIC = Path(__file__).with_name("static")

# Named here, because the system's own table calls JavaScript plain text on some machines.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}

log = logging.getLogger(__name__)
Endpoint = Callable[[Request], Awaitable[Response]]


def build(keys: Keys, port: int) -> ASGIApp:
    shared = Shared()

    async def enter(request: Request) -> Response:
        return JSONResponse({"token": keys.token}) if keys.redeems(request.headers) else _locked()

    async def wake(request: Request) -> Response:
        if not keys.admits(request.headers):
            return _locked()
        shared.dispatching.ask()
        return JSONResponse({"woken": True}, 202)

    def endpoint(call: api.Call) -> Endpoint:
        asked = get_type_hints(call).get("ask")

        async def answer(request: Request) -> Response:
            if not keys.admits(request.headers):
                return _locked()
            if (body := await _body(request)) is None:
                return refusal(413, "That is more than a megabyte. Nothing was changed.")
            try:
                arguments = [msgspec.json.decode(body, type=asked)] if asked else []
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                return refusal(400, storable(f"The request is not understood: {error}."))
            return await run_in_threadpool(_run, shared, call, arguments)

        return answer

    posts: dict[str, Endpoint] = {"/dispatch/wake": wake, "/api/enter": enter}
    posts |= {f"/api/{name}": endpoint(call) for name, call in api.CALLS.items()}
    routes = [Route(path, answer, methods=["POST"]) for path, answer in posts.items()]
    for file in (path for path in STATIC.rglob("*") if path.suffix in _TYPES):
        name = file.relative_to(STATIC).as_posix().removesuffix("index.html")
        routes.append(Route(f"/{name}", _file(file)))
    return guarded(Starlette(routes=routes), port)


def _file(path: Path) -> Endpoint:
    """Read now, so that an upgrade cannot give this server another version's page."""
    content = path.read_bytes()
    if path.name == "base.css":
        content += _render_agent_colours().encode()

    async def answer(_: Request) -> Response:
        return Response(content, media_type=_TYPES[path.suffix])

    return answer


def _render_agent_colours() -> str:
    """Return CSS that defines `--agent-NAME` for each agent that has a colour in the registry."""
    lines = [
        f"  --agent-{agent.name}: var(--series-{agent.colour});\n"
        for agent in AGENTS.values()
        if agent.colour is not None
    ]
    return f"\n:root {{\n{''.join(lines)}}}\n"


def _locked() -> Response:
    return refusal(401, "The token is missing or wrong.", "use the one of this `recalletta ui`")


async def _body(request: Request) -> bytes | None:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MOST_BYTES:
                return None
    except ClientDisconnect:
        return b""
    return bytes(body)


def _run(shared: Shared, call: api.Call, arguments: list[Any]) -> Response:
    try:
        with Store() as store:
            answer = call(Desk(store, shared), *arguments)
        return Response(json.dumps(answer, separators=(",", ":")), media_type="application/json")
    except RecallettaError as error:
        return refusal(409 if isinstance(error, Conflict) else 400, storable(str(error)), error.fix)
    except sqlite3.Error as error:
        explained = database.explain(error)
        return refusal(503, storable(str(explained)), explained.fix)
    except Exception as error:
        log.error("%s failed: %s", call.__name__, described := storable(database.describe(error)))
        return refusal(500, f"{described}. What was stored before is safe.", "recalletta doctor")
