"""`/mcp` as stateless Streamable HTTP. The SDK is slow to load, so only a first call imports this."""

import logging
from functools import cache
from typing import Any

import msgspec
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import ASGIApp, Receive, Scope, Send

from recalletta import __version__
from recalletta_service import keys
from recalletta_service.http import requests
from recalletta_service.http.routes import Call
from recalletta_service.memory.tools import TOOLS
from recalletta_service.storage import Unavailable

_INSTRUCTIONS = (
    "The user's long-term memory. Look in it before you answer anything about the user, their "
    "preferences or their work, and add to it what they would want you to know next time."
)

_log = logging.getLogger(__name__)


def app(call: Call) -> ASGIApp:
    """A server for one request, which knows no user but its caller."""

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=_declared())

    async def call_tool(
        _: ServerRequestContext[Any], request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        text, failed = await _run(call, request.name, request.arguments or {})
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        server: Server[Any] = Server(
            "recalletta",
            version=__version__,
            instructions=_INSTRUCTIONS,
            on_list_tools=list_tools,
            on_call_tool=call_tool,
        )
        # No Host check: a rebound name gains nothing without a key, and Docker uses its own name.
        manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=requests.MAX_BODY
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    return serve


async def _run(call: Call, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
    """Models send null or "" for what they leave out, and "5" for 5."""
    if not (tool := TOOLS.get(name)):
        raise MCPError(types.INVALID_PARAMS, f"No such tool. The tools are: {', '.join(TOOLS)}.")
    given = {name: value for name, value in arguments.items() if value not in (None, "")}
    try:
        asked: Any = msgspec.convert(given, tool.takes, strict=False)
        return msgspec.json.encode(await tool.run(call._replace(asked=asked))).decode(), False
    except msgspec.ValidationError as error:
        problem = {"type": "invalid_request", "message": keys.masked(str(error))}
    except requests.Refusal as refusal:
        problem = {"type": refusal.type, "message": str(refusal)}
    except Unavailable:
        problem = {"type": "internal", "message": "The database is unavailable. Try again soon."}
    except Exception:
        _log.exception("The tool %s failed.", name)
        problem = {"type": "internal", "message": "The service failed, and its log says why."}
    return msgspec.json.encode({"error": problem}).decode(), True


@cache
def _declared() -> list[types.Tool]:
    return [
        types.Tool(
            name=name,
            description=tool.description,
            input_schema=_schema(tool.takes),
            annotations=types.ToolAnnotations(
                read_only_hint=not tool.writes, destructive_hint=False, open_world_hint=False
            ),
        )
        for name, tool in TOOLS.items()
    ]


def _schema(shape: type) -> dict[str, Any]:
    """One flat object without unions, which is all that some providers' models take."""
    [described] = msgspec.json.schema(shape)["$defs"].values()
    properties = {
        name: field["anyOf"][0] if "anyOf" in field else field
        for name, field in described["properties"].items()
    }
    return {"type": "object", "properties": properties, "required": described["required"]}
